/*
 * repair_notes.c
 *		Follows the transactions that have noted a cause for repair, until they end.
 *
 * Going through the WAL works alike for backends, prepared transactions and the worker itself, and
 * costs an idle sink nothing.  A repair that is asked for in vain finds no cause, and ends.
 */
#include "postgres.h"

#include "replication/slot.h"
#include "utils/memutils.h"

#include "server/catalog/wal_note.h"
#include "server/decode/commits.h"
#include "server/decode/repair_notes.h"
#include "server/shmem/sinks.h"

static List *noting; /* transaction ids, kept as OIDs */

void
ks_repair_notes_watch(XLogReaderState *reader, const pg_uuid_t *sink_id)
{
	MemoryContext caller;

	if (!OidIsValid(ks_wal_note_read(reader, KS_WAL_NOTE_REPAIR, sink_id)))
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	noting = list_append_unique_oid(noting, XLogRecGetXid(reader));
	MemoryContextSwitchTo(caller);
}

void
ks_repair_notes_at_commit(const xl_xact_parsed_commit *commit)
{
	const char *slot_name = NameStr(MyReplicationSlot->data.name);
	int count = list_length(noting);
	ListCell *cell;

	foreach(cell, noting)
	{
		if (ks_commits_has_ended(lfirst_oid(cell)))
			noting = foreach_delete_current(noting, cell);
	}
	if (list_length(noting) < count)
		(void) ks_sinks_request_repair(slot_name);
	else if (commit->nmsgs > 0)
		ks_sinks_reconsider_stopped_repairs(slot_name);
}
