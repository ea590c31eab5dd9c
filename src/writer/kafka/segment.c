/*
 * segment.c
 *		Recycles the buffers of segments, so that rows cost no allocation once those have grown.
 */
#include "writer/kafka/segment.h"

#include "common/base/alloc.h"

#define MAX_SPARES 16
#define KEEP_BYTES (2 * KS_SEGMENT_BYTES)

static struct
{
	KsBuffer bytes;
	KsBuffer entries;
} spares[MAX_SPARES];

static int nspares;

KsSegment *
ks_segment_acquire(void)
{
	KsSegment *segment = ks_alloc(sizeof(KsSegment));

	if (nspares == 0)
	{
		ks_buffer_init(&segment->bytes);
		ks_buffer_init(&segment->entries);
		return segment;
	}
	nspares--;
	segment->bytes = spares[nspares].bytes;
	segment->entries = spares[nspares].entries;
	return segment;
}

void
ks_segment_shed(KsSegment *segment)
{
	if (segment->lends_bytes || segment->bytes.data == NULL)
		return;
	if (nspares == MAX_SPARES)
	{
		ks_buffer_free(&segment->bytes);
		ks_buffer_free(&segment->entries);
	}
	else
	{
		ks_buffer_reset(&segment->bytes, KEEP_BYTES);
		ks_buffer_reset(&segment->entries, KEEP_BYTES);
		spares[nspares].bytes = segment->bytes;
		spares[nspares].entries = segment->entries;
		nspares++;
	}
	segment->bytes = segment->entries = (KsBuffer){0};
}

void
ks_segment_release(KsSegment *segment)
{
	KS_ASSERT(segment->acknowledged == segment->count);
	segment->lends_bytes = false;
	ks_segment_shed(segment);
	ks_free(segment);
}

size_t
ks_segment_cost_bytes(const KsSegment *segment)
{
	return sizeof(KsSegment) + segment->bytes.capacity + segment->entries.capacity;
}
