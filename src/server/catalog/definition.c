/*
 * definition.c
 *		Loads a sink's definition into the current memory context.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/defrem.h"
#include "nodes/value.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"

#include "common/options/parse.h"
#include "common/options/passed_numbers.h"
#include "common/options/rules.h"
#include "server/base/server_error.h"
#include "server/base/text.h"
#include "server/catalog/connection.h"
#include "server/catalog/definition.h"
#include "server/catalog/definition_server.h"
#include "server/catalog/source_pattern.h"
#include "server/catalog/store.h"

/*
 * Completed by the columns and the join that the storage has, the relation of tables, and by a
 * condition each on tables and on sinks.
 */
#define DEFINITION_QUERY \
	"SELECT s.*, t.source, t.topic, t.options AS table_options, t.column_names, t.numbering," \
	"       t.default_key, t.turns, t.dropped, t.first_schema, t.first_name, %s" \
	"  FROM kafka_sink_internal.sink_definition s%s" \
	"  LEFT JOIN kafka_sink_internal.%s t ON t.sink_id = s.id AND %s" \
	" WHERE %s ORDER BY t.source"
#define SINCE_0_2_0 \
	"t.names, t.is_stopped, t.former_names, t.former_columns, t.former_until, t.hidden_until," \
	" t.inherited_exclusions, v.srvowner AS owner, v.oid AS server_oid, (SELECT is_compacted" \
	"    FROM kafka_sink_internal.known_topic k WHERE k.sink_id = s.id AND k.topic = t.topic)"
#define AS_OF_0_1_0 \
	"'{}'::text[] AS names, false AS is_stopped, " KS_NO_COLUMN_HISTORY \
	", '{}'::text[] AS left_out, NULL::boolean AS is_compacted"
#define ALL_TABLES "true"
#define SOME_TABLES "t.source = ANY ($2)"

static List *
read_oids(const char *column)
{
	int count;
	Datum *elements = ks_catalog_array(0, column, &count);
	List *oids = NIL;

	for (int i = 0; i < count; i++)
		oids = lappend_oid(oids, DatumGetObjectId(elements[i]));
	return oids;
}

static const char *
utf8_of(const JsonbValue *string)
{
	if (string->type != jbvString)
		elog(ERROR, "stored sink option is not a string");
	return ks_to_utf8(pnstrdup(string->val.string.val, string->val.string.len));
}

/* A jsonb object of strings, in UTF-8. */
static KsOptionList
read_object(Datum value)
{
	Jsonb *object = DatumGetJsonbP(value);
	KsOptionList list = {0};
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	JsonbIteratorToken token;
	JsonbValue item;
	const char *name = "";

	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			name = utf8_of(&item);
		else if (token == WJB_VALUE)
			ks_option_list_set(&list, name, utf8_of(&item));
	}
	return list;
}

/* The same for options in the last result. */
static KsOptionList
read_options(uint64 row, const char *column)
{
	KsOptionList list = read_object(ks_catalog_datum(row, column));

	for (int i = 0; i < list.count; i++)
		list.items[i].value = ks_option_stored_value(list.items[i].name, list.items[i].value);
	return list;
}

List *
ks_definition_read_patterns(Datum stored_schemas, Datum stored_patterns)
{
	KsOptionList others = stored_patterns ? read_object(stored_patterns) : (KsOptionList){0};
	int count;
	Datum *schemas = ks_catalog_elements(stored_schemas, &count);
	List *patterns = NIL;

	for (int i = 0; i < count; i++)
		patterns = lappend(patterns,
						   ks_source_pattern_make((KsTablePattern){
							   {NameStr(*DatumGetName(schemas[i])), false}, {pstrdup("*"), true}}));
	for (int i = 0; i < others.count; i++)
	{
		KsSourcePattern *pattern = palloc(sizeof(KsSourcePattern));

		pattern->named = ks_source_pattern_parse(ks_string_from_utf8(others.items[i].name));
		pattern->current = ks_source_pattern_parse(ks_string_from_utf8(others.items[i].value));
		patterns = lappend(patterns, pattern);
	}
	return patterns;
}

void
ks_definition_add_exclusions(KsTableOptions *options, const KsSinkOptions *sink)
{
	if (options->excluded_columns.count > 0)
		options->excluded_columns =
			ks_name_list_union(&options->excluded_columns, &sink->table_defaults.excluded_columns);
}

