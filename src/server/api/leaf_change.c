/*
 * leaf_change.c
 *		Compares the table that a leaf belonged to before a statement with the one after it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "nodes/parsenodes.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "server/api/leaf_change.h"
#include "server/api/reshape.h"
#include "server/api/source.h"
#include "server/catalog/access.h"
#include "server/catalog/edit.h"
#include "server/catalog/family.h"
#include "server/catalog/history.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/compat.h"
#include "server/decode/scan.h"
#include "server/worker/membership.h"
#include "server/worker/pending.h"

static object_access_hook_type next_access_hook;

static void
note_loss(const KsTableDef *table, const char *cause)
{
	if (table != NULL && !table->dropped && ks_options_are_keyed(&table->options))
		ks_repair_note(&table->sink_id, table->relid, cause);
}

static void
send_rows(const KsTableDef *table, Oid leaf)
{
	if (table != NULL && !table->dropped && ks_edit_share_sink(&table->sink_id) &&
		ks_membership_add_leaf(table, leaf))
		ks_history_add(&table->sink_id, KS_HISTORY_DDL, "table %s came under %s with its rows",
					   ks_source_name(leaf), ks_source_name(table->relid));
}

/* "former_line" is the leaf's before the statement, and "cause" says how it left that. */
static void
follow_leaf(Oid leaf, const List *former_line, const char *cause)
{
	List *line = ks_family_line(leaf);
	List *relids = list_concat_copy(line, former_line);
	ListCell *cell;

	foreach(cell, ks_search_by_tables(relids))
	{
		const KsSinkDef *sink = lfirst(cell);
		const KsTableDef *before = ks_family_table(sink, former_line);
		const KsTableDef *after = ks_family_table(sink, line);

		if (before == after || ks_reshape_is_restored(sink))
			continue;

		/* The server does not do this for all below the relation that the statement names. */
		CacheInvalidateRelcacheByRelid(leaf);
		if (!ks_family_is_readable(leaf) || !ks_scan_leaf_has_pages(leaf))
			continue;
		note_loss(before, cause);
		if (after != NULL && after->relid != leaf)
			send_rows(after, leaf);
	}
}

static void
follow_link(Oid child, Oid parent, const char *cause)
{
	ListCell *cell;

	foreach(cell, OidIsValid(child) ? find_all_inheritors(child, NoLock, NULL) : NIL)
		follow_leaf(lfirst_oid(cell),
					ks_family_former_line(lfirst_oid(cell), (KsLink){child, parent}), cause);
}

/* False if SET LOGGED or SET ACCESS METHOD found nothing to change. */
static bool
was_rewritten(Oid relid)
{
	Relation relation = relation_open(relid, NoLock);
	bool is_new = ks_relation_has_new_file(relation);

	relation_close(relation, NoLock);
	return is_new;
}

static Oid
find_relation(const void *name)
{
	return RangeVarGetRelid((const RangeVar *) name, NoLock, true);
}

static Oid
partition_of(const AlterTableCmd *command)
{
	return find_relation(castNode(PartitionCmd, command->def)->name);
}

static bool
detaches(const AlterTableCmd *command)
{
	return command->subtype == AT_DetachPartition || command->subtype == AT_DetachPartitionFinalize;
}

void
ks_leaf_change_follow(const Node *statement)
{
	List *commands = ks_source_commands(statement);
	Oid target = commands != NIL ? find_relation(((const AlterTableStmt *) statement)->relation)
								 : InvalidOid;
	ListCell *cell;

	foreach(cell, OidIsValid(target) ? commands : NIL)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AttachPartition || detaches(command))
			follow_link(partition_of(command), target,
						psprintf("partition %s was %s", ks_source_name(partition_of(command)),
								 detaches(command) ? "detached" : "attached"));
		else if (command->subtype == AT_AddInherit || command->subtype == AT_DropInherit)
			follow_link(
				target, find_relation(command->def),
				psprintf("table %s no longer counts as part of it", ks_source_name(target)));
		else if ((command->subtype == AT_SetLogged || command->subtype == AT_SetAccessMethod) &&
				 ks_family_is_heir(target) && was_rewritten(target))
			follow_leaf(target, NIL, NULL);
	}
}

Oid
ks_leaf_change_detached(const Node *statement)
{
	List *commands = ks_source_commands(statement);

	return commands != NIL && detaches(linitial(commands)) ? partition_of(linitial(commands))
														   : InvalidOid;
}

void
ks_leaf_change_follow_new_table(const KsSinkDef *sink, const KsTableDef *table)
{
	const KsTableDef *former = ks_family_is_heir(table->relid)
								   ? ks_family_table(sink, ks_family_line(table->relid))
								   : NULL;

	if (former != NULL && former->relid != table->relid && ks_scan_has_pages(table))
		note_loss(former,
				  psprintf("table %s became a source of its own", ks_source_name(table->relid)));
}

/* The argument is the leaf's line.  The transaction may have dropped any of it, or the extension.
 */
static void
follow_drop(void *line)
{
	ListCell *cell;

	foreach(cell, ks_catalog_exists() ? ks_search_by_tables(line) : NIL)
	{
		const KsTableDef *table = ks_family_table(lfirst(cell), line);

		if (table != NULL && !ks_reshape_is_restored(lfirst(cell)))
			note_loss(table, get_rel_relkind(table->relid) == RELKIND_PARTITIONED_TABLE
								 ? "a partition was dropped"
								 : "a table that inherited from it was dropped");
	}
}

/* Afterwards nothing says whose leaf it was, and an extension may drop it with no event trigger. */
static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (next_access_hook)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	if (access == OAT_DROP && class_id == RelationRelationId && sub_id == 0 &&
		ks_family_is_readable(object_id) && has_superclass(object_id) && ks_catalog_exists() &&
		ks_scan_leaf_has_pages(object_id))
	{
		List *line = ks_family_line(object_id);
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		ks_pending_step(follow_drop, list_copy(line));
		MemoryContextSwitchTo(caller);
	}
}

void
ks_leaf_change_install(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
}
