/*
 * epoch.c
 *		Ships batches, and decides where epochs end.
 *
 * A worker has three positions, each at or behind the one before:
 *
 *		fed			the last change in the batch		ks_worker.feed.position
 *		shipped		the last one queued for the writer	ks_epochs.open.position
 *		confirmed	the last one that Kafka has			ks_worker.state->position
 *
 * An epoch ends at the shipped one, and only the confirmed one is ever stored or given to the slot.
 * So whatever is lost with a worker or its writer is decoded again.
 *
 * Any send or wait here may take a confirmation, which can renumber the open epoch and take changes
 * off it: see epoch_queue.c.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/timestamp.h"

#include "common/base/stop_point.h"
#include "server/shmem/standby_reports.h"
#include "server/slot/crash_marker.h"
#include "server/slot/identity.h"
#include "server/slot/slot.h"
#include "server/slot/standbys.h"
#include "server/slot/wal.h"
#include "server/worker/epoch.h"
#include "server/worker/epoch_queue.h"
#include "server/worker/status_report.h"
#include "server/worker/worker.h"
#include "server/worker/writer_link.h"

/* Of the time that the writer allows an epoch, after timeouts in a row. */
#define MAX_HALVINGS 6

/* How long a batch waits for asynchronous standbys, which is cheaper than a progress record. */
#define STANDBY_PATIENCE_MS 5

static bool has_started; /* has the writer been sent its START? */
static KsBuffer payload; /* of that, or of a NEEDS or an END_EPOCH */

static XLogRecPtr read_lsn; /* the highest needed_lsn that the feed has had */
static KsNeeds told;		/* what the writer's last NEEDS said */

void
ks_epoch_start(const KsProgressRecord *model)
{
	/* Each timeout in a row makes epochs end sooner, so that even the slowest link gets through. */
	int timeouts = ks_worker.entry->timeouts;
	KsStart start = {
		.progress = *model,
		.position = ks_worker.state->position,
		.timeout_ms = ks_identity_transaction_timeout_ms(ks_worker.sink) >>
					  Min(Max(timeouts - 1, 0), MAX_HALVINGS),
		.keeps_timing_out = timeouts >= 2,
		.owns_progress_topic = ks_worker.state->progress_topic_generated,
		.has_progress_problem = ks_worker.state->progress_problem != NULL,
	};

	KS_ASSERT(!has_started && ks_epochs.nended == 0);
	start.progress.epoch = ks_epochs.open.report.epoch;
	ks_worker.feed.position = ks_epochs.open.position = ks_epochs.last_ended = start.position;
	ks_epochs.open.report.started_at = GetCurrentTimestamp();
	ks_buffer_init(&payload);
	ks_encode_start(&payload, &start);
	ks_writer_link_send(KS_MSG_START, ks_buffer_bytes(&payload), KS_NO_DEADLINE);
	has_started = true;
	ks_epoch_queue_update_status();
}

/*
 * Rows that were read, or passed over, under a current snapshot reflect commits that a crash or a
 * failover could still undo.  Wait until neither can.  False if the deadline passes first.
 */
static bool
await_needed_wal(KsFeed *feed, TimestampTz deadline)
{
	XLogFlush(feed->needed_lsn);
	while (ks_wal_safe_end() < feed->needed_lsn)
	{
		ks_status_report_standby_wait(true);
		if (ks_writer_link_wait(1) >= deadline)
			return false;
	}
	ks_status_report_standby_wait(false);
	read_lsn = Max(read_lsn, feed->needed_lsn);
	feed->needed_lsn = InvalidXLogRecPtr;
	return true;
}

/*
 * Has every standby flushed the WAL up to here?  One that keeps up has it in a moment, so wait for
 * that, unless one still lacks what we asked about the last time.
 */
static bool
await_standbys(XLogRecPtr lsn)
{
	static XLogRecPtr asked_lsn;
	XLogRecPtr flushed = ks_standbys_flushed_lsn();

	if (flushed < lsn && flushed >= asked_lsn)
	{
		TimestampTz until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STANDBY_PATIENCE_MS);

		for (bool has_time = true; has_time && flushed < lsn; flushed = ks_standbys_flushed_lsn())
			has_time = ks_writer_link_wait(1) < until;
	}
	asked_lsn = lsn;
	return flushed >= lsn;
}

