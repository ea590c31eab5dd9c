/*
 * vacuum_hold.h
 *		The xmin with which a sink's slot keeps old rows for its scans.
 */
#ifndef KS_SLOT_VACUUM_HOLD_H
#define KS_SLOT_VACUUM_HOLD_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "common/batch/position.h"

/* A hold is stalled once its scans have got no further for this long. */
#define KS_VACUUM_HOLD_PATIENCE_MS 30000

typedef struct KsVacuumHold
{
	TimestampTz since;		   /* or since the server started, if that is later */
	TimestampTz progressed_at; /* when the scans last got further */

	/* The scans are stalled, and to let go might lose rows.  So a person has to decide. */
	bool needs_action;
} KsVacuumHold;

/* How much shared memory to ask for. */
extern Size ks_vacuum_hold_memory_bytes(void);

/* Find that memory, or set it up.  The caller holds AddinShmemInitLock. */
extern void ks_vacuum_hold_attach(void);

/* The slot has just come from another server, with any xmin that it had there. */
extern void ks_vacuum_hold_inherit(const char *slot_name);

/* Does this slot hold back vacuum, as it does in every database?  If so, fills in *hold. */
extern bool ks_vacuum_hold_inspect(const char *slot_name, KsVacuumHold *hold);

/* Does the slot of any sink hold back vacuum, in whichever database? */
extern bool ks_vacuum_hold_exists(void);

/*
 * Have the slot keep, across crashes too, every row that a snapshot with this xmin sees.  Unless
 * "is_needed", it does so only until the scans stall.  The caller holds the sink's lock.
 */
extern void ks_vacuum_hold_take(const char *slot_name, TransactionId xmin, bool is_needed);

/*
 * Say whether any scan that is left needs the hold.  To say no, the caller holds the sink's lock.
 */
extern void ks_vacuum_hold_set_needed(const char *slot_name, bool is_needed);

/*
 * For the launcher: let go of the stalled holds that are not needed.  Returns the names of the
 * slots whose hold has stalled since the last call, and is kept.
 */
extern List *ks_vacuum_hold_release_stalled(void);

/* The rest work on the slot that this process has acquired. */

/* Has it kept the rows of a snapshot with this xmin? */
extern bool ks_vacuum_hold_covers(TransactionId xmin);

/* May old_snapshot_threshold have let vacuum remove rows of a snapshot from this time anyway? */
extern bool ks_vacuum_hold_is_overruled(TimestampTz taken_at);

/* Say how far the scans have been read and confirmed.  Redoing earlier work is no progress. */
extern void ks_vacuum_hold_note_progress(const KsPosition *fed, const KsPosition *confirmed,
										 TimestampTz now);

/* Drop the xmin, durably.  Any scan that is still to run and needs the hold will start again. */
extern void ks_vacuum_hold_release(void);

#endif
