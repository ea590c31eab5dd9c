/*
 * main_loop.c
 *		Takes turns between the stream, the scans and the chores, and sleeps when idle.
 *
 * A turn begins and ends between source transactions, and outside any transaction of our own.
 * So it is a safe point at which to end an epoch, and to store what has come up meanwhile.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "pgstat.h"
#include "replication/slot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/base/interest.h"
#include "server/base/settings.h"
#include "server/catalog/destination.h"
#include "server/decode/own_relations.h"
#include "server/decode/stream.h"
#include "server/ipc/link.h"
#include "server/slot/crash_marker.h"
#include "server/slot/home_marker.h"
#include "server/slot/wal.h"
#include "server/worker/catch_up.h"
#include "server/worker/dead_letter_files.h"
#include "server/worker/dead_letter_purge.h"
#include "server/worker/deferred_writes.h"
#include "server/worker/epoch.h"
#include "server/worker/epoch_queue.h"
#include "server/worker/main_loop.h"
#include "server/worker/recovery.h"
#include "server/worker/scan_schedule.h"
#include "server/worker/slot_review.h"
#include "server/worker/status_report.h"
#include "server/worker/table_reload.h"
#include "server/worker/topic_changes.h"
#include "server/worker/worker.h"
#include "server/worker/writer_link.h"

/* Small enough to stay in a core's cache while it is filled, and while it is encoded. */
#define MAX_BATCH_BYTES ((size_t) 192 * 1024)

/*
 * While commits keep coming, we nap between turns.  Backends then need not wake us, and several
 * commits share the cost of a turn, of a batch and of the writer's wake-up.
 */
#define NAP_MS 4

/* Flushing for asynchronous commits more often than this would undo what they are for. */
#define WAL_FLUSH_INTERVAL_MS 5

/* A worker that has run for this long, and caught up, makes earlier crashes not count. */
#define HEALTHY_AFTER_MS 60000

static struct
{
	KsStream *stream;
	XLogRecPtr limit; /* how far it may read */
	uint64 transactions_at_sleep;
	TimestampTz wal_flushed_at;

	uint64 flush_number;  /* the last request taken up */
	XLogRecPtr flush_lsn; /* what it must cover; invalid once its epoch has ended */
} loop;

/* The feed's attend(). */
static void
attend(void)
{
	ks_writer_link_poll();
}

/* The feed's end_transaction().  What we send next may depend on what the transaction wrote. */
static void
commit_everywhere(void)
{
	ks_worker_commit();
	ks_writer_link_await_standby();
}

/*
 * Take up the latest flush request, and end an epoch for it once the stream has come far enough
 * and the scans and any catching up are done.  One epoch answers all the requests before that one
 * too.
 */
static void
serve_flush(void)
{
	KsEntry *entry = ks_worker.entry;
	KsWatchRequest watch;

	if (loop.flush_lsn == InvalidXLogRecPtr &&
		pg_atomic_read_u64(&entry->flushes_requested) != loop.flush_number)
	{
		LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
		watch = entry->watch;
		entry->watch.number = 0;
		loop.flush_number = pg_atomic_read_u64(&entry->flushes_requested);
		if (loop.flush_number != entry->flushes_done)
			loop.flush_lsn = entry->flush_lsn;
		LWLockRelease(ks_shmem->lock);

		if (watch.number != 0)
		{
			KsBuffer payload;

			ks_buffer_init(&payload);
			ks_encode_watch(&payload, &(KsWatch){watch.topic, watch.number});
			ks_writer_link_send(KS_MSG_WATCH, ks_buffer_bytes(&payload), KS_NO_DEADLINE);
			ks_buffer_free(&payload);
		}

		/* The caller may have changed the sink just before, or updated the extension. */
		ks_worker_check_interrupts();
		if (ks_topic_changes_lack_storage())
			ks_topic_changes_hasten_all();
	}
	if (loop.flush_lsn != InvalidXLogRecPtr && ks_worker.feed.decoded_lsn >= loop.flush_lsn &&
		!ks_scan_schedule_has_pending() && !ks_catch_up_is_pending())
	{
		(void) ks_slot_review_tend_marks(GetCurrentTimestamp(), true);
		ks_epoch_end(KS_EPOCH_FLUSH, loop.flush_number);
		loop.flush_lsn = InvalidXLogRecPtr;
	}
}

