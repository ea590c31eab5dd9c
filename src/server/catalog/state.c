/*
 * state.c
 *		Reads and writes sink_state, table_scan and chosen_topic.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "server/catalog/bad_record.h"
#include "server/catalog/definition.h"
#include "server/catalog/emit_mark.h"
#include "server/catalog/known_topic.h"
#include "server/catalog/state.h"
#include "server/catalog/store.h"

#define UNNUMBERED " FROM kafka_sink_internal.table_scan WHERE sink_id = $1 AND number IS NULL"

#define OF_SINK(relation, sink_id) KS_ROWS(relation, "sink_id = $1", ks_uuid_param(sink_id))
#define OF_SLOT(state) KS_ROWS("sink_state", "slot_name = $1", ks_text_param((state)->slot_name))
#define OF_SCAN(sink_id, number) \
	KS_ROWS("table_scan", "sink_id = $1 AND number = $2", ks_uuid_param(sink_id), \
			ks_int4_param(number))

/* The assignments of what ks_state_save() stores. */
#define PROGRESS(state) \
	{"start_snapshot", ks_bytea_param((state)->start_snapshot)}, \
		{"commit_lsn", ks_lsn_param((state)->position.commit_lsn)}, \
		{"commit_ordinal", ks_int8_param((state)->position.commit_ordinal)}, \
		{"scan_number", ks_int4_param((state)->position.scan_number)}, \
		{"scan_ordinal", ks_int8_param((state)->position.scan_ordinal)}, \
		{"scan_rows", ks_int8_param((state)->position.scan_rows)}, \
		{"next_epoch", ks_int8_param((state)->next_epoch)}, \
		{"slot_limit", ks_param_or_null(ks_lsn_param((state)->slot_limit), \
										(state)->slot_limit == InvalidXLogRecPtr)}, \
		{"token", ks_int8_param((state)->token)}, \
		{"inherited_token", ks_int8_param((state)->inherited_token)}, \
		{"sent_limit", ks_param_or_null(ks_lsn_param((state)->sent_limit), \
										(state)->sent_limit == InvalidXLogRecPtr)}, \
		{"timeline", ks_param_or_null(ks_int8_param((state)->timeline), (state)->timeline == 0)}, \
	{ \
		"exactly_once", ks_bool_param((state)->exactly_once) \
	}

/* Also for the other types of 64 bits.  A null gives 0. */
static uint64
int8_field(uint64 row, const char *column)
{
	Datum value = ks_catalog_datum(row, column);

	return value ? (uint64) DatumGetInt64(value) : 0;
}

static KsState *
load(const char *sql, KsParam key)
{
	KsCatalog catalog;
	KsState *state;

	ks_catalog_open(&catalog);
	if (ks_catalog_run(sql, KS_PARAMS(key)) == 0)
	{
		ks_catalog_close(&catalog);
		return NULL;
	}
	state = palloc0(sizeof(KsState));
	state->sink_id = *DatumGetUUIDP(ks_catalog_datum(0, "sink_id"));
	state->system_identifier = int8_field(0, "system_identifier");
	state->database_oid = DatumGetObjectId(ks_catalog_datum(0, "database_oid"));
	state->slot_name = ks_catalog_text(0, "slot_name");
	state->transactional_id = ks_catalog_text(0, "transactional_id");
	state->progress_topic = ks_catalog_text(0, "progress_topic");
	state->progress_topic_generated = DatumGetBool(ks_catalog_datum(0, "progress_topic_generated"));
	state->start_snapshot = (bytea *) DatumGetPointer(ks_catalog_datum(0, "start_snapshot"));
	state->scan_at_start = DatumGetBool(ks_catalog_datum(0, "scan_at_start"));
	state->position.commit_lsn = int8_field(0, "commit_lsn");
	state->position.commit_ordinal = int8_field(0, "commit_ordinal");
	state->position.scan_number = DatumGetUInt32(ks_catalog_datum(0, "scan_number"));
	state->position.scan_ordinal = int8_field(0, "scan_ordinal");
	state->position.scan_rows = int8_field(0, "scan_rows");
	state->next_epoch = int8_field(0, "next_epoch");
	state->slot_limit = int8_field(0, "slot_limit");
	state->token = int8_field(0, "token");
	state->inherited_token = int8_field(0, "inherited_token");
	state->exactly_once = DatumGetBool(ks_catalog_datum(0, "exactly_once"));
	if (!ks_catalog_has_old_storage())
	{
		state->timeline = (TimeLineID) int8_field(0, "timeline");
		state->sent_limit = int8_field(0, "sent_limit");
		state->superseded = ks_catalog_text(0, "superseded");
		state->progress_problem = ks_catalog_text(0, "progress_problem");
		state->progress_hint = ks_catalog_text(0, "progress_hint");
		state->is_suspended = state->database_oid == MyDatabaseId &&
							  DatumGetBool(ks_catalog_datum(0, "is_suspended"));
	}
	state->failed_at = (TimestampTz) int8_field(0, "failed_at");
	state->problem = ks_catalog_text(0, "problem");
	state->hint = ks_catalog_text(0, "hint");
	ks_catalog_close(&catalog);
	return state;
}

