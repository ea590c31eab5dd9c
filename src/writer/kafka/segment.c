/*
 * segment.c
 *		Recycles segments, so that rows cost no allocation once the first few have grown.
 */
#include "writer/kafka/segment.h"

#include "common/base/alloc.h"

#define MAX_SPARES 64
#define KEEP_BYTES (2 * KS_SEGMENT_BYTES)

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
	KS_ASSERT(segment->acknowledged == segment->count);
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
	return sizeof(KsSegment) + segment->bytes.capacity + segment->entries.capacity;
}
