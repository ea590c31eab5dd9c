/*
 * delivery_rate.h
 *		How fast Kafka acknowledges our messages, which decides how much may be under way.
 */
#ifndef KS_KAFKA_DELIVERY_RATE_H
#define KS_KAFKA_DELIVERY_RATE_H

#include <librdkafka/rdkafka.h>
#include <stdint.h>

/* Have the producer that is made from "conf" tell us when a broker throttles it. */
extern void ks_delivery_rate_configure(rd_kafka_conf_t *conf);

/* Count bytes that Kafka has acknowledged.  The latency is the oldest message's. */
extern void ks_delivery_rate_note(uint64_t bytes, int64_t latency_us);

/* What Kafka can be trusted to take in a second.  Never zero. */
extern double ks_delivery_rate_bytes_per_second(void);

/*
 * How long we have waited for a broker since this time, not counting what the latest round trip or
 * a quota explains.  It is negative while an answer is not due yet.
 */
extern int64_t ks_delivery_rate_silence_us(int64_t since_us);

#endif
