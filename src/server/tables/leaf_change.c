/*
 * leaf_change.c
 *		Compares the sink's table that a leaf belonged to before a change with the one after it.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "server/catalog/access.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/control/commit_actions.h"
#include "server/decode/scan.h"
#include "server/tables/child_tables.h"
#include "server/tables/leaf_change.h"
#include "server/tables/replica_identity.h"
#include "server/tables/restored.h"
#include "server/tables/table_join.h"

/* Rows have left the table, which may be NULL, and no delete was decoded for them. */
static void
note_loss(const KsTableDef *table, const char *cause)
{
	if (table != NULL && !table->dropped && ks_envelope_of(&table->options)->is_keyed)
		ks_repair_note(&table->sink_id, table->relid, cause);
}

/* Send the rows of a leaf that has come under the table, unless the sink is gone. */
static void
send_rows(const KsTableDef *table, Oid leaf)
{
	if (!table->dropped && ks_edit_share_sink(&table->sink_id) &&
		ks_table_join_add_leaf(table, leaf))
		ks_history_add(&table->sink_id, KS_HISTORY_DDL, "table %s came under %s with its rows",
					   ks_table_name(leaf), ks_table_name(table->relid));
}

void
ks_leaf_change_follow(Oid leaf, const char *cause)
{
	bool was_readable;
	List *former_line = ks_inheritance_former_line(leaf, &was_readable);
	List *line = ks_inheritance_line(leaf);
	ListCell *cell;

	foreach(cell, ks_search_by_tables(list_concat_copy(line, former_line)))
	{
		const KsSinkDef *sink = lfirst(cell);
		const KsTableDef *before = was_readable ? ks_inheritance_table(sink, former_line) : NULL;
		const KsTableDef *after = ks_inheritance_table(sink, line);

		if (before == after || ks_restored_awaits_resync(sink))
			continue;

		/*
		 * The worker must look again at whose leaf this is, and the server does not invalidate all
		 * the relations below the one that the statement names.
		 */
		CacheInvalidateRelcacheByRelid(leaf);
		ks_replica_identity_review(list_make1_oid(leaf));
		if (!ks_scan_leaf_has_pages(leaf))
			continue;
		note_loss(before, cause);
		if (after != NULL && after->relid != leaf && ks_inheritance_is_readable(leaf))
			send_rows(after, leaf);
	}
}

void
ks_leaf_change_follow_move(Oid relid, const char *cause)
{
	List *above = list_concat(list_delete_first(ks_inheritance_line(relid)),
							  list_delete_first(ks_inheritance_former_line(relid, NULL)));
	ListCell *cell;

	if (above == NIL || ks_search_by_tables(above) == NIL)
		return;

	/* INHERIT lets others go on writing below the relation, and no scan would see their rows. */
	foreach(cell, find_all_inheritors(relid, ShareRowExclusiveLock, NULL))
		ks_leaf_change_follow(lfirst_oid(cell), cause);
}

KsSinkDef *
ks_leaf_change_before_edit(const pg_uuid_t *sink_id, Oid relid)
{
	if (get_rel_relkind(relid) != RELKIND_RELATION ||
		!(has_subclass(relid) || ks_inheritance_is_child(relid)))
		return NULL;
	return ks_definition_load_part(
		sink_id, ks_inheritance_with_ancestors(find_all_inheritors(relid, NoLock, NULL)));
}

void
ks_leaf_change_follow_edit(const KsSinkDef *former, Oid relid)
{
	const KsSinkDef *sink = former ? ks_leaf_change_before_edit(&former->id, relid) : NULL;
	List *receivers = NIL;
	ListCell *cell;

	foreach(cell, sink != NULL ? find_all_inheritors(relid, NoLock, NULL) : NIL)
	{
		Oid leaf = lfirst_oid(cell);
		List *line = ks_inheritance_line(leaf);
		const KsTableDef *before = ks_inheritance_table(former, line);
		const KsTableDef *after = ks_inheritance_table(sink, line);

		if (before == NULL || (after != NULL && after->relid == before->relid) ||
			!ks_inheritance_is_readable(leaf))
			continue;
		if (before->relid != relid && ks_scan_leaf_has_pages(leaf))
			note_loss(before,
					  psprintf("table %s no longer counts as part of it", ks_table_name(leaf)));
		if (after == NULL || after->relid == relid)
			continue;
		receivers = list_append_unique_ptr(receivers, unconstify(KsTableDef *, after));
		if (ks_scan_leaf_has_pages(leaf))
			send_rows(after, leaf);
	}
	foreach(cell, receivers)
		ks_child_tables_prepare(sink, lfirst(cell));
}

/* Runs just before the commit, by when the leaf's ancestors or the extension may be gone too. */
static void
follow_drop(void *line)
{
	ListCell *cell;

	foreach(cell, ks_catalog_exists() ? ks_search_by_tables(line) : NIL)
	{
		const KsTableDef *table = ks_inheritance_table(lfirst(cell), line);

		if (table != NULL && !ks_restored_awaits_resync(lfirst(cell)))
			note_loss(table, get_rel_relkind(table->relid) == RELKIND_PARTITIONED_TABLE
								 ? "a partition was dropped"
								 : "a table that inherited from it was dropped");
	}
}

void
ks_leaf_change_before_drop(Oid relid)
{
	if (ks_inheritance_is_readable(relid) && has_superclass(relid) && ks_catalog_exists() &&
		ks_scan_leaf_has_pages(relid))
	{
		List *line = ks_inheritance_former_line(relid, NULL);
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		ks_commit_actions_step(follow_drop, list_copy(line));
		MemoryContextSwitchTo(caller);
	}
}
