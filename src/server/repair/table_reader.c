/*
 * table_reader.c
 *		Reads each leaf's blocks in order, and resumes at a tuple's address.
 *
 * A row keeps its address until it is changed or its leaf is rewritten.  So the blocks that a leaf
 * gains after we have come to it hold only changed rows, and are left out: however busy the table
 * is, reading comes to an end.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "server/catalog/inheritance.h"
#include "server/decode/timescale.h"
#include "server/repair/table_reader.h"
#include "server/rows/row.h"

#define BATCH_BYTES ((size_t) 512 * 1024)

/* One heap scan reads at most this many blocks, so that a stretch with no rows ends too. */
#define BLOCKS_PER_RANGE 1024

/* Offset 0 stands before the block.  A compressed row of TimescaleDB has no address, and gets 0. */
#define ADDRESS(block, offset) ((uint64) (block) << 16 | (offset))
#define BLOCK_OF(address) ((BlockNumber) ((address) >> 16))

typedef struct Leaf
{
	Oid relid;
	Oid filenode; /* invalid until we come to it */
	BlockNumber blocks;
} Leaf;

struct KsTableReader
{
	MemoryContext context;
	KsBatchCallback callback;
	void *callback_context;

	Leaf *leaves; /* NULL until the first slice */
	uint32 nleaves;
	uint32 current;
	uint64 address; /* of the last tuple that was read there */
};

/* The work of one slice. */
typedef struct Slice
{
	KsTableReader *reader;
	Snapshot snapshot;
	KsSliceLimits *limits;
	KsBatchBuilder *batch;
	MemoryContext row_context;
	size_t bytes; /* of the batches that were handed on */
	Relation leaf;
	KsColumnMap *map;
} Slice;

KsTableReader *
ks_table_reader_create(KsBatchCallback callback, void *context)
{
	KsTableReader *reader = palloc(sizeof(KsTableReader));

	*reader = (KsTableReader){
		.context = CurrentMemoryContext, .callback = callback, .callback_context = context};
	return reader;
}

/* False if one of them cannot be locked now. */
static bool
list_leaves(KsTableReader *reader, const KsTableDef *table)
{
	List *relids;
	ListCell *cell;

	foreach(cell, find_all_inheritors(table->relid, NoLock, NULL))
	{
		if (foreach_current_index(cell) > 0 && ks_inheritance_includes(table, lfirst_oid(cell)) &&
			!ConditionalLockRelationOid(lfirst_oid(cell), AccessShareLock))
			return false;
	}
	relids = ks_inheritance_lock_leaves(table);
	reader->leaves = MemoryContextAllocZero(reader->context, list_length(relids) * sizeof(Leaf));
	foreach(cell, relids)
		reader->leaves[reader->nleaves++].relid = lfirst_oid(cell);
	return true;
}

static void
hand_on_batch(Slice *slice)
{
	KsTableReader *reader = slice->reader;
	size_t bytes = ks_batch_builder_size(slice->batch);
	char *batch;

	if (ks_batch_builder_changes(slice->batch) == 0)
		return;
	batch = MemoryContextAllocHuge(reader->context, bytes);
	ks_batch_builder_write(slice->batch, batch);
	ks_batch_builder_reset(slice->batch);
	slice->bytes += bytes;
	reader->callback((KsBytes){batch, bytes}, reader->current, reader->callback_context);
}

static uint64
address_of(const HeapTupleData *tuple)
{
	const ItemPointerData *tid = &tuple->t_self;

	return ItemPointerIsValid(tid)
			   ? ADDRESS(ItemPointerGetBlockNumber(tid), ItemPointerGetOffsetNumber(tid))
			   : 0;
}

static void
add_row(HeapTuple tuple, void *context)
{
	Slice *slice = context;
	MemoryContext caller = MemoryContextSwitchTo(slice->row_context);
	KsChunkBuilder *chunk = ks_row_append(slice->map, slice->leaf, tuple);

	CHECK_FOR_INTERRUPTS();
	if (chunk != NULL)
		ks_batch_builder_add(slice->batch, chunk, KS_OP_READ, address_of(tuple));
	MemoryContextReset(MemoryContextSwitchTo(caller));
	slice->limits->rows--;
	if (ks_batch_builder_estimate(slice->batch) >= BATCH_BYTES)
		hand_on_batch(slice);
}

static bool
is_spent(const Slice *slice)
{
	return slice->limits->rows <= 0 || slice->bytes >= KS_SLICE_BYTES ||
		   GetCurrentTimestamp() >= slice->limits->deadline;
}

