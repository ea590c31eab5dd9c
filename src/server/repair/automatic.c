/*
 * automatic.c
 *		Takes a pass through its steps in many short transactions.
 *
 * The table's lock is held for a slice at most, and is never queued for.  While we wait for Kafka
 * or sort, we have neither a lock on it nor a snapshot, so that we hold up neither vacuum nor a
 * concurrent index build.  Anything may therefore change between two steps.  Whatever changes the
 * table's messages also notes a new cause, which this pass does not forget, so to notice it here
 * only spares work, and messages that the next pass would undo.
 *
 * Nothing of a pass is stored.  The causes stay until Kafka has confirmed every remedy, so after a
 * crash the next pass compares again, and finds only what has yet to be sent.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "server/base/wait.h"
#include "server/catalog/dead_letter.h"
#include "server/catalog/history.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/control/flush.h"
#include "server/decode/table_problem.h"
#include "server/repair/automatic.h"
#include "server/repair/pass.h"
#include "server/slot/snapshot.h"
#include "server/tables/as_owner.h"

/* Also the longest that DDL waits for a repair. */
#define SLICE_MS 50
#define LOCK_RETRY_MS 100

/* The worker sends so many in one go, while the stream waits. */
#define REMEDIES_PER_TRANSACTION 10000

/* A few hundred thousand rows fill it, and those of tens of millions are merged in one go. */
#define SORT_KB (32 * 1024)

/* The work on one table. */
typedef struct Job
{
	KsEntry *entry;
	const KsRepair *repair;
	MemoryContext context; /* lasts as long as the job */
	MemoryContext step_context;
	KsRepairOutcome outcome; /* once a step has failed */
	KsRepairProgress progress;

	const KsSinkDef *sink;	 /* as at the start */
	uint64 last_dead_letter; /* the table's, before the pass */
	KsPass *pass;
	uint64 counts[KS_ORPHANED + 1];

	/* Between enter_table() and leave_table(). */
	KsShape *shape;
	KsAsOwner saved;
} Job;

/* A transaction with no snapshot, which errors and temporary files need all the same. */
static void
begin_bare(void)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
}

static void
commit_bare(void)
{
	MemoryContext caller = CurrentMemoryContext;

	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

void
ks_automatic_begin(void)
{
	begin_bare();
	PushActiveSnapshot(GetTransactionSnapshot());
}

void
ks_automatic_commit(void)
{
	PopActiveSnapshot();
	commit_bare();
}

static void
sleep_until(TimestampTz wake_at)
{
	long left_ms;

	while ((left_ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), wake_at)) > 0)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, left_ms,
						 ks_wait_event(KS_WAIT_IDLE));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

/* How many rows one step may take under "snapshot.rows.per.second", up to this many. */
static int64
rows_per_step(const Job *job, int64 most)
{
	int rate = job->sink->options.snapshot_rows_per_second;

	return rate > 0 ? Min(Max(rate / 10, 1), most) : most;
}

/* Publish the progress, and sleep until a step that began at "start" was entitled to its rows. */
static void
end_step(Job *job, TimestampTz start, int64 rows)
{
	int rate = job->sink->options.snapshot_rows_per_second;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	job->entry->repair.progress = job->progress;
	LWLockRelease(ks_shmem->lock);
	if (rate > 0)
		sleep_until(start + rows * USECS_PER_SEC / rate);
}

static void
require_own_topic(const KsTableDef *table)
{
	if (ks_search_topic_is_shared(table))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the topic is another table's too, whose keys a repair would delete"),
				 errhint("Give each table a topic of its own, with kafka_sink.alter_table().")));
}

/* A key that emit() has sent looks like an orphan, so only a person may have those deleted. */
static void
require_own_keys(const KsSinkDef *sink, const KsTableDef *table)
{
	require_own_topic(table);
	if (ks_search_topic_was_chosen(table))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the topic has keys that belong to no row, which may be those of emit()"),
				 errhint("Give the table a topic of its own, or delete those keys with SELECT * "
						 "FROM kafka_sink.verify(%s, %s, repair => true);",
						 quote_literal_cstr(sink->name),
						 quote_literal_cstr(ks_table_name(table->relid)))));
}

