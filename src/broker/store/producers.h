/*
 * producers.h
 *		Idempotent producers: their ids, and the sequences that tell a retry from a new batch.
 */
#ifndef KB_PRODUCERS_H
#define KB_PRODUCERS_H

#include "broker/codec/records.h"
#include "broker/store/partitions.h"

extern int64 kb_producer_new_id(void);

/*
 * Record that the batch goes at "*offset", which the caller must then see to.
 * For a batch that is stored already, sets "*repeated" and changes "*offset"
 * to where it went.
 */
extern KbError kb_producer_admit(const KbBatch *batch, KbPartitionId partition, int64 *offset,
								 bool *repeated);

#endif
