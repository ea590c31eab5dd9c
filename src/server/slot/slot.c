/*
 * slot.c
 *		Creates, moves and drops replication slots, and has standbys told of that in time.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlog.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "replication/logical.h"
#include "replication/slot.h"
#include "utils/builtins.h"

#include "common/base/macros.h"
#include "common/base/stop_point.h"
#include "server/base/compat.h"
#include "server/slot/crash_marker.h"
#include "server/slot/custody.h"
#include "server/slot/slot.h"

/* The slot on which our output plugin may start once; empty if there is none. */
static NameData admitted_slot;

/* The acquired slot's position in the last slot record that we wrote. */
static XLogRecPtr recorded_lsn;

void
ks_slot_create(const char *name, bool make_ready)
{
	NameData plugin;

	CheckLogicalDecodingRequirements();
	namestrcpy(&plugin, KS_PLUGIN_NAME);

	/* Releasing an ephemeral slot drops it. */
	ks_replication_slot_create(name, RS_EPHEMERAL);
	PG_TRY();
	{
		SpinLockAcquire(&MyReplicationSlot->mutex);
		MyReplicationSlot->data.plugin = plugin;
		SpinLockRelease(&MyReplicationSlot->mutex);
		ks_crash_marker_create(name);
		if (make_ready)
			ks_slot_make_ready();
		ReplicationSlotPersist();
	}
	PG_FINALLY();
	{
		ks_custody_release();
	}
	PG_END_TRY();
	ks_slot_record_write();
}

/* Does the slot stand at this place already? */
static bool
is_at(const KsSlotInfo *slot, const KsSlotPlace *place)
{
	return slot->database == place->database && !slot->invalidated && !slot->is_synced &&
		   slot->restart_lsn == place->restart_lsn && slot->confirmed_lsn == place->confirmed_lsn &&
		   slot->catalog_xmin == place->catalog_xmin && slot->xmin == place->xmin;
}

/* Put the acquired slot at this place.  The caller holds its spinlock, and calls enforce(). */
static void
move_to(const KsSlotPlace *place)
{
	ReplicationSlot *slot = MyReplicationSlot;

	slot->data.restart_lsn = place->restart_lsn;
	slot->data.confirmed_flush = place->confirmed_lsn;
	slot->data.xmin = place->xmin;
	slot->data.catalog_xmin = place->catalog_xmin;
	slot->candidate_catalog_xmin = InvalidTransactionId;
	slot->candidate_xmin_lsn = InvalidXLogRecPtr;
	slot->candidate_restart_lsn = slot->candidate_restart_valid = InvalidXLogRecPtr;
	ks_slot_data_clear_invalidation(&slot->data);
}

/* Have the server keep what the acquired slot's data say.  A crash must not bring back the old. */
static void
enforce(void)
{
	ReplicationSlot *slot = MyReplicationSlot;

	ks_slot_save();
	SpinLockAcquire(&slot->mutex);
	slot->effective_xmin = slot->data.xmin;
	slot->effective_catalog_xmin = slot->data.catalog_xmin;
	SpinLockRelease(&slot->mutex);
	ReplicationSlotsComputeRequiredXmin(false);
	ReplicationSlotsComputeRequiredLSN();
}

void
ks_slot_install(const KsSlotPlace *place)
{
	const char *name = NameStr(place->name);
	bool is_primary = !RecoveryInProgress();
	NameData plugin;
	KsSlotInfo slot;

	namestrcpy(&plugin, OidIsValid(place->database) ? KS_PLUGIN_NAME : "");
	if (!ks_slot_inspect(name, &slot))
		ks_physical_slot_create(name);
	else if (is_at(&slot, place))
		return;
	else
		ks_slot_acquire(name);
	if (OidIsValid(place->database))
		ks_stop_point("launcher-before-moving-slot");

	SpinLockAcquire(&MyReplicationSlot->mutex);
	MyReplicationSlot->data.database = place->database;
	MyReplicationSlot->data.plugin = plugin;
	if (is_primary)
		ks_slot_data_set_failover(&MyReplicationSlot->data);
	move_to(place);
	SpinLockRelease(&MyReplicationSlot->mutex);
	enforce();
	ks_custody_release();
}

