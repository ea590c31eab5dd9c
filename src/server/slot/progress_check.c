/*
 * progress_check.c
 *		Judges progress records by their identity, their timeline, their token and their position.
 *
 * The identity tells this sink from other sinks.  A standby and a disk snapshot have the same one.
 *
 * On our own timeline only we may have written, so a token that we do not know, or a commit that is
 * not in our WAL, shows another copy of the database.  So does any later timeline.
 *
 * The exception is a "twin": a standby that was promoted before us, and of which we never heard, so
 * that both timelines have the same number.  Its records date from before our promotion.
 *
 * A record from an earlier timeline is a former primary's.  Its token may never have reached us, so
 * all that counts is whether we have the WAL on which its messages depend.  But a standby can also
 * be promoted to serve as a copy, while its primary goes on.  That shows in a record that was
 * written well after the promotion: clocks disagree, and a primary that is cut off takes a moment
 * to stop.  The record must also be news to us, so that no clock can stop a sink after a
 * switchover.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "server/slot/progress_check.h"
#include "server/slot/standbys.h"
#include "server/slot/wal.h"

bool
ks_progress_check_has_succeeded(const KsState *state, uint64 token)
{
	return token == state->inherited_token ||
		   KS_TOKEN_ATTEMPT(token) < KS_TOKEN_ATTEMPT(state->inherited_token);
}

/* The slot's name is random, and the sink keeps it when pg_upgrade takes it to another cluster. */
static bool
has_identity_of(const KsProgressRecord *record, const KsState *state)
{
	return record->database_oid == state->database_oid &&
		   strcmp(record->slot_name, state->slot_name) == 0;
}

static bool
has_known_token(const KsProgressRecord *record, const KsState *state, bool is_last)
{
	return record->token == state->token || record->token == state->inherited_token ||
		   (!is_last && ks_progress_check_has_succeeded(state, record->token));
}

/* For a record of our own timeline: is its position one that this database has been at? */
static bool
is_in_history(const KsProgressRecord *record, const KsState *state, XLogRecPtr slot_lsn)
{
	const KsPosition *position = &record->position;
	XLogRecPtr limit =
		state->sent_limit != InvalidXLogRecPtr ? state->sent_limit : GetFlushRecPtr(NULL);

	if (ks_progress_record_needed_lsn(record) > limit)
		return false;

	/* Up to that limit, the slot only moves after this check, so all before it is our past. */
	return position->commit_lsn < slot_lsn || position->commit_crc == 0 ||
		   ks_wal_has_record(position->commit_lsn, position->commit_crc);
}

static const char *
describe_takeover(const KsState *state)
{
	return psprintf("another writer has taken over transactional id \"%s\": the same sink in "
					"another copy of this database",
					state->transactional_id);
}

static const char *
describe_rival(const KsState *state)
{
	return psprintf(
		"another writer has taken over transactional id \"%s\": a second sink with that id",
		state->transactional_id);
}

bool
ks_progress_check_blames_rival(const KsState *state, const char *superseded)
{
	return strcmp(superseded, describe_rival(state)) == 0;
}

/* Across pg_upgrade, timelines mean nothing.  But the old cluster had delivered all that it had. */
static void
judge_other_cluster(KsProgress *progress, const KsState *state, bool is_last)
{
	if (!has_known_token(&progress->record, state, is_last))
		progress->superseded =
			"another writer has taken over: the same sink in another cluster, as after pg_upgrade";
	progress->verdict = progress->superseded != NULL ? KS_PROGRESS_COPY : KS_PROGRESS_OURS;
	progress->record.timeline = GetWALInsertionTimeLine();
}

void
ks_progress_check_blame_live_primary(KsProgress *progress)
{
	progress->verdict = KS_PROGRESS_COPY;
	progress->superseded =
		psprintf("this server is a copy: it was promoted, but the sink has gone on writing to "
				 "Kafka from the primary of timeline %u",
				 progress->record.timeline);
}

