/*
 * slot.c
 *		Creates, inspects, moves and drops replication slots.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xlogutils.h"
#include "miscadmin.h"
#include "replication/logical.h"
#include "replication/slot.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"

#include "common/base/macros.h"
#include "server/base/compat.h"
#include "server/slot/slot.h"

/* The slot on which our output plugin may start once; empty if there is none. */
static NameData admitted_slot;

static void
describe(ReplicationSlot *slot, KsSlotInfo *info)
{
	ReplicationSlotPersistentData data;

	KS_ASSERT(LWLockHeldByMe(ReplicationSlotControlLock));
	SpinLockAcquire(&slot->mutex);
	data = slot->data;
	SpinLockRelease(&slot->mutex);

	info->name = data.name;
	info->database = data.database;
	info->is_ours =
		strcmp(NameStr(data.plugin), KS_PLUGIN_NAME) == 0 && data.persistency == RS_PERSISTENT;
	info->invalidated = ks_slot_data_invalidated(&data);
	info->xmin = data.xmin;
	info->restart_lsn = data.restart_lsn;
	info->confirmed_lsn = data.confirmed_flush;
}

bool
ks_slot_inspect(const char *name, KsSlotInfo *info)
{
	ReplicationSlot *slot;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	slot = SearchNamedReplicationSlot(name, false);
	if (slot != NULL)
		describe(slot, info);
	LWLockRelease(ReplicationSlotControlLock);
	return slot != NULL;
}

List *
ks_slot_list(void)
{
	List *slots = NIL;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		if (ReplicationSlotCtl->replication_slots[i].in_use)
		{
			KsSlotInfo *info = palloc(sizeof(KsSlotInfo));

			describe(&ReplicationSlotCtl->replication_slots[i], info);
			slots = lappend(slots, info);
		}
	}
	LWLockRelease(ReplicationSlotControlLock);
	return slots;
}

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
		if (make_ready)
			ks_slot_make_ready();
		ReplicationSlotPersist();
	}
	PG_FINALLY();
	{
		ReplicationSlotRelease();
	}
	PG_END_TRY();
}

void
ks_slot_drop(const char *name)
{
	KsSlotInfo info;

	/* A session that is terminated while it starts a sink gets here with the slot still held. */
	if (MyReplicationSlot != NULL && strcmp(NameStr(MyReplicationSlot->data.name), name) == 0)
		ReplicationSlotRelease();
	if (ks_slot_inspect(name, &info) && info.is_ours && info.database == MyDatabaseId)
		ReplicationSlotDrop(name, true);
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

	/* An attempt that was cut short leaves this set. */
	SpinLockAcquire(&MyReplicationSlot->mutex);
	MyReplicationSlot->data.restart_lsn = InvalidXLogRecPtr;
	SpinLockRelease(&MyReplicationSlot->mutex);

	ks_slot_admit_decoding();
	context = CreateInitDecodingContext(KS_PLUGIN_NAME, NIL, false, InvalidXLogRecPtr,
										&waiting_reader, NULL, NULL, NULL);
	DecodingContextFindStartpoint(context);
	FreeDecodingContext(context);
	ks_slot_save();
}

void
ks_slot_confirm(XLogRecPtr lsn)
{
	KS_ASSERT(MyReplicationSlot != NULL);
	if (lsn > MyReplicationSlot->data.confirmed_flush)
		LogicalConfirmReceivedLocation(lsn);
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
	ReplicationSlot *slot = MyReplicationSlot;

	SpinLockAcquire(&slot->mutex);
	slot->data.restart_lsn = slot->data.confirmed_flush = InvalidXLogRecPtr;
	slot->data.xmin = slot->effective_xmin = InvalidTransactionId;
	slot->data.catalog_xmin = slot->effective_catalog_xmin = InvalidTransactionId;
	slot->candidate_catalog_xmin = InvalidTransactionId;
	slot->candidate_xmin_lsn = InvalidXLogRecPtr;
	slot->candidate_restart_lsn = slot->candidate_restart_valid = InvalidXLogRecPtr;
	ks_slot_data_clear_invalidation(&slot->data);
	SpinLockRelease(&slot->mutex);

	/* A crash must not bring back a slot whose WAL or rows are gone. */
	ks_slot_save();
	ReplicationSlotsComputeRequiredXmin(false);
	ReplicationSlotsComputeRequiredLSN();
}
