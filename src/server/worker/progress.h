/*
 * progress.h
 *		The record that ends each Kafka transaction, and says how far the sink has come.
 */
#ifndef KS_PROGRESS_H
#define KS_PROGRESS_H

#include "common/buffer.h"
#include "server/position.h"

typedef struct KsProgress
{
	bool is_ours; /* has this sink's identity; if not, the rest is zero */
	uint64 token;
	uint64 epoch;
	KsPosition position;
} KsProgress;

/* Replace the buffer's contents with a record of this worker's sink. */
extern void ks_progress_encode(KsBuffer *out, const KsPosition *position, uint64 epoch);

/* Anything that is not a record of this worker's sink counts as someone else's. */
extern KsProgress ks_progress_decode(KsBytes record);

#endif
