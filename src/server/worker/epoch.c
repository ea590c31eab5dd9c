/*
 * epoch.c
 *		Decides where epochs end, and moves the slot when Kafka confirms one.
 *
 * There are three positions, each at or behind the one before: fed (in the
 * batch), shipped (in the queue) and confirmed (in Kafka).  An epoch ends at the
 * shipped one, and only the confirmed one is ever stored or given to the slot.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/timestamp.h"

#include "common/stop_point.h"
#include "server/catalog/history.h"
#include "server/decode/slot.h"
#include "server/decode/wal.h"
#include "server/worker/crash_marker.h"
#include "server/worker/epoch.h"
#include "server/worker/identity.h"
#include "server/worker/progress.h"
#include "server/worker/letters.h"
#include "server/worker/news.h"
#include "server/worker/report.h"
#include "server/worker/worker.h"

#define MAX_UNCONFIRMED 64

/* After a crash, numbering goes on from the end of the block that was set aside. */
#define NUMBERS_RESERVED 100000

typedef struct Epoch
{
	KsEpochReport report;		   /* counts rows until it is confirmed, then records */
	TimestampTz first_shipped_at;  /* about when its Kafka transaction began; 0 if it has none */
	TimestampTz first_commit_time; /* of its changes */
	KsPosition position;
	uint64 flush_number;
} Epoch;

static struct
{
	bool started;
	Epoch open; /* its position and end_lsn are the shipped ones */
	Epoch unconfirmed[MAX_UNCONFIRMED];
	uint64 nended;
	uint64 nconfirmed;
	KsPosition last_ended;
	bool has_delivered;
	uint64 flush_number; /* confirmed and not yet answered; else 0 */
	uint64 flushed_epoch;

	TimestampTz split_from; /* like open.first_shipped_at, but forgiving a stall */
	int timeout_ms;			/* what a Kafka transaction has to stay within */
	KsBuffer message;
	KsBuffer progress;
} epochs;

static Epoch *
unconfirmed(uint64 index)
{
	return &epochs.unconfirmed[index % MAX_UNCONFIRMED];
}

static bool
is_waiting(void)
{
	return epochs.nconfirmed != epochs.nended;
}

static void
update_status(void)
{
	KsStatus *status = &ks_worker.status;
	TimestampTz oldest = 0;

	for (uint64 i = epochs.nconfirmed; i < epochs.nended && oldest == 0; i++)
		oldest = unconfirmed(i)->first_commit_time;
	status->oldest_undelivered_commit = oldest ? oldest : epochs.open.first_commit_time;
	status->transaction_active = epochs.open.report.records > 0;
	status->current_epoch = epochs.open.report.epoch;
	status->scan_number = ks_worker.state->position.scan_number;
	status->scan_rows = ks_worker.state->position.scan_rows;
}

bool
ks_epoch_reserve(void)
{
	KsState *state = ks_worker.state;

	if (epochs.open.report.epoch == 0)
		epochs.open.report.epoch = state->next_epoch;
	if (state->next_epoch >= epochs.open.report.epoch + NUMBERS_RESERVED / 2)
		return false;
	state->next_epoch = epochs.open.report.epoch + NUMBERS_RESERVED;
	return true;
}

void
ks_epoch_start(void)
{
	/* Each timeout in a row makes the next attempt split sooner, so that a slow link gets through.
	 */
	int halvings = Min(Max(ks_worker.entry->timeouts - 1, 0), 4);

	epochs.timeout_ms = ks_transaction_timeout_ms(ks_worker.sink) >> halvings;
	epochs.open.position = epochs.last_ended = ks_worker.state->position;
	epochs.open.report.started_at = GetCurrentTimestamp();
	ks_buffer_init(&epochs.message);
	ks_buffer_init(&epochs.progress);
	epochs.started = true;
	update_status();
}

