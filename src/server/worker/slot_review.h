/*
 * slot_review.h
 *		Has a sink of mirrors give up its slot, before the disk is full or once the slot is lost.
 */
#ifndef KS_WORKER_SLOT_REVIEW_H
#define KS_WORKER_SLOT_REVIEW_H

#include "datatype/timestamp.h"

/*
 * For a worker that has loaded its sink, outside a transaction: give up the slot if it must and
 * may.  The sink is then one that has not started, and the slot stays acquired.
 */
extern void ks_slot_review_run(void);

/*
 * Between source transactions: see to it that what was emitted stops counting as waiting once it
 * is delivered.  With "is_flushing", do not wait to see whether more comes.  Returns when to call
 * it again, or DT_NOEND.
 */
extern TimestampTz ks_slot_review_tend_marks(TimestampTz now, bool is_flushing);

#endif
