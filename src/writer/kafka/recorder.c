/*
 * recorder.c
 *		Keeps the progress topic of an at-least-once sink up to date, at little cost.
 *
 * These records are evidence, from which a later worker learns that it runs in a copy, or on a
 * standby that lacks what was sent.  One is written at the start, and then about once a second as
 * long as there is something new to say.  Only one is under way at a time, and it covers all that
 * happened before it began.  So any number of batches or flushes that wait cost one round trip.
 *
 * If records cannot be written, we say so and do without them: nothing waits, and we only try again
 * now and then.  An outage of the whole cluster is waited out, as it is for any message.
 *
 * In a topic that is ours alone, our records have consecutive offsets.  A gap shows another writer,
 * and we leave it to the next worker to find out which of the two must stop.
 */
#include "writer/kafka/recorder.h"

#include <sys/param.h>

#include "writer/kafka/client.h"
#include "writer/kafka/progress_topic.h"
#include "writer/kafka/record_client.h"
#include "writer/kafka/survey.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"

#define INTERVAL_US (KS_RECORD_INTERVAL_MS * KS_US_PER_MS)

/* Between attempts.  The first pauses are short, since a new topic is ready within moments. */
#define FIRST_PAUSE_US (5 * KS_US_PER_MS)
#define LONGEST_PAUSE_US (500 * KS_US_PER_MS)

/* How long attempts may fail in a cluster that answers, before we do without records. */
#define PATIENCE_US (15 * KS_US_PER_SECOND)

/* And how long we then wait until we try again, after a failure that may pass and after others. */
#define RETRY_US (5 * KS_US_PER_SECOND)
#define RETRY_AFTER_REFUSAL_US (60 * KS_US_PER_SECOND)

/*
 * An idle sink does without the client that writes records, and so its threads and connections. One
 * that has sent nothing yet lets go of it sooner.
 */
#define IDLE_US (30 * KS_US_PER_SECOND)

#define NEVER INT64_MAX

static const KsProgressRecord *live; /* NULL until we are started */
static KsPosition confirmed;
static bool has_sent; /* has this writer had a batch? */
static bool owns_topic;

static int64_t due_us = NEVER; /* for a record of what has happened since the last one began */
static int64_t began_us;	   /* the last one */
static KsEpochDone flush;	   /* waits for the next record; its number is 0 if there is none */
static uint64_t required_lsn;
static uint64_t recorded_lsn; /* the "needed_lsn" of the last record that Kafka has */

/* The record that is under way. */
static struct
{
	bool exists;
	uint64_t needed_lsn;
	KsEpochDone flush;
} pending;

/* Unless it is negative, our next record lands at this offset at the latest. */
static int64_t expected_offset;

static int64_t failing_since_us; /* 0 if the last attempt succeeded */
static int64_t pause_us;
static int64_t not_before_us;
static bool does_without;
static bool has_reported_problem; /* this writer or an earlier one, and not yet its end */

static void
want_record_by(int64_t time_us)
{
	if (time_us >= due_us)
		return;
	due_us = time_us;
	ks_loop_wake_by(due_us);
}

/* Tell the worker why the sink lacks its records, or with NULL that it has them. */
static void
report(const KsError *problem)
{
	KsBuffer *payload;

	if (problem == NULL && !has_reported_problem)
		return;
	has_reported_problem = problem != NULL;
	payload = ks_loop_begin_reply();
	if (problem != NULL)
		ks_encode_error(payload, problem);
	ks_loop_send_reply(KS_MSG_PROGRESS_PROBLEM);
}

static void
answer(KsEpochDone *waiting)
{
	if (waiting->flush_number != 0)
		ks_survey_answer_flush(waiting);
	waiting->flush_number = 0;
}

static void
begin_record(int64_t now_us)
{
	KsProgressRecord record = *live;
	KsBuffer text;

	record.position = confirmed;
	record.marks[KS_LAST_SPLIT] = (KsChangeId){0};
	ks_buffer_init(&text);
	ks_encode_progress_record(&text, &record);
	ks_record_client_begin(ks_buffer_bytes(&text));
	ks_buffer_free(&text);

	pending.exists = true;
	pending.needed_lsn = record.needed_lsn;
	pending.flush = flush;
	flush.flush_number = 0;
	began_us = now_us;
	due_us = NEVER;
}

static _Noreturn void
give_up_for_other_writer(void)
{
	KsError err;

	(void) ks_loop_begin_reply();
	ks_loop_send_reply(KS_MSG_OTHER_WRITER);
	ks_fail(&err, KS_ERROR_TRANSIENT, "another writer has written to progress topic \"%s\"",
			ks_sink->options.progress_topic);
	ks_hint(&err, "The sink starts again, to find out which of the two may go on.");
	ks_give_up(&err);
}

