/*
 * recovery.c
 *		Reads the sink's last progress record, and decides whether and where the sink goes on.
 *
 * With exactly-once, whether an earlier attempt's last commit landed is never inferred from how it
 * ended.  Fencing settles it one way or the other, and the progress topic then says which.
 *
 * Fencing also cuts off whoever else holds our transactional id, so the topic is read before as
 * well: a copy of this database must give way without harming the original.  A copy has the same
 * identity, so each attempt marks its records with a new token, which it stores first.  The last
 * record then has our token or the one that we found before it.  slot/progress_check.c says what
 * any other means, and fork.c deals with a promotion that has lost some of what was sent.
 *
 * An at-least-once sink reads its record only for those checks.  It resumes from its slot and its
 * stored position, and can do without the record.  It sends nothing before it has Kafka's answer,
 * but in an outage it decodes meanwhile, so that a sink with idle tables keeps no WAL.
 *
 * If an exactly-once sink's progress topic is lost, it is unknown what Kafka has.  Only a sink of
 * mirrors can go on from there, since a repair makes those right again.
 *
 * The same holds if our last transaction is hanging.  Its messages then share the fate of the next
 * transaction that we write to their partition, which may have been aborted already.  But little is
 * in doubt, and going on is what ends it, so any other sink only waits for a person to agree.
 *
 * A Kafka transaction can pass a bad record before its dead letter is in the table.  If the file
 * with the dead letter is gone too, as after a failover, we go back and decode that stretch again.
 * The writer then sends nothing of it, and keeps only the dead letters.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/pg_prng.h"
#include "replication/slot.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/base/stop_point.h"
#include "common/base/unix_time.h"
#include "server/catalog/bad_record.h"
#include "server/slot/identity.h"
#include "server/slot/progress_check.h"
#include "server/slot/snapshot.h"
#include "server/slot/standbys.h"
#include "server/worker/dead_letter_files.h"
#include "server/worker/epoch.h"
#include "server/worker/epoch_queue.h"
#include "server/worker/fork.h"
#include "server/worker/mirrors.h"
#include "server/worker/recovery.h"
#include "server/worker/worker.h"
#include "server/worker/writer_link.h"

/* A primary that is still sending writes another record within this time. */
#define WATCH_MS (KS_RECORD_INTERVAL_MS * 3 / 2)

/* More epochs than a former primary can have begun after its last record. */
#define UNRECORDED_EPOCHS 25000

/* Fail the sink, because changes may be missing from Kafka. */
static void __attribute__((noreturn)) stop_at_gap(const char *problem)
{
	ks_worker_leave(KS_OUTCOME_FAIL, problem, ks_identity_resync_hint(ks_worker.sink));
}

/* Fail the sink for good, because another copy of it has gone on. */
static void __attribute__((noreturn)) give_way(const char *reason)
{
	bool is_rival = ks_progress_check_blames_rival(ks_worker.state, reason);

	ks_worker_begin();
	ks_state_set_superseded(ks_worker.state, reason);
	ks_worker_commit();
	ks_worker_leave(
		KS_OUTCOME_FAIL, reason,
		psprintf(
			"Only one of them can go on.  If that is to be this one, stop the other%s, then run SELECT kafka_sink.resync(%s%s);",
			is_rival ? ", or give this one another transactional.id" : "",
			quote_literal_cstr(ks_worker.sink->name), is_rival ? "" : ", take_over => true"));
}

/* The state with a new token, which succeeds this one. */
static KsState
with_token_after(uint64 found)
{
	KsState next = *ks_worker.state;

	next.inherited_token = found;
	next.token = (Max(KS_TOKEN_ATTEMPT(next.token), KS_TOKEN_ATTEMPT(found)) + 1) << 32 |
				 pg_prng_uint32(&pg_global_prng_state);
	return next;
}

/*
 * Store that the position is no longer kept in Kafka, and have the mirrors repaired for this cause.
 * The sink then goes on as after a crash with at-least-once.  Commits the caller's transaction.
 */
static void
commit_doing_without_progress(const char *cause)
{
	const KsState *state = ks_worker.state;

	/* It takes an inherited token to tell such a sink from one that has never written. */
	KsState next = state->inherited_token == 0 ? with_token_after(state->token) : *state;

	next.exactly_once = false;
	ks_mirrors_note_repair(ks_worker.sink, cause);
	ks_worker_commit_state(&next);
}

/* Go on without the progress topic, or fail the sink until it is resynced. */
static void
survive_lost_progress(void)
{
	ks_worker_begin();
	if (!ks_mirrors_are_all_it_sends(ks_worker.sink))
		stop_at_gap(psprintf("progress topic \"%s\" was deleted or emptied, or is in another Kafka "
							 "cluster, so it is unknown which changes after %X/%X were delivered",
							 ks_worker.state->progress_topic,
							 LSN_FORMAT_ARGS(MyReplicationSlot->data.confirmed_flush)));
	commit_doing_without_progress(
		"the sink's progress topic was lost, and changes may be sent twice");
}

