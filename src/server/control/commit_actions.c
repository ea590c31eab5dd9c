/*
 * commit_actions.c
 *		Makes slots and workers follow the fate of a transaction.
 *
 * Slots are not transactional, so they are created early and dropped late.  Whatever fails here,
 * or is cut short by a crash, leaves a slot with no sink, and never a sink with no slot.  The
 * launcher starts a worker for such a slot, which drops it.
 *
 * After its commit the transaction still has its locks and cannot be canceled, so nothing here
 * waits for Kafka.  A worker whose sink is dropped leaves at once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "server/control/commit_actions.h"
#include "server/shmem/sinks.h"
#include "server/slot/custody.h"
#include "server/slot/slot.h"

#define WORKER_EXIT_TIMEOUT_MS 10000

typedef enum ActionKind
{
	NEW_SLOT,  /* at commit, let its worker start; at rollback, drop it */
	DROP_SLOT, /* at commit */
	RESTART,   /* its worker, at commit */
	STEP,	   /* call a function before the commit */
	VACATE,	   /* its worker has been stopped, and may start again at commit or rollback */
	EXPOSE,	   /* it is inactive until the commit or rollback */
} ActionKind;

typedef struct Action
{
	ActionKind kind;
	SubTransactionId subtransaction;
	NameData slot_name;
	KsEntry *held;				 /* the slot's entry, if we count in its "holds" */
	const KsCleanupJob *cleanup; /* of a DROP_SLOT; may be NULL */

	void (*step)(void *argument);
	void *argument;
	KsRelationStep relation_step; /* in place of those two */
	List *relids;
} Action;

/* In TopTransactionContext. */
static List *actions;

/* Whether this transaction counts in ks_shmem->changes_committing. */
static bool committing_change;

static Action *
add_action(ActionKind kind, const char *slot_name)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Action *action = palloc0(sizeof(Action));

	action->kind = kind;
	action->subtransaction = GetCurrentSubTransactionId();
	namestrcpy(&action->slot_name, slot_name);

	/* Drops go first, so that after resync() the old worker leaves before the new one starts. */
	actions = kind == DROP_SLOT ? lcons(action, actions) : lappend(actions, action);
	MemoryContextSwitchTo(caller);
	return action;
}

bool
ks_commit_actions_new_slot(const char *slot_name)
{
	Action *action = add_action(NEW_SLOT, slot_name);

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	action->held = ks_sinks_add(slot_name, MyDatabaseId);
	if (action->held != NULL)
		action->held->holds++;
	LWLockRelease(ks_shmem->lock);
	return action->held != NULL;
}

void
ks_commit_actions_drop_slot(const char *slot_name, const KsCleanupJob *cleanup)
{
	add_action(DROP_SLOT, slot_name)->cleanup = cleanup;

	/* A crash must not bring back a sink whose slot is gone. */
	ForceSyncCommit();
}

void
ks_commit_actions_restart(const char *slot_name)
{
	add_action(RESTART, slot_name);
}

void
ks_commit_actions_step(void (*step)(void *argument), void *argument)
{
	Action *action = add_action(STEP, "");

	action->step = step;
	action->argument = argument;
}

void
ks_commit_actions_step_for(KsRelationStep step, const List *relids)
{
	MemoryContext caller;
	Action *action = NULL;
	ListCell *cell;

	if (relids == NIL)
		return;
	foreach(cell, actions)
	{
		Action *earlier = lfirst(cell);

		if (earlier->relation_step == step &&
			earlier->subtransaction == GetCurrentSubTransactionId())
			action = earlier;
	}
	if (action == NULL)
		action = add_action(STEP, "");
	caller = MemoryContextSwitchTo(TopTransactionContext);
	action->relation_step = step;
	action->relids = list_concat(action->relids, relids);
	MemoryContextSwitchTo(caller);
}

bool
ks_commit_actions_has_step(void (*step)(void *argument), const void *argument, size_t bytes)
{
	ListCell *cell;

	foreach(cell, actions)
	{
		const Action *action = lfirst(cell);

		if (action->step == step && memcmp(action->argument, argument, bytes) == 0)
			return true;
	}
	return false;
}

