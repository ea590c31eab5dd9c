/*
 * health.c
 *		Works out a sink's health.
 *
 * What can be known without a worker is worked out here and not taken from one,
 * so that a sink whose worker is dead, hung or never started still says so.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "server/base/server_error.h"
#include "server/base/settings.h"
#include "server/catalog/access.h"
#include "server/catalog/activity.h"
#include "server/catalog/dead_letter.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/control/copy_check.h"
#include "server/control/health.h"
#include "server/control/wal_countdown.h"
#include "server/decode/table_problem.h"
#include "server/shmem/sinks.h"
#include "server/shmem/topic_report.h"
#include "server/slot/give_up.h"
#include "server/slot/identity.h"
#include "server/slot/vacuum_hold.h"

#define HUNG_AFTER_MS 10000

/* A shorter wait is a normal part of any migration. */
#define LOCK_WAIT_SHOWN_AFTER_MS 2000

#define NO_WORKER_SHOWN_AFTER_MS 2000

/* A problem that has lasted this long, or has ended so many attempts, will hardly go by itself. */
#define PERSISTENT_AFTER_MS 60000
#define PERSISTENT_AFTER_ATTEMPTS 5

#define WAIT_CLASS_MASK 0xFF000000U

/*
 * Find the sink's entry, and return with ks_shmem->lock held.  NULL, with no lock, if it has none.
 */
static KsEntry *
lock_entry(const KsState *state)
{
	KsEntry *entry;

	if (ks_shmem == NULL || state == NULL)
		return NULL;
	LWLockAcquire(ks_shmem->lock, LW_SHARED);
	entry = ks_sinks_find(state->slot_name);
	if (entry != NULL && entry->database == MyDatabaseId)
		return entry;
	LWLockRelease(ks_shmem->lock);
	return NULL;
}

/* Settle on a state.  Empty texts count as none. */
static void
conclude(KsHealth *health, KsSinkState state, const char *problem, const char *hint)
{
	health->since = health->status.state == state ? health->status.since : 0;
	health->state = state;
	health->problem = problem && problem[0] ? problem : NULL;
	health->hint = hint && hint[0] ? hint : NULL;
	health->needs_action = state == KS_STATE_FAILED;
}

/* Name a problem that needs action, after any that is named already. */
static void
add_problem(KsHealth *health, const char *problem, const char *hint)
{
	health->problem =
		health->problem ? psprintf("%s; also, %s", health->problem, problem) : problem;
	health->hint = health->hint ? psprintf("%s %s", health->hint, hint) : hint;
	health->needs_action = true;
}

/* Takes no lock, since a stale answer only affects what is shown. */
static bool
any_entry_is_free(void)
{
	for (int i = 0; i < ks_max_sinks; i++)
	{
		if (!OidIsValid(ks_shmem->entries[i].database))
			return true;
	}
	return false;
}

/* Since when the worker has waited for a lock, in the server's queue or outside it; or 0. */
static TimestampTz
lock_wait_start(const KsStatus *status)
{
	PGPROC *worker = status->worker_pid != 0 ? BackendPidGetProc(status->worker_pid) : NULL;

	if (worker == NULL)
		return 0;
	if ((worker->wait_event_info & WAIT_CLASS_MASK) == PG_WAIT_LOCK)
		return (TimestampTz) pg_atomic_read_u64(&worker->waitStart);
	return status->lock_wait.since;
}

