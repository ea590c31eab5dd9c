/*
 * worker_exit.c
 *		What a worker does on its way out, whatever the reason.
 *
 * No step here is needed for correctness, since a crash skips them all.  They
 * spare repeats and explain the failure, so each is tried even if one before
 * it has failed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/base/interest.h"
#include "server/base/background.h"
#include "server/base/text.h"
#include "server/shmem/cleanup_job.h"
#include "server/slot/crash_marker.h"
#include "server/slot/custody.h"
#include "server/slot/identity.h"
#include "server/slot/slot.h"
#include "server/worker/dead_letter_files.h"
#include "server/worker/deferred_writes.h"
#include "server/worker/epoch.h"
#include "server/worker/epoch_queue.h"
#include "server/worker/status_report.h"
#include "server/worker/topic_changes.h"
#include "server/worker/worker.h"
#include "server/worker/worker_exit.h"
#include "server/worker/writer_link.h"

#define FIRST_BACKOFF_MS 100
#define LONGEST_BACKOFF_MS 5000

/*
 * If so many attempts in a row are fenced soon after their start, and no timeout explains that,
 * another producer has our transactional id.
 */
#define FENCES_TO_FAIL 5
#define FENCE_IS_SOON_MS 60000

/* With at-least-once, what follows a dead letter that is not stored in this time is sent again. */
#define STORE_DEAD_LETTERS_MS 2000

/* How the attempt ended, besides ks_worker.outcome. */
static ErrorData *cause; /* explain() rewrites its texts into what the user is shown */
static bool fenced;		 /* Kafka shut our producer out */
static bool timed_out;	 /* the Kafka transaction was so old that its timeout is the likely cause */
static bool park;		 /* no worker is to start until the sink is changed */
static bool is_searching; /* for a rejected record, which is no reason to back off */

/* Run a step of the way out, and go on whether or not it fails. */
static void
try_step(void (*step)(void))
{
	PG_TRY();
	{
		step();
	}
	PG_CATCH();
	{
		elog(DEBUG1, "kafka_sink: while leaving: %s", ks_background_recover()->message);
	}
	PG_END_TRY();
}

/* Give Kafka a while to confirm what has been shipped. */
static void
drain(void)
{
	ks_writer_link_begin_drain(TimestampTzPlusMilliseconds(
		GetCurrentTimestamp(), ks_worker.sink->options.shutdown_timeout_ms));
	ks_epoch_drain();
}

/*
 * Have the launcher abort the open Kafka transaction of a sink that was dropped.  No later worker
 * will fence it, and it would hold up consumers.
 */
static void
abort_later(void)
{
	ks_worker_begin();
	ks_cleanup_job_hand_over(ks_cleanup_job_for_abort(ks_worker.sink, ks_worker.state));
	ks_worker_commit();
}

/* Would the same error come again, however often we tried? */
static bool
is_permanent(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   category == ERRCODE_FEATURE_NOT_SUPPORTED || sqlstate == ERRCODE_INSUFFICIENT_PRIVILEGE;
}

/* Decide between a retry and a failure for an error from the writer, and put it into words. */
static void
explain_writer_error(const KsError *error)
{
	KsEntry *entry = ks_worker.entry;
	const KsBadRecordReport *bad_record = ks_deferred_writes_bad_record();

	cause->message = ks_status_report_problem_text(error);
	cause->detail = NULL;
	cause->hint = ks_string_from_utf8(error->hint);
	if (timed_out && cause->hint[0] == '\0')
		cause->hint = pstrdup(
			"The Kafka transaction took too long. The sink tries again with smaller ones; if that does not help, raise \"transaction.timeout.ms\".");
	if (error->kind == KS_ERROR_BAD_RECORD)
		ks_worker.status.serialization_errors++;

	if (bad_record != NULL && bad_record->event_id[0] == '\0')
	{
		ks_worker.outcome = KS_OUTCOME_RETRY;
		is_searching = true;
		cause->message = psprintf("topic \"%s\" rejected a batch of messages",
								  ks_string_from_utf8(bad_record->topic));
		cause->hint = pstrdup("The sink is looking for the record at fault; nothing is lost.");
	}
	else if (error->kind != KS_ERROR_TRANSIENT && error->kind != KS_ERROR_FENCED)
		ks_worker.outcome = KS_OUTCOME_FAIL;
	else if (fenced && !timed_out && entry->unexplained_fences + 1 >= FENCES_TO_FAIL)
	{
		ks_worker.outcome = KS_OUTCOME_FAIL;
		cause->message = psprintf("another writer keeps taking over transactional id \"%s\"",
								  ks_worker.state->transactional_id);
		cause->hint =
			psprintf("Stop the other producer, then run SELECT kafka_sink.resume_sink(%s);",
					 quote_literal_cstr(ks_worker.sink->name));
	}
	else
		ks_worker.outcome = KS_OUTCOME_RETRY;
}