/* Read the rest of the blocks before "end".  False if the slice was spent first. */
static bool
read_range(Slice *slice, BlockNumber end)
{
	KsTableReader *reader = slice->reader;
	BlockNumber start = BLOCK_OF(reader->address);
	TableScanDesc heap =
		table_beginscan_strat(slice->leaf, GetActiveSnapshot(), 0, NULL, true, false);
	bool going = true;
	HeapTuple tuple;

	/* Vacuum may have cut empty pages off the end. */
	end = Min(end, ((HeapScanDesc) heap)->rs_nblocks);
	if (start < end)
		heap_setscanlimits(heap, start, end - start);
	while (going && start < end && (tuple = heap_getnext(heap, ForwardScanDirection)) != NULL)
	{
		if (address_of(tuple) <= reader->address)
			continue;
		reader->address = address_of(tuple);
		add_row(tuple, slice);
		going = !is_spent(slice);
	}
	table_endscan(heap);
	return going;
}

/* Read on in the open leaf.  KS_SLICE_LAST means that this leaf is done. */
static KsSliceEnd
read_leaf(Slice *slice, Leaf *leaf)
{
	KsTableReader *reader = slice->reader;
	bool is_compressed = ks_timescale_is_compressed(leaf->relid);

	if (OidIsValid(leaf->filenode) &&
		(leaf->filenode != slice->leaf->rd_rel->relfilenode || is_compressed))
		return KS_SLICE_REWRITTEN;
	if (!OidIsValid(leaf->filenode))
		*leaf = (Leaf){leaf->relid, slice->leaf->rd_rel->relfilenode,
					   RelationGetNumberOfBlocks(slice->leaf)};
	if (is_compressed)
		ks_timescale_read(slice->leaf, add_row, slice);
	while (!is_compressed && BLOCK_OF(reader->address) < leaf->blocks)
	{
		BlockNumber start = BLOCK_OF(reader->address);
		BlockNumber end = start + Min(leaf->blocks - start, BLOCKS_PER_RANGE);

		if (!read_range(slice, end))
			return KS_SLICE_MORE;
		reader->address = ADDRESS(end, InvalidOffsetNumber);
		if (end < leaf->blocks && is_spent(slice))
			return KS_SLICE_MORE;
	}
	return KS_SLICE_LAST;
}

/* The same for a leaf that has yet to be locked and opened. */
static KsSliceEnd
visit_leaf(Slice *slice, KsShape *shape, Leaf *leaf)
{
	KsSliceEnd end = KS_SLICE_LAST;

	if (!ConditionalLockRelationOid(leaf->relid, AccessShareLock))
		return KS_SLICE_LOCKED;
	if ((slice->leaf = try_table_open(leaf->relid, NoLock)) == NULL)
		return KS_SLICE_REWRITTEN;
	if (!list_member_oid(ks_inheritance_line(leaf->relid), shape->table->relid))
		end = KS_SLICE_REWRITTEN;
	else if (RELKIND_HAS_STORAGE(slice->leaf->rd_rel->relkind))
	{
		/* Only now: a leaf that is rewritten after a snapshot was taken looks empty to it. */
		PushActiveSnapshot(slice->snapshot != NULL ? slice->snapshot : GetLatestSnapshot());
		slice->map = ks_row_map_columns(shape, slice->leaf);
		end = read_leaf(slice, leaf);
		PopActiveSnapshot();
		hand_on_batch(slice);
	}
	table_close(slice->leaf, NoLock);
	return end;
}

KsSliceEnd
ks_table_reader_slice(KsTableReader *reader, KsShape *shape, Snapshot snapshot,
					  KsSliceLimits *limits)
{
	Slice slice = {.reader = reader, .snapshot = snapshot, .limits = limits};
	KsSliceEnd end;

	if (reader->leaves == NULL && !list_leaves(reader, shape->table))
		return KS_SLICE_LOCKED;
	if (reader->current == reader->nleaves)
		return KS_SLICE_LAST;
	slice.batch = ks_batch_builder_create();
	slice.row_context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink row", ALLOCSET_DEFAULT_SIZES);
	ks_batch_builder_set_transaction(slice.batch, &(KsTransaction){.scan_number = 1});

	while ((end = visit_leaf(&slice, shape, &reader->leaves[reader->current])) == KS_SLICE_LAST)
	{
		reader->address = 0;
		if (++reader->current == reader->nleaves)
			break;
		if (is_spent(&slice))
			return KS_SLICE_MORE;
	}
	return end;
}

KsRowAddress
ks_table_reader_locate(const KsTableReader *reader, uint32 leaf, uint64 address)
{
	const Leaf *found = &reader->leaves[leaf];

	KS_ASSERT(leaf < reader->nleaves);
	if (address == 0)
		ks_timescale_require_uncompressed(found->relid);
	return (KsRowAddress){found->relid, found->filenode, BLOCK_OF(address), address & 0xFFFF};
}
