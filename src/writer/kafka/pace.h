/*
 * pace.h
 *		How fast Kafka takes our messages, and so how much may be under way.
 */
#ifndef KS_KAFKA_PACE_H
#define KS_KAFKA_PACE_H

#include <librdkafka/rdkafka.h>
#include <stdint.h>

/* Have the producer that is made from "conf" tell us when a broker throttles it. */
extern void ks_pace_watch(rd_kafka_conf_t *conf);

/* Kafka has acknowledged so much, of which the oldest waited so long (negative if unknown). */
extern void ks_pace_note_acknowledged(uint64_t bytes, int64_t latency_us);

/* What Kafka can be trusted to take in a second. */
extern double ks_pace_bytes_per_second(void);

/* How long a broker has been silent since this time, beyond what its pace or a quota explains. */
extern int64_t ks_pace_silence_us(int64_t since_us);

#endif
