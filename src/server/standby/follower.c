/*
 * follower.c
 *		Picks slot records out of the WAL, and notes the few other records that matter.
 *
 * Our records are no-ops, so that recovery never needs this library.  The price is that nothing
 * calls us as they are replayed, and we read the WAL a second time.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/heapam_xlog.h"
#include "access/rewriteheap.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "catalog/pg_control.h"
#include "utils/memutils.h"

#include "server/base/compat.h"
#include "server/slot/wal.h"
#include "server/standby/follower.h"

#define RECORDS_PER_READ 100000

/* A launcher logs a record within seconds of each checkpoint, as long as there is a slot. */
#define SILENT_AFTER_S 60

void
ks_follower_close(KsFollower *follower)
{
	if (follower->reader != NULL)
		XLogReaderFree(follower->reader);
	if (follower->record != NULL)
		pfree(follower->record);
	*follower = (KsFollower){0};
}

void
ks_follower_open(KsFollower *follower, XLogRecPtr lsn)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	ks_follower_close(follower);
	follower->reader = ks_wal_open(lsn);
	follower->rewrite_lsn = lsn;
	MemoryContextSwitchTo(caller);
}

static bool
is_heap2(XLogReaderState *reader, uint8 first, uint8 last)
{
	uint8 operation = XLogRecGetInfo(reader) & XLOG_HEAP_OPMASK;

	return XLogRecGetRmid(reader) == RM_HEAP2_ID && first <= operation && operation <= last;
}

/* A checkpoint has the time at which it began, so the first one's may be from before the record. */
static void
note_checkpoint(KsFollower *follower, const CheckPoint *checkpoint)
{
	if (++follower->checkpoints == 2)
		follower->silent_since = checkpoint->time;
	else if (follower->checkpoints > 2)
		follower->is_silent |= checkpoint->time - follower->silent_since >= SILENT_AFTER_S;
}

/* A server that took the slots over would have logged a record before its own time was up. */
static void
note_promotion(KsFollower *follower)
{
	if (follower->promotion_lsn == InvalidXLogRecPtr)
		follower->promotion_lsn = follower->reader->ReadRecPtr;
	else
		follower->is_silent |= follower->prune_lsn > follower->promotion_lsn;
}

static void
note_xlog_record(KsFollower *follower)
{
	const char *data = XLogRecGetData(follower->reader);

	switch (XLogRecGetInfo(follower->reader) & ~XLR_INFO_MASK)
	{
		case XLOG_CHECKPOINT_ONLINE:
			note_checkpoint(follower, (const CheckPoint *) data);
			break;
		case XLOG_END_OF_RECOVERY:
			note_promotion(follower);
			break;
		case XLOG_PARAMETER_CHANGE:
			/* Decoding would pass over the changes that follow, without a word. */
			follower->is_silent |=
				((const xl_parameter_change *) data)->wal_level < WAL_LEVEL_LOGICAL;
			break;
	}
}

static void
note_record(KsFollower *follower)
{
	XLogReaderState *reader = follower->reader;
	KsSlotRecord *record = ks_slot_record_read(reader);

	if (record != NULL)
	{
		if (follower->record != NULL)
			pfree(follower->record);
		follower->record = record;
		follower->is_silent = false;
		follower->checkpoints = 0;
		follower->promotion_lsn = InvalidXLogRecPtr;
	}
	else if (is_heap2(reader, XLOG_HEAP2_REWRITE, XLOG_HEAP2_REWRITE))
		follower->rewrite_lsn = reader->EndRecPtr;
	else if (is_heap2(reader, KS_HEAP2_FIRST_PRUNE, KS_HEAP2_LAST_PRUNE))
		follower->prune_lsn = reader->ReadRecPtr;
	else if (XLogRecGetRmid(reader) == RM_XLOG_ID)
		note_xlog_record(follower);
}

bool
ks_follower_read(KsFollower *follower, XLogRecPtr limit)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	int count = 0;

	while (count < RECORDS_PER_READ && ks_wal_read(follower->reader, limit))
	{
		note_record(follower);
		count++;
	}
	MemoryContextSwitchTo(caller);
	return count < RECORDS_PER_READ;
}

/* Replay this record again, unless its file has all of it.  Another slot may be reading that. */
static void
restore_mapping(XLogReaderState *reader)
{
	const xl_heap_rewrite_mapping *mapping = (xl_heap_rewrite_mapping *) XLogRecGetData(reader);
	char path[MAXPGPATH];
	struct stat status;

	snprintf(path, sizeof(path), "pg_logical/mappings/" LOGICAL_REWRITE_FORMAT, mapping->mapped_db,
			 mapping->mapped_rel, LSN_FORMAT_ARGS(mapping->start_lsn), mapping->mapped_xid,
			 XLogRecGetXid(reader));
	if (stat(path, &status) != 0 ||
		status.st_size <
			mapping->offset + (off_t) (mapping->num_mappings * sizeof(LogicalRewriteMappingData)))
		heap_xlog_logical_rewrite(reader);
}

void
ks_follower_restore_mappings(const KsFollower *follower, XLogRecPtr lsn)
{
	XLogReaderState *reader = ks_wal_open(lsn);

	while (ks_wal_read(reader, follower->rewrite_lsn))
	{
		if (is_heap2(reader, XLOG_HEAP2_REWRITE, XLOG_HEAP2_REWRITE))
			restore_mapping(reader);
	}
	XLogReaderFree(reader);
}
