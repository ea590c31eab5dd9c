/*
 * validation.h
 *		Finds what would stop a sink in librdkafka or in the cluster, and changes nothing there.
 */
#ifndef KS_KAFKA_VALIDATION_H
#define KS_KAFKA_VALIDATION_H

#include "common/base/error.h"

/* Takes one finding about the named object: an error, or else a warning. */
typedef void (*KsFindingCallback)(bool is_error, const char *object, const KsError *err);

/* Carry out CHECK_OPTIONS: give up if librdkafka refuses the sink's options.  Uses no network. */
extern void ks_validation_check_options(void);

/*
 * Check the topics that have been declared, the progress topic, and with exactly-once the
 * brokers' transactions.  Gives up if the cluster cannot be reached.
 */
extern void ks_validation_check_cluster(KsFindingCallback report);

#endif
