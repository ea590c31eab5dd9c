/*
 * progress_topic.h
 *		The topic of a sink's progress records, which exactly-once commits with its messages.
 */
#ifndef KS_KAFKA_PROGRESS_TOPIC_H
#define KS_KAFKA_PROGRESS_TOPIC_H

#include "writer/kafka/topic.h"

/* All progress records go here, however many partitions someone has given the topic. */
#define KS_PROGRESS_PARTITION 0

/* With exactly-once: the progress topic, which this adds to the list of topics.  Does no I/O. */
extern KsTopic *ks_progress_topic(void);

/* Do its settings, if we know them, let our record expire?  If so, "err" says how to mend that. */
extern bool ks_progress_topic_is_unfit(KsError *err);

/*
 * Answer READ_PROGRESS with the last committed record of our transactional id.  Only after the
 * fence is that sure to be the last there will be, and only then is a hanging one reported in its
 * place.  Creates nothing.
 */
extern void ks_progress_topic_read(void);

/* The same for a request, which does not wait out an outage. */
extern void ks_progress_topic_inspect(void);

/* With at-least-once: only try whether it can be read, for the next function to say. */
extern void ks_progress_topic_try_read(void);

/* With at-least-once: why we may not read it, or NULL if we have not been refused. */
extern const KsError *ks_progress_topic_read_problem(void);

/* With at-least-once: where it ended when we read it, or -1 if we have not. */
extern int64_t ks_progress_topic_end_offset(void);

/*
 * Carry out FENCE: create the topic if it never existed, and fence all earlier producers with our
 * transactional id, which commits or aborts what they left open.
 */
extern void ks_progress_topic_fence(void);

/* Carry out DELETE_PROGRESS_TOPIC.  A topic that is gone already is no error. */
extern void ks_progress_topic_delete(void);

#endif