/* The caller may look at the views next. */
void
ks_epoch_confirm_flush(TimestampTz now)
{
	if (epochs.flush_number == 0 || ks_news_is_pending() || ks_letters_are_pending())
		return;
	ks_report_publish(now);
	LWLockAcquire(ks_registry->lock, LW_EXCLUSIVE);
	ks_worker.entry->flushes_done = epochs.flush_number;
	ks_worker.entry->flushed_epoch = epochs.flushed_epoch;
	LWLockRelease(ks_registry->lock);
	ConditionVariableBroadcast(&ks_registry->changed);
	epochs.flush_number = 0;
}

static void
epoch_done(const KsEpochDone *done, TimestampTz now)
{
	Epoch *epoch = unconfirmed(epochs.nconfirmed);
	KsStatus *status = &ks_worker.status;

	if (!is_waiting() || done->epoch != epoch->report.epoch)
		ks_worker_leave(KS_OUTCOME_RETRY, "the writer confirmed an epoch out of turn", NULL);
	if (done->records > 0)
		ks_stop_point("worker-before-confirm");
	if (done->letters > 0)
		ks_letters_expect(done->epoch);
	epochs.nconfirmed++;
	ks_worker.state->position = epoch->position;
	ks_slot_confirm(epoch->report.end_lsn);

	epoch->report.committed = true;
	epoch->report.records = done->records;
	epoch->report.bytes = done->bytes;
	epoch->report.commit_us = done->commit_us;
	ks_report_epoch(&epoch->report);

	status->epochs_committed++;
	status->last_committed_epoch = done->epoch;
	status->records_written += done->records;
	status->bytes_written += done->bytes;
	status->dlq_records += done->letters;
	status->serialization_errors += done->letters;
	if (done->records > 0)
	{
		status->last_write_at = now;
		status->brokers_up = Max(status->brokers_up, 1);
		epochs.has_delivered = true;
		ks_stop_point("worker-after-confirm");
	}
	update_status();
	if (!ks_link_has_problem() && !ks_worker.leaving &&
		(done->records > 0 || epoch->flush_number != 0))
		ks_report_running();
	if (epoch->flush_number != 0)
	{
		epochs.flush_number = epoch->flush_number;
		epochs.flushed_epoch = epoch->report.epoch;
		ks_epoch_confirm_flush(now);
	}
}

const KsLinkHandler ks_epoch_handler = {.epoch_done = epoch_done, .is_waiting = is_waiting};

/* End the open epoch at the shipped position. */
static void
end_open(KsEpochReason reason, uint64 flush_number, bool force_progress)
{
	Epoch *open = &epochs.open;
	KsEndEpoch message = {.epoch = open->report.epoch};

	if (open->report.epoch + 1 >= ks_worker.state->next_epoch)
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	while (epochs.nended - epochs.nconfirmed == MAX_UNCONFIRMED)
		ks_link_wait(LONG_MAX);

	if (ks_worker.exactly_once &&
		(force_progress || ks_position_precedes(&epochs.last_ended, &open->position)))
	{
		ks_progress_encode(&epochs.progress, &open->position, open->report.epoch);
		message.progress = ks_buffer_bytes(&epochs.progress);
	}
	epochs.message.length = 0;
	ks_encode_end_epoch(&epochs.message, &message);
	if (open->report.records > 0)
		ks_stop_point("worker-before-end-epoch");
	ks_link_send(KS_MSG_END_EPOCH, ks_buffer_bytes(&epochs.message), KS_NO_DEADLINE);

	open->report.reason = reason;
	open->report.ended_at = GetCurrentTimestamp();
	open->flush_number = flush_number;
	*unconfirmed(epochs.nended++) = *open;
	epochs.last_ended = open->position;
	*open = (Epoch){
		.report = {.epoch = open->report.epoch + 1,
				   .started_at = open->report.ended_at,
				   .end_lsn = open->report.end_lsn},
		.position = open->position,
	};
	update_status();
}

void
ks_epoch_note_split(const KsPosition *position)
{
	ks_report_note(
		KS_HISTORY_STATE,
		psprintf("the transaction that committed at %X/%X was split after its change " UINT64_FORMAT
				 ", to stay within transaction.timeout.ms",
				 LSN_FORMAT_ARGS(position->commit_lsn), position->commit_ordinal));
}