/* With the table locked: its shape as of now, as the sink's owner.  Else sets the outcome. */
static bool
build_shape(Job *job)
{
	Oid relid = job->repair->table->relid;
	const KsSinkDef *sink = ks_definition_load_part(&job->sink->id, list_make1_oid(relid));
	const KsTableDef *table = sink != NULL ? ks_definition_find_table(sink, relid) : NULL;
	Relation relation;

	if (table == NULL || get_rel_name(relid) == NULL || !ks_repair_may_be_mirror(table) ||
		table->options.repair != KS_REPAIR_AUTO)
		job->outcome = KS_REPAIR_SETTLED;
	else if (ks_table_problem_find(sink, relid) != NULL)
		job->outcome = KS_REPAIR_STOPPED;
	else
	{
		job->saved = ks_as_owner_enter(sink);
		relation = table_open(relid, NoLock);
		job->shape = ks_shape_build(relation, table, 0);
		table_close(relation, NoLock);
	}
	return job->shape != NULL;
}

/* Commit the transaction of enter_table(), and free what was made in it. */
static void
leave_table(Job *job)
{
	if (job->shape != NULL)
		ks_as_owner_leave(job->saved);
	job->shape = NULL;
	ks_automatic_commit();
	MemoryContextSwitchTo(job->context);
	MemoryContextReset(job->step_context);
}

/*
 * Begin a transaction in which the table is locked and has its shape.  False, with no transaction,
 * if the job must end.  A locked table is waited for only if there is work to lose.
 */
static bool
enter_table(Job *job)
{
	for (;;)
	{
		if (ks_repair_lock_is_wanted(&job->sink->id))
			return false;
		MemoryContextSwitchTo(job->step_context);
		ks_automatic_begin();
		if (ConditionalLockRelationOid(job->repair->table->relid, AccessShareLock))
			break;
		leave_table(job);
		if (job->progress.rows_compared == 0)
			return false;
		sleep_until(TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOCK_RETRY_MS));
	}
	if (build_shape(job) && (job->pass == NULL || ks_pass_fits(job->pass, job->shape)))
		return true;
	leave_table(job);
	return false;
}

/* Begin the pass and mark the topic's end.  This and the next two return whether to go on. */
static bool
begin_pass(Job *job)
{
	bool is_compacted;

	if (!enter_table(job))
		return false;
	MemoryContextSwitchTo(job->context);
	job->pass = ks_pass_begin(job->sink, job->shape, NameStr(job->entry->slot_name));
	leave_table(job);

	begin_bare();
	is_compacted = ks_pass_connect(job->pass);
	commit_bare();

	ks_automatic_begin();
	job->last_dead_letter = ks_dead_letters_latest(&job->sink->id, job->repair->table->relid);
	if (is_compacted)
		require_own_topic(job->repair->table);
	else if (ks_repair_set_log(job->repair))
		job->outcome = KS_REPAIR_SETTLED;
	ks_automatic_commit();
	if (!is_compacted)
		return false;

	begin_bare();
	ks_pass_mark(job->pass);
	commit_bare();
	ks_automatic_begin();
	ks_snapshot_await_commits();
	ks_automatic_commit();
	return true;
}

static bool
read_table(Job *job)
{
	KsSliceEnd end;

	do
	{
		int64 allowed = rows_per_step(job, PG_INT64_MAX);
		KsSliceLimits limits = {.rows = allowed};
		TimestampTz start;

		if (!enter_table(job))
			return false;
		start = GetCurrentTimestamp();
		limits.deadline = TimestampTzPlusMilliseconds(start, SLICE_MS);
		end = ks_pass_read(job->pass, job->shape, NULL, &limits);
		leave_table(job);
		job->progress.rows_compared += allowed - limits.rows;
		if (end == KS_SLICE_REWRITTEN ||
			(end == KS_SLICE_LOCKED && job->progress.rows_compared == 0))
			return false;

		begin_bare();
		ks_pass_digest(job->pass);
		commit_bare();
		end_step(job, start, allowed - limits.rows);
		if (end == KS_SLICE_LOCKED)
			sleep_until(TimestampTzPlusMilliseconds(start, LOCK_RETRY_MS));
	} while (end != KS_SLICE_LAST);
	return true;
}

