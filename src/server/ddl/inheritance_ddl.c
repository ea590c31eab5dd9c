/*
 * inheritance_ddl.c
 *		Picks out of a statement what it does to partitions and child tables.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "nodes/parsenodes.h"
#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/ddl/inheritance_ddl.h"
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

Oid
ks_inheritance_ddl_target(const Node *statement, AlterTableType type)
{
	ListCell *cell;

	foreach(cell, IsA(statement, AlterTableStmt) ? ((const AlterTableStmt *) statement)->cmds : NIL)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == type)
			return RangeVarGetRelid(((const AlterTableStmt *) statement)->relation, NoLock, true);
	}
	return InvalidOid;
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
	else if (changes_storage && has_superclass(target))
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

void
ks_inheritance_ddl_require_logged(const Node *statement)
{
	Oid target = ks_inheritance_ddl_target(statement, AT_SetUnLogged);
	bool was_readable = false;
	List *line = OidIsValid(target) ? ks_inheritance_former_line(target, &was_readable) : NIL;
	ListCell *cell;

	foreach(cell, was_readable ? ks_search_by_tables(line) : NIL)
	{
		const KsSinkDef *sink = lfirst(cell);
		const KsTableDef *table = ks_inheritance_table(sink, line);

		if (table != NULL && ks_definition_is_in_sink_at(table, KS_NOW))
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("cannot change table \"%s\" to unlogged because sink \"%s\" sends it",
							get_rel_name(target), sink->name),
					 errdetail("Changes to an unlogged table are not in the write-ahead log."),
					 target == table->relid
						 ? errhint("Take it out with kafka_sink.remove_table() first.")
						 : errhint("Take it from its parent first.")));
	}
}

void
ks_inheritance_ddl_follow_children(const Node *statement, const List *relids)
{
	List *children = NIL;
	ListCell *sinks;
	ListCell *cell;

	foreach(cell, new_parents(statement) != NIL ? relids : NIL)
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

			if (table != NULL && !table->dropped && table->relid != child)
				ks_error_raise(ks_child_tables_check_readable(table, child));
		}
	}
}
