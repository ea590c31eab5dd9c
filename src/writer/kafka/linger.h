/*
 * linger.h
 *		Decides when batches that are not full go out.
 */
#ifndef KS_KAFKA_LINGER_H
#define KS_KAFKA_LINGER_H

#include <librdkafka/rdkafka.h>
#include <stdbool.h>

/* For a sink's producer.  Returns the "linger.ms" to give it. */
extern int ks_linger_configure(rd_kafka_conf_t *conf);

/*
 * Call at each turn of the main loop.  "is_urgent" says that something waits for the messages, or
 * that no more are about to join them.
 */
extern void ks_linger_tend(bool has_messages, bool is_urgent);

#endif
