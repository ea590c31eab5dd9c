/*
 * edit.c
 *		Writes sink_definition and table_definition.
 *
 * SQL functions call these with the sink's row locked, and with its tables locked if options
 * change.  Event triggers call them under the DDL's exclusive lock on a table.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/definition.h"
#include "server/catalog/definition_dump.h"
#include "server/catalog/definition_server.h"
#include "server/catalog/edit.h"
#include "server/catalog/source_pattern.h"
#include "server/catalog/store.h"
#include "server/catalog/table.h"

#define SINK_ROW(id) KS_ROWS("sink_definition", "id = $1", ks_uuid_param(id))
#define TABLE_ROW(id, relid) \
	KS_ROWS("table_definition", "sink_id = $1 AND source = $2", ks_uuid_param(id), \
			ks_oid_param(relid))

/* An expression for the value of "column_names". */
#define COLUMN_NAMES(relid) \
	"ARRAY(SELECT CASE WHEN attisdropped THEN '' ELSE attname::text END" \
	"        FROM pg_attribute WHERE attrelid = " relid " AND attnum > 0 ORDER BY attnum)"

/* Tells the lock on a name from others that are taken on behalf of sink_definition. */
#define NAME_LOCK 2

static void
push_string(JsonbParseState **state, JsonbIteratorToken token, const char *utf8)
{
	JsonbValue string = {.type = jbvString};

	string.val.string.val = pg_any_to_server(utf8, (int) strlen(utf8), PG_UTF8);
	string.val.string.len = (int) strlen(string.val.string.val);
	pushJsonbValue(state, token, &string);
}

static KsParam
options_param(const KsOptionList *options)
{
	JsonbParseState *state = NULL;
	Jsonb *object;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; i < options->count; i++)
	{
		push_string(&state, WJB_KEY, options->items[i].name);
		push_string(&state, WJB_VALUE, options->items[i].value);
	}
	object = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
	return ks_param(JSONBOID, JsonbPGetDatum(object));
}

/* From a list of String. */
static KsParam
names_param(const List *names)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, names)
		accumArrayResult(array, CStringGetTextDatum(strVal(lfirst(cell))), false, TEXTOID,
						 CurrentMemoryContext);
	return ks_param(TEXTARRAYOID, makeArrayResult(array, CurrentMemoryContext));
}

/*
 * What lc_monetary is in this database for a role and a client that do not set it.  Once they
 * have, only the configuration files still know the server's value.
 */
static const char *
database_lc_monetary(void)
{
	if (ks_catalog_run("SELECT substr(item, strpos(item, '=') + 1) AS setting"
					   "  FROM pg_db_role_setting, unnest(setconfig) item"
					   " WHERE setrole = 0 AND setdatabase IN (0, $1)"
					   "   AND starts_with(item, 'lc_monetary=') ORDER BY setdatabase DESC",
					   KS_PARAMS(ks_oid_param(MyDatabaseId))) > 0 ||
		ks_catalog_run("SELECT setting FROM pg_settings WHERE name = 'lc_monetary'"
					   "   AND source IN ('default', 'configuration file', 'command line')",
					   NULL) > 0 ||
		ks_catalog_run("SELECT setting FROM pg_file_settings"
					   " WHERE lower(name) = 'lc_monetary' AND error IS NULL ORDER BY seqno DESC",
					   NULL) > 0)
		return ks_catalog_text(0, "setting");
	return "C";
}

/* The one value that a query gives. */
static KsParam
evaluate(const char *query, const KsParam *params)
{
	KsCatalog catalog;
	KsParam value;

	ks_catalog_open(&catalog);
	if (ks_catalog_run(psprintf("SELECT (%s) AS value", query), params) != 1)
		elog(ERROR, "could not evaluate \"%s\"", query);
	value = ks_catalog_param(0, "value");
	ks_catalog_close(&catalog);
	return value;
}

static void
update_sink(const pg_uuid_t *id, const KsColumnValue *values)
{
	ks_store_update(SINK_ROW(id), values);
	ks_definition_dump_sink(id);
}

/* Is the name free?  If so, it stays free until the transaction ends. */
static bool
reserve_name(const char *name)
{
	LockDatabaseObject(ks_definition_table(),
					   hash_bytes((const unsigned char *) name, (int) strlen(name)), NAME_LOCK,
					   ExclusiveLock);
	return ks_catalog_execute("SELECT FROM kafka_sink_internal.sink_definition WHERE name = $1",
							  KS_PARAMS(ks_text_param(name))) == 0;
}

