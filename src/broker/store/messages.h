/*
 * messages.h
 *		Appends to kafka.messages, and reads it in a partition's order.
 */
#ifndef KB_MESSAGES_H
#define KB_MESSAGES_H

#include "access/genam.h"

#include "broker/codec/records.h"
#include "broker/store/partitions.h"
#include "broker/store/topics.h"

typedef enum KbMessageColumn
{
	KB_COLUMN_TOPIC_ID,
	KB_COLUMN_PARTITION_ID,
	KB_COLUMN_GLOBAL_OFFSET,
	KB_COLUMN_PARTITION_OFFSET,
	KB_COLUMN_KEY,
	KB_COLUMN_VALUE,
	KB_COLUMN_HEADERS,
	KB_COLUMN_CREATED_AT,
	KB_COLUMN_LATEST_AT,
	KB_COLUMN_TOPIC,
	KB_COLUMN_TOPIC_PARTITIONS,
	KB_COLUMN_TOPIC_RETENTION_MS, /* missing until the extension is updated from 0.1.0 */
	KB_MESSAGE_COLUMNS,
} KbMessageColumn;

/* One transaction's appending. */
typedef struct KbAppender KbAppender;

/* A partition as it will be once the appender has committed. */
typedef struct KbTail
{
	KbPartition partition;
	Datum topic_name;
	int32 topic_partitions;
	int64 topic_retention_ms;
	bool changed;
} KbTail;

/* Locks the tables, so call it before locking topics. */
extern KbAppender *kb_append_begin(void);

/* The caller holds the topic's lock. */
extern KbTail *kb_append_tail(KbAppender *appender, const KbTopicRow *topic, int32 index);

/* Copies the record, and gives it the tail's next offset. */
extern void kb_append(KbAppender *appender, KbTail *tail, const KbRecord *record);

extern void kb_append_end(KbAppender *appender);

/* Reads under the active snapshot. */
typedef struct KbScan
{
	Relation table;
	Relation index;
	SysScanDesc scan;
	Datum values[KB_MESSAGE_COLUMNS];
	bool nulls[KB_MESSAGE_COLUMNS];

	/* Of the current message. */
	int64 offset;
	int64 timestamp_ms;
	int64 latest_ms;
} KbScan;

extern void kb_scan_begin(KbScan *scan, KbPartitionId id, int64 from_offset);
extern bool kb_scan_next(KbScan *scan);

/* The size of the key, the value and the headers, without fetching them. */
extern size_t kb_scan_bytes(const KbScan *scan);

/* Valid until the scan moves. */
extern KbRecord kb_scan_record(const KbScan *scan);

extern void kb_scan_end(KbScan *scan);

/* An offset before which every message is older than "timestamp_ms", and as late as can be told. */
extern int64 kb_offset_after_older(const KbPartition *partition, int64 timestamp_ms);

#endif
