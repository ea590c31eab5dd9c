/*
 * scan.c
 *		Plans scans, and reads tables under their saved snapshots.
 *
 * The slot's xmin keeps vacuum from the rows that the snapshot sees, and they keep their addresses
 * until the table is rewritten.  So an address is all it takes to resume, no key is needed, and a
 * lock is held only for a slice: DDL never waits long for a scan, and a scan never queues behind
 * DDL.
 *
 * Where the stream sends every change of a table, a scan can also go on once vacuum is no longer
 * held back.  It then sends those of the snapshot's rows that are still current, which vacuum
 * cannot take, and leaves the others to the stream.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/base/unix_time.h"
#include "server/base/compat.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/decode/scan.h"
#include "server/decode/table_access.h"
#include "server/decode/table_cache.h"
#include "server/decode/timescale.h"
#include "server/decode/waiting.h"
#include "server/shmem/lock_wait.h"
#include "server/slot/vacuum_hold.h"
#include "server/slot/wal.h"

/* One heap scan reads at most this many blocks, so that a stretch with no rows ends too. */
#define BLOCKS_PER_RANGE 1024

/* A tuple's address, as the ordinal in a position.  Offset 0 stands before the block. */
#define ADDRESS(block, offset) ((uint64) (block) << 16 | (offset))
#define BLOCK_OF(address) ((BlockNumber) ((address) >> 16))

static void
store_scan(const KsState *state, Oid relid, Relation leaf, KsSavedSnapshot *snapshot)
{
	KsScanDef scan = {.table = relid,
					  .leaf = RelationGetRelid(leaf),
					  .filenode = leaf->rd_rel->relfilenode,
					  .blocks = RelationGetNumberOfBlocks(leaf),
					  .snapshot = (bytea *) snapshot};
	BlockNumber blocks;
	double rows;
	double all_visible;

	/* The planner takes a table that was never vacuumed for ten pages at least. */
	table_relation_estimate_size(leaf, NULL, &blocks, &rows, &all_visible);
	ks_state_add_scan(&state->sink_id, &scan, blocks > 0 ? rows * scan.blocks / blocks : 0);
}

/* A temporary table is never a sink's, and a crash may have left it with no file. */
static bool
has_pages(Relation leaf)
{
	return RelationIsPermanent(leaf) && RELKIND_HAS_STORAGE(leaf->rd_rel->relkind) &&
		   RelationGetNumberOfBlocks(leaf) > 0;
}

bool
ks_scan_leaf_has_pages(Oid leaf)
{
	Relation relation = try_table_open(leaf, AccessShareLock);
	bool any;

	if (relation == NULL)
		return false;
	any = has_pages(relation) || ks_timescale_may_be_chunk(leaf);
	table_close(relation, NoLock);
	return any;
}