static KsTableDef *
read_table(const KsSinkDef *sink, uint64 row)
{
	KsTableDef *table = palloc0(sizeof(KsTableDef));
	int nkey;
	Datum *key = ks_catalog_array(row, "default_key", &nkey);
	KsParam compacted = ks_catalog_param(row, "is_compacted");
	KsError err;

	table->sink_id = sink->id;
	table->relid = DatumGetObjectId(ks_catalog_datum(row, "source"));
	table->topic = ks_catalog_text(row, "topic");
	table->first_schema = ks_to_utf8(ks_catalog_text(row, "first_schema"));
	table->first_name = ks_to_utf8(ks_catalog_text(row, "first_name"));
	table->dropped = DatumGetBool(ks_catalog_datum(row, "dropped"));
	table->is_stopped = DatumGetBool(ks_catalog_datum(row, "is_stopped"));

	table->own_list = read_options(row, "table_options");
	table->option_list = ks_option_list_override(&sink->option_list, &table->own_list);
	if (ks_option_list_get(&table->option_list, "topic.prefix") == NULL)
		ks_option_list_set(&table->option_list, "topic.prefix", ks_to_utf8(sink->name));
	if (!ks_table_options_parse(&table->option_list, &table->options, &err))
		ks_error_raise(&err);
	ks_definition_add_exclusions(&table->options, &sink->options);
	table->is_topic_known = !compacted.is_null;
	table->is_compacted = compacted.is_null ? ks_options_compact_topic(&table->options)
											: DatumGetBool(compacted.value);

	table->names = ks_catalog_names(row, "names");
	table->column_names = ks_catalog_names(row, "column_names");
	table->history = ks_column_history_read(row);
	table->turns = ks_catalog_lsns(row, "turns", &table->nturns);
	for (int i = 0; i < nkey; i++)
		table->default_key = lappend(table->default_key, makeString(TextDatumGetCString(key[i])));
	table->field_numbers = ks_field_numbers_from_array(ks_catalog_datum(row, "numbering"));
	return table;
}

/* Replace each KS_HIDDEN_SECRET for which the sink's definition server has a value. */
static void
read_secrets(KsSinkDef *sink, Oid server)
{
	ListCell *cell;

	foreach(cell, ks_definition_server_secrets(server))
	{
		const char *name = ks_to_utf8(lfirst_node(DefElem, cell)->defname);

		if (ks_option_list_get(&sink->own_list, name) != NULL)
			ks_option_list_set(&sink->own_list, name, ks_to_utf8(defGetString(lfirst(cell))));
	}
}

static KsSinkDef *
read_sink(void)
{
	KsSinkDef *sink = palloc0(sizeof(KsSinkDef));
	bool is_old = ks_catalog_has_old_storage();
	KsError err;

	sink->id = *DatumGetUUIDP(ks_catalog_datum(0, "id"));
	sink->name = ks_catalog_text(0, "name");
	sink->paused = DatumGetBool(ks_catalog_datum(0, "paused"));
	sink->is_only_by_default = is_old || DatumGetBool(ks_catalog_datum(0, "only_by_default"));
	sink->lc_monetary = ks_catalog_text(0, "lc_monetary");
	sink->own_list = read_options(0, "options");

	/*
	 * The server can be missing if it was dropped while event triggers were off.  The sink then has
	 * no owner, and so may do nothing.
	 */
	sink->owner = DatumGetObjectId(ks_catalog_datum(0, "owner"));
	if (!is_old)
		read_secrets(sink, DatumGetObjectId(ks_catalog_datum(0, "server_oid")));
	sink->option_list = ks_connection_resolve(&sink->own_list, sink->owner);

	/* A sink from version 0.1.0 leaves out child tables unless it is told otherwise. */
	if (sink->is_only_by_default && ks_option_list_get(&sink->option_list, "source.only") == NULL)
		ks_option_list_set(&sink->option_list, "source.only", "true");
	if (!ks_sink_options_parse(&sink->option_list, &sink->options, &err))
		ks_error_raise(&err);
	sink->schemas = ks_definition_read_patterns(
		ks_catalog_datum(0, "schemas"), is_old ? (Datum) 0 : ks_catalog_datum(0, "patterns"));
	sink->excluded = read_oids("excluded");
	sink->left_out = ks_catalog_names(0, "left_out");
	return sink;
}

/* One statement, so that the sink, its owner and its tables are read under one snapshot. */
static KsSinkDef *
load_from(bool is_former, const char *which_sink, const char *which_tables, const KsParam *params)
{
	bool is_old = ks_catalog_has_old_storage();
	const char *columns = is_former ? "t.until, " SINCE_0_2_0 : SINCE_0_2_0;
	char *sql = psprintf(
		DEFINITION_QUERY, is_old ? AS_OF_0_1_0 : columns, is_old ? "" : KS_JOIN_DEFINITION_SERVER,
		is_former ? "former_definition" : "table_definition", which_tables, which_sink);
	KsCatalog catalog;
	KsSinkDef *sink = NULL;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(sql, params);
	if (rows > 0)
		sink = read_sink();
	for (uint64 row = 0; row < rows && !ks_catalog_param(row, "topic").is_null; row++)
	{
		KsTableDef *table = read_table(sink, row);

		table->may_exclude_key = is_old;
		if (is_former && !ks_catalog_param(row, "until").is_null)
			table->until = DatumGetLSN(ks_catalog_datum(row, "until"));
		sink->tables = lappend(sink->tables, table);
	}
	ks_catalog_close(&catalog);
	return sink;
}

static KsSinkDef *
load(const char *which_sink, const char *which_tables, const KsParam *params)
{
	return load_from(false, which_sink, which_tables, params);
}

