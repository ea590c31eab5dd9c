/*
 * transaction.h
 *		The Kafka transactions of an exactly-once sink, and the consumer offsets that they commit.
 */
#ifndef KS_KAFKA_TRANSACTION_H
#define KS_KAFKA_TRANSACTION_H

#include <librdkafka/rdkafka.h>

#include "common/base/error.h"

/* A list of the consumer groups' offsets that one transaction commits.  NULL is an empty one. */
typedef struct KsGroupOffsets KsGroupOffsets;

/* Have the producer that is made from "conf" tell us of commits that it gets no answer to. */
extern void ks_transaction_configure(rd_kafka_conf_t *conf);

/* Fence other producers with our id, and wait until what they left open is committed or aborted. */
extern void ks_transaction_init(void);

/*
 * Open a transaction, unless one is open.  This does not wait: if it returns false, a service must
 * call it again after the next sleep.
 */
extern bool ks_transaction_try_begin(void);

/*
 * Commit the open transaction, with these offsets.  All its messages must be acknowledged.  Call
 * again in the same way until it returns true, and leave the offsets alone until then.
 */
extern bool ks_transaction_try_commit(const KsGroupOffsets *offsets);

/* Abort the open transaction, if any, and wait.  This writer can begin no other after that. */
extern void ks_transaction_abort(void);

/* Give up, preferring the client's or any transaction's error to one that only follows from it. */
extern _Noreturn void ks_transaction_fail_to_deliver(const char *topic, rd_kafka_resp_err_t code);

/* Ask whether the brokers' settings rule our transactions out.  If so, "obstacle" says why. */
extern bool ks_transaction_find_obstacle(KsError *obstacle);

/* Add an offset to a list, in place of any that the group has there for the same partition. */
extern void ks_transaction_set_offset(KsGroupOffsets **offsets, const char *group,
									  const char *topic, int32_t partition, int64_t offset);

/* Free a whole list. */
extern void ks_transaction_free_offsets(KsGroupOffsets *offsets);

#endif
