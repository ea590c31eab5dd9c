/*
 * segment.c
 *		Recycles segments, so that rows cost no allocation once the first few have grown.
 */
#include "writer/kafka/segment.h"

#include "common/alloc.h"

#define MAX_SPARES 32
#define KEEP_BYTES (2 * KS_SEGMENT_BYTES)

/* librdkafka's struct for a message, with malloc's overhead.  It also copies the key. */
#define LIBRARY_BYTES_PER_MESSAGE 224

/* A record batch's header, and a lone record's fields of one byte each. */
#define BATCH_HEADER_BYTES 61
#define RECORD_FIXED_BYTES 4

static KsSegment *spares;
static int nspares;

KsSegment *
ks_segment_acquire(void)
{
	KsSegment *segment = spares;

	if (segment != NULL)
	{
		spares = segment->next;
		nspares--;
		*segment = (KsSegment){.bytes = segment->bytes, .entries = segment->entries};
		return segment;
	}
	segment = ks_alloc(sizeof(KsSegment));
	ks_buffer_init(&segment->bytes);
	ks_buffer_init(&segment->entries);
	return segment;
}

void
ks_segment_release(KsSegment *segment)
{
	if (nspares == MAX_SPARES)
	{
		ks_buffer_free(&segment->bytes);
		ks_buffer_free(&segment->entries);
		ks_free(segment);
		return;
	}
	ks_buffer_reset(&segment->bytes, KEEP_BYTES);
	ks_buffer_reset(&segment->entries, KEEP_BYTES);
	segment->next = spares;
	spares = segment;
	nspares++;
}

size_t
ks_segment_cost_bytes(const KsSegment *segment)
{
	return sizeof(KsSegment) + segment->bytes.capacity + segment->entries.capacity +
		   segment->key_bytes + segment->count * LIBRARY_BYTES_PER_MESSAGE;
}

/* Of a zigzag varint.  A null's length, -1, takes one byte. */
static int
length_bytes(int64_t length)
{
	int bytes = 1;

	for (uint64_t rest = length > 0 ? (uint64_t) length << 1 : 0; rest >= 0x80; rest >>= 7)
		bytes++;
	return bytes;
}

int64_t
ks_message_batch_bytes(const KsMessage *message)
{
	int64_t record_bytes = RECORD_FIXED_BYTES + length_bytes(message->key.length) +
						   length_bytes(message->value.length) + ks_message_bytes(message);

	return BATCH_HEADER_BYTES + length_bytes(record_bytes) + record_bytes;
}
