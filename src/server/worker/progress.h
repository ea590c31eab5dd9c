/*
 * progress.h
 *		The record that ends each Kafka transaction, and says how far the sink has come.
 */
#ifndef KS_PROGRESS_H
#define KS_PROGRESS_H

#include "common/buffer.h"
#include "server/catalog/state.h"

/* A token's upper half counts a sink's attempts, and its lower half is random. */
#define KS_TOKEN_ATTEMPT(token) ((token) >> 32)

typedef struct KsProgress
{
	bool is_ours; /* has this sink's identity; if not, the rest is zero */
	uint64 token;
	uint64 epoch;
	KsPosition position;
} KsProgress;

/* Replace the buffer's contents with a record of this worker's sink. */
extern void ks_progress_encode(KsBuffer *out, const KsPosition *position, uint64 epoch);

/* Anything that is not a record of the sink with this state counts as someone else's. */
extern KsProgress ks_progress_decode(const KsState *state, KsBytes record);

/* Did another sink, or another copy of this one, write it?  It need not be the last record. */
extern bool ks_progress_is_rivals(const KsProgress *progress, const KsState *state, bool is_last);

/* Is its position one that this database has been at?  "slot_lsn" is where the slot stands. */
extern bool ks_progress_is_in_history(const KsProgress *progress, XLogRecPtr slot_lsn);

#endif
