/*
 * search.c
 *		Queries across all the sinks of a database.  They lock no row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "server/catalog/access.h"
#include "server/catalog/search.h"

bool
ks_search_any_table(void)
{
	return ks_catalog_execute("SELECT FROM kafka_sink.table_definition LIMIT 1", NULL) > 0;
}

static List *
load_sinks(const char *sql, const KsParam *params)
{
	KsCatalog catalog;
	List *ids = NIL;
	List *sinks = NIL;
	ListCell *cell;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(sql, params);
	for (uint64 row = 0; row < rows; row++)
		ids = lappend(ids, DatumGetUUIDP(ks_catalog_datum(row, "id")));
	ks_catalog_close(&catalog);

	foreach(cell, ids)
	{
		KsSinkDef *sink = ks_definition_load(lfirst(cell));

		if (sink != NULL)
			sinks = lappend(sinks, sink);
	}
	return sinks;
}

List *
ks_search_all(void)
{
	return load_sinks("SELECT id FROM kafka_sink.sink_definition ORDER BY name", NULL);
}

List *
ks_search_by_tables(const List *relids)
{
	Datum *elements = palloc(list_length(relids) * sizeof(Datum));
	ArrayType *array;

	for (int i = 0; i < list_length(relids); i++)
		elements[i] = ObjectIdGetDatum(list_nth_oid(relids, i));
	array = construct_array(elements, list_length(relids), OIDOID, sizeof(Oid), true, TYPALIGN_INT);
	return load_sinks("SELECT id FROM kafka_sink.sink_definition WHERE id IN"
					  " (SELECT sink_id FROM kafka_sink.table_definition"
					  "   WHERE source = ANY ($1) AND NOT dropped) ORDER BY name",
					  KS_PARAMS(ks_param(OIDARRAYOID, PointerGetDatum(array))));
}

bool
ks_search_transactional_id(const char *transactional_id, const pg_uuid_t *id)
{
	KsParam self = {UUIDOID, PointerGetDatum(id), id == NULL};

	return ks_catalog_execute("SELECT FROM kafka_sink.sink_definition d"
							  "  LEFT JOIN kafka_sink.sink_state s ON s.sink_id = d.id"
							  " WHERE d.id IS DISTINCT FROM $2"
							  "   AND $1 IN (d.options ->> 'transactional.id', s.transactional_id)",
							  KS_PARAMS(ks_text_param(transactional_id), self)) > 0;
}