bool
ks_scan_has_pages(const KsTableDef *table)
{
	ListCell *cell;

	foreach(cell, ks_inheritance_lock_leaves(table))
	{
		if (ks_scan_leaf_has_pages(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/* Would a row never be sent if it changed before the scan got to it, and vacuum then took it? */
static bool
needs_old_rows(const KsTableDef *table)
{
	return !ks_options_send(&table->options, KS_OP_INSERT) ||
		   !ks_options_send(&table->options, KS_OP_UPDATE) ||
		   !ks_options_send(&table->options, KS_OP_DELETE);
}

void
ks_scan_review_hold(const KsState *state)
{
	KsVacuumHold hold;
	bool is_locked;
	bool is_needed = false;
	const KsSinkDef *sink;
	List *relids;
	ListCell *cell;

	if (!ks_vacuum_hold_inspect(state->slot_name, &hold))
		return;

	/* Whoever has the lock may have planned a scan that we cannot see yet. */
	is_locked = ks_edit_try_lock_sink(&state->sink_id);
	relids = ks_state_scanned_tables(&state->sink_id, state->position.scan_number);
	sink = relids != NIL ? ks_definition_load_part(&state->sink_id, relids) : NULL;
	foreach(cell, sink != NULL ? sink->tables : NIL)
	{
		const KsTableDef *table = lfirst(cell);

		is_needed |= !table->dropped && needs_old_rows(table);
	}
	if (is_locked || is_needed)
		ks_vacuum_hold_set_needed(state->slot_name, is_needed);
}

/*
 * Store a scan for each of these leaves of table "relid" that has pages.  Returns whether any has.
 */
static bool
plan_leaves(const KsState *state, Oid relid, const List *leaves, KsSavedSnapshot *snapshot)
{
	bool any = false;
	ListCell *cell;

	foreach(cell, leaves)
	{
		Relation leaf = table_open(lfirst_oid(cell), NoLock);

		KS_ASSERT(CheckRelationLockedByMe(leaf, AccessShareLock, true));
		ks_timescale_require_uncompressed(lfirst_oid(cell));
		if (has_pages(leaf))
		{
			store_scan(state, relid, leaf, snapshot);
			any = true;
		}
		table_close(leaf, NoLock);
	}
	return any;
}

KsSavedSnapshot *
ks_scan_plan(const KsState *state, const List *tables, bool see_self)
{
	KsSavedSnapshot *snapshot;
	bool any = false;
	bool is_hold_needed = false;
	ListCell *cell;

	/* Locks first: a table rewritten after the snapshot would look empty to it. */
	foreach(cell, tables)
		(void) ks_inheritance_lock_leaves(lfirst(cell));
	snapshot = ks_snapshot_take(see_self);
	foreach(cell, tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (!plan_leaves(state, table->relid, ks_inheritance_lock_leaves(table), snapshot))
			continue;
		any = true;
		is_hold_needed |= needs_old_rows(table);
	}
	if (any)
		ks_vacuum_hold_take(state->slot_name, snapshot->xmin, is_hold_needed);
	return snapshot;
}

void
ks_scan_plan_leaf(const KsState *state, const KsTableDef *table, Oid leaf)
{
	KsSavedSnapshot *snapshot = ks_snapshot_take(true);

	if (plan_leaves(state, table->relid, list_make1_oid(leaf), snapshot))
		ks_vacuum_hold_take(state->slot_name, snapshot->xmin, needs_old_rows(table));
}

KsSavedSnapshot *
ks_scan_plan_start(const KsSinkDef *sink, const KsState *state)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (state->scan_at_start && !table->dropped && ks_definition_is_in_sink_at(table, KS_NOW) &&
			table->options.snapshot == KS_SNAPSHOT_INITIAL)
			tables = lappend(tables, lfirst(cell));
	}
	return ks_scan_plan(state, tables, false);
}

/* Take the lock of the sink's state, which all who write its scans or history hold. */
static void
lock_state(const KsScanner *scanner)
{
	if (!ks_state_save(scanner->state))
		ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED), errmsg("the sink is gone")));
}

/*
 * Have the shapes of these scans' tables sent to the writer ahead of their rows, since it creates
 * the topics of all the tables that it knows of in one request.
 */
static void
announce_tables(const List *scans)
{
	Oid previous = InvalidOid;
	KsSavedUser saved_user;
	ListCell *cell;

	saved_user = ks_table_cache_become_owner();
	foreach(cell, list_length(scans) > 1 ? scans : NIL)
	{
		const KsScanDef *scan = lfirst(cell);
		Oid relid = scan->table;
		Relation relation;

		if (relid == previous || !ConditionalLockRelationOid(relid, AccessShareLock))
			continue;
		if ((relation = try_table_open(relid, NoLock)) != NULL)
		{
			(void) ks_table_cache_map_for_scan(relation,
											   ((const KsSavedSnapshot *) scan->snapshot)->lsn);
			table_close(relation, NoLock);
		}
		UnlockRelationOid(relid, AccessShareLock);
		previous = relid;
	}
	ks_user_restore(saved_user);
}

