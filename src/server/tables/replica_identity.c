/*
 * replica_identity.c
 *		Decides when a leaf is lent REPLICA IDENTITY FULL, and when it gets its own back.
 *
 * An index as the identity would write less WAL, but PostgreSQL would then refuse to drop NOT NULL
 * from its columns.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/lent_identity.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/control/commit_actions.h"
#include "server/decode/table_problem.h"
#include "server/rows/column_names.h"
#include "server/rows/key_check.h"
#include "server/rows/table_check.h"
#include "server/tables/replica_identity.h"
#include "server/tables/restored.h"

/* Why this identity of a leaf will not do for a resolved table; NULL if it will. */
static KsError *
find_need(const KsTableDef *table, Oid leaf, char identity)
{
	KsError *need;

	if (ks_table_class(leaf) == NULL || get_rel_relkind(leaf) == RELKIND_PARTITIONED_TABLE ||
		get_rel_relkind(leaf) == RELKIND_FOREIGN_TABLE ||
		get_rel_persistence(leaf) != RELPERSISTENCE_PERMANENT)
		return NULL;
	need = ks_key_check_identity(table, leaf, identity);
	return need != NULL ? need : ks_key_check_partition_column(table, leaf, identity);
}

static bool
lacks_identity(const KsTableDef *table, Oid leaf)
{
	Form_pg_class form = ks_table_class(leaf);

	return form != NULL && find_need(table, leaf, form->relreplident) != NULL;
}

static void
announce(const KsSinkDef *sink, Oid leaf, const KsError *need)
{
	ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s was given REPLICA IDENTITY FULL",
				   ks_table_name(leaf));
	ereport(NOTICE, (errmsg("sink \"%s\" has given table %s REPLICA IDENTITY FULL", sink->name,
							ks_table_name(leaf)),
					 errdetail_internal("%s", ks_error_detail(need))));
}

/* If it cannot be lent, the table is stopped, and says why. */
static void
provide(const KsSinkDef *sink, const KsTableDef *table, const List *leaves)
{
	Form_pg_class form = ks_table_class(table->relid);
	ListCell *cell;

	if (!ks_envelope_of(&table->options)->is_keyed || form == NULL ||
		!ks_table_problem_may_read(sink->owner, form))
		return;
	table = ks_column_names_resolve(table);
	foreach(cell, leaves)
	{
		Oid leaf = lfirst_oid(cell);

		if (!lacks_identity(table, leaf) || !ks_lent_identity_is_allowed(leaf, sink->owner) ||
			ks_lent_identity_obstacle(leaf) != NULL)
			continue;
		(void) ks_table_lock_own_writers(leaf);
		if (!lacks_identity(table, leaf))
			continue;
		if (ks_catalog_has_old_storage())
			announce(sink, leaf, find_need(table, leaf, ks_table_class(leaf)->relreplident));
		ks_lent_identity_lend(leaf);
	}
}

void
ks_replica_identity_provide(const KsSinkDef *sink, const KsTableDef *table)
{
	List *leaves = ks_inheritance_leaves(table);
	bool any_is_full = false;
	ListCell *cell;

	foreach(cell, leaves)
	{
		Form_pg_class form = ks_table_class(lfirst_oid(cell));

		any_is_full |= form != NULL && form->relreplident == REPLICA_IDENTITY_FULL;
	}
	if (any_is_full)
		ks_lent_identity_keep(leaves);
	provide(sink, table, leaves);
	ks_replica_identity_review(leaves);
}

/* The application's updates come before the sink's need, and cannot wait for the commit. */
static void
yield_to_publication(Oid leaf)
{
	Form_pg_class form = ks_table_class(leaf);
	List *lent;

	if (form == NULL || form->relreplident != REPLICA_IDENTITY_FULL ||
		ks_lent_identity_obstacle(leaf) == NULL ||
		(lent = ks_lent_identity_take(list_make1_oid(leaf))) == NIL)
		return;
	LockRelationOid(leaf, ShareUpdateExclusiveLock);
	if (ks_table_class(leaf) != NULL)
		ks_lent_identity_give_back(linitial(lent));
}