/* Choose and store a name for the sink's definition server, after the sink's own. */
static const char *
name_server(const pg_uuid_t *id)
{
	KsParam wanted = evaluate(
		"SELECT 'kafka_sink:' || name FROM kafka_sink_internal.sink_definition WHERE id = $1",
		KS_PARAMS(ks_uuid_param(id)));
	char *name = ks_definition_server_choose_name(TextDatumGetCString(wanted.value));

	ks_store_update(
		SINK_ROW(id),
		KS_SET({"server", ks_param(NAMEOID, DirectFunctionCall1(namein, CStringGetDatum(name)))}));
	return name;
}

/* Secrets go to the user mapping, except in the tables of version 0.1.0. */
static void
store_options(const pg_uuid_t *id, KsParam options)
{
	const KsParam *params = KS_PARAMS(options, ks_text_param(KS_HIDDEN_SECRET));
	KsParam secrets = evaluate("SELECT array_agg(key || '=' || value) FROM jsonb_each_text($1)"
							   " WHERE kafka_sink.option_is_secret(key) AND value <> $2",
							   params);
	const ForeignServer *server;

	if (!ks_catalog_has_old_storage())
		options =
			evaluate("SELECT $1 || coalesce(jsonb_object_agg(key, $2), '{}')"
					 "  FROM jsonb_object_keys($1) key WHERE kafka_sink.option_is_secret(key)",
					 params);
	update_sink(id, KS_SET({"options", options}));
	if ((server = ks_definition_dump_server(id)) != NULL)
		ks_definition_server_set_secrets(server->serverid, secrets.value);
	ks_definition_announce_change();
}

bool
ks_edit_add_sink(const char *name, Oid owner, const KsOptionList *options, pg_uuid_t *id)
{
	KsCatalog catalog;

	if (!reserve_name(name))
		return false;
	*id = *DatumGetUUIDP(evaluate("gen_random_uuid()", NULL).value);
	ks_catalog_open(&catalog);
	ks_store_insert_query(
		"sink_definition",
		"SELECT $1 AS id, $2 AS name, '{}'::jsonb AS options, false AS paused,"
		"       $3 AS lc_monetary, '{}'::name[] AS schemas, '{}'::jsonb AS patterns,"
		"       '{}'::text[] AS left_out, '{}'::regclass[] AS excluded, now() AS created_at,"
		"       false AS only_by_default",
		KS_PARAMS(ks_uuid_param(id), ks_text_param(name), ks_text_param(database_lc_monetary())),
		0);
	ks_catalog_close(&catalog);
	ks_edit_set_owner(id, owner);
	ks_edit_set_options(id, options);
	return true;
}

bool
ks_edit_lock_sink(const pg_uuid_t *id)
{
	return ks_store_lock(SINK_ROW(id), LockTupleExclusive, NULL) > 0;
}

bool
ks_edit_share_sink(const pg_uuid_t *id)
{
	return ks_store_lock(SINK_ROW(id), LockTupleKeyShare, NULL) > 0;
}

bool
ks_edit_lock_schemas(const pg_uuid_t *id)
{
	return ks_store_lock(SINK_ROW(id), LockTupleNoKeyExclusive, NULL) > 0;
}

bool
ks_edit_try_lock_sink(const pg_uuid_t *id)
{
	return ks_store_lock(KS_UNLOCKED_ROWS("sink_definition", "id = $1", ks_uuid_param(id)),
						 LockTupleExclusive, NULL) > 0;
}

bool
ks_edit_rename_sink(const pg_uuid_t *id, const char *name)
{
	const ForeignServer *server = ks_definition_dump_server(id);

	if (!reserve_name(name))
		return false;
	update_sink(id, KS_SET({"name", ks_text_param(name)}));
	if (server != NULL)
		ks_definition_server_rename(server->serverid, name_server(id));
	ks_definition_announce_change();
	return true;
}

void
ks_edit_set_owner(const pg_uuid_t *id, Oid owner)
{
	const ForeignServer *server = ks_definition_dump_server(id);

	if (server != NULL)
		ks_definition_server_set_owner(server->serverid, owner);
	else
	{
		(void) ks_definition_server_create(name_server(id), owner, (Datum) 0);
		ks_definition_dump_sink(id);
	}
	ks_definition_announce_change();
}