KsState *
ks_state_load(const pg_uuid_t *sink_id)
{
	return load("SELECT * FROM kafka_sink_internal.sink_state WHERE sink_id = $1",
				ks_uuid_param(sink_id));
}

KsState *
ks_state_load_by_slot(const char *slot_name)
{
	return load("SELECT * FROM kafka_sink_internal.sink_state WHERE slot_name = $1",
				ks_text_param(slot_name));
}

void
ks_state_reset(const KsState *state)
{
	const pg_uuid_t *sink_id = &state->sink_id;
	KsState fresh = {
		.start_snapshot = state->start_snapshot, .next_epoch = 1, .timeline = state->timeline};

	if (ks_store_lock(OF_SINK("sink_state", sink_id), LockTupleExclusive, NULL) > 0)
		fresh.next_epoch = ks_state_load(sink_id)->next_epoch;
	ks_store_delete(OF_SINK("sink_state", sink_id));
	ks_store_insert(
		"sink_state",
		KS_SET({"sink_id", ks_uuid_param(sink_id)},
			   {"system_identifier", ks_int8_param(state->system_identifier)},
			   {"database_oid", ks_oid_param(state->database_oid)},
			   {"slot_name", ks_text_param(state->slot_name)},
			   {"transactional_id", ks_text_param(state->transactional_id)},
			   {"progress_topic", ks_text_param(state->progress_topic)},
			   {"progress_topic_generated", ks_bool_param(state->progress_topic_generated)},
			   {"scan_at_start", ks_bool_param(state->scan_at_start)}, PROGRESS(&fresh)),
		0);
	ks_store_delete(OF_SINK("table_scan", sink_id));
	ks_known_topic_forget_all(sink_id);
	ks_bad_records_forget(sink_id, true);
	ks_definition_announce_change();
}

bool
ks_state_save(const KsState *state)
{
	return ks_store_update(OF_SLOT(state), KS_SET(PROGRESS(state))) > 0;
}

bool
ks_state_give_up(KsState *state)
{
	state->start_snapshot = NULL;
	state->slot_limit = InvalidXLogRecPtr;
	state->scan_at_start = true;
	ks_definition_announce_change();
	return ks_store_update(OF_SLOT(state),
						   KS_SET({"scan_at_start", ks_bool_param(true)}, PROGRESS(state))) > 0;
}

/* A NULL "problem" clears the failure. */
static void
set_failure(const KsRows *rows, const char *problem, const char *hint)
{
	KsParam now = ks_time_param(GetCurrentTimestamp());

	ks_store_update(rows,
					KS_SET({"failed_at", ks_param_or_null(now, problem == NULL)},
						   {"problem", ks_text_param(problem)}, {"hint", ks_text_param(hint)}));
}

