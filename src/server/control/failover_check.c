/*
 * failover_check.c
 *		Puts what the standbys have reported into words.
 *
 * Nobody knows which standby will be promoted, so a sink is ready only if all of them are.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "server/base/server_error.h"
#include "server/base/settings.h"
#include "server/control/failover_check.h"
#include "server/shmem/standby_reports.h"
#include "server/slot/identity.h"
#include "server/slot/wal.h"

typedef struct Words
{
	const char *problem; /* follows the standby's name */
	const char *hint;
} Words;

#define AS_ON_PRIMARY(setting) "Give it the primary's " setting ", and restart it."
#define UNTIL_DELIVERED "That ends once the sink has delivered up to the WAL that the standby has."

static const Words words[] = {
	[KS_STANDBY_WELL] = {"has yet to replay the creation of the sink's slot",
						 "That ends once it has caught up."},
	[KS_STANDBY_WAL_LEVEL] = {"does not have wal_level = logical", AS_ON_PRIMARY("wal_level")},
	[KS_STANDBY_FEW_SLOTS] = {"has too few free replication slots",
							  "It needs one for each sink and one more. Raise its "
							  "max_replication_slots, and restart it."},
	[KS_STANDBY_FEW_SINKS] = {"allows fewer sinks than there are",
							  AS_ON_PRIMARY("kafka_sink.max_sinks")},
	[KS_STANDBY_PLUGIN] = {"lacks kafka_sink in " KS_PLUGINS_SETTING,
						   "Add it there, and reload its configuration."},
	[KS_STANDBY_DISABLED] = {"has kafka_sink.enabled off",
							 "It keeps the sink's place, but starts no sink until that is on."},
	[KS_STANDBY_HAS_TARGET] = {"is being restored to a recovery target, and so is a copy",
							   "Remove the target and restart it, if it is meant to take over."},
	[KS_STANDBY_LACKS_WAL] = {"lacks older WAL that a sink still needs", UNTIL_DELIVERED},
	[KS_STANDBY_WAL_LIMIT] = {"may not keep a sink's WAL, because of its max_slot_wal_keep_size",
							  UNTIL_DELIVERED},
	[KS_STANDBY_DISK] = {"has no room on its disk for a sink's WAL", UNTIL_DELIVERED},
};

static const Words unreported = {
	"has not said that it keeps the sinks' places",
	"If that lasts, see that it has kafka_sink in shared_preload_libraries and hot_standby on, and "
	"that max_wal_senders here leaves one free."};

static const Words unknown = {"cannot keep the sink's place",
							  "See the view health on that standby."};

static const Words *
words_for(const KsStandbyAnswer *answer)
{
	if (!answer->has_reported)
		return &unreported;
	return (uint32) answer->problem < lengthof(words) ? &words[answer->problem] : &unknown;
}

static char *
problem_of(const KsStandbyAnswer *answer)
{
	return answer->name != NULL
			   ? psprintf("standby \"%s\" %s", answer->name, words_for(answer)->problem)
			   : psprintf("this standby %s", words_for(answer)->problem);
}

static bool
has_place(const KsState *state)
{
	KsSlotInfo slot;

	if (RecoveryInProgress())
		return state != NULL && state->system_identifier == GetSystemIdentifier() &&
			   state->database_oid == MyDatabaseId;
	return ks_identity_problem(state, &slot) == NULL &&
		   !ks_wal_is_past_slot_limit(slot.restart_lsn);
}

KsFailoverCheck
ks_failover_check(const KsState *state)
{
	List *answers = ks_standby_reports_ask(state != NULL ? state->slot_name : "");
	KsFailoverCheck check = {.standbys = list_length(answers)};
	ListCell *cell;

	if (!has_place(state))
	{
		check.problem = "the sink has no place for a standby to keep";
		check.hint = "See its problem and hint.";
	}
	else if (answers == NIL)
	{
		check.problem = RecoveryInProgress() ? "kafka_sink is not in shared_preload_libraries"
											 : "no standby is streaming from this server";
	}
	foreach(cell, answers)
	{
		const KsStandbyAnswer *answer = lfirst(cell);

		if (answer->keeps_slot || check.problem != NULL)
			continue;
		check.problem = problem_of(answer);
		check.hint = words_for(answer)->hint;
	}
	return check;
}

List *
ks_failover_check_standbys(void)
{
	List *warnings = NIL;
	ListCell *cell;

	foreach(cell, ks_standby_reports_ask(""))
	{
		const KsStandbyAnswer *answer = lfirst(cell);

		if (!answer->has_reported || answer->problem != KS_STANDBY_WELL)
			warnings =
				lappend(warnings, ks_error_make(ERRCODE_WARNING, "failover", problem_of(answer),
												NULL, words_for(answer)->hint));
	}
	return warnings;
}
