/*
 * partition_queue.h
 *		Holds each partition's messages until they can go to librdkafka as one Kafka batch.
 */
#ifndef KS_KAFKA_PARTITION_QUEUE_H
#define KS_KAFKA_PARTITION_QUEUE_H

#include <librdkafka/rdkafka.h>

#include "writer/kafka/segment.h"

/* Queue all the messages of a segment, which has its "produced_us". */
extern void ks_partition_queue_add(KsSegment *segment);

/* Kafka has acknowledged so many of this partition's messages. */
extern void ks_partition_queue_note_delivery(KsTopic *topic, int32_t partition, uint64_t count);

/*
 * Send the batches that are due.  Call this from a service.  "is_urgent" says that something waits
 * for the messages, or that no more are about to join them.
 */
extern void ks_partition_queue_tend(bool is_urgent);

#endif
