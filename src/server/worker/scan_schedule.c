/*
 * scan_schedule.c
 *		Shares a worker's time between its scans and its stream.
 *
 * A new sink's scans get a head start, so that existing rows go before changes
 * unless there are many millions of them.  After that, and whenever a scan is
 * rate-limited or has to wait, the two take turns, so that a long scan
 * neither delays changes nor piles up WAL.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/slot.h"
#include "utils/timestamp.h"

#include "server/catalog/edit.h"
#include "server/decode/scan.h"
#include "server/slot/vacuum_hold.h"
#include "server/worker/epoch.h"
#include "server/worker/scan_schedule.h"
#include "server/worker/worker.h"
#include "server/worker/writer_link.h"

/* Also the longest that DDL waits for a scan. */
#define SLICE_MS 50

#define HEAD_START_MS 10000
#define WAITING_RETRY_MS 100
#define SAVE_INTERVAL_MS 1000

static struct
{
	KsScanner scanner;
	long head_start_ms;		/* what is left of it */
	bool is_waiting;		/* the last slice had to wait, for a lock, a standby or the stream */
	TimestampTz not_before; /* for that wait, or for the rate limit */
	TimestampTz stream_turn_ends;

	KsPosition saved; /* the confirmed position that we last stored, and when */
	TimestampTz saved_at;
	TimestampTz release_at; /* when to try again to let go of the slot's xmin */
} scans;

/* Keep ks_worker.scans_end past the last scan, whenever scans may have been added. */
static void
note_end_number(void)
{
	if (scans.scanner.pending != NIL)
		ks_worker.scans_end = ((KsScanDef *) llast(scans.scanner.pending))->number + 1;
}

void
ks_scan_schedule_take_planned(void)
{
	if (!ks_scan_schedule_has_pending())
		scans.head_start_ms = 0;
	ks_scan_take_planned(&scans.scanner, ks_worker.state->position.scan_number);
	note_end_number();
}

void
ks_scan_schedule_load(void)
{
	scans.scanner = (KsScanner){.feed = &ks_worker.feed, .state = ks_worker.state};
	ks_scan_schedule_take_planned();
	scans.saved = ks_worker.feed.position;
	if (!ks_feed_has_streamed(&ks_worker.feed) &&
		ks_worker.sink->options.snapshot_rows_per_second == 0)
		scans.head_start_ms = HEAD_START_MS;
}

bool
ks_scan_schedule_has_pending(void)
{
	return scans.scanner.pending != NIL;
}

bool
ks_scan_schedule_goes_first(void)
{
	return ks_scan_schedule_has_pending() && scans.head_start_ms > 0 && !scans.is_waiting;
}

/* Outside a transaction: have the next batch depend on the commit that settled the scans' order. */
static void
need_plan(void)
{
	if (scans.scanner.has_replanned)
		ks_worker.feed.needed_lsn = Max(ks_worker.feed.needed_lsn, XactLastCommitEnd);
	scans.scanner.has_replanned = false;
}

/* Feed one slice of the first pending scan, in a transaction of its own, and ship it. */
static void
scan_slice(void)
{
	int rate = ks_worker.sink->options.snapshot_rows_per_second;
	int64 allowed = rate > 0 ? Max(rate / 10, 1) : PG_INT64_MAX;
	int64 left = allowed;
	uint32 number = ((KsScanDef *) linitial(scans.scanner.pending))->number;
	TimestampTz start;
	TimestampTz end;

	KS_ASSERT(ks_worker.feed.position.scan_number <= number && number < ks_worker.scans_end);
	ks_epoch_ship(KS_NO_DEADLINE);
	need_plan();
	start = GetCurrentTimestamp();
	ks_worker_begin();
	scans.is_waiting =
		!ks_scan_slice(&scans.scanner, TimestampTzPlusMilliseconds(start, SLICE_MS), &left);
	ks_worker_commit();
	need_plan();
	note_end_number();
	scans.head_start_ms -= TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());

	/* A scan may have ended early, for DDL or a replacement that the standby does not have yet. */
	if (ks_worker.feed.position.scan_number > number)
		ks_writer_link_await_standby();

	/* With no lock held, this may take as long as Kafka does. */
	ks_epoch_ship(KS_NO_DEADLINE);
	end = GetCurrentTimestamp();
	scans.stream_turn_ends = TimestampTzPlusMilliseconds(end, SLICE_MS);
	if (scans.is_waiting)
		scans.not_before = TimestampTzPlusMilliseconds(end, WAITING_RETRY_MS);
	else if (rate > 0)
		scans.not_before = start + (allowed - left) * USECS_PER_SEC / rate;
}

/*
 * Let go of the slot's xmin, unless another scan has been planned.  Such a scan relies on the xmin
 * from before its commit, so we need the sink's lock to be sure that there is none.
 */
static void
release_old_rows(TimestampTz now)
{
	const pg_uuid_t *sink_id = &ks_worker.sink->id;

	KS_ASSERT(!ks_scan_schedule_has_pending());
	ks_worker_begin();
	if (ks_edit_try_lock_sink(sink_id) && !ks_state_has_unnumbered_scans(sink_id))
		ks_vacuum_hold_release();
	else
		scans.release_at = TimestampTzPlusMilliseconds(now, SAVE_INTERVAL_MS);
	ks_worker_commit();
}

/*
 * Store the confirmed position now and then while scans run.  The slot keeps old rows until a
 * position past all scans is stored, since until then a crash could make us scan them again.
 */
static void
save_progress(TimestampTz now)
{
	const KsPosition *confirmed = &ks_worker.state->position;
	bool holds_vacuum = TransactionIdIsValid(MyReplicationSlot->data.xmin);

	if (holds_vacuum)
		ks_vacuum_hold_note_progress(&ks_worker.feed.position, confirmed, now);
	if (holds_vacuum && confirmed->scan_number >= ks_worker.scans_end && now >= scans.release_at)
	{
		if (ks_position_scan_precedes(&scans.saved, confirmed))
			ks_worker_save_state();
		release_old_rows(now);
	}
	else if (ks_position_scan_precedes(&scans.saved, confirmed) &&
			 TimestampDifferenceExceeds(scans.saved_at, now, SAVE_INTERVAL_MS))
	{
		ks_worker_save_state();
		if (holds_vacuum && scans.saved.scan_number != confirmed->scan_number)
		{
			/* The scans that are left may not need what those before them did. */
			ks_worker_begin();
			ks_scan_review_hold(ks_worker.state);
			ks_worker_commit();
		}
	}
	else
		return;
	scans.saved = *confirmed;
	scans.saved_at = now;
}

TimestampTz
ks_scan_schedule_tend(TimestampTz now, bool stream_is_idle)
{
	save_progress(now);
	if (ks_scan_schedule_has_pending() && now >= scans.not_before &&
		(stream_is_idle || ks_scan_schedule_goes_first() || now >= scans.stream_turn_ends))
		scan_slice();
	return ks_scan_schedule_has_pending() ? scans.not_before : DT_NOEND;
}
