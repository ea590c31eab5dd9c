/*
 * producer.c
 *		Produces segments of messages in order, and reports each epoch once Kafka has it.
 *
 * Segments form one list, oldest first.  They are produced, which means that their messages go to
 * partition_queue.c, from "unsent" on.  They are released only from the front, when all their
 * messages are acknowledged.  So an epoch is reported only when Kafka has everything before it too.
 * Any failure to produce or to deliver ends the writer.
 *
 * With exactly-once, producing stops at the end of an epoch until its commit is through.  Encoding
 * goes on meanwhile, up to two bounds: one on memory, and one on the time that Kafka needs for the
 * backlog, so that an epoch can always be ended soon.  At either bound we stop reading commands,
 * which in turn stops the worker.
 */
#include "writer/kafka/producer.h"

#include <sys/param.h>

#include "common/base/stop_point.h"
#include "writer/kafka/client.h"
#include "writer/kafka/config.h"
#include "writer/kafka/delivery_rate.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/message_run.h"
#include "writer/kafka/outage_cause.h"
#include "writer/kafka/partition_queue.h"
#include "writer/kafka/progress_topic.h"
#include "writer/kafka/recorder.h"
#include "writer/kafka/rejection.h"
#include "writer/kafka/segment.h"
#include "writer/kafka/survey.h"
#include "writer/kafka/topic.h"
#include "writer/kafka/topic_state.h"
#include "writer/kafka/topic_watch.h"
#include "writer/kafka/transaction.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/status.h"

/* For the listed segments and the runs.  Below it, one more segment is admitted, however large. */
#define MEMORY_BOUND_BYTES ((size_t) 20 << 20)

/* With no acknowledgement for this long, something is wrong that is worth showing. */
#define STALL_US (3 * KS_US_PER_SECOND)

/*
 * Already after this long it is worth a look at the topics: one that is gone acknowledges nothing.
 */
#define SUSPICION_US (300 * KS_US_PER_MS)

bool ks_producer_pins_epoch;

static bool connected;
static bool transactional;
static bool discarding;

static KsSegment *filling; /* not in the list yet */
static KsSegment *oldest;
static KsSegment *newest;
static KsSegment *unsent;	/* the first that is not produced yet */
static size_t memory_bytes; /* that the segments in the list take */

static uint64_t backlog_bytes; /* of the messages in the list, as they go over the wire */
static int64_t backlog_limit_us;
static uint64_t room_bytes; /* for "filling", under that limit */
static int64_t stalled_us;	/* see KsEpochClock */
static int64_t opened_us;	/* likewise */
static int epochs_unsent;	/* ended, and not yet produced to their ends */

static uint64_t in_flight;	  /* messages produced and not acknowledged */
static int64_t progressed_us; /* when that last fell, or rose from zero */
static int epochs_in_flight;  /* wholly produced and not reported */
static bool awaits_commit;	  /* is the last of those a transaction? */
static bool awaits_delivery;  /* is the current command held up by what is in flight? */

/* Of the epoch that is being encoded. */
static bool epoch_has_records; /* in the list; "filling" does not count */
static KsGroupOffsets *epoch_offsets;

/* The messages and bytes that have been released of the oldest epoch. */
static KsEpochDone tally;

/* The most that a segment's messages take in their batches, before compression. */
static uint64_t
wire_bytes(const KsSegment *segment)
{
	return segment->payload_bytes + segment->count * KS_RECORD_FRAMING_BYTES;
}