static void
take_success(int64_t offset)
{
	if (owns_topic && expected_offset >= 0 && offset > expected_offset)
		give_up_for_other_writer();
	expected_offset = offset + 1;
	recorded_lsn = pending.needed_lsn;
	failing_since_us = 0;
	does_without = false;
	if (ks_progress_topic_read_problem() == NULL)
		report(NULL);
	answer(&pending.flush);
}

static void
take_failure(const KsRecordOutcome *outcome, int64_t now_us)
{
	bool is_refusal = outcome->problem.kind == KS_ERROR_PERMANENT;
	int64_t patience_us = MIN(PATIENCE_US, ks_sink->options.delivery_timeout_ms * KS_US_PER_MS / 2);

	if (outcome->may_have_landed && expected_offset >= 0)
		expected_offset++;
	if (failing_since_us == 0)
		pause_us = FIRST_PAUSE_US;
	if (failing_since_us == 0 || !ks_client_reachable_since(failing_since_us))
		failing_since_us = now_us;
	if (flush.flush_number == 0)
		flush = pending.flush;
	due_us = 0;

	if (!does_without && !is_refusal && now_us - failing_since_us < patience_us)
	{
		not_before_us = now_us + pause_us;
		pause_us = MIN(pause_us + pause_us / 2, LONGEST_PAUSE_US);
		return;
	}
	if (!does_without)
		report(&outcome->problem);
	does_without = true;
	not_before_us = now_us + (is_refusal ? RETRY_AFTER_REFUSAL_US : RETRY_US);
	ks_record_client_close();
}

/* Is there no point in waiting for a record?  An outage holds up only a sink that has sent rows. */
static bool
is_excused(void)
{
	return does_without || (!has_sent && ks_client_is_unreachable());
}

static bool
is_settled(void)
{
	return !pending.exists && due_us == NEVER;
}

/* A service. */
static void
serve(void)
{
	KsRecordOutcome outcome;
	int64_t now_us = ks_now_us();

	if (ks_record_client_try_end(&outcome))
	{
		pending.exists = false;
		if (outcome.problem.kind == KS_ERROR_NONE)
			take_success(outcome.offset);
		else
			take_failure(&outcome, now_us);
		pending.flush.flush_number = 0;

		/* The producer's service may have run before us, and may be waiting for this. */
		ks_loop_wake_by(0);
	}
	if (is_excused())
	{
		answer(&pending.flush);
		answer(&flush);
	}
	if (is_settled() && now_us - began_us >= (has_sent ? IDLE_US : INTERVAL_US))
		ks_record_client_close();
	if (pending.exists || due_us == NEVER)
		return;
	if (now_us >= MAX(due_us, not_before_us))
		begin_record(now_us);
	else
		ks_loop_wake_by(MAX(due_us, not_before_us));
}

void
ks_recorder_start(const KsStart *start, const KsProgressRecord *progress)
{
	live = progress;
	confirmed = progress->position;
	owns_topic = start->owns_progress_topic;
	has_reported_problem = start->has_progress_problem;
	expected_offset = ks_progress_topic_end_offset();
	if (ks_progress_topic_read_problem() != NULL)
		report(ks_progress_topic_read_problem());
	ks_loop_add_service(serve);
	begin_record(ks_now_us());
}

void
ks_recorder_note_batch(bool records_first)
{
	has_sent = true;
	if (live->needed_lsn > (pending.exists ? pending.needed_lsn : recorded_lsn))
		want_record_by(records_first ? 0 : ks_now_us() + INTERVAL_US);
	if (records_first)
		required_lsn = live->needed_lsn;
}

uint64_t
ks_recorder_required_lsn(void)
{
	return required_lsn;
}

bool
ks_recorder_allows(uint64_t lsn)
{
	return lsn <= recorded_lsn || does_without;
}

void
ks_recorder_note_epoch(const KsEpochDone *done)
{
	if (live != NULL && ks_position_precedes(&confirmed, &done->position))
	{
		ks_position_advance(&confirmed, &done->position);
		want_record_by(began_us + INTERVAL_US);
	}
	if (done->flush_number == 0)
		return;
	if (is_settled() || is_excused())
		ks_survey_answer_flush(done);
	else if (due_us == NEVER)
		pending.flush = *done;
	else
	{
		flush = *done;
		want_record_by(0);
	}
}

void
ks_recorder_settle(void)
{
	if (due_us != NEVER)
		want_record_by(0);
	while (!is_settled() && !is_excused())
		ks_loop_wait();
}