/*
 * There is nothing more to read.  If Kafka has all that we have read, the sink has no lag, and any
 * problem from an earlier attempt is over even though no row has got through.
 */
static void
note_caught_up(TimestampTz now)
{
	bool held_back = ks_wal_safe_end() < GetFlushRecPtr(NULL);

	ks_status_report_standby_wait(held_back);
	if (held_back || !ks_epoch_is_settled())
		return;
	if (pg_atomic_read_u64(&ks_worker.entry->unread_since) != 0)
		pg_atomic_write_u64(&ks_worker.entry->unread_since, 0);
	if (ks_writer_link_is_well())
		ks_status_report_running();
	if (TimestampDifferenceExceeds(ks_worker.started_at, now, HEALTHY_AFTER_MS))
		ks_crash_marker_forgive();
}

/* Have backends wake us only for commits that write to our relations. */
static void
declare_interest(void)
{
	List *relids;

	if (!ks_own_relations_take_list(&relids))
		return;
	if (ks_interest_declare(ks_sinks_number(ks_worker.entry), &ks_worker.sink->id, relids))
		ks_sinks_want_lsn(ks_worker.entry, ks_wal_end());
	list_free(relids);
}

/*
 * When to read on, with no further wake-up, to get to the commits and the flush that wait for us.
 * This flushes the WAL of asynchronous commits, rather than wait for the WAL writer.
 */
static TimestampTz
hasten_wal(TimestampTz now, XLogRecPtr read_up_to)
{
	XLogRecPtr wanted = Max(pg_atomic_read_u64(&ks_worker.entry->wanted_lsn), loop.flush_lsn);
	TimestampTz due_at = TimestampTzPlusMilliseconds(loop.wal_flushed_at, WAL_FLUSH_INTERVAL_MS);

	if (wanted <= read_up_to)
		return DT_NOEND;
	if (ks_wal_safe_end() > read_up_to)
		return TimestampTzPlusMilliseconds(now, 1);
	if (wanted <= GetFlushRecPtr(NULL))
		return TimestampTzPlusMilliseconds(now, KS_STANDBY_POLL_MS);
	if (now < due_at)
		return due_at;
	XLogFlush(wanted);
	loop.wal_flushed_at = now;
	return now;
}

/* Sleep until "wake_at" at the latest, having read the WAL up to "read_up_to". */
static void
sleep_until(TimestampTz wake_at, TimestampTz now, XLogRecPtr read_up_to)
{
	KsEntry *entry = ks_worker.entry;
	TimestampTz wal_at;
	long timeout_ms;

	declare_interest();
	if (ks_worker.feed.transactions != loop.transactions_at_sleep)
	{
		loop.transactions_at_sleep = ks_worker.feed.transactions;
		if (loop.flush_number == entry->flushes_done && wake_at > now)
		{
			ks_link_nap(NAP_MS);
			return;
		}
	}

	/* Raise the flag before the last look, so that no commit falls between the two. */
	pg_atomic_exchange_u32(&entry->sleeping, 1);
	pgstat_report_stat(false);
	wal_at = hasten_wal(now, read_up_to);

	/* We will read on in a moment anyway, and each wake-up is at a committing backend's expense. */
	if (wal_at != DT_NOEND)
		pg_atomic_write_u32(&entry->sleeping, 0);
	wake_at = Min(wake_at, wal_at);
	timeout_ms = wake_at == DT_NOEND ? LONG_MAX : TimestampDifferenceMilliseconds(now, wake_at);
	if (timeout_ms > 0 && ks_epoch_is_settled())
		ks_writer_link_idle(timeout_ms);
	else if (timeout_ms > 0)
		ks_writer_link_wait(timeout_ms);
	pg_atomic_write_u32(&entry->sleeping, 0);
}