/* Count the messages that an event acknowledges.  It covers one batch, and so one partition. */
static void
handle_reports(rd_kafka_event_t *event)
{
	const rd_kafka_message_t *report = rd_kafka_event_message_next(event);
	uint64_t count = 0;
	uint64_t bytes = 0;
	int64_t latency_us;
	int64_t offset;
	int32_t partition;
	KsTopic *topic;

	if (report == NULL)
		return;
	topic = rd_kafka_topic_opaque(report->rkt);
	latency_us = ks_now_us() - ((const KsSegment *) report->_private)->produced_us;
	partition = report->partition;
	offset = report->offset;
	for (; report != NULL; report = rd_kafka_event_message_next(event), count++)
	{
		KsSegment *segment = report->_private;

		if (report->err != RD_KAFKA_RESP_ERR_NO_ERROR)
		{
			rd_kafka_resp_err_t code = report->err;

			ks_rejection_report(report, event);
			ks_transaction_fail_to_deliver(topic->facts.name, code);
		}
		KS_ASSERT(segment->acknowledged < segment->count);
		segment->acknowledged++;
		bytes += wire_bytes(segment) / segment->count;
		topic->acknowledged_bytes += report->key_len + report->len;
	}
	topic->acknowledged_messages += count;
	ks_partition_queue_note_delivery(topic, partition, count);
	KS_ASSERT(count <= in_flight);
	in_flight -= count;
	progressed_us = ks_now_us();
	ks_status_count_batch(count, latency_us);
	ks_delivery_rate_note(bytes, latency_us);
	ks_topic_watch_note_delivery(topic, partition, offset, (int64_t) count);
}

/* Does the segment hold a progress record, so that a commit must follow it? */
static bool
is_commit(const KsSegment *segment)
{
	return segment->ends_epoch && segment->count > 0;
}

/* Produce as far as we may: to the end of the list, or until something holds us up. */
static void
produce_unsent(void)
{
	for (; unsent != NULL && !awaits_commit; unsent = unsent->next)
	{
		if (transactional && unsent->count > 0 && !ks_transaction_try_begin())
			return;
		if (!ks_recorder_allows(unsent->required_lsn))
			return;
		if (is_commit(unsent))
			ks_stop_point("before-progress-record");
		if (opened_us == 0 && epochs_unsent == 0)
			opened_us = ks_now_us();
		if (in_flight == 0 && unsent->count > 0)
			progressed_us = ks_now_us();
		in_flight += unsent->count;
		unsent->produced_us = ks_now_us();
		memory_bytes -= ks_segment_cost_bytes(unsent);
		ks_partition_queue_add(unsent);
		ks_segment_shed(unsent);
		memory_bytes += ks_segment_cost_bytes(unsent);
		if (!unsent->ends_epoch)
			continue;
		KS_ASSERT(epochs_unsent > 0);
		epochs_unsent--;
		epochs_in_flight++;
		awaits_commit = is_commit(unsent);
		if (awaits_commit)
			ks_stop_point("after-progress-record");
	}
}

/* Tell the worker that Kafka has the epoch which this segment ends. */
static void
report_epoch(const KsSegment *end)
{
	KsEpochDone done = end->done;

	KS_ASSERT(epochs_in_flight > 0);
	ks_transaction_free_offsets(end->offsets);
	done.records = tally.records;
	done.bytes = tally.bytes;
	done.commit_us = ks_now_us() - end->produced_us;
	ks_topic_watch_report();
	ks_encode_epoch_done(ks_loop_begin_reply(), &done);
	ks_loop_send_reply(KS_MSG_EPOCH_DONE);
	ks_recorder_note_epoch(&done);
	tally = (KsEpochDone){0};
	epochs_in_flight--;
	if (is_commit(end))
		awaits_commit = false;
}

/* Start the commit that this segment calls for, or see whether it is through. */
static bool
try_commit(KsSegment *end)
{
	KS_ASSERT(awaits_commit && in_flight == 0 && end->next == unsent);
	if (!end->flushed)
		ks_stop_point("after-flush");
	end->flushed = true;
	return ks_transaction_try_commit(end->offsets);
}

/*
 * Release the segments at the front of the list that Kafka has, and commit and report the epochs
 * that they end.  Returns whether there were any.
 */
static bool
release_acknowledged(void)
{
	bool any = false;

	while (oldest != unsent && oldest->acknowledged == oldest->count &&
		   (!is_commit(oldest) || try_commit(oldest)))
	{
		KsSegment *segment = oldest;

		if (segment->ends_epoch)
			report_epoch(segment);
		else
		{
			tally.records += segment->count;
			tally.bytes += segment->payload_bytes;
		}
		oldest = segment->next;
		memory_bytes -= ks_segment_cost_bytes(segment);
		backlog_bytes -= wire_bytes(segment);
		ks_segment_release(segment);
		any = true;
	}
	KS_ASSERT(oldest != NULL || (memory_bytes == 0 && backlog_bytes == 0 && in_flight == 0 &&
								 epochs_unsent == 0 && epochs_in_flight == 0));
	return any;
}