static int
worker_pid(const Job *job)
{
	int pid;

	LWLockAcquire(ks_shmem->lock, LW_SHARED);
	pid = job->entry->status.worker_pid;
	LWLockRelease(ks_shmem->lock);
	return pid;
}

/*
 * Compare, and see the remedies into Kafka.  A writer reports the tombstones that it has left out,
 * and its worker notes a cause before it answers a flush.  That report may end with the worker, so
 * the one that began the watch must be the one that answers.
 */
static bool
mend_topic(Job *job)
{
	int64 allowed = rows_per_step(job, REMEDIES_PER_TRANSACTION);
	int watcher = worker_pid(job);
	int64 count;

	begin_bare();
	ks_pass_compare(job->pass, true, SORT_KB, job->counts);
	commit_bare();

	job->progress.is_sending = true;
	do
	{
		TimestampTz start = GetCurrentTimestamp();

		if (!enter_table(job))
			return false;
		if (job->counts[KS_ORPHANED] > 0)
			require_own_keys(job->sink, job->shape->table);
		count = ks_pass_mend(job->pass, allowed);
		leave_table(job);
		if (count > 0)
			(void) ks_flush_patiently(NameStr(job->entry->slot_name), NULL);
		job->progress.differences_sent += count;
		end_step(job, start, count);
	} while (count == allowed);

	/* To make dead letters of such rows would leave work for a person after they are mended. */
	ks_automatic_begin();
	ks_error_raise(ks_pass_check_keys(job->pass));
	ks_automatic_commit();
	return job->counts[KS_ORPHANED] == 0 || (watcher != 0 && worker_pid(job) == watcher);
}

/*
 * Forget the causes, of which a transaction that notes another may hold one until it ends.  The
 * topic no longer lacks what earlier dead letters hold: a row that is still bad has made a new one.
 */
static KsRepairOutcome
conclude(const Job *job)
{
	const KsRepair *repair = job->repair;
	bool is_forgotten;

	ks_automatic_begin();
	if (job->last_dead_letter != 0)
		ks_dead_letters_supersede(&job->sink->id, repair->table->relid, job->last_dead_letter);
	is_forgotten = ks_repair_forget(list_make1(unconstify(KsRepair *, repair)));
	if (job->progress.differences_sent > 0)
		ks_history_renew(&job->sink->id, KS_HISTORY_STATE,
						 psprintf("the topic of table %s was repaired, because %s: " UINT64_FORMAT
								  " missing, " UINT64_FORMAT " stale, " UINT64_FORMAT " orphaned",
								  ks_table_name(repair->table->relid), repair->cause,
								  job->counts[KS_MISSING], job->counts[KS_STALE],
								  job->counts[KS_ORPHANED]));
	ks_automatic_commit();
	return is_forgotten ? KS_REPAIR_SETTLED : KS_REPAIR_POSTPONED;
}

KsRepairOutcome
ks_automatic_repair(KsEntry *entry, const KsRepair *repair)
{
	Job job = {
		.entry = entry,
		.repair = repair,
		.context = CurrentMemoryContext,
		.step_context = AllocSetContextCreate(CurrentMemoryContext, "kafka_sink repair step",
											  ALLOCSET_DEFAULT_SIZES),
		.outcome = KS_REPAIR_POSTPONED,
		.progress.relid = repair->table->relid,
	};

	ks_automatic_begin();
	if ((job.sink = ks_definition_load_part(&repair->table->sink_id, NIL)) != NULL)
		ks_error_raise(ks_definition_check_connection(job.sink));
	ks_automatic_commit();
	if (job.sink == NULL)
		return KS_REPAIR_SETTLED;
	return begin_pass(&job) && read_table(&job) && mend_topic(&job) ? conclude(&job) : job.outcome;
}