void
ks_edit_adopt_sink(const pg_uuid_t *id, Oid owner, Jsonb *options)
{
	ks_edit_set_owner(id, owner);
	store_options(id, ks_param(JSONBOID, JsonbPGetDatum(options)));
}

/* The tables of version 0.1.0 have no place for a wildcard, nor for a schema's former name. */
static void
store_patterns(const pg_uuid_t *id, const List *patterns)
{
	bool is_old = ks_catalog_has_old_storage();
	KsOptionList others = {0};
	List *schemas = NIL;
	ListCell *cell;

	foreach(cell, patterns)
	{
		const KsSourcePattern *pattern = lfirst(cell);

		if (ks_source_pattern_is_plain(is_old ? ks_source_pattern_make(pattern->current) : pattern))
			schemas = lappend(schemas, makeString(pattern->current.schema.text));
		else
			ks_option_list_set(&others, ks_to_utf8(ks_source_pattern_text(&pattern->named)),
							   ks_to_utf8(ks_source_pattern_text(&pattern->current)));
	}
	if (others.count > 0 && is_old)
		ks_error_raise(ks_catalog_check_version());

	/* A NULL column ends the list. */
	ks_store_update(SINK_ROW(id),
					KS_SET({"schemas", evaluate("$1::name[]", KS_PARAMS(names_param(schemas)))},
						   {is_old ? NULL : "patterns", options_param(&others)}));
}

/* The names that are left out once these tables are excluded, and those no longer. */
static KsParam
left_out_after(const pg_uuid_t *id, const List *excluded, const List *readmitted)
{
	KsNameList stored = ks_definition_load_part(id, NIL)->left_out;
	KsNameList gone = {0};
	KsNameList names = {0};
	ListCell *cell;

	foreach(cell, readmitted)
	{
		if (get_rel_name(lfirst_oid(cell)) != NULL)
			ks_name_list_add(&gone, ks_table_place_name(lfirst_oid(cell)));
	}
	foreach(cell, excluded)
	{
		if (get_rel_name(lfirst_oid(cell)) != NULL)
			ks_name_list_add(&stored, ks_table_place_name(lfirst_oid(cell)));
	}
	for (int i = 0; i < stored.count; i++)
	{
		if (!ks_name_list_has(&gone, stored.names[i]) && !ks_name_list_has(&names, stored.names[i]))
			ks_name_list_add(&names, stored.names[i]);
	}
	return ks_names_param(&names);
}

void
ks_edit_leave_out_name(const pg_uuid_t *id, Oid relid)
{
	update_sink(id, KS_SET({"left_out", left_out_after(id, list_make1_oid(relid), NIL)}));
}

void
ks_edit_set_schemas(const pg_uuid_t *id, const List *schemas, const List *excluded)
{
	List *before = ks_catalog_oids(
		"SELECT unnest(excluded) AS oid FROM kafka_sink_internal.sink_definition WHERE id = $1",
		KS_PARAMS(ks_uuid_param(id)));
	KsParam tables = evaluate("ARRAY(SELECT oid::regclass FROM pg_class WHERE oid = ANY ($1))",
							  KS_PARAMS(ks_oids_param(OIDOID, excluded)));
	ListCell *cell;

	store_patterns(id, schemas);
	update_sink(id, KS_SET({"excluded", tables},
						   {"left_out", left_out_after(id, list_difference_oid(excluded, before),
													   list_difference_oid(before, excluded))}));
	foreach(cell, list_concat(list_difference_oid(before, excluded),
							  list_difference_oid(excluded, before)))
		ks_definition_dump_table(id, lfirst_oid(cell));
}

void
ks_edit_set_options(const pg_uuid_t *id, const KsOptionList *options)
{
	store_options(id, options_param(options));
}

void
ks_edit_set_paused(const pg_uuid_t *id, bool paused)
{
	update_sink(id, KS_SET({"paused", ks_bool_param(paused)}));
}

void
ks_edit_set_created_table(const pg_uuid_t *id, Oid relid)
{
	ks_store_update(SINK_ROW(id), KS_SET({"created_table", ks_oid_param(relid)}));
	ks_definition_dump_table(id, relid);
}

/*
 * A migration may hold such a row, and go on to wait for the sink's.  The tables of version 0.1.0
 * have foreign keys, so there no row may be left.
 */
