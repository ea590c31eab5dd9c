/*
 * sinks.c
 *		Sets up the table of sinks in shared memory, and finds and signals its entries.
 *
 * sinks.h says who may write each field, and under which lock.
 */
#include "postgres.h"

#include <signal.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "server/base/interest.h"
#include "server/base/settings.h"
#include "server/shmem/sinks.h"
#include "server/shmem/standby_reports.h"
#include "server/slot/custody.h"
#include "server/slot/slot_record.h"
#include "server/slot/vacuum_hold.h"
#include "server/slot/wal_disk.h"

#define SHMEM_NAME "kafka_sink"

/* Temporary tables make for DDL all the time, which must not start one process after another. */
#define RECONSIDER_AFTER_MS 500

enum
{
	SINKS_LOCK,
	SLOT_RECORD_LOCK,
	STANDBYS_LOCK,
	LOCKS
};

KsShmem *ks_shmem;

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static Size
shmem_bytes(void)
{
	return add_size(offsetof(KsShmem, entries), mul_size(ks_max_sinks, sizeof(KsEntry)));
}

static void
request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(shmem_bytes());
	RequestAddinShmemSpace(ks_interest_memory_bytes());
	RequestAddinShmemSpace(ks_vacuum_hold_memory_bytes());
	RequestAddinShmemSpace(ks_wal_disk_memory_bytes());
	RequestAddinShmemSpace(ks_custody_memory_bytes());
	RequestAddinShmemSpace(ks_slot_record_memory_bytes());
	RequestAddinShmemSpace(ks_standby_reports_memory_bytes());
	RequestNamedLWLockTranche(SHMEM_NAME, LOCKS);
}

static KsServerStart
find_start(void)
{
	KsServerStart start = {KS_START_PRIMARY};

	if (access(STANDBY_SIGNAL_FILE, F_OK) == 0)
		start.kind = recoveryTarget == RECOVERY_TARGET_UNSET ? KS_START_STANDBY : KS_START_RESTORE;
	else if (access(RECOVERY_SIGNAL_FILE, F_OK) == 0)
		start.kind = KS_START_RESTORE;
	GetOldestRestartPoint(&start.redo_lsn, &start.timeline);
	return start;
}

static void
attach_memory(void)
{
	LWLockPadded *locks = GetNamedLWLockTranche(SHMEM_NAME);
	bool found;

	if (next_startup_hook)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	ks_shmem = ShmemInitStruct(SHMEM_NAME, shmem_bytes(), &found);
	if (!found)
	{
		memset(ks_shmem, 0, shmem_bytes());
		ks_shmem->lock = &locks[SINKS_LOCK].lock;
		ks_shmem->start = find_start();
		pg_atomic_init_u32(&ks_shmem->reported_digest, 0);
		ConditionVariableInit(&ks_shmem->flush_done);
		pg_atomic_init_u32(&ks_shmem->changes_committing, 0);
		pg_atomic_init_u32(&ks_shmem->ddl_commits, 0);
		for (int i = 0; i < ks_max_sinks; i++)
		{
			KsEntry *entry = &ks_shmem->entries[i];

			pg_atomic_init_u32(&entry->generation, 0);
			pg_atomic_init_u32(&entry->sleeping, 0);
			pg_atomic_init_u64(&entry->wanted_lsn, 0);
			pg_atomic_init_u64(&entry->unread_since, 0);
			pg_atomic_init_u64(&entry->flushes_requested, 0);
		}
	}
	ks_interest_attach();
	ks_vacuum_hold_attach();
	ks_custody_attach(ks_shmem->start.kind != KS_START_PRIMARY ||
					  access("pg_replslot/" KS_STANDBY_SLOT_NAME, F_OK) == 0);
	ks_slot_record_attach(&locks[SLOT_RECORD_LOCK].lock);
	ks_standby_reports_attach(&locks[STANDBYS_LOCK].lock);
	ks_wal_disk_attach();
	LWLockRelease(AddinShmemInitLock);
}