/* Hold the action's entry, if it has one, and ask its worker to leave. */
static void
evict_worker(Action *action)
{
	if (ks_shmem == NULL)
		return;
	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	action->held = ks_sinks_find(NameStr(action->slot_name));
	if (action->held != NULL)
	{
		action->held->holds++;
		action->held->dropped |= action->kind == DROP_SLOT;
		ks_sinks_stop_worker(action->held);
	}
	LWLockRelease(ks_shmem->lock);
}

/*
 * Wait for an evicted worker to go, but not for ever.  Our hold keeps its entry from being reused.
 */
static void
wait_for_worker_exit(const Action *action)
{
	TimestampTz start = GetCurrentTimestamp();

	while (action->held != NULL && ks_sinks_has_process(action->held) &&
		   !TimestampDifferenceExceeds(start, GetCurrentTimestamp(), WORKER_EXIT_TIMEOUT_MS))
	{
		CHECK_FOR_INTERRUPTS();
		pg_usleep(2000);
	}
}

void
ks_commit_actions_vacate_database(Oid database)
{
	int first = list_length(actions);
	ListCell *cell;

	foreach(cell, ks_slot_list())
	{
		KsSlotInfo *slot = lfirst(cell);

		if (slot->is_ours && slot->database == database)
			evict_worker(add_action(VACATE, NameStr(slot->name)));
	}
	for_each_from(cell, actions, first)
		wait_for_worker_exit(lfirst(cell));
}

static void
record_slots(void *unused)
{
	ks_slot_record_write();
}

void
ks_commit_actions_expose_slots(Oid database)
{
	bool has_slots = false;
	ListCell *cell;

	foreach(cell, ks_slot_list())
	{
		KsSlotInfo *slot = lfirst(cell);

		if (!slot->is_ours || slot->database != database)
			continue;
		add_action(EXPOSE, NameStr(slot->name));
		ks_custody_suspend(NameStr(slot->name));
		has_slots = true;
	}

	/* No worker could drop a slot that a promoted standby made in a database that is gone. */
	if (has_slots)
		ks_commit_actions_step(record_slots, NULL);
}

void
ks_commit_actions_vacate_dropped(void)
{
	int first = list_length(actions);
	ListCell *cell;

	for (int i = 0; i < first; i++)
	{
		const Action *action = list_nth(actions, i);

		if (action->kind == DROP_SLOT)
			evict_worker(add_action(VACATE, NameStr(action->slot_name)));
	}
	for_each_from(cell, actions, first)
		wait_for_worker_exit(lfirst(cell));
}

static void
hand_over_cleanup(const Action *action)
{
	if (action->cleanup != NULL)
		ks_cleanup_job_hand_over(action->cleanup);
}

static void
drop_slot(const Action *action)
{
	ks_slot_drop(NameStr(action->slot_name));
}

/* Run a step once the transaction's outcome is settled, when an error can only be a warning. */
static void
clean_up(void (*step)(const Action *), const Action *action, const char *if_failed)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32 holdoff = InterruptHoldoffCount;

	PG_TRY();
	{
		step(action);
	}
	PG_CATCH();
	{
		ErrorData *error;

		InterruptHoldoffCount = holdoff + 1;
		LWLockReleaseAll();
		InterruptHoldoffCount = holdoff;
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		ereport(WARNING, (errmsg("could not clean up after a sink: %s", error->message),
						  errdetail("%s", if_failed)));
	}
	PG_END_TRY();
}

/* Let go of the entry, and tell its worker or the launcher what has changed. */
static void
update_entry(const Action *action, bool committed)
{
	KsEntry *entry;
	KsSlotInfo slot;

	if (ks_shmem == NULL || action->kind == STEP)
		return;
	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry = action->held ? action->held : ks_sinks_find(NameStr(action->slot_name));
	KS_ASSERT(action->held == NULL || entry->holds > 0);

	/* The last to let go of an entry frees it, if its worker and its slot are gone. */
	if (action->held != NULL && --entry->holds == 0 && !ks_sinks_has_process(entry) &&
		!ks_slot_inspect(NameStr(action->slot_name), &slot))
		entry->database = InvalidOid;
	else if (entry != NULL && (committed || action->held != NULL))
	{
		pg_atomic_fetch_add_u32(&entry->generation, 1);
		if (entry->parked)
			ks_status_set_state(&entry->status, KS_STATE_STARTING, NULL, NULL);
	}
	if (entry != NULL && entry->latch != NULL)
		SetLatch(entry->latch);
	LWLockRelease(ks_shmem->lock);
	ks_sinks_wake_launcher();
}