void
ks_edit_remove_orphans(void)
{
	static const char *const relations[] = {"table_definition",	 "table_version",
											"registered_schema", "repair_cause",
											"history_entry",	 "former_definition"};
	bool is_old = ks_catalog_has_old_storage();

	for (size_t i = 0; i < lengthof(relations) - (is_old ? 1 : 0); i++)
		ks_store_delete(&(KsRows){
			.relation = relations[i],
			.condition = "sink_id NOT IN (SELECT id FROM kafka_sink_internal.sink_definition)",
			.skip_locked = !is_old});
}

Oid
ks_edit_remove_sink(const pg_uuid_t *id)
{
	const ForeignServer *server = ks_definition_dump_server(id);
	KsParam created_table =
		evaluate("SELECT created_table FROM kafka_sink_internal.sink_definition WHERE id = $1",
				 KS_PARAMS(ks_uuid_param(id)));

	ks_store_delete(SINK_ROW(id));
	ks_edit_remove_orphans();
	if (server != NULL)
		ks_definition_server_drop(server->serverid);
	ks_definition_dump_drop_orphans();
	ks_definition_announce_change();
	return DatumGetObjectId(created_table.value);
}

void
ks_edit_add_table(const pg_uuid_t *id, Oid relid, const char *topic, const KsOptionList *options,
				  const List *default_key)
{
	KsParam names = ks_names_param(&(KsNameList){(char *[]){ks_table_place_name(relid)}, 1});

	if (ks_store_update(TABLE_ROW(id, relid),
						KS_SET({"topic", ks_text_param(topic)}, {"options", options_param(options)},
							   {"default_key", names_param(default_key)}, {"names", names},
							   {"inherited_exclusions", names_param(NIL)},
							   {"is_stopped", ks_bool_param(false)},
							   {"dropped", ks_bool_param(false)})) > 0)
	{
		(void) ks_edit_refresh_columns(id, relid);
		ks_definition_dump_table(id, relid);
		return;
	}
	ks_store_insert_query(
		"table_definition",
		"SELECT $1 AS sink_id, $2 AS source, $3 AS topic, nspname::text AS first_schema,"
		"       relname::text AS first_name, $4 AS options, $5 AS default_key, $6 AS names,"
		"       " COLUMN_NAMES(
			"$2") " AS column_names, '{}'::bigint[] AS numbering,"
				  "       '{}'::pg_lsn[] AS turns, false AS dropped, false AS is_stopped, " KS_NO_COLUMN_HISTORY
				  "  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $2",
		KS_PARAMS(ks_uuid_param(id), ks_oid_param(relid), ks_text_param(topic),
				  options_param(options), names_param(default_key), names),
		0);
}

void
ks_edit_keep_past(const pg_uuid_t *id, Oid relid, XLogRecPtr until)
{
	if (ks_catalog_has_old_storage())
		return;
	ks_store_insert_query("former_definition",
						  "SELECT *, $3 AS until FROM kafka_sink_internal.table_definition"
						  " WHERE sink_id = $1 AND source = $2",
						  KS_PARAMS(ks_uuid_param(id), ks_oid_param(relid), ks_lsn_param(until)),
						  0);
}

/* Do that in the rows of this relation that meet the condition. */
static void
exclude_in(const char *relation, const char *condition, const KsTableDef *table, KsParam exclusions)
{
	KsParam sink_id = ks_uuid_param(&table->sink_id);
	KsParam names = ks_names_param(&table->names);
	KsCatalog catalog;
	uint64 rows;

	condition = psprintf("sink_id = $1 AND names && $2 AND %s", condition);
	ks_catalog_open(&catalog);
	rows = ks_catalog_run(
		psprintf(
			"SELECT DISTINCT inherited_exclusions AS before, inherited_exclusions || $3 AS after"
			"  FROM kafka_sink_internal.%s WHERE %s AND NOT inherited_exclusions @> $3",
			relation, condition),
		KS_PARAMS(sink_id, names, exclusions));
	for (uint64 row = 0; row < rows; row++)
		ks_store_update(KS_ROWS(relation, psprintf("%s AND inherited_exclusions = $3", condition),
								sink_id, names, ks_catalog_param(row, "before")),
						KS_SET({"inherited_exclusions", ks_catalog_param(row, "after")}));
	ks_catalog_close(&catalog);
}

