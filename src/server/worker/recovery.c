/*
 * recovery.c
 *		Fences earlier producers and reads the position back from Kafka.
 *
 * Whether the last commit of an earlier attempt landed is never inferred from how that attempt
 * ended.  Fencing settles it one way or the other, and the progress topic then says which.
 *
 * Fencing also cuts off whoever else holds our transactional id, so the topic is read before as
 * well: a copy of this database must give way without harming the original.  A copy has the same
 * identity, so each attempt marks its records with a new token, which it stores first.  The last
 * record then has our token or the one that we found before it.  Any other means that another
 * sink, or a copy of this database, wrote it.
 *
 * If the progress topic is lost, it is unknown what Kafka has.  Only a sink of mirrors can go on
 * from there, since a repair makes those right again.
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

#include "common/base/stop_point.h"
#include "server/catalog/bad_record.h"
#include "server/catalog/repair.h"
#include "server/slot/identity.h"
#include "server/slot/progress_check.h"
#include "server/worker/dead_letter_files.h"
#include "server/worker/epoch.h"
#include "server/worker/epoch_queue.h"
#include "server/worker/recovery.h"
#include "server/worker/worker.h"
#include "server/worker/writer_link.h"

/* Fail the sink, because changes may be missing from Kafka. */
static void __attribute__((noreturn)) stop_at_gap(const char *problem)
{
	ks_worker_leave(KS_OUTCOME_FAIL, problem, ks_identity_resync_hint(ks_worker.sink));
}

/* Fail the sink for good, because another copy of it has gone on. */
static void __attribute__((noreturn)) give_way(const char *reason)
{
	ks_worker_begin();
	ks_state_set_superseded(ks_worker.state, reason);
	ks_worker_commit();
	ks_worker_leave(
		KS_OUTCOME_FAIL, reason,
		psprintf(
			"Only one of them can go on.  If that is to be this one, stop the other, then run SELECT kafka_sink.resync(%s, take_over => true);",
			quote_literal_cstr(ks_worker.sink->name)));
}

static bool
has_only_mirrors(const KsSinkDef *sink)
{
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		if (!ks_definition_is_mirror(lfirst(cell)))
			return false;
	}
	return sink->tables != NIL && ks_state_chosen_topics(&sink->id) == NIL;
}

/*
 * Store that the position is no longer kept in Kafka, and have the mirrors repaired for this cause.
 * The sink then goes on as after a crash with at-least-once.  Commits the caller's transaction.
 */
static void
commit_doing_without_progress(const char *cause)
{
	KsState started = *ks_worker.state;
	ListCell *cell;

	started.exactly_once = false;
	if (!ks_state_save(&started))
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	foreach(cell, ks_worker.sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (ks_definition_is_mirror(table))
			ks_repair_note(&started.sink_id, table->relid, cause);
	}
	ks_worker_commit();
	*ks_worker.state = started;
}

/* Go on without the progress topic, or fail the sink until it is resynced. */
static void
survive_lost_progress(void)
{
	ks_worker_begin();
	if (!has_only_mirrors(ks_worker.sink))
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
	can_go_on = has_only_mirrors(ks_worker.sink);

	/* In the same transaction, or a crash would let the sink go on unasked. */
	if (!can_go_on)
		ks_state_set_failure(ks_worker.state, problem, hint);
	commit_doing_without_progress(
		"Kafka left one of the sink's transactions hanging, and changes may be sent twice");
	if (!can_go_on)
		ks_worker_leave(KS_OUTCOME_FAIL, problem, hint);
}

/*
 * Read the last progress record; all zeros unless it is ours.  If we have written any, fail the
 * sink unless it can go on from that one.
 *
 * Before fencing, an open transaction can hide the latest records.  So then only what is there can
 * count against us, and not what is missing.
 */
