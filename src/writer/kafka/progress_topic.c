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
 *
 * At-least-once has no fence, so two servers can write side by side for a moment.  Both must then
 * come to the same answer, whichever wrote last: the later timeline wins, and then the later token.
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

/* The record with our key that counts, among those read so far. */
typedef struct Latest
{
	bool found;
	bool is_tombstone;
	KsBuffer value;
	int64_t written_ms;
	bool is_contested; /* a later one has been passed over */
} Latest;

static bool fenced;
static int64_t end_offset = -1;
static KsError read_problem;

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

/*
 * Are both records of one sink, and is the second from a run that has to give way to the first?
 * pg_upgrade makes another cluster, whose timelines begin at 1 again.
 */
static bool
outranks(KsBytes first, KsBytes second)
{
	KsProgressRecord a;
	KsProgressRecord b;

	if (!ks_decode_progress_record(first, &a) || !ks_decode_progress_record(second, &b) ||
		strcmp(a.slot_name, b.slot_name) != 0)
		return false;
	if (a.system_identifier == b.system_identifier && a.timeline != b.timeline)
		return a.timeline > b.timeline;
	return a.token > b.token;
}

static void
keep_if_ours(const KsConsumed *record, void *context)
{
	const char *id = ks_sink->options.transactional_id;
	Latest *latest = context;

	if (!ks_bytes_equal(record->key, (KsBytes){id, strlen(id)}))
		return;
	if (latest->found && outranks(ks_buffer_bytes(&latest->value), record->value))
	{
		latest->is_contested = true;
		return;
	}
	latest->found = true;
	latest->is_contested = false;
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

static bool
is_transactional(void)
{
	return ks_sink->options.guarantee == KS_EXACTLY_ONCE;
}

/*
 * Read backwards from the end, in growing windows, until one holds a record of ours.  False if an
 * at-least-once sink may not.
 */
static bool
find_latest(KsOffsetRange unread, Latest *latest)
{
	for (int64_t size = FIRST_WINDOW_OFFSETS; unread.start < unread.end && !latest->found;
		 size *= WINDOW_GROWTH)
	{
		KsOffsetRange window = unread;

		if (window.end - window.start > size)
			window.start = window.end - size;
		if (is_transactional())
			ks_consumer_read(&window, 1, keep_if_ours, latest);
		else if (!ks_consumer_try_read(&window, 1, keep_if_ours, latest))
			return false;
		unread.end = window.start;
	}
	return true;
}

/*
 * An at-least-once sink keeps the topic out of the main client's probes.  If it is denied, each of
 * those would put a line in the broker's log.
 */
static KsTopicAccess
look_up(void)
{
	if (is_transactional())
		return ks_topic_exists(ks_progress_topic()) ? KS_ACCESS_GRANTED : KS_ACCESS_MISSING;
	ks_consumer_open(ks_sink->options.progress_topic);
	(void) ks_client_refresh();
	return ks_consumer_look_up();
}

static void
note_denial(void)
{
	const char *name = ks_sink->options.progress_topic;

	ks_fail(&read_problem, KS_ERROR_PERMANENT, "could not read progress topic \"%s\"", name);
	ks_failure_quote(&read_problem, rd_kafka_err2str(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED));
	ks_hint(&read_problem, "Allow the sink's Kafka user to Read, Write and Create topic \"%s\".",
			name);
}

/* The result points into "latest". */
static KsProgressReply
read_topic(Latest *latest, int looks_before_missing)
{
	KsTopicAccess access = look_up();
	KsProgressReply reply = {0};

	for (int look = 1; access == KS_ACCESS_MISSING && look < looks_before_missing; look++)
	{
		ks_loop_pause(LOOK_PAUSE_US);
		access = look_up();
	}
	reply.topic_exists = access == KS_ACCESS_GRANTED;

	/* The end comes first, so that a record which we miss shows as a gap before our own. */
	if (reply.topic_exists && !is_transactional())
		end_offset = ks_consumer_log_end(KS_PROGRESS_PARTITION);
	reply.is_denied = reply.topic_exists
						  ? !find_latest(await_readable_range(&reply.is_hanging), latest)
						  : access == KS_ACCESS_DENIED;
	if (reply.is_denied)
		note_denial();
	if (latest->found && !latest->is_tombstone)
		reply.progress = ks_buffer_bytes(&latest->value);
	reply.written_ms = latest->written_ms;
	reply.is_contested = latest->is_contested;
	ks_status_set_problem(KS_PROBLEM_COMMAND, NULL);

	/* Before the fence, another read is about to follow. */
	if (fenced || !is_transactional())
		ks_consumer_close();
	return reply;
}

void
ks_progress_topic_read(void)
{
	Latest latest = {0};
	KsProgressReply reply;

	ks_buffer_init(&latest.value);
	reply = read_topic(&latest, LOOKS_BEFORE_MISSING);
	ks_encode_progress_reply(ks_loop_begin_reply(), &reply);
	ks_loop_send_reply(KS_MSG_PROGRESS);
	ks_buffer_free(&latest.value);
}

void
ks_progress_topic_inspect(void)
{
	ks_client_open_for_request();
	ks_progress_topic_read();
}

void
ks_progress_topic_try_read(void)
{
	Latest latest = {0};

	ks_buffer_init(&latest.value);
	(void) read_topic(&latest, 1);
	ks_buffer_free(&latest.value);
}

const KsError *
ks_progress_topic_read_problem(void)
{
	return read_problem.kind != KS_ERROR_NONE ? &read_problem : NULL;
}

int64_t
ks_progress_topic_end_offset(void)
{
	return end_offset;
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
