/*
 * shape.c
 *		A table's schema for the writer, and the way from its tuples into its chunk.
 *
 * A shape copies all that it needs from the caches, so an invalidation can make
 * it out of date but never leaves it pointing at freed memory.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "server/compat.h"
#include "server/decode/selection.h"
#include "server/decode/shape.h"
#include "server/decode/value.h"
#include "server/decode/version_at.h"
#include "server/decode/virtual.h"
#include "server/text.h"

typedef struct ShapeColumn
{
	const char *name; /* in the database's encoding */
	uint32 field;	  /* its fields, up to "end": none if nothing needs it, two if in two forms */
	uint32 end;
	AttrNumber attnum; /* in the source */
	Oid type;
	bool is_virtual; /* and needed */
} ShapeColumn;

struct KsShape
{
	Oid relid;
	const char *name; /* qualified, for errors */
	int natts;		  /* counts dropped columns too */
	ShapeColumn *columns;
	int ncolumns;
	KsFieldTree tree;
	KsVirtualColumns *virtual_columns;

	KsSchema schema;
	KsBuffer payload;
	KsChunkBuilder chunk;
	MemoryContextCallback release;

	const ShapeColumn *current; /* the column being worked on, for errors */
};

struct KsRowLayout
{
	KsShape *shape;
	int natts;		/* of the leaf */
	int *positions; /* for each of the shape's columns, its place in the leaf's tuples */
	Datum *values;
	bool *nulls;
};

/*
 * The buffers of all chunks come from one context.  A context reuses small pieces but does not
 * give them back, so with one for each shape every table would keep what it once needed.
 */
static MemoryContext chunk_context;
static KsChunkBudget chunk_budget;

void
ks_shape_fix_settings(const char *lc_monetary, bool for_good)
{
	const char *const settings[][2] = {
		{"TimeZone", "UTC"},
		{"DateStyle", "ISO, MDY"},
		{"IntervalStyle", "iso_8601"},
		{"extra_float_digits", "1"},
		{"bytea_output", "hex"},
		{"search_path", "pg_catalog"},
		{"quote_all_identifiers", "off"},
		{"lc_monetary", lc_monetary},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
		(void) set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
								 for_good ? GUC_ACTION_SET : GUC_ACTION_SAVE, true, ERROR, false);
}

static void
name_column_in_error(void *argument)
{
	const KsShape *shape = argument;

	if (shape->current == NULL)
	{
		errcontext("table \"%s\"", shape->name);
		return;
	}
	errcontext("column \"%s\" of table \"%s\"", shape->current->name, shape->name);

	/* The health view shows these, and not the context. */
	err_generic_string(PG_DIAG_TABLE_NAME, shape->name);
	err_generic_string(PG_DIAG_COLUMN_NAME, shape->current->name);
}

static void
push_error_context(ErrorContextCallback *callback, KsShape *shape)
{
	shape->current = NULL;
	callback->callback = name_column_in_error;
	callback->arg = shape;
	callback->previous = error_context_stack;
	error_context_stack = callback;
}

static void
add_column(KsShape *shape, Form_pg_attribute attribute, const KsSelection *selection)
{
	ShapeColumn *column = &shape->columns[shape->ncolumns++];

	column->name = pstrdup(NameStr(attribute->attname));
	column->attnum = attribute->attnum;
	column->type = attribute->atttypid;

	shape->current = column;
	column->field = shape->tree.count;
	ks_selection_add_column(selection, &shape->tree, attribute);
	column->end = shape->tree.count;
	shape->current = NULL;

	column->is_virtual =
		attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL && column->end > column->field;
}

static char *
namespace_of(Relation relation)
{
	char *name = get_namespace_name(RelationGetNamespace(relation));

	if (name == NULL)
		elog(ERROR, "cache lookup failed for namespace %u", RelationGetNamespace(relation));
	return name;
}

static void
encode_schema(KsShape *shape, Relation source, const KsTableDef *table)
{
	KsSchema schema = shape->schema;
	char *database = get_database_name(MyDatabaseId);

	if (database == NULL)
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	schema.database = ks_to_utf8(database);
	schema.namespace_name = ks_to_utf8(namespace_of(source));
	schema.table = ks_to_utf8(RelationGetRelationName(source));
	schema.source_oid = table->relid;
	schema.version = ks_version_at(table);
	schema.topic = table->topic;
	schema.first_namespace = table->first_schema;
	schema.first_table = table->first_name;
	schema.options = table->option_list;

	ks_buffer_init(&shape->payload);
	ks_schema_encode(&shape->payload, &schema);
}

static void
release_chunk(void *chunk)
{
	ks_chunk_release(chunk);
}

static void
create_chunk(KsShape *shape)
{
	if (chunk_context == NULL)
		chunk_context =
			AllocSetContextCreate(TopMemoryContext, "kafka_sink chunks", ALLOCSET_DEFAULT_SIZES);

	ks_chunk_init(&shape->chunk, &shape->schema, &chunk_budget);
	shape->release.func = release_chunk;
	shape->release.arg = &shape->chunk;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &shape->release);
}

