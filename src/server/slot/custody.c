/*
 * custody.c
 *		Passes slots between the launcher and the processes that work on them.
 *
 * Cluster managers such as Patroni drop every inactive slot that they have not been told of, and
 * so can idle_replication_slot_timeout.  A sink that is paused, failed or between two workers has
 * nobody to acquire its slot.  A process can acquire only one, but all that makes a slot active is
 * its "active_pid".  So we put the launcher's there, and change that straight to the next user's.
 *
 * The server drops every slot that still has the id of an exiting process, taking it for a
 * temporary one.  So the launcher lets go of them all first, with ReplicationSlotControlLock held
 * exclusively, and nobody reads the custodian's id without that lock.
 *
 * That leaves the moments in which the slots have to be inactive, as just after the server has
 * started.  A query that would drop slots waits those out.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "replication/slot.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"

#include "common/base/macros.h"
#include "server/base/compat.h"
#include "server/slot/custody.h"
#include "server/slot/wal.h"

#define LONGEST_WAIT_MS 10000

/* Written with ReplicationSlotControlLock held exclusively.  Those who wait poll without it. */
typedef struct Custody
{
	int pid;		 /* the custodian's; 0 if there is none */
	bool is_awaited; /* it has yet to take the slots */
	int suspensions; /* while there is one, it takes no more */
	bool has_inherited;
} Custody;

/* NULL unless the library was preloaded. */
static volatile Custody *custody;

Size
ks_custody_memory_bytes(void)
{
	return sizeof(Custody);
}

void
ks_custody_attach(bool may_inherit)
{
	bool found;

	custody = ShmemInitStruct("kafka_sink custody", sizeof(Custody), &found);
	if (!found)
		*custody = (Custody){.is_awaited = true, .has_inherited = !may_inherit};
}

/* If the slot's active process is "from", make it "to".  0 is none. */
static bool
pass(ReplicationSlot *slot, int from, int to)
{
	bool passes;

	KS_ASSERT(LWLockHeldByMe(ReplicationSlotControlLock));
	if (slot == NULL)
		return false;
	SpinLockAcquire(&slot->mutex);
	if ((passes = slot->active_pid == from))
	{
		slot->active_pid = to;
		ks_slot_forget_inactivity(slot);
	}
	SpinLockRelease(&slot->mutex);

	/* The checkpointer may be waiting to invalidate it. */
	if (passes)
		ConditionVariableBroadcast(&slot->active_cv);
	return passes;
}

/*
 * Whoever terminates the launcher may well want to drop a slot, and has until it is back.  But the
 * slots must stay safe after an error, and when it is the checkpointer, which wants to invalidate
 * one.
 */
static void
resign(int code, Datum arg)
{
	LWLockReleaseAll();
	MyReplicationSlot = NULL;
	LWLockAcquire(ReplicationSlotControlLock, LW_EXCLUSIVE);
	custody->pid = 0;
	custody->is_awaited |= !ShutdownRequestPending;
	for (int i = 0; i < max_replication_slots; i++)
	{
		ReplicationSlot *slot = &ReplicationSlotCtl->replication_slots[i];

		if (slot->in_use && pass(slot, MyProcPid, 0))
			custody->is_awaited |= ks_wal_is_past_slot_limit(slot->data.restart_lsn);
	}
	LWLockRelease(ReplicationSlotControlLock);
}

void
ks_custody_begin(void)
{
	/* These run in reverse order, so this one comes before the server's. */
	before_shmem_exit(resign, (Datum) 0);
	LWLockAcquire(ReplicationSlotControlLock, LW_EXCLUSIVE);
	custody->pid = MyProcPid;
	LWLockRelease(ReplicationSlotControlLock);
}

void
ks_custody_announce_inherited(void)
{
	LWLockAcquire(ReplicationSlotControlLock, LW_EXCLUSIVE);
	custody->has_inherited = true;
	LWLockRelease(ReplicationSlotControlLock);
}

bool
ks_custody_has_inherited(void)
{
	return custody == NULL || custody->has_inherited;
}

static bool
is_inheriting(void)
{
	return !ks_custody_has_inherited() && custody->pid != MyProcPid && !RecoveryInProgress();
}

static bool
are_slots_exposed(void)
{
	return custody != NULL && (custody->is_awaited || custody->suspensions > 0 || is_inheriting());
}

static void
wait_while(bool (*condition)(void))
{
	TimestampTz deadline = 0;

	/* In single-user mode no launcher will come. */
	while (IsUnderPostmaster && condition())
	{
		TimestampTz now = GetCurrentTimestamp();

		if (deadline == 0)
			deadline = TimestampTzPlusMilliseconds(now, LONGEST_WAIT_MS);
		if (now >= deadline)
			return;
		CHECK_FOR_INTERRUPTS();
		pg_usleep(2000);
	}
}

void
ks_custody_await_inherited(void)
{
	wait_while(is_inheriting);
}

void
ks_custody_await_taken(void)
{
	wait_while(are_slots_exposed);
}

void
ks_custody_take(const List *names)
{
	ListCell *cell;

	LWLockAcquire(ReplicationSlotControlLock, LW_EXCLUSIVE);
	KS_ASSERT(custody->pid == MyProcPid);
	if (custody->suspensions == 0)
	{
		foreach(cell, names)
			(void) pass(SearchNamedReplicationSlot(lfirst(cell), false), 0, MyProcPid);
		custody->is_awaited = false;
	}
	LWLockRelease(ReplicationSlotControlLock);
}

void
ks_custody_claim(const char *name)
{
	ReplicationSlot *slot;

	KS_ASSERT(MyReplicationSlot == NULL);
	if (custody == NULL)
		return;

	/* An inactive one too, or the custodian could take it before the caller does. */
	LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
	slot = SearchNamedReplicationSlot(name, false);
	(void) (pass(slot, custody->pid, MyProcPid) || pass(slot, 0, MyProcPid));
	LWLockRelease(ReplicationSlotControlLock);
}

void
ks_custody_release(void)
{
	if (custody != NULL && MyReplicationSlot->data.persistency == RS_PERSISTENT)
	{
		/* The replay of DROP DATABASE fails on an active logical slot. */
		bool stays_active = !RecoveryInProgress() || SlotIsPhysical(MyReplicationSlot);

		LWLockAcquire(ReplicationSlotControlLock, LW_SHARED);
		if (custody->pid != 0 &&
			pass(MyReplicationSlot, MyProcPid, stays_active ? custody->pid : 0))
			MyReplicationSlot = NULL;
		LWLockRelease(ReplicationSlotControlLock);
	}
	if (MyReplicationSlot != NULL)
		ReplicationSlotRelease();
}

void
ks_custody_suspend(const char *name)
{
	LWLockAcquire(ReplicationSlotControlLock, LW_EXCLUSIVE);
	custody->suspensions++;
	(void) pass(SearchNamedReplicationSlot(name, false), custody->pid, 0);
	LWLockRelease(ReplicationSlotControlLock);
}

void
ks_custody_resume(const char *name)
{
	LWLockAcquire(ReplicationSlotControlLock, LW_EXCLUSIVE);
	KS_ASSERT(custody->suspensions > 0);
	(void) pass(SearchNamedReplicationSlot(name, false), 0, custody->pid);
	custody->suspensions--;
	LWLockRelease(ReplicationSlotControlLock);
}