/*
 * Must a record go before a batch that needs the WAL up to here?  A standby that has no slot cannot
 * be seen once it is cut off, yet it is likely to be promoted.  One record that needs more than it
 * was sent tells it of all that follows.
 */
static bool
must_record_first(XLogRecPtr lsn)
{
	static XLogRecPtr recorded_lsn;
	bool have_it = await_standbys(lsn);
	XLogRecPtr departed_lsn = ks_standby_reports_departed_lsn();

	if (have_it && (departed_lsn == InvalidXLogRecPtr || recorded_lsn > departed_lsn))
		return false;
	recorded_lsn = lsn;
	return true;
}

/*
 * Tell the writer what its progress records must say before it gets the batch, if that has changed.
 * Without a transaction, only a record that goes first ensures that Kafka has no message which a
 * standby lacks, unknown to that standby.  False if the deadline passes first.
 */
static bool
send_needs(const KsFeed *feed, bool has_changes, TimestampTz deadline)
{
	KsNeeds needs = told;

	needs.needed_lsn = read_lsn;
	if (ks_position_scan_precedes(&ks_epochs.open.position, &feed->position))
		needs.scan_needed_lsn = read_lsn;
	if (has_changes && !ks_worker.exactly_once)
		needs.records_first = must_record_first(Max(read_lsn, feed->commit_end_lsn));
	if (needs.needed_lsn == told.needed_lsn && needs.scan_needed_lsn == told.scan_needed_lsn &&
		needs.records_first == told.records_first)
		return true;

	payload.length = 0;
	ks_encode_needs(&payload, &needs);
	if (!ks_writer_link_send(KS_MSG_NEEDS, ks_buffer_bytes(&payload), deadline))
		return false;
	told = needs;
	return true;
}

/* Queue the batch, after the schemas that it needs.  False if the deadline passes first. */
static bool
send_batch(KsFeed *feed, TimestampTz deadline)
{
	if (ks_epochs.open.first_commit_time == 0)
	{
		ks_epochs.open.first_commit_time = feed->first_commit_time;
		ks_epoch_queue_update_status();
	}
	ks_batch_builder_set_position(feed->batch, &feed->position);
	while (feed->schemas != NIL)
	{
		KsBytes *schema = linitial(feed->schemas);

		if (!ks_writer_link_send(KS_MSG_SCHEMA, *schema, deadline))
			return false;
		feed->schemas = list_delete_first(feed->schemas);
		pfree(schema);
	}
	return ks_writer_link_send_batch(feed->batch, deadline);
}

bool
ks_epoch_ship(TimestampTz deadline)
{
	KsFeed *feed = &ks_worker.feed;
	KsEpoch *open = &ks_epochs.open;
	uint32 changes = ks_batch_builder_changes(feed->batch);

	/* What was fed is never behind what was shipped. */
	KS_ASSERT(has_started && !ks_worker.leaving);
	KS_ASSERT(!ks_position_precedes(&feed->position, &open->position));
	KS_ASSERT(feed->decoded_lsn >= open->report.end_lsn);

	if ((feed->needed_lsn != InvalidXLogRecPtr && !await_needed_wal(feed, deadline)) ||
		!send_needs(feed, changes > 0, deadline) || (changes > 0 && !send_batch(feed, deadline)))
		return false;

	/* The writer has the batch, so nothing may fail until the epoch accounts for it. */
	open->position = feed->position;
	open->report.end_lsn = feed->decoded_lsn;
	if (changes == 0)
		return true;
	open->report.records += changes;
	ks_worker.status.transaction_active = true;
	feed->first_commit_time = 0;

	ks_batch_builder_reset(feed->batch);
	ks_crash_marker_advance(&feed->position);
	if (open->first_shipped_at == 0)
		open->report.started_at = open->first_shipped_at = GetCurrentTimestamp();
	ks_writer_link_poll();
	return true;
}

/* End the open epoch at the shipped position. */
static void
end_open(KsEpochReason reason, uint64 flush_number, bool always_commits)
{
	KsEndEpoch message = {.position = ks_epochs.open.position,
						  .always_commits = always_commits,
						  .flush_number = flush_number};

	KS_ASSERT(has_started);
	ks_epoch_queue_check_numbers();
	while (ks_epochs.nended - ks_epochs.nconfirmed == KS_MAX_UNCONFIRMED_EPOCHS)
		ks_writer_link_wait(LONG_MAX);

	payload.length = 0;
	ks_encode_end_epoch(&payload, &message);
	if (ks_epochs.open.report.records > 0)
		ks_stop_point("worker-before-end-epoch");
	ks_writer_link_send(KS_MSG_END_EPOCH, ks_buffer_bytes(&payload), KS_NO_DEADLINE);
	ks_epoch_queue_push(reason);
}