static void
judge_earlier_timeline(KsProgress *progress, const KsState *state)
{
	const KsProgressRecord *record = &progress->record;
	bool is_fork;

	progress->switch_lsn = ks_wal_timeline_end(record->timeline);
	is_fork = progress->switch_lsn == InvalidXLogRecPtr ||
			  ks_progress_record_needed_lsn(record) > progress->switch_lsn;
	progress->verdict = is_fork ? KS_PROGRESS_FORK : KS_PROGRESS_FORMER_PRIMARY;
	progress->is_news = is_fork || !has_known_token(record, state, false);

	/* Once the sink has run on this timeline, it is the former primary that has to give way. */
	if (progress->is_news && state->timeline != GetWALInsertionTimeLine())
	{
		int64 late_ms = progress->written_ms - ks_standbys_promoted_unix_ms();

		progress->is_late = late_ms > 0;
		if (late_ms > KS_PRIMARY_OVERLAP_MS)
			ks_progress_check_blame_live_primary(progress);
	}
}

/*
 * Is the record a twin's?  Either the sink has yet to run on this timeline, or it has gone on from
 * that record and has yet to write its own.
 */
static bool
is_from_twin(const KsProgress *progress, const KsState *state, XLogRecPtr slot_lsn)
{
	const KsProgressRecord *record = &progress->record;

	if (record->timeline != GetWALInsertionTimeLine() || record->timeline == 1 ||
		state->timeline == 0)
		return false;
	if (state->timeline == record->timeline &&
		(record->token != state->inherited_token || is_in_history(record, state, slot_lsn)))
		return false;
	return progress->written_ms < ks_standbys_promoted_unix_ms();
}

/* Why a record that is not from an earlier timeline cannot be ours, or NULL if it is. */
static const char *
find_sign_of_copy(const KsProgressRecord *record, const KsState *state, XLogRecPtr slot_lsn,
				  bool is_last)
{
	if (record->timeline > GetWALInsertionTimeLine())
		return psprintf("another writer has taken over: the same sink on a server that was "
						"promoted to timeline %u, while this one is on timeline %u",
						record->timeline, GetWALInsertionTimeLine());
	if (!is_in_history(record, state, slot_lsn))
		return psprintf("Kafka has changes, up to %X/%X, that this database does not: "
						"it was rewound, or restored from a disk snapshot",
						LSN_FORMAT_ARGS(ks_progress_record_needed_lsn(record)));
	return has_known_token(record, state, is_last) ? NULL : describe_takeover(state);
}

KsProgress
ks_progress_check_judge(const KsState *state, const KsProgressReply *reply, XLogRecPtr slot_lsn,
						bool is_last)
{
	KsProgress progress = {.verdict = KS_PROGRESS_NONE, .written_ms = reply->written_ms};

	if (reply->progress.data == NULL)
		return progress;
	if (!ks_decode_progress_record(reply->progress, &progress.record) ||
		!has_identity_of(&progress.record, state))
	{
		/* A sink that has only just got its identity takes the transactional id over. */
		bool has_written = state->exactly_once || state->inherited_token != 0;

		return (KsProgress){.verdict = KS_PROGRESS_OTHER_SINK,
							.superseded = has_written ? describe_rival(state) : NULL};
	}
	if (progress.record.system_identifier != state->system_identifier)
		judge_other_cluster(&progress, state, is_last);
	else if (progress.record.timeline < GetWALInsertionTimeLine())
		judge_earlier_timeline(&progress, state);
	else if (is_from_twin(&progress, state, slot_lsn))
	{
		progress.verdict = KS_PROGRESS_FORK;
		progress.is_news = true;
	}
	else
	{
		progress.superseded = find_sign_of_copy(&progress.record, state, slot_lsn, is_last);
		progress.verdict = progress.superseded != NULL ? KS_PROGRESS_COPY : KS_PROGRESS_OURS;
	}
	return progress;
}

char *
ks_progress_check_describe_lack(const char *cause)
{
	return psprintf("the sink cannot detect that it runs in a copy of this database, or that a "
					"promoted standby lacks rows that Kafka has: %s",
					cause);
}