/* Settle the state of a sink that is sound and meant to run, by what its worker is doing. */
static void
assess_worker(const KsState *state, bool has_entry, KsHealth *health)
{
	const KsStatus *status = &health->status;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz waits_since = lock_wait_start(status);
	const char *transaction;
	const char *lock;
	const char *command;

	if (waits_since != 0)
		health->lock_wait_us = Max(now - waits_since, 0);

	if (!has_entry && !any_entry_is_free())
		conclude(health, KS_STATE_FAILED, "there are more sinks than kafka_sink.max_sinks allows",
				 "Raise kafka_sink.max_sinks and restart the server.");
	else if (state->start_snapshot == NULL &&
			 ks_activity_find_long_transaction(&transaction, &command))
		conclude(health, KS_STATE_STARTING,
				 psprintf("the sink's replication slot is waiting for %s to end", transaction),
				 psprintf("Let that transaction end, or run %s", command));
	else if (health->lock_wait_us >= LOCK_WAIT_SHOWN_AFTER_MS * INT64CONST(1000) &&
			 ks_activity_find_lock_holder(status->worker_pid, status->lock_wait.relid, &lock,
										  &command))
	{
		conclude(health, KS_STATE_RETRYING, psprintf("the sink's worker is waiting for %s", lock),
				 psprintf("Let that transaction end, or run %s", command));
		health->since = waits_since;
	}
	else if (status->worker_pid != 0 &&
			 TimestampDifferenceExceeds(status->reported_at, now, HUNG_AFTER_MS))
	{
		conclude(health, KS_STATE_RETRYING, "the sink's worker has stopped reporting",
				 psprintf("See what it waits for: SELECT * FROM pg_stat_activity WHERE pid = %d;",
						  status->worker_pid));
		health->since = status->reported_at;
	}
	else if (status->state == KS_STATE_PAUSED || status->state == KS_STATE_FAILED ||
			 (status->worker_pid == 0 && status->state != KS_STATE_RETRYING))
		conclude(health, KS_STATE_STARTING, NULL, NULL);
	else if (status->is_throttled && status->problem[0] == '\0')
		conclude(
			health, status->state, "the sink is throttled by a quota in Kafka",
			"It goes on at that rate. Raise producer_byte_rate for its user or client.id, or set compression.type.");
	else
		conclude(health, status->state, status->problem, status->hint);

	/* A problem that persists needs action.  Throttling does not, since the sink is getting on. */
	if ((health->state == KS_STATE_RETRYING || health->state == KS_STATE_STARTING) &&
		health->problem != NULL &&
		(status->failed_attempts >= PERSISTENT_AFTER_ATTEMPTS ||
		 (health->since != 0 &&
		  TimestampDifferenceExceeds(health->since, now, PERSISTENT_AFTER_MS))))
	{
		health->needs_action = true;
		if (health->hint == NULL)
			health->hint =
				"The sink keeps trying, and gets no further. Mend the cause, and it goes on by itself; kafka_sink.history and the server's log may say more.";
	}
}

/* Is the sink's slot lost, and will its next worker get over that? */
static bool
will_start_again(const KsState *state)
{
	KsSlotInfo slot;

	return ks_identity_is_original(state, &slot) && ks_give_up_is_slot_lost(state, &slot) &&
		   (state->start_snapshot == NULL || ks_give_up_obstacle(state, &slot) == NULL);
}

/* Settle the state.  What keeps a sink from running at all comes before what its worker says. */
static void
assess_state(const KsSinkDef *sink, const KsState *state, bool has_entry, KsHealth *health)
{
	bool stopped = health->status.worker_pid == 0;
	KsSlotInfo slot;
	const char *problem;

	if (RecoveryInProgress())
		conclude(health, KS_STATE_PAUSED, "this server is a standby, and sinks run on the primary",
				 NULL);
	else if (state != NULL && state->is_suspended)
	{
		conclude(health, KS_STATE_PAUSED, NULL, NULL);
		add_problem(health, "the sink is suspended for pg_upgrade, and its tables refuse changes",
					KS_SUSPENDED_HINT);
	}
	else if ((problem = ks_identity_problem(state, &slot)) != NULL && !will_start_again(state))
		conclude(health, KS_STATE_FAILED, problem,
				 ks_copy_check_hint(sink, state, ks_identity_resync_hint(sink)));
	else if (state->failed_at != 0)
	{
		conclude(health, KS_STATE_FAILED, state->problem,
				 ks_copy_check_hint(sink, state, state->hint));
		health->since = state->failed_at;
	}
	else if (ks_shmem == NULL)
		conclude(health, KS_STATE_FAILED, "kafka_sink is not in shared_preload_libraries",
				 "SELECT * FROM kafka_sink.validate(); prints the lines to set.");
	else if (sink->paused && stopped)
		conclude(health, KS_STATE_PAUSED, NULL,
				 psprintf("SELECT kafka_sink.resume_sink(%s);", quote_literal_cstr(sink->name)));
	else if (!ks_enabled && stopped)
		conclude(health, KS_STATE_PAUSED, "kafka_sink.enabled is off",
				 "ALTER SYSTEM SET kafka_sink.enabled = on; SELECT pg_reload_conf();");
	else
		assess_worker(state, has_entry, health);
}

