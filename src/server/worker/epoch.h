/*
 * epoch.h
 *		Ships batches to the writer, and divides them into epochs.
 */
#ifndef KS_WORKER_EPOCH_H
#define KS_WORKER_EPOCH_H

#include "common/ipc/progress_record.h"
#include "server/shmem/status.h"

/*
 * Start the feed and the first epoch from the state's position.  Numbers must have been set aside.
 * "model" is the progress record of KsStart, but for the epoch's number.
 */
extern void ks_epoch_start(const KsProgressRecord *model);

/*
 * The feed's ship(): queue the batch for the writer as part of the open epoch, and empty it.
 * False, with the batch as it was, if the deadline passes first.
 */
extern bool ks_epoch_ship(TimestampTz deadline);

/*
 * Between source transactions: ship what is left, and end the open epoch.  Its confirmation answers
 * the flush requests up to this number, which may be 0.
 */
extern void ks_epoch_end(KsEpochReason reason, uint64 flush_number);

/*
 * Between source transactions: end the open epoch if its time has come, or move the slot if nothing
 * is outstanding.  Returns when to call again, if nothing else happens.
 */
extern TimestampTz ks_epoch_tend(TimestampTz now, bool caught_up);

/* With exactly-once: commit a progress record with no rows, and wait until Kafka has it. */
extern void ks_epoch_commit_barrier(void);

/* Has Kafka confirmed everything that was fed? */
extern bool ks_epoch_is_settled(void);

/*
 * On leaving: end or abort what has been shipped, and wait until Kafka has that and its
 * progress record.  The batch is dropped.
 */
extern void ks_epoch_drain(void);

#endif
