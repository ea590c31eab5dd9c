/*
 * topic_record.h
 *		What a sink has seen of a topic, as its writer reports it and its worker stores it.
 *
 * A record says only what stays true for as long as the topic keeps its messages.  So one that is
 * out of date, as after a crash, may miss a loss but never shows a false one.
 */
#ifndef KS_IPC_TOPIC_RECORD_H
#define KS_IPC_TOPIC_RECORD_H

#include "common/base/fields.h"
#include "common/options/topic_name.h"

/* This is also the layout of a row of known_topic.partitions. */
typedef struct KsPartitionRecord
{
	int64_t start_offset;
	int64_t end_offset; /* the partition has reached at least this far */

	/*
	 * A "landmark": every message below this offset is older than this time.  It tells the
	 * partition from a later one of the same name that has grown as long.  Zeros if there is none.
	 */
	int64_t landmark_ms;
	int64_t landmark_offset;
} KsPartitionRecord;

typedef enum KsCompaction
{
	KS_COMPACTION_UNKNOWN,
	KS_COMPACTION_OFF,
	KS_COMPACTION_ON,
} KsCompaction;

typedef enum KsTopicLoss
{
	KS_LOSS_NONE,
	KS_LOSS_DELETED,
	KS_LOSS_REPLACED, /* it exists, without messages that it had */
	KS_LOSS_OTHER_CLUSTER,
} KsTopicLoss;

/* When a writer looks at a topic.  Each includes those before it. */
typedef enum KsTopicWatch
{
	KS_WATCH_ONCE_USED, /* before it first sends to it, and from then on */
	KS_WATCH_ALWAYS,	/* from its start, and for a flush if Kafka answers */
	KS_WATCH_STRICTLY,	/* a flush waits until Kafka does */
} KsTopicWatch;

/* All zeros but for the name if nothing is known. */
typedef struct KsTopicRecord
{
	char name[KS_MAX_TOPIC_BYTES + 1];
	uint32_t cluster_hash; /* of the cluster's id; 0 if unknown */
	KsCompaction compaction;
	int32_t npartitions;
	KsPartitionRecord *partitions; /* from ks_alloc(), or NULL */

	/* These are not stored. */
	KsTopicWatch watch;
	bool was_found_in_use; /* did it hold messages when this writer first looked? */
	KsTopicLoss loss;	   /* if any, the rest describes the topic before that */
} KsTopicRecord;

/* Has the topic ever had a message? */
extern bool ks_topic_record_has_messages(const KsTopicRecord *record);

/* Words for a loss, which follow the topic's name. */
extern const char *ks_topic_loss_text(KsTopicLoss loss);

/* Add a record to the payload of a TOPIC_RECORDS. */
extern void ks_put_topic_record(KsBuffer *out, const KsTopicRecord *record);

/* Take the next one.  The caller frees its partitions, even if the reader has failed. */
extern KsTopicRecord ks_get_topic_record(KsReader *in);

#endif
