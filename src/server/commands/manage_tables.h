/*
 * manage_tables.h
 *		add_table(), alter_table() and remove_table().
 *
 * Each checks the current user's privileges, and takes effect when the transaction commits.
 */
#ifndef KS_COMMANDS_MANAGE_TABLES_H
#define KS_COMMANDS_MANAGE_TABLES_H

#include "nodes/primnodes.h"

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
 * Remove a table that does not exist: forget the topic and the options that the next table of
 * that name would get.  False if the sink knows of no such table.
 */
extern bool ks_manage_tables_remove_missing(const char *name, const RangeVar *table);

/* The step of that which replacing a sink shares, for a name from ks_table_place_name(). */
extern bool ks_manage_tables_stop_awaiting(const KsSinkDef *sink, const char *place_name);

#endif
