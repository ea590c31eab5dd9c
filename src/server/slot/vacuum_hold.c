/*
 * vacuum_hold.c
 *		Holds back vacuum for a sink's scans, and lets go when they stall.
 *
 * A slot's xmin applies to every database, so a sink that cannot go on must not keep it without
 * need.  Where the stream sends every change of a table, the scan can do without old rows.  Where
 * it does not, a row that was updated or deleted since the snapshot would never be sent.
 *
 * It is the launcher that lets go, since a stalled sink may have no worker, or one that is blocked.
 * The launcher cannot read definitions, so whoever plans a scan and each worker that starts note
 * here whether the hold is needed.  Until one of them has, it is.
 *
 * A worker may have the slot acquired, so the xmin is set without acquiring it, under the slot's
 * spinlock.  That also guards what we know of the hold, so that the two change together.
 */
#include "postgres.h"

#include "access/transam.h"
#include "replication/slot.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/base/macros.h"
#include "server/base/compat.h"
#include "server/slot/custody.h"
#include "server/slot/slot.h"
#include "server/slot/vacuum_hold.h"

/*
 * What we know of a slot's xmin, in shared memory.  It means something only while the slot has
 * one.  Every field is read and written under that slot's spinlock.
 */
typedef struct Hold
{
	/* Set by whoever plans a scan.  Only the worker clears it, with the sink's lock held. */
	bool is_needed;

	/* Written by whoever gives the slot an xmin. */
	bool is_restored; /* the xmin is from before shared memory was set up, which is then "since" */
	TimestampTz since;

	/* Advanced by the worker: the furthest that any attempt has come, and when. */
	KsPosition fed;
	KsPosition confirmed;
	TimestampTz progressed_at;

	/* Written by the launcher: ks_vacuum_hold_release_stalled() has seen this stall. */
	bool stall_is_known;
} Hold;

/* One for each of the server's slots.  NULL unless the library was preloaded. */
static Hold *holds;

Size
ks_vacuum_hold_memory_bytes(void)
{
	return mul_size(Max(max_replication_slots, 1), sizeof(Hold));
}

/* What we know of an xmin that was given before this time, or on another server. */
static Hold
restored_hold(TimestampTz now)
{
	return (Hold){.is_needed = true, .is_restored = true, .since = now, .progressed_at = now};
}