/*
 * Split a source transaction that would otherwise outlive the Kafka transaction.  Time in which
 * Kafka stood still is no reason to: the transaction may not even have begun, and if it times
 * out it is sent again whole.  That is only no use when it keeps happening.
 */
static void
split_if_late(TimestampTz before_send, TimestampTz now)
{
	if (TimestampDifferenceExceeds(before_send, now, epochs.timeout_ms / 4) &&
		ks_worker.entry->timeouts < 2)
		epochs.split_from = now;
	if (!TimestampDifferenceExceeds(epochs.split_from, now, epochs.timeout_ms / 4 * 3))
		return;
	ks_epoch_note_split(&epochs.open.position);
	ks_worker.feed.was_split = true;
	end_open(KS_EPOCH_TIMEOUT, 0, false);
}

static bool
ship_schemas(KsFeed *feed, TimestampTz deadline)
{
	while (feed->schemas != NIL)
	{
		KsBytes *schema = linitial(feed->schemas);

		if (!ks_link_send(KS_MSG_SCHEMA, *schema, deadline))
			return false;
		feed->schemas = list_delete_first(feed->schemas);
		pfree(schema);
	}
	return true;
}

static bool
ship_batch(KsFeed *feed, uint32 rows, TimestampTz deadline)
{
	Epoch *open = &epochs.open;

	if (open->first_commit_time == 0)
	{
		open->first_commit_time = feed->first_commit_time;
		update_status();
	}
	ks_batch_builder_set_epoch(feed->batch, open->report.epoch);
	if (!ship_schemas(feed, deadline) || !ks_link_send_batch(feed->batch, deadline))
		return false;

	/* Nothing may fail from here until the position is updated. */
	open->report.records += rows;
	ks_worker.status.transaction_active = true;
	feed->first_commit_time = 0;
	return true;
}

/* Rows that were read or passed over as of now must not get ahead of the database. */
static bool
await_needed_wal(KsFeed *feed, TimestampTz deadline)
{
	XLogFlush(feed->needed_lsn);
	while (ks_wal_safe_end() < feed->needed_lsn)
	{
		ks_report_standby_wait(true);
		if (ks_link_wait(1) >= deadline)
			return false;
	}
	ks_report_standby_wait(false);
	feed->needed_lsn = InvalidXLogRecPtr;
	return true;
}

bool
ks_epoch_ship(TimestampTz deadline)
{
	KsFeed *feed = &ks_worker.feed;
	Epoch *open = &epochs.open;
	uint32 rows = ks_batch_builder_changes(feed->batch);
	TimestampTz before_send = rows > 0 ? GetCurrentTimestamp() : 0;
	TimestampTz now;

	if ((feed->needed_lsn != InvalidXLogRecPtr && !await_needed_wal(feed, deadline)) ||
		(rows > 0 && !ship_batch(feed, rows, deadline)))
		return false;
	open->position = feed->position;
	open->report.end_lsn = feed->decoded_lsn;
	if (rows == 0)
		return true;

	ks_batch_builder_reset(feed->batch);
	ks_crash_marker_advance(&feed->position);
	if (open->first_shipped_at == 0)
		open->report.started_at = open->first_shipped_at = epochs.split_from =
			GetCurrentTimestamp();
	now = ks_link_poll();
	if (ks_worker.exactly_once && ks_position_splits_transaction(&open->position) &&
		deadline == KS_NO_DEADLINE)
		split_if_late(before_send, now);
	return true;
}

void
ks_epoch_end(KsEpochReason reason, uint64 flush_number)
{
	ks_epoch_ship(KS_NO_DEADLINE);
	end_open(reason, flush_number, false);
}

static bool
open_has_moved(void)
{
	return ks_position_precedes(&epochs.last_ended, &ks_worker.feed.position);
}

bool
ks_epoch_is_settled(void)
{
	return !is_waiting() && !open_has_moved();
}

