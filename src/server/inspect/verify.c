/*
 * verify.c
 *		Makes a pass over each keyed table within the caller's transaction.
 *
 * The tables stay locked, and each is read under one snapshot.  So this also suits a table of which
 * the sink does not send every change.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "server/base/server_error.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/control/flush.h"
#include "server/control/server_check.h"
#include "server/decode/table_problem.h"
#include "server/inspect/verify.h"
#include "server/repair/pass.h"
#include "server/slot/snapshot.h"
#include "server/tables/as_owner.h"

/* Digest all rows, under a snapshot that sees every commit that the worker may have sent. */
static void
digest_table(KsPass *pass, KsShape *shape)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink slice", ALLOCSET_DEFAULT_SIZES);
	Snapshot snapshot;
	KsSliceEnd end;

	ks_snapshot_await_commits();
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	do
	{
		MemoryContext caller = MemoryContextSwitchTo(context);

		end = ks_pass_read(pass, shape, snapshot, &(KsSliceLimits){DT_NOEND, PG_INT64_MAX});
		MemoryContextSwitchTo(caller);
		ks_pass_digest(pass);
		MemoryContextReset(context);
	} while (end == KS_SLICE_MORE);
	UnregisterSnapshot(snapshot);
	if (end != KS_SLICE_LAST)
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("the partitions of table %s changed while it was verified",
							   ks_table_name(shape->table->relid)),
						errhint("Try again.")));
}

static void
check_topic_is_own(const KsTableDef *table, bool repairs)
{
	if (ks_search_topic_is_shared(table))
		ereport(
			repairs ? ERROR : WARNING,
			(errcode(repairs ? ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE : ERRCODE_WARNING),
			 errmsg("topic \"%s\" of table %s is another table's too", table->topic,
					ks_table_name(table->relid)),
			 errdetail("That table's keys count as orphans, and a repair would delete them."),
			 errhint(
				 "Give each table a topic of its own, or send its rows again with kafka_sink.snapshot().")));
}

/* Compare one table with its topic, as the sink's owner.  False if a repair leaves rows out. */
static bool
verify_table(const KsSinkDef *sink, const KsTableDef *table, bool repairs, uint64 *counts)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink verify", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	KsAsOwner saved = ks_as_owner_enter(sink);
	Relation relation = table_open(table->relid, NoLock);
	KsShape *shape = ks_shape_build(relation, table, 0);
	KsPass *pass = ks_pass_begin(sink, shape, NULL);
	const KsError *left_out;

	table_close(relation, NoLock);
	if (!ks_pass_connect(pass) && repairs)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot repair topic \"%s\", which is not compacted", table->topic),
			 errdetail("Such a topic is a log of changes, whose older messages expire."),
			 errhint(
				 "Set its \"cleanup.policy\" to compact, or send the table's rows again with kafka_sink.snapshot().")));
	ks_pass_mark(pass);

	/* A partition may have been added while we flushed. */
	(void) ks_inheritance_lock_leaves(table);
	digest_table(pass, shape);
	ks_pass_compare(pass, repairs, maintenance_work_mem, counts);
	if (repairs)
		(void) ks_pass_mend(pass, PG_INT64_MAX);
	if ((left_out = ks_pass_check_keys(pass)) != NULL)
		ks_error_raise(ks_error_make(ERRCODE_WARNING, left_out->object, ks_error_message(left_out),
									 ks_error_detail(left_out), ks_error_hint(left_out)));

	ks_as_owner_leave(saved);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return left_out == NULL;
}

List *
ks_verify(const char *name, Oid wanted, bool repairs)
{
	KsSinkDef *sink = ks_as_owner_lock_tables(name, wanted);
	List *causes = NIL; /* of KsRepair, which this repair does away with */
	List *results = NIL;
	ListCell *cell;

	ks_error_raise(ks_definition_check_connection(sink));
	ks_server_check_require_preload();
	if (GetTopTransactionIdIfAny() != InvalidTransactionId)
		ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
						errmsg("cannot verify a sink in a transaction that has written"),
						errhint("Commit first.")));
	if (repairs)
	{
		PreventCommandIfReadOnly("verify() with repair");
		ks_repair_lock(&sink->id);
	}

	foreach(cell, ks_as_owner_tables(sink, wanted))
	{
		const KsTableDef *table = lfirst(cell);
		KsVerified *result;
		List *own_causes;

		if (!ks_definition_is_keyed(table))
			continue;
		ks_as_owner_require_readable(sink, table);
		ks_error_raise(ks_table_problem_of(sink, table));
		check_topic_is_own(table, repairs);

		/*
		 * The worker finds some causes in the WAL, hence the first flush.  All that came before a
		 * cause must be in the topic, hence the second.
		 */
		(void) ks_flush_quietly(sink, NULL);
		own_causes = ks_repair_list(&sink->id, table->relid);
		(void) ks_flush_quietly(sink, NULL);

		result = palloc0(sizeof(KsVerified));
		result->relid = table->relid;
		if (verify_table(sink, table, repairs, result->counts))
			causes = list_concat(causes, own_causes);
		results = lappend(results, result);
	}
	if (results == NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("sink \"%s\" has nothing to verify", sink->name),
			 errdetail(
				 "Only a table with a keyed envelope, such as upsert, can be compared with its topic.")));
	if (!repairs)
		return results;

	/* Last, so that we hold no row that the worker could wait for while we wait for it. */
	(void) ks_repair_forget(causes);
	foreach(cell, results)
	{
		const KsVerified *result = lfirst(cell);

		/* Our lock keeps the table from changing hands, but not a role from being revoked. */
		ks_error_raise(ks_table_problem_find(sink, result->relid));
		ks_history_add(&sink->id, KS_HISTORY_ACTION,
					   "table %s repaired by %s: %llu missing, %llu stale, %llu orphaned",
					   ks_table_name(result->relid), GetUserNameFromId(GetUserId(), false),
					   (unsigned long long) result->counts[KS_MISSING],
					   (unsigned long long) result->counts[KS_STALE],
					   (unsigned long long) result->counts[KS_ORPHANED]);
	}
	return results;
}