/* Mending the cause does not start a failed sink, so its hint must name a function to call. */
static char *
with_next_step(char *hint)
{
	const char *name = quote_literal_cstr(ks_worker.sink ? ks_worker.sink->name : "...");

	if (hint == NULL || hint[0] == '\0')
		return psprintf("Mend the cause, then run SELECT kafka_sink.resume_sink(%s);", name);
	if (strstr(hint, "kafka_sink.") != NULL)
		return hint;
	return psprintf("%s Then run SELECT kafka_sink.resume_sink(%s);", hint, name);
}

/* Turn an outcome of WRITER or UNKNOWN into STOP, RETRY or FAIL, and report any problem. */
static void
explain(void)
{
	if (ks_worker.outcome == KS_OUTCOME_WRITER)
	{
		/* Converting the texts may read the catalogs. */
		ks_worker_begin();
		MemoryContextSwitchTo(TopMemoryContext);
		explain_writer_error(&ks_worker.writer_error);
		ks_worker_commit();
	}
	else if (ks_worker.outcome == KS_OUTCOME_UNKNOWN)
		ks_worker.outcome = cause->sqlerrcode == ERRCODE_QUERY_CANCELED ? KS_OUTCOME_STOP
							: is_permanent(cause->sqlerrcode)			? KS_OUTCOME_FAIL
																		: KS_OUTCOME_RETRY;

	/* Someone has changed the sink meanwhile, perhaps to mend it. */
	if (ks_worker.outcome == KS_OUTCOME_FAIL &&
		(ks_worker.state == NULL ||
		 pg_atomic_read_u32(&ks_worker.entry->generation) != ks_worker.generation))
		ks_worker.outcome = KS_OUTCOME_RETRY;

	if (ks_worker.outcome == KS_OUTCOME_FAIL)
		cause->hint = with_next_step(cause->hint);
	if (cause->table_name != NULL && cause->column_name != NULL)
		cause->message = psprintf("column \"%s\" of table \"%s\": %s", cause->column_name,
								  cause->table_name, cause->message);
	if (cause->detail != NULL)
		cause->message = psprintf("%s. %s", cause->message, cause->detail);
	if (ks_worker.outcome == KS_OUTCOME_FAIL || ks_worker.outcome == KS_OUTCOME_RETRY)
		ks_status_report_problem(ks_worker.outcome == KS_OUTCOME_FAIL ? KS_STATE_FAILED
																	  : KS_STATE_RETRYING,
								 cause->message, cause->hint);
}

/* Store the slot, the position and any failure, and the dead letters that there is time for. */
static void
save(void)
{
	KsState *state = ks_worker.state;
	XLogRecPtr wal_end = GetFlushRecPtr(NULL);
	KsSlotInfo slot;

	/* The transaction that holds our row may be waiting for us to leave. */
	SetConfigOption("lock_timeout", "2s", PGC_SUSET, PGC_S_OVERRIDE);

	/*
	 * A slot is only saved now and then, and would otherwise come back older.  If the next worker
	 * finds it beyond "slot_limit", someone else has moved it.
	 */
	if (MyReplicationSlot != NULL)
	{
		ks_slot_save();
		state->slot_limit = MyReplicationSlot->data.confirmed_flush;
	}
	else if (ks_slot_inspect(state->slot_name, &slot) && slot.confirmed_lsn > wal_end)
	{
		/* The gap must still be seen once the WAL has grown past the slot. */
		state->slot_limit = wal_end;
	}
	ks_topic_changes_hasten_all();
	ks_worker_save_state();
	if (ks_worker.outcome == KS_OUTCOME_FAIL && !ks_worker.has_stored_failure)
	{
		ks_worker_begin();
		ks_state_set_failure(state, cause->message, cause->hint);
		ks_worker_commit();
	}
	park = ks_worker.outcome == KS_OUTCOME_FAIL;
	ks_dead_letter_files_store(
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STORE_DEAD_LETTERS_MS));
}

