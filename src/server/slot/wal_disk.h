/*
 * wal_disk.h
 *		Says how much room is left for the WAL, and when a slot must stop keeping it.
 *
 * Nothing here needs a database or a transaction, and all of it works on a standby.
 */
#ifndef KS_SLOT_WAL_DISK_H
#define KS_SLOT_WAL_DISK_H

#include "access/xlogdefs.h"

/* The disk that holds pg_wal, as it concerns one slot. */
typedef struct KsWalDisk
{
	int64 room_bytes;	 /* free space, and segments that the server has ready for reuse */
	int64 held_bytes;	 /* what letting go would free; 0 if that is not worth it */
	int64 reserve_bytes; /* the room at which to let go, so that a checkpoint frees it in time */
} KsWalDisk;

/* How much shared memory to ask for. */
extern Size ks_wal_disk_memory_bytes(void);

/* Find that memory, or set it up.  The caller holds AddinShmemInitLock. */
extern void ks_wal_disk_attach(void);

/*
 * Note where the WAL ends and how much room it has, if a sample is due.  It is the launcher that
 * calls this, because the rates matter most for a sink that has no worker.
 */
extern void ks_wal_disk_sample(void);

/* The highest rate at which WAL came in the last seconds or minutes; 0 if unknown. */
extern double ks_wal_disk_wal_bytes_per_us(void);

/* The same, or the rate at which the room has shrunk for minutes, as when tables share the disk. */
extern double ks_wal_disk_fill_bytes_per_us(void);

/* Measure it for a slot that keeps the WAL from "restart_lsn" on.  False if its size is unknown. */
extern bool ks_wal_disk_inspect(XLogRecPtr restart_lsn, KsWalDisk *disk);

/*
 * Should that slot let go now, because the disk is about to fill and the slot holds a good part of
 * it?  If not, lowers *wait_ms, which may be NULL, to when the question must be asked again.
 */
extern bool ks_wal_disk_must_let_go(XLogRecPtr restart_lsn, long *wait_ms);

/* Have the server remove the WAL that no slot keeps any more, at once.  Does not wait for that. */
extern void ks_wal_disk_reclaim(void);

#endif
