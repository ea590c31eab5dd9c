/*
 * copy_check.c
 *		Tells a copy from an original that has lost its slot, and finds what the two share.
 *
 * A copy begins with the original's definition.  So until its first change, the original's
 * destination is its own, and that first change remembers it.  This needs nothing in a dump, and
 * works for a dump of any version.
 *
 * A disk snapshot does not know what it is, so a change of any sink that is not running remembers
 * the destination.  A worker forgets it again once Kafka has confirmed that it is the original's.
 * A copy may thus inherit a destination that its original has left.  To tell that from one that
 * the copy has remembered itself, each is stored with its occasion: the database, and unless that
 * is known to be a copy, the time at which its server started.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "server/catalog/access.h"
#include "server/catalog/destination.h"
#include "server/control/copy_check.h"
#include "server/ipc/request.h"
#include "server/shmem/sinks.h"
#include "server/slot/home_marker.h"
#include "server/slot/identity.h"
#include "server/slot/progress_check.h"

#define KAFKA_TIMEOUT_MS 3000

/*
 * The sentence for a sink that has to give way.  NULL if that is only to another sink with its
 * transactional id.  On a disk snapshot, that sink is likely the original after a resync().
 */
static const char *
explain_superseded(const KsState *state, const char *superseded)
{
	if (ks_progress_check_blames_rival(state, superseded) &&
		!ks_home_marker_read(state->slot_name).has_moved)
		return NULL;
	return psprintf("Its progress topic shows that %s.", superseded);
}

/* Why the sink is known to be a copy, as a sentence; NULL if it is not. */
static const char *
known_reason(const KsState *state)
{
	KsSlotInfo slot;

	if (state == NULL)
		return "It was restored from a dump.";
	if (state->database_oid != MyDatabaseId)
		return "It was created in another database.";
	if (state->system_identifier != GetSystemIdentifier())
		return state->is_suspended ? NULL : "It was created in another cluster.";
	if (!ks_identity_is_original(state, &slot) && !ks_home_marker_read(state->slot_name).exists)
		return "This server has no trace of its replication slot, as in a restored backup or on a promoted standby.";
	return ks_identity_is_superseded(state) ? explain_superseded(state, state->superseded) : NULL;
}

bool
ks_copy_check_is_copy(const KsState *state)
{
	return !RecoveryInProgress() && known_reason(state) != NULL;
}

/* Is its worker past recovery, and so the one that writes to Kafka? */
static bool
is_running(const KsState *state)
{
	const KsEntry *entry;
	bool running;

	if (ks_shmem == NULL || state == NULL)
		return false;
	LWLockAcquire(ks_shmem->lock, LW_SHARED);
	entry = ks_sinks_find(state->slot_name);
	running =
		entry != NULL && entry->database == MyDatabaseId && entry->status.worker_pid != 0 &&
		(entry->status.state == KS_STATE_STREAMING || entry->status.state == KS_STATE_SNAPSHOTTING);
	LWLockRelease(ks_shmem->lock);
	return running;
}

static char *
occasion(bool in_known_copy)
{
	char *database = psprintf(UINT64_FORMAT "/%u", GetSystemIdentifier(), MyDatabaseId);

	return in_known_copy ? database : psprintf("%s/" INT64_FORMAT, database, PgStartTime);
}

static bool
was_changed_here(const KsSinkDef *sink)
{
	return ks_destination_is_remembered(
		&sink->id, &(KsNameList){(char *[]){occasion(true), occasion(false)}, 2});
}

void
ks_copy_check_before_change(const KsSinkDef *sink)
{
	const KsState *state = ks_state_load(&sink->id);

	if (!is_running(state) && !was_changed_here(sink))
		ks_destination_remember(sink, occasion(ks_copy_check_is_copy(state)));
}

char *
ks_copy_check_shared(const KsSinkDef *sink)
{
	return ks_destination_shared(sink, !was_changed_here(sink));
}

