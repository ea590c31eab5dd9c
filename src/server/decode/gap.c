/*
 * gap.c
 *		Carries a gap from the change that is passed over to the table's causes for repair.
 *
 * A worker can store the cause only after the source transaction.  By then Kafka may have confirmed
 * later changes of that transaction, and the worker may have died.  If the table is mended
 * meanwhile, the next worker would take the change for one that was sent.
 *
 * So the gap also goes into the WAL at once, and no batch is shipped until that record is safe.
 * The record lies ahead of the stream, where any later worker finds it, after a failover too.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "server/catalog/repair.h"
#include "server/catalog/wal_note.h"
#include "server/decode/gap.h"
#include "server/decode/past.h"

#define CAUSE "changes were passed over while the table was stopped"

static List *noted; /* OIDs of tables */

/* The end of this worker's first record.  It stores its own gaps without reading them back. */
static XLogRecPtr first_own_lsn = PG_UINT64_MAX;

static void
remember(Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	noted = lappend_oid(noted, relid);
	MemoryContextSwitchTo(caller);
}

void
ks_gap_note(KsFeed *feed, const pg_uuid_t *sink_id, Oid relid)
{
	feed->needed_lsn = ks_wal_note_write(KS_WAL_NOTE_GAP, sink_id, relid);
	first_own_lsn = Min(first_own_lsn, feed->needed_lsn);
	remember(relid);
}

bool
ks_gap_has_notes(void)
{
	return noted != NIL;
}

void
ks_gap_store(const pg_uuid_t *sink_id)
{
	ListCell *cell;

	foreach(cell, noted)
		ks_repair_note(sink_id, lfirst_oid(cell), CAUSE);
	list_free(noted);
	noted = NIL;
}

void
ks_gap_watch(KsFeed *feed, const pg_uuid_t *sink_id, XLogReaderState *reader)
{
	Oid relid = ks_wal_note_read(reader, KS_WAL_NOTE_GAP, sink_id);

	if (!OidIsValid(relid) || reader->EndRecPtr >= first_own_lsn)
		return;
	remember(relid);
	ks_past_leave();
	feed->begin_transaction();
	ks_gap_store(sink_id);
	feed->end_transaction();
}
