/*
 * shape.c
 *		Works out a table's schema for the writer, its filter and its virtual columns.
 *
 * A shape copies all that it needs from the caches, so an invalidation can make
 * it out of date but never leaves it pointing at freed memory.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "server/base/compat.h"
#include "server/base/text.h"
#include "server/catalog/table_version.h"
#include "server/rows/column_defaults.h"
#include "server/rows/column_names.h"
#include "server/rows/filter.h"
#include "server/rows/selection.h"
#include "server/rows/shape.h"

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

void
ks_shape_name_in_error(void *argument)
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

ExprState *
ks_shape_compile(Expr *expression)
{
	ExprState *compiled;

	/* Some built-in functions are written in SQL, and need a snapshot though they read no table. */
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	compiled = ExecInitExpr(expression_planner(expression), NULL);
	PopActiveSnapshot();
	return compiled;
}

static void
add_column(KsShape *shape, Relation relation, Form_pg_attribute attribute,
		   const KsSelection *selection)
{
	KsShapeColumn *column = &shape->columns[shape->ncolumns++];

	column->name = pstrdup(NameStr(attribute->attname));
	column->attnum = attribute->attnum;
	column->type = attribute->atttypid;
	column->is_varlena = attribute->attlen == -1;
	column->is_key = ks_selection_is_key(selection, attribute);

	shape->current = column;
	column->first_field = shape->tree.count;
	ks_selection_add_column(selection, &shape->tree, attribute);
	column->end_field = shape->tree.count;
	shape->current = NULL;

	/*
	 * A virtual column is neither in the heap nor in the WAL.  A query on the table uses the
	 * table's expression for all of its partitions, and that cannot refer to another generated
	 * column.
	 */
	if (attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL &&
		column->end_field > column->first_field)
	{
		column->generation =
			ks_shape_compile((Expr *) build_generation_expression(relation, column->attnum));
		shape->has_virtual_columns = true;
	}
}

static void
prepare_filter(KsShape *shape, TupleDesc attributes)
{
	shape->filter = ks_shape_compile(
		ks_filter_analyze(ks_string_from_utf8(shape->table->options.filter), attributes));
}

static void
release_chunk(void *chunk)
{
	ks_chunk_release(chunk);
}

static void
make_schema(KsShape *shape, Relation relation, const char *namespace_name, uint32 schema_id)
{
	const KsTableDef *table = shape->table;
	char *database = get_database_name(MyDatabaseId);
	KsSchema schema = {.id = schema_id, .fields = shape->tree.fields, .nfields = shape->tree.count};

	/* The chunk needs no more than this. */
	shape->schema = schema;

	if (database == NULL)
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	schema.cluster = ks_to_utf8_lossy(cluster_name);
	schema.database = ks_to_utf8(database);
	schema.namespace_name = ks_to_utf8(namespace_name);
	schema.table = ks_to_utf8(RelationGetRelationName(relation));
	schema.table_oid = table->relid;
	schema.version = ks_table_version_visible(table);
	schema.topic = table->topic;
	schema.first_namespace = table->first_schema;
	schema.first_table = table->first_name;
	schema.options = table->option_list;
	ks_buffer_init(&shape->payload);
	ks_schema_encode(&shape->payload, &schema);
}

KsShape *
ks_shape_build(Relation relation, const KsTableDef *given, uint32 schema_id)
{
	const KsTableDef *table = ks_column_names_resolve(given);
	KsShape *shape = palloc0(sizeof(KsShape));
	TupleDesc attributes = CreateTupleDescCopyConstr(RelationGetDescr(relation));
	KsSelection selection = ks_selection_of(table);
	char *namespace_name = get_namespace_name(RelationGetNamespace(relation));
	ErrorContextCallback error_context = {error_context_stack, ks_shape_name_in_error, shape};

	KS_ASSERT(RelationGetRelid(relation) == table->relid);
	if (namespace_name == NULL)
		elog(ERROR, "cache lookup failed for namespace %u", RelationGetNamespace(relation));
	shape->table = table;
	shape->name = psprintf("%s.%s", namespace_name, RelationGetRelationName(relation));
	shape->columns = palloc0(attributes->natts * sizeof(KsShapeColumn));

	error_context_stack = &error_context;
	for (int i = 0; i < attributes->natts; i++)
	{
		if (!TupleDescAttr(attributes, i)->attisdropped)
			add_column(shape, relation, TupleDescAttr(attributes, i), &selection);
	}
	if (ks_envelope_of(&table->options)->needs_column_defaults)
		ks_column_defaults_add(&shape->tree, attributes, &table->options);
	if (table->options.filter != NULL)
		prepare_filter(shape, attributes);
	if (shape->filter != NULL || shape->has_virtual_columns)
	{
		shape->expressions = CreateStandaloneExprContext();
		shape->expressions->ecxt_scantuple =
			MakeSingleTupleTableSlot(CreateTupleDescCopy(attributes), &TTSOpsVirtual);
	}
	make_schema(shape, relation, namespace_name, schema_id);
	error_context_stack = error_context.previous;

	if (chunk_context == NULL)
		chunk_context =
			AllocSetContextCreate(TopMemoryContext, "kafka_sink chunks", ALLOCSET_DEFAULT_SIZES);
	shape->chunk_context = chunk_context;
	ks_chunk_init(&shape->chunk, &shape->schema, &chunk_budget);
	shape->release = (MemoryContextCallback){.func = release_chunk, .arg = &shape->chunk};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &shape->release);
	FreeTupleDesc(attributes);
	return shape;
}

KsBytes
ks_shape_schema(const KsShape *shape)
{
	return ks_buffer_bytes(&shape->payload);
}
