/*
 * standby.c
 *		Follows the primary's slots, and takes them over at a promotion.
 *
 * Only a standby inherits slots.  A backup that is restored, to a point in time or to the end of an
 * archive, is a copy of the database and must stay quiet.  So is a standby that was restarted
 * without its signal file, which goes on with its primary's timeline.
 */
#include "postgres.h"

#include "access/timeline.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "storage/fd.h"
#include "utils/timestamp.h"

#include "server/shmem/sinks.h"
#include "server/slot/custody.h"
#include "server/slot/wal.h"
#include "server/standby/promotion.h"
#include "server/standby/reporter.h"
#include "server/standby/slot_copies.h"
#include "server/standby/standby.h"
#include "server/standby/standby_slot.h"

/* How often to look: as a rule, while a promotion needs an xmin put back, and during one. */
#define POLL_MS 100
#define SPARING_POLL_MS 10
#define PROMOTION_POLL_MS 2

/* How often to look at the slots if there is no new record, since limits and disks change too. */
#define REVIEW_MS 1000

/* After an error.  The sinks cannot start, so a promoted server does not try for ever. */
#define RETRY_MS 1000
#define PROMOTION_ATTEMPTS 8

static struct
{
	KsFollower follower;
	XLogRecPtr followed_lsn; /* of the record that the slots were last brought in line with */
	TimestampTz review_at;
	KsSlotInfo held; /* when last seen in recovery, or else as this launcher started */
	bool has_opened; /* the follower, ever */
	int failures;	 /* in a row, since the promotion */
} standby;

/*
 * What this server keeps for the sinks: with the standby slot, or else with the slots that it had
 * as a primary.  The last record is never before "restart_lsn".
 */
static KsSlotInfo
find_held(void)
{
	KsSlotInfo held;
	ListCell *cell;

	if (ks_standby_slot_inspect(&held))
		return held;
	held = (KsSlotInfo){.restart_lsn = ks_shmem->start.redo_lsn};
	foreach(cell, ks_slot_copies_own())
	{
		const KsSlotInfo *own = lfirst(cell);

		if (own->restart_lsn == InvalidXLogRecPtr || own->invalidated)
			continue;
		held.restart_lsn = Min(held.restart_lsn, own->restart_lsn);
		held.catalog_xmin = TransactionIdOlder(held.catalog_xmin, own->catalog_xmin);
		held.xmin = TransactionIdOlder(held.xmin, own->xmin);
	}
	return held;
}

/*
 * Keep the standby slot active.  A former primary's own slots cannot be.  While they are all that
 * we have, whoever would drop them is left waiting.
 */
static void
guard_slots(void)
{
	KsSlotInfo slot;

	if (ks_standby_slot_inspect(&slot) || ks_slot_copies_own() == NIL)
		ks_custody_take(list_make1(pstrdup(KS_STANDBY_SLOT_NAME)));
}

/* It may have a sink's whole backlog to read, so the slots cannot wait for that. */
static void
open_follower(void)
{
	KsSlotInfo held = find_held();

	guard_slots();
	if (!standby.has_opened)
		standby.held = held;
	standby.has_opened = true;
	ks_follower_open(&standby.follower,
					 ks_wal_is_present(held.restart_lsn) ? held.restart_lsn : GetRedoRecPtr());
}

/* Has it any WAL but its own?  If not, a former primary may just be read-only for a while. */
static bool
follows_another_server(void)
{
	List *history;

	if (RecoveryInProgress())
		return ks_reporter_is_streaming() || GetRedoRecPtr() != ks_shmem->start.redo_lsn;

	/* Promoted: is there a timeline between the one that it started on and the present one? */
	history = readTimeLineHistory(GetWALInsertionTimeLine());
	return list_length(history) > 1 &&
		   ((const TimeLineHistoryEntry *) lsecond(history))->tli > ks_shmem->start.timeline;
}

