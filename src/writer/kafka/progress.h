/*
 * progress.h
 *		The topic in which an exactly-once sink commits its position.
 */
#ifndef KS_KAFKA_PROGRESS_H
#define KS_KAFKA_PROGRESS_H

#include "writer/kafka/kafka.h"

/* All progress records go here, however many partitions someone has given the topic. */
#define KS_PROGRESS_PARTITION 0

extern KsTopic *ks_progress_topic(void);

/* Would the described topic lose our record in time?  If so, say how to mend it. */
extern bool ks_progress_topic_is_unfit(KsError *err);

#endif
