/*
 * topic.h
 *		The list of topics that this writer uses, and asking the cluster about them.
 */
#ifndef KS_KAFKA_TOPIC_H
#define KS_KAFKA_TOPIC_H

#include "common/options/options.h"
#include "writer/kafka/topic_facts.h"

/* Find the topic of this name, or add it as one that we may not create.  Does no I/O. */
extern KsTopic *ks_topic_named(const char *name);

/*
 * The same for a topic that rows go to.  The first options with "topic.create" that are given for a
 * name say how to create it.
 */
extern KsTopic *ks_topic_declare(const char *name, const KsTableOptions *options);

/* The pointer stays valid, and what it points to is kept up to date. */
extern const KsTopicFacts *ks_topic_facts(const KsTopic *topic);

/* Has the cluster told us its settings?  If not, those among its facts are only assumed. */
extern bool ks_topic_knows_settings(const KsTopic *topic);

/* The head of the list of all topics, in the order in which they were added. */
extern KsTopic *ks_topic_first(void);

/* Have all metadata from now on include the topics, but for the dormant ones.  Does no I/O. */
extern void ks_topic_open_all(void);

/* Bring the topics up to date with the latest metadata. */
extern void ks_topic_absorb_metadata(void);

/* Ask once whether the topics exist, and wait for the answer.  Creates none. */
extern void ks_topic_look_up_all(void);

/* Ask once for the settings of those that were found and lack them, and wait for the answer. */
extern void ks_topic_describe_all(void);

/* Give up if the last look-up showed that the cluster denies us the topic. */
extern void ks_topic_check_access(const KsTopic *topic);

/* Look the topic up until the answer is clear.  Gives up if we are not allowed to know. */
extern bool ks_topic_exists(KsTopic *topic);

/*
 * For a topic that we do not write to.  Unless we know of the partition, waits for a clear answer.
 */
extern bool ks_topic_has_partition(const char *name, int32_t partition);

/* For a request: connect to the cluster if need be, and then do as ks_topic_exists(). */
extern bool ks_topic_inspect(KsTopic *topic);

/* For a request: connect likewise, and then do as ks_topic_look_up_all(). */
extern void ks_topic_inspect_all(void);

/* The partitions that it has; else those that we would create it with, if we know; else -1. */
extern int32_t ks_topic_expected_partitions(const KsTopic *topic);

/* If the metadata shows why the topic takes no writes, fill in detail and hint and return true. */
extern bool ks_topic_explain_stall(const KsTopic *topic, KsError *err);

#endif