/* Bring this server's slots in line with the last record, and tell of the outcome. */
static void
review_slots(void)
{
	const KsSlotRecord *record = standby.follower.is_silent ? NULL : standby.follower.record;
	KsStandbyReport *report = ks_standby_reports_new();
	KsSlotInfo held;

	if (record != NULL || standby.follower.is_silent)
	{
		ks_standby_slot_follow(record, report);
		if (RecoveryInProgress() && follows_another_server())
			ks_slot_copies_drop_own(NULL);

		/* An xmin counts only if it was in force before vacuum could run. */
		held = find_held();
		if (!RecoveryInProgress())
			return;
		standby.held = held;
		if (record != NULL)
			ks_slot_copies_follow(record);
		ks_standby_reports_set_own(report);
	}
	guard_slots();
}

/* A restored backup keeps nothing, and a disk snapshot among them none of its old slots. */
static void
stay_a_copy(void)
{
	KsStandbyReport *report = ks_standby_reports_new();

	ks_standby_slot_drop();
	ks_slot_copies_drop_own(NULL);
	report->problem = KS_STANDBY_HAS_TARGET;
	ks_standby_reports_set_own(report);
	ks_custody_take(NIL);
}

/* Keep the standby slot's catalog_xmin from the primary, or put it in force.  True if the first. */
static bool
spare_primary(TimestampTz now)
{
	bool spares =
		ks_standby_slot_spare_primary(ks_reporter_is_streaming() && !PromoteIsTriggered(), now);
	KsSlotInfo slot;

	if (ks_standby_slot_inspect(&slot) && (spares || RecoveryInProgress()))
		standby.held.catalog_xmin = slot.catalog_xmin;
	return spares;
}

/* Returns how many milliseconds to sleep. */
static long
follow(void)
{
	const KsSlotRecord *record;
	TimestampTz now = GetCurrentTimestamp();
	bool spares = spare_primary(now);

	if (ks_shmem->start.kind == KS_START_RESTORE)
		stay_a_copy();
	else
	{
		if (standby.follower.reader == NULL)
			open_follower();
		if (!ks_follower_read(&standby.follower, GetXLogReplayRecPtr(NULL)))
			return 0;
		record = standby.follower.record;
		if (now >= standby.review_at || (record != NULL && record->lsn != standby.followed_lsn))
		{
			review_slots();
			standby.followed_lsn = record != NULL ? record->lsn : InvalidXLogRecPtr;
			standby.review_at = TimestampTzPlusMilliseconds(now, REVIEW_MS);
		}
	}
	ks_reporter_tend(now);
	return PromoteIsTriggered() ? PROMOTION_POLL_MS : spares ? SPARING_POLL_MS : POLL_MS;
}

/* The standby slot goes last.  While it is there, a crash only makes us do this again. */
static long
inherit(void)
{
	const KsSlotRecord *record;
	bool is_inherited;

	ks_reporter_stop();
	if (ks_shmem->start.kind == KS_START_RESTORE)
		stay_a_copy();
	else if (standby.failures < PROMOTION_ATTEMPTS)
	{
		if (standby.follower.reader == NULL)
			open_follower();
		if (!ks_follower_read(&standby.follower, GetFlushRecPtr(NULL)))
			return 0;
		record = standby.follower.is_silent ? NULL : standby.follower.record;
		is_inherited = record != NULL && record->timeline != GetWALInsertionTimeLine();

		/* First, since the new slots may need their room. */
		if ((is_inherited || standby.follower.is_silent) && follows_another_server())
			ks_slot_copies_drop_own(record);
		if (is_inherited)
			ks_promotion_make_slots(&standby.follower, &standby.held);
	}
	ks_follower_close(&standby.follower);
	if (standby.failures < 2 * PROMOTION_ATTEMPTS)
		ks_standby_slot_drop();
	ks_custody_announce_inherited();
	return 0;
}

long
ks_standby_tend(void)
{
	MemoryContext caller = CurrentMemoryContext;
	bool is_promoted = !RecoveryInProgress();
	volatile long sleep_ms = RETRY_MS;

	PG_TRY();
	{
		sleep_ms = is_promoted ? inherit() : follow();
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(caller);
		EmitErrorReport();
		FlushErrorState();
		LWLockReleaseAll();
		if (MyReplicationSlot != NULL)
			ks_custody_release();
		AbortOutOfAnyTransaction();
		AtEOXact_Files(false);
		MemoryContextSwitchTo(caller);
		ks_follower_close(&standby.follower);
		standby.failures += is_promoted;
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	return sleep_ms;
}