/* Carry out an action whose transaction has committed, or undo one that was rolled back. */
static void
finish_action(Action *action, bool committed)
{
	if (action->kind == (committed ? DROP_SLOT : NEW_SLOT))
	{
		if (committed)
			wait_for_worker_exit(action);
		clean_up(hand_over_cleanup, action, "Its progress topic is left in Kafka.");
		clean_up(drop_slot, action, "Its replication slot is dropped in the background.");
	}
	if (action->kind == EXPOSE)
		ks_custody_resume(NameStr(action->slot_name));
	else
		update_entry(action, committed);
}

/* Restarts go first, and all workers that must go are told so before we wait for any. */
static void
finish_transaction(bool committed)
{
	List *finished = actions;
	ListCell *cell;

	actions = NIL;
	foreach(cell, finished)
	{
		Action *action = lfirst(cell);

		if (committed && action->kind == DROP_SLOT)
			evict_worker(action);
		else if (action->kind == RESTART)
		{
			finish_action(action, committed);
			finished = foreach_delete_current(finished, cell);
		}
	}

	/* Every sink stands still until this, so it comes before anything that can take time. */
	if (committing_change)
	{
		KS_ASSERT(pg_atomic_read_u32(&ks_shmem->changes_committing) > 0);
		pg_atomic_fetch_sub_u32(&ks_shmem->changes_committing, 1);
	}
	committing_change = false;
	foreach(cell, finished)
		finish_action(lfirst(cell), committed);
}

/* Call a step for the relations of all its actions, which are spent by that. */
static void
run_relation_step(KsRelationStep step)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, actions)
	{
		Action *action = lfirst(cell);

		if (action->relation_step != step)
			continue;
		relids = list_concat(relids, action->relids);
		action->relation_step = NULL;
	}
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	step(relids);
}

/*
 * Call the steps, including any that a step adds, which may move the list's cells.  They complete
 * what the transaction has written, even if it has made itself read-only since.
 */
static void
run_steps(void)
{
	bool was_read_only = XactReadOnly;

	XactReadOnly = false;
	for (int i = 0; i < list_length(actions);)
	{
		Action *action = list_nth(actions, i);

		if (action->kind != STEP)
		{
			i++;
			continue;
		}
		PushActiveSnapshot(GetTransactionSnapshot());
		if (action->relation_step != NULL)
			run_relation_step(action->relation_step);
		else if (action->step != NULL)
			action->step(action->argument);
		PopActiveSnapshot();
		actions = list_delete_nth_cell(actions, i);
	}
	XactReadOnly = was_read_only;
}

void
ks_commit_actions_on_transaction(XactEvent event)
{
	ListCell *cell;

	if (actions == NIL)
		return;
	if (event == XACT_EVENT_PRE_COMMIT)
	{
		run_steps();

		/*
		 * The commit will be in the WAL before a worker can be told to restart.  Until then, keep
		 * the workers from reading past it with the old options.
		 */
		KS_ASSERT(!committing_change);
		foreach(cell, actions)
			committing_change |= ks_shmem != NULL && ((Action *) lfirst(cell))->kind == RESTART;
		if (committing_change)
			pg_atomic_fetch_add_u32(&ks_shmem->changes_committing, 1);
	}
	else if (event == XACT_EVENT_PRE_PREPARE)
	{
		run_steps();
		if (actions != NIL)
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg(
					 "cannot PREPARE a transaction that has created, changed or dropped a sink")));
	}
	else if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT)
		finish_transaction(event == XACT_EVENT_COMMIT);
}

void
ks_commit_actions_on_subtransaction(SubXactEvent event, SubTransactionId id,
									SubTransactionId parent, void *arg)
{
	ListCell *cell;

	foreach(cell, actions)
	{
		Action *action = lfirst(cell);

		if (action->subtransaction != id)
			continue;
		if (event == SUBXACT_EVENT_COMMIT_SUB)
			action->subtransaction = parent;
		else if (event == SUBXACT_EVENT_ABORT_SUB)
		{
			actions = foreach_delete_current(actions, cell);
			finish_action(action, false);
		}
	}
}
