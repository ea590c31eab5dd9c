/*
 * partition_queue.c
 *		Makes batches and keeps to "linger.ms" in librdkafka's place, to spare the CPU.
 *
 * An idempotent producer has one request under way for each partition.  If more messages become due
 * meanwhile, librdkafka's thread polls in a busy loop until the answer comes.  So it gets a
 * partition's messages only when it can send them, and no more than one batch.  They then also lie
 * together in its memory, which it goes through four times.
 *
 * A request has only one partition, and costs the broker far more than a message does.  So batches
 * that are not full wait until the last ones are answered, and grow with the load.
 */
#include "writer/kafka/partition_queue.h"

#include <sys/param.h>

#include "common/base/alloc.h"
#include "common/base/header_list.h"
#include "writer/kafka/client.h"
#include "writer/kafka/config.h"
#include "writer/kafka/message_run.h"
#include "writer/kafka/topic_state.h"
#include "writer/kafka/transaction.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"

/* A busy partition, or a slow broker, holds up the others for no longer than this. */
#define PATIENCE_US (25 * KS_US_PER_MS)

/* librdkafka's default for "batch.num.messages". */
#define DEFAULT_BATCH_MESSAGES 10000

/* It counts the head of a request as part of the batch. */
#define REQUEST_HEAD_BYTES 1024

#define FLUSH_MS 1

/*
 * What librdkafka may hold beside our own memory.  With very many partitions, the others meanwhile
 * wait their turn here, where a message takes far less, and their batches grow.
 */
#define LIBRARY_BOUND_BYTES ((int64_t) 6 << 20)

/* Its struct for a message, with malloc's overhead.  It also copies the key. */
#define LIBRARY_BYTES_PER_MESSAGE 224

/* It copies headers too, each into an allocation of its own, in a list. */
#define LIBRARY_BYTES_PER_HEADER_BYTE 4

struct KsPartitionQueue
{
	KsTopic *topic;
	int32_t partition;
	KsMessageRun run;	 /* those that librdkafka has, and then these: */
	KsRunMessage *first; /* NULL if there are none */
	KsRunMessage *last;
	int64_t count;
	int64_t bytes;			 /* that they take in a batch, at most */
	int64_t since_us;		 /* when it ceased to be empty */
	uint64_t handed_over;	 /* to librdkafka, and still in the run */
	uint64_t unacknowledged; /* of those */
	int64_t library_bytes;	 /* that those take there */
	bool is_ready;
	KsPartitionQueue *next_ready;
};

/* The queues that have messages and may send them, in the order in which they came to. */
static KsPartitionQueue *ready;
static KsPartitionQueue **ready_end = &ready;
static int nready;
static int64_t ready_since_us = INT64_MAX; /* no "since_us" of theirs is earlier */
static bool has_full;					   /* may any of them be? */

static int busy_queues;	  /* with anything unacknowledged */
static int64_t sent_us;	  /* when librdkafka last got a batch */
static bool is_unflushed; /* since then */
static int64_t library_bytes;
static int64_t batch_messages;

static KsPartitionQueue *
queue_of(KsTopic *topic, int32_t partition)
{
	if (partition >= topic->nqueues)
	{
		topic->queues = ks_realloc(topic->queues != NULL ? topic->queues : ks_alloc(0),
								   ((size_t) partition + 1) * sizeof(KsPartitionQueue *));
		for (; topic->nqueues <= partition; topic->nqueues++)
		{
			topic->queues[topic->nqueues] = ks_alloc(sizeof(KsPartitionQueue));
			topic->queues[topic->nqueues]->topic = topic;
			topic->queues[topic->nqueues]->partition = topic->nqueues;
		}
	}
	return topic->queues[partition];
}

static int64_t
batch_bytes(const KsTopic *topic)
{
	int64_t configured = ks_sink->options.batch_size_bytes;

	return MIN(configured - MIN(configured / 16, REQUEST_HEAD_BYTES), topic->max_batch_bytes);
}

