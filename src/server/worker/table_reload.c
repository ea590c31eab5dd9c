/*
 * table_reload.c
 *		Reads a sink's tables again when a transaction has changed them.
 *
 * Definitions are as of now, not of the WAL position.  That is enough, because each says where in
 * the WAL its table came and went, and remembers its former places and its columns' former names.
 * And a table stays until its last rows are delivered.
 */
#include "postgres.h"

#include "replication/slot.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/catalog/repair.h"
#include "server/catalog/table_version.h"
#include "server/decode/own_relations.h"
#include "server/decode/table_access.h"
#include "server/decode/table_cache.h"
#include "server/slot/slot.h"
#include "server/slot/wal.h"
#include "server/worker/epoch.h"
#include "server/worker/scan_schedule.h"
#include "server/worker/table_reload.h"
#include "server/worker/topic_changes.h"
#include "server/worker/worker.h"
#include "server/worker/writer_link.h"

/* A sink that is behind is to notice a lost privilege before it gets to the commit that took it. */
#define PRIVILEGE_CHECK_MS 10000

#define FORGET_INTERVAL_MS 1000

/* The memory of definitions that were read together, which lasts while any is in use. */
typedef struct Load
{
	MemoryContext context;
	int users;
} Load;

typedef struct Table
{
	KsTableDef definition; /* first, so that a pointer to it is one to the Table */
	Load *load;
	XLogRecPtr loaded_lsn; /* past the commit that dropped it, if one did */
} Table;

static struct
{
	List *dropped; /* of Table */
	TimestampTz forgotten_at;
	TimestampTz checked_at;		   /* for privileges */
	XLogRecPtr checked_commit_lsn; /* a sink that has sent nothing since needs no check */
} tables;

static void
release_load(Load *load)
{
	KS_ASSERT(load->users > 0);
	if (--load->users == 0)
		MemoryContextDelete(load->context);
}

/* Free a table that the table cache has let go of. */
static void
release_table(const Table *table)
{
	if (table->definition.dropped)
		tables.dropped = list_delete_ptr(tables.dropped, unconstify(Table *, table));
	release_load(table->load);
}

/* Have the writer watch the topics of these KsTableDefs, whether or not it sends to them. */
static void
watch_topics(const List *definitions)
{
	KsBuffer payload;

	ks_buffer_init(&payload);
	ks_topic_changes_watch(definitions, &payload);
	if (payload.length > 0)
		ks_writer_link_send(KS_MSG_TOPIC_RECORDS, ks_buffer_bytes(&payload), KS_NO_DEADLINE);
	ks_buffer_free(&payload);
}

/* Put the current definitions of these tables, or with NIL of all, in the table cache. */
static void
load_tables(const List *relids)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "kafka_sink definition", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	const pg_uuid_t *id = &ks_worker.sink->id;
	KsSinkDef *sink = relids ? ks_definition_load_part(id, relids) : ks_definition_load(id);
	Load *load = palloc(sizeof(Load));
	ListCell *cell;

	if (sink == NULL)
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	foreach(cell, sink->tables)
		ks_table_version_load_past(lfirst(cell));
	ks_definition_load_past(sink);
	MemoryContextSwitchTo(caller);
	*load = (Load){context, 1};
	foreach(cell, sink->tables)
	{
		Table *table = MemoryContextAlloc(context, sizeof(Table));
		const KsTableDef *replaced;

		*table = (Table){*(KsTableDef *) lfirst(cell), load, ks_wal_end()};
		load->users++;
		if (table->definition.dropped)
		{
			MemoryContextSwitchTo(TopMemoryContext);
			tables.dropped = lappend(tables.dropped, table);
			MemoryContextSwitchTo(caller);
		}
		if ((replaced = ks_table_cache_put(&table->definition)) != NULL)
			release_table((const Table *) replaced);
		ks_own_relations_add(table->definition.relid);
	}
	ks_table_cache_set_excluded(sink->excluded);
	watch_topics(sink->tables);
	release_load(load);
	if (relids == NIL)
		ks_table_access_check_all();
	ks_table_access_fail_if_all_stopped();

	/* A cause may be older than this worker, or have waited for other options. */
	if (ks_repair_has_causes(id))
		(void) ks_sinks_request_repair(ks_worker.slot_name);
}

void
ks_table_reload_start(void)
{
	ks_table_cache_start(ks_worker.sink, &ks_worker.feed);
	ks_topic_changes_start(ks_worker.sink, ks_worker.state, &ks_worker.feed);
	load_tables(NIL);
	tables.checked_at = GetCurrentTimestamp();
}

void
ks_table_reload_after(TransactionId xid, const List *relids)
{
	ks_epoch_ship(KS_NO_DEADLINE);
	ks_worker_begin();
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
	load_tables(relids);
	ks_scan_schedule_take_planned();
	ks_worker_commit();
	ks_writer_link_await_standby();
}

/* Has the slot passed the last change of this dropped table? */
static bool
is_delivered(const Table *table)
{
	return MyReplicationSlot->data.confirmed_flush >= table->loaded_lsn;
}

/*
 * Delete the definitions of dropped tables whose rows are all delivered.  The slot is saved first,
 * so that a crash cannot bring those rows back.
 *
 * No scan may be pending: it could be of one of these tables, and its number must not be given out
 * again.
 */
static void
forget_dropped(void)
{
	ListCell *cell;

	KS_ASSERT(!ks_scan_schedule_has_pending());
	ks_epoch_ship(KS_NO_DEADLINE);
	ks_slot_save();
	ks_worker_begin();
	foreach(cell, list_copy(tables.dropped))
	{
		Table *table = lfirst(cell);

		if (is_delivered(table) && ks_definition_forget_table(&table->definition))
		{
			ks_table_cache_remove(table->definition.relid);
			ks_own_relations_review();
			release_table(table);
		}
	}
	ks_worker_commit();
}

void
ks_table_reload_tend(TimestampTz now)
{
	if (tables.dropped != NIL && is_delivered(linitial(tables.dropped)) &&
		!ks_scan_schedule_has_pending() &&
		TimestampDifferenceExceeds(tables.forgotten_at, now, FORGET_INTERVAL_MS))
	{
		forget_dropped();
		tables.forgotten_at = now;
	}
	else if (ks_worker.feed.position.commit_lsn != tables.checked_commit_lsn &&
			 TimestampDifferenceExceeds(tables.checked_at, now, PRIVILEGE_CHECK_MS))
	{
		ks_worker_begin();
		ks_table_access_check_all();
		ks_table_access_fail_if_all_stopped();
		ks_worker_check_connection();
		ks_worker_commit();
		tables.checked_at = now;
		tables.checked_commit_lsn = ks_worker.feed.position.commit_lsn;
	}
}
