/*
 * wal_note.c
 *		Writes and recognizes notes as XLOG_NOOP records.
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "catalog/pg_control.h"

#include "server/base/interest.h"
#include "server/catalog/wal_note.h"

typedef struct Note
{
	uint32 kind;
	Oid relid;
	pg_uuid_t sink_id;
} Note;

XLogRecPtr
ks_wal_note_write(KsWalNoteKind kind, const pg_uuid_t *sink_id, Oid relid)
{
	Note note = {kind, relid, *sink_id};

	ks_interest_address(sink_id);
	XLogBeginInsert();
	XLogRegisterData((char *) &note, sizeof(note));
	return XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

Oid
ks_wal_note_read(XLogReaderState *reader, KsWalNoteKind kind, const pg_uuid_t *sink_id)
{
	Note note;

	if (XLogRecGetRmid(reader) != RM_XLOG_ID ||
		(XLogRecGetInfo(reader) & ~XLR_INFO_MASK) != XLOG_NOOP ||
		XLogRecGetDataLen(reader) != sizeof(note))
		return InvalidOid;
	memcpy(&note, XLogRecGetData(reader), sizeof(note));
	return note.kind == kind && memcmp(&note.sink_id, sink_id, UUID_LEN) == 0 ? note.relid
																			  : InvalidOid;
}