/* The verdict on the sink's last progress record, as a worker would come to it. */
static KsProgress
ask_kafka(const KsSinkDef *sink, const KsState *state)
{
	KsOptionList options = ks_identity_writer_options(sink, state, KS_EXACTLY_ONCE);
	KsRequest *request = ks_request_begin(sink->name, &options);
	KsProgress progress = {.verdict = KS_PROGRESS_NONE};
	KsProgressReply reply;
	KsBytes payload;
	KsSlotInfo slot;

	ks_request_send(request, KS_MSG_READ_PROGRESS, KS_NO_PAYLOAD);
	if (ks_request_poll(request, KS_MSG_PROGRESS, KAFKA_TIMEOUT_MS) &&
		ks_request_next(request, KS_MSG_PROGRESS, &payload) &&
		ks_decode_progress_reply(payload, &reply))
	{
		/* A slot that is lost has no WAL left in which to look for the record's commit. */
		XLogRecPtr slot_lsn =
			ks_identity_problem(state, &slot) == NULL && state->start_snapshot != NULL
				? slot.confirmed_lsn
				: PG_UINT64_MAX;

		/* A worker may have started meanwhile, and it stores its token before it writes. */
		if ((state = ks_state_load(&sink->id)) != NULL)
			progress = ks_progress_check_judge(state, &reply, slot_lsn, false);
	}
	ks_request_abandon(request);
	return progress;
}

/*
 * To resync() is how one releases the WAL while Kafka is down, so silence cannot be a reason to
 * refuse.  It is one only together with a data directory that has moved since the sink last ran.
 */
const char *
ks_copy_check_examine(const KsSinkDef *sink)
{
	const KsState *state = ks_state_load(&sink->id);
	const char *reason = known_reason(state);
	KsProgress progress;

	if (reason != NULL || is_running(state) || ks_copy_check_shared(sink) == NULL)
		return reason;
	progress = ask_kafka(sink, state);
	if (progress.superseded != NULL)
		return explain_superseded(state, progress.superseded);
	if (progress.is_late)
		return "This server was promoted, and its former primary has written to Kafka since.";
	if ((progress.verdict == KS_PROGRESS_NONE || progress.verdict == KS_PROGRESS_OTHER_SINK) &&
		ks_home_marker_read(state->slot_name).has_moved)
		return "It last ran on another host or in another data directory, and Kafka has not confirmed that it is the original.";
	return NULL;
}

static char *
ways_out(const KsSinkDef *sink)
{
	const char *name = quote_literal_cstr(sink->name);

	return psprintf(
		"%sTo run this copy beside the original, first give it other brokers or topics with "
		"kafka_sink.alter_sink() or ALTER SERVER; \"topics.allowed\" limits those that emit() and "
		"rows choose. If the original has stopped for good, run SELECT kafka_sink.resync(%s, "
		"take_over => true); Or drop the copy: SELECT kafka_sink.drop_sink(%s);",
		ks_catalog_has_old_storage() ? "Begin with ALTER EXTENSION kafka_sink UPDATE; " : "", name,
		name);
}

void
ks_copy_check_refuse(const KsSinkDef *sink, const char *reason)
{
	const char *shared = ks_copy_check_shared(sink);

	if (shared != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sink \"%s\" is a copy, and would write where the original does",
							   sink->name),
						errdetail("%s It shares %s with the original.", reason, shared),
						errhint("%s", ways_out(sink))));
}

const char *
ks_copy_check_hint(const KsSinkDef *sink, const KsState *state, const char *usual)
{
	bool may_be_refused =
		ks_copy_check_is_copy(state) ||
		(state != NULL && usual != NULL && strstr(usual, "kafka_sink.resync(") != NULL &&
		 !RecoveryInProgress() && ks_home_marker_read(state->slot_name).has_moved);
	const char *shared = may_be_refused ? ks_copy_check_shared(sink) : NULL;

	/* A hint that the worker has stored is from before the sink was pointed elsewhere. */
	if (may_be_refused && shared == NULL && ks_identity_is_superseded(state))
		return ks_identity_resync_hint(sink);
	return shared != NULL ? psprintf("It shares %s with the original. %s", shared, ways_out(sink))
						  : usual;
}
