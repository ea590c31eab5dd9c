/*
 * launcher.c
 *		Keeps a worker running for each of our replication slots, and starts their repair workers.
 *
 * The slots are the launcher's list of sinks, so it connects to no database.
 * That is also what keeps a copy quiet: a dump, a base backup and a copied
 * database have a sink's rows, but not its slot.  A slot with no sink gets a
 * worker like any other, which finds that out and drops it.
 *
 * On a standby there are no workers, and the launcher keeps the sinks' places instead.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/base/background.h"
#include "server/base/compat.h"
#include "server/base/settings.h"
#include "server/base/wait.h"
#include "server/shmem/sinks.h"
#include "server/shmem/standby_reports.h"
#include "server/slot/custody.h"
#include "server/slot/slot.h"
#include "server/slot/vacuum_hold.h"
#include "server/slot/wal_disk.h"
#include "server/standby/standby.h"
#include "server/worker/catalog_churn.h"
#include "server/worker/launcher.h"
#include "server/worker/progress_topic_cleanup.h"
#include "server/worker/reviewer.h"

/* How often to look unasked: as a rule, and while a clean-up in Kafka is under way. */
#define ROUND_MS 2000
#define CLEANUP_POLL_MS 20

/* A worker that has not shown up by now is taken not to have started. */
#define START_TIMEOUT_MS 5000

/* A worker that has just left may still count against max_worker_processes. */
#define NO_WORKER_RETRY_MS 100
#define DISPLACE_AFTER_MS 500

extern PGDLLEXPORT void ks_launcher_main(Datum arg);

void
ks_launcher_register(void)
{
	BackgroundWorker process = ks_background_describe("ks_launcher_main", "kafka_sink launcher");

	process.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
	process.bgw_restart_time = 1;
	RegisterBackgroundWorker(&process);
}

/*
 * Have a repair make room for a sink's worker.  That may be the very worker that the repair waits
 * for.
 */
static void
displace_repair(void)
{
	for (int i = 0; i < ks_shmem->entries_used; i++)
	{
		if (ks_shmem->entries[i].repair.pid != 0)
		{
			ks_sinks_stop_repair(&ks_shmem->entries[i]);
			return;
		}
	}
}

/* Ask for a worker, and set when to ask again if none shows up. */
static void
start_worker(KsEntry *entry, TimestampTz now)
{
	entry->started_generation = pg_atomic_read_u32(&entry->generation);
	entry->parked = false;
	if (ks_background_start("ks_worker_main", "kafka_sink worker", NameStr(entry->slot_name)))
	{
		entry->start_at = TimestampTzPlusMilliseconds(now, START_TIMEOUT_MS);
		return;
	}
	entry->start_at = TimestampTzPlusMilliseconds(now, NO_WORKER_RETRY_MS);
	if (TimestampDifferenceExceeds(entry->status.reported_at, now, DISPLACE_AFTER_MS))
		displace_repair();
	if (TimestampDifferenceExceeds(Max(entry->status.since, entry->status.reported_at), now, 1000))
		ks_status_set_state(&entry->status, KS_STATE_RETRYING, "no background worker is free",
							"Raise max_worker_processes and restart the server.");
}

/* Start the entry's repair worker if one is due, or stop one whose sink has changed or halted. */
static TimestampTz
tend_repair(KsEntry *entry, TimestampTz now)
{
	KsRepairStatus *repair = &entry->repair;

	if (repair->pid != 0)
	{
		if (!ks_enabled || entry->parked ||
			repair->generation != pg_atomic_read_u32(&entry->generation))
			ks_sinks_stop_repair(entry);
		return DT_NOEND;
	}
	if (repair->start_at == 0 || !ks_enabled || entry->holds > 0 || entry->status.worker_pid == 0 ||
		!entry->status.is_running)
	{
		repair->no_worker_since = 0;
		return DT_NOEND;
	}
	if (now < repair->start_at)
		return repair->start_at;
	if (ks_background_start("ks_repair_worker_main", "kafka_sink repair",
							NameStr(entry->slot_name)))
		repair->no_worker_since = 0;
	else if (repair->no_worker_since == 0)
		repair->no_worker_since = now;
	repair->start_at = TimestampTzPlusMilliseconds(
		now, repair->no_worker_since == 0 ? START_TIMEOUT_MS : NO_WORKER_RETRY_MS);
	return repair->start_at;
}

/*
 * Start or stop the entry's worker, or free the entry if its slot is gone.  Returns when it next
 * needs attention, or DT_NOEND if the next round will do.
 */