bool
ks_epoch_has_delivered(void)
{
	return epochs.has_delivered;
}

TimestampTz
ks_epoch_tend(TimestampTz now, bool caught_up)
{
	int interval_ms = ks_worker.sink->options.epoch_interval_ms;
	TimestampTz interval_at = DT_NOEND;
	TimestampTz timeout_at = DT_NOEND;

	if (!open_has_moved())
	{
		if (!is_waiting())
			ks_slot_confirm(ks_worker.feed.decoded_lsn);
		return DT_NOEND;
	}

	/* An epoch's time runs from its first batch, so do not sit on a few rows. */
	if (caught_up || epochs.open.first_shipped_at == 0)
		ks_epoch_ship(KS_NO_DEADLINE);
	if (epochs.open.first_shipped_at == 0)
		epochs.open.first_shipped_at = epochs.split_from = now;
	if (interval_ms > 0)
		interval_at = TimestampTzPlusMilliseconds(epochs.open.first_shipped_at, interval_ms);
	if (ks_worker.exactly_once && epochs.open.report.records > 0)
		timeout_at = TimestampTzPlusMilliseconds(epochs.open.first_shipped_at,
												 (int64) epochs.timeout_ms / 3 * 2);

	/* Ending early only when Kafka is idle makes epochs grow with the load. */
	if (now >= interval_at || (interval_ms > 0 && caught_up && !is_waiting()))
		ks_epoch_end(KS_EPOCH_INTERVAL, 0);
	else if (now >= timeout_at)
		ks_epoch_end(KS_EPOCH_TIMEOUT, 0);
	else
		return Min(interval_at, timeout_at);
	return DT_NOEND;
}

static void
wait_for_confirmations(void)
{
	while (is_waiting())
		ks_link_wait(LONG_MAX);
}

void
ks_epoch_commit_barrier(void)
{
	epochs.open.report.end_lsn = ks_worker.feed.decoded_lsn;
	end_open(KS_EPOCH_FLUSH, 0, true);
	wait_for_confirmations();
}

long
ks_epoch_oldest_age_ms(void)
{
	const Epoch *oldest = is_waiting() ? unconfirmed(epochs.nconfirmed) : &epochs.open;
	TimestampTz since =
		oldest->first_shipped_at ? oldest->first_shipped_at : oldest->report.ended_at;

	return since ? TimestampDifferenceMilliseconds(since, GetCurrentTimestamp()) : 0;
}

void
ks_epoch_drain(void)
{
	const KsPosition *shipped = &epochs.open.position;

	if (!epochs.started)
		return;
	if (!ks_position_precedes(&epochs.last_ended, shipped))
		wait_for_confirmations();
	else if (ks_worker.exactly_once && ks_position_splits_transaction(shipped))
	{
		/* Left open, the Kafka transaction would hold up consumers until it times out. */
		wait_for_confirmations();
		ks_link_request(KS_MSG_ABORT_EPOCH, KS_MSG_DONE);
	}
	else
	{
		end_open(KS_EPOCH_SHUTDOWN, 0, false);
		wait_for_confirmations();
	}
}

static void
report_rolled_back(KsEpochReport *report)
{
	if (report->records == 0)
		return;
	if (report->ended_at == 0)
	{
		report->ended_at = GetCurrentTimestamp();
		report->reason = KS_EPOCH_SHUTDOWN;
	}
	ks_report_epoch(report);
	ks_worker.status.epochs_rolled_back++;
}

void
ks_epoch_abandon(void)
{
	bool open_is_used = epochs.open.report.records > 0;

	if (epochs.open.report.epoch == 0)
		return;
	for (uint64 i = epochs.nconfirmed; i < epochs.nended; i++)
		report_rolled_back(&unconfirmed(i)->report);
	report_rolled_back(&epochs.open.report);
	ks_worker.state->next_epoch = epochs.open.report.epoch + open_is_used;
	ks_worker.status.current_epoch = ks_worker.state->next_epoch;
	ks_worker.status.transaction_active = false;
}
