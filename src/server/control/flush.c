/*
 * flush.c
 *		The caller's side of flush().
 *
 * A backend notes in the sink's entry how far the WAL has come, and takes the next number.  The
 * worker ends an epoch once it has read that far, and publishes the number when Kafka has
 * confirmed the epoch.  The request stays in the entry, so it survives a restart of the worker.
 * The function flush() then waits for the automatic repairs.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/base/blocking.h"
#include "server/base/wait.h"
#include "server/catalog/state.h"
#include "server/control/flush.h"
#include "server/control/health.h"
#include "server/decode/table_problem.h"
#include "server/shmem/sinks.h"
#include "server/slot/wal.h"

#define HEALTH_CHECK_MS 200

typedef struct Request
{
	XLogRecPtr lsn; /* what it must cover */
	NameData slot_name;
	uint64 number; /* 0 until it has been made */
	KsWatchRequest watch;
} Request;

/* Make the request if it has not been made yet.  Returns the epoch once it is done, else 0. */
static uint64
poll_request(Request *request)
{
	uint64 epoch = 0;
	KsEntry *entry;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry = ks_sinks_find(NameStr(request->slot_name));
	if (entry != NULL && request->number == 0)
	{
		entry->flush_lsn = Max(entry->flush_lsn, request->lsn);
		if (request->watch.number != 0)
			entry->watch = request->watch;
		request->number = pg_atomic_add_fetch_u64(&entry->flushes_requested, 1);
		if (entry->latch != NULL)
			SetLatch(entry->latch);
	}
	else if (entry != NULL && entry->flushes_done >= request->number)
		epoch = entry->flushed_epoch;
	LWLockRelease(ks_shmem->lock);
	return epoch;
}

/*
 * Raise an error if we wait for the worker, the worker for a lock that DDL is queued for, and that
 * DDL for us.  The server does not see this deadlock, since neither the worker nor we are in a
 * lock's queue.
 */
static void
check_deadlock(const KsSinkDef *sink, Oid relid, int64 waited_us)
{
	if (waited_us > (int64) DeadlockTimeout * 1000 && ks_someone_waits_for_us(relid))
		ereport(
			ERROR,
			(errcode(ERRCODE_T_R_DEADLOCK_DETECTED),
			 errmsg("deadlock detected while waiting for sink \"%s\"", sink->name),
			 errdetail(
				 "The sink needs table \"%s\", for which another process is queued behind this transaction.",
				 get_rel_name(relid)),
			 errhint("Try again once that process has finished. Nothing is lost.")));
}

/*
 * Raise the sink's problem if there is no point in waiting.  Also points the request at the sink's
 * slot, and has it made again if resync() has changed that.
 */
static void
check_sink(const KsSinkDef *before, Request *request, bool timed_out)
{
	KsSinkDef *sink = ks_definition_load_part(&before->id, NIL);
	KsHealth health;
	KsState *state;

	if (sink == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("sink \"%s\" was dropped during the flush", before->name)));
	ks_health_assess_sink(sink, &health);
	if (sink->paused || health.state == KS_STATE_PAUSED || health.state == KS_STATE_FAILED)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sink \"%s\" %s%s%s", sink->name,
							   health.state == KS_STATE_FAILED ? "has failed" : "is paused",
							   health.problem ? ": " : "", health.problem ? health.problem : ""),
						health.hint ? errhint("%s", health.hint) : 0));
	check_deadlock(sink, health.status.lock_wait.relid, health.lock_wait_us);
	if (timed_out)
		ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED),
						errmsg("flush of sink \"%s\" timed out%s%s", sink->name,
							   health.problem ? ": " : "", health.problem ? health.problem : ""),
						errdetail("The sink is %s, and nothing is lost.",
								  ks_status_state_name(health.state)),
						errhint("%s", health.hint ? health.hint : "Pass a longer timeout.")));

	state = ks_state_load(&sink->id);
	if (state != NULL && strcmp(state->slot_name, NameStr(request->slot_name)) != 0)
	{
		strlcpy(NameStr(request->slot_name), state->slot_name, NAMEDATALEN);
		request->number = 0;
	}
}

static void
cover_wal_so_far(Request *request)
{
	request->lsn = ks_wal_end();
	XLogFlush(request->lsn);
}

static TimestampTz
deadline_after(int64 timeout_ms)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), Min(timeout_ms, PG_INT32_MAX));
}

/* Make the request and wait for its answer, looking at the sink's health now and then. */
static uint64
flush(const KsSinkDef *sink, Request *request, TimestampTz deadline)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink flush", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	TimestampTz check_at;
	uint64 epoch;

	PreventCommandDuringRecovery("flush()");
	check_sink(sink, request, false);
	cover_wal_so_far(request);

	check_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), HEALTH_CHECK_MS);
	while ((epoch = poll_request(request)) == 0)
	{
		TimestampTz now = GetCurrentTimestamp();

		if (now < Min(check_at, deadline))
		{
			(void) ConditionVariableTimedSleep(
				&ks_shmem->flush_done,
				TimestampDifferenceMilliseconds(now, Min(check_at, deadline)),
				ks_wait_event(KS_WAIT_FLUSH));
			continue;
		}
		check_sink(sink, request, now >= deadline);
		MemoryContextReset(context);
		check_at = TimestampTzPlusMilliseconds(now, HEALTH_CHECK_MS);
	}
	ConditionVariableCancelSleep();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return epoch;
}

