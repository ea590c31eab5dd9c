/*
 * wal_note.h
 *		A WAL record that tells a sink's worker something about one of its tables.
 *
 * It is a no-op record, which recovery and every output plugin pass over, and which no role can
 * forge.  A logical message would reach all readers of pgoutput that ask for messages, as Debezium
 * does.
 */
#ifndef KS_CATALOG_WAL_NOTE_H
#define KS_CATALOG_WAL_NOTE_H

#include "access/xlogreader.h"
#include "utils/uuid.h"

/* These numbers are stored, and also tell our no-op records from those of others. */
typedef enum KsWalNoteKind
{
	KS_WAL_NOTE_GAP = 0x4B534741,	 /* see decode/gap.h */
	KS_WAL_NOTE_RELOAD = 0x4B53524C, /* see decode/reload_message.h */
	KS_WAL_NOTE_REPAIR = 0x4B535250, /* see decode/repair_notes.h */
	KS_WAL_NOTE_SLOTS = 0x4B53534C,	 /* has a layout of its own; see slot/slot_record.h */
} KsWalNoteKind;

/* Returns the end of the record, which names the current transaction if that has an id. */
extern XLogRecPtr ks_wal_note_write(KsWalNoteKind kind, const pg_uuid_t *sink_id, Oid relid);

/* The table, if the record that was just read is such a note for this sink.  Else InvalidOid. */
extern Oid ks_wal_note_read(XLogReaderState *reader, KsWalNoteKind kind, const pg_uuid_t *sink_id);

#endif
