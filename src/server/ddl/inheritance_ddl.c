/*
 * inheritance_ddl.c
 *		Picks out of a statement what it does to partitions and child tables.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/parsenodes.h"

#include "server/base/server_error.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/ddl/inheritance_ddl.h"
#include "server/ddl/refusal.h"
#include "server/tables/child_tables.h"
#include "server/tables/leaf_change.h"
#include "server/tables/restored.h"

/* The AlterTableCmds of an ALTER TABLE; NIL for any other statement. */
static List *
commands_of(const Node *statement)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) statement;

	if (!IsA(statement, AlterTableStmt) ||
		(alter->objtype != OBJECT_TABLE && alter->objtype != OBJECT_FOREIGN_TABLE))
		return NIL;
	return alter->cmds;
}

/* The table that an ALTER TABLE names; InvalidOid if it is gone, or for any other statement. */
static Oid
target_of(const Node *statement)
{
	if (commands_of(statement) == NIL)
		return InvalidOid;
	return RangeVarGetRelid(((const AlterTableStmt *) statement)->relation, NoLock, true);
}

static Oid
partition_of(const AlterTableCmd *command)
{
	return RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, true);
}

static bool
detaches(const AlterTableCmd *command)
{
	return command->subtype == AT_DetachPartition || command->subtype == AT_DetachPartitionFinalize;
}

void
ks_inheritance_ddl_follow_moves(const Node *statement)
{
	Oid target = target_of(statement);
	bool changes_parents = false;
	bool changes_storage = false;
	ListCell *cell;

	foreach(cell, OidIsValid(target) ? commands_of(statement) : NIL)
	{
		const AlterTableCmd *command = lfirst(cell);
		AlterTableType type = command->subtype;

		/*
		 * ATTACH and DETACH are alone in their statement.  The other commands can undo each other,
		 * so only what they leave behind counts.
		 */
		if (type == AT_AttachPartition || detaches(command))
			ks_leaf_change_follow_move(partition_of(command),
									   psprintf("partition %s was %s",
												ks_table_name(partition_of(command)),
												detaches(command) ? "detached" : "attached"));
		changes_parents |= type == AT_AddInherit || type == AT_DropInherit;
		changes_storage |= type == AT_SetLogged || type == AT_SetAccessMethod;
	}
	if (changes_parents)
		ks_leaf_change_follow_move(
			target, psprintf("table %s no longer counts as part of it", ks_table_name(target)));
	else if (changes_storage && ks_inheritance_is_child(target))
		ks_leaf_change_follow(target, NULL);
}

Oid
ks_inheritance_ddl_detached(const Node *statement)
{
	List *commands = commands_of(statement);

	return commands != NIL && detaches(linitial(commands)) ? partition_of(linitial(commands))
														   : InvalidOid;
}

/* The RangeVars of the tables that the statement has made something inherit from. */
static List *
new_parents(const Node *statement)
{
	List *parents = NIL;
	ListCell *cell;

	if (IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt))
	{
		const CreateStmt *create = (const CreateStmt *) statement;

		return create->partbound == NULL ? create->inhRelations : NIL;
	}
	foreach(cell, commands_of(statement))
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AddInherit)
			parents = lappend(parents, command->def);
	}
	return parents;
}

void
ks_inheritance_ddl_await_sinks(const Node *statement)
{
	ListCell *cell;

	foreach(cell, new_parents(statement))
		ks_inheritance_lock_for_child(RangeVarGetRelid(lfirst(cell), NoLock, true));
}

/*
 * Refuse to make a child unreadable whose rows are being sent.  The same goes for a partition, and
 * the server has that rule for a published table.
 */
static void
require_still_readable(const KsSinkDef *sink, const KsTableDef *table, Oid child,
					   const Node *statement)
{
	ListCell *cell;

	foreach(cell, commands_of(statement))
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		if ((type == AT_SetUnLogged || type == AT_SetAccessMethod) && target_of(statement) == child)
			ks_refusal_raise_if(sink, ks_child_tables_check_readable(table, child),
								"Take the table from its parent with NO INHERIT first.");
	}
}

void
ks_inheritance_ddl_follow_children(const Node *statement, const List *relids)
{
	bool has_new_children = new_parents(statement) != NIL;
	List *children = NIL;
	ListCell *sinks;
	ListCell *cell;

	foreach(cell, relids)
	{
		if (ks_inheritance_is_child(lfirst_oid(cell)))
			children = lappend_oid(children, lfirst_oid(cell));
	}
	foreach(sinks,
			children != NIL ? ks_search_by_tables(ks_inheritance_with_ancestors(children)) : NIL)
	{
		const KsSinkDef *sink = lfirst(sinks);

		foreach(cell, ks_restored_awaits_resync(sink) ? NIL : children)
		{
			Oid child = lfirst_oid(cell);
			const KsTableDef *table = ks_inheritance_table(sink, ks_inheritance_line(child));
			KsError *err;

			if (table == NULL || table->dropped || table->relid == child)
				continue;
			require_still_readable(sink, table, child, statement);
			if (has_new_children)
				ks_error_raise(ks_child_tables_check_readable(table, child));

			/* A child that this role may not mend is no reason to refuse its DDL. */
			if ((err = ks_child_tables_give_identity(sink, table, child)) != NULL)
			{
				err->is_warning = true;
				err->sqlstate = ERRCODE_WARNING;
				ks_error_raise(err);
			}
		}
	}
}
