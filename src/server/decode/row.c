/*
 * row.c
 *		The way from a tuple into a chunk.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "server/decode/expression.h"
#include "server/decode/key.h"
#include "server/decode/row.h"
#include "server/decode/value.h"

static int
find_position(const KsShape *shape, const KsShapeColumn *column, Relation leaf)
{
	TupleDesc attributes = RelationGetDescr(leaf);

	/* Begin where the column is in the source, which is nearly always right. */
	for (int i = 0; i < attributes->natts; i++)
	{
		int position = (column->attnum - 1 + i) % attributes->natts;
		Form_pg_attribute attribute = TupleDescAttr(attributes, position);

		if (!attribute->attisdropped && strcmp(NameStr(attribute->attname), column->name) == 0)
			return position;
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

KsRowLayout *
ks_row_layout_build(KsShape *shape, Relation leaf)
{
	KsRowLayout *layout = palloc0(sizeof(KsRowLayout));

	layout->shape = shape;
	layout->leaf = RelationGetRelid(leaf);
	layout->natts = RelationGetDescr(leaf)->natts;
	layout->positions = palloc(shape->ncolumns * sizeof(int));
	layout->row = make_row(layout->natts);
	layout->old_row = make_row(layout->natts);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const KsShapeColumn *column = &shape->columns[i];

		layout->positions[i] = find_position(shape, column, leaf);
		if ((column->is_key || column->is_filtered) &&
			ks_options_are_keyed(&shape->table->options) &&
			!ks_key_is_logged(layout->leaf, column->name))
			layout->unlogged = column;
	}
	return layout;
}

/* To read a datum as the wrong type could crash the server, so a missed invalidation must not. */
static inline bool
layout_fits(const KsRowLayout *layout, TupleDesc attributes, HeapTuple tuple)
{
	const KsShape *shape = layout->shape;

	if (attributes->natts != layout->natts ||
		(int) HeapTupleHeaderGetNatts(tuple->t_data) > layout->natts)
		return false;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (TupleDescAttr(attributes, layout->positions[i])->atttypid != shape->columns[i].type)
			return false;
	}
	return true;
}

void
ks_row_read(KsRowLayout *layout, KsRow *row, Relation leaf, HeapTuple tuple)
{
	if (!layout_fits(layout, RelationGetDescr(leaf), tuple))
		elog(ERROR, "row does not match the known columns of relation \"%s\"",
			 RelationGetRelationName(leaf));

	/* This supplies the defaults of columns that were added after the tuple was stored. */
	heap_deform_tuple(tuple, RelationGetDescr(leaf), row->values, row->nulls);
	row->is_partial = false;
}

/* Expressions see a row in the order of the source's attributes, whichever partition it is in. */
static void
show_to_expressions(const KsRowLayout *layout, const KsRow *row)
{
	const KsShape *shape = layout->shape;
	TupleTableSlot *slot = ks_expression_new_row(shape->expressions, layout->leaf);

	for (int i = 0; i < shape->ncolumns; i++)
	{
		slot->tts_values[shape->columns[i].attnum - 1] = row->values[layout->positions[i]];
		slot->tts_isnull[shape->columns[i].attnum - 1] = row->nulls[layout->positions[i]];
	}
}

bool
ks_row_passes_filter(KsRowLayout *layout, const KsRow *row)
{
	KsShape *shape = layout->shape;
	ErrorContextCallback error_context;
	bool is_null;
	Datum result;

	if (shape->filter == NULL)
		return true;
	ks_shape_push_error_context(shape, &error_context);
	show_to_expressions(layout, row);
	result = ks_expression_evaluate(shape->filter, shape->expressions, &is_null);
	error_context_stack = error_context.previous;
	return !is_null && DatumGetBool(result);
}

/* Replace the nulls that a tuple holds in the place of its virtual columns. */
static void
compute_virtual_columns(KsRowLayout *layout, KsRow *row)
{
	KsShape *shape = layout->shape;

	show_to_expressions(layout, row);
	for (int i = 0; i < shape->ncolumns; i++)
	{
		int at = layout->positions[i];

		shape->current = &shape->columns[i];
		if (shape->current->generation != NULL)
			row->values[at] = ks_expression_evaluate(shape->current->generation, shape->expressions,
													 &row->nulls[at]);
	}
}

KsChunkBuilder *
ks_row_write(KsRowLayout *layout, KsRow *row)
{
	KsShape *shape = layout->shape;
	KsColumnBuilder *builders = ks_shape_begin_row(shape);
	const KsFieldReader *readers = shape->tree.readers;
	ErrorContextCallback error_context;

	ks_shape_push_error_context(shape, &error_context);
	if (shape->has_virtual_columns && !row->is_partial)
		compute_virtual_columns(layout, row);

	for (int i = 0; i < shape->ncolumns; i++)
	{
		const KsShapeColumn *column = &shape->columns[i];
		int at = layout->positions[i];

		shape->current = column;
		for (uint32 field = column->field; field < column->end; field += readers[field].span)
			ks_value_append(&readers[field], &builders[field], row->values[at], row->nulls[at]);
	}
	error_context_stack = error_context.previous;
	return &shape->chunk;
}

KsChunkBuilder *
ks_row_append(KsRowLayout *layout, Relation leaf, HeapTuple tuple)
{
	ks_row_read(layout, &layout->row, leaf, tuple);
	return ks_row_passes_filter(layout, &layout->row) ? ks_row_write(layout, &layout->row) : NULL;
}
