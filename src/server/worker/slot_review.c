/*
 * slot_review.c
 *		Decides on a slot that fills the disk or is lost, and empties it.
 *
 * The launcher watches the disk, since a stalled sink may have no worker, or one that is blocked.
 * It cannot read definitions, so it has a new worker decide, also for a sink that is not to run.
 * But only delivering frees the disk of a sink that has to keep its slot, and its first epoch may
 * take any time.  So a worker that has said so, and can reach Kafka, is not stopped.  It is asked
 * to reconsider between transactions.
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
#include "server/catalog/edit.h"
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

/* How often a running worker reconsiders, at most. */
#define RECONSIDER_MS 2000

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

static bool
needs_new_worker(const KsEntry *entry, const KsSlotInfo *slot)
{
	const KsStatus *status = &entry->status;

	if (status->worker_pid == 0)
		return true;
	return !slot->invalidated &&
		   (!entry->keeps_slot || (status->state == KS_STATE_RETRYING && status->brokers_up == 0));
}

static void
ask(KsEntry *entry, const KsSlotInfo *slot, TimestampTz now)
{
	if (now >= entry->review_at && needs_new_worker(entry, slot))
	{
		entry->must_review = true;
		entry->start_at = now;
		ks_sinks_stop_worker(entry);
	}
	else if (entry->keeps_slot && entry->latch != NULL)
	{
		entry->should_reconsider = true;
		SetLatch(entry->latch);
	}
}

long
ks_slot_review_request(long wait_ms)
{
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, ks_slot_list())
	{
		const KsSlotInfo *slot = lfirst(cell);
		KsEntry *entry;

		if (!slot->is_ours ||
			!(slot->invalidated || ks_wal_disk_must_let_go(ks_give_up_blamed_lsn(slot), &wait_ms)))
			continue;
		LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
		entry = ks_sinks_find(NameStr(slot->name));
		if (entry != NULL && !entry->must_review)
			ask(entry, slot, now);
		LWLockRelease(ks_shmem->lock);
	}
	return wait_ms;
}

/* Tell the launcher not to ask again before "review_at". */
static void
answer(bool keeps_slot, TimestampTz review_at)
{
	KsEntry *entry = ks_worker.entry;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry->must_review = entry->should_reconsider = false;
	entry->keeps_slot = keeps_slot;
	entry->review_at = review_at;
	LWLockRelease(ks_shmem->lock);
}

/*
 * Can the launcher spare this worker the question?  Tables come and go without a restart, so not if
 * the next one would be a mirror.  In a transaction.
 */
static bool
is_sure_to_keep_slot(void)
{
	return ks_worker.state->start_snapshot != NULL &&
		   !ks_envelope_of(&ks_worker.sink->options.table_defaults)->mirrors_table &&
		   ks_give_up_obstacle_in(ks_worker.sink) != NULL;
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

/* Without these locks, a table or a message could come between the look and the commit. */
static bool
try_to_lock(void)
{
	return ks_edit_try_lock_sink(&ks_worker.sink->id) && ks_emit_mark_try_lock(&ks_worker.sink->id);
}

void
ks_slot_review_reconsider(TimestampTz now)
{
	static TimestampTz next_at;
	KsEntry *entry = ks_worker.entry;
	KsSlotInfo slot;
	bool may_give_up;

	if (!entry->should_reconsider || now < next_at)
		return;
	next_at = TimestampTzPlusMilliseconds(now, RECONSIDER_MS);

	ks_worker_begin();
	may_give_up = ks_slot_inspect(ks_worker.slot_name, &slot) &&
				  ks_give_up_obstacle(ks_worker.state, &slot) == NULL && try_to_lock();
	ks_worker_commit();

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry->should_reconsider = false;
	if (may_give_up)
	{
		entry->keeps_slot = false;
		entry->review_at = now;
	}
	LWLockRelease(ks_shmem->lock);
	if (may_give_up)
		ks_sinks_wake_launcher();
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
	bool is_locked = try_to_lock();

	if (ks_give_up_obstacle(ks_worker.state, slot) != NULL)
		answer(true, is_lost ? DT_NOEND : TimestampTzPlusMilliseconds(now, KEPT_REVIEW_MS));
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
		answer(true, TimestampTzPlusMilliseconds(now, UNDECIDED_REVIEW_MS));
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
		answer(true, DT_NOEND);
		return;
	}
	is_lost = ks_give_up_is_slot_lost(ks_worker.state, &slot);

	ks_worker_begin();
	if (!is_lost && !ks_wal_disk_must_let_go(ks_give_up_blamed_lsn(&slot), NULL))
	{
		settle_marks(slot.confirmed_lsn, now);
		answer(is_sure_to_keep_slot(), 0);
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
	answer(false, 0);
}
