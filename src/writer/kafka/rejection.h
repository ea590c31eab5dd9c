/*
 * rejection.h
 *		Tells the worker among which changes lies one that a broker has rejected.
 */
#ifndef KS_KAFKA_REJECTION_H
#define KS_KAFKA_REJECTION_H

#include <librdkafka/rdkafka.h>

/* For a failed delivery's first report, and its event.  Does nothing unless a record is at fault.
 */
extern void ks_rejection_report(const rd_kafka_message_t *report, rd_kafka_event_t *event);

/* On giving up: the same for reports that are still to come.  Consequences may be heard first. */
extern void ks_rejection_look_for(void);

#endif