void
ks_vacuum_hold_attach(void)
{
	TimestampTz now = GetCurrentTimestamp();
	bool found;

	KS_ASSERT(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	holds = ShmemInitStruct("kafka_sink vacuum holds", ks_vacuum_hold_memory_bytes(), &found);
	for (int i = 0; !found && i < max_replication_slots; i++)
		holds[i] = restored_hold(now);
}

/* Take the slot's spinlock, and return its hold.  Without shared memory, that is a dummy. */
static Hold *
lock_hold(ReplicationSlot *slot)
{
	static Hold unshared = {.is_needed = true};

	SpinLockAcquire(&slot->mutex);
	return holds != NULL ? &holds[slot - ReplicationSlotCtl->replication_slots] : &unshared;
}

/* The caller holds the slot's spinlock.  Vacuum obeys the old xmin until publish_xmin(). */
static void
set_xmin(ReplicationSlot *slot, TransactionId xmin)
{
	slot->data.xmin = xmin;
	slot->just_dirtied = slot->dirty = true;
}

static bool
is_stalled(const Hold *hold, TimestampTz now)
{
	return now >= TimestampTzPlusMilliseconds(hold->progressed_at, KS_VACUUM_HOLD_PATIENCE_MS);
}

/* The server ignores the xmin of a slot that it has invalidated. */
static bool
holds_back_vacuum(const KsSlotInfo *slot)
{
	return slot->is_ours && !slot->invalidated && TransactionIdIsValid(slot->xmin);
}

/* Find and lock a slot's hold, until unlock_named().  NULL, with no lock, if the slot is gone. */
static Hold *
lock_named(const char *slot_name, ReplicationSlot **slot)
{
	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	if ((*slot = SearchNamedReplicationSlot(slot_name, false)) != NULL)
		return lock_hold(*slot);
	LWLockRelease(ReplicationSlotControlLock);
	return NULL;
}

static void
unlock_named(ReplicationSlot *slot)
{
	SpinLockRelease(&slot->mutex);
	LWLockRelease(ReplicationSlotControlLock);
}

/* Make a new xmin durable, as the checkpointer would, tell standbys, and have vacuum obey it. */
static void
publish_xmin(const char *slot_name)
{
	ReplicationSlot *slot;

	ks_save_dirty_slots();
	ks_slot_record_write();
	if (lock_named(slot_name, &slot) == NULL)
		return;
	slot->effective_xmin = slot->data.xmin;
	unlock_named(slot);
	ReplicationSlotsComputeRequiredXmin(false);
}

void
ks_vacuum_hold_inherit(const char *slot_name)
{
	TimestampTz now = GetCurrentTimestamp();
	ReplicationSlot *slot;
	Hold *hold = lock_named(slot_name, &slot);

	if (hold == NULL)
		return;
	*hold = restored_hold(now);
	unlock_named(slot);
}

bool
ks_vacuum_hold_inspect(const char *slot_name, KsVacuumHold *result)
{
	TimestampTz now = GetCurrentTimestamp();
	ReplicationSlot *slot;
	KsSlotInfo info;
	Hold *hold;

	if (!ks_slot_inspect(slot_name, &info) || !holds_back_vacuum(&info) ||
		(hold = lock_named(slot_name, &slot)) == NULL)
		return false;
	*result = (KsVacuumHold){.since = hold->since,
							 .progressed_at = hold->progressed_at,
							 .needs_action = hold->is_needed && is_stalled(hold, now)};
	unlock_named(slot);
	return true;
}

bool
ks_vacuum_hold_exists(void)
{
	ListCell *cell;

	foreach(cell, ks_slot_list())
	{
		if (holds_back_vacuum(lfirst(cell)))
			return true;
	}
	return false;
}

void
ks_vacuum_hold_take(const char *slot_name, TransactionId xmin, bool is_needed)
{
	TimestampTz now = GetCurrentTimestamp();
	ReplicationSlot *slot;
	Hold *hold;

	/* Our own xmin has kept the rows so far, so vacuum cannot be past them. */
	KS_ASSERT(TransactionIdIsNormal(MyProc->xmin) &&
			  TransactionIdPrecedesOrEquals(MyProc->xmin, xmin));

	ks_custody_await_inherited();
	if ((hold = lock_named(slot_name, &slot)) == NULL)
		return;
	if (!TransactionIdIsValid(slot->data.xmin))
	{
		*hold = (Hold){.since = now, .progressed_at = now};
		set_xmin(slot, xmin);
	}
	else if (NormalTransactionIdPrecedes(xmin, slot->data.xmin))
		set_xmin(slot, xmin);
	hold->is_needed |= is_needed;
	unlock_named(slot);
	publish_xmin(slot_name);
}

void
ks_vacuum_hold_set_needed(const char *slot_name, bool is_needed)
{
	ReplicationSlot *slot;
	Hold *hold = lock_named(slot_name, &slot);

	if (hold == NULL)
		return;
	hold->is_needed = is_needed;
	unlock_named(slot);
}

List *
ks_vacuum_hold_release_stalled(void)
{
	TimestampTz now = GetCurrentTimestamp();
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, ks_slot_list())
	{
		KsSlotInfo *info = lfirst(cell);
		ReplicationSlot *slot;
		Hold *hold;
		bool stalled;
		bool lets_go;
		bool is_newly_stalled;

		if (!holds_back_vacuum(info) || (hold = lock_named(NameStr(info->name), &slot)) == NULL)
			continue;
		stalled = is_stalled(hold, now);
		lets_go = stalled && !hold->is_needed;
		is_newly_stalled = stalled && !hold->stall_is_known;
		hold->stall_is_known = stalled;
		if (lets_go)
			set_xmin(slot, InvalidTransactionId);
		unlock_named(slot);

		if (lets_go)
		{
			publish_xmin(NameStr(info->name));
			ereport(LOG, (errmsg("kafka_sink: replication slot \"%s\" no longer holds back vacuum",
								 NameStr(info->name)),
						  errdetail("Its snapshot has stalled, and can go on without old rows.")));
		}
		else if (is_newly_stalled)
			kept = lappend(kept, NameStr(info->name));
	}
	return kept;
}

bool
ks_vacuum_hold_covers(TransactionId xmin)
{
	TransactionId held = MyReplicationSlot->data.xmin;

	return TransactionIdIsValid(held) && TransactionIdPrecedesOrEquals(held, xmin);
}

/*
 * With old_snapshot_threshold, vacuum disregards the xmin of slots too.  The server knows the time
 * up to which it has done so, but forgets that at a restart.  It counts in whole minutes, and so
 * may be up to one early.  A threshold of zero spares no snapshot.
 */
bool
ks_vacuum_hold_is_overruled(TimestampTz taken_at)
{
	int minutes = ks_old_snapshot_threshold_minutes();
	TimestampTz restarted_at;
	Hold *hold;

	if (minutes <= 0)
		return minutes == 0;
	hold = lock_hold(MyReplicationSlot);
	restarted_at = hold->is_restored ? hold->since : 0;
	SpinLockRelease(&MyReplicationSlot->mutex);
	return taken_at < ks_old_snapshots_end_at() ||
		   taken_at + (minutes - 1) * USECS_PER_MINUTE < restarted_at;
}

/* Move *furthest up to "position", and return whether that was any further. */
static bool
advance(KsPosition *furthest, const KsPosition *position)
{
	if (!ks_position_scan_precedes(furthest, position))
		return false;
	*furthest = *position;
	return true;
}

void
ks_vacuum_hold_note_progress(const KsPosition *fed, const KsPosition *confirmed, TimestampTz now)
{
	Hold *hold = lock_hold(MyReplicationSlot);

	if (advance(&hold->fed, fed))
		hold->progressed_at = now;
	if (advance(&hold->confirmed, confirmed))
		hold->progressed_at = now;
	SpinLockRelease(&MyReplicationSlot->mutex);
}

void
ks_vacuum_hold_release(void)
{
	SpinLockAcquire(&MyReplicationSlot->mutex);
	set_xmin(MyReplicationSlot, InvalidTransactionId);
	SpinLockRelease(&MyReplicationSlot->mutex);
	publish_xmin(NameStr(MyReplicationSlot->data.name));
}