void
ks_scan_take_planned(KsScanner *scanner, uint32 forget_before)
{
	const pg_uuid_t *sink_id = &scanner->state->sink_id;
	uint32 first = scanner->feed->position.scan_number;
	List *scans;
	ListCell *cell;

	if (ks_state_has_unnumbered_scans(sink_id))
	{
		lock_state(scanner);
		ks_state_number_scans(sink_id, first, forget_before);
	}
	if (scanner->pending != NIL)
		first = ((KsScanDef *) llast(scanner->pending))->number + 1;
	scans = ks_state_load_scans(sink_id, first);
	announce_tables(scans);
	scanner->has_replanned |= scans != NIL;
	foreach(cell, scans)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
		KsScanDef *scan = memcpy(palloc(sizeof(KsScanDef)), lfirst(cell), sizeof(KsScanDef));

		KS_ASSERT(scan->number >= first);
		scan->snapshot = DatumGetByteaPCopy(PointerGetDatum(scan->snapshot));
		scan->taken_lsn = ks_wal_end();
		scanner->pending = lappend(scanner->pending, scan);
		MemoryContextSwitchTo(caller);
	}
}

/* Replace a scan whose rows are no longer where they were by a new one, at the end. */
static void
scan_again(KsScanner *scanner, const KsScanDef *scan, Relation leaf, const char *reason)
{
	const pg_uuid_t *sink_id = &scanner->state->sink_id;
	KsSavedSnapshot *snapshot = ks_snapshot_take(false);

	lock_state(scanner);
	store_scan(scanner->state, scan->table, leaf, snapshot);
	ks_vacuum_hold_take(scanner->state->slot_name, snapshot->xmin,
						needs_old_rows(ks_table_cache_definition(scan->table)));
	ks_scan_take_planned(scanner, 0);
	ks_state_delete_scan(sink_id, scan->number);
	ks_history_add(sink_id, KS_HISTORY_STATE,
				   "the snapshot of table \"%s\" starts again, and may repeat rows: %s",
				   RelationGetRelationName(leaf), reason);
}

/* What the ranges of one slice have in common. */
typedef struct Reading
{
	KsFeed *feed;
	Relation leaf;
	KsColumnMap *map;
	const KsSavedSnapshot *saved;
	Snapshot snapshot;
	bool needs_old_rows;
	bool lacks_old_rows;   /* vacuum may have taken some, which this scan can do without */
	bool skips_superseded; /* leave out the rows of which the stream sends a change */
	FullTransactionId next_xid;
	TimestampTz deadline;
	int64 *rows_allowed;
} Reading;

/*
 * Has a committed change replaced or deleted the tuple?  If so, say which as the WAL has it, where
 * a move to another partition is a delete.  The tuple's t_ctid and xmax then stay as they are.
 */
static bool
find_committed_change(HeapTuple tuple, Buffer buffer, KsOperation *operation)
{
	HeapTupleHeader header = tuple->t_data;
	bool found;

	if (header->t_infomask & HEAP_XMAX_INVALID)
		return false;
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	found = !(header->t_infomask & HEAP_XMAX_INVALID) &&
			!HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) &&
			TransactionIdDidCommit(HeapTupleHeaderGetUpdateXid(header));
	*operation = HeapTupleHeaderIndicatesMovedPartitions(header) ||
						 ItemPointerEquals(&tuple->t_self, &header->t_ctid)
					 ? KS_OP_DELETE
					 : KS_OP_UPDATE;
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return found;
}

/*
 * Does the stream send a change that was made to the tuple's row after this version?
 *
 * Past an update that is not sent, the row's later versions decide.  Vacuum cannot have taken them,
 * since a scan of a table whose updates are not sent holds it back.
 */
static bool
is_superseded(const Reading *reading, HeapTuple tuple, Buffer buffer)
{
	const KsTableOptions *options = &reading->map->shape->table->options;
	HeapTupleData version = *tuple;
	Buffer pinned = InvalidBuffer;
	KsOperation operation;
	bool superseded = false;

	while (find_committed_change(&version, buffer, &operation))
	{
		superseded = ks_options_send(options, operation);
		if (superseded || operation == KS_OP_DELETE)
			break;

		KS_ASSERT(reading->needs_old_rows);
		CHECK_FOR_INTERRUPTS();
		version.t_self = version.t_data->t_ctid;
		if (BufferIsValid(pinned))
			ReleaseBuffer(pinned);
		if (!heap_fetch(reading->leaf, SnapshotAny, &version, &pinned, false))
			break;
		buffer = pinned;
	}
	if (BufferIsValid(pinned))
		ReleaseBuffer(pinned);

	/* A crash could still undo that commit, and the row would then never be sent. */
	if (superseded)
		reading->feed->needed_lsn = ks_wal_end();
	return superseded;
}

