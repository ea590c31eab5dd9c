/*
 * scan.c
 *		Scans tables under a saved snapshot.
 *
 * The slot's xmin keeps the rows that the snapshot sees, and they keep their
 * addresses until the table is rewritten.  So an address is all it takes to
 * resume, no key is needed, and a lock is held only for a slice: DDL never waits
 * long for a scan, and a scan never queues behind DDL.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "server/catalog/history.h"
#include "server/compat.h"
#include "server/decode/scan.h"
#include "server/decode/slot.h"
#include "server/decode/sources.h"
#include "server/decode/wal.h"

/* One heap scan reads at most this many blocks, so that a stretch with no rows ends too. */
#define BLOCKS_PER_RANGE 1024

#define ADDRESS(block, offset) ((uint64) (block) << 16 | (offset))
#define BLOCK_OF(address) ((BlockNumber) ((address) >> 16))

static KsScanDef *
store_scan(const pg_uuid_t *sink_id, Oid source, Relation leaf, KsSavedSnapshot *snapshot)
{
	KsScanDef *scan = palloc(sizeof(KsScanDef));
	BlockNumber blocks;
	double rows;
	double all_visible;

	table_relation_estimate_size(leaf, NULL, &blocks, &rows, &all_visible);
	scan->source = source;
	scan->leaf = RelationGetRelid(leaf);
	scan->filenode = leaf->rd_rel->relfilenode;
	scan->blocks = RelationGetNumberOfBlocks(leaf);
	scan->snapshot = (bytea *) snapshot;

	/* The planner takes a table that was never vacuumed for ten pages at least. */
	ks_scan_insert(sink_id, scan, blocks > 0 ? rows * scan->blocks / blocks : 0);
	ks_slot_hold_xmin(snapshot->xmin);
	return scan;
}

static bool
wants_scan(const KsTableDef *table)
{
	return !table->dropped && table->options.snapshot == KS_SNAPSHOT_INITIAL;
}

/* Children by plain inheritance are not ours. */
List *
ks_scan_lock_leaves(Oid relid)
{
	LockRelationOid(relid, AccessShareLock);
	switch (get_rel_relkind(relid))
	{
		case '\0':
			return NIL;
		case RELKIND_PARTITIONED_TABLE:
			return find_all_inheritors(relid, AccessShareLock, NULL);
		default:
			return list_make1_oid(relid);
	}
}

static void
plan_table(const KsSinkDef *sink, Oid source, KsSavedSnapshot *snapshot)
{
	ListCell *cell;

	foreach(cell, ks_scan_lock_leaves(source))
	{
		Relation leaf = table_open(lfirst_oid(cell), NoLock);

		if (RELKIND_HAS_STORAGE(leaf->rd_rel->relkind) && RelationGetNumberOfBlocks(leaf) > 0)
			store_scan(&sink->id, source, leaf, snapshot);
		table_close(leaf, NoLock);
	}
}

KsSavedSnapshot *
ks_scan_plan_start(const KsSinkDef *sink, bool scan_tables)
{
	List *sources = NIL;
	KsSavedSnapshot *snapshot;
	ListCell *cell;

	/* Locks first: a table rewritten after the snapshot would look empty to it. */
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (scan_tables && wants_scan(table) && ks_scan_lock_leaves(table->relid) != NIL)
			sources = lappend_oid(sources, table->relid);
	}
	snapshot = ks_snapshot_take();
	foreach(cell, sources)
		plan_table(sink, lfirst_oid(cell), snapshot);
	return snapshot;
}

/* Take the lock of the sink's state, which all who write its scans or history hold. */
static void
lock_state(const KsScanner *scanner)
{
	if (!ks_state_save(scanner->state))
		ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED), errmsg("the sink is gone")));
}

static void
finish_scan(KsScanner *scanner, const KsScanDef *scan)
{
	KsPosition *position = &scanner->feed->position;

	position->scan_number = scan->number + 1;
	position->scan_ordinal = 0;
	position->scan_rows = 0;
	scanner->pending = list_delete_first(scanner->pending);
}

/* Replace a scan whose rows are no longer where they were by a new one, at the end. */
static void
scan_again(KsScanner *scanner, const KsScanDef *scan, Relation leaf, const char *reason)
{
	const pg_uuid_t *sink_id = &scanner->state->sink_id;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(scanner->pending));

	lock_state(scanner);
	scanner->pending =
		lappend(scanner->pending, store_scan(sink_id, scan->source, leaf, ks_snapshot_take()));
	MemoryContextSwitchTo(caller);
	ks_scan_delete(sink_id, scan->number);
	ks_history_add(sink_id, KS_HISTORY_STATE,
				   "the snapshot of table \"%s\" starts again, and may repeat rows: %s",
				   RelationGetRelationName(leaf), reason);
}

static bool
slot_protects(const KsSavedSnapshot *snapshot)
{
	TransactionId held = MyReplicationSlot->data.xmin;

	return TransactionIdIsValid(held) && TransactionIdPrecedesOrEquals(held, snapshot->xmin);
}

static void
add_row(KsFeed *feed, Relation leaf, KsRowLayout *layout, HeapTuple tuple, uint64 address)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->row_context);

	ks_batch_builder_add(feed->batch, ks_row_append(layout, leaf, tuple), KS_OP_READ, address);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(feed->row_context);
	feed->position.scan_ordinal = address;
	feed->position.scan_rows++;
}

