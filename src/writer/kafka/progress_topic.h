/*
 * progress_topic.h
 *		The topic in which an exactly-once sink commits its position together with its messages.
 */
#ifndef KS_KAFKA_PROGRESS_TOPIC_H
#define KS_KAFKA_PROGRESS_TOPIC_H

#include "writer/kafka/topic.h"

/* All progress records go here, however many partitions someone has given the topic. */
#define KS_PROGRESS_PARTITION 0

/* The sink's progress topic, which this adds to the list of topics.  Does no I/O. */
extern KsTopic *ks_progress_topic(void);

/* Do its settings, if we know them, let our record expire?  If so, "err" says how to mend that. */
extern bool ks_progress_topic_is_unfit(KsError *err);

/*
 * Answer READ_PROGRESS with the last committed record of our transactional id.  Only after the
 * fence is that sure to be the last there will be, and only then is a hanging one reported in its
 * place.  Creates nothing.
 */
extern void ks_progress_topic_read(void);

/*
 * Carry out FENCE: create the topic if it never existed, and fence all earlier producers with our
 * transactional id, which commits or aborts what they left open.
 */
extern void ks_progress_topic_fence(void);

/* Carry out DELETE_PROGRESS_TOPIC.  A topic that is gone already is no error. */
extern void ks_progress_topic_delete(void);

#endif