void
ks_replica_identity_follow(const List *relids)
{
	List *sinks = relids != NIL ? ks_search_by_tables(ks_inheritance_with_ancestors(relids)) : NIL;
	ListCell *of_sinks;
	ListCell *cell;

	foreach(cell, sinks != NIL ? relids : NIL)
		yield_to_publication(lfirst_oid(cell));
	foreach(of_sinks, sinks)
	{
		const KsSinkDef *sink = lfirst(of_sinks);

		foreach(cell, ks_restored_awaits_resync(sink) ? NIL : relids)
		{
			const KsTableDef *table =
				ks_inheritance_table(sink, ks_inheritance_line(lfirst_oid(cell)));

			if (table != NULL && !table->dropped)
				provide(sink, table, list_make1_oid(lfirst_oid(cell)));
		}
	}
	if (sinks != NIL)
		ks_replica_identity_review(relids);
}

/* The first sink for which the leaf's own identity will not do, and in *need why; else NULL. */
static const KsSinkDef *
find_borrower(const KsLentIdentity *lent, const KsError **need)
{
	List *line = ks_inheritance_line(lent->leaf);
	ListCell *cell;

	foreach(cell, ks_search_by_tables(line))
	{
		const KsTableDef *table = ks_inheritance_table(lfirst(cell), line);

		if (table == NULL || table->dropped)
			continue;
		table = ks_column_names_resolve(table);
		if ((*need = find_need(table, lent->leaf, lent->own)) != NULL)
			return lfirst(cell);

		/* It is not known yet which old values the changes that wait are going to need. */
		if (lent->is_announced && ks_envelope_of(&table->options)->is_keyed &&
			!ks_definition_is_mirror(table) &&
			(*need = ks_table_check_rows(table, ((KsSinkDef *) lfirst(cell))->owner)) != NULL)
			return lfirst(cell);
	}
	return NULL;
}

/* A writer that goes on logging whole rows for a while does no harm, so writers need not wait. */
static void
review(const KsLentIdentity *lent)
{
	Form_pg_class form = ks_table_class(lent->leaf);
	const KsSinkDef *sink;
	const KsError *need;

	if (form == NULL || form->relreplident != REPLICA_IDENTITY_FULL)
		ks_lent_identity_forget(lent->leaf);
	else if ((sink = find_borrower(lent, &need)) != NULL)
	{
		if (lent->is_announced)
			return;
		announce(sink, lent->leaf, need);
		ks_lent_identity_set_announced(lent->leaf);
	}
	else if (ConditionalLockRelationOid(lent->leaf, ShareUpdateExclusiveLock) &&
			 ks_table_class(lent->leaf) != NULL)
	{
		ks_lent_identity_give_back(lent);
		if (lent->is_announced)
			ereport(NOTICE, (errmsg("table %s has its own replica identity back",
									ks_table_name(lent->leaf)),
							 errdetail("No sink needs REPLICA IDENTITY FULL on it any more.")));
	}
}

/* A KsRelationStep.  InvalidOid stands for all.  The transaction may have dropped the extension. */
static void
review_at_commit(const List *relids)
{
	ListCell *cell;

	if (!ks_catalog_exists())
		return;
	foreach(cell, ks_lent_identity_take(list_member_oid(relids, InvalidOid) ? NIL : relids))
		review(lfirst(cell));
}

void
ks_replica_identity_review(const List *relids)
{
	ks_commit_actions_step_for(review_at_commit, relids);
}

void
ks_replica_identity_review_table(Oid relid)
{
	ks_replica_identity_review(get_rel_name(relid) != NULL
								   ? find_all_inheritors(relid, NoLock, NULL)
								   : list_make1_oid(relid));
}
