/*
 * wal.c
 *		Keeps workers from reading WAL that a crash or a failover could still undo.
 *
 * A commit record is in the WAL before a synchronous standby has it, and a failover could then
 * undo what consumers have seen.  A walsender is held back by its own code; a worker that decodes
 * in process has to do that itself.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/timeline.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "access/xlogutils.h"
#include "replication/slot.h"
#include "replication/syncrep.h"
#include "replication/walreceiver.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"

#include "server/base/compat.h"
#include "server/slot/wal.h"

/* Shared with read_page().  The reader's private data cannot hold these: the decoder uses that. */
static XLogRecPtr read_limit;
static bool hit_limit;

XLogRecPtr
ks_wal_end(void)
{
	XLogRecPtr next = GetXLogInsertRecPtr();

	/* After a record that fills its page, the next one begins past a header not yet written. */
	if (XLogSegmentOffset(next, wal_segment_size) == SizeOfXLogLongPHD ||
		next % XLOG_BLCKSZ == SizeOfXLogShortPHD)
		next -= next % XLOG_BLCKSZ;
	return next;
}

XLogRecPtr
ks_wal_timeline_end(TimeLineID timeline)
{
	TimeLineID current = GetWALInsertionTimeLine();
	List *history;
	XLogRecPtr end;

	if (timeline == current)
		return PG_UINT64_MAX;
	history = readTimeLineHistory(current);
	end = tliInHistory(timeline, history) ? tliSwitchPoint(timeline, history, NULL)
										  : InvalidXLogRecPtr;
	list_free_deep(history);
	return end;
}

bool
ks_wal_is_present(XLogRecPtr lsn)
{
	XLogSegNo segment = lsn / wal_segment_size;
	TimeLineID timeline;
	List *history;
	bool found = false;
	ListCell *cell;

	if (segment <= XLogGetLastRemovedSegno())
		return false;

	/* Recovery needs these.  Around a switch of timelines the last one's name is hard to tell. */
	if (segment >= GetRedoRecPtr() / wal_segment_size)
		return true;
	(void) ks_wal_written_end(&timeline);
	history = readTimeLineHistory(timeline);

	/* The newest timeline that began in or before a segment has all of it. */
	foreach(cell, history)
	{
		const TimeLineHistoryEntry *entry = lfirst(cell);
		char path[MAXPGPATH];

		if (entry->begin / wal_segment_size > segment)
			continue;
		XLogFilePath(path, entry->tli, segment, wal_segment_size);
		found = access(path, F_OK) == 0;
		break;
	}
	list_free_deep(history);
	return found;
}

XLogRecPtr
ks_wal_written_end(TimeLineID *timeline)
{
	if (!RecoveryInProgress())
		return GetFlushRecPtr(timeline);
	return Max(GetXLogReplayRecPtr(timeline), GetWalRcvFlushRecPtr(NULL, NULL));
}

bool
ks_wal_is_past_slot_limit(XLogRecPtr lsn)
{
	uint64 kept_segments = XLogMBVarToSegs(
		(uint64) Max(max_slot_wal_keep_size_mb, wal_keep_size_mb), wal_segment_size);

	return max_slot_wal_keep_size_mb >= 0 && lsn != InvalidXLogRecPtr &&
		   lsn / wal_segment_size + kept_segments < ks_wal_written_end(NULL) / wal_segment_size;
}

/*
 * How far, up to "lsn", the slots in synchronized_standby_slots are known to have come.  The
 * server only answers yes or no for an LSN, so we keep asking about one until the answer is yes.
 */
static XLogRecPtr
limit_to_standby_slots(XLogRecPtr lsn)
{
	static XLogRecPtr reached = InvalidXLogRecPtr;
	static XLogRecPtr awaited = InvalidXLogRecPtr;

	if (ks_standby_slots_have(lsn))
		reached = awaited = lsn;
	else if (awaited == reached)
		awaited = lsn;
	else if (ks_standby_slots_have(awaited))
	{
		reached = awaited;
		awaited = lsn;
	}
	return Min(lsn, reached);
}

XLogRecPtr
ks_wal_safe_end(void)
{
	XLogRecPtr lsn = GetFlushRecPtr(NULL);

	if (max_wal_senders > 0 && SyncRepStandbyNames != NULL && SyncRepStandbyNames[0] != '\0')
	{
		LWLockAcquire(SyncRepLock, LW_SHARED);
		lsn = Min(lsn, WalSndCtl->lsn[SYNC_REP_WAIT_FLUSH]);
		LWLockRelease(SyncRepLock);
	}
	return limit_to_standby_slots(lsn);
}

/* The readers' page_read callback, which fails rather than wait or go past the limit. */
static int
read_page(XLogReaderState *reader, XLogRecPtr page, int needed_bytes, XLogRecPtr record,
		  char *buffer)
{
	int bytes;

	if (page + needed_bytes > read_limit)
	{
		hit_limit = true;
		return -1;
	}

	/* This cannot wait, as the bytes are flushed.  It follows timeline switches. */
	bytes = read_local_xlog_page(reader, page, needed_bytes, record, buffer);
	return bytes < 0 ? bytes : (int) Min((uint64) bytes, read_limit - page);
}

XLogReaderRoutine *
ks_wal_routine(void)
{
	static XLogReaderRoutine routine = {
		.page_read = read_page,
		.segment_open = wal_segment_open,
		.segment_close = wal_segment_close,
	};

	return &routine;
}

XLogReaderState *
ks_wal_open(XLogRecPtr lsn)
{
	XLogReaderState *reader = XLogReaderAllocate(wal_segment_size, NULL, ks_wal_routine(), NULL);

	if (reader == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
	XLogBeginRead(reader, lsn);
	return reader;
}

bool
ks_wal_read(XLogReaderState *reader, XLogRecPtr limit)
{
	char *message = NULL;

	if (reader->EndRecPtr >= limit)
		return false;
	read_limit = limit;
	hit_limit = false;
	if (XLogReadRecord(reader, &message) != NULL)
		return true;
	if (!hit_limit)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_CORRUPTED), errmsg("could not read the WAL after %X/%X: %s",
														 LSN_FORMAT_ARGS(reader->EndRecPtr),
														 message ? message : "no valid record")));
	return false;
}

bool
ks_wal_insert_may_name(XLogReaderState *reader, const pg_uuid_t *sink_id)
{
	Size bytes;
	const char *rows = XLogRecGetBlockData(reader, 0, &bytes);

	return rows == NULL || memmem(rows, bytes, sink_id->data, UUID_LEN) != NULL;
}

bool
ks_wal_has_record(XLogRecPtr lsn, uint32 crc)
{
	XLogReaderState *reader = ks_wal_open(lsn);
	XLogRecord *record;
	char *message;
	bool found;

	read_limit = GetFlushRecPtr(NULL);
	record = XLogReadRecord(reader, &message);
	found = record != NULL && record->xl_crc == crc;
	XLogReaderFree(reader);
	return found;
}