/*
 * The table of the repair that is to end next; invalid if none can run.  Raises the problem of one
 * that has failed since we asked for it, unless its topic is no mirror as far as is known.
 */
static Oid
table_to_await(const KsSinkDef *sink, const KsRepairStatus *status, uint64 asked)
{
	bool is_refused = asked != 0 && (ks_health_repair_lacks_worker(status) ||
									 (status->requests_served >= asked && status->has_failed));
	Oid next = InvalidOid;
	ListCell *cell;

	foreach(cell, ks_repair_list(&sink->id, InvalidOid))
	{
		const KsRepair *repair = lfirst(cell);
		Oid relid = repair->table->relid;
		const char *problem;
		const char *hint;

		if (!repair->is_automatic || ks_table_problem_find(sink, relid) != NULL)
			continue;
		if (!is_refused || !ks_health_repair_problem(repair, status, &problem, &hint))
			next = !OidIsValid(next) || relid == status->progress.relid ? relid : next;
		else if (repair->is_mirror)
			ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
							errmsg("sink \"%s\" cannot be flushed: %s", sink->name, problem),
							errhint("%s", hint)));
	}
	return next;
}

/* Sleep until the sink's repair worker has ended a round, or until this time. */
static void
await_round(const char *slot_name, uint64 rounds, TimestampTz wake_at)
{
	long left_ms;

	while (ks_sinks_repair_status(slot_name).rounds == rounds &&
		   (left_ms = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), wake_at)) > 0)
		(void) ConditionVariableTimedSleep(&ks_shmem->flush_done, left_ms,
										   ks_wait_event(KS_WAIT_FLUSH));
	ConditionVariableCancelSleep();
}

/*
 * After a flush, by which the worker has noted the causes that it found in the WAL: wait until the
 * sink has no automatic repair left.  Returns whether it had any.
 */
static bool
await_repairs(const KsSinkDef *sink, Request *request, TimestampTz deadline)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink flush", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const char *slot_name = NameStr(request->slot_name);
	TimestampTz start = GetCurrentTimestamp();
	uint64 asked = 0;

	for (;;)
	{
		KsRepairStatus status = ks_sinks_repair_status(slot_name);
		Oid relid = table_to_await(sink, &status, asked);

		if (!OidIsValid(relid))
			break;
		check_deadlock(sink, relid, GetCurrentTimestamp() - start);

		/* What made the last attempt fail may just have been mended. */
		if (asked == 0 || status.requests < asked)
			asked = ks_sinks_request_repair(slot_name);
		check_sink(sink, request, GetCurrentTimestamp() >= deadline);
		MemoryContextReset(context);
		await_round(slot_name, status.rounds, Min(deadline_after(HEALTH_CHECK_MS), deadline));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return asked != 0;
}

uint64
ks_flush_sink(const KsSinkDef *sink, int64 timeout_ms)
{
	TimestampTz deadline = deadline_after(timeout_ms);
	Request request = {0};
	uint64 epoch = flush(sink, &request, deadline);
	ListCell *cell;

	/* verify() forgets its causes as it commits, before Kafka has the remedies. */
	if (await_repairs(sink, &request, deadline))
		epoch = flush(sink, &(Request){0}, deadline);
	foreach(cell, ks_table_problem_stopped(sink))
		ks_table_problem_warn(sink, lfirst_oid(cell));
	return epoch;
}

void
ks_flush_changes(const KsSinkDef *sink, int64 timeout_ms)
{
	(void) flush(sink, &(Request){0}, deadline_after(timeout_ms));
}

static Request
request_with_watch(const char *topic)
{
	Request request = {0};

	if (topic != NULL)
	{
		request.watch.number = pg_prng_uint64(&pg_global_prng_state) | 1;
		strlcpy(request.watch.topic, topic, sizeof(request.watch.topic));
	}
	return request;
}

uint64
ks_flush_quietly(const KsSinkDef *sink, const char *watched_topic)
{
	Request request = request_with_watch(watched_topic);

	(void) flush(sink, &request, deadline_after(sink->options.delivery_timeout_ms));
	return request.watch.number;
}

uint64
ks_flush_patiently(const char *slot_name, const char *watched_topic)
{
	Request request = request_with_watch(watched_topic);

	strlcpy(NameStr(request.slot_name), slot_name, NAMEDATALEN);
	cover_wal_so_far(&request);
	while (poll_request(&request) == 0)
		ConditionVariableSleep(&ks_shmem->flush_done, ks_wait_event(KS_WAIT_FLUSH));
	ConditionVariableCancelSleep();
	return request.watch.number;
}
