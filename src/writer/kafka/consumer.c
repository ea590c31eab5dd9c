/*
 * consumer.c
 *		A consumer that is in no consumer group.
 *
 * It uses librdkafka's simple consumer, which needs no group and so no rights on one.
 *
 * A range's last offsets may hold only commit markers and aborted messages.  So reading ends at a
 * message, or an end of partition, that lies at or past the range's end, and never just because
 * nothing more has come.
 */
#include "writer/kafka/consumer.h"

#include "common/base/alloc.h"
#include "writer/kafka/client.h"
#include "writer/kafka/config.h"
#include "writer/kafka/failure.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/status.h"
#include "writer/runtime/task.h"

#define RETRY_PAUSE_US (50 * KS_US_PER_MS)

/* After so long with no progress, a request gives up and a sink shows a problem. */
#define PATIENCE_US (4 * KS_US_PER_SECOND)

#define LOOK_UP_TIMEOUT_MS 4000

/* Let the services run after so many messages. */
#define MESSAGES_PER_TURN 4096

typedef struct Consumer
{
	rd_kafka_t *client;
	rd_kafka_queue_t *main_queue;
	rd_kafka_topic_t *topic;
} Consumer;

typedef struct OffsetQuery
{
	rd_kafka_t *client;
	rd_kafka_topic_partition_list_t *partitions;
	int64_t which; /* RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END */
	rd_kafka_resp_err_t code;
} OffsetQuery;

typedef enum PartitionState
{
	STOPPED,
	RUNNING,
	HELD, /* running, but at an open transaction that lies within the range */
} PartitionState;

/* One ks_consumer_read(). */
typedef struct Reading
{
	const KsOffsetRange *ranges;
	PartitionState *states;
	int partitions; /* the length of those two arrays */
	int nrunning;
	rd_kafka_resp_err_t last_error;
	int64_t progressed_us;
} Reading;

static Consumer consumer;

static void
serve(void)
{
	if (consumer.client != NULL)
		ks_client_serve_queue(consumer.client, consumer.main_queue);
}

static void
open_as(KsClientRole role, const char *topic)
{
	static bool has_service;

	KS_ASSERT(consumer.client == NULL);
	consumer.client = ks_config_make_client(RD_KAFKA_CONSUMER, ks_config_make(role));
	consumer.main_queue = rd_kafka_queue_get_main(consumer.client);
	consumer.topic = rd_kafka_topic_new(consumer.client, topic, NULL);
	if (consumer.topic == NULL)
		ks_failure_raise(rd_kafka_last_error(), NULL, "could not open topic \"%s\"", topic);
	ks_client_wake_on(consumer.main_queue);
	if (!has_service)
		ks_loop_add_service(serve);
	has_service = true;
}

void
ks_consumer_open(const char *topic)
{
	if (consumer.client == NULL)
		open_as(KS_ROLE_CONSUMER, topic);
}

void
ks_consumer_open_uncommitted(const char *topic)
{
	open_as(KS_ROLE_UNCOMMITTED_CONSUMER, topic);
}

/* A task, since destroying a client can block for long. */
static void
run_destroy(void *argument)
{
	Consumer *closed = argument;

	rd_kafka_topic_destroy(closed->topic);
	rd_kafka_queue_destroy(closed->main_queue);
	rd_kafka_destroy(closed->client);
}

void
ks_consumer_close(void)
{
	static KsTask task;
	static Consumer closed;

	if (consumer.client == NULL)
		return;
	while (task.running && !ks_task_reap(&task))
		ks_loop_wait();
	closed = consumer;
	consumer = (Consumer){0};
	ks_task_start(&task, run_destroy, &closed);
}

/*
 * We have had no success since this time, and this error last.  Give up if it is final or a request
 * has waited too long; else show it once it has lasted.
 */
static void
endure(rd_kafka_resp_err_t code, int64_t since_us)
{
	const char *topic = rd_kafka_topic_name(consumer.topic);
	bool overdue = ks_now_us() - since_us >= PATIENCE_US;
	KsError problem;

	/* With the topic gone, the worker's recovery must find out what that means. */
	bool gone = code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
				code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
				code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION;

	if (ks_failure_is_denial(code) || (overdue && (gone || ks_client_serves_request())))
		ks_failure_raise_for_topic(code, "read", topic, "Read");
	if (!overdue)
		return;
	ks_fail(&problem, KS_ERROR_TRANSIENT, "could not read topic \"%s\"", topic);
	ks_failure_quote(&problem, rd_kafka_err2str(code));
	ks_status_set_problem(KS_PROBLEM_COMMAND, &problem);
}

