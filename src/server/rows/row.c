/*
 * row.c
 *		The way from a tuple into a chunk.  Every row that is sent goes through here.
 *
 * Filters and virtual columns may use only immutable built-in functions.  So their results depend
 * on the row alone, and it does not matter that decoding sees the catalogs of the past.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "utils/snapmgr.h"

#include "server/rows/key_check.h"
#include "server/rows/row.h"
#include "server/rows/value.h"

static int
find_index(const KsShape *shape, const KsShapeColumn *column, Relation leaf)
{
	TupleDesc attributes = RelationGetDescr(leaf);

	/* Begin where the column is in the table itself, which is nearly always right. */
	for (int i = 0; i < attributes->natts; i++)
	{
		int index = (column->attnum - 1 + i) % attributes->natts;
		Form_pg_attribute attribute = TupleDescAttr(attributes, index);

		if (!attribute->attisdropped && strcmp(NameStr(attribute->attname), column->name) == 0)
			return index;
	}
	elog(ERROR, "relation \"%s\" lacks column \"%s\" of table \"%s\"",
		 RelationGetRelationName(leaf), column->name, shape->name);
	pg_unreachable();
}

static KsRow
make_row(int natts)
{
	return (KsRow){.values = palloc(natts * sizeof(Datum)), .nulls = palloc(natts * sizeof(bool))};
}

KsColumnMap *
ks_row_map_columns(KsShape *shape, Relation leaf)
{
	KsColumnMap *map = palloc0(sizeof(KsColumnMap));

	map->shape = shape;
	map->leaf = RelationGetRelid(leaf);
	map->natts = RelationGetDescr(leaf)->natts;
	map->indexes = palloc(shape->ncolumns * sizeof(int));
	map->row = make_row(map->natts);
	map->old_row = make_row(map->natts);
	for (int i = 0; i < shape->ncolumns; i++)
		map->indexes[i] = find_index(shape, &shape->columns[i], leaf);
	map->can_follow_keys =
		ks_key_check_identity(shape->table, map->leaf, leaf->rd_rel->relreplident) == NULL &&
		(!leaf->rd_rel->relispartition ||
		 ks_key_check_immediate(shape->table->relid, &shape->table->options, map->leaf) == NULL);
	return map;
}

/* To read a datum as the wrong type could crash the server, so a missed invalidation must not. */
static inline bool
map_fits(const KsColumnMap *map, TupleDesc attributes, HeapTuple tuple)
{
	const KsShape *shape = map->shape;

	if (attributes->natts != map->natts ||
		(int) HeapTupleHeaderGetNatts(tuple->t_data) > map->natts)
		return false;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (TupleDescAttr(attributes, map->indexes[i])->atttypid != shape->columns[i].type)
			return false;
	}
	return true;
}

void
ks_row_read(KsColumnMap *map, KsRow *row, Relation leaf, HeapTuple tuple)
{
	KS_ASSERT(RelationGetRelid(leaf) == map->leaf);
	if (!map_fits(map, RelationGetDescr(leaf), tuple))
		elog(ERROR, "row does not match the known columns of relation \"%s\"",
			 RelationGetRelationName(leaf));

	/* This supplies the defaults of columns that were added after the tuple was stored. */
	heap_deform_tuple(tuple, RelationGetDescr(leaf), row->values, row->nulls);
	row->is_partial = false;
}

void
ks_row_clear(const KsColumnMap *map, KsRow *row)
{
	memset(row->nulls, true, map->natts * sizeof(bool));
	row->is_partial = true;
}

/* Expressions see a row in the order of the table's attributes, whichever leaf it is in. */
static void
show_to_expressions(const KsColumnMap *map, const KsRow *row)
{
	const KsShape *shape = map->shape;
	TupleTableSlot *slot = shape->expressions->ecxt_scantuple;

	ResetExprContext(shape->expressions);
	ExecClearTuple(slot);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));
	for (int i = 0; i < shape->ncolumns; i++)
	{
		slot->tts_values[shape->columns[i].attnum - 1] = row->values[map->indexes[i]];
		slot->tts_isnull[shape->columns[i].attnum - 1] = row->nulls[map->indexes[i]];
	}
	slot->tts_tableOid = map->leaf;
	ExecStoreVirtualTuple(slot);
}

/* The result lasts until the next row is shown.  For the snapshot, see ks_shape_compile(). */
static Datum
evaluate(const KsShape *shape, ExprState *expression, bool *is_null)
{
	Datum result;

	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	result = ExecEvalExprSwitchContext(expression, shape->expressions, is_null);
	PopActiveSnapshot();
	return result;
}

/*
 * An error context callback.  It adds a hint, since the health view shows that and not the context.
 */
static void
blame_filter(void *argument)
{
	const KsShape *shape = argument;

	errcontext("sink option \"filter\" of table \"%s\"", shape->name);
	if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_DATA_EXCEPTION)
		errhint("Change option \"filter\" of table \"%s\" so that it cannot fail on any row.",
				shape->name);
}

