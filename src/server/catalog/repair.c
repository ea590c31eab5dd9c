/*
 * repair.c
 *		Reads and writes repair_cause.
 *
 * A cause is always a new row, so one that arises during a repair is not forgotten with the rest.
 * It replaces the table's earlier ones, unless they weigh more.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "server/catalog/history.h"
#include "server/catalog/repair.h"
#include "server/catalog/store.h"
#include "server/catalog/wal_note.h"

#define OF_TABLE "sink_id = $1 AND source = $2"

/* What version 0.1.0 did not store. */
#define OLD_CAUSES \
	"(SELECT *, false AS only_for_mirror, false AS is_log, NULL AS problem, NULL AS hint" \
	"   FROM kafka_sink_internal.repair_cause)"

static void
store_cause(const pg_uuid_t *sink_id, Oid relid, const char *cause, bool only_for_mirror)
{
	ks_store_delete(KS_UNLOCKED_ROWS("repair_cause",
									 only_for_mirror ? OF_TABLE " AND only_for_mirror" : OF_TABLE,
									 ks_uuid_param(sink_id), ks_oid_param(relid)));

	/* A null name ends the list of columns. */
	ks_store_insert("repair_cause",
					KS_SET({"id", ks_store_next_id("repair_cause")},
						   {"sink_id", ks_uuid_param(sink_id)}, {"source", ks_oid_param(relid)},
						   {"cause", ks_text_param(cause)},
						   {ks_catalog_has_old_storage() ? NULL : "only_for_mirror",
							ks_bool_param(only_for_mirror)},
						   {"is_log", ks_bool_param(false)}),
					0);
	(void) ks_wal_note_write(KS_WAL_NOTE_REPAIR, sink_id, relid);
}

/* False if the sink has no such table. */
static bool
add_to_history(const pg_uuid_t *sink_id, Oid relid, const char *cause)
{
	KsCatalog catalog;
	bool found;

	ks_catalog_open(&catalog);
	found =
		ks_catalog_run(
			"SELECT source::text FROM kafka_sink_internal.table_definition WHERE NOT dropped AND " OF_TABLE,
			KS_PARAMS(ks_uuid_param(sink_id), ks_oid_param(relid))) > 0;
	if (found)
		ks_history_renew(sink_id, KS_HISTORY_STATE,
						 psprintf("the topic of table %s needs repair, because %s",
								  ks_catalog_text(0, "source"), cause));
	ks_catalog_close(&catalog);
	return found;
}

void
ks_repair_note(const pg_uuid_t *sink_id, Oid relid, const char *cause)
{
	if (add_to_history(sink_id, relid, cause))
		store_cause(sink_id, relid, cause, false);
}

static bool
sends_all_changes_by_key(const KsTableOptions *options)
{
	return ks_envelope_of(options)->is_keyed && options->topic_column == NULL &&
		   ks_options_send(options, KS_OP_INSERT) && ks_options_send(options, KS_OP_UPDATE) &&
		   ks_options_send(options, KS_OP_DELETE);
}

void
ks_repair_note_for_mirror(const pg_uuid_t *sink_id, Oid relid, const char *cause)
{
	const KsSinkDef *sink = ks_definition_load_part(sink_id, list_make1_oid(relid));
	const KsTableDef *table = sink != NULL ? ks_definition_find_table(sink, relid) : NULL;

	if (table == NULL || !sends_all_changes_by_key(&table->options))
		return;
	if (ks_definition_is_mirror(table))
		(void) add_to_history(sink_id, relid, cause);

	/* The storage of version 0.1.0 cannot keep a cause that may turn out not to count. */
	if (!ks_catalog_has_old_storage())
		store_cause(sink_id, relid, cause, true);
	else if (ks_definition_is_mirror(table))
		store_cause(sink_id, relid, cause, false);
}

bool
ks_repair_may_be_mirror(const KsTableDef *table)
{
	/* A table that must have a key is stopped while it has none. */
	return sends_all_changes_by_key(&table->options) &&
		   (ks_definition_is_keyed(table) || ks_envelope_of(&table->options)->mirrors_table);
}

bool
ks_repair_has_causes(const pg_uuid_t *sink_id)
{
	return !ks_catalog_has_old_storage() &&
		   ks_catalog_execute("SELECT FROM kafka_sink_internal.repair_cause"
							  " WHERE sink_id = $1 AND NOT is_log LIMIT 1",
							  KS_PARAMS(ks_uuid_param(sink_id))) > 0;
}

/* Add a row of the last result to what is known of its table. */
static void
take_cause(KsRepair *repair, uint64 row)
{
	bool is_weighty = !DatumGetBool(ks_catalog_datum(row, "only_for_mirror"));
	int64 *id = palloc(sizeof(int64));

	*id = DatumGetInt64(ks_catalog_datum(row, "id"));
	repair->ids = lappend(repair->ids, id);
	if (is_weighty || !repair->is_needed)
		repair->cause = ks_catalog_text(row, "cause");
	repair->is_needed |= is_weighty;
	repair->is_log &= DatumGetBool(ks_catalog_datum(row, "is_log"));
	repair->problem = ks_catalog_text(row, "problem");
	repair->hint = ks_catalog_text(row, "hint");
}