/* A task. */
static void
run_look_up(void *result)
{
	rd_kafka_resp_err_t *code = result;
	const rd_kafka_metadata_t *metadata;

	*code =
		rd_kafka_metadata(consumer.client, false, consumer.topic, &metadata, LOOK_UP_TIMEOUT_MS);
	if (*code != RD_KAFKA_RESP_ERR_NO_ERROR)
		return;
	*code = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
	rd_kafka_metadata_destroy(metadata);
}

KsTopicAccess
ks_consumer_look_up(void)
{
	int64_t started_us = ks_now_us();
	rd_kafka_resp_err_t code;

	for (ks_task_run(run_look_up, &code); code != RD_KAFKA_RESP_ERR_NO_ERROR;
		 ks_task_run(run_look_up, &code))
	{
		if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
			return KS_ACCESS_MISSING;
		if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
			return KS_ACCESS_DENIED;
		endure(code, started_us);
		ks_loop_pause(RETRY_PAUSE_US);
	}
	return KS_ACCESS_GRANTED;
}

/* A task.  The query fails unless every partition has an answer. */
static void
run_query(void *argument)
{
	OffsetQuery *query = argument;
	rd_kafka_topic_partition_t *elements = query->partitions->elems;

	query->code = ks_client_list_offsets(query->client, query->partitions, query->which);
	for (int i = 0; i < query->partitions->cnt && query->code == RD_KAFKA_RESP_ERR_NO_ERROR; i++)
	{
		query->code = elements[i].err;
		if (query->code == RD_KAFKA_RESP_ERR_NO_ERROR && elements[i].offset < 0)
			query->code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
	}
}

/*
 * Ask for the offsets of partitions "first" to "last" until all answer.  The caller destroys them.
 */
static rd_kafka_topic_partition_list_t *
list_offsets(rd_kafka_t *client, int64_t which, int32_t first, int32_t last)
{
	OffsetQuery query = {client, rd_kafka_topic_partition_list_new(0), which, 0};
	int64_t started_us = ks_now_us();

	KS_ASSERT(consumer.client != NULL);
	rd_kafka_topic_partition_list_add_range(query.partitions, rd_kafka_topic_name(consumer.topic),
											first, last);
	for (ks_task_run(run_query, &query); query.code != RD_KAFKA_RESP_ERR_NO_ERROR;
		 ks_task_run(run_query, &query))
	{
		endure(query.code, started_us);
		ks_loop_pause(RETRY_PAUSE_US);
	}
	return query.partitions;
}

void
ks_consumer_stable_ranges(KsOffsetRange *ranges, int partitions)
{
	rd_kafka_topic_partition_list_t *starts =
		list_offsets(consumer.client, RD_KAFKA_OFFSET_BEGINNING, 0, partitions - 1);
	rd_kafka_topic_partition_list_t *ends =
		list_offsets(consumer.client, RD_KAFKA_OFFSET_END, 0, partitions - 1);

	for (int i = 0; i < partitions; i++)
	{
		ranges[starts->elems[i].partition].start = starts->elems[i].offset;
		ranges[ends->elems[i].partition].end = ends->elems[i].offset;
	}
	rd_kafka_topic_partition_list_destroy(starts);
	rd_kafka_topic_partition_list_destroy(ends);
}

/* The main client lists offsets as read_uncommitted. */
int64_t
ks_consumer_log_end(int32_t partition)
{
	rd_kafka_topic_partition_list_t *ends =
		list_offsets(ks_client(), RD_KAFKA_OFFSET_END, partition, partition);
	int64_t end = ends->elems[0].offset;

	rd_kafka_topic_partition_list_destroy(ends);
	return end;
}

/*
 * Take note of a message, an end of partition or an error, and stop a partition that has reached
 * the end of its range.  Returns whether it is a message within the range.
 */
static bool
track_message(Reading *reading, const rd_kafka_message_t *message)
{
	bool is_record = message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
	int32_t partition = message->partition;

	if (!is_record && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF)
	{
		reading->last_error = message->err;
		return false;
	}
	if (reading->states[partition] == STOPPED)
		return false;
	reading->progressed_us = ks_now_us();
	reading->states[partition] = is_record ? RUNNING : HELD;
	if (message->offset + is_record >= reading->ranges[partition].end)
	{
		rd_kafka_consume_stop(consumer.topic, partition);
		reading->states[partition] = STOPPED;
		reading->nrunning--;
	}
	return is_record && message->offset < reading->ranges[partition].end;
}

