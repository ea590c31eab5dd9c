/*
 * topic.h
 *		The topics that this writer uses, and what the cluster has said about them.
 */
#ifndef KS_KAFKA_TOPIC_H
#define KS_KAFKA_TOPIC_H

#include <librdkafka/rdkafka.h>

#include "writer/kafka/kafka.h"
#include "writer/kafka/plan.h"

typedef enum KsTopicState
{
	KS_TOPIC_UNKNOWN,	/* not asked about, or with no clear answer */
	KS_TOPIC_MISSING,	/* does not exist */
	KS_TOPIC_FOUND,		/* exists */
	KS_TOPIC_DESCRIBED, /* and we have its settings, or have been refused them */
	KS_TOPIC_READY,		/* and we send to it, so that losing it is an error */
} KsTopicState;

struct KsTopic
{
	KsTopic *next;
	KsTopicFacts facts;
	KsTopicState state;
	bool gets_keyless_rows;
	rd_kafka_topic_t *handle; /* NULL until it is first asked about; its opaque is this struct */

	/* For creating it. */
	KsTopicPlan *plan; /* NULL if we may not */
	bool is_progress;  /* then a broker must never create it with its own defaults */
	bool was_missing;
	rd_kafka_resp_err_t refusal_code; /* of the last attempt */
	char *refusal;

	/* From the latest metadata. */
	rd_kafka_resp_err_t metadata_code;
	int times_missing;			  /* in a row */
	int32_t leaderless_partition; /* -1 if there is none */
	int replicas;
	int fewest_in_sync;
	int under_replicated; /* partitions */

	/* From its settings. */
	bool settings_known;
	bool expires; /* does its cleanup policy delete old records? */
	int min_in_sync;

	uint64_t acknowledged_messages;
	uint64_t acknowledged_bytes;

	/* For producer.c: each partition's unacknowledged bytes, where they have to be limited. */
	int64_t window_bytes; /* 0 if they need not be */
	int64_t *unacknowledged_bytes;
	int32_t window_partitions;
};

/* All declared topics, linked by "next". */
extern KsTopic *ks_topics(void);

/* Declare a topic that is not to be created, or find it. */
extern KsTopic *ks_topic_named(const char *name);

/* Ask whether the declared topics exist; and for the settings of those that are found. */
extern void ks_topics_look_up(void);
extern void ks_topics_describe(void);

/* Look it up until the answer is clear.  Gives up if we may not know. */
extern bool ks_topic_exists(KsTopic *topic);

/* Give up if the cluster denies us the topic. */
extern void ks_topic_check_access(const KsTopic *topic);

/* If the metadata shows why the topic takes no writes, fill in detail and hint. */
extern bool ks_topic_explain_stall(const KsTopic *topic, KsError *err);

#endif
