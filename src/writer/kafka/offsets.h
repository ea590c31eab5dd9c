/*
 * offsets.h
 *		The consumer offsets that one Kafka transaction commits.
 */
#ifndef KS_KAFKA_OFFSETS_H
#define KS_KAFKA_OFFSETS_H

#include <librdkafka/rdkafka.h>

typedef struct KsOffsets KsOffsets;

/* *offsets starts as NULL.  A partition's later offset replaces its earlier one. */
extern void ks_offsets_set(KsOffsets **offsets, const char *group, const char *topic,
						   int32_t partition, int64_t offset);

/* Add them to the open transaction.  Blocks, so it is for a task.  These two accept NULL. */
extern rd_kafka_error_t *ks_offsets_send(const KsOffsets *offsets);
extern void ks_offsets_free(KsOffsets *offsets);

#endif
