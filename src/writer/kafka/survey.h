/*
 * survey.h
 *		Looks at a sink's topics: before their first use, for a flush, and every few seconds.
 */
#ifndef KS_KAFKA_SURVEY_H
#define KS_KAFKA_SURVEY_H

#include "common/ipc/protocol.h"
#include "writer/kafka/topic_facts.h"

/* Start the service. */
extern void ks_survey_start(void);

/* Have the next regular survey begin as soon as the last one allows. */
extern void ks_survey_hasten(void);

/*
 * Right after a look-up: wait for one survey of this topic, and of the others that have had none.
 * That may fail, and so leave the topic as it was.
 */
extern void ks_survey_await(KsTopic *topic);

/*
 * Kafka has this epoch, which a flush has ended.  Send FLUSH_DONE once the topics have been seen.
 */
extern void ks_survey_answer_flush(const KsEpochDone *done);

#endif
