/*
 * manage_tables.h
 *		add_table(), alter_table() and remove_table().
 *
 * Each checks the current user's privileges, and takes effect when the transaction commits.
 */
#ifndef KS_COMMANDS_MANAGE_TABLES_H
#define KS_COMMANDS_MANAGE_TABLES_H

#include "server/catalog/definition.h"

/* Add a table, with options of its own.  Waits for the table's writers, and locks them out. */
extern void ks_manage_tables_add(const char *name, Oid relid, const KsOptionList *changes);

/* Change a table's own options.  They also apply to its changes that are not yet delivered. */
extern void ks_manage_tables_alter(const char *name, Oid relid, const KsOptionList *changes);

/* Remove a table.  Its changes up to here are still delivered. */
extern void ks_manage_tables_remove(const char *name, Oid relid);

/* Enter in the sink's history that the current user has "added", "altered" or "removed" a table. */
extern void ks_manage_tables_note(const KsSinkDef *sink, Oid relid, const char *action,
								  const KsOptionList *changes);

/* The OIDs of these relations, each after those that it inherits from. */
extern List *ks_manage_tables_parents_first(const List *relids);

/*
 * For the commands that remove several tables, and hold the locks: remove one, without listing it
 * as left out.  Its child tables go to the sink's table above it, if there is one.
 */
extern void ks_manage_tables_take_out(const KsTableDef *table);

#endif
