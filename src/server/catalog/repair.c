/*
 * repair.c
 *		Reads and writes repair_cause.
 *
 * A cause is always a new row, so one that arises during a repair is not forgotten with the rest.
 */
#include "postgres.h"

#include "server/catalog/definition.h"
#include "server/catalog/history.h"
#include "server/catalog/repair.h"
#include "server/catalog/store.h"

#define OF_TABLE "sink_id = $1 AND source = $2"

void
ks_repair_note(const pg_uuid_t *sink_id, Oid relid, const char *cause)
{
	const KsRows *older =
		KS_UNLOCKED_ROWS("repair_cause", OF_TABLE, ks_uuid_param(sink_id), ks_oid_param(relid));
	KsCatalog catalog;

	ks_store_delete(older);
	ks_catalog_open(&catalog);
	if (ks_catalog_run(
			"SELECT source::text FROM kafka_sink_internal.table_definition WHERE NOT dropped AND " OF_TABLE,
			older->params) > 0)
	{
		ks_history_add(sink_id, KS_HISTORY_STATE, "the topic of table %s needs repair, because %s",
					   ks_catalog_text(0, "source"), cause);
		ks_store_insert("repair_cause",
						KS_SET({"id", ks_store_next_id("repair_cause")},
							   {"sink_id", ks_uuid_param(sink_id)}, {"source", ks_oid_param(relid)},
							   {"cause", ks_text_param(cause)}),
						0);
	}
	ks_catalog_close(&catalog);
}

void
ks_repair_note_for_mirror(const pg_uuid_t *sink_id, Oid relid, const char *cause)
{
	const KsSinkDef *sink = ks_definition_load_part(sink_id, list_make1_oid(relid));
	const KsTableDef *table = sink != NULL ? ks_definition_find_table(sink, relid) : NULL;

	if (table != NULL && ks_definition_is_mirror(table))
		ks_repair_note(sink_id, relid, cause);
}

bool
ks_repair_find(const pg_uuid_t *sink_id, KsRepair *repair)
{
	KsCatalog catalog;
	bool found;

	ks_catalog_open(&catalog);
	found = ks_catalog_run(
				"SELECT source, min(cause) AS cause, count(*) OVER () AS tables"
				"  FROM kafka_sink_internal.repair_cause r WHERE sink_id = $1 AND EXISTS"
				"   (SELECT FROM kafka_sink_internal.table_definition t"
				"     WHERE t.sink_id = $1 AND t.source = r.source::regclass AND NOT dropped)"
				" GROUP BY source ORDER BY min(id) LIMIT 1",
				KS_PARAMS(ks_uuid_param(sink_id))) > 0;
	if (found)
		*repair =
			(KsRepair){DatumGetObjectId(ks_catalog_datum(0, "source")), ks_catalog_text(0, "cause"),
					   DatumGetInt64(ks_catalog_datum(0, "tables"))};
	ks_catalog_close(&catalog);
	return found;
}

Datum
ks_repair_causes(const pg_uuid_t *sink_id, Oid relid)
{
	KsCatalog catalog;
	Datum causes;

	ks_catalog_open(&catalog);
	ks_catalog_run("SELECT ARRAY(SELECT id FROM kafka_sink_internal.repair_cause WHERE " OF_TABLE
				   ") AS ids",
				   KS_PARAMS(ks_uuid_param(sink_id), ks_oid_param(relid)));
	causes = ks_catalog_datum(0, "ids");
	ks_catalog_close(&catalog);
	return causes;
}

void
ks_repair_forget(Datum causes)
{
	ks_store_delete(
		KS_UNLOCKED_ROWS("repair_cause", "id = ANY ($1)", ks_param(INT8ARRAYOID, causes)));
}
