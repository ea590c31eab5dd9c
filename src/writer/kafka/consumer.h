/*
 * consumer.h
 *		Reads the committed messages of one topic, for the progress record, peek() and verify().
 *
 * There is one consumer at most, and it needs the main client to be open.  These functions wait,
 * and retry what fails.  If that goes on for long, a request gives up, and a sink shows a problem.
 */
#ifndef KS_KAFKA_CONSUMER_H
#define KS_KAFKA_CONSUMER_H

#include "common/base/buffer.h"

/* A range of one partition's offsets, without its end. */
typedef struct KsOffsetRange
{
	int64_t start;
	int64_t end;
} KsOffsetRange;

/* A message that was read.  It is valid only during the callback. */
typedef struct KsConsumed
{
	int32_t partition;
	int64_t offset;
	int64_t timestamp_ms; /* -1 if it has none */
	KsBytes key;
	KsBytes value;
	const void *original; /* librdkafka's, for ks_consumer_header() */
} KsConsumed;

typedef void (*KsConsumedCallback)(const KsConsumed *message, void *context);

/* Start the consumer, unless it is open already.  The topic must exist by the first read. */
extern void ks_consumer_open(const char *topic);

/*
 * The same, but until it is closed it takes every message for a committed one, and every
 * transaction for ended.  No consumer may be open.
 */
extern void ks_consumer_open_uncommitted(const char *topic);

/* End the consumer, if it is open.  That goes on in the background. */
extern void ks_consumer_close(void);

typedef enum KsTopicAccess
{
	KS_ACCESS_GRANTED,
	KS_ACCESS_DENIED,
	KS_ACCESS_MISSING,
} KsTopicAccess;

/* Ask about the topic until the answer is clear.  The main client learns nothing of it. */
extern KsTopicAccess ks_consumer_look_up(void);

/*
 * Fill in what can be read of each of the first partitions: from its start up to the oldest
 * transaction that is still open.
 */
extern void ks_consumer_stable_ranges(KsOffsetRange *ranges, int partitions);

/* The offset after a partition's last message, committed or not. */
extern int64_t ks_consumer_log_end(int32_t partition);

/* Pass on each committed message in the ranges, which are indexed by partition and may be empty. */
extern void ks_consumer_read(const KsOffsetRange *ranges, int partitions,
							 KsConsumedCallback callback, void *context);

/* The same, but return false rather than give up if we are not allowed to. */
extern bool ks_consumer_try_read(const KsOffsetRange *ranges, int partitions,
								 KsConsumedCallback callback, void *context);

/* Get one of a message's headers.  False if it has no more than "index" of them. */
extern bool ks_consumer_header(const KsConsumed *message, size_t index, KsBytes *name,
							   KsBytes *value);

#endif
