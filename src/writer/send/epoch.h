/*
 * epoch.h
 *		Numbers and ends the epochs of a sink's writer.
 */
#ifndef KS_SEND_EPOCH_H
#define KS_SEND_EPOCH_H

#include "common/batch/batch.h"
#include "common/ipc/dead_letter.h"

/* Carry out START, which gives the first epoch's number, the position, and the time allowed. */
extern void ks_epoch_take_start(KsBytes payload);

/* Carry out NEEDS. */
extern void ks_epoch_take_needs(KsBytes payload);

/* Carry out END_EPOCH.  Waits for the epoch's dead letters to be synced, but not for Kafka. */
extern void ks_epoch_take_end(KsBytes payload);

/*
 * Call this before sending a batch, which it borrows.  Until the batch ends, its "epoch" is kept at
 * the number of the open epoch.
 */
extern void ks_epoch_begin_batch(KsBatch *batch);

/*
 * Call this before each of the batch's changes, in order.  The epoch may end here, or in any wait
 * until the change has its ks_producer_buffer() or a dead letter, but not after that.
 */
extern void ks_epoch_begin_change(uint32_t index);

/* Call this after the last change.  It lets all the batch's messages go out. */
extern void ks_epoch_end_batch(void);

/* Keep a dead letter of the current change, to be synced before its epoch ends. */
extern void ks_epoch_add_dead_letter(const KsDeadLetter *dead_letter);

/* The number of the open epoch. */
extern uint64_t ks_epoch_number(void);

#endif
