/*
 * slot_copies.c
 *		Keeps slots with our plugin from going stale on a standby.
 *
 * We make none there, so one comes from any of three places.  A former primary still has its own,
 * which would keep WAL for ever and stop sync_replication_slots.  A synchronized slot is the
 * server's business.  And Patroni, or a person, may have copied a slot's file.  To drop such a copy
 * would only make Patroni restart the standby for another.  But nothing else would ever clear its
 * xmin, which reaches the primary through hot_standby_feedback.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "storage/lmgr.h"

#include "server/slot/crash_marker.h"
#include "server/slot/slot.h"
#include "server/standby/slot_copies.h"

/* Those that are not synchronized, and are not in use: a list of KsSlotInfo. */
static List *
find_copies(bool own)
{
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, ks_slot_list())
	{
		KsSlotInfo *slot = lfirst(cell);

		if (slot->is_ours && !slot->is_synced && !slot->is_active &&
			ks_crash_marker_exists(NameStr(slot->name)) == own)
			copies = lappend(copies, slot);
	}
	return copies;
}

/*
 * The replay of DROP DATABASE drops the database's slots, and brings the server down if one is
 * active.  It takes this lock first.  False if the slot has gone by the time we have the lock.
 */
static bool
lock_copy(const KsSlotInfo *slot)
{
	MemoryContext caller = CurrentMemoryContext;
	KsSlotInfo current;

	StartTransactionCommand();
	MemoryContextSwitchTo(caller);
	LockSharedObject(DatabaseRelationId, slot->database, 0, AccessShareLock);
	return ks_slot_inspect(NameStr(slot->name), &current);
}

static void
unlock_copy(void)
{
	MemoryContext caller = CurrentMemoryContext;

	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

static void
drop_copy(const KsSlotInfo *slot)
{
	ks_slot_drop_any(NameStr(slot->name));
	ereport(LOG, (errmsg("kafka_sink: dropped replication slot \"%s\", which this server no longer "
						 "needs",
						 NameStr(slot->name))));
}

List *
ks_slot_copies_own(void)
{
	return find_copies(true);
}

static const KsSlotPlace *
find_place(const KsSlotRecord *record, const KsSlotInfo *slot)
{
	for (int i = 0; i < record->nplaces; i++)
	{
		if (strcmp(NameStr(record->places[i].name), NameStr(slot->name)) == 0)
			return &record->places[i];
	}
	return NULL;
}

void
ks_slot_copies_drop_own(const KsSlotRecord *spared)
{
	ListCell *cell;

	foreach(cell, ks_slot_copies_own())
	{
		if (spared != NULL && find_place(spared, lfirst(cell)) != NULL)
			continue;
		if (lock_copy(lfirst(cell)))
			drop_copy(lfirst(cell));
		unlock_copy();
	}
}

static void
follow_copy(const KsSlotRecord *record, const KsSlotInfo *slot)
{
	const KsSlotPlace *place = find_place(record, slot);
	KsSlotPlace wanted = {.name = slot->name,
						  .database = slot->database,
						  .catalog_xmin = slot->catalog_xmin,
						  .restart_lsn = slot->restart_lsn,
						  .confirmed_lsn = slot->confirmed_lsn};

	/* A copy may be newer than the WAL that has been replayed. */
	if (slot->confirmed_lsn <= record->lsn)
	{
		if (place == NULL)
		{
			drop_copy(slot);
			return;
		}
		if (place->restart_lsn == InvalidXLogRecPtr ||
			(place->restart_lsn > slot->restart_lsn && place->confirmed_lsn > slot->confirmed_lsn))
			wanted = *place;
	}
	wanted.xmin = InvalidTransactionId;
	if (!slot->invalidated)
		ks_slot_install(&wanted);
}

void
ks_slot_copies_follow(const KsSlotRecord *record)
{
	ListCell *cell;

	foreach(cell, find_copies(false))
	{
		if (lock_copy(lfirst(cell)))
			follow_copy(record, lfirst(cell));
		unlock_copy();
	}
}