/* There is nothing to read for now.  Like endure(), but name an open transaction as the cause. */
static void
endure_silence(const Reading *reading)
{
	int held = 0;
	KsError problem;

	while (held < reading->partitions && reading->states[held] != HELD)
		held++;
	if (held == reading->partitions || reading->last_error != RD_KAFKA_RESP_ERR__TIMED_OUT)
	{
		endure(reading->last_error, reading->progressed_us);
		return;
	}
	if (ks_now_us() - reading->progressed_us < PATIENCE_US)
		return;
	ks_fail(&problem, KS_ERROR_TRANSIENT,
			"a Kafka transaction is open in partition %d of topic \"%s\"", held,
			rd_kafka_topic_name(consumer.topic));
	ks_detail(&problem, "The messages from its start on cannot be read until it ends.");
	ks_hint(
		&problem,
		"Wait for it to end. If kafka-transactions.sh find-hanging lists it, abort it with that tool.");
	if (ks_client_serves_request())
		ks_give_up(&problem);
	ks_status_set_problem(KS_PROBLEM_COMMAND, &problem);
}

bool
ks_consumer_try_read(const KsOffsetRange *ranges, int partitions, KsConsumedCallback callback,
					 void *context)
{
	rd_kafka_queue_t *queue = rd_kafka_queue_new(consumer.client);
	Reading reading = {.ranges = ranges,
					   .states = ks_alloc(partitions * sizeof(PartitionState)),
					   .partitions = partitions,
					   .last_error = RD_KAFKA_RESP_ERR__TIMED_OUT,
					   .progressed_us = ks_now_us()};

	ks_client_wake_on(queue);
	for (int i = 0; i < partitions; i++)
	{
		if (ranges[i].start >= ranges[i].end)
			continue;
		if (rd_kafka_consume_start_queue(consumer.topic, i, ranges[i].start, queue) != 0)
			ks_failure_raise(rd_kafka_last_error(), NULL, "could not read topic \"%s\"",
							 rd_kafka_topic_name(consumer.topic));
		reading.states[i] = RUNNING;
		reading.nrunning++;
	}
	for (uint64_t turn = 1; reading.nrunning > 0; turn++)
	{
		rd_kafka_message_t *message = rd_kafka_consume_queue(queue, 0);

		if (message == NULL)
		{
			if (reading.last_error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
				break;
			endure_silence(&reading);
			ks_loop_wake_by(ks_now_us() + RETRY_PAUSE_US);
			ks_loop_wait();
			continue;
		}
		if (track_message(&reading, message))
		{
			KsConsumed consumed = {
				.partition = message->partition,
				.offset = message->offset,
				.timestamp_ms = rd_kafka_message_timestamp(message, NULL),
				.key = {message->key, message->key_len},
				.value = {message->payload, message->len},
				.original = message,
			};

			callback(&consumed, context);
		}
		rd_kafka_message_destroy(message);
		if (turn % MESSAGES_PER_TURN == 0)
			ks_loop_serve();
	}
	for (int i = 0; i < partitions; i++)
	{
		if (reading.states[i] != STOPPED)
			rd_kafka_consume_stop(consumer.topic, i);
	}
	rd_kafka_queue_destroy(queue);
	ks_free(reading.states);
	return reading.nrunning == 0;
}

void
ks_consumer_read(const KsOffsetRange *ranges, int partitions, KsConsumedCallback callback,
				 void *context)
{
	if (!ks_consumer_try_read(ranges, partitions, callback, context))
		ks_failure_raise_for_topic(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "read",
								   rd_kafka_topic_name(consumer.topic), "Read");
}

bool
ks_consumer_header(const KsConsumed *message, size_t index, KsBytes *name, KsBytes *value)
{
	rd_kafka_headers_t *headers;
	const void *data;

	if (rd_kafka_message_headers(message->original, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
		rd_kafka_header_get_all(headers, index, &name->data, &data, &value->length) !=
			RD_KAFKA_RESP_ERR_NO_ERROR)
		return false;
	name->length = strlen(name->data);
	value->data = data;
	return true;
}