void
ks_state_set_failure(const KsState *state, const char *problem, const char *hint)
{
	KS_ASSERT(problem != NULL);
	set_failure(OF_SLOT(state), problem, hint);
}

void
ks_state_clear_failure(const pg_uuid_t *sink_id)
{
	set_failure(
		KS_ROWS("sink_state", "sink_id = $1 AND failed_at IS NOT NULL", ks_uuid_param(sink_id)),
		NULL, NULL);
	ks_bad_records_forget(sink_id, false);
}

void
ks_state_set_superseded(const KsState *state, const char *reason)
{
	ks_store_update(OF_SLOT(state), KS_SET({"superseded", ks_text_param(reason)}));
}

void
ks_state_set_progress_problem(const KsState *state, const char *problem, const char *hint)
{
	ks_store_update(OF_SLOT(state), KS_SET({"progress_problem", ks_text_param(problem)},
										   {"progress_hint", ks_text_param(hint)}));
}

void
ks_state_set_suspended(const KsState *state, bool is_suspended)
{
	ks_store_update(OF_SLOT(state), KS_SET({"is_suspended", ks_bool_param(is_suspended)}));
	ks_definition_announce_change();
}

void
ks_state_adopt_cluster(const KsState *state)
{
	ks_store_update(
		OF_SLOT(state),
		KS_SET({"system_identifier", ks_int8_param(GetSystemIdentifier())},
			   {"timeline", ks_int8_param(GetWALInsertionTimeLine())},
			   {"slot_limit", ks_param_or_null(ks_lsn_param(InvalidXLogRecPtr), true)}));
}

bool
ks_state_any_is_suspended(void)
{
	return !ks_catalog_has_old_storage() &&
		   ks_catalog_execute("SELECT FROM kafka_sink_internal.sink_state"
							  " WHERE is_suspended AND database_oid = $1 LIMIT 1",
							  KS_PARAMS(ks_oid_param(MyDatabaseId))) > 0;
}

void
ks_state_refuse_if_suspended(const KsState *state)
{
	const KsSinkDef *sink =
		state != NULL && state->is_suspended ? ks_definition_load_part(&state->sink_id, NIL) : NULL;

	if (sink != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sink \"%s\" is suspended for pg_upgrade", sink->name),
						errdetail("Meanwhile it takes no messages, and its tables cannot change."),
						errhint(KS_SUSPENDED_HINT)));
}

void
ks_state_delete(const pg_uuid_t *sink_id)
{
	/* The state first: a worker holds that row while it writes the others. */
	static const char *const relations[] = {
		"sink_state", "table_scan", "bad_event", "dead_letter", "chosen_topic",
	};

	for (size_t i = 0; i < lengthof(relations); i++)
		ks_store_delete(OF_SINK(relations[i], sink_id));
	ks_known_topic_forget_all(sink_id);
	ks_emit_mark_forget(sink_id);
}

List *
ks_state_load_scans(const pg_uuid_t *sink_id, uint32 first_number)
{
	KsCatalog catalog;
	List *scans = NIL;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(
		"SELECT * FROM kafka_sink_internal.table_scan WHERE sink_id = $1 AND number >= $2 ORDER BY number",
		KS_PARAMS(ks_uuid_param(sink_id), ks_int8_param(first_number)));
	for (uint64 row = 0; row < rows; row++)
	{
		KsScanDef *scan = palloc(sizeof(KsScanDef));

		scan->number = DatumGetUInt32(ks_catalog_datum(row, "number"));
		scan->table = DatumGetObjectId(ks_catalog_datum(row, "source"));
		scan->leaf = DatumGetObjectId(ks_catalog_datum(row, "leaf"));
		scan->filenode = DatumGetObjectId(ks_catalog_datum(row, "filenode"));
		scan->blocks = (BlockNumber) int8_field(row, "blocks");
		scan->snapshot = (bytea *) DatumGetPointer(ks_catalog_datum(row, "snapshot"));
		scans = lappend(scans, scan);
	}
	ks_catalog_close(&catalog);
	return scans;
}

