/*
 * filter.h
 *		Reads the "filter" option: a condition on a table's rows.
 *
 * The text is in the database's encoding.  These raise an error if it is not a valid filter.
 */
#ifndef KS_ROWS_FILTER_H
#define KS_ROWS_FILTER_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"
#include "nodes/primnodes.h"

#define KS_MAX_FILTER_BYTES 16384
#define KS_MAX_FILTER_DEPTH 64

/* The names of the columns that it mentions, as strings. */
extern List *ks_filter_columns(const char *text);

/* The same filter, for a column that is now called "to". */
extern char *ks_filter_rename(const char *text, const char *from, const char *to);

/*
 * Resolve it against a table's attributes.  Reading a
 * constant runs its type's code, so call this as the sink's owner, after ks_shape_fix_settings().
 */
extern Expr *ks_filter_analyze(const char *text, TupleDesc attributes);

#endif
