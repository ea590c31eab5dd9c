/*
 * standbys.c
 *		Looks at walsenders, physical slots and the timeline's history file.
 *
 * This is about all standbys that could be promoted.  wal.c knows those that must have the WAL
 * before Kafka does.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "replication/slot.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"

#include "server/slot/standbys.h"

/* Does this process hold a slot?  The caller has ReplicationSlotControlLock. */
static bool
holds_slot(pid_t pid)
{
	for (int i = 0; i < max_replication_slots; i++)
	{
		const ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (slot->in_use && slot->active_pid == pid)
			return true;
	}
	return false;
}

XLogRecPtr
ks_standbys_flushed_lsn(void)
{
	XLogRecPtr least = PG_UINT64_MAX;

	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	for (int i = 0; i < max_replication_slots; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (!slot->in_use || !SlotIsPhysical(slot))
			continue;
		SpinLockAcquire(&slot->mutex);
		if (slot->data.restart_lsn != InvalidXLogRecPtr)
			least = Min(least, slot->data.restart_lsn);
		SpinLockRelease(&slot->mutex);
	}

	/* A logical walsender always has a slot, and a backup or an archiver applies nothing. */
	for (int i = 0; i < max_wal_senders; i++)
	{
		WalSnd *sender = &WalSndCtl->walsnds[i];
		XLogRecPtr flushed;
		pid_t pid;

		SpinLockAcquire(&sender->mutex);
		pid = sender->apply != InvalidXLogRecPtr ? sender->pid : 0;
		flushed = sender->flush;
		SpinLockRelease(&sender->mutex);
		if (pid != 0 && !holds_slot(pid))
			least = Min(least, flushed);
	}
	LWLockRelease(ReplicationSlotControlLock);
	return least;
}

int64
ks_standbys_promoted_unix_ms(void)
{
	char path[MAXPGPATH];
	struct stat status;

	TLHistoryFilePath(path, GetWALInsertionTimeLine());
	if (stat(path, &status) != 0)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not stat file \"%s\": %m", path)));
	return (int64) status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
}
