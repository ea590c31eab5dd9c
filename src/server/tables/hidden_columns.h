/*
 * hidden_columns.h
 *		Keeps a column hidden when options change, and when another table joins with a copy of it.
 *
 * Options apply to the changes that are waiting too.  So when one stops hiding a column, the table
 * remembers up to which LSN it did.  rows/column_names.h says what hides a column.
 */
#ifndef KS_TABLES_HIDDEN_COLUMNS_H
#define KS_TABLES_HIDDEN_COLUMNS_H

#include "server/catalog/definition.h"

/*
 * Store the table's column history.  The tables of version 0.1.0 have no place for one, so there
 * the table's own options are restated instead.
 */
extern void ks_hidden_columns_store_history(const KsTableDef *table);

/*
 * The table has new options, which have been stored.  Updates the history of "after", there too.
 * Returns whether any column is sent that was hidden.
 */
extern bool ks_hidden_columns_follow_options(const KsTableDef *before, KsTableDef *after);

/*
 * A table that has left the sink is to come back with other options.  Hide what the old ones did.
 */
extern void ks_hidden_columns_retire(KsTableDef *table);

/*
 * A table has been stored that joins the sink by itself.  Have it exclude what the sink's other
 * tables do, and those that were dropped.  If it takes the place of "predecessor", it still sends
 * the columns that that one sent, except those which were excluded under "former", its own earlier
 * definition.  Either may be NULL.
 */
extern void ks_hidden_columns_inherit(const KsSinkDef *sink, KsTableDef *table,
									  const KsTableDef *predecessor, const KsTableDef *former);

/*
 * Warn of each item of "columns.exclude" in these options that matches nothing in the KsTableDefs.
 */
extern void ks_hidden_columns_warn_of_unmatched(const KsOptionList *given, const List *tables);

#endif
