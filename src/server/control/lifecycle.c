/*
 * lifecycle.c
 *		Starts, restarts and ends sinks on behalf of SQL functions.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "server/base/compat.h"
#include "server/base/settings.h"
#include "server/catalog/activity.h"
#include "server/catalog/destination.h"
#include "server/catalog/history.h"
#include "server/control/commit_actions.h"
#include "server/control/lifecycle.h"
#include "server/decode/scan.h"
#include "server/shmem/sinks.h"
#include "server/slot/home_marker.h"
#include "server/slot/identity.h"

struct KsNewSlot
{
	const char *name;
	bool ready;
};

bool
ks_lifecycle_is_available(void)
{
	return ks_shmem != NULL;
}

bool
ks_lifecycle_can_start_now(void)
{
	return !TransactionIdIsValid(GetTopTransactionIdIfAny());
}

/*
 * Count the free places for background workers, and those of parallel queries, which will soon be
 * free.  An estimate, made with no lock.
 */
static int
count_free_workers(void)
{
	int count = 0;

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		PGPROC *process = &ProcGlobal->allProcs[i];

		count += process->procgloballist == &ProcGlobal->bgworkerFreeProcs &&
				 (process->procLatch.owner_pid == 0 || process->lockGroupLeader != NULL);
	}
	return count;
}

KsCapacity
ks_lifecycle_capacity(void)
{
	KsCapacity capacity = {
		.free_sinks = ks_max_sinks,
		.free_slots = max_replication_slots - list_length(ks_slot_list()),
		.free_workers = count_free_workers(),
	};

	if (ks_shmem == NULL)
		return capacity;
	LWLockAcquire(ks_shmem->lock, LW_SHARED);
	for (int i = 0; i < ks_shmem->entries_used; i++)
	{
		KsEntry *entry = &ks_shmem->entries[i];

		if (!OidIsValid(entry->database))
			continue;
		capacity.free_sinks--;

		/* A sink that is between two workers will want one again. */
		if (entry->status.worker_pid == 0 && !entry->parked)
			capacity.free_workers--;

		/* A repair gives way to a sink, and a reviewer is gone in a moment. */
		capacity.free_workers += (entry->repair.pid != 0) + (entry->reviewer_pid != 0);
	}
	LWLockRelease(ks_shmem->lock);
	capacity.free_workers = Max(capacity.free_workers, 0);
	return capacity;
}

static void
require_room(bool has_room, const char *what, const char *setting, int value)
{
	if (!has_room)
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("no %s is free for another sink", what),
						errdetail("The limit, %s, is %d.", setting, value),
						errhint("Drop a sink, or raise %s and restart the server.", setting)));
}

static void
write_home_marker(void *slot_name)
{
	ks_home_marker_write(slot_name, false);
}

static void
remove_home_marker(void *slot_name)
{
	ks_home_marker_remove(slot_name);
}

/* A file is not rolled back, so this is done as late as can be. */
static void
before_commit(void (*step)(void *slot_name), const char *slot_name)
{
	ks_commit_actions_step(step, MemoryContextStrdup(TopTransactionContext, slot_name));
}

static void
create_slot(const char *name, bool ready)
{
	const char *transaction;
	const char *command;

	require_room(ks_commit_actions_new_slot(name), "place", "kafka_sink.max_sinks", ks_max_sinks);
	if (ready && ks_activity_find_long_transaction(&transaction, &command))
		ereport(NOTICE, (errmsg("waiting for %s to end", transaction),
						 errdetail("A new replication slot waits for every transaction that has "
								   "written.")));
	ks_slot_create(name, ready);
}

static void
require_free_slot(void)
{
	require_room(ks_lifecycle_capacity().free_slots > 0, "replication slot",
				 "max_replication_slots", max_replication_slots);
}

KsNewSlot *
ks_lifecycle_make_slot(void)
{
	KsNewSlot *slot = palloc(sizeof(KsNewSlot));

	PreventCommandDuringRecovery("create_sink()");
	PreventCommandIfReadOnly("create_sink()");
	slot->name = ks_identity_new_slot_name();
	slot->ready = ks_lifecycle_can_start_now();
	require_free_slot();
	require_room(ks_lifecycle_capacity().free_workers > 0, "background worker",
				 "max_worker_processes", max_worker_processes);
	create_slot(slot->name, slot->ready);
	return slot;
}

/* The sink may be paused, so it is not refused for want of a worker. */
void
ks_lifecycle_remake_slot(const char *name)
{
	KsSlotInfo slot;
	bool has_entry;

	KS_ASSERT(ks_lifecycle_can_start_now());
	LWLockAcquire(ks_shmem->lock, LW_SHARED);
	has_entry = ks_sinks_find(name) != NULL;
	LWLockRelease(ks_shmem->lock);
	if (has_entry || ks_slot_inspect(name, &slot))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("replication slot \"%s\" is still being dropped", name),
						errhint("Try again in a moment, with kafka_sink.enabled on.")));
	require_free_slot();
	create_slot(name, true);
	before_commit(write_home_marker, name);
}

/* At commit, drop the slot and the progress topic of a sink that is ending or starting anew. */
static void
retire(const KsSinkDef *sink)
{
	const KsState *state = ks_state_load(&sink->id);
	KsSlotInfo slot;

	/* In a copied database, the name is that of the original's slot. */
	if (state != NULL && ks_slot_inspect(state->slot_name, &slot) && slot.database == MyDatabaseId)
		ks_commit_actions_drop_slot(state->slot_name, ks_cleanup_job_for_deletion(sink, state));
	if (state != NULL && state->database_oid == MyDatabaseId)
		before_commit(remove_home_marker, state->slot_name);
	ks_destination_forget(&sink->id);
}

void
ks_lifecycle_start(const KsSinkDef *sink, KsNewSlot *slot, bool snapshot)
{
	KsState *state = ks_identity_make(sink, slot->name);

	retire(sink);
	before_commit(write_home_marker, slot->name);

	/* With a slot that starts late, only a scan can cover a table that is added meanwhile. */
	state->scan_at_start = snapshot || !slot->ready;
	ks_state_reset(state);

	if (slot->ready)
	{
		state = ks_state_load(&sink->id);
		state->start_snapshot = (bytea *) ks_scan_plan_start(sink, state);
		ks_state_save(state);
	}
}

void
ks_lifecycle_restart(const KsSinkDef *sink, bool clear_failure)
{
	KsState *state = ks_state_load(&sink->id);

	if (clear_failure)
		ks_state_clear_failure(&sink->id);
	if (state != NULL && state->database_oid == MyDatabaseId)
		ks_commit_actions_restart(state->slot_name);
}

void
ks_lifecycle_follow_owner(const KsSinkDef *sink, bool clear_failure)
{
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "given to %s by %s",
				   GetUserNameFromId(sink->owner, false), GetUserNameFromId(GetUserId(), false));
	ks_definition_announce_change();
	ks_lifecycle_restart(sink, clear_failure);
}

void
ks_lifecycle_drop(const KsSinkDef *sink)
{
	retire(sink);
	ks_state_delete(&sink->id);
}

KsOptionList
ks_lifecycle_writer_options(const KsSinkDef *sink)
{
	return ks_identity_writer_options(sink, ks_state_load(&sink->id), sink->options.guarantee);
}
