/*
 * topic_watch.h
 *		Keeps each topic's record, tells the worker of it, and notices when a topic is lost.
 */
#ifndef KS_KAFKA_TOPIC_WATCH_H
#define KS_KAFKA_TOPIC_WATCH_H

#include "common/ipc/topic_record.h"
#include "common/options/options.h"
#include "writer/kafka/topic_facts.h"

/* What a survey has asked about a partition, and the answers.  Those are -1 if there are none. */
typedef struct KsPartitionSight
{
	int64_t expected_end; /* the record's, before asking: messages may be acknowledged meanwhile */
	int64_t asked_ms;

	int64_t start_offset;
	int64_t end_offset;
	int64_t found_offset; /* of the first message that is no older than "asked_ms" */
} KsPartitionSight;

/* What a survey has seen of a topic. */
typedef struct KsTopicSight
{
	uint32_t cluster_hash;
	KsCompaction compaction;
	int32_t npartitions; /* 0 if the topic is missing */
	KsPartitionSight *partitions;
	bool asks_for_times; /* does "asked_ms" count? */
} KsTopicSight;

/* Carry out TOPIC_RECORDS.  Of a topic that we know already, only "watch" counts. */
extern void ks_topic_watch_learn(KsBytes payload);

/* Begin the sight of a topic that has so many partitions.  The caller frees "partitions". */
extern KsTopicSight ks_topic_watch_prepare(const KsTopic *topic, int32_t npartitions);

/*
 * Take a sight into the topic's record, and return true.  But if it contradicts the record, return
 * false: the caller is to look again soon, and a doubt that lasts becomes a loss.
 */
extern bool ks_topic_watch_judge(KsTopic *topic, const KsTopicSight *sight);

/*
 * Kafka has acknowledged so many messages from this offset on, which is negative if it did not say.
 * Gives up if the partition had been past that offset.
 */
extern void ks_topic_watch_note_delivery(KsTopic *topic, int32_t partition, int64_t offset,
										 int64_t count);

/* Send the worker the records that have changed.  Gives up if a topic is lost. */
extern void ks_topic_watch_report(void);

/* Is the topic compacted?  If that is unknown, these options of its table decide. */
extern bool ks_topic_watch_is_compacted(const KsTopic *topic, const KsTableOptions *options);

#endif
