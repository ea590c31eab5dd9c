/*
 * message_run.h
 *		One partition's messages, side by side in memory, until Kafka has them.
 *
 * A segment has the messages of all partitions in turn.  Left there, each would be fetched from
 * memory by itself, and none could be freed until every partition had had its batch.
 */
#ifndef KS_KAFKA_MESSAGE_RUN_H
#define KS_KAFKA_MESSAGE_RUN_H

#include "writer/kafka/segment.h"

typedef struct KsRunMessage
{
	struct KsRunMessage *next;
	KsSegment *segment;
	char *key;
	char *value; /* which the headers follow */
	int64_t timestamp_ms;
	int32_t key_bytes; /* -1 for a null, like the next */
	int32_t value_bytes;
	uint32_t header_bytes;
	uint32_t batch_bytes; /* the most that it takes in a batch */
} KsRunMessage;

/* Starts zeroed. */
typedef struct KsMessageRun
{
	struct KsRunBlock *oldest;
	struct KsRunBlock *newest;
} KsMessageRun;

/*
 * Append a message of this segment, with "next" set to NULL.  It is copied, unless it is large, in
 * which case this sets the segment's "lends_bytes".
 */
extern KsRunMessage *ks_message_run_add(KsMessageRun *run, KsSegment *segment,
										const KsMessage *message);

/* Free so many of the oldest messages. */
extern void ks_message_run_release(KsMessageRun *run, uint64_t count);

/* The memory that all runs take. */
extern size_t ks_message_run_total_bytes(void);

#endif
