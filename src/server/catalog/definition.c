/*
 * definition.c
 *		Loads a sink's definition into the current memory context.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "server/catalog/access.h"
#include "server/catalog/definition.h"
#include "server/text.h"

/* One statement, so that the sink and its tables are read under one snapshot. */
#define DEFINITION_QUERY \
	"SELECT s.*, t.source, t.topic, t.options AS table_options, t.column_names," \
	"       t.numbering, t.dropped, t.first_schema, t.first_name" \
	"  FROM kafka_sink.sink_definition s" \
	"  LEFT JOIN kafka_sink.table_definition t ON t.sink_id = s.id"

static void
parse_options(const KsOptionList *list, KsOptions *options)
{
	KsError err;

	if (!ks_options_parse(list, options, &err))
		ks_report(ERROR, &err);
}

static void
read_column_names(KsTableDef *table, ArrayType *array)
{
	Datum *names;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &names, NULL, &table->ncolumn_names);
	table->column_names = palloc(table->ncolumn_names * sizeof(char *));
	for (int i = 0; i < table->ncolumn_names; i++)
		table->column_names[i] = ks_to_utf8(TextDatumGetCString(names[i]));
}

static KsTableDef *
read_table(const KsSinkDef *sink, uint64 row)
{
	KsTableDef *table = palloc0(sizeof(KsTableDef));

	table->sink_id = sink->id;
	table->relid = DatumGetObjectId(ks_catalog_datum(row, "source"));
	table->topic = ks_catalog_text(row, "topic");
	table->first_schema = ks_to_utf8(ks_catalog_text(row, "first_schema"));
	table->first_name = ks_to_utf8(ks_catalog_text(row, "first_name"));
	table->dropped = DatumGetBool(ks_catalog_datum(row, "dropped"));
	table->own_options = DatumGetJsonbP(ks_catalog_datum(row, "table_options"));
	ks_options_from_jsonb(&table->option_list, sink->own_options);
	ks_options_from_jsonb(&table->option_list, table->own_options);
	parse_options(&table->option_list, &table->options);
	read_column_names(table, DatumGetArrayTypeP(ks_catalog_datum(row, "column_names")));
	table->numbering = ks_numbering_from_array(ks_catalog_datum(row, "numbering"));
	return table;
}

static KsSinkDef *
read_sink(void)
{
	KsSinkDef *sink = palloc0(sizeof(KsSinkDef));

	sink->id = *DatumGetUUIDP(ks_catalog_datum(0, "id"));
	sink->name = ks_catalog_text(0, "name");
	sink->owner = DatumGetObjectId(ks_catalog_datum(0, "owner"));
	sink->paused = DatumGetBool(ks_catalog_datum(0, "paused"));
	sink->lc_monetary = ks_catalog_text(0, "lc_monetary");
	sink->own_options = DatumGetJsonbP(ks_catalog_datum(0, "options"));
	ks_options_from_jsonb(&sink->option_list, sink->own_options);
	parse_options(&sink->option_list, &sink->options);
	return sink;
}

static KsSinkDef *
load(const char *sql, KsParam key)
{
	KsCatalog catalog;
	KsSinkDef *sink = NULL;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(sql, KS_PARAMS(key));
	if (rows > 0)
		sink = read_sink();
	for (uint64 row = 0; row < rows; row++)
	{
		if (OidIsValid(DatumGetObjectId(ks_catalog_datum(row, "source"))))
			sink->tables = lappend(sink->tables, read_table(sink, row));
	}
	ks_catalog_close(&catalog);
	return sink;
}

KsSinkDef *
ks_definition_load(const pg_uuid_t *id)
{
	return load(DEFINITION_QUERY " WHERE s.id = $1 ORDER BY t.source", ks_uuid_param(id));
}

KsSinkDef *
ks_definition_load_by_name(const char *name)
{
	return load(DEFINITION_QUERY " WHERE s.name = $1 ORDER BY t.source", ks_text_param(name));
}

void
ks_definition_forget_table(const pg_uuid_t *id, Oid relid)
{
	ks_catalog_execute(
		"WITH gone AS (DELETE FROM kafka_sink.table_definition WHERE ctid IN"
		"   (SELECT ctid FROM kafka_sink.table_definition"
		"     WHERE sink_id = $1 AND source = $2 AND dropped FOR UPDATE SKIP LOCKED)"
		"   RETURNING sink_id, source),"
		" versions AS (DELETE FROM kafka_sink.table_version WHERE (sink_id, source) IN (TABLE gone))"
		" DELETE FROM kafka_sink.registered_schema WHERE (sink_id, source) IN (TABLE gone)",
		KS_PARAMS(ks_uuid_param(id), ks_oid_param(relid)));
}
