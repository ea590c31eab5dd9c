/*
 * slot_review.c
 *		Decides on a slot that fills the disk or is lost, and empties it.
 *
 * Each worker does this as it starts.  reviewer.c has one started for the purpose, also for a sink
 * that is not to run.
 *
 * The sink keeps its identity and its position, so all checks against copies still apply.  The
 * causes for repair and the loss of its start are stored first, and only then is the slot emptied.
 * A crash in between leaves a sink that has not started, whose slot holds nothing that it needs.
 * Scans that are under way go on without their old rows.
 */
#include "postgres.h"

#include "replication/slot.h"
#include "utils/timestamp.h"

#include "common/base/stop_point.h"
#include "server/base/compat.h"
#include "server/catalog/emit_mark.h"
#include "server/catalog/history.h"
#include "server/catalog/repair.h"
#include "server/slot/give_up.h"
#include "server/slot/identity.h"
#include "server/slot/wal_disk.h"
#include "server/worker/slot_review.h"
#include "server/worker/worker.h"

/* When to ask again: of a sink that has to keep its slot, and of one that could not tell. */
#define KEPT_REVIEW_MS 30000
#define UNDECIDED_REVIEW_MS 1000

/* Marks are closed once nothing has been emitted for this long. */
#define EMIT_QUIET_MS 1000

#define CAUSE_DISK KS_GIVE_UP_CAUSE " to keep the disk from filling up"
#define CAUSE_INVALIDATED KS_GIVE_UP_CAUSE ", which the server had invalidated"
#define CAUSE_PLACE KS_GIVE_UP_CAUSE ", which had lost its place in a failover"

static struct
{
	TimestampTz close_at;  /* 0 unless a mark may be open */
	XLogRecPtr closed_lsn; /* invalid unless a closed one is left */
} marks;

/* Tell the launcher not to ask again before "review_at". */
static void
answer(TimestampTz review_at)
{
	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	ks_worker.entry->must_review = false;
	ks_worker.entry->review_at = review_at;
	LWLockRelease(ks_shmem->lock);
}

/* In a transaction. */
static void
settle_marks(XLogRecPtr delivered_lsn, TimestampTz now)
{
	XLogRecPtr lsn = ks_emit_mark_settle(&ks_worker.sink->id, delivered_lsn);

	marks.close_at = lsn == KS_EMIT_MARK_OPEN ? TimestampTzPlusMilliseconds(now, EMIT_QUIET_MS) : 0;
	marks.closed_lsn = lsn == KS_EMIT_MARK_OPEN ? InvalidXLogRecPtr : lsn;
}

TimestampTz
ks_slot_review_tend_marks(TimestampTz now, bool is_flushing)
{
	XLogRecPtr delivered_lsn = MyReplicationSlot->data.confirmed_flush;

	if (ks_worker.feed.has_seen_emit)
		marks.close_at = TimestampTzPlusMilliseconds(now, EMIT_QUIET_MS);
	ks_worker.feed.has_seen_emit = false;

	if (marks.close_at != 0
			? is_flushing || now >= marks.close_at
			: marks.closed_lsn != InvalidXLogRecPtr && delivered_lsn >= marks.closed_lsn)
	{
		ks_worker_begin();
		settle_marks(delivered_lsn, now);
		ks_worker_commit();
	}
	return marks.close_at != 0 ? marks.close_at : DT_NOEND;
}

/* Store that the sink starts again, and that its mirrors need repair.  Commits the transaction. */
static void
commit_giving_up(const char *cause)
{
	KsState state = *ks_worker.state;
	ListCell *cell;

	if (state.sent_limit == InvalidXLogRecPtr)
		state.sent_limit = ks_worker.entry->sent_limit;
	if (!ks_state_give_up(&state))
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	ks_history_renew(&state.sink_id, KS_HISTORY_ERROR, cause);
	foreach(cell, ks_definition_load(&state.sink_id)->tables)
		ks_repair_note(&state.sink_id, ((const KsTableDef *) lfirst(cell))->relid, cause);
	ks_worker_commit();
	*ks_worker.state = state;
	ereport(WARNING, (errmsg("kafka_sink: sink \"%s\": %s", ks_worker.sink->name, cause),
					  errdetail("It repairs its topics once it can deliver again.")));
}

/*
 * Give up a started sink's changes, if it may.  Else answer the launcher, and return false.  Ends
 * the caller's transaction.
 */
static bool
try_to_give_up(const KsSlotInfo *slot, bool is_lost, TimestampTz now)
{
	bool is_locked = ks_give_up_try_lock(&ks_worker.sink->id);

	if (ks_give_up_obstacle(ks_worker.state, slot) != NULL)
		answer(is_lost ? DT_NOEND : TimestampTzPlusMilliseconds(now, KEPT_REVIEW_MS));
	else if (is_locked)
	{
		commit_giving_up(!is_lost			 ? CAUSE_DISK
						 : slot->invalidated ? CAUSE_INVALIDATED
											 : CAUSE_PLACE);
		return true;
	}
	else if (is_lost)
		ks_worker_leave(KS_OUTCOME_RETRY,
						"the sink has lost its replication slot, and cannot start again while an "
						"open transaction has changed it or has called emit()",
						"Let that transaction end.");
	else
		answer(TimestampTzPlusMilliseconds(now, UNDECIDED_REVIEW_MS));
	ks_worker_commit();
	return false;
}

void
ks_slot_review_run(void)
{
	TimestampTz now = GetCurrentTimestamp();
	KsSlotInfo slot;
	bool is_lost;

	if (!ks_identity_is_original(ks_worker.state, &slot))
	{
		answer(DT_NOEND);
		return;
	}
	is_lost = ks_give_up_is_slot_lost(ks_worker.state, &slot);

	/*
	 * If the launcher has found the disk low, that stands.  The room may have come back only
	 * because the last worker's spill files are gone, which we would write again.
	 */
	ks_worker_begin();
	if (!is_lost && !ks_worker.entry->must_review &&
		!ks_wal_disk_must_let_go(ks_give_up_blamed_lsn(&slot), NULL))
	{
		settle_marks(slot.confirmed_lsn, now);
		answer(0);
		ks_worker_commit();
		return;
	}

	/* If the slot is kept after all, the marks are left for the main loop. */
	marks.close_at = now;
	if (ks_worker.state->start_snapshot == NULL)
		ks_worker_commit();
	else if (!try_to_give_up(&slot, is_lost, now))
		return;

	ks_stop_point("worker-before-empty-slot");
	ks_slot_acquire(ks_worker.slot_name);
	ks_slot_empty();
	if (!is_lost)
		ks_wal_disk_reclaim();
	answer(0);
}
