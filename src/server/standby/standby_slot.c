/*
 * standby_slot.c
 *		Keeps WAL on a standby, and has the xmins in force at the moment of its promotion.
 *
 * It is a physical slot, because logical ones are in the way on a standby.  A conflict with replay
 * invalidates them, an active one makes the replay of DROP DATABASE fail, the server will not start
 * with one under some settings, and one under a sink's name would stop sync_replication_slots.
 *
 * The slot is also all that a standby stores.  It keeps the last slot record, so after a restart
 * reading from its restart_lsn finds that again.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "replication/slot.h"
#include "replication/walreceiver.h"
#include "utils/timestamp.h"

#include "server/base/compat.h"
#include "server/base/settings.h"
#include "server/slot/slot.h"
#include "server/slot/wal.h"
#include "server/slot/wal_disk.h"
#include "server/standby/standby_slot.h"

/* The catalog_xmin of sinks that get on moves with each record of running transactions. */
#define STALLED_AFTER_MS 30000

bool
ks_standby_slot_inspect(KsSlotInfo *slot)
{
	const ReplicationSlot *shared = SearchNamedReplicationSlot(KS_STANDBY_SLOT_NAME, true);

	if (shared == NULL || !ks_slot_inspect(KS_STANDBY_SLOT_NAME, slot))
		return false;
	slot->catalog_xmin = shared->effective_catalog_xmin;
	return !slot->invalidated && slot->restart_lsn != InvalidXLogRecPtr;
}

void
ks_standby_slot_drop(void)
{
	KsSlotInfo slot;

	if (ks_slot_inspect(KS_STANDBY_SLOT_NAME, &slot))
		ks_slot_drop_any(KS_STANDBY_SLOT_NAME);
}

/* Why this server cannot keep the WAL from there on, if it cannot. */
static KsStandbyProblem
check_wal(XLogRecPtr lsn)
{
	if (ks_wal_is_past_slot_limit(lsn))
		return KS_STANDBY_WAL_LIMIT;
	if (!ks_wal_is_present(lsn))
		return KS_STANDBY_LACKS_WAL;
	return ks_wal_disk_must_let_go(lsn, NULL) ? KS_STANDBY_DISK : KS_STANDBY_WELL;
}

/* Why no sink would run here after a promotion, though its slot can be kept. */
static KsStandbyProblem
check_settings(const KsSlotRecord *record, int free_slots)
{
	KsSlotInfo slot;

	for (int i = 0; i < record->nplaces; i++)
		free_slots -= !ks_slot_inspect(NameStr(record->places[i].name), &slot);
	if (free_slots < 0)
		return KS_STANDBY_FEW_SLOTS;
	if (record->nplaces > ks_max_sinks)
		return KS_STANDBY_FEW_SINKS;
	if (!ks_settings_allow_plugin())
		return KS_STANDBY_PLUGIN;
	return ks_enabled ? KS_STANDBY_WELL : KS_STANDBY_DISABLED;
}

/* Does a walsender with no slot of its own get our xmins? */
static bool
gives_bare_feedback(void)
{
	return hot_standby_feedback && PrimarySlotName[0] == '\0' && !wal_receiver_create_temp_slot;
}

bool
ks_standby_slot_spare_primary(bool is_streaming, TimestampTz now)
{
	static TransactionId last_xmin;
	static TimestampTz moved_at;
	ReplicationSlot *slot = SearchNamedReplicationSlot(KS_STANDBY_SLOT_NAME, true);
	TransactionId wanted;

	/* Only this process changes the slot. */
	if (slot == NULL)
		return false;
	if (slot->data.catalog_xmin != last_xmin)
		moved_at = now;
	wanted = last_xmin = slot->data.catalog_xmin;
	if (is_streaming && gives_bare_feedback() &&
		TimestampDifferenceExceeds(moved_at, now, STALLED_AFTER_MS))
		wanted = InvalidTransactionId;

	if (slot->effective_catalog_xmin != wanted)
	{
		SpinLockAcquire(&slot->mutex);
		slot->effective_catalog_xmin = wanted;
		SpinLockRelease(&slot->mutex);
		ReplicationSlotsComputeRequiredXmin(false);
	}
	return wanted != last_xmin;
}

void
ks_standby_slot_follow(const KsSlotRecord *record, KsStandbyReport *report)
{
	KsSlotPlace wanted = {.name = {KS_STANDBY_SLOT_NAME}};
	KsSlotInfo slot;
	bool exists = ks_slot_inspect(KS_STANDBY_SLOT_NAME, &slot);
	int free_slots = max_replication_slots - list_length(ks_slot_list()) - !exists;
	KsStandbyProblem problem;

	report->nkept = 0;
	report->problem = wal_level < WAL_LEVEL_LOGICAL ? KS_STANDBY_WAL_LEVEL
					  : free_slots < 0				? KS_STANDBY_FEW_SLOTS
													: KS_STANDBY_WELL;
	if (record == NULL || record->nplaces == 0 || report->problem != KS_STANDBY_WELL)
	{
		ks_standby_slot_drop();
		return;
	}

	wanted.restart_lsn = record->lsn;
	for (const KsSlotPlace *place = record->places; place < record->places + record->nplaces;
		 place++)
	{
		if (place->restart_lsn != InvalidXLogRecPtr)
		{
			if ((problem = check_wal(place->restart_lsn)) != KS_STANDBY_WELL)
			{
				report->problem = problem;
				continue;
			}
			wanted.restart_lsn = Min(wanted.restart_lsn, place->restart_lsn);
			wanted.catalog_xmin = TransactionIdOlder(wanted.catalog_xmin, place->catalog_xmin);
			wanted.xmin = TransactionIdOlder(wanted.xmin, place->xmin);
		}
		ks_standby_reports_add_slot(report, NameStr(place->name));
	}
	if ((problem = check_settings(record, free_slots)) != KS_STANDBY_WELL)
	{
		report->problem = problem;
		report->nkept = 0;
	}
	ks_slot_install(&wanted);
}