static void
drop_orphan(void)
{
	ks_slot_drop(ks_worker.slot_name);
	ereport(LOG, (errmsg("kafka_sink: dropped replication slot \"%s\", which belongs to no sink",
						 ks_worker.slot_name)));
}

void
ks_worker_exit_after_error(void)
{
	ks_worker.leaving = true;
	cause = ks_background_recover();
	park = ks_worker.outcome == KS_OUTCOME_PARK;
	fenced =
		ks_worker.outcome == KS_OUTCOME_WRITER && ks_worker.writer_error.kind == KS_ERROR_FENCED;
	timed_out =
		ks_worker.outcome == KS_OUTCOME_WRITER && ks_worker.exactly_once &&
		ks_epoch_queue_oldest_age_ms() > ks_identity_transaction_timeout_ms(ks_worker.sink) / 2;

	if (ks_writer_link_is_open() && !ks_worker.entry->dropped)
		try_step(drain);
	ks_writer_link_close();
	if (ks_epoch_queue_abandon() && ks_worker.exactly_once && ks_worker.entry->dropped)
		try_step(abort_later);
	try_step(explain);
	if (ks_worker.outcome == KS_OUTCOME_ORPHAN)
		try_step(drop_orphan);
	else if (ks_worker.state != NULL && !park && !ks_worker.entry->dropped)
		try_step(save);
}

/* Update the entry's counts of failures, and set when the next worker may start. */
static void
count_failure(KsEntry *entry, TimestampTz now)
{
	bool soon = !TimestampDifferenceExceeds(ks_worker.started_at, now, FENCE_IS_SOON_MS);

	KS_ASSERT(LWLockHeldByMeInMode(ks_shmem->lock, LW_EXCLUSIVE));
	if (ks_worker.has_delivered || !soon)
		entry->failures = 0;
	if (ks_worker.has_delivered)
		entry->timeouts = 0;
	entry->timeouts += timed_out;
	entry->unexplained_fences =
		fenced && !timed_out && soon && !park ? entry->unexplained_fences + 1 : 0;

	if (ks_worker.outcome == KS_OUTCOME_STOP || is_searching)
		entry->start_at = TimestampTzPlusMilliseconds(now, FIRST_BACKOFF_MS);
	else
	{
		entry->start_at = TimestampTzPlusMilliseconds(
			now, Min(FIRST_BACKOFF_MS << Min(entry->failures, 8), LONGEST_BACKOFF_MS));
		entry->failures = park ? 0 : entry->failures + 1;
	}
}

void
ks_worker_exit_detach(int code, Datum arg)
{
	KsEntry *entry = ks_worker.entry;
	KsStatus *status = &ks_worker.status;

	/* After a FATAL error, nothing has been cleaned up yet. */
	LWLockReleaseAll();
	ks_interest_withdraw(ks_sinks_number(entry));
	ks_writer_link_close();
	if (park)
		ks_crash_marker_forgive();
	ks_crash_marker_clear();
	if (MyReplicationSlot != NULL)
		ks_custody_release();

	if (!ks_worker.leaving)
		ks_status_set_state(status, KS_STATE_RETRYING, "the sink's worker ended with a fatal error",
							"See the server's log.");
	else if (status->state == KS_STATE_FAILED && !park)
		status->state = KS_STATE_RETRYING; /* the failure could not be stored */
	status->restarts += status->state == KS_STATE_RETRYING || ks_worker.stop_signaled;
	if (ks_worker.has_delivered)
		status->failed_attempts = 0;
	if (status->state == KS_STATE_RETRYING && ks_worker.outcome != KS_OUTCOME_STOP && !is_searching)
		status->failed_attempts++;
	status->lock_wait = (KsLockWait){0};
	status->worker_pid = 0;
	status->records_per_second = 0;
	status->reported_at = GetCurrentTimestamp();

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	KS_ASSERT(entry->status.worker_pid == MyProcPid);
	entry->status = *status;
	entry->latch = NULL;
	entry->parked = park;
	if (ks_worker.has_recovered)
		entry->sent_limit = GetXLogInsertRecPtr();
	entry->started_generation = ks_worker.generation;
	count_failure(entry, status->reported_at);
	LWLockRelease(ks_shmem->lock);
	ks_sinks_wake_launcher();
}
