/*
 * follower.h
 *		Reads the WAL that a standby has replayed, for what a promotion will need.
 */
#ifndef KS_STANDBY_FOLLOWER_H
#define KS_STANDBY_FOLLOWER_H

#include "server/slot/slot_record.h"

/* Starts zeroed. */
typedef struct KsFollower
{
	XLogReaderState *reader; /* NULL until it is opened */
	KsSlotRecord *record;	 /* the last one read, or NULL */

	/* The WAL since then is from a primary that does not keep the slots, so the record is void. */
	bool is_silent;
	uint64 checkpoints;		  /* since the record */
	pg_time_t silent_since;	  /* when the second of those began */
	XLogRecPtr promotion_lsn; /* of the first promotion after the record; or invalid */

	XLogRecPtr rewrite_lsn; /* no mapping of a rewritten catalog has been logged after this */
	XLogRecPtr prune_lsn;	/* the last record read that may have removed a tuple */
} KsFollower;

/* Begin at this record, and forget all that was read. */
extern void ks_follower_open(KsFollower *follower, XLogRecPtr lsn);

/* Free its memory, and zero it. */
extern void ks_follower_close(KsFollower *follower);

/* Read on for a while.  True if it has come to "limit". */
extern bool ks_follower_read(KsFollower *follower, XLogRecPtr limit);

/*
 * Bring back the mappings of rewritten catalogs that decoding from "lsn" needs.  Restartpoints keep
 * those only for logical slots, so make the slots first.
 */
extern void ks_follower_restore_mappings(const KsFollower *follower, XLogRecPtr lsn);

#endif