KsShape *
ks_shape_build(Relation source, const KsTableDef *table, uint32 schema_id)
{
	KsShape *shape = palloc0(sizeof(KsShape));
	TupleDesc attributes = CreateTupleDescCopyConstr(RelationGetDescr(source));
	KsSelection selection = ks_selection_of(source, table);
	ErrorContextCallback error_context;

	shape->relid = RelationGetRelid(source);
	shape->name = psprintf("%s.%s", namespace_of(source), RelationGetRelationName(source));
	shape->natts = attributes->natts;
	shape->columns = palloc(attributes->natts * sizeof(ShapeColumn));
	shape->tree.numbering = &table->numbering;

	push_error_context(&error_context, shape);
	for (int i = 0; i < attributes->natts; i++)
	{
		if (!TupleDescAttr(attributes, i)->attisdropped)
			add_column(shape, TupleDescAttr(attributes, i), &selection);
	}
	shape->virtual_columns = ks_virtual_columns_prepare(source);
	shape->schema =
		(KsSchema){.id = schema_id, .fields = shape->tree.fields, .nfields = shape->tree.count};
	encode_schema(shape, source, table);
	error_context_stack = error_context.previous;

	create_chunk(shape);
	FreeTupleDesc(attributes);
	return shape;
}

KsBytes
ks_shape_schema(const KsShape *shape)
{
	return ks_buffer_bytes(&shape->payload);
}

bool
ks_shape_depends_on(const KsShape *shape, Oid relid)
{
	return relid == shape->relid || list_member_oid(shape->tree.composites, relid);
}

static int
find_position(const KsShape *shape, const ShapeColumn *column, Relation leaf)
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

KsRowLayout *
ks_row_layout_build(KsShape *shape, Relation leaf)
{
	KsRowLayout *layout = palloc(sizeof(KsRowLayout));

	layout->shape = shape;
	layout->natts = RelationGetDescr(leaf)->natts;
	layout->positions = palloc(shape->ncolumns * sizeof(int));
	layout->values = palloc(layout->natts * sizeof(Datum));
	layout->nulls = palloc(layout->natts * sizeof(bool));
	for (int i = 0; i < shape->ncolumns; i++)
		layout->positions[i] = find_position(shape, &shape->columns[i], leaf);
	return layout;
}

/* To read a datum as the wrong type could crash the server, so a missed invalidation must not. */
static bool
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

/* Replace the nulls that a tuple holds in the place of its virtual columns. */
static void
compute_virtual_columns(KsRowLayout *layout, Oid leaf)
{
	KsShape *shape = layout->shape;
	Datum *values = palloc0(shape->natts * sizeof(Datum));
	bool *nulls = palloc(shape->natts * sizeof(bool));

	memset(nulls, true, shape->natts * sizeof(bool));
	for (int i = 0; i < shape->ncolumns; i++)
	{
		values[shape->columns[i].attnum - 1] = layout->values[layout->positions[i]];
		nulls[shape->columns[i].attnum - 1] = layout->nulls[layout->positions[i]];
	}
	ks_virtual_columns_set_row(shape->virtual_columns, leaf, values, nulls);

	for (int i = 0; i < shape->ncolumns; i++)
	{
		int at = layout->positions[i];

		shape->current = &shape->columns[i];
		if (shape->current->is_virtual)
			layout->values[at] = ks_virtual_column_compute(
				shape->virtual_columns, shape->current->attnum, &layout->nulls[at]);
	}
}

static KsColumnBuilder *
begin_row(KsShape *shape)
{
	MemoryContext caller = MemoryContextSwitchTo(chunk_context);
	KsColumnBuilder *builders = ks_chunk_begin_row(&shape->chunk);

	MemoryContextSwitchTo(caller);
	return builders;
}

KsChunkBuilder *
ks_row_append(KsRowLayout *layout, Relation leaf, HeapTuple tuple)
{
	KsShape *shape = layout->shape;
	KsColumnBuilder *builders = begin_row(shape);
	ErrorContextCallback error_context;

	push_error_context(&error_context, shape);
	if (!layout_fits(layout, RelationGetDescr(leaf), tuple))
		elog(ERROR, "row does not match the known columns of relation \"%s\"",
			 RelationGetRelationName(leaf));

	/* This supplies the defaults of columns that were added after the tuple was stored. */
	heap_deform_tuple(tuple, RelationGetDescr(leaf), layout->values, layout->nulls);
	if (shape->virtual_columns != NULL)
		compute_virtual_columns(layout, RelationGetRelid(leaf));

	for (int i = 0; i < shape->ncolumns; i++)
	{
		const ShapeColumn *column = &shape->columns[i];
		const KsFieldReader *readers = shape->tree.readers;
		int at = layout->positions[i];

		shape->current = column;
		for (uint32 field = column->field; field < column->end; field += readers[field].span)
			ks_value_append(&readers[field], &builders[field], layout->values[at],
							layout->nulls[at]);
	}
	error_context_stack = error_context.previous;
	return &shape->chunk;
}
