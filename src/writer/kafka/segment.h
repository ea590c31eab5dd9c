/*
 * segment.h
 *		Some encoded messages of one epoch, in their order.
 *
 * A segment is filled, then produced, and released once all its messages are acknowledged.  It has
 * nothing to do with the segments of a Kafka log.
 */
#ifndef KS_KAFKA_SEGMENT_H
#define KS_KAFKA_SEGMENT_H

#include "common/ipc/protocol.h"
#include "writer/kafka/topic_facts.h"
#include "writer/kafka/transaction.h"

/* A segment is closed once it holds this much, so that it is still in the cache when it is
 * produced. */
#define KS_SEGMENT_BYTES ((size_t) 128 << 10)

/* The most that framing adds to a record within a batch. */
#define KS_RECORD_FRAMING_BYTES 36

/* A message, whose spans lie in its segment's "bytes", and where it goes. */
typedef struct KsOutgoing
{
	KsTopic *topic;
	KsMessage message;
} KsOutgoing;

typedef struct KsSegment
{
	struct KsSegment *next;
	KsBuffer bytes;	  /* keys, values and headers */
	KsBuffer entries; /* an array of KsOutgoing */
	bool lends_bytes; /* to a message that is produced, so that they must stay */
	size_t count;
	size_t acknowledged;	/* so many have reached Kafka */
	uint64_t payload_bytes; /* keys, values and headers */
	KsChangeId first;		/* the least and the greatest of its messages' changes */
	KsChangeId last;
	int64_t produced_us;
	uint64_t required_lsn; /* see ks_recorder_allows() */

	/* The last segment of an epoch holds the progress record, or nothing. */
	bool ends_epoch;
	KsEpochDone done;		 /* less the figures that only sending gives */
	KsGroupOffsets *offsets; /* to commit with it, or NULL */
	bool flushed;			 /* has all before it been acknowledged? */
} KsSegment;

/* An empty segment, which is a released one if there is any. */
extern KsSegment *ks_segment_acquire(void);

/* Give back the buffers of a segment that has been produced, unless it lends them. */
extern void ks_segment_shed(KsSegment *segment);

/* Give a segment back.  librdkafka must be done with all its messages. */
extern void ks_segment_release(KsSegment *segment);

/* Add a message that has been encoded into the segment's "bytes". */
static inline void
ks_segment_add(KsSegment *segment, KsTopic *topic, const KsMessage *message, KsChangeId change_id)
{
	KsOutgoing entry = {topic, *message};

	if (segment->count == 0)
		segment->first = segment->last = change_id;
	else if (ks_change_id_compare(change_id, segment->last) > 0)
		segment->last = change_id;
	else if (ks_change_id_compare(change_id, segment->first) < 0)
		segment->first = change_id;
	ks_buffer_append(&segment->entries, &entry, sizeof(entry));
	segment->count++;
	segment->payload_bytes += ks_message_bytes(message);
}

/* A message by its index, in the order in which they were added. */
static inline const KsOutgoing *
ks_segment_entry(const KsSegment *segment, size_t index)
{
	return (const KsOutgoing *) segment->entries.data + index;
}

/* Should the next change go to another segment? */
static inline bool
ks_segment_is_full(const KsSegment *segment)
{
	return segment->bytes.length + segment->entries.length >= KS_SEGMENT_BYTES;
}

/* The memory that it takes until it is released. */
extern size_t ks_segment_cost_bytes(const KsSegment *segment);

#endif