void
ks_sinks_install(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

/* Set a latch whose owner may clear the pointer at any time, so read that only once. */
static void
wake(Latch *volatile *pointer)
{
	Latch *latch = *pointer;

	if (latch != NULL)
		SetLatch(latch);
}

void
ks_sinks_wake_launcher(void)
{
	wake(&ks_shmem->launcher_latch);
}

void
ks_sinks_wake_workers(void)
{
	for (int i = 0; i < ks_shmem->entries_used; i++)
		wake(&ks_shmem->entries[i].latch);
}

static void
note_commit_for(int number, XLogRecPtr end_lsn)
{
	KsEntry *entry = &ks_shmem->entries[number];

	if (entry->database != MyDatabaseId)
		return;
	ks_sinks_want_lsn(entry, end_lsn);

	/* Look before writing, so that backends do not fight over the cache line. */
	if (pg_atomic_read_u64(&entry->unread_since) == 0)
		pg_atomic_write_u64(&entry->unread_since, (uint64) GetCurrentTimestamp());
	if (pg_atomic_read_u32(&entry->sleeping) && pg_atomic_exchange_u32(&entry->sleeping, 0))
		wake(&entry->latch);
}

void
ks_sinks_note_commit(XLogRecPtr end_lsn)
{
	int used = ks_shmem->entries_used;

	for (int first = 0; first < used; first += KS_INTEREST_GROUP)
	{
		for (uint32 bits = ks_interest_of_commit(first); bits != 0; bits &= bits - 1)
		{
			int number = first + pg_rightmost_one_pos32(bits);

			if (number >= used)
				break;
			note_commit_for(number, end_lsn);
		}
	}
}

void
ks_sinks_note_ddl_commit(void)
{
	if (ks_shmem->entries_used > 0 &&
		pg_atomic_add_fetch_u32(&ks_shmem->ddl_commits, 1) == KS_MANY_DDL_COMMITS)
		ks_sinks_wake_launcher();
}

KsEntry *
ks_sinks_find(const char *slot_name)
{
	KS_ASSERT(LWLockHeldByMe(ks_shmem->lock));
	for (int i = 0; i < ks_shmem->entries_used; i++)
	{
		KsEntry *entry = &ks_shmem->entries[i];

		if (OidIsValid(entry->database) && strcmp(NameStr(entry->slot_name), slot_name) == 0)
			return entry;
	}
	return NULL;
}

KsEntry *
ks_sinks_add(const char *slot_name, Oid database)
{
	KS_ASSERT(LWLockHeldByMeInMode(ks_shmem->lock, LW_EXCLUSIVE));
	KS_ASSERT(ks_sinks_find(slot_name) == NULL);
	for (int i = 0; i < ks_max_sinks; i++)
	{
		KsEntry *entry = &ks_shmem->entries[i];

		if (OidIsValid(entry->database))
			continue;
		KS_ASSERT(entry->holds == 0 && !ks_sinks_has_process(entry));
		memset(&entry->database, 0, sizeof(KsEntry) - offsetof(KsEntry, database));
		pg_atomic_write_u64(&entry->unread_since, 0);
		pg_atomic_write_u64(&entry->flushes_requested, 0);
		entry->database = database;
		namestrcpy(&entry->slot_name, slot_name);
		entry->sent_limit = GetXLogInsertRecPtr();
		ks_status_set_state(&entry->status, KS_STATE_STARTING, NULL, NULL);
		ks_shmem->entries_used = Max(ks_shmem->entries_used, i + 1);
		return entry;
	}
	return NULL;
}

/* A worker clears its pid under the lock before it exits, so no other process can have it. */
static void
stop_process(int pid)
{
	KS_ASSERT(LWLockHeldByMe(ks_shmem->lock));
	if (pid != 0)
		kill(pid, SIGTERM);
}

void
ks_sinks_stop_repair(KsEntry *entry)
{
	stop_process(entry->repair.pid);
}

void
ks_sinks_stop_worker(KsEntry *entry)
{
	stop_process(entry->repair.pid);
	stop_process(entry->reviewer_pid);
	stop_process(entry->status.worker_pid);
}

uint64
ks_sinks_request_repair(const char *slot_name)
{
	uint64 number = 0;
	KsEntry *entry;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	if ((entry = ks_sinks_find(slot_name)) != NULL)
	{
		number = ++entry->repair.requests;
		entry->repair.start_at = GetCurrentTimestamp();
		entry->repair.unfinished_rounds = 0;
	}
	LWLockRelease(ks_shmem->lock);
	ks_sinks_wake_launcher();
	return number;
}

void
ks_sinks_reconsider_stopped_repairs(const char *slot_name)
{
	KsEntry *entry;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry = ks_sinks_find(slot_name);
	if (entry != NULL && entry->repair.has_stopped_table && entry->repair.start_at == 0)
	{
		entry->repair.start_at =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RECONSIDER_AFTER_MS);
		ks_sinks_wake_launcher();
	}
	LWLockRelease(ks_shmem->lock);
}

KsRepairStatus
ks_sinks_repair_status(const char *slot_name)
{
	KsRepairStatus status = {0};
	const KsEntry *entry;

	LWLockAcquire(ks_shmem->lock, LW_SHARED);
	if ((entry = ks_sinks_find(slot_name)) != NULL)
		status = entry->repair;
	LWLockRelease(ks_shmem->lock);
	return status;
}