List *
ks_state_scanned_tables(const pg_uuid_t *sink_id, uint32 first_number)
{
	return ks_catalog_oids("SELECT DISTINCT source AS oid FROM kafka_sink_internal.table_scan"
						   " WHERE sink_id = $1 AND (number >= $2 OR number IS NULL)",
						   KS_PARAMS(ks_uuid_param(sink_id), ks_int8_param(first_number)));
}

void
ks_state_add_scan(const pg_uuid_t *sink_id, const KsScanDef *scan, double rows_estimated)
{
	KsParam estimate = ks_int8_param(Max(rows_estimated, 0));

	ks_store_insert(
		"table_scan",
		KS_SET({"id", ks_store_next_id("table_scan")}, {"sink_id", ks_uuid_param(sink_id)},
			   {"source", ks_oid_param(scan->table)}, {"leaf", ks_oid_param(scan->leaf)},
			   {"filenode", ks_oid_param(scan->filenode)}, {"blocks", ks_int8_param(scan->blocks)},
			   {"snapshot", ks_bytea_param(scan->snapshot)},
			   {"rows_estimated", ks_param_or_null(estimate, rows_estimated < 0)}),
		0);
}

bool
ks_state_has_unnumbered_scans(const pg_uuid_t *sink_id)
{
	return ks_catalog_execute("SELECT" UNNUMBERED " LIMIT 1", KS_PARAMS(ks_uuid_param(sink_id))) >
		   0;
}

void
ks_state_number_scans(const pg_uuid_t *sink_id, uint32 reached, uint32 forget_before)
{
	KsCatalog catalog;
	List *tables = NIL;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(
		"SELECT id, source, (row_number() OVER (ORDER BY id) + greatest($2,"
		"   (SELECT max(number) FROM kafka_sink_internal.table_scan WHERE sink_id = $1)))::int AS number" UNNUMBERED,
		KS_PARAMS(ks_uuid_param(sink_id), ks_int8_param(reached)));
	for (uint64 row = 0; row < rows; row++)
	{
		tables = lappend_oid(tables, DatumGetObjectId(ks_catalog_datum(row, "source")));
		ks_store_update(KS_ROWS("table_scan", "id = $1", ks_catalog_param(row, "id")),
						KS_SET({"number", ks_catalog_param(row, "number")}));
	}
	ks_catalog_close(&catalog);
	ks_store_delete(KS_ROWS("table_scan", "sink_id = $1 AND number < $2 AND source = ANY ($3)",
							ks_uuid_param(sink_id), ks_int8_param(forget_before),
							ks_oids_param(OIDOID, tables)));
}

void
ks_state_delete_scan(const pg_uuid_t *sink_id, uint32 number)
{
	ks_store_delete(OF_SCAN(sink_id, number));
}

void
ks_state_set_rows_scanned(const pg_uuid_t *sink_id, uint32 number, uint64 rows)
{
	ks_store_update(OF_SCAN(sink_id, number), KS_SET({"rows_read", ks_int8_param(rows)}));
}

bool
ks_state_add_chosen_topic(const pg_uuid_t *sink_id, const char *topic)
{
	return ks_store_insert(
		"chosen_topic",
		KS_SET({"sink_id", ks_uuid_param(sink_id)}, {"topic", ks_text_param(topic)}),
		KS_INSERT_IF_NEW);
}

List *
ks_state_chosen_topics(const pg_uuid_t *sink_id)
{
	KsCatalog catalog;
	List *topics = NIL;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(
		"SELECT topic FROM kafka_sink_internal.chosen_topic WHERE sink_id = $1 ORDER BY 1",
		KS_PARAMS(ks_uuid_param(sink_id)));
	for (uint64 row = 0; row < rows; row++)
		topics = lappend(topics, makeString(ks_catalog_text(row, "topic")));
	ks_catalog_close(&catalog);
	return topics;
}