/*
 * Fail if old_snapshot_threshold may have cost these blocks, which have been read, any rows that
 * are needed.  A block that has not changed since the snapshot has lost none.
 */
static void
require_unpruned(const Reading *reading, BlockNumber start, BlockNumber end)
{
	if (!reading->needs_old_rows || !ks_vacuum_hold_is_overruled(reading->saved->taken_at))
		return;
	for (BlockNumber block = start; block < end; block++)
	{
		Buffer buffer = ReadBuffer(reading->leaf, block);
		XLogRecPtr changed_lsn;

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		changed_lsn = BufferGetLSNAtomic(buffer);
		UnlockReleaseBuffer(buffer);
		if (changed_lsn <= reading->saved->lsn)
			continue;

		/* The next worker then starts again, even if the setting has been changed meanwhile. */
		ks_vacuum_hold_release();
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("the snapshot of table \"%s\" is older than old_snapshot_threshold allows",
						reading->map->shape->name),
				 errdetail("Vacuum may have removed rows that it has yet to send."),
				 errhint("The snapshot has to start again, with the rows that the table then has. "
						 "If it takes longer than old_snapshot_threshold, raise that first.")));
	}
}

/* Send a tuple that the heap scan has returned, unless it is for the stream to send. */
static void
feed_tuple(const Reading *reading, HeapTuple tuple, Buffer buffer, uint64 address)
{
	KsFeed *feed = reading->feed;
	MemoryContext caller;
	KsChunkBuilder *chunk;

	if ((reading->lacks_old_rows &&
		 !ks_snapshot_sees_inserter(reading->saved, tuple->t_data, reading->next_xid)) ||
		(reading->skips_superseded && is_superseded(reading, tuple, buffer)))
		return;
	caller = MemoryContextSwitchTo(feed->row_context);
	if ((chunk = ks_row_append(reading->map, reading->leaf, tuple)) != NULL)
	{
		ks_batch_builder_add(feed->batch, chunk, KS_OP_READ, address);
		feed->position.scan_rows++;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(feed->row_context);
}

/* Feed the rest of the blocks before "end".  False if it had to stop first. */
static bool
scan_range(const Reading *reading, BlockNumber end)
{
	KsFeed *feed = reading->feed;
	TimestampTz deadline = reading->deadline;
	BlockNumber start = BLOCK_OF(feed->position.scan_ordinal);
	TableScanDesc heap =
		table_beginscan_strat(reading->leaf, reading->snapshot, 0, NULL, true, false);
	BlockNumber checked = start; /* require_unpruned() has seen the blocks before it */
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
		if (BLOCK_OF(address) >= checked)
		{
			require_unpruned(reading, checked, BLOCK_OF(address) + 1);
			checked = BLOCK_OF(address) + 1;
		}
		feed_tuple(reading, tuple, ((HeapScanDesc) heap)->rs_cbuf, address);
		feed->position.scan_ordinal = address;
		going =
			--*reading->rows_allowed > 0 &&
			(!ks_feed_is_full(feed) || (feed->ship(deadline) && GetCurrentTimestamp() < deadline));
	}
	table_endscan(heap);
	if (going)
		require_unpruned(reading, checked, end);
	return going;
}

