/*
 * plan.h
 *		How a topic is to be created: what its options say, and else its envelope's defaults.
 */
#ifndef KS_KAFKA_PLAN_H
#define KS_KAFKA_PLAN_H

#include <librdkafka/rdkafka.h>

#include "common/options.h"

typedef struct KsTopicPlan
{
	int partitions;		 /* -1 for the broker's default */
	int replicas;		 /* likewise, unless the topic is durable */
	bool is_durable;	 /* has it by default several replicas, as far as there are brokers? */
	KsOptionList config; /* with its own copies of the strings */
} KsTopicPlan;

/* These borrow nothing.  The second is for the topic of a table with these options. */
extern KsTopicPlan *ks_plan_create(int partitions, int replicas, const KsOptionList *config);
extern KsTopicPlan *ks_plan_for_options(const KsOptions *options);
extern void ks_plan_free(KsTopicPlan *plan);

/* For a cluster of this size.  The caller destroys the result. */
extern rd_kafka_NewTopic_t *ks_plan_request(const KsTopicPlan *plan, const char *name, int brokers);

#endif
