/*
 * bad_record_actions.c
 *		skip(), replay_dead_letters() and discard_dead_letters().
 *
 * The status of a dead letter changes in the same transaction that writes the WAL request to send
 * it again.  So it is replayed once, or after a rollback not at all.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "server/base/server_error.h"
#include "server/catalog/bad_record.h"
#include "server/catalog/definition.h"
#include "server/catalog/history.h"
#include "server/catalog/repair.h"
#include "server/catalog/state.h"
#include "server/commands/bad_record_actions.h"
#include "server/commands/replay.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/slot/identity.h"
#include "server/slot/slot.h"
#include "server/slot/snapshot.h"
#include "server/tables/as_owner.h"

/* What a replay has done so far. */
typedef struct Tally
{
	uint64 counts[KS_LEFT_OPEN + 1]; /* by outcome */
	uint64 last_id;
	char *first_reason; /* why one was left open; in the call's context */
} Tally;

void
ks_bad_record_actions_skip(const char *name, const char *event_id)
{
	KsSinkDef *sink;

	PreventCommandIfReadOnly("skip()");
	sink = ks_privileges_lock_sink(ks_privileges_sink_to_manage(name));
	ks_error_raise(ks_definition_check_connection(sink));
	if (!ks_bad_record_skip(&sink->id, event_id))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("sink \"%s\" has not stopped at event \"%s\"", sink->name, event_id),
				 errhint("If a record stops the sink, kafka_sink.health.hint spells the call.")));
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "event %s skipped by %s", event_id,
				   GetUserNameFromId(GetUserId(), false));
	ks_lifecycle_restart(sink, true);
}

/* The stored spelling of an error type that a user has named; NULL for NULL. */
static const char *
find_error_type(const char *given)
{
	StringInfoData names;

	if (given == NULL)
		return NULL;
	initStringInfo(&names);
	for (const char *const *name = ks_error_type_names; *name != NULL; name++)
	{
		if (pg_strcasecmp(*name, given) == 0)
			return *name;
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", *name);
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unrecognized error type \"%s\"", given),
					errhint("The types are %s.", names.data)));
}

/*
 * Replay a list of KsDeadLetter as the sink's owner, and store what became of them.  The snapshot
 * sees every commit that the worker may have sent, so that a row which has changed since is known
 * to have.
 */
static void
replay_some(const KsSinkDef *sink, const List *dead_letters, Tally *tally,
			MemoryContext call_context)
{
	List *by_outcome[KS_LEFT_OPEN + 1] = {0};
	KsAsOwner saved = ks_as_owner_enter(sink);
	ListCell *cell;

	ks_snapshot_await_commits();
	PushActiveSnapshot(GetLatestSnapshot());
	foreach(cell, dead_letters)
	{
		KsDeadLetter *dead_letter = lfirst(cell);
		const char *reason;
		KsReplayOutcome outcome = ks_replay_dead_letter(sink, dead_letter, &reason);

		CHECK_FOR_INTERRUPTS();
		by_outcome[outcome] = lappend(by_outcome[outcome], dead_letter);
		tally->last_id = dead_letter->replay.dead_letter_id;
		if (tally->counts[outcome]++ == 0 && outcome == KS_LEFT_OPEN)
			tally->first_reason = MemoryContextStrdup(
				call_context,
				psprintf("The first has id " UINT64_FORMAT ": %s.", tally->last_id, reason));
	}
	PopActiveSnapshot();
	ks_as_owner_leave(saved);
	ks_dead_letters_set_status(by_outcome[KS_REPLAYED], "replayed");
	ks_dead_letters_set_status(by_outcome[KS_SUPERSEDED], "superseded");
}

uint64
ks_bad_record_actions_replay(const char *name, KsDeadLetterChoice choice)
{
	KsSinkDef *sink = ks_as_owner_lock_tables(name, InvalidOid);
	KsState *state = ks_state_load(&sink->id);
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink replay", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	Tally tally = {0};
	List *dead_letters;
	KsSlotInfo slot;
	ListCell *cell;
	unsigned long long open;

	choice.sink_id = sink->id;
	choice.error_type = find_error_type(choice.error_type);
	PreventCommandIfReadOnly("replay_dead_letters()");

	/* Without a slot the WAL requests would be lost, and the dead letters closed all the same. */
	if (state == NULL || state->start_snapshot == NULL || ks_identity_problem(state, &slot) != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sink \"%s\" has no replication slot that is ready", sink->name),
						errhint("The view kafka_sink.health says what to do.")));
	foreach(cell, ks_as_owner_tables(sink, InvalidOid))
		ks_as_owner_require_readable(sink, lfirst(cell));
	caller = MemoryContextSwitchTo(context);
	while ((dead_letters = ks_dead_letters_take(&choice, tally.last_id)) != NIL)
	{
		replay_some(sink, dead_letters, &tally, caller);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);

	if (tally.last_id != 0)
		ks_history_add(
			&sink->id, KS_HISTORY_ACTION, "dead letters replayed by %s: %llu sent, %llu superseded",
			GetUserNameFromId(GetUserId(), false), (unsigned long long) tally.counts[KS_REPLAYED],
			(unsigned long long) tally.counts[KS_SUPERSEDED]);
	if ((open = tally.counts[KS_LEFT_OPEN]) > 0)
		ereport(
			WARNING,
			(errmsg_plural("%llu dead letter cannot be replayed, and stays open",
						   "%llu dead letters cannot be replayed, and stay open", open, open),
			 errdetail_internal("%s", tally.first_reason),
			 errhint(
				 "Send what is needed with kafka_sink.emit(), then call kafka_sink.discard_dead_letters().")));
	return tally.counts[KS_REPLAYED];
}

uint64
ks_bad_record_actions_discard(const char *name, KsDeadLetterChoice choice)
{
	KsSinkDef *sink = ks_privileges_part_to_manage(name, NIL);
	unsigned long long count;
	ListCell *cell;

	choice.sink_id = sink->id;
	choice.error_type = find_error_type(choice.error_type);
	PreventCommandIfReadOnly("discard_dead_letters()");
	foreach(cell, ks_dead_letters_tables(&choice))
		ks_repair_note_for_mirror(&sink->id, lfirst_oid(cell), "dead letters were discarded");
	ks_dead_letters_free_superseded(&choice);
	if ((count = ks_dead_letters_discard(&choice)) > 0)
		ks_history_add(&sink->id, KS_HISTORY_ACTION, "dead letters discarded by %s: %llu",
					   GetUserNameFromId(GetUserId(), false), count);
	return count;
}