/* Go on from a hanging transaction, or fail the sink until it is resumed. */
static void
survive_hanging_transaction(void)
{
	const char *problem =
		"Kafka has left the sink's last transaction hanging, so consumers may miss its messages or get them twice";
	const char *hint = psprintf(
		"To accept that and go on, run SELECT kafka_sink.resume_sink(%s); The transaction then ends in each partition with the sink's next message there.",
		quote_literal_cstr(ks_worker.sink->name));
	bool can_go_on;

	ks_worker_begin();
	can_go_on = ks_mirrors_are_all_it_sends(ks_worker.sink);

	/* In the same transaction, or a crash would let the sink go on unasked. */
	if (!can_go_on)
		ks_worker_store_failure(problem, hint);
	commit_doing_without_progress(
		"Kafka left one of the sink's transactions hanging, and changes may be sent twice");
	if (!can_go_on)
		ks_worker_leave(KS_OUTCOME_FAIL, problem, hint);
}

/*
 * Judge the answer to READ_PROGRESS, and fail the sink if it has to give way.
 *
 * Before fencing, an open transaction can hide the latest records.  So then only what is there can
 * count against us, and not what is missing.
 */
static KsProgress
judge(KsBytes answer, bool fenced, KsProgressReply *reply)
{
	const KsState *state = ks_worker.state;
	KsProgress progress;

	if (!ks_decode_progress_reply(answer, reply))
		ks_worker_leave(KS_OUTCOME_RETRY, "the writer sent an invalid progress reply", NULL);
	progress = ks_progress_check_judge(state, reply, MyReplicationSlot->data.confirmed_flush,
									   fenced && state->exactly_once);
	if (progress.superseded != NULL)
		give_way(progress.superseded);
	if (state->exactly_once &&
		(!reply->topic_exists || (fenced && progress.verdict == KS_PROGRESS_NONE)))
		survive_lost_progress();
	return progress;
}

static KsBytes
ask(void)
{
	return ks_writer_link_request(KS_MSG_READ_PROGRESS, KS_MSG_PROGRESS);
}

static int64
ms_since_promotion(void)
{
	return ks_to_unix_us(GetCurrentTimestamp()) / 1000 - ks_standbys_promoted_unix_ms();
}

/*
 * Judge the first answer.  After a promotion, find out whether the former primary has stopped.
 *
 * One that goes on may not have written its next record yet, and its clock may be behind ours, so
 * give it the time to write one.  If it turns out to have outlived the promotion, watch until it
 * has had the time to stop, and as long again for a record to show that it has not.
 */
static KsProgress
judge_and_watch(KsBytes answer, KsProgressReply *reply)
{
	KsProgress last = judge(answer, false, reply);
	int64 read_ms; /* this and the next count from the promotion */
	int64 until_ms;

	if (!ks_fork_follows_promotion(&last) || ks_worker.state->timeline == GetWALInsertionTimeLine())
		return last;
	read_ms = Max(ms_since_promotion(), 0);
	until_ms =
		Max((last.is_news ? read_ms : 0) + WATCH_MS, last.is_late ? 2 * KS_PRIMARY_OVERLAP_MS : 0);
	while (read_ms < until_ms)
	{
		int64 written_ms = last.written_ms;
		int64 pause_ms = Min(until_ms - read_ms, WATCH_MS);
		TimestampTz now = GetCurrentTimestamp();

		for (TimestampTz end = TimestampTzPlusMilliseconds(now, pause_ms); now < end;)
			now = ks_writer_link_wait(TimestampDifferenceMilliseconds(now, end));
		last = judge(ask(), false, reply);
		if (last.is_news && last.written_ms != written_ms)
		{
			if (read_ms > KS_PRIMARY_OVERLAP_MS)
			{
				ks_progress_check_blame_live_primary(&last);
				give_way(last.superseded);
			}
			until_ms = INT64CONST(2) * KS_PRIMARY_OVERLAP_MS;
		}
		read_ms = Max(ms_since_promotion(), read_ms + pause_ms);
	}
	return last;
}

/* Did this server give the sink its identity since it started, and has no worker run for it yet? */
static bool
is_brand_new(const KsState *state)
{
	return state->token == 0 && state->timeline == GetWALInsertionTimeLine() &&
		   ks_snapshot_from_bytea(state->start_snapshot)->taken_at > PgStartTime;
}

/* Store the state, and wait until a failover would keep it. */
static void
save_state_everywhere(void)
{
	ks_worker_save_state();
	ks_writer_link_await_standby();
}