/* Fill in what follows from the table's definition. */
static void
classify(KsRepair *repair, const KsTableDef *table)
{
	bool may_be_mirror = ks_repair_may_be_mirror(table) && !repair->is_log;

	repair->table = table;
	repair->is_mirror = may_be_mirror && ks_definition_is_mirror(table);
	repair->is_needed |= repair->is_mirror;
	repair->is_automatic =
		may_be_mirror && table->options.repair == KS_REPAIR_AUTO && !ks_catalog_has_old_storage();
}

List *
ks_repair_list(const pg_uuid_t *sink_id, Oid relid)
{
	List *relids = NIL;
	List *found = NIL; /* runs in step with "relids" */
	List *repairs = NIL;
	const KsSinkDef *sink;
	KsCatalog catalog;
	ListCell *cell;
	uint64 count;

	ks_catalog_open(&catalog);
	count = ks_catalog_run(
		psprintf("SELECT id, source, cause, only_for_mirror, is_log, problem, hint FROM %s c"
				 " WHERE sink_id = $1 AND $2 IN (source, 0)"
				 " ORDER BY min(id) OVER (PARTITION BY source), id",
				 ks_catalog_has_old_storage() ? OLD_CAUSES : "kafka_sink_internal.repair_cause"),
		KS_PARAMS(ks_uuid_param(sink_id), ks_oid_param(relid)));
	for (uint64 row = 0; row < count; row++)
	{
		Oid source = DatumGetObjectId(ks_catalog_datum(row, "source"));

		if (relids == NIL || llast_oid(relids) != source)
		{
			relids = lappend_oid(relids, source);
			found = lappend(found, palloc(sizeof(KsRepair)));
			*(KsRepair *) llast(found) = (KsRepair){.is_log = true};
		}
		take_cause(llast(found), row);
	}
	ks_catalog_close(&catalog);

	sink = relids != NIL ? ks_definition_load_part(sink_id, relids) : NULL;
	foreach(cell, sink != NULL ? relids : NIL)
	{
		const KsTableDef *table = ks_definition_find_table(sink, lfirst_oid(cell));

		if (table == NULL || get_rel_name(table->relid) == NULL)
			continue;
		repairs = lappend(repairs, list_nth(found, foreach_current_index(cell)));
		classify(llast(repairs), table);
	}
	return repairs;
}

static KsParam
ids_param(const KsRepair *repair)
{
	Datum *ids = palloc(list_length(repair->ids) * sizeof(Datum));
	ListCell *cell;

	foreach(cell, repair->ids)
		ids[foreach_current_index(cell)] = Int64GetDatum(*(int64 *) lfirst(cell));
	return ks_param(INT8ARRAYOID, PointerGetDatum(construct_array(
									  ids, list_length(repair->ids), INT8OID, sizeof(int64),
									  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE)));
}

static bool
any_exists(const KsRows *rows)
{
	return ks_catalog_execute(
			   psprintf("SELECT FROM kafka_sink_internal.repair_cause WHERE %s", rows->condition),
			   rows->params) > 0;
}

bool
ks_repair_forget(const List *repairs)
{
	bool all_gone = true;
	ListCell *cell;

	foreach(cell, repairs)
	{
		const KsRows *rows =
			KS_UNLOCKED_ROWS("repair_cause", "id = ANY ($1)", ids_param(lfirst(cell)));

		ks_store_delete(rows);
		all_gone &= !any_exists(rows);
	}
	return all_gone;
}

void
ks_repair_forget_table(const pg_uuid_t *sink_id, Oid relid)
{
	ks_store_delete(
		KS_UNLOCKED_ROWS("repair_cause", OF_TABLE, ks_uuid_param(sink_id), ks_oid_param(relid)));
}

bool
ks_repair_set_log(const KsRepair *repair)
{
	KsParam ids = ids_param(repair);
	const KsRows *rows = KS_UNLOCKED_ROWS("repair_cause", "id = ANY ($1) AND NOT is_log", ids);

	ks_store_delete(KS_UNLOCKED_ROWS("repair_cause", "id = ANY ($1) AND only_for_mirror", ids));
	ks_store_update(rows, KS_SET({"is_log", ks_bool_param(true)}));
	return !any_exists(rows);
}

bool
ks_repair_set_problem(const KsRepair *repair, const char *problem, const char *hint)
{
	return ks_store_update(
			   KS_UNLOCKED_ROWS("repair_cause", OF_TABLE " AND problem IS DISTINCT FROM $3",
								ks_uuid_param(&repair->table->sink_id),
								ks_oid_param(repair->table->relid), ks_text_param(problem)),
			   KS_SET({"problem", ks_text_param(problem)}, {"hint", ks_text_param(hint)})) > 0;
}

/*
 * An advisory lock, since no other kind outlasts an error and yet ends with its process.  SQL's
 * functions for those cannot reach it: their last field is 1 or 2.
 */
static LOCKTAG
lock_tag(const pg_uuid_t *sink_id)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, hash_bytes(sink_id->data, UUID_LEN), 0, 0x4B53);
	return tag;
}

void
ks_repair_lock(const pg_uuid_t *sink_id)
{
	LOCKTAG tag = lock_tag(sink_id);

	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

bool
ks_repair_try_lock_for_session(const pg_uuid_t *sink_id)
{
	LOCKTAG tag = lock_tag(sink_id);

	return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

bool
ks_repair_lock_is_wanted(const pg_uuid_t *sink_id)
{
	LOCKTAG tag = lock_tag(sink_id);

	return LockHasWaiters(&tag, ExclusiveLock, true);
}
