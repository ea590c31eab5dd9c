/*
 * repair_worker.c
 *		The background worker that repairs a sink's mirrors, one after another, and then exits.
 *
 * The launcher starts it when the sink's worker or a flush has asked for that.  It makes one round
 * of the tables that have a cause, and a table that fails keeps no other waiting.  If work is left,
 * it says when the launcher is to start the next.  It is stopped whenever the sink is changed, and
 * has nothing to save.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/base/background.h"
#include "server/base/compat.h"
#include "server/catalog/access.h"
#include "server/catalog/history.h"
#include "server/catalog/state.h"
#include "server/catalog/table.h"
#include "server/control/flush.h"
#include "server/repair/automatic.h"
#include "server/slot/crash_marker.h"
#include "server/slot/snapshot.h"

#define FIRST_BACKOFF_MS 100
#define LONGEST_WAIT_MS 2000 /* for a table that was postponed */
#define LONGEST_BACKOFF_MS 30000

/* After a failure, rest this many times as long as the failed attempts took. */
#define REST_FACTOR 4

extern PGDLLEXPORT void ks_repair_worker_main(Datum arg);

static struct
{
	KsEntry *entry;
	uint64 requests; /* as at the start */
	pg_uuid_t sink_id;
	const char *sink_name;
	bool keeps_crashing;
	List *repairs; /* of KsRepair: those that are ours to do */

	bool is_complete; /* every table has had its turn */
	bool has_postponed;
	bool has_stopped_table;
	bool has_error;
	bool has_lasting_error;
	long failing_ms;
} this_round;

static volatile sig_atomic_t stop_signaled;
static volatile sig_atomic_t is_cancelable;

/* SIGTERM and SIGINT: cancel whatever we are doing, as a query would be. */
static void
on_stop_signal(SIGNAL_ARGS)
{
	int saved_errno = errno;

	stop_signaled = true;
	if (is_cancelable)
		QueryCancelPending = InterruptPending = true;
	SetLatch(MyLatch);
	errno = saved_errno;
}

/* Become the entry's repair worker.  False if it has gone, is held or has one. */
static bool
attach(const char *slot_name)
{
	KsEntry *entry;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry = ks_sinks_find(slot_name);
	if (entry != NULL && entry->holds == 0 && entry->repair.pid == 0)
	{
		this_round.entry = entry;
		this_round.requests = entry->repair.requests;
		entry->repair.pid = MyProcPid;
		entry->repair.generation = pg_atomic_read_u32(&entry->generation);
		entry->repair.start_at = 0;

		/* DDL from now on may come too late for this round to see. */
		entry->repair.has_stopped_table = true;
	}
	LWLockRelease(ks_shmem->lock);
	return this_round.entry != NULL;
}

/* How long until the next round, if nobody asks for one; negative if none is needed. */
static long
rest_ms(int unfinished_rounds)
{
	long backoff_ms = (long) FIRST_BACKOFF_MS << Min(unfinished_rounds, 10);

	if (stop_signaled && !this_round.is_complete)
		return FIRST_BACKOFF_MS;
	if (this_round.has_postponed)
		return Min(backoff_ms, LONGEST_WAIT_MS);
	if (this_round.has_error || !this_round.is_complete)
		return Max(Min(backoff_ms, LONGEST_BACKOFF_MS), REST_FACTOR * this_round.failing_ms);
	return -1;
}

static void
detach(int code, Datum arg)
{
	KsRepairStatus *status = &this_round.entry->repair;
	long wait_ms;

	if (this_round.is_complete && !this_round.keeps_crashing)
		ks_crash_marker_forgive();
	ks_crash_marker_clear();
	LWLockReleaseAll();
	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	wait_ms = rest_ms(status->unfinished_rounds);
	status->unfinished_rounds = wait_ms < 0 ? 0 : status->unfinished_rounds + 1;
	if (status->requests == this_round.requests && wait_ms >= 0)
		status->start_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), wait_ms);
	else if (status->requests == this_round.requests && !this_round.has_stopped_table)
		status->start_at = 0;
	if (this_round.is_complete)
	{
		status->requests_served = this_round.requests;
		status->has_failed = this_round.has_lasting_error;
	}
	status->has_stopped_table = this_round.has_stopped_table;
	status->progress = (KsRepairProgress){0};
	status->rounds++;
	status->pid = 0;
	LWLockRelease(ks_shmem->lock);
	ks_sinks_wake_launcher();
	ConditionVariableBroadcast(&ks_shmem->flush_done);
}

/* Run a step, and return its error in TopMemoryContext, or NULL.  Exits if told to stop. */
static ErrorData *
attempt(void (*step)(void *argument), void *argument)
{
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		is_cancelable = true;
		if (!stop_signaled)
			step(argument);
		is_cancelable = false;
	}
	PG_CATCH();
	{
		is_cancelable = false;
		error = ks_background_recover();
	}
	PG_END_TRY();
	if (stop_signaled)
		proc_exit(0);
	MemoryContextSwitchTo(TopMemoryContext);
	return error;
}