static void
explain_stall(KsError *problem)
{
	ks_fail(problem, KS_ERROR_TRANSIENT, "Kafka is not acknowledging messages");
	for (const KsTopic *topic = ks_topic_first(); topic != NULL; topic = topic->next)
	{
		if (ks_topic_explain_stall(topic, problem))
			return;
	}
	if (ks_outage_cause_seen_since(0))
		ks_outage_cause_explain(problem);
}

/* Show a problem while Kafka acknowledges nothing.  The status's timer runs us for that. */
static void
watch_for_stall(void)
{
	int64_t silence_us =
		in_flight > 0 || awaits_commit
			? ks_delivery_rate_silence_us(progressed_us) - ks_sink->options.linger_ms * KS_US_PER_MS
			: 0;
	bool stalled = silence_us >= STALL_US;
	KsError problem;

	if (silence_us > 2 * backlog_limit_us)
		stalled_us = ks_now_us();
	if (silence_us >= SUSPICION_US)
		ks_survey_hasten();
	else if (in_flight > 0)
		ks_loop_wake_by(ks_now_us() + SUSPICION_US - silence_us);
	ks_client_set_stalled(stalled);
	if (stalled)
		explain_stall(&problem);
	ks_status_set_problem(KS_PROBLEM_DELIVERY, stalled ? &problem : NULL);
}

/* The producer's service. */
static void
advance(void)
{
	do
		produce_unsent();
	while (release_acknowledged());
	ks_partition_queue_tend(awaits_commit || awaits_delivery ||
							(epochs_in_flight > 0 && ks_loop_is_idle()));
	watch_for_stall();
}

