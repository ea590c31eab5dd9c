/*
 * topic_state.h
 *		All that is known of a topic.  This is for kafka/ alone; other code has topic_facts.h.
 */
#ifndef KS_KAFKA_TOPIC_STATE_H
#define KS_KAFKA_TOPIC_STATE_H

#include "common/ipc/topic_record.h"
#include "writer/kafka/creation_settings.h"
#include "writer/kafka/topic_facts.h"

/* A topic that we send to goes through these in order, with or without the second. */
typedef enum KsTopicState
{
	KS_TOPIC_UNKNOWN,	/* not asked about, or with no clear answer */
	KS_TOPIC_MISSING,	/* does not exist */
	KS_TOPIC_FOUND,		/* exists */
	KS_TOPIC_DESCRIBED, /* and we have its settings, or have been refused them */
	KS_TOPIC_READY,		/* and it has been surveyed, so that we may send to it */
} KsTopicState;

typedef struct KsPartitionQueue KsPartitionQueue;

struct KsTopic
{
	KsTopicFacts facts; /* first, so that a pointer to facts serves to look a topic up */
	KsTopic *next;
	KsTopicState state;
	bool gets_keyless_rows;
	bool is_used;			  /* has anything been about to go to it? */
	bool is_dormant;		  /* only its record has brought it here, so do not ask about it */
	bool is_progress;		  /* is it the progress topic? */
	rd_kafka_topic_t *handle; /* NULL until it is first asked about; its opaque is this struct */

	/* For creating it. */
	KsCreationSettings *creation;	  /* NULL if we may not */
	bool was_missing;				  /* so its leaders may not be ready yet */
	rd_kafka_resp_err_t refusal_code; /* of the last attempt */
	char *refusal;

	/* From the latest metadata. */
	rd_kafka_resp_err_t metadata_code;
	int32_t listed_partitions;	  /* 0 unless it exists */
	int times_missing;			  /* in a row */
	int32_t leaderless_partition; /* -1 if there is none */
	int replicas;
	int fewest_in_sync;
	int under_replicated; /* partitions */

	/* From its settings. */
	bool settings_known;
	bool hides_settings; /* we have been refused them */
	bool expires;		 /* does its cleanup policy delete old records? */
	int min_in_sync;
	int64_t max_batch_bytes; /* of messages, with a margin; 0 until it is described */

	/* For topic_watch.c. */
	KsTopicRecord record;
	int64_t *acknowledged_ends; /* by partition: our next message cannot land before this */
	bool is_surveyed;			/* has this writer found it to agree with its record? */
	int doubts;					/* sights in a row that did not */
	int64_t doubted_us;			/* the time of the first of those */
	bool has_changed;			/* since the record was reported */
	KsTopic *next_changed;

	uint64_t acknowledged_messages;
	uint64_t acknowledged_bytes;

	/* For partition_queue.c. */
	KsPartitionQueue **queues; /* by partition, as far as any has been sent to */
	int32_t nqueues;
};

#endif