void
ks_epoch_end(KsEpochReason reason, uint64 flush_number)
{
	KS_ASSERT(!IsTransactionState());
	ks_epoch_ship(KS_NO_DEADLINE);
	end_open(reason, flush_number, false);
}

/* Has the feed got any further since the last epoch ended? */
static bool
feed_has_moved(void)
{
	return ks_position_precedes(&ks_epochs.last_ended, &ks_worker.feed.position);
}

bool
ks_epoch_is_settled(void)
{
	return !ks_epoch_queue_is_waiting() && !feed_has_moved();
}

TimestampTz
ks_epoch_tend(TimestampTz now, bool caught_up)
{
	const KsFeed *feed = &ks_worker.feed;
	KsEpoch *open = &ks_epochs.open;
	int interval_ms = ks_worker.sink->options.epoch_interval_ms;
	TimestampTz interval_at;

	if (!feed_has_moved())
	{
		/* With nothing outstanding, the slot may pass all the WAL that had nothing for us. */
		if (!ks_epoch_queue_is_waiting() && !ks_epoch_queue_has_dead_letters())
			ks_slot_confirm(feed->decoded_lsn);
		return DT_NOEND;
	}

	/* An epoch's time runs from its first batch, so do not sit on a few rows. */
	if (caught_up || open->first_shipped_at == 0)
		ks_epoch_ship(KS_NO_DEADLINE);
	if (open->first_shipped_at == 0)
		open->first_shipped_at = now;
	if (interval_ms == 0)
	{
		/* The scans hold back vacuum until Kafka has them, and a checkpoint may be far off. */
		if (feed->position.scan_number >= ks_worker.scans_end &&
			ks_position_scan_precedes(&ks_epochs.last_ended, &feed->position))
			ks_epoch_end(KS_EPOCH_FLUSH, 0);
		return DT_NOEND;
	}
	interval_at = TimestampTzPlusMilliseconds(open->first_shipped_at, interval_ms);

	/* We end one before its time only when Kafka is idle, so that epochs grow with the load. */
	if (now < interval_at && (!caught_up || ks_epoch_queue_is_waiting()))
		return interval_at;

	/* A commit takes as long for few rows as for many, and must wait for the last one anyway. */
	if (ks_worker.exactly_once && ks_epoch_queue_is_waiting())
		return DT_NOEND;
	ks_epoch_end(KS_EPOCH_INTERVAL, 0);
	return DT_NOEND;
}

static void
await_confirmations(void)
{
	while (ks_epoch_queue_is_waiting())
		ks_writer_link_wait(LONG_MAX);
}

void
ks_epoch_commit_barrier(void)
{
	KS_ASSERT(ks_worker.exactly_once && ks_epochs.open.report.records == 0);
	ks_epochs.open.report.end_lsn = ks_worker.feed.decoded_lsn;
	end_open(KS_EPOCH_FLUSH, 0, true);
	await_confirmations();
}

void
ks_epoch_drain(void)
{
	const KsPosition *shipped = &ks_epochs.open.position;

	KS_ASSERT(ks_worker.leaving);
	if (!has_started || !ks_worker.has_recovered)
		return;
	if (!ks_position_precedes(&ks_epochs.last_ended, shipped))
		await_confirmations();
	else if (ks_worker.exactly_once && ks_position_splits_transaction(shipped))
	{
		/*
		 * Consumers must not see part of a source transaction.  And left open, the Kafka
		 * transaction would hold them up until it times out.
		 */
		await_confirmations();
		ks_writer_link_request(KS_MSG_ABORT_EPOCH, KS_MSG_DONE);
	}
	else
	{
		end_open(KS_EPOCH_SHUTDOWN, 0, false);
		await_confirmations();
	}
	if (!ks_worker.exactly_once)
		ks_writer_link_request(KS_MSG_RECORD_PROGRESS, KS_MSG_DONE);
}