bool
ks_row_passes_filter(KsColumnMap *map, const KsRow *row)
{
	KsShape *shape = map->shape;
	ErrorContextCallback error_context;
	bool is_null;
	Datum result;

	if (shape->filter == NULL)
		return true;
	error_context = (ErrorContextCallback){error_context_stack, blame_filter, shape};
	error_context_stack = &error_context;
	show_to_expressions(map, row);
	result = evaluate(shape, shape->filter, &is_null);
	error_context_stack = error_context.previous;
	return !is_null && DatumGetBool(result);
}

/* Replace the nulls that a tuple holds in the place of its virtual columns. */
static void
compute_virtual_columns(KsColumnMap *map, KsRow *row)
{
	KsShape *shape = map->shape;

	show_to_expressions(map, row);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		int at = map->indexes[i];

		shape->current = &shape->columns[i];
		if (shape->current->generation != NULL)
			row->values[at] = evaluate(shape, shape->current->generation, &row->nulls[at]);
	}
}

/* Valid until the next call. */
static const KsError *
explain_size(const KsTableOptions *options, const KsField *field, bool is_old)
{
	static KsError reason;

	ks_fail(&reason, KS_ERROR_UNFIT, "the %s is too large", is_old ? "old row" : "row");
	ks_detail(&reason, "Column \"%s\" takes it past the limit of %d bytes.", field->label,
			  options->row_max_bytes);
	ks_hint(
		&reason,
		"Raise option \"row.max.bytes\", or add the column to \"columns.exclude\", with kafka_sink.alter_sink(), and resume the sink.");
	return &reason;
}

/*
 * Deal with a value that the row has no room left for.  The change is then a bad record, and goes
 * on without the value, so that it can be named and become a dead letter.  That needs the columns
 * of its key and of its route, so each of those gets the whole limit to itself.
 *
 * They are also all that a mirror reads of an old row, so there no other column is a fault.
 */
static pg_noinline void
write_excess(KsColumnMap *map, const KsRow *row, KsChunkBuilder *chunk, int at, uint32 index)
{
	KsShape *shape = map->shape;
	const KsTableOptions *options = &shape->table->options;
	const KsField *field = &shape->tree.fields[index];
	KsColumnBuilder *column = &chunk->columns[index];
	bool identifies = field->key_position > 0 || ks_options_route_by(options, field->option_name);
	bool needs_only_identity = row == &map->old_row && ks_envelope_of(options)->mirrors_table;
	bool is_written;

	ks_column_truncate(column, chunk->nrows);
	is_written = identifies && ks_value_append(&shape->tree.readers[index], column, row->values[at],
											   false, &(int64){options->row_max_bytes});
	if (needs_only_identity && (is_written || !identifies))
	{
		if (!is_written)
			ks_column_append_null(column);
		return;
	}
	if (!is_written)
	{
		ks_column_truncate(column, chunk->nrows);
		ks_chunk_omit(chunk, index);
	}
	if (chunk->fault == NULL)
		chunk->fault = explain_size(options, field, row == &map->old_row);
}

/* Append a value to each column of a chunk whose row has been begun. */
static pg_attribute_always_inline void
write_values(KsColumnMap *map, KsRow *row, KsChunkBuilder *chunk)
{
	KsShape *shape = map->shape;
	KsColumnBuilder *builders = chunk->columns;
	const KsFieldReader *readers = shape->tree.readers;
	int64 room_bytes = shape->table->options.row_max_bytes;
	ErrorContextCallback error_context = {error_context_stack, ks_shape_name_in_error, shape};

	shape->current = NULL;
	error_context_stack = &error_context;
	if (shape->has_virtual_columns && !row->is_partial)
		compute_virtual_columns(map, row);

	for (int i = 0; i < shape->ncolumns; i++)
	{
		const KsShapeColumn *column = &shape->columns[i];
		int at = map->indexes[i];

		shape->current = column;
		for (uint32 field = column->first_field; field < column->end_field;
			 field += readers[field].span)
		{
			int64 left_bytes = room_bytes;

			if (likely(ks_value_append(&readers[field], &builders[field], row->values[at],
									   row->nulls[at], &left_bytes)))
				room_bytes = left_bytes;
			else
				write_excess(map, row, chunk, at, field);
		}
	}
	error_context_stack = error_context.previous;
}

KsChunkBuilder *
ks_row_write(KsColumnMap *map, KsRow *row)
{
	KsChunkBuilder *chunk = &map->shape->chunk;
	MemoryContext caller = MemoryContextSwitchTo(map->shape->chunk_context);

	ks_chunk_begin_row(chunk);
	MemoryContextSwitchTo(caller);
	write_values(map, row, chunk);
	return chunk;
}

void
ks_row_write_to(KsColumnMap *map, KsRow *row, KsChunkBuilder *chunk)
{
	KS_ASSERT(chunk->schema == &map->shape->schema && chunk->nrows == 0);
	ks_chunk_begin_row(chunk);
	write_values(map, row, chunk);
}

KsChunkBuilder *
ks_row_append(KsColumnMap *map, Relation leaf, HeapTuple tuple)
{
	ks_row_read(map, &map->row, leaf, tuple);
	return ks_row_passes_filter(map, &map->row) ? ks_row_write(map, &map->row) : NULL;
}
