/*
 * inheritance.c
 *		Walks pg_inherits.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "common/base/macros.h"
#include "server/base/catalog_rows.h"
#include "server/catalog/before_statement.h"
#include "server/catalog/inheritance.h"

/*
 * In the order in which the relation came to inherit from them.  "before" is NULL, or a snapshot
 * from before a DDL statement.
 */
static List *
parents_of(Oid relid, Snapshot before)
{
	List *rows = ks_catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
								 Anum_pg_inherits_inhrelid, relid, before);
	List *parents = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		Form_pg_inherits link = (Form_pg_inherits) GETSTRUCT((HeapTuple) lfirst(cell));

		/*
		 * Half way through DETACH CONCURRENTLY, queries no longer see the partition.  But no
		 * trigger has fired, so the command that completes it counts as the one that took it away.
		 */
		if (!link->inhdetachpending || before != NULL)
			parents = lappend_oid(parents, link->inhparent);
	}
	list_free_deep(rows);
	return parents;
}

List *
ks_inheritance_direct_children(Oid relid)
{
	List *rows = ks_catalog_rows(InheritsRelationId, InheritsParentIndexId,
								 Anum_pg_inherits_inhparent, relid, NULL);
	List *children = NIL;
	ListCell *cell;

	foreach(cell, rows)
		children = lappend_oid(children,
							   ((Form_pg_inherits) GETSTRUCT((HeapTuple) lfirst(cell)))->inhrelid);
	list_free_deep(rows);
	return children;
}

static List *
line_of(Oid relid, Snapshot before)
{
	List *line = list_make1_oid(relid);

	for (int i = 0; i < list_length(line); i++)
	{
		List *parents = parents_of(list_nth_oid(line, i), before);

		line = list_concat_unique_oid(line, parents);
		list_free(parents);
	}
	return line;
}

List *
ks_inheritance_line(Oid relid)
{
	return line_of(relid, NULL);
}

static bool
is_logged_heap(HeapTuple tuple)
{
	Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

	return form->relkind == RELKIND_RELATION && form->relam == HEAP_TABLE_AM_OID &&
		   form->relpersistence == RELPERSISTENCE_PERMANENT;
}

List *
ks_inheritance_former_line(Oid relid, bool *is_readable)
{
	List *line;

	ks_before_statement_push_snapshot();
	line = line_of(relid, GetActiveSnapshot());
	if (is_readable != NULL)
	{
		List *rows = ks_catalog_rows(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, relid,
									 GetActiveSnapshot());

		*is_readable = rows != NIL && is_logged_heap(linitial(rows));
	}
	PopActiveSnapshot();
	return line;
}

List *
ks_inheritance_with_ancestors(const List *relids)
{
	List *all = NIL;
	ListCell *cell;

	foreach(cell, relids)
		all = list_concat(all, ks_inheritance_line(lfirst_oid(cell)));
	list_sort(all, list_oid_cmp);
	list_deduplicate_oid(all);
	return all;
}

static bool
is_partitioned(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE;
}

/* Partitions and children never mix, so the top of a line says which it is made of. */
List *
ks_inheritance_cut_line(List *line, const List *excluded)
{
	for (int i = 0; i < list_length(line) - 1; i++)
	{
		if (list_member_oid(excluded, list_nth_oid(line, i)) && !is_partitioned(llast_oid(line)))
			return list_truncate(line, i + 1);
	}
	return line;
}

bool
ks_inheritance_includes(const KsTableDef *table, Oid relid)
{
	return relid == table->relid || !table->options.source_only || is_partitioned(table->relid);
}

const KsTableDef *
ks_inheritance_table(const KsSinkDef *sink, const List *line)
{
	ListCell *relids;
	ListCell *tables;

	foreach(relids, ks_inheritance_cut_line(list_copy(line), sink->excluded))
	{
		foreach(tables, sink->tables)
		{
			const KsTableDef *table = lfirst(tables);

			if (table->relid == lfirst_oid(relids) && !ks_definition_waits_to_join(table) &&
				(!table->dropped || ks_definition_is_in_sink_at(table, KS_NOW)) &&
				ks_inheritance_includes(table, linitial_oid(line)))
				return table;
		}
	}
	return NULL;
}

bool
ks_inheritance_is_child(Oid relid)
{
	return !get_rel_relispartition(relid) && has_superclass(relid);
}

bool
ks_inheritance_is_readable(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool is_readable;

	if (!HeapTupleIsValid(tuple))
		return false;
	is_readable = is_logged_heap(tuple);
	ReleaseSysCache(tuple);
	return is_readable;
}

List *
ks_inheritance_children(const KsTableDef *table, LOCKMODE mode)
{
	List *children;
	KsSinkDef *sink;
	ListCell *cell;

	if (table->options.source_only || get_rel_relkind(table->relid) != RELKIND_RELATION ||
		(children = list_delete_first(find_all_inheritors(table->relid, mode, NULL))) == NIL)
		return NIL;

	/* The table counts as the caller has it, which need not be as it is stored. */
	sink = ks_definition_load_part(
		&table->sink_id, list_delete_oid(ks_inheritance_with_ancestors(children), table->relid));
	if (sink == NULL)
		return NIL;
	sink->tables = lappend(sink->tables, unconstify(KsTableDef *, table));
	foreach(cell, children)
	{
		if (ks_inheritance_table(sink, ks_inheritance_line(lfirst_oid(cell))) != table)
			children = foreach_delete_current(children, cell);
	}
	return children;
}

static List *
find_leaves(const KsTableDef *table, LOCKMODE mode)
{
	List *leaves = list_make1_oid(table->relid);
	ListCell *cell;

	if (get_rel_name(table->relid) == NULL)
		return NIL;
	if (is_partitioned(table->relid))
		return find_all_inheritors(table->relid, mode, NULL);

	foreach(cell, ks_inheritance_children(table, mode))
	{
		if (ks_inheritance_is_readable(lfirst_oid(cell)))
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	}
	return leaves;
}

List *
ks_inheritance_leaves(const KsTableDef *table)
{
	return find_leaves(table, NoLock);
}

List *
ks_inheritance_lock_leaves(const KsTableDef *table)
{
	KS_ASSERT(!HistoricSnapshotActive());
	LockRelationOid(table->relid, AccessShareLock);
	return find_leaves(table, AccessShareLock);
}

/* Each mode conflicts with the other and not with itself.  The server takes no such lock. */
void
ks_inheritance_lock_for_child(Oid parent)
{
	ListCell *cell;

	foreach(cell, ks_inheritance_line(parent))
		LockDatabaseObject(InheritsRelationId, lfirst_oid(cell), 0, RowExclusiveLock);
}

void
ks_inheritance_lock_for_sink(Oid relid)
{
	LockDatabaseObject(InheritsRelationId, relid, 0, ShareLock);
}
