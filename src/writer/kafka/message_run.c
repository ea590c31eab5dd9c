/*
 * message_run.c
 *		Keeps a run in blocks, which start small, since there may be thousands of partitions.
 */
#include "writer/kafka/message_run.h"

#include <sys/param.h>

#include "common/base/alloc.h"

#define LEAST_BLOCK_BYTES ((size_t) 512)
#define MOST_BLOCK_BYTES ((size_t) 64 << 10)

/* A copy of more would gain nothing, and double the memory that a large row takes. */
#define MOST_COPIED_BYTES ((int64_t) 16 << 10)

typedef struct KsRunBlock
{
	struct KsRunBlock *next;
	uint64_t count; /* of its messages, less those released */
	size_t used_bytes;
	size_t capacity_bytes;
	_Alignas(KsRunMessage) char data[];
} KsRunBlock;

static size_t total_bytes;

static void
add_block(KsMessageRun *run, size_t needed_bytes)
{
	size_t usual_bytes = run->newest != NULL
							 ? MIN(run->newest->capacity_bytes * 3 / 2, MOST_BLOCK_BYTES)
							 : LEAST_BLOCK_BYTES;
	size_t bytes = MAX(usual_bytes, needed_bytes);
	KsRunBlock *block = ks_alloc(sizeof(KsRunBlock) + bytes);

	block->capacity_bytes = bytes;
	if (run->newest != NULL)
		run->newest->next = block;
	else
		run->oldest = block;
	run->newest = block;
	total_bytes += sizeof(KsRunBlock) + bytes;
}

/* Room for a message, and for so many bytes after it. */
static KsRunMessage *
reserve(KsMessageRun *run, size_t copied_bytes)
{
	size_t bytes = roundup(sizeof(KsRunMessage) + copied_bytes, _Alignof(KsRunMessage));
	KsRunBlock *block = run->newest;

	if (block == NULL || block->capacity_bytes - block->used_bytes < bytes)
		add_block(run, bytes);
	block = run->newest;
	block->count++;
	block->used_bytes += bytes;
	return (KsRunMessage *) (block->data + block->used_bytes - bytes);
}

KsRunMessage *
ks_message_run_add(KsMessageRun *run, KsSegment *segment, const KsMessage *message)
{
	size_t key_bytes = (size_t) MAX(message->key.length, 0);
	size_t rest_bytes = (size_t) MAX(message->value.length, 0) + message->header_bytes;
	bool is_copied = ks_message_bytes(message) <= MOST_COPIED_BYTES;
	KsRunMessage *added = reserve(run, is_copied ? key_bytes + rest_bytes : 0);
	char *copy = (char *) (added + 1);

	*added = (KsRunMessage){
		.segment = segment,
		.key = key_bytes > 0 ? segment->bytes.data + message->key.at : copy,
		.value = rest_bytes > 0 ? segment->bytes.data + message->value.at : copy,
		.timestamp_ms = message->timestamp_ms,
		.key_bytes = (int32_t) message->key.length,
		.value_bytes = (int32_t) message->value.length,
		.header_bytes = message->header_bytes,
		.batch_bytes = (uint32_t) (ks_message_bytes(message) + KS_RECORD_FRAMING_BYTES),
	};
	segment->lends_bytes |= !is_copied;
	if (is_copied && key_bytes > 0)
		added->key = memcpy(copy, added->key, key_bytes);
	if (is_copied && rest_bytes > 0)
		added->value = memcpy(copy + key_bytes, added->value, rest_bytes);
	return added;
}

void
ks_message_run_release(KsMessageRun *run, uint64_t count)
{
	while (run->oldest != NULL && run->oldest->count <= count)
	{
		KsRunBlock *block = run->oldest;

		count -= block->count;
		run->oldest = block->next;
		total_bytes -= sizeof(KsRunBlock) + block->capacity_bytes;
		ks_free(block);
	}
	KS_ASSERT(run->oldest != NULL || count == 0);
	if (run->oldest != NULL)
		run->oldest->count -= count;
	else
		run->newest = NULL;
}

size_t
ks_message_run_total_bytes(void)
{
	return total_bytes;
}