/* The state's position, or the slot's where that is further. */
static KsPosition
resume_position(void)
{
	KsPosition resume = ks_worker.state->position;
	XLogRecPtr confirmed_lsn = MyReplicationSlot->data.confirmed_flush;

	/* After a crash the slot may be further on than the stored position. */
	if (confirmed_lsn > resume.commit_lsn)
	{
		resume.commit_lsn = confirmed_lsn;
		resume.commit_ordinal = 0;
	}
	return resume;
}

/*
 * Move the state's position up to the last record's.  The stream's part and the scans' each move
 * only if the database has their last dead letter.  The marks that remain in the record are those
 * of dead letters that are still missing.
 */
static void
adopt(KsProgressRecord *last)
{
	KsState *state = ks_worker.state;
	KsPosition resume = resume_position();
	KsChangeId found[KS_PROGRESS_MARKS] = {0};

	if (ks_position_precedes(&last->position, &state->position))
		stop_at_gap(psprintf("progress topic \"%s\" has lost its latest records, so Kafka may "
							 "have lost changes after %X/%X too",
							 state->progress_topic, LSN_FORMAT_ARGS(last->position.commit_lsn)));

	/* Notes are saved with the position, so that of a later split was lost with its worker. */
	if (state->exactly_once && !ks_position_covers(&state->position, last->marks[KS_LAST_SPLIT]))
		ks_epoch_queue_note_split(last->marks[KS_LAST_SPLIT]);
	last->marks[KS_LAST_SPLIT] = (KsChangeId){0};

	ks_dead_letter_files_recover(&last->position, found);
	for (int of_scans = 0; of_scans <= 1; of_scans++)
	{
		KsProgressMark mark = ks_dead_letter_mark(of_scans);

		if (!ks_position_covers(&resume, last->marks[mark]) &&
			ks_change_id_compare(found[mark], last->marks[mark]) < 0)
			continue;
		ks_position_copy_part(&state->position, &last->position, of_scans);
		last->marks[mark] = (KsChangeId){0};
	}

	/* The writer may have ended epochs of which its worker never heard. */
	state->next_epoch = Max(state->next_epoch, last->epoch + 1);
}

/* Returns the last progress record, which no earlier producer can add to any more. */
static KsProgress
fence(KsProgressReply *reply)
{
	/* A sink with a token may have a topic to clean up, and the fence creates that. */
	if (ks_worker.state->token == 0)
		*ks_worker.state = with_token_after(0);

	/* A primary that its synchronous standby has left must not fence the new one. */
	save_state_everywhere();

	ks_stop_point("worker-before-fence");
	ks_writer_link_request(KS_MSG_FENCE, KS_MSG_DONE);
	return judge(ask(), true, reply);
}

/*
 * Take a new token if a record has the old one, or is a former primary's.  Otherwise one with the
 * old token may yet land, and that must stay acceptable.
 */
static void
take_token(const KsProgress *progress)
{
	KsState *state = ks_worker.state;
	uint64 found = progress->record.token;
	KsState next;

	if (ks_fork_follows_promotion(progress) ? ks_progress_check_has_succeeded(state, found)
											: found != state->token)
		return;
	next = with_token_after(found);
	if (progress->verdict == KS_PROGRESS_FORK)
		ks_fork_announce(progress, &next);
	else
		*state = next;
}

/*
 * Move the state's position to where the sink resumes.  Returns what our first record is to say:
 * the position up to which Kafka has the messages, its marks, and the WAL that it depends on.
 */
static KsProgressRecord
find_position(KsProgress *progress, bool is_hanging)
{
	KsState *state = ks_worker.state;
	KsProgressRecord *last = &progress->record;
	bool is_new_timeline = state->timeline != GetWALInsertionTimeLine();
	KsPosition resume;

	if (progress->is_news)
		state->next_epoch = Max(state->next_epoch, last->epoch + UNRECORDED_EPOCHS);
	if (progress->verdict == KS_PROGRESS_FORK && (state->exactly_once || is_new_timeline))
	{
		ks_fork_accept(progress);

		/* Without transactions, a record can be behind the stored position. */
		if (!state->exactly_once)
			ks_position_advance(&last->position, &state->position);
	}
	else if (progress->verdict == KS_PROGRESS_FORK)
		*last = (KsProgressRecord){.position = state->position};
	else if (is_new_timeline && state->timeline != 0 &&
			 (state->progress_problem != NULL || progress->verdict == KS_PROGRESS_NONE))
		ks_fork_suspect();

	/* A hanging record may have been aborted, so its position is in doubt. */
	if (state->exactly_once || (progress->verdict == KS_PROGRESS_FORK && !is_hanging))
	{
		adopt(last);
		return *last;
	}
	resume = resume_position();
	ks_dead_letter_files_recover(&resume, NULL);
	return (KsProgressRecord){.position = state->position,
							  .needed_lsn = last->needed_lsn,
							  .scan_needed_lsn = last->scan_needed_lsn};
}