static TimestampTz
tend(KsEntry *entry, TimestampTz now)
{
	bool changed = entry->started_generation != pg_atomic_read_u32(&entry->generation);
	KsSlotInfo slot;

	KS_ASSERT(LWLockHeldByMeInMode(ks_shmem->lock, LW_EXCLUSIVE));
	if (entry->status.worker_pid != 0)
	{
		if (!ks_enabled && !entry->must_review)
			ks_sinks_stop_worker(entry);
		return DT_NOEND;
	}
	if (entry->holds > 0)
		return DT_NOEND;
	if (!ks_slot_inspect(NameStr(entry->slot_name), &slot) || !slot.is_ours)
	{
		ks_sinks_stop_repair(entry);
		if (!ks_sinks_has_process(entry))
			entry->database = InvalidOid;
		return DT_NOEND;
	}
	if (!entry->must_review && (!ks_enabled || (entry->parked && !changed)))
		return DT_NOEND;
	if (changed || now >= entry->start_at)
		start_worker(entry, now);
	return entry->start_at;
}

/* Keep the slots active, and the standbys up to date. */
static void
tend_slots(const List *slots)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, slots)
	{
		KsSlotInfo *slot = lfirst(cell);

		if (slot->is_ours)
			names = lappend(names, NameStr(slot->name));
	}
	ks_custody_take(names);

	/* A standby reports only once it has seen a record, which tells it that we listen. */
	if (ks_standby_reports_take_newcomer())
		ks_slot_record_write();
	else
		ks_slot_record_tend();
}

/* Do all that is due, and return how many milliseconds to sleep. */
static long
run_round(void)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz wake_at = TimestampTzPlusMilliseconds(
		now, ks_reviewer_tend(ks_progress_topic_cleanup_tend() ? CLEANUP_POLL_MS : ROUND_MS));
	List *holding_vacuum = ks_vacuum_hold_release_stalled();
	List *slots = ks_slot_list();
	TimestampTz churn_at;
	ListCell *cell;

	tend_slots(slots);
	churn_at = ks_catalog_churn_tend(slots, now);
	wake_at = Min(wake_at, churn_at);
	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);

	/*
	 * A hold on vacuum that was needed when a sink was parked may not be now: the transaction that
	 * planned its scan may have rolled back.  A worker finds that out before it parks again.
	 */
	foreach(cell, holding_vacuum)
	{
		KsEntry *entry = ks_sinks_find(lfirst(cell));

		if (entry != NULL)
			entry->parked = false;
	}

	foreach(cell, ks_slot_list())
	{
		KsSlotInfo *slot = lfirst(cell);

		if (slot->is_ours && ks_sinks_find(NameStr(slot->name)) == NULL)
			ks_sinks_add(NameStr(slot->name), slot->database);
	}
	for (int i = 0; i < ks_shmem->entries_used; i++)
	{
		if (OidIsValid(ks_shmem->entries[i].database))
		{
			TimestampTz due_at = tend(&ks_shmem->entries[i], now);

			wake_at = Min(wake_at, due_at);
		}
	}

	/* Second, so that the sinks' own workers have the first claim to a free process. */
	for (int i = 0; i < ks_shmem->entries_used; i++)
	{
		if (OidIsValid(ks_shmem->entries[i].database))
		{
			TimestampTz due_at = tend_repair(&ks_shmem->entries[i], now);

			wake_at = Min(wake_at, due_at);
		}
	}
	LWLockRelease(ks_shmem->lock);
	return TimestampDifferenceMilliseconds(now, wake_at);
}

void
ks_launcher_main(Datum arg)
{
	MemoryContext round_context =
		AllocSetContextCreate(TopMemoryContext, "kafka_sink launcher", ALLOCSET_SMALL_SIZES);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();

	/* With no database, but so that whoever finds its id on a slot can look it up, and end it. */
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	ks_shmem->launcher_latch = MyLatch;
	ks_custody_begin();

	MemoryContextSwitchTo(round_context);
	while (!ShutdownRequestPending)
	{
		long sleep_ms;

		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		ks_wal_disk_sample();
		sleep_ms = ks_custody_has_inherited() ? run_round() : ks_standby_tend();
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, sleep_ms,
						 ks_wait_event(KS_WAIT_LAUNCHER_MAIN));
		ResetLatch(MyLatch);
		MemoryContextReset(round_context);
	}

	/*
	 * If the checkpointer is about to invalidate a slot, standbys must hear of that first.  And a
	 * standby's last restartpoint may pass a slot record that we have yet to read.
	 */
	if (ks_custody_has_inherited())
		ks_slot_record_tend();
	else if (RecoveryInProgress())
		(void) ks_standby_tend();

	/* Not 0: the postmaster would never start the launcher again. */
	proc_exit(1);
}