static KsProgress
read_progress(bool fenced)
{
	const KsState *state = ks_worker.state;
	KsProgressReply reply;
	KsProgress progress;

	if (!ks_decode_progress_reply(ks_writer_link_request(KS_MSG_READ_PROGRESS, KS_MSG_PROGRESS),
								  &reply))
		ks_worker_leave(KS_OUTCOME_RETRY, "the writer sent an invalid progress reply", NULL);
	progress = ks_progress_check_judge(state, &reply, MyReplicationSlot->data.confirmed_flush,
									   fenced && state->exactly_once);
	if (progress.superseded != NULL)
		give_way(progress.superseded);
	if (!state->exactly_once)
		return progress;

	if (!reply.topic_exists || (fenced && reply.progress.data == NULL))
		survive_lost_progress();
	if (reply.progress.data == NULL)
		return progress;

	if (progress.verdict == KS_PROGRESS_FORK)
		stop_at_gap(
			"Kafka has a transaction that this database does not: it was promoted while behind");
	if (reply.is_hanging)
		survive_hanging_transaction();
	return progress;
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
	if (!ks_position_covers(&state->position, last->marks[KS_LAST_SPLIT]))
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
static KsProgressRecord
fence(void)
{
	KsState *state = ks_worker.state;
	KsProgress progress;

	ks_writer_link_open(KS_EXACTLY_ONCE);
	progress = read_progress(false);

	/*
	 * Take a new token only if a record has the old one.  If none has, one may yet land, and the
	 * old token must stay acceptable.
	 */
	if (state->token == 0 || progress.record.token == state->token)
	{
		state->inherited_token = state->token;
		state->token =
			(KS_TOKEN_ATTEMPT(state->token) + 1) << 32 | pg_prng_uint32(&pg_global_prng_state);
	}
	save_state_everywhere();

	ks_stop_point("worker-before-fence");
	ks_writer_link_request(KS_MSG_FENCE, KS_MSG_DONE);
	return read_progress(true).record;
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

void
ks_recovery_run(void)
{
	KsState *state = ks_worker.state;
	KsProgressRecord last = {0};
	KsProgressRecord model;

	KS_ASSERT(MyReplicationSlot != NULL && state->start_snapshot != NULL);

	if (ks_identity_is_superseded(state))
		give_way(state->superseded);

	/* After a change of guarantee, the position is still where the old one kept it. */
	if (state->exactly_once || ks_worker.exactly_once)
		last = fence();
	if (!ks_worker.exactly_once)
		ks_writer_link_open(KS_AT_LEAST_ONCE);
	if (state->exactly_once)
		adopt(&last);
	else
	{
		KsPosition resume = resume_position();

		ks_dead_letter_files_recover(&resume, NULL);
		last = (KsProgressRecord){.position = state->position};
	}
	state->exactly_once &= ks_worker.exactly_once;

	/* Stored before the slot moves, which may then pass the end of the timeline before. */
	state->timeline = GetWALInsertionTimeLine();
	state->sent_limit = InvalidXLogRecPtr;
	ks_worker.has_recovered = true;
	ks_epoch_queue_reserve_numbers();
	save_state_everywhere();

	/* We resume where Kafka is, or before that for missing dead letters, but never after it. */
	KS_ASSERT(!ks_position_precedes(&last.position, &state->position));
	KS_ASSERT(!ks_worker.exactly_once || state->token != 0);
	model = (KsProgressRecord){.system_identifier = state->system_identifier,
							   .database_oid = state->database_oid,
							   .timeline = GetWALInsertionTimeLine(),
							   .token = state->token,
							   .position = last.position};
	strlcpy(model.slot_name, state->slot_name, sizeof(model.slot_name));
	memcpy(model.marks, last.marks, sizeof(model.marks));
	ks_worker.feed.delivered = last.position;
	ks_epoch_start(&model);

	/*
	 * A copy of this database must find our token even if we never send a row.  And only once there
	 * is a record may the state say that the position is kept in Kafka.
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