KsSinkDef *
ks_definition_load(const pg_uuid_t *id)
{
	return load("s.id = $1", ALL_TABLES, KS_PARAMS(ks_uuid_param(id)));
}

KsSinkDef *
ks_definition_load_by_name(const char *name)
{
	return load("s.name = $1", ALL_TABLES, KS_PARAMS(ks_text_param(name)));
}

KsSinkDef *
ks_definition_load_part(const pg_uuid_t *id, const List *relids)
{
	return load("s.id = $1", SOME_TABLES,
				KS_PARAMS(ks_uuid_param(id), ks_oids_param(REGCLASSOID, relids)));
}

KsSinkDef *
ks_definition_load_part_by_name(const char *name, const List *relids)
{
	return load("s.name = $1", SOME_TABLES,
				KS_PARAMS(ks_text_param(name), ks_oids_param(REGCLASSOID, relids)));
}

List *
ks_definition_load_former(const char *condition, const KsParam *params)
{
	const KsSinkDef *sink =
		ks_catalog_has_old_storage() ? NULL : load_from(true, "s.id = $1", condition, params);

	return sink != NULL ? sink->tables : NIL;
}

static int
compare_ends(const ListCell *a, const ListCell *b)
{
	XLogRecPtr of_a = ((const KsTableDef *) lfirst(a))->until;
	XLogRecPtr of_b = ((const KsTableDef *) lfirst(b))->until;

	return (of_a > of_b) - (of_a < of_b);
}

/* What the table hides now is hidden in all its waiting changes, whichever topic they go to. */
static void
add_former(KsTableDef *table, KsTableDef *former)
{
	KsNameList *excluded = &former->options.excluded_columns;

	*excluded = ks_name_list_union(excluded, &table->options.excluded_columns);
	former->history.hidden_until = table->history.hidden_until;
	former->history.nhidden = table->history.nhidden;
	former->versions = table->versions;
	table->former = lappend(table->former, former);
}

void
ks_definition_load_past(const KsSinkDef *sink)
{
	List *past =
		ks_definition_load_former("t.until IS NOT NULL", KS_PARAMS(ks_uuid_param(&sink->id)));
	ListCell *formers;
	ListCell *tables;

	list_sort(past, compare_ends);
	foreach(formers, past)
	{
		foreach(tables, sink->tables)
		{
			if (((KsTableDef *) lfirst(tables))->relid == ((KsTableDef *) lfirst(formers))->relid)
				add_former(lfirst(tables), lfirst(formers));
		}
	}
}

KsTableDef *
ks_definition_find_table(const KsSinkDef *sink, Oid relid)
{
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		KsTableDef *table = lfirst(cell);

		if (table->relid == relid && !table->dropped)
			return table;
	}
	return NULL;
}

/* The count of turns shows whether the table has come back and left again meanwhile. */
bool
ks_definition_forget_table(const KsTableDef *table)
{
	static const char *const others[] = {"table_version", "registered_schema", "repair_cause",
										 "table_scan"};
	KsParam sink_id = ks_uuid_param(&table->sink_id);
	KsParam relid = ks_oid_param(table->relid);

	if (ks_store_delete(
			KS_UNLOCKED_ROWS("table_definition",
							 "sink_id = $1 AND source = $2 AND dropped AND cardinality(turns) = $3",
							 sink_id, relid, ks_int4_param(table->nturns))) == 0)
		return false;
	for (size_t i = 0; i < lengthof(others); i++)
		ks_store_delete(KS_ROWS(others[i], "sink_id = $1 AND source = $2", sink_id, relid));
	if (!ks_catalog_has_old_storage())
		ks_store_delete(KS_ROWS("former_definition",
								"sink_id = $1 AND source = $2 AND until IS NOT NULL", sink_id,
								relid));
	return true;
}

Oid
ks_definition_table(void)
{
	return ks_catalog_relid("sink_definition");
}

void
ks_definition_announce_change(void)
{
	CacheInvalidateRelcacheByRelid(ks_definition_table());
	CommandCounterIncrement();
}

KsError *
ks_definition_check_connection(const KsSinkDef *sink)
{
	KsError *refusal = ks_connection_check_usage(&sink->own_list, sink->owner);
	KsError err;
	bool complete;
	ListCell *cell;

	if (refusal != NULL || sink->options.server == NULL)
		return refusal;

	/* ALTER SERVER can take away an address that the sink was created with. */
	complete = ks_options_check(&sink->options, &sink->options.table_defaults, &err);
	foreach(cell, sink->tables)
		complete = complete &&
				   ks_options_check(&sink->options, &((KsTableDef *) lfirst(cell))->options, &err);
	if (complete)
		return NULL;
	return ks_error_make(ERRCODE_INVALID_PARAMETER_VALUE, "server",
						 ks_string_from_utf8(err.message), NULL,
						 psprintf("Change the options of server %s, or of its user mapping.",
								  quote_identifier(ks_string_from_utf8(sink->options.server))));
}