/* Send rows from the position on, for one slice.  True once the scan has reached its end. */
static bool
read_leaf(KsFeed *feed, const KsScanDef *scan, Relation leaf, TimestampTz deadline,
		  int64 *rows_allowed)
{
	KsSavedSnapshot *saved = (KsSavedSnapshot *) scan->snapshot;
	KsTransaction transaction = {.commit_lsn = saved->lsn,
								 .commit_time_us = ks_to_unix_us(saved->taken_at),
								 .scan_number = scan->number,
								 .streamed_lsn = feed->decoded_lsn};
	Reading reading = {.feed = feed,
					   .leaf = leaf,
					   .saved = saved,
					   .snapshot = ks_snapshot_register(saved),
					   .next_xid = ReadNextFullTransactionId(),
					   .deadline = deadline,
					   .rows_allowed = rows_allowed};
	KsPosition *position = &feed->position;
	const KsTableDef *table;
	KsSavedUser saved_user;

	KS_ASSERT(CheckRelationLockedByMe(leaf, AccessShareLock, true));
	KS_ASSERT(position->scan_number == scan->number);
	saved_user = ks_table_cache_become_owner();
	reading.map = ks_table_cache_map_for_scan(leaf, saved->lsn);

	table = reading.map->shape->table;
	reading.needs_old_rows = needs_old_rows(table);
	reading.lacks_old_rows =
		!reading.needs_old_rows &&
		(!ks_vacuum_hold_covers(saved->xmin) || ks_vacuum_hold_is_overruled(saved->taken_at));

	/* A crash must not undo the commit for which vacuum took a row that we now pass by. */
	if (reading.lacks_old_rows)
		feed->needed_lsn = ks_wal_end();

	/*
	 * In a keyed envelope an older row must not follow a newer one.  And an old row that vacuum has
	 * left may have lost its out-of-line values.
	 */
	reading.skips_superseded =
		reading.lacks_old_rows ||
		(ks_feed_has_streamed(feed) && (ks_options_send(&table->options, KS_OP_UPDATE) ||
										ks_options_send(&table->options, KS_OP_DELETE)));
	if (reading.skips_superseded)
		ks_snapshot_await_commit_records();

	ks_batch_builder_set_transaction(feed->batch, &transaction);
	while (BLOCK_OF(position->scan_ordinal) < scan->blocks)
	{
		BlockNumber start = BLOCK_OF(position->scan_ordinal);
		BlockNumber end = start + Min(scan->blocks - start, BLOCKS_PER_RANGE);

		if (!scan_range(&reading, end))
			break;
		position->scan_ordinal = ADDRESS(end, InvalidOffsetNumber);
		if (GetCurrentTimestamp() >= deadline)
			break;
	}
	ks_user_restore(saved_user);
	UnregisterSnapshot(reading.snapshot);
	return BLOCK_OF(position->scan_ordinal) >= scan->blocks;
}

/*
 * Give up the rest of a stopped table's scan.  To wait for the table would hold back vacuum, and
 * every scan and flush after this one.  It starts again once the table is mended, if the table's
 * changes wait for that too.
 */
static void
give_up_scan(KsScanner *scanner, const KsScanDef *scan, const KsTableDef *table)
{
	const pg_uuid_t *sink_id = &scanner->state->sink_id;

	ks_table_access_fail_if_all_stopped();
	lock_state(scanner);
	if (ks_waiting_applies(scanner->feed, table, false))
	{
		ks_waiting_keep_scan(scanner->feed, scanner->state, scan);
		ks_state_delete_scan(sink_id, scan->number);
		return;
	}
	ks_state_set_rows_scanned(sink_id, scan->number, scanner->feed->position.scan_rows);
	ks_repair_note(sink_id, scan->table, "its snapshot was given up while the table was stopped");
}

static bool
can_send(Relation leaf, const KsSavedSnapshot *saved)
{
	KsSavedUser saved_user = ks_table_cache_become_owner();
	bool has_map = ks_table_cache_map_for_scan(leaf, saved->lsn) != NULL;

	ks_user_restore(saved_user);
	return has_map;
}