/*
 * How far the stream may read.
 *
 * Rows must not go out under options that were replaced by the time they committed: a column may
 * just have been excluded.  So the limit moves only while no change of a sink is between its
 * commit and advancing the generation, and we look at the generation after that.
 */
static XLogRecPtr
advance_limit(void)
{
	XLogRecPtr end = ks_wal_safe_end();

	pg_read_barrier();
	if (pg_atomic_read_u32(&ks_shmem->changes_committing) == 0)
		loop.limit = end;
	pg_read_barrier();
	ks_worker_check_interrupts();
	return loop.limit;
}

static void
take_turn(void)
{
	XLogRecPtr limit = advance_limit();
	KsStreamResult result =
		ks_scan_schedule_goes_first() ? KS_STREAM_MORE : ks_stream_step(loop.stream, limit);
	bool caught_up = result == KS_STREAM_CAUGHT_UP;
	TimestampTz now = ks_writer_link_poll();
	TimestampTz scan_at;
	TimestampTz catch_up_at;
	TimestampTz marks_at;
	TimestampTz epoch_at;

	KS_ASSERT(!IsTransactionState());

	/* A checkpoint ends an epoch once, however many workers read its record. */
	if (result == KS_STREAM_CHECKPOINT && ks_worker.has_recovered &&
		ks_worker.feed.decoded_lsn > ks_worker.entry->checkpoint_lsn)
	{
		ks_epoch_end(KS_EPOCH_CHECKPOINT, 0);
		ks_worker.entry->checkpoint_lsn = ks_worker.feed.decoded_lsn;
	}
	scan_at = ks_scan_schedule_tend(now, caught_up);
	caught_up &= scan_at > now;

	ks_table_reload_tend(now);
	catch_up_at = ks_catch_up_tend(now);
	serve_flush();
	marks_at = ks_slot_review_tend_marks(now, false);
	epoch_at = ks_epoch_tend(now, caught_up);

	/* Store what has come up, which a flush waits for. */
	if (ks_epoch_queue_reserve_numbers() || ks_deferred_writes_has_notes() ||
		ks_deferred_writes_has_reports())
		ks_worker_save_state();
	ks_dead_letter_files_store(DT_NOEND);
	ks_dead_letter_purge_tend();
	ks_epoch_queue_answer_flush(now);

	if (caught_up && !ks_epoch_queue_has_dead_letters() && !ks_deferred_writes_has_reports())
	{
		note_caught_up(now);
		sleep_until(Min(Min(scan_at, catch_up_at), Min(marks_at, epoch_at)), now, limit);
	}
}

void
ks_main_loop_run(void)
{
	KsFeed *feed = &ks_worker.feed;

	feed->batch = ks_batch_builder_create();
	feed->row_context =
		AllocSetContextCreate(TopMemoryContext, "kafka_sink row", ALLOCSET_DEFAULT_SIZES);
	feed->max_rows = ks_worker.sink->options.batch_rows;
	feed->max_bytes = Min(MAX_BATCH_BYTES, (size_t) ks_queue_size_kb * 1024 / 8);
	feed->ship = ks_epoch_ship;
	feed->attend = attend;
	feed->nap = ks_writer_link_wait;
	feed->begin_transaction = ks_worker_begin;
	feed->end_transaction = commit_everywhere;
	feed->refresh_tables = ks_table_reload_after;
	feed->catch_up = ks_catch_up_run;

	ks_recovery_run();

	/* Only the original recovers. */
	if (ks_worker.has_recovered)
	{
		ks_worker_begin();
		ks_home_marker_write(ks_worker.slot_name, true);
		ks_destination_forget(&ks_worker.sink->id);
		ks_worker_commit();
	}

	ks_worker_begin();
	ks_table_reload_start();
	ks_catch_up_start();
	ks_scan_schedule_load();
	MemoryContextSwitchTo(TopMemoryContext);
	loop.stream = ks_stream_open(feed, &ks_worker.sink->id,
								 ks_snapshot_from_bytea(ks_worker.state->start_snapshot));
	commit_everywhere();

	for (;;)
		take_turn();
}
