/*
 * parse.h
 *		Turns options as text into options as values.
 *
 * Options are stored, and travel to the writer, as name and value pairs.  The server and the writer
 * parse them with the same table, so the two cannot disagree on a default.
 */
#ifndef KS_OPTIONS_PARSE_H
#define KS_OPTIONS_PARSE_H

#include "common/options/option_table.h"
#include "common/options/options.h"

/*
 * Fill in defaults and parse.  "options" borrows the list's strings; free it even after a failure.
 */
extern bool ks_sink_options_parse(const KsOptionList *list, KsSinkOptions *options, KsError *err);

/*
 * Can a table do without its sink's value for this option, by storing an empty one?  Users cannot
 * give that value.  It is for a table that has left the sink, and keeps the options that it had.
 */
extern bool ks_option_can_be_unset(const KsOptionSpec *spec);

/* Free what parsing allocated, for "table_defaults" too. */
extern void ks_sink_options_free(KsSinkOptions *options);

/* As ks_sink_options_parse(), for a sink's list in which a table's own options have been set. */
extern bool ks_table_options_parse(const KsOptionList *list, KsTableOptions *options, KsError *err);

/* Free what parsing allocated.  Not for a copy of other options, which only borrows from them. */
extern void ks_table_options_free(KsTableOptions *options);

/* The columns that an option names: none if it is unset, or is not about columns. */
extern KsNameList ks_option_columns(const KsOptionSpec *spec, const KsTableOptions *options);

/* The name under which an option is stored.  NULL, with advice in *err, if it is not accepted. */
extern const char *ks_option_canonical_name(const char *name, KsError *err);

/* Check a value, and return the spelling in which it is stored, from ks_alloc(); else NULL. */
extern char *ks_option_canonical_value(const char *name, const char *value, KsError *err);

#endif
