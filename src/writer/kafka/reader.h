/*
 * reader.h
 *		Reads the committed records of one topic, with no consumer group.
 */
#ifndef KS_KAFKA_READER_H
#define KS_KAFKA_READER_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

/* A range of one partition's offsets, without its end. */
typedef struct KsRange
{
	int64_t start;
	int64_t end;
} KsRange;

typedef void (*KsRecordCallback)(const rd_kafka_message_t *record, void *context);

/* There is one reader at most.  The topic must exist.  Opening may be repeated. */
extern void ks_reader_open(const char *topic);
extern void ks_reader_close(void);

/* What can be read of the first partitions: up to the oldest transaction that is still open. */
extern void ks_reader_stable_ranges(KsRange *ranges, int partitions);

/* The offset after a partition's last record, committed or not. */
extern int64_t ks_reader_log_end(int32_t partition);

/* Pass on each committed record in the ranges, which are indexed by partition and may be empty. */
extern void ks_reader_scan(const KsRange *ranges, int partitions, KsRecordCallback callback,
						   void *context);

#endif
