/*
 * tables.c
 *		Reads a sink's tables again after DDL.
 *
 * The list is as of now, not of the WAL position.  That is enough, because a
 * dropped table stays on it until its last rows are delivered, and options reach
 * columns through their attribute numbers.
 */
#include "postgres.h"

#include "replication/slot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/decode/slot.h"
#include "server/decode/sources.h"
#include "server/decode/wal.h"
#include "server/worker/epoch.h"
#include "server/worker/tables.h"
#include "server/worker/worker.h"

/* Revoking a role fires no trigger and touches no table, so only a timer can notice it. */
#define PRIVILEGE_CHECK_MS 10000

static struct
{
	MemoryContext context;
	KsSinkDef *sink;
	uint32 generation;
	XLogRecPtr drops_end; /* past the commit of every drop on the list; invalid if none */
	TimestampTz checked_at;
	XLogRecPtr checked_commit_lsn;
} tables;

void
ks_tables_load(void)
{
	MemoryContext old_context = tables.context;
	MemoryContext caller;
	ListCell *cell;

	tables.generation = pg_atomic_read_u32(&ks_worker.entry->tables_generation);
	tables.context =
		AllocSetContextCreate(TopMemoryContext, "kafka_sink definition", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(tables.context);
	tables.sink = ks_definition_load(&ks_worker.sink->id);
	MemoryContextSwitchTo(caller);
	if (tables.sink == NULL)
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	ks_sources_load(tables.sink, &ks_worker.feed);
	if (old_context != NULL)
		MemoryContextDelete(old_context);

	tables.checked_at = GetCurrentTimestamp();
	tables.drops_end = InvalidXLogRecPtr;
	foreach(cell, tables.sink->tables)
	{
		if (((KsTableDef *) lfirst(cell))->dropped)
			tables.drops_end = ks_wal_end();
	}
}

static void
forget_dropped(void)
{
	ListCell *cell;

	ks_slot_save();
	ks_worker_begin();
	foreach(cell, tables.sink->tables)
	{
		KsTableDef *table = lfirst(cell);

		if (table->dropped)
			ks_definition_forget_table(&tables.sink->id, table->relid);
	}
	ks_worker_commit();
}

static void
reload(void)
{
	ks_epoch_ship(KS_NO_DEADLINE);
	ks_worker_begin();
	ks_tables_load();
	ks_worker_commit();
}

void
ks_tables_refresh(void)
{
	if (pg_atomic_read_u32(&ks_worker.entry->tables_generation) != tables.generation)
		reload();
}

void
ks_tables_tend(TimestampTz now)
{
	if (tables.drops_end != InvalidXLogRecPtr &&
		MyReplicationSlot->data.confirmed_flush >= tables.drops_end)
	{
		forget_dropped();
		reload();
	}
	else if (ks_worker.feed.position.commit_lsn != tables.checked_commit_lsn &&
			 TimestampDifferenceExceeds(tables.checked_at, now, PRIVILEGE_CHECK_MS))
	{
		ks_worker_begin();
		ks_sources_check_privileges();
		ks_worker_commit();
		tables.checked_at = now;
		tables.checked_commit_lsn = ks_worker.feed.position.commit_lsn;
	}
}