/* List the causes, and then have Kafka confirm all that came before them. */
static void
find_work(void *argument)
{
	const char *slot_name = NameStr(this_round.entry->slot_name);
	const KsState *state;
	const KsSinkDef *sink;
	ListCell *cell;

	ks_automatic_begin();

	/* The worker has seen the commit that calls for us in the WAL, before snapshots do. */
	ks_snapshot_await_commits();
	state = ks_catalog_exists() ? ks_state_load_by_slot(slot_name) : NULL;
	sink = state != NULL ? ks_definition_load_part(&state->sink_id, NIL) : NULL;
	if (sink != NULL && !sink->paused)
	{
		this_round.sink_id = sink->id;
		this_round.sink_name = sink->name;
		pgstat_report_appname(psprintf("kafka_sink %s", sink->name));
		this_round.has_postponed = !ks_repair_try_lock_for_session(&sink->id);
		foreach(cell, this_round.has_postponed ? NIL : ks_repair_list(&sink->id, InvalidOid))
		{
			if (((const KsRepair *) lfirst(cell))->is_automatic)
				this_round.repairs = lappend(this_round.repairs, lfirst(cell));
		}
	}
	ks_automatic_commit();
	if (this_round.repairs != NIL)
		(void) ks_flush_patiently(slot_name, NULL);
}

/* One table's turn. */
typedef struct Turn
{
	const KsRepair *repair;
	MemoryContext context;
	const ErrorData *error;
} Turn;

static void
repair_table(void *argument)
{
	const Turn *turn = argument;
	KsRepairOutcome outcome;

	if (this_round.keeps_crashing)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the sink's repairs have crashed the server twice"),
						errhint("Find the cause in the server's log, then run SELECT "
								"kafka_sink.resume_sink(%s);",
								quote_literal_cstr(this_round.sink_name))));
	MemoryContextSwitchTo(turn->context);
	outcome = ks_automatic_repair(this_round.entry, turn->repair);
	this_round.has_postponed |= outcome == KS_REPAIR_POSTPONED;
	this_round.has_stopped_table |= outcome == KS_REPAIR_STOPPED;
}

/* End the turn's writer, and delete its files. */
static void
release_turn(void *argument)
{
	MemoryContextDelete(((Turn *) argument)->context);
}

/* Store the turn's error, or that it had none. */
static void
store_problem(void *argument)
{
	const Turn *turn = argument;
	const ErrorData *error = turn->error;
	const char *problem = NULL;

	if (error != NULL)
		problem =
			error->detail ? psprintf("%s. %s", error->message, error->detail) : error->message;
	ks_automatic_begin();
	if (ks_repair_set_problem(turn->repair, problem, error ? error->hint : NULL) && error != NULL)
	{
		char *line = psprintf("the topic of table %s cannot be repaired: %s",
							  ks_table_name(turn->repair->table->relid), problem);

		ks_history_renew(&this_round.sink_id, KS_HISTORY_ERROR, line);
		ereport(LOG, (errmsg("kafka_sink: %s", line)));
	}
	ks_automatic_commit();
}

static void
take_turn(const KsRepair *repair)
{
	TimestampTz start = GetCurrentTimestamp();
	Turn turn = {.repair = repair,
				 .context = AllocSetContextCreate(TopMemoryContext, "kafka_sink repair",
												  ALLOCSET_DEFAULT_SIZES)};

	turn.error = attempt(repair_table, &turn);
	(void) attempt(release_turn, &turn);
	if (turn.error != NULL)
	{
		int category = ERRCODE_TO_CATEGORY(turn.error->sqlerrcode);

		this_round.has_error = true;
		this_round.has_lasting_error |=
			category != ERRCODE_CONNECTION_EXCEPTION && category != ERRCODE_TRANSACTION_ROLLBACK;
		if (category != ERRCODE_CONNECTION_EXCEPTION)
			this_round.failing_ms += TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
	}
	if (turn.error != NULL || repair->problem != NULL)
		(void) attempt(store_problem, &turn);

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	this_round.entry->repair.progress = (KsRepairProgress){0};
	LWLockRelease(ks_shmem->lock);
}

void
ks_repair_worker_main(Datum arg)
{
	const ErrorData *error;
	ListCell *cell;

	if (!attach(MyBgworkerEntry->bgw_extra))
		return;
	before_shmem_exit(detach, (Datum) 0);
	pqsignal(SIGTERM, on_stop_signal);
	pqsignal(SIGINT, on_stop_signal);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(this_round.entry->database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	ks_background_fix_settings();

	MemoryContextSwitchTo(TopMemoryContext);
	this_round.keeps_crashing = !ks_crash_marker_set(MyBgworkerEntry->bgw_extra, KS_SUSPECT_REPAIR);
	if ((error = attempt(find_work, NULL)) != NULL)
	{
		ereport(LOG, (errmsg("kafka_sink: could not look for repairs: %s", error->message)));
		return;
	}
	foreach(cell, this_round.repairs)
		take_turn(lfirst(cell));
	this_round.is_complete = true;
}