/*
 * Name a secret that has yet to be given, if the sink is not getting on.  Neither a broker nor a
 * registry can tell that this is why there was no login.
 */
static void
assess_secrets(const KsSinkDef *sink, KsHealth *health)
{
	const KsOptionList *missing = &sink->options.missing_secrets;
	const char *name;

	if (missing->count == 0 ||
		(health->state != KS_STATE_FAILED && health->state != KS_STATE_RETRYING))
		return;
	name = missing->items[0].name;
	add_problem(
		health,
		psprintf("the sink has no value for secret option \"%s\"%s", name,
				 missing->count > 1 ? psprintf(" and %d more", missing->count - 1) : ""),
		sink->options.server != NULL
			? "Set the secret first, in the user mapping."
			: psprintf(
				  "Set the secret first, with SELECT kafka_sink.alter_sink(%s, '{\"%s\": \"...\"}');",
				  quote_literal_cstr(sink->name), name));
}

/* The command that mends the table's topic, and clears its causes for repair. */
static char *
repair_hint(const KsSinkDef *sink, const KsRepair *repair)
{
	const KsTableDef *table = repair->table;
	const KsEnvelopeTraits *envelope = ks_envelope_of(&table->options);
	char *arguments = psprintf("%s, %s", quote_literal_cstr(sink->name),
							   quote_literal_cstr(ks_table_name(table->relid)));
	char *verify = psprintf("SELECT * FROM kafka_sink.verify(%s, repair => true);", arguments);
	char *snapshot = psprintf("SELECT kafka_sink.snapshot(%s);", arguments);

	if (!envelope->is_keyed)
		return snapshot;
	if (!envelope->mirrors_table && !repair->is_mirror)
		return psprintf("If the topic is compacted: %s Otherwise: %s", verify, snapshot);
	if (repair->is_log)
		return psprintf("Set the topic's \"cleanup.policy\" to compact. Then: %s", verify);
	if (ks_search_topic_is_shared(table))
		return psprintf("Another table has that topic too, so first give this one its own with "
						"kafka_sink.alter_table(). Then: %s",
						verify);
	return verify;
}

bool
ks_health_repair_lacks_worker(const KsRepairStatus *status)
{
	return status->no_worker_since != 0 &&
		   TimestampDifferenceExceeds(status->no_worker_since, GetCurrentTimestamp(),
									  NO_WORKER_SHOWN_AFTER_MS);
}

bool
ks_health_repair_problem(const KsRepair *repair, const KsRepairStatus *status, const char **problem,
						 const char **hint)
{
	const char *reason = repair->problem;

	*hint = repair->hint != NULL ? repair->hint : "Mend the cause.";
	if (ks_health_repair_lacks_worker(status))
	{
		reason = "no background worker is free";
		*hint = "Raise max_worker_processes and restart the server.";
	}
	if (reason == NULL || status->progress.relid == repair->table->relid)
		return false;
	*problem = psprintf("topic \"%s\" of table %s cannot be repaired: %s", repair->table->topic,
						ks_table_name(repair->table->relid), reason);
	*hint = psprintf("%s The repair is then tried again by itself.", *hint);
	return true;
}

/* Is the sink dealing with it?  Until it has found the topic to be a mirror, that is not sure. */
static bool
is_in_hand(const KsRepair *repair, const KsRepairStatus *status)
{
	return repair->is_automatic &&
		   (repair->is_mirror || status->progress.relid == repair->table->relid ||
			(repair->is_needed && repair->problem != NULL));
}

const char *
ks_health_repair_state(const KsRepair *repair, const KsRepairStatus *status)
{
	const char *problem;
	const char *hint;

	if (!is_in_hand(repair, status))
		return repair->is_needed ? "manual" : NULL;
	if (status->progress.relid == repair->table->relid)
		return status->progress.is_sending ? "sending" : "comparing";
	return ks_health_repair_problem(repair, status, &problem, &hint) ? "failing" : "pending";
}

/*
 * Point out a topic that needs a repair, unless there is something else to say.  One that needs a
 * person comes before those that the sink is dealing with.  A stopped table cannot be repaired yet.
 * That the sink has given up its slot is said in any case.
 */
