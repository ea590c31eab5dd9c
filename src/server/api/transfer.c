/*
 * transfer.c
 *		The SQL functions that bring in what was stored elsewhere: by version 0.1.0, or in another
 *		database.
 *
 * What they store is trusted like what a worker wrote, so they are for superusers only.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "server/base/compat.h"
#include "server/catalog/dead_letter.h"
#include "server/catalog/edit.h"
#include "server/catalog/store.h"
#include "server/control/privileges.h"
#include "server/tables/from_0_1_0.h"

KS_SQL_FUNCTION(ks_sql_copy_rows);
KS_SQL_FUNCTION(ks_sql_adopt_sinks);
KS_SQL_FUNCTION(ks_sql_import_dead_letter);

static void
require_superuser(const char *action)
{
	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be superuser to %s", action)));
}

/* copy_rows(relation, query), which exists only while the update script runs. */
Datum
ks_sql_copy_rows(PG_FUNCTION_ARGS)
{
	require_superuser("update kafka_sink");
	(void) ks_store_insert_query(text_to_cstring(PG_GETARG_TEXT_PP(0)),
								 text_to_cstring(PG_GETARG_TEXT_PP(1)), NULL, 0);
	PG_RETURN_VOID();
}

/* Likewise adopt_sinks(query), whose query gives the id, owner and options of each. */
Datum
ks_sql_adopt_sinks(PG_FUNCTION_ARGS)
{
	KsCatalog catalog;
	uint64 rows;

	require_superuser("update kafka_sink");
	ks_catalog_open(&catalog);
	rows = ks_catalog_run(text_to_cstring(PG_GETARG_TEXT_PP(0)), NULL);
	for (uint64 row = 0; row < rows; row++)
	{
		ks_edit_adopt_sink(DatumGetUUIDP(ks_catalog_datum(row, "id")),
						   DatumGetObjectId(ks_catalog_datum(row, "owner")),
						   DatumGetJsonbP(ks_catalog_datum(row, "options")));
		ks_from_0_1_0_complete(DatumGetUUIDP(ks_catalog_datum(row, "id")));
	}
	ks_catalog_close(&catalog);
	PG_RETURN_VOID();
}

/* The trigger that stands in for an insert into the view dead_letter_archive. */
Datum
ks_sql_import_dead_letter(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (const TriggerData *) fcinfo->context;
	const KsSinkDef *sink;
	const char *name;
	TupleDesc columns;
	KsParam row;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_INSTEAD(trigger->tg_event) ||
		!ks_catalog_owns(RelationGetRelid(trigger->tg_relation)))
		elog(ERROR, "not fired for view kafka_sink.dead_letter_archive");
	require_superuser("import dead letters");

	columns = RelationGetDescr(trigger->tg_relation);
	name = SPI_getvalue(trigger->tg_trigtuple, columns, SPI_fnumber(columns, "name"));
	sink = ks_privileges_lock_part(ks_privileges_part_to_manage(name ? name : "", NIL), NIL, false);
	row = ks_param(columns->tdtypeid, heap_copy_tuple_as_datum(trigger->tg_trigtuple, columns));
	return PointerGetDatum(ks_dead_letters_import(&sink->id, row) ? trigger->tg_trigtuple : NULL);
}
