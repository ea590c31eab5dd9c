/*
 * preview.c
 *		Shows the messages that a sink's current rows would make.
 *
 * Rows go the same way as those of a scan, through a shape and a batch to a writer, so the bytes
 * are those that the sink would send.  They are read under the caller's snapshot, only if both the
 * caller and the sink's owner may read them all, and type output runs as the owner.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/base/unix_time.h"
#include "server/base/server_error.h"
#include "server/catalog/definition.h"
#include "server/catalog/inheritance.h"
#include "server/control/lifecycle.h"
#include "server/control/server_check.h"
#include "server/decode/table_problem.h"
#include "server/inspect/preview.h"
#include "server/ipc/request.h"
#include "server/rows/row.h"
#include "server/rows/shape.h"
#include "server/tables/as_owner.h"
#include "server/tables/restored.h"

#define BATCH_BYTES ((size_t) 512 * 1024)

typedef struct Preview
{
	const KsSinkDef *sink;
	MemoryContext context; /* of the call */
	KsRequest *request;	   /* NULL until there is a row */

	/* For the table being read. */
	KsShape *shape;
	KsBatchBuilder *batch;
	MemoryContext row_context;
	uint32 rows_left;
} Preview;

/* Send the rows so far to the writer, which is started for the first. */
static void
send_batch(Preview *preview)
{
	size_t bytes = ks_batch_builder_size(preview->batch);
	KsBuffer payload;
	char *batch;

	if (ks_batch_builder_changes(preview->batch) == 0)
		return;
	if (preview->request == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(preview->context);
		KsOptionList options = ks_lifecycle_writer_options(preview->sink);

		preview->request = ks_request_begin(preview->sink->name, &options);
		MemoryContextSwitchTo(caller);
	}

	batch = palloc_extended(bytes, MCXT_ALLOC_HUGE);
	ks_batch_builder_write(preview->batch, batch);
	ks_batch_builder_reset(preview->batch);
	ks_buffer_init(&payload);
	ks_encode_preview_rows(&payload,
						   &(KsPreviewRows){ks_shape_schema(preview->shape), {batch, bytes}});
	pfree(batch);
	ks_request_send(preview->request, KS_MSG_PREVIEW_ROWS, ks_buffer_bytes(&payload));
	ks_buffer_free(&payload);
}

/* Read from the leaf's first block, so that a preview shows the same rows each time. */
static void
read_leaf(Preview *preview, Relation leaf)
{
	KsColumnMap *map = ks_row_map_columns(preview->shape, leaf);
	TableScanDesc heap = table_beginscan_strat(leaf, GetActiveSnapshot(), 0, NULL, true, false);
	HeapTuple tuple;

	while (preview->rows_left > 0 && (tuple = heap_getnext(heap, ForwardScanDirection)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(preview->row_context);
		KsChunkBuilder *chunk = ks_row_append(map, leaf, tuple);

		CHECK_FOR_INTERRUPTS();
		if (chunk != NULL)
			ks_batch_builder_add(preview->batch, chunk, KS_OP_READ,
								 ks_batch_builder_changes(preview->batch));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(preview->row_context);
		preview->rows_left -= chunk != NULL;
		if (ks_batch_builder_estimate(preview->batch) >= BATCH_BYTES)
			send_batch(preview);
	}
	table_endscan(heap);
}

/* Send the first rows of a table that pass its filter. */
static void
preview_table(Preview *preview, const KsTableDef *table, uint32 row_limit)
{
	List *leaves = ks_inheritance_lock_leaves(table);
	KsTransaction scan = {.commit_time_us = ks_to_unix_us(GetCurrentStatementStartTimestamp()),
						  .scan_number = 1};
	MemoryContext context;
	KsAsOwner saved;
	Relation relation;
	ListCell *cell;

	if (leaves == NIL)
		return;
	ks_as_owner_require_readable(preview->sink, table);
	ks_error_raise(ks_table_problem_of(preview->sink, table));

	context = AllocSetContextCreate(preview->context, "kafka_sink preview", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(context);
	preview->rows_left = row_limit;
	saved = ks_as_owner_enter(preview->sink);
	relation = table_open(table->relid, NoLock);
	preview->shape = ks_shape_build(relation, table, 0);
	preview->batch = ks_batch_builder_create();
	preview->row_context = AllocSetContextCreate(context, "kafka_sink row", ALLOCSET_DEFAULT_SIZES);
	ks_batch_builder_set_transaction(preview->batch, &scan);
	foreach(cell, leaves)
	{
		Relation leaf = table_open(lfirst_oid(cell), NoLock);

		KS_ASSERT(CheckRelationLockedByMe(leaf, AccessShareLock, true));
		if (preview->rows_left > 0 && RELKIND_HAS_STORAGE(leaf->rd_rel->relkind))
			read_leaf(preview, leaf);
		table_close(leaf, NoLock);
	}
	send_batch(preview);
	table_close(relation, NoLock);

	ks_as_owner_leave(saved);
	MemoryContextSwitchTo(preview->context);
	MemoryContextDelete(context);
}

void
ks_preview(const char *name, Oid wanted, uint32 row_limit, KsMessageVisitor visit, void *context)
{
	KsSinkDef *sink = ks_as_owner_lock_tables(name, wanted);
	Preview preview = {.sink = sink, .context = CurrentMemoryContext};
	ListCell *cell;

	ks_error_raise(ks_definition_check_connection(sink));
	ks_server_check_require_preload();
	ks_restored_renumber(sink);

	foreach(cell, ks_as_owner_tables(sink, wanted))
		preview_table(&preview, lfirst(cell), row_limit);
	if (preview.request != NULL)
	{
		ks_request_send(preview.request, KS_MSG_PREVIEW, KS_NO_PAYLOAD);
		ks_peek_receive(preview.request, visit, context);
	}
}