/*
 * A producer that is not idempotent can have several batches under way.  But librdkafka may join
 * them, and so make one that is too large for the topic.
 */
static bool
may_send(const KsPartitionQueue *queue)
{
	return queue->unacknowledged == 0 ||
		   (ks_sink->options.acks != -1 &&
			ks_sink->options.batch_size_bytes <= queue->topic->max_batch_bytes);
}

static bool
is_full(const KsPartitionQueue *queue)
{
	return queue->count >= batch_messages || queue->bytes >= batch_bytes(queue->topic);
}

/* Call when a queue has grown, or may have become able to send. */
static inline void
note_change(KsPartitionQueue *queue)
{
	if (!queue->is_ready)
	{
		if (queue->first == NULL || !may_send(queue))
			return;
		queue->is_ready = true;
		queue->next_ready = NULL;
		*ready_end = queue;
		ready_end = &queue->next_ready;
		nready++;
		ready_since_us = MIN(ready_since_us, queue->since_us);
	}
	has_full |= is_full(queue);
}

void
ks_partition_queue_add(KsSegment *segment)
{
	if (batch_messages == 0)
		batch_messages = ks_configuration_number("batch.num.messages", DEFAULT_BATCH_MESSAGES);
	for (size_t i = 0; i < segment->count; i++)
	{
		const KsOutgoing *outgoing = ks_segment_entry(segment, i);
		KsPartitionQueue *queue = queue_of(outgoing->topic, outgoing->message.partition);
		KsRunMessage *entry = ks_message_run_add(&queue->run, segment, &outgoing->message);

		if (queue->first == NULL)
		{
			queue->first = entry;
			queue->since_us = segment->produced_us;
		}
		else
			queue->last->next = entry;
		queue->last = entry;
		queue->count++;
		queue->bytes += entry->batch_bytes;
		note_change(queue);
	}
}

void
ks_partition_queue_note_delivery(KsTopic *topic, int32_t partition, uint64_t count)
{
	KsPartitionQueue *queue = queue_of(topic, partition);
	int64_t freed_bytes;

	KS_ASSERT(count > 0 && count <= queue->unacknowledged);
	freed_bytes = queue->library_bytes * (int64_t) count / (int64_t) queue->unacknowledged;
	queue->library_bytes -= freed_bytes;
	library_bytes -= freed_bytes;
	queue->unacknowledged -= count;

	/* Several batches may be answered in any order, so none is freed before the last. */
	if (queue->unacknowledged == 0)
	{
		ks_message_run_release(&queue->run, queue->handed_over);
		queue->handed_over = 0;
		busy_queues--;
	}
	note_change(queue);
}

static rd_kafka_headers_t *
copy_headers(KsBytes rest)
{
	uint32_t count = ks_headers_take_count(&rest);
	rd_kafka_headers_t *headers = rd_kafka_headers_new(count);

	while (count-- > 0)
	{
		KsBytes name;
		KsBytes value;

		ks_headers_take(&rest, &name, &value);
		if (rd_kafka_header_add(headers, name.data, (ssize_t) name.length, value.data,
								(ssize_t) value.length) != RD_KAFKA_RESP_ERR_NO_ERROR)
			ks_internal_error("could not add a header");
	}
	return headers;
}

/*
 * Hand a message to librdkafka, which copies the key, borrows the value and takes over the headers.
 * Of its calls to produce, only this kind takes a timestamp.
 */
static void
produce(rd_kafka_t *client, const KsPartitionQueue *queue, const KsRunMessage *message)
{
	char *key = message->key_bytes < 0 ? NULL : message->key;
	char *value = message->value_bytes < 0 ? NULL : message->value;
	size_t key_bytes = (size_t) MAX(message->key_bytes, 0);
	size_t value_bytes = (size_t) MAX(message->value_bytes, 0);
	rd_kafka_headers_t *headers =
		message->header_bytes > 0
			? copy_headers((KsBytes){message->value + value_bytes, message->header_bytes})
			: NULL;
	rd_kafka_resp_err_t code = rd_kafka_producev(
		client, RD_KAFKA_V_RKT(queue->topic->handle), RD_KAFKA_V_PARTITION(queue->partition),
		RD_KAFKA_V_KEY(key, key_bytes), RD_KAFKA_V_VALUE(value, value_bytes),
		RD_KAFKA_V_TIMESTAMP(message->timestamp_ms), RD_KAFKA_V_OPAQUE(message->segment),
		RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);

	if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
		ks_transaction_fail_to_deliver(queue->topic->facts.name, code);
}

