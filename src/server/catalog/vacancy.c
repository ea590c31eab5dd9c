/*
 * vacancy.c
 *		Vacancies are the rows of former_definition that have no "until".
 */
#include "postgres.h"

#include "server/catalog/definition_dump.h"
#include "server/catalog/definition_server.h"
#include "server/catalog/edit.h"
#include "server/catalog/probe.h"
#include "server/catalog/store.h"
#include "server/catalog/vacancy.h"

#define WITH_NAME "sink_id = $1 AND until IS NULL AND names @> ARRAY[$2]"

/* Would a later table of its name be sent otherwise, if the vacancy were forgotten? */
static bool
is_worth_dumping(const KsTableDef *table, bool has_usual_topic, bool is_named)
{
	return is_named || !has_usual_topic || table->own_list.count > 0 || table->names.count > 1 ||
		   table->history.former_names != NIL || table->history.inherited_exclusions.count > 0 ||
		   ks_options_number_fields(&table->options);
}

void
ks_vacancy_add(const KsTableDef *table, bool has_usual_topic, bool is_named)
{
	const char *name;

	if (ks_catalog_has_old_storage() || table->names.count == 0)
		return;
	name = table->names.names[0];
	(void) ks_vacancy_remove(&table->sink_id, name);
	ks_store_insert_query(
		"former_definition",
		"SELECT sink_id, source, CASE WHEN $3 THEN '' ELSE topic END AS topic, first_schema,"
		"       first_name, options, column_names, numbering, default_key, turns, true AS dropped,"
		"       is_stopped, names, former_names, former_columns, former_until, hidden_until,"
		"       inherited_exclusions, $4 AS is_named,"
		"       to_jsonb(ARRAY(SELECT v FROM kafka_sink_internal.table_version v"
		"                       WHERE sink_id = $1 AND source = $2"
		"                       ORDER BY version DESC LIMIT 1)) AS versions"
		"  FROM kafka_sink_internal.table_definition WHERE sink_id = $1 AND source = $2",
		KS_PARAMS(ks_uuid_param(&table->sink_id), ks_oid_param(table->relid),
				  ks_bool_param(has_usual_topic), ks_bool_param(is_named)),
		0);

	/* The lock is against whoever drops the sink, and with it the server that ours is tied to. */
	if (is_worth_dumping(table, has_usual_topic, is_named) && ks_edit_share_sink(&table->sink_id))
		ks_definition_dump_vacancy(&table->sink_id, name);
}

KsVacancy *
ks_vacancy_find(const pg_uuid_t *sink_id, const char *name)
{
	const KsParam *params = KS_PARAMS(ks_uuid_param(sink_id), ks_utf8_param(name));
	List *tables = ks_definition_load_former(WITH_NAME, params);
	KsVacancy *vacancy = NULL;
	KsCatalog catalog;

	if (tables == NIL)
		return NULL;
	ks_catalog_open(&catalog);
	if (ks_catalog_run("SELECT is_named, versions FROM kafka_sink_internal.former_definition"
					   " WHERE " WITH_NAME,
					   params) > 0)
	{
		vacancy = palloc(sizeof(KsVacancy));
		*vacancy = (KsVacancy){linitial(tables), DatumGetBool(ks_catalog_datum(0, "is_named")),
							   ks_catalog_param(0, "versions")};
	}
	ks_catalog_close(&catalog);
	return vacancy;
}

bool
ks_vacancy_remove(const pg_uuid_t *sink_id, const char *name)
{
	const KsRows *rows =
		KS_ROWS("former_definition", WITH_NAME, ks_uuid_param(sink_id), ks_utf8_param(name));
	ListCell *cell;

	if (ks_catalog_has_old_storage() || ks_store_lock(rows, LockTupleExclusive, NULL) == 0)
		return false;
	foreach(cell, ks_catalog_oids("SELECT oid FROM kafka_sink_internal.former_definition"
								  "  JOIN pg_foreign_server ON srvname = server WHERE " WITH_NAME,
								  rows->params))
	{
		if (ks_definition_server_get(lfirst_oid(cell)) != NULL)
			ks_definition_server_drop(lfirst_oid(cell));
	}
	ks_store_delete(rows);
	return true;
}

KsNameList
ks_vacancy_names(const pg_uuid_t *sink_id, bool only_named)
{
	KsCatalog catalog;
	KsNameList names;

	if (ks_catalog_has_old_storage())
		return (KsNameList){0};
	ks_catalog_open(&catalog);
	ks_catalog_run("SELECT ARRAY(SELECT name FROM kafka_sink_internal.former_definition,"
				   "                    unnest(names) name"
				   "              WHERE sink_id = $1 AND until IS NULL"
				   "                AND (NOT $2 OR is_named AND name = names[cardinality(names)])"
				   "              ORDER BY 1) AS names",
				   KS_PARAMS(ks_uuid_param(sink_id), ks_bool_param(only_named)));
	names = ks_catalog_names(0, "names");
	ks_catalog_close(&catalog);
	return names;
}

List *
ks_vacancy_load_hiding(const KsSinkDef *sink)
{
	if (ks_catalog_has_old_storage() || !ks_probe_rows("former_definition", NULL, NULL))
		return NIL;
	return ks_definition_load_former("sink_id = $1 AND until IS NULL AND " KS_MAY_HIDE_COLUMNS,
									 KS_PARAMS(ks_uuid_param(&sink->id)));
}
