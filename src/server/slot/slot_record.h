/*
 * slot_record.h
 *		The WAL record that tells standbys where all our slots stand.
 */
#ifndef KS_SLOT_SLOT_RECORD_H
#define KS_SLOT_SLOT_RECORD_H

#include "access/xlogreader.h"
#include "storage/lwlock.h"

/* This is part of the record, and so a stored format.  It has no padding. */
typedef struct KsSlotPlace
{
	NameData name;
	Oid database;

	/* All zeros if the slot is not ready, or has lost its place. */
	TransactionId catalog_xmin;
	XLogRecPtr restart_lsn;
	XLogRecPtr confirmed_lsn;
	TransactionId xmin;
	uint32 snapshot_offset; /* among the record's snapshots; two slots may share one */
	uint32 snapshot_bytes;	/* 0 if decoding can start at "restart_lsn" without one */
	uint32 unused;
} KsSlotPlace;

/* A record that has been read.  One pfree() frees it all. */
typedef struct KsSlotRecord
{
	XLogRecPtr lsn; /* where it begins */
	TimeLineID timeline;
	int nplaces;
	const KsSlotPlace *places;
	const char *snapshots;
} KsSlotRecord;

/* How much shared memory to ask for. */
extern Size ks_slot_record_memory_bytes(void);

/* Find that memory, or set it up with this lock.  The caller holds AddinShmemInitLock. */
extern void ks_slot_record_attach(LWLock *lock);

/*
 * Log a record.  Whoever lets vacuum take rows that a slot needed calls this first, but only once
 * the slot's "data" no longer needs them.  So does whoever is about to commit something that
 * relies on a slot, or on an xmin of one.
 */
extern void ks_slot_record_write(void);

/* For the launcher: log one if standbys lack anything.  It lets an idle server stay idle. */
extern void ks_slot_record_tend(void);

/* If the record that was just read is one, return a copy in the current context.  Else NULL. */
extern KsSlotRecord *ks_slot_record_read(XLogReaderState *reader);

/* Give this server the snapshot from which the slot's decoding starts, if it needs one. */
extern void ks_slot_record_restore_snapshot(const KsSlotRecord *record, const KsSlotPlace *place);

#endif
