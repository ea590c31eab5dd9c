/*
 * wal.h
 *		Says how much of the WAL may be sent, and reads that much without ever waiting.
 */
#ifndef KS_SLOT_WAL_H
#define KS_SLOT_WAL_H

#include "access/xlogreader.h"
#include "utils/uuid.h"

/* The end of the last record inserted so far, which may not be flushed yet. */
extern XLogRecPtr ks_wal_end(void);

/*
 * Where this server's history leaves a timeline: the highest LSN for the current one, and invalid
 * for one that is no ancestor of it.  Not on a standby.
 */
extern XLogRecPtr ks_wal_timeline_end(TimeLineID timeline);

/* Where the WAL on this disk ends, and on which timeline.  "timeline" may be NULL. */
extern XLogRecPtr ks_wal_written_end(TimeLineID *timeline);

/* Does this server still have the segment? */
extern bool ks_wal_is_present(XLogRecPtr lsn);

/* Would max_slot_wal_keep_size let a checkpoint invalidate a slot with this restart_lsn? */
extern bool ks_wal_is_past_slot_limit(XLogRecPtr lsn);

/* How far the WAL is flushed, here and on every standby that must have it first. */
extern XLogRecPtr ks_wal_safe_end(void);

/* The callbacks with which to create a reader for ks_wal_read(). */
extern XLogReaderRoutine *ks_wal_routine(void);

/* Such a reader, for the record that begins here.  XLogReaderFree() frees it. */
extern XLogReaderState *ks_wal_open(XLogRecPtr lsn);

/* Read the next record if all of it lies before "limit".  If not, the call can be repeated. */
extern bool ks_wal_read(XLogReaderState *reader, XLogRecPtr limit);

/* May this insert into a stored relation be for the sink?  Such a row has its id in line. */
extern bool ks_wal_insert_may_name(XLogReaderState *reader, const pg_uuid_t *sink_id);

/* Does a flushed record with this checksum begin here?  Its segment must still be there. */
extern bool ks_wal_has_record(XLogRecPtr lsn, uint32 crc);

#endif