void
ks_edit_exclude_in_predecessors(const KsTableDef *table, const KsNameList *exclusions)
{
	if (ks_catalog_has_old_storage() || exclusions->count == 0)
		return;
	exclude_in("table_definition", "dropped", table, ks_names_param(exclusions));
	exclude_in("former_definition", "until IS NOT NULL", table, ks_names_param(exclusions));
}

void
ks_edit_forget_past(const pg_uuid_t *id)
{
	KsParam none = ks_lsns_param(NULL, 0);

	if (ks_catalog_has_old_storage())
		return;
	ks_store_delete(
		KS_ROWS("former_definition", "sink_id = $1 AND until IS NOT NULL", ks_uuid_param(id)));
	ks_store_update(KS_ROWS("table_definition",
							"sink_id = $1 AND former_until || hidden_until <> '{}'",
							ks_uuid_param(id)),
					KS_SET({"former_until", none}, {"hidden_until", none}));
}

/* False if the column had that value already, in which case the row is not locked. */
static bool
set_table_column(const pg_uuid_t *id, Oid relid, const char *column, KsParam value)
{
	return ks_store_update(KS_ROWS("table_definition",
								   psprintf("sink_id = $1 AND source = $2 AND %s <> $3", column),
								   ks_uuid_param(id), ks_oid_param(relid), value),
						   KS_SET({column, value})) > 0;
}

/* The same for a column that a dump has. */
static void
set_dumped_column(const pg_uuid_t *id, Oid relid, const char *column, KsParam value)
{
	if (set_table_column(id, relid, column, value))
		ks_definition_dump_table(id, relid);
}

void
ks_edit_set_turns(const pg_uuid_t *id, Oid relid, const XLogRecPtr *turns, int count)
{
	set_table_column(id, relid, "turns", ks_lsns_param(turns, count));
}

void
ks_edit_set_first_names(const pg_uuid_t *id, Oid relid, const char *schema, const char *table)
{
	set_dumped_column(id, relid, "first_schema", ks_utf8_param(schema));
	set_dumped_column(id, relid, "first_name", ks_utf8_param(table));
}

void
ks_edit_set_names(const pg_uuid_t *id, Oid relid, const KsNameList *names)
{
	const char *current = ks_table_place_name(relid);
	KsNameList kept = {0};

	for (int i = 0; i < names->count && strcmp(names->names[i], current) != 0; i++)
		ks_name_list_add(&kept, names->names[i]);
	ks_name_list_add(&kept, current);
	set_dumped_column(id, relid, "names", ks_names_param(&kept));
}

void
ks_edit_set_history(const KsTableDef *table)
{
	ks_store_update(TABLE_ROW(&table->sink_id, table->relid),
					ks_column_history_values(&table->history));
	if (!table->dropped)
		ks_definition_dump_table(&table->sink_id, table->relid);
}

void
ks_edit_set_stopped(const pg_uuid_t *id, Oid relid, bool is_stopped)
{
	if (!ks_catalog_has_old_storage())
		set_dumped_column(id, relid, "is_stopped", ks_bool_param(is_stopped));
}

void
ks_edit_set_default_key(const pg_uuid_t *id, Oid relid, const List *names)
{
	set_dumped_column(id, relid, "default_key", names_param(names));
}

void
ks_edit_set_topic(const pg_uuid_t *id, Oid relid, const char *topic)
{
	set_dumped_column(id, relid, "topic", ks_text_param(topic));
}

void
ks_edit_set_table_options(const pg_uuid_t *id, Oid relid, const KsOptionList *options)
{
	set_dumped_column(id, relid, "options", options_param(options));
}

void
ks_edit_set_field_numbers(const pg_uuid_t *id, Oid relid, const KsFieldNumbers *field_numbers)
{
	set_table_column(id, relid, "numbering",
					 ks_param(INT8ARRAYOID, ks_field_numbers_to_array(field_numbers)));
}

bool
ks_edit_refresh_columns(const pg_uuid_t *id, Oid relid)
{
	return set_table_column(id, relid, "column_names",
							evaluate(COLUMN_NAMES("$1"), KS_PARAMS(ks_oid_param(relid))));
}

void
ks_edit_mark_dropped(const pg_uuid_t *id, Oid relid)
{
	ks_store_update(KS_ROWS("sink_definition", "id = $1 AND created_table = $2", ks_uuid_param(id),
							ks_oid_param(relid)),
					KS_SET({"created_table", ks_param_or_null(ks_oid_param(InvalidOid), true)}));
	set_dumped_column(id, relid, "dropped", ks_bool_param(true));
}