void
ks_slot_acquire(const char *name)
{
	ks_custody_claim(name);
	ks_replication_slot_acquire(name);
}

void
ks_slot_drop_any(const char *name)
{
	ks_custody_claim(name);
	ReplicationSlotDrop(name, true);
}

void
ks_slot_drop(const char *name)
{
	KsSlotInfo info;

	/* A session that is terminated while it starts a sink gets here with the slot still held. */
	if (MyReplicationSlot != NULL && strcmp(NameStr(MyReplicationSlot->data.name), name) == 0)
		ReplicationSlotRelease();
	if (ks_slot_inspect(name, &info) && info.is_ours && info.database == MyDatabaseId)
		ks_slot_drop_any(name);
}

void
ks_slot_admit_decoding(void)
{
	admitted_slot = MyReplicationSlot->data.name;
}

bool
ks_slot_take_admission(const char *name)
{
	bool is_admitted = strcmp(NameStr(admitted_slot), name) == 0;

	admitted_slot = (NameData){0};
	return is_admitted;
}

void
ks_slot_make_ready(void)
{
	XLogReaderRoutine waiting_reader = {
		.page_read = read_local_xlog_page,
		.segment_open = wal_segment_open,
		.segment_close = wal_segment_close,
	};
	LogicalDecodingContext *context;

	KS_ASSERT(MyReplicationSlot->data.confirmed_flush == InvalidXLogRecPtr);

	/* An attempt that was cut short leaves this set.  From 18 on, the saved one counts too. */
	if (MyReplicationSlot->data.restart_lsn != InvalidXLogRecPtr)
	{
		SpinLockAcquire(&MyReplicationSlot->mutex);
		MyReplicationSlot->data.restart_lsn = InvalidXLogRecPtr;
		SpinLockRelease(&MyReplicationSlot->mutex);
		ks_slot_save();
	}

	ks_slot_admit_decoding();
	context = CreateInitDecodingContext(KS_PLUGIN_NAME, NIL, false, InvalidXLogRecPtr,
										&waiting_reader, NULL, NULL, NULL);
	DecodingContextFindStartpoint(context);
	FreeDecodingContext(context);
	ks_slot_save();
	ks_slot_record_write();
}

void
ks_slot_record_position(void)
{
	if (MyReplicationSlot->data.confirmed_flush == recorded_lsn)
		return;
	ks_slot_record_write();
	recorded_lsn = MyReplicationSlot->data.confirmed_flush;
}

void
ks_slot_confirm(XLogRecPtr lsn)
{
	ReplicationSlot *slot = MyReplicationSlot;
	bool lets_go;

	KS_ASSERT(slot != NULL);
	if (lsn <= slot->data.confirmed_flush)
		return;
	SpinLockAcquire(&slot->mutex);
	slot->data.confirmed_flush = lsn;
	lets_go = (slot->candidate_xmin_lsn != InvalidXLogRecPtr && slot->candidate_xmin_lsn <= lsn &&
			   slot->candidate_catalog_xmin != slot->data.catalog_xmin) ||
			  (slot->candidate_restart_valid != InvalidXLogRecPtr &&
			   slot->candidate_restart_valid <= lsn);
	SpinLockRelease(&slot->mutex);
	if (!lets_go)
		return;
	ks_slot_record_position();
	LogicalConfirmReceivedLocation(lsn);
	ks_slot_record_tend();
}

void
ks_slot_save(void)
{
	ReplicationSlotMarkDirty();
	ReplicationSlotSave();
}

void
ks_slot_empty(void)
{
	SpinLockAcquire(&MyReplicationSlot->mutex);
	move_to(&(KsSlotPlace){0});
	SpinLockRelease(&MyReplicationSlot->mutex);
	ks_slot_record_write();
	enforce();
}
