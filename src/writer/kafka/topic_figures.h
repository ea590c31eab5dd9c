/*
 * topic_figures.h
 *		Tells the worker the figures of the topics that we send to, for its views.
 */
#ifndef KS_KAFKA_TOPIC_FIGURES_H
#define KS_KAFKA_TOPIC_FIGURES_H

#include "writer/kafka/topic_watch.h"

/* Add a topic to the next report, with the offsets that a survey has seen. */
extern void ks_topic_figures_take(const KsTopic *topic, const KsTopicSight *sight);

/* Send that report, unless it is the same as the last. */
extern void ks_topic_figures_report(void);

#endif
