/*
 * progress_topic.c
 *		Creates, reads and deletes the progress topic, and fences other producers.
 *
 * A read_committed consumer sees nothing past the oldest open transaction.  Before the fence, that
 * may be our predecessor's, which only the fence will end, so we answer from what lies below it.
 * After the fence, every record that was ever committed under our id lies below the end that the
 * log has at that moment.  We wait until no transaction is open below that end, and then the answer
 * is complete.
 *
 * The fence returns only once our last transaction has its markers.  So if that transaction is open
 * even then, it is hanging: the coordinator has ended it and skipped the markers, as Kafka 4.4 does
 * for a partition that has no leader (KAFKA-20734).  No wait would end it, and nobody knows any
 * more whether it was committed.  We answer with its record, and say that it is hanging.
 */
#include "writer/kafka/progress_topic.h"

#include "common/base/stop_point.h"
#include "writer/kafka/admin.h"
#include "writer/kafka/client.h"
#include "writer/kafka/consumer.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/topic_creation.h"
#include "writer/kafka/topic_state.h"
#include "writer/kafka/transaction.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/status.h"

/* Our record is nearly always among the last few.  Each miss looks this much further back. */
#define FIRST_WINDOW_OFFSETS 64
#define WINDOW_GROWTH 16

#define STABLE_PAUSE_US (50 * KS_US_PER_MS)
#define STABLE_QUIET_US (5 * KS_US_PER_SECOND)

/* A broker that has just started may not know every topic yet, and "missing" stops the sink. */
#define LOOKS_BEFORE_MISSING 3
#define LOOK_PAUSE_US (30 * KS_US_PER_MS)

/* The last record with our key among those read so far. */
typedef struct Latest
{
	bool found;
	bool is_tombstone;
	KsBuffer value;
	int64_t written_ms;
} Latest;

static bool fenced;

KsTopic *
ks_progress_topic(void)
{
	static KsTopic *topic;

	if (topic != NULL)
		return topic;
	if (ks_sink->options.progress_topic == NULL || ks_sink->options.transactional_id == NULL)
		ks_internal_error("the sink has no progress topic");
	topic = ks_topic_named(ks_sink->options.progress_topic);
	topic->is_progress = true;
	return topic;
}

bool
ks_progress_topic_is_unfit(KsError *err)
{
	const KsTopic *topic = ks_progress_topic();

	if (!topic->settings_known || (topic->facts.compacted && !topic->expires))
		return false;
	ks_fail(err, KS_ERROR_PERMANENT, "progress topic \"%s\" is not compacted", topic->facts.name);
	ks_detail(err, "Its \"cleanup.policy\" would let the sink's position expire.");
	ks_hint(
		err,
		"Run kafka-configs.sh --bootstrap-server %s --alter --topic %s --add-config cleanup.policy=compact, then SELECT kafka_sink.resume_sink(%s);",
		ks_sink->options.bootstrap_servers, topic->facts.name, ks_sink->literal);
	return true;
}

void
ks_progress_topic_fence(void)
{
	KsTopic *topic = ks_progress_topic();
	KsError err;

	/* Create it only if we have never seen it.  One that has vanished must not come back empty. */
	if (topic->facts.partitions == 0)
		topic->creation = ks_creation_settings_for_progress();
	else if (!ks_topic_exists(topic))
		ks_failure_raise(topic->metadata_code, NULL, "progress topic \"%s\" was deleted",
						 topic->facts.name);
	ks_topic_creation_ensure(topic);
	ks_creation_settings_free(topic->creation);
	topic->creation = NULL;
	if (ks_progress_topic_is_unfit(&err))
		ks_give_up(&err);
	ks_transaction_init();
	fenced = true;
	ks_stop_point("after-fence");
}

static void
keep_if_ours(const KsConsumed *record, void *context)
{
	const char *id = ks_sink->options.transactional_id;
	Latest *latest = context;

	if (!ks_bytes_equal(record->key, (KsBytes){id, strlen(id)}))
		return;
	latest->found = true;
	latest->written_ms = record->timestamp_ms;
	latest->is_tombstone = record->value.data == NULL;
	latest->value.length = 0;
	if (!latest->is_tombstone)
		ks_buffer_append(&latest->value, record->value.data, record->value.length);
}