static void
assess_repairs(const KsSinkDef *sink, KsHealth *health)
{
	const KsRepair *in_hand = NULL;
	const char *problem = NULL;
	const char *hint = NULL;
	const char *given_up = NULL;
	int count = 0;
	ListCell *cell;

	foreach(cell, ks_repair_list(&sink->id, InvalidOid))
	{
		const KsRepair *repair = lfirst(cell);
		Oid relid = repair->table->relid;
		bool is_manual = !is_in_hand(repair, &health->repair);

		if (is_manual && !repair->is_needed)
			continue;
		count++;
		if (strncmp(repair->cause, KS_GIVE_UP_CAUSE, strlen(KS_GIVE_UP_CAUSE)) == 0)
			given_up = repair->cause;
		health->needs_action |= is_manual;
		if (problem != NULL || ks_table_problem_find(sink, relid) != NULL)
			continue;
		if (is_manual)
		{
			problem = psprintf("topic \"%s\" no longer matches table %s, because %s",
							   repair->table->topic, ks_table_name(relid), repair->cause);
			hint = repair_hint(sink, repair);
		}
		else if (ks_health_repair_problem(repair, &health->repair, &problem, &hint))
			health->needs_action = true;
		else if (in_hand == NULL || relid == health->repair.progress.relid)
			in_hand = repair;
	}
	if (problem == NULL && in_hand != NULL)
	{
		problem =
			psprintf("topic \"%s\" of table %s is being repaired, because %s",
					 in_hand->table->topic, ks_table_name(in_hand->table->relid), in_hand->cause);
		hint = NULL;
	}
	if (problem != NULL && health->problem == NULL && health->hint == NULL)
	{
		health->problem = psprintf(
			"%s%s", problem, count > 1 ? "; kafka_sink.tables shows more that need repair" : "");
		health->hint = hint;
	}
	else if (given_up != NULL)
		health->problem =
			psprintf("%s%s%s, so its topics await a repair", health->problem ? health->problem : "",
					 health->problem ? "; also, " : "", given_up);
}

/* Name a mirror that lacks a change because that is a dead letter. */
static void
assess_dead_letters(const KsSinkDef *sink, KsHealth *health)
{
	const KsDeadLetterChoice all = {.sink_id = sink->id, .since = DT_NOBEGIN, .until = DT_NOEND};
	List *relids = ks_dead_letters_tables(&all);
	const KsSinkDef *part = relids != NIL ? ks_definition_load_part(&sink->id, relids) : NULL;
	const char *name = quote_literal_cstr(sink->name);
	ListCell *cell;

	foreach(cell, part != NULL ? part->tables : NIL)
	{
		const KsTableDef *table = lfirst(cell);

		if (table->dropped || !ks_repair_may_be_mirror(table) || !ks_definition_is_mirror(table))
			continue;
		add_problem(
			health,
			psprintf("topic \"%s\" lacks changes of table %s that are dead letters", table->topic,
					 ks_table_name(table->relid)),
			psprintf("Mend the cause that kafka_sink.dead_letters gives, and run SELECT "
					 "kafka_sink.replay_dead_letters(%s); Or have the topic repaired without "
					 "them: SELECT kafka_sink.discard_dead_letters(%s);",
					 name, name));
		return;
	}
}

/* Name the first table that is stopped, unless the sink has failed for that very reason. */
static void
assess_stopped_tables(const KsSinkDef *sink, KsHealth *health)
{
	List *stopped = ks_table_problem_stopped(sink);
	const KsError *problem = stopped ? ks_table_problem_find(sink, linitial_oid(stopped)) : NULL;

	if (problem == NULL ||
		(health->problem != NULL && strstr(health->problem, ks_error_message(problem)) != NULL))
		return;
	add_problem(health,
				psprintf("%s, so that table is stopped%s", ks_error_message(problem),
						 list_length(stopped) > 1 ? "; kafka_sink.tables shows more that are" : ""),
				ks_error_hint(problem));
}

/* How much WAL there is after this point. */
static int64
bytes_since(XLogRecPtr lsn)
{
	XLogRecPtr now = RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetFlushRecPtr(NULL);

	return lsn == InvalidXLogRecPtr || lsn > now ? 0 : (int64) (now - lsn);
}