/* Tell the writer what earlier ones found out about the bad records that are still ahead. */
static void
send_bad_records(void)
{
	KsPosition resume = resume_position();
	KsBuffer payload;
	ListCell *cell;

	ks_worker_begin();
	ks_buffer_init(&payload);
	foreach(cell, ks_bad_records_load(&ks_worker.sink->id, &resume))
	{
		payload.length = 0;
		ks_encode_bad_record(&payload, lfirst(cell));
		ks_writer_link_send(KS_MSG_BAD_RECORD, ks_buffer_bytes(&payload), KS_NO_DEADLINE);
	}
	ks_worker_commit();
}

/*
 * May an at-least-once sink decode before Kafka has answered?  Not after a promotion, until the
 * slot has been found sound on this timeline.  Nor twice in a row if the answer came, or a cluster
 * that is always slow to answer would never be used.
 */
static bool
may_decode_unchecked(void)
{
	TimeLineID timeline = ks_worker.state->timeline;
	bool has_heard_kafka = ks_worker.entry->has_heard_kafka;

	ks_worker.entry->has_heard_kafka = false;
	return !has_heard_kafka && (timeline == 0 || timeline == GetWALInsertionTimeLine());
}

/*
 * Start the feed for an attempt that sends nothing.  The slot will no longer show which commits are
 * our own past, so store that first.
 */
static void
start_unchecked(void)
{
	KsState *state = ks_worker.state;

	if (state->sent_limit == InvalidXLogRecPtr)
		state->sent_limit = ks_worker.entry->sent_limit;
	ks_epoch_queue_reserve_numbers();
	save_state_everywhere();
	ks_worker.feed.delivered = state->position;
	ks_epoch_start(&(KsProgressRecord){0});
}

void
ks_recovery_run(void)
{
	KsState *state = ks_worker.state;
	KsProgressReply reply = {0};
	KsProgress progress = {.verdict = KS_PROGRESS_NONE};
	KsProgressRecord model;

	/* After a change of guarantee, the position is still where the old one kept it. */
	bool fences = state->exactly_once || ks_worker.exactly_once;

	KS_ASSERT(MyReplicationSlot != NULL && state->start_snapshot != NULL);
	if (ks_identity_is_superseded(state))
		give_way(state->superseded);

	ks_writer_link_open(fences ? KS_EXACTLY_ONCE : KS_AT_LEAST_ONCE);
	if (fences || !is_brand_new(state))
	{
		KsBytes answer;

		if (fences || !may_decode_unchecked())
			answer = ask();
		else if (!ks_writer_link_try_read_progress(&answer))
		{
			start_unchecked();
			return;
		}
		progress = judge_and_watch(answer, &reply);
	}
	if (fences)
		progress = fence(&reply);
	take_token(&progress);
	if (reply.is_hanging && state->exactly_once)
		survive_hanging_transaction();
	if (reply.is_contested)
	{
		ks_worker_begin();
		ks_mirrors_note_repair(ks_worker.sink, KS_OTHER_WRITER_CAUSE);
		ks_worker_commit_state(state);
	}
	if (fences && !ks_worker.exactly_once)
		ks_writer_link_open(KS_AT_LEAST_ONCE);
	model = find_position(&progress, reply.is_hanging);
	state->exactly_once &= ks_worker.exactly_once;

	/* Stored before the slot moves, which may then pass the end of the timeline before. */
	state->timeline = GetWALInsertionTimeLine();
	state->sent_limit = InvalidXLogRecPtr;
	ks_worker.has_recovered = true;
	ks_epoch_queue_reserve_numbers();
	save_state_everywhere();

	/* We resume where Kafka is, or before that for missing dead letters, but never after it. */
	KS_ASSERT(!ks_position_precedes(&model.position, &state->position) && state->token != 0);
	model.system_identifier = state->system_identifier;
	model.database_oid = state->database_oid;
	strlcpy(model.slot_name, state->slot_name, sizeof(model.slot_name));
	model.timeline = state->timeline;
	model.token = state->token;
	ks_worker.feed.delivered = model.position;
	ks_epoch_start(&model);

	/*
	 * A copy of this database must find our token even if we never send a row; an at-least-once
	 * writer sees to that by itself.  And only once there is a record may the state say that the
	 * position is kept in Kafka.
	 */
	if (ks_worker.exactly_once)
	{
		ks_epoch_commit_barrier();
		if (!state->exactly_once)
		{
			state->exactly_once = true;
			save_state_everywhere();
		}
	}
	send_bad_records();
}