/* Is the record at this offset ours, committed or not?  Closes the consumer. */
static bool
is_ours_at(int64_t offset)
{
	Latest latest = {0};

	ks_buffer_init(&latest.value);
	ks_consumer_close();
	ks_consumer_open_uncommitted(ks_sink->options.progress_topic);
	ks_consumer_read(&(KsOffsetRange){offset, offset + 1}, 1, keep_if_ours, &latest);
	ks_consumer_close();
	ks_buffer_free(&latest.value);
	return latest.found;
}

static void
show_open_transaction(void)
{
	KsError problem;

	ks_fail(&problem, KS_ERROR_TRANSIENT,
			"another producer has a transaction open in progress topic \"%s\"",
			ks_sink->options.progress_topic);
	ks_detail(&problem, "The sink's position cannot be read until that transaction ends.");
	ks_hint(&problem, "Give each sink a \"progress.topic\" of its own.");
	ks_status_set_problem(KS_PROBLEM_COMMAND, &problem);
}

/*
 * Open the consumer, and return the offsets to search.  After the fence, wait until they reach the
 * current end of the log, or until only a hanging transaction of ours is in the way.
 */
static KsOffsetRange
await_readable_range(bool *is_hanging)
{
	const char *name = ks_sink->options.progress_topic;
	int64_t started_us = ks_now_us();
	int64_t others_offset = -1; /* where a transaction starts that is known not to be ours */
	int64_t needed_end;
	KsOffsetRange range;

	ks_consumer_open(name);
	needed_end = fenced ? ks_consumer_log_end(KS_PROGRESS_PARTITION) : 0;
	for (ks_consumer_stable_ranges(&range, 1); range.end < needed_end;
		 ks_consumer_stable_ranges(&range, 1))
	{
		if (ks_now_us() - started_us >= STABLE_QUIET_US && range.end != others_offset)
		{
			*is_hanging = is_ours_at(range.end);
			if (*is_hanging)
			{
				ks_consumer_open_uncommitted(name);
				return (KsOffsetRange){range.end, needed_end};
			}
			others_offset = range.end;
			show_open_transaction();
			ks_consumer_open(name);
		}
		ks_loop_pause(STABLE_PAUSE_US);
	}
	return range;
}

/* Read backwards from the end, in growing windows, until one holds a record of ours. */
static void
find_latest(KsOffsetRange unread, Latest *latest)
{
	for (int64_t size = FIRST_WINDOW_OFFSETS; unread.start < unread.end && !latest->found;
		 size *= WINDOW_GROWTH)
	{
		KsOffsetRange window = unread;

		if (window.end - window.start > size)
			window.start = window.end - size;
		ks_consumer_read(&window, 1, keep_if_ours, latest);
		unread.end = window.start;
	}
}

static bool
progress_topic_exists(void)
{
	for (int look = 1; !ks_topic_exists(ks_progress_topic()); look++)
	{
		if (look == LOOKS_BEFORE_MISSING)
			return false;
		ks_loop_pause(LOOK_PAUSE_US);
	}
	return true;
}

void
ks_progress_topic_read(void)
{
	KsProgressReply reply = {.topic_exists = progress_topic_exists()};
	Latest latest = {0};

	ks_buffer_init(&latest.value);
	if (reply.topic_exists)
		find_latest(await_readable_range(&reply.is_hanging), &latest);
	if (latest.found && !latest.is_tombstone)
		reply.progress = ks_buffer_bytes(&latest.value);
	reply.written_ms = latest.written_ms;
	ks_status_set_problem(KS_PROBLEM_COMMAND, NULL);
	ks_encode_progress_reply(ks_loop_begin_reply(), &reply);
	ks_loop_send_reply(KS_MSG_PROGRESS);
	ks_buffer_free(&latest.value);

	/* Before the fence, another read is about to follow. */
	if (fenced || ks_sink->options.guarantee != KS_EXACTLY_ONCE)
		ks_consumer_close();
}

void
ks_progress_topic_delete(void)
{
	const char *name = ks_sink->options.progress_topic;
	rd_kafka_resp_err_t code;

	if (name == NULL)
		return;
	ks_client_open_for_request();
	ks_client_refresh();
	code = ks_admin_delete_topic(name);
	if (code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
		ks_failure_raise(code, NULL, "could not delete progress topic \"%s\"", name);
}