/* Say how long the slot can go on keeping WAL, and warn if that is not long. */
static void
assess_wal(const KsState *state, const KsSlotInfo *slot, KsHealth *health)
{
	KsWalCountdown countdown;

	if (RecoveryInProgress())
		return;
	countdown = ks_wal_countdown(state, slot, health->retained_wal_bytes,
								 health->state == KS_STATE_STREAMING);
	health->slot_lost_in_us = countdown.left_us;
	if (countdown.problem != NULL)
		add_problem(health, countdown.problem, countdown.hint);
}

/* Say for how long the sink has held back vacuum, and warn if that will not end by itself. */
static void
assess_vacuum(const KsSinkDef *sink, const KsState *state, KsHealth *health)
{
	KsVacuumHold hold;

	if (RecoveryInProgress() || !ks_vacuum_hold_inspect(state->slot_name, &hold))
		return;
	health->vacuum_held_us = Max(GetCurrentTimestamp() - hold.since, 1);
	if (hold.needs_action)
		add_problem(
			health, "the sink's snapshot has stalled, and holds back vacuum in every database",
			psprintf(
				"Vacuum waits until the snapshot is done. To give up its rows instead, run SELECT kafka_sink.resync(%s, snapshot => false);",
				quote_literal_cstr(sink->name)));
}

void
ks_health_assess_sink(const KsSinkDef *sink, KsHealth *health)
{
	KsState *state = ks_state_load(&sink->id);
	KsEntry *entry = lock_entry(state);
	TimestampTz oldest = 0;
	const KsError *outdated;
	KsSlotInfo slot;

	*health = (KsHealth){.lag_bytes = -1, .retained_wal_bytes = -1, .slot_lost_in_us = -1};
	if (entry != NULL)
	{
		health->status = entry->status;
		health->repair = entry->repair;
		oldest = (TimestampTz) pg_atomic_read_u64(&entry->unread_since);
		LWLockRelease(ks_shmem->lock);
	}

	/* A worker is started for a paused sink too, only to find that out. */
	if (sink->paused && !health->status.is_running)
		health->status.worker_pid = 0;
	assess_state(sink, state, entry != NULL, health);
	assess_secrets(sink, health);
	assess_repairs(sink, health);

	/* While nothing is being decoded, any commit in the database may be an undelivered one. */
	if (health->status.oldest_undelivered_commit != 0 || health->state == KS_STATE_STREAMING)
		oldest = health->status.oldest_undelivered_commit;
	if (oldest != 0)
		health->lag_us = Max(GetCurrentTimestamp() - oldest, 0);

	if (ks_identity_is_original(state, &slot) && !slot.invalidated)
	{
		health->lag_bytes = bytes_since(slot.confirmed_lsn);
		health->retained_wal_bytes = bytes_since(slot.restart_lsn);
		assess_wal(state, &slot, health);
		assess_vacuum(sink, state, health);
	}
	if ((outdated = ks_catalog_check_restart()) != NULL ||
		(outdated = ks_catalog_check_version()) != NULL)
		add_problem(health, ks_error_message(outdated), ks_error_hint(outdated));
}

void
ks_health_assess(const KsSinkDef *sink, KsHealth *health)
{
	ks_health_assess_sink(sink, health);
	assess_stopped_tables(sink, health);
	assess_dead_letters(sink, health);
}

KsBytes
ks_health_topics(const KsSinkDef *sink)
{
	KsState *state = ks_state_load(&sink->id);
	KsEntry *entry = lock_entry(state);
	bool has_writer = entry != NULL && entry->status.writer_pid != 0;

	if (entry != NULL)
		LWLockRelease(ks_shmem->lock);
	return has_writer ? ks_topic_report_load(state->slot_name) : (KsBytes){"", 0};
}

int
ks_health_epochs(const KsSinkDef *sink, KsEpochReport *epochs)
{
	KsEntry *entry = lock_entry(ks_state_load(&sink->id));
	int count;

	if (entry == NULL)
		return 0;
	count = (int) Min(entry->nepochs, KS_EPOCH_HISTORY);
	for (int i = 0; i < count; i++)
		epochs[i] = entry->epochs[(entry->nepochs - count + i) % KS_EPOCH_HISTORY];
	LWLockRelease(ks_shmem->lock);
	return count;
}
