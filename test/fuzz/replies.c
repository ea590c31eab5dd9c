/*
 * replies.c
 *		Fuzzes all that the server reads from its writer: the queue, and each reply's decoder.
 *
 * An input is two bytes that say where in the ring the sender begins, and then the bytes that it
 * writes there, frame headers included.  A channel adds only wake-ups to its queues.
 */
#include "fuzz.h"

#include "common/base/alloc.h"
#include "common/ipc/protocol.h"
#include "common/ipc/queue.h"
#include "common/ipc/topic_record.h"

#define RING_BYTES ((size_t) 2048)
#define MAX_MESSAGE_BYTES (2 * RING_BYTES)

/* A decoder accepts exactly what its encoder can write. */
#define CHECK_DECODER(name, type, payload) \
	do \
	{ \
		type message; \
		KsBuffer again; \
\
		if (!ks_decode_##name(payload, &message)) \
			break; \
		ks_buffer_init(&again); \
		ks_encode_##name(&again, &message); \
		FUZZ_REQUIRE(ks_bytes_equal(ks_buffer_bytes(&again), payload)); \
		ks_buffer_free(&again); \
	} while (0)

#define ENCODE_SEED(name, type, ...) \
	do \
	{ \
		payload.length = 0; \
		ks_encode_##name(&payload, &(type){__VA_ARGS__}); \
		add_seed(ks_buffer_bytes(&payload)); \
	} while (0)

/* Whatever its type says, a payload goes to every decoder. */
static void
decode(KsBytes in_ring)
{
	KsBytes payload = fuzz_copy(in_ring);

	CHECK_DECODER(error, KsError, payload);
	CHECK_DECODER(writer_status, KsWriterStatus, payload);
	CHECK_DECODER(epoch_done, KsEpochDone, payload);
	CHECK_DECODER(progress_reply, KsProgressReply, payload);
	CHECK_DECODER(peeked_message, KsPeekedMessage, payload);
	CHECK_DECODER(registered, KsRegistered, payload);
	CHECK_DECODER(finding, KsFinding, payload);
	CHECK_DECODER(bad_record, KsBadRecordReport, payload);
	fuzz_touch(ks_get_digest(&(KsReader){.rest = payload}).key);
	ks_free(ks_get_topic_record(&(KsReader){.rest = payload}).partitions);
	free((void *) payload.data);
}

static void
receive_all(KsQueue *queue)
{
	uint16_t type;
	KsBytes payload;

	while (ks_queue_receive(queue, &type, &payload))
	{
		FUZZ_REQUIRE(payload.length <= MAX_MESSAGE_BYTES);
		decode(payload);
		ks_queue_release(queue);
	}
}

/* Publish a ringful at a time, whether or not the receiver has made room. */
static void
scribble(KsQueue *queue, const uint8_t *data, size_t size)
{
	uint64_t head = queue->position;

	for (size_t i = 0; i < size; i++)
	{
		queue->ring[head++ % RING_BYTES] = (char) data[i];
		if (i + 1 < size && (i + 1) % RING_BYTES != 0)
			continue;
		atomic_store(&queue->shared->head, head);
		receive_all(queue);
	}
}

/* The writer can also lie about how far it has read the commands. */
static void
send_with_tail(KsQueue *queue, uint64_t tail, KsBytes payload)
{
	size_t sent_bytes = 0;

	atomic_store(&queue->shared->tail, tail);
	(void) ks_queue_try_send(queue, KS_MSG_BATCH, payload, &sent_bytes);
	FUZZ_REQUIRE(sent_bytes <= payload.length && ks_queue_used_bytes(queue) <= RING_BYTES);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	KsQueueIndexes indexes = {0};
	KsQueue queue;
	uint64_t tail = 0;

	if (size < 2)
		return 0;
	ks_queue_init(&queue, &indexes, calloc(1, RING_BYTES), RING_BYTES, MAX_MESSAGE_BYTES);
	queue.position = (uint64_t) (data[0] | data[1] << 8) * 8;
	scribble(&queue, data + 2, size - 2);

	if (size >= sizeof(tail))
		memcpy(&tail, data + size - sizeof(tail), sizeof(tail));
	send_with_tail(&queue, queue.position - tail, (KsBytes){(const char *) data, size});
	ks_queue_free(&queue);
	free(queue.ring);
	return 0;
}

/* What an honest writer puts in the ring for this payload. */
static void
add_seed(KsBytes payload)
{
	_Alignas(8) char room[8 + RING_BYTES] = {0};
	KsQueueIndexes indexes = {0};
	size_t sent_bytes = 0;
	KsQueue queue;

	ks_queue_init(&queue, &indexes, room + 8, RING_BYTES, MAX_MESSAGE_BYTES);
	FUZZ_REQUIRE(ks_queue_try_send(&queue, KS_MSG_ERROR, payload, &sent_bytes));
	fuzz_add_seed((KsBytes){queue.ring - 2, 2 + queue.position});
	ks_queue_free(&queue);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static const char fragmented[RING_BYTES / 2];
	const KsBytes some = {"bytes", 5};
	KsBuffer payload;

	ks_buffer_init(&payload);
	ENCODE_SEED(error, KsError, .kind = KS_ERROR_TRANSIENT, .message = "message",
				.detail = "detail", .hint = "hint");
	ENCODE_SEED(writer_status, KsWriterStatus, .brokers_up = 1, .acknowledged = 2);
	ENCODE_SEED(epoch_done, KsEpochDone, .epoch = 1, .records = 2);
	ENCODE_SEED(progress_reply, KsProgressReply, .topic_exists = true,
				.progress = {fragmented, sizeof(fragmented)}, .is_hanging = true);
	ENCODE_SEED(peeked_message, KsPeekedMessage, .topic = "t", .value = some, .value_text = some);
	ENCODE_SEED(registered, KsRegistered, .version = 1, .subject = "t-value", .definition = "{}");
	ENCODE_SEED(finding, KsFinding, true, "object", "problem", "fix");
	ks_buffer_free(&payload);
	return 0;
}