/* Feed the rest of the blocks before "end".  False if it had to stop first. */
static bool
scan_range(KsFeed *feed, Relation leaf, Snapshot snapshot, BlockNumber end, TimestampTz deadline,
		   int64 *rows_allowed, KsRowLayout *layout)
{
	BlockNumber start = BLOCK_OF(feed->position.scan_ordinal);
	TableScanDesc heap = table_beginscan_strat(leaf, snapshot, 0, NULL, true, false);
	bool going = true;
	HeapTuple tuple;

	/* Vacuum may have cut empty pages off the end. */
	end = Min(end, ((HeapScanDesc) heap)->rs_nblocks);
	if (start < end)
		heap_setscanlimits(heap, start, end - start);
	while (going && start < end && (tuple = heap_getnext(heap, ForwardScanDirection)) != NULL)
	{
		uint64 address = ADDRESS(ItemPointerGetBlockNumber(&tuple->t_self),
								 ItemPointerGetOffsetNumber(&tuple->t_self));

		if (address <= feed->position.scan_ordinal)
			continue;
		add_row(feed, leaf, layout, tuple, address);
		going = --*rows_allowed > 0 && (!ks_feed_is_full(feed) ||
										(feed->ship(deadline) && GetCurrentTimestamp() < deadline));
	}
	table_endscan(heap);
	return going;
}

/* True once the scan has reached its end. */
static bool
read_leaf(KsFeed *feed, const KsScanDef *scan, Relation leaf, TimestampTz deadline,
		  int64 *rows_allowed)
{
	KsSavedSnapshot *saved = (KsSavedSnapshot *) scan->snapshot;
	KsTransaction transaction = {.commit_lsn = saved->lsn,
								 .commit_time_us = ks_unix_microseconds(saved->taken_at),
								 .scan_number = scan->number};
	Snapshot snapshot = ks_snapshot_register(saved);
	KsPosition *position = &feed->position;
	KsRowLayout *layout;
	Oid user;
	int security_context;

	GetUserIdAndSecContext(&user, &security_context);
	ks_sources_become_owner();
	layout = ks_sources_layout_of(leaf);
	ks_batch_builder_set_transaction(feed->batch, &transaction);
	while (BLOCK_OF(position->scan_ordinal) < scan->blocks)
	{
		BlockNumber start = BLOCK_OF(position->scan_ordinal);
		BlockNumber end = start + Min(scan->blocks - start, BLOCKS_PER_RANGE);

		if (!scan_range(feed, leaf, snapshot, end, deadline, rows_allowed, layout))
			break;
		position->scan_ordinal = ADDRESS(end, InvalidOffsetNumber);
		if (GetCurrentTimestamp() >= deadline)
			break;
	}
	SetUserIdAndSecContext(user, security_context);
	UnregisterSnapshot(snapshot);
	return BLOCK_OF(position->scan_ordinal) >= scan->blocks;
}

/* Work on a scan whose table is locked.  True if the scan is over, in whichever way. */
static bool
run_scan(KsScanner *scanner, const KsScanDef *scan, TimestampTz deadline, int64 *rows_allowed)
{
	Relation leaf = try_table_open(scan->leaf, NoLock);
	const KsTableDef *table = leaf ? ks_sources_table_of(leaf) : NULL;
	const pg_uuid_t *sink_id = &scanner->state->sink_id;
	bool over = true;

	if (table == NULL)
	{
		lock_state(scanner);
		ks_history_add(sink_id, KS_HISTORY_STATE,
					   "the snapshot of the table with OID %u ended early: it was dropped or "
					   "detached",
					   scan->leaf);
	}
	else if (leaf->rd_rel->relfilenode != scan->filenode)
		scan_again(scanner, scan, leaf, "it was rewritten or truncated");
	else if (!slot_protects((KsSavedSnapshot *) scan->snapshot))
		scan_again(scanner, scan, leaf, "after a failover, the slot no longer keeps its old rows");
	else if ((over = read_leaf(scanner->feed, scan, leaf, deadline, rows_allowed)))
	{
		lock_state(scanner);
		ks_scan_set_rows_read(sink_id, scan->number, scanner->feed->position.scan_rows);
	}
	if (leaf != NULL)
		table_close(leaf, NoLock);
	return over;
}

bool
ks_scan_slice(KsScanner *scanner, TimestampTz deadline, int64 *rows_allowed)
{
	KsFeed *feed = scanner->feed;
	KsScanDef *scan = linitial(scanner->pending);
	KsSavedSnapshot *saved = ks_snapshot_from_bytea(scan->snapshot);

	/* The snapshot may see commits that are not flushed, or not on the standby yet. */
	XLogFlush(saved->lsn);
	if (ks_wal_safe_end() < saved->lsn ||
		!ConditionalLockRelationOid(scan->source, AccessShareLock) ||
		!ConditionalLockRelationOid(scan->leaf, AccessShareLock))
		return false;

	if (feed->position.scan_number != scan->number)
	{
		feed->position.scan_number = scan->number;
		feed->position.scan_ordinal = feed->position.scan_rows = 0;
	}
	if (run_scan(scanner, scan, deadline, rows_allowed))
		finish_scan(scanner, scan);
	return true;
}