/* Hand over as many messages as make a batch.  A lone one always does. */
static void
send_batch(KsPartitionQueue *queue)
{
	rd_kafka_t *client = ks_client();
	int64_t limit_bytes = batch_bytes(queue->topic);
	KsRunMessage *entry = queue->first;
	int64_t count = 0;
	int64_t bytes = 0;
	int64_t copied_bytes = 0;

	do
	{
		__builtin_prefetch(entry->next);
		produce(client, queue, entry);
		count++;
		bytes += entry->batch_bytes;
		copied_bytes += LIBRARY_BYTES_PER_MESSAGE + MAX(entry->key_bytes, 0) +
						(int64_t) entry->header_bytes * LIBRARY_BYTES_PER_HEADER_BYTE;
		entry = entry->next;
	} while (entry != NULL && count < batch_messages && bytes + entry->batch_bytes <= limit_bytes);

	queue->first = entry;
	queue->count -= count;
	queue->bytes -= bytes;
	busy_queues += queue->unacknowledged == 0;
	queue->unacknowledged += count;
	queue->handed_over += count;
	queue->library_bytes += copied_bytes;
	library_bytes += copied_bytes;
	sent_us = ks_now_us();
	is_unflushed = true;
}

static bool
library_has_room(void)
{
	return library_bytes < LIBRARY_BOUND_BYTES;
}

/* Send a batch of each ready queue in turn, or only of those that are full. */
static void
send_ready(bool only_full)
{
	int64_t earlier_since_us = ready_since_us;
	bool had_full = has_full;
	int left = nready;

	ready_since_us = INT64_MAX;
	has_full = false;
	for (; left > 0 && ready != NULL && library_has_room(); left--)
	{
		KsPartitionQueue *queue = ready;

		if ((ready = queue->next_ready) == NULL)
			ready_end = &ready;
		nready--;
		queue->is_ready = false;
		while (queue->first != NULL && may_send(queue) && library_has_room() &&
			   (!only_full || is_full(queue)))
			send_batch(queue);
		note_change(queue);
	}
	if (left > 0)
	{
		ready_since_us = MIN(ready_since_us, earlier_since_us);
		has_full |= had_full;
	}
}

static int64_t
due_us(void)
{
	return ready_since_us + ks_sink->options.linger_ms * KS_US_PER_MS +
		   (busy_queues > 0 ? PATIENCE_US : 0);
}

/*
 * librdkafka lingers a little itself, so that it does not send half a batch.  A flush ends that,
 * but only while it lasts, and for as many requests as may be under way.  It blocks us, so it is
 * for when we would otherwise sleep, or are in a hurry.
 */
static void
cut_linger_short(void)
{
	if (ks_now_us() - sent_us >= KS_HANDOVER_MS * KS_US_PER_MS ||
		(!is_unflushed && busy_queues <= ks_sink->options.max_in_flight))
		return;
	is_unflushed = false;
	rd_kafka_flush(ks_client(), FLUSH_MS);
	ks_loop_wake_by(0);
}

void
ks_partition_queue_tend(bool is_urgent)
{
	if (ready != NULL && (is_urgent || ks_now_us() >= due_us()))
		send_ready(false);
	else if (has_full)
		send_ready(true);
	if (ready != NULL && library_has_room())
		ks_loop_wake_by(due_us());
	if (busy_queues > 0 && (is_urgent || ks_loop_is_idle()))
		cut_linger_short();
}