/* On giving up: report a rejection if that was the cause, and let nothing more go out. */
static void
stop_sending(void)
{
	if (in_flight > 0)
		ks_rejection_report_queued();
	rd_kafka_purge(ks_client(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
									RD_KAFKA_PURGE_F_NON_BLOCKING);
}

void
ks_producer_start(void)
{
	rd_kafka_conf_t *conf;

	if (connected)
		return;
	connected = true;
	transactional = ks_sink->options.guarantee == KS_EXACTLY_ONCE;
	ks_status_start();
	ks_survey_start();
	ks_loop_add_service(advance);

	conf = ks_config_make(KS_ROLE_PRODUCER);
	ks_delivery_rate_configure(conf);
	if (transactional)
		ks_transaction_configure(conf);
	ks_client_open_for_sink(conf, handle_reports);
	ks_loop_on_give_up(stop_sending);
}

/* Put a segment at the end of the list.  Nothing may be added to it after this. */
static void
append(KsSegment *segment)
{
	if (oldest == NULL)
		oldest = segment;
	else
		newest->next = segment;
	newest = segment;
	segment->required_lsn = ks_recorder_required_lsn();
	if (unsent == NULL)
		unsent = segment;
	memory_bytes += ks_segment_cost_bytes(segment);
	backlog_bytes += wire_bytes(segment);
}

/* Is there room for another segment?  If so, note how much. */
static bool
has_room(void)
{
	uint64_t limit_bytes = (uint64_t) (ks_delivery_rate_bytes_per_second() *
									   (double) backlog_limit_us / KS_US_PER_SECOND);

	if (memory_bytes + ks_message_run_total_bytes() >= MEMORY_BOUND_BYTES ||
		(backlog_bytes >= limit_bytes && oldest != NULL))
		return false;
	room_bytes = limit_bytes - backlog_bytes;
	return true;
}

static bool
is_drained(void)
{
	return oldest == NULL;
}

/* Wait for Kafka until the condition holds, and meanwhile let no message linger. */
static void
await(bool (*condition)(void))
{
	if (condition())
		return;
	awaits_delivery = true;
	ks_loop_serve();
	while (!condition())
		ks_loop_wait();
	awaits_delivery = false;
}

void
ks_producer_limit_backlog(int64_t duration_us)
{
	backlog_limit_us = duration_us;
}

void
ks_producer_discard(bool is_on)
{
	discarding = is_on;
}

void
ks_producer_submit(void)
{
	if (filling == NULL || filling->count == 0)
		return;
	epoch_has_records = true;
	append(filling);
	filling = NULL;
}

KsBuffer *
ks_producer_buffer(void)
{
	/* What lies in a segment with no messages was encoded and then not added. */
	if (filling != NULL && filling->count == 0)
		filling->bytes.length = 0;
	else if (filling != NULL && (ks_segment_is_full(filling) || wire_bytes(filling) >= room_bytes))
	{
		ks_producer_submit();
		ks_loop_serve();
	}
	if (filling == NULL)
	{
		await(has_room);
		filling = ks_segment_acquire();
	}
	ks_producer_pins_epoch = true;
	return &filling->bytes;
}

void
ks_producer_add(KsTopic *topic, const KsMessage *message, KsChangeId change_id)
{
	KS_ASSERT(filling != NULL && ks_producer_pins_epoch && topic->state == KS_TOPIC_READY);
	if (!discarding)
		ks_segment_add(filling, topic, message, change_id);
}

void
ks_producer_add_offset(const char *group, const char *topic, int32_t partition, int64_t offset)
{
	KS_ASSERT(transactional);
	if (!discarding)
		ks_transaction_set_offset(&epoch_offsets, group, topic, partition, offset);
}

void
ks_producer_drain(void)
{
	ks_producer_submit();
	await(is_drained);
}

/*
 * The rate fades while a quota mutes us, and the backlog then seems to take ever longer.  But the
 * epoch grows only while the backlog is within its limit, so no more than that is counted.
 */
KsEpochClock
ks_producer_epoch_clock(void)
{
	int64_t backlog_us =
		(int64_t) ((double) backlog_bytes * KS_US_PER_SECOND / ks_delivery_rate_bytes_per_second());

	return (KsEpochClock){
		.opened_us = opened_us,
		.stalled_us = stalled_us,
		.backlog_us = MIN(backlog_us, backlog_limit_us),
	};
}

bool
ks_producer_epoch_has_records(void)
{
	return epoch_has_records || epoch_offsets != NULL || (filling != NULL && filling->count > 0);
}

/* Its key is the transactional id.  Its timestamp of zero stands for the time of sending. */
static void
add_progress_record(KsSegment *segment, const KsProgressRecord *progress)
{
	const char *key = ks_sink->options.transactional_id;
	KsMessage message = {.key = ks_span_append(&segment->bytes, (KsBytes){key, strlen(key)}),
						 .value = {.at = strlen(key)},
						 .partition = KS_PROGRESS_PARTITION};

	ks_encode_progress_record(&segment->bytes, progress);
	message.value.length = (int64_t) (segment->bytes.length - message.value.at);
	ks_segment_add(segment, ks_progress_topic(), &message, (KsChangeId){0});
}

/* The worker has few epochs under way, so their last segments need not wait for room. */
void
ks_producer_end_epoch(const KsEpochDone *done, const KsProgressRecord *progress)
{
	KsSegment *end = ks_segment_acquire();

	KS_ASSERT(progress != NULL ? transactional && progress->epoch == done->epoch
							   : !transactional || !ks_producer_epoch_has_records());
	ks_producer_submit();
	epoch_has_records = false;
	opened_us = 0;
	epochs_unsent++;

	end->ends_epoch = true;
	end->done = *done;
	end->offsets = epoch_offsets;
	epoch_offsets = NULL;
	if (progress != NULL)
		add_progress_record(end, progress);
	append(end);
	ks_loop_wake_by(0);
}

void
ks_producer_abort_epoch(void)
{
	/* Nothing may end the epoch while we wait. */
	ks_producer_pins_epoch = true;
	ks_producer_drain();
	ks_transaction_abort();
	epoch_has_records = false;
	opened_us = 0;
	tally = (KsEpochDone){0};
}

bool
ks_producer_explain_rejection(int32_t rejection, KsError *err)
{
	ks_failure_quote(err, rd_kafka_err2str(rejection));
	return rejection == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP;
}
