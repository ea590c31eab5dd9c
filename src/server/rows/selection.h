/*
 * selection.h
 *		Decides from a table's options which of its columns travel to the writer, and in what form.
 */
#ifndef KS_ROWS_SELECTION_H
#define KS_ROWS_SELECTION_H

#include "utils/rel.h"

#include "server/catalog/definition.h"
#include "server/rows/field.h"

typedef struct KsSelection
{
	const KsTableDef *table;
	List *default_key; /* attribute numbers, from ks_key_default() */
} KsSelection;

/* Borrows "table", which is resolved.  Sees the catalogs as the caller does. */
extern KsSelection ks_selection_of(const KsTableDef *table);

/* What resolved options call a column: its name, in UTF-8. */
extern const char *ks_selection_name_of(Form_pg_attribute column);

/* Is the column part of a message's key? */
extern bool ks_selection_is_key(const KsSelection *selection, Form_pg_attribute column);

/* Is the column of this name, in UTF-8, part of a message's value? */
extern bool ks_selection_sends(const KsTableOptions *options, const char *name);

/* Does the filter mention the column of this name, in the database's encoding? */
extern bool ks_selection_filters_by(const KsTableOptions *options, const char *name);

/* Add the fields that a column needs, which may be none. */
extern void ks_selection_add_column(const KsSelection *selection, KsFieldTree *tree,
									Form_pg_attribute column);

/* Do the fields of a resolved table stay within the limits on depth and number?  Locks nothing. */
extern KsError *ks_selection_check_limits(const KsTableDef *table);

#endif