/* Work on a scan whose table is locked.  True if the scan is over, in whichever way. */
static bool
run_scan(KsScanner *scanner, const KsScanDef *scan, TimestampTz deadline, int64 *rows_allowed)
{
	Relation leaf = try_table_open(scan->leaf, NoLock);
	const KsTableDef *table = leaf ? ks_table_cache_table_of(scan->leaf, KS_NOW) : NULL;
	const pg_uuid_t *sink_id = &scanner->state->sink_id;
	const KsSavedSnapshot *saved = (const KsSavedSnapshot *) scan->snapshot;
	bool is_read = false;
	bool over = true;

	ks_table_access_check(scan->table);
	if (table != NULL && !ks_table_access_is_stopped(scan->table))
		ks_timescale_require_uncompressed(scan->leaf);
	if (table == NULL || table->relid != scan->table ||
		ks_definition_has_turned_since(table, saved->lsn))
	{
		lock_state(scanner);
		ks_history_add(sink_id, KS_HISTORY_STATE,
					   "the snapshot of the table with OID %u ended early: it was dropped, "
					   "detached or removed",
					   scan->leaf);
	}
	else if (!can_send(leaf, saved))
		give_up_scan(scanner, scan, table);
	else if (leaf->rd_rel->relfilenode != scan->filenode)
		scan_again(scanner, scan, leaf, "it was rewritten or truncated");
	else if (needs_old_rows(table) && !ks_vacuum_hold_covers(saved->xmin))
		scan_again(scanner, scan, leaf, "the slot no longer keeps its old rows");
	else
	{
		is_read = true;
		over = read_leaf(scanner->feed, scan, leaf, deadline, rows_allowed);
	}
	scanner->has_replanned |= !is_read;
	if (is_read && over)
	{
		lock_state(scanner);
		ks_state_set_rows_scanned(sink_id, scan->number, scanner->feed->position.scan_rows);
	}
	if (leaf != NULL)
		table_close(leaf, NoLock);
	return over;
}

/*
 * How far the stream must have come before the scan may run.  Changes that the snapshot sees must
 * go before its rows.  And only the commit that planned the scan, which is later than the snapshot,
 * makes us read its table's definition.  Neither holds for the sink's starting snapshot.
 */
static XLogRecPtr
stream_needed(const KsScanner *scanner, const KsScanDef *scan, const KsSavedSnapshot *saved)
{
	if (saved->lsn == ((const KsSavedSnapshot *) scanner->state->start_snapshot)->lsn)
		return InvalidXLogRecPtr;

	/* A scan that an earlier worker has begun need not wait for this one's backlog. */
	return scanner->feed->position.scan_number == scan->number &&
				   scanner->feed->position.scan_ordinal > 0
			   ? saved->lsn
			   : scan->taken_lsn;
}

bool
ks_scan_slice(KsScanner *scanner, TimestampTz deadline, int64 *rows_allowed)
{
	KsFeed *feed = scanner->feed;
	KsScanDef *scan = linitial(scanner->pending);
	KsSavedSnapshot *saved = ks_snapshot_from_bytea(scan->snapshot);
	XLogRecPtr needed = stream_needed(scanner, scan, saved);

	KS_ASSERT(IsTransactionState() && ks_batch_builder_changes(feed->batch) == 0);
	KS_ASSERT(feed->position.scan_number <= scan->number);

	/* The snapshot may see commits that are not flushed, or not on the standby yet. */
	XLogFlush(Max(saved->lsn, needed));
	if (ks_wal_safe_end() < saved->lsn || feed->decoded_lsn < needed ||
		!ks_lock_wait_try(scan->table) || !ks_lock_wait_try(scan->leaf))
		return false;

	/* Changes that have waited go first, since they may be older than the scan's rows. */
	if (ks_waiting_has(feed, scan->table) && ks_table_access_can_send(scan->table))
		return false;

	if (feed->position.scan_number != scan->number)
	{
		feed->position.scan_number = scan->number;
		feed->position.scan_ordinal = feed->position.scan_rows = 0;
	}
	if (run_scan(scanner, scan, deadline, rows_allowed))
	{
		feed->position.scan_number = scan->number + 1;
		feed->position.scan_ordinal = feed->position.scan_rows = 0;
		pfree(scan->snapshot);
		pfree(scan);
		scanner->pending = list_delete_first(scanner->pending);
	}
	return true;
}
