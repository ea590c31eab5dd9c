/*
 * slot_info.c
 *		Copies what there is to know of a slot out of shared memory.
 */
#include "postgres.h"

#include "replication/slot.h"
#include "storage/lwlock.h"

#include "common/base/macros.h"
#include "server/base/compat.h"
#include "server/slot/custody.h"
#include "server/slot/slot_info.h"

static void
describe(ReplicationSlot *slot, KsSlotInfo *info)
{
	ReplicationSlotPersistentData data;

	KS_ASSERT(LWLockHeldByMe(ReplicationSlotControlLock));
	SpinLockAcquire(&slot->mutex);
	data = slot->data;
	info->is_active = slot->active_pid != 0;
	SpinLockRelease(&slot->mutex);

	info->name = data.name;
	info->database = data.database;
	info->is_ours =
		strcmp(NameStr(data.plugin), KS_PLUGIN_NAME) == 0 && data.persistency == RS_PERSISTENT;
	info->is_synced = ks_slot_data_synced(&data);
	info->invalidated = ks_slot_data_invalidated(&data);
	info->xmin = data.xmin;
	info->catalog_xmin = data.catalog_xmin;
	info->restart_lsn = data.restart_lsn;
	info->confirmed_lsn = data.confirmed_flush;
}

bool
ks_slot_inspect(const char *name, KsSlotInfo *info)
{
	ReplicationSlot *slot;

	ks_custody_await_inherited();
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

	ks_custody_await_inherited();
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
