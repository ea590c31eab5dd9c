/*
 * dead_letter.c
 *		Reads and writes dead_letter.
 *
 * Each byte is copied several times on its way into a row, so the contents of a large dead letter
 * follow by themselves, a column at a time.
 *
 * When the worker cleans up, it passes over locked rows, since drop_sink() holds those while it
 * waits for the worker.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/base/unix_time.h"
#include "server/base/text.h"
#include "server/catalog/dead_letter.h"
#include "server/catalog/store.h"

#define CHOSEN(status) \
	"sink_id = $1 AND status = '" status "' AND ($2 IS NULL OR error_type = $2)" \
	" AND failed_at >= $3 AND failed_at < $4"
#define CHOICE_PARAMS(choice) \
	ks_uuid_param(&(choice)->sink_id), ks_text_param((choice)->error_type), \
		ks_time_param((choice)->since), ks_time_param((choice)->until)

/* So many are taken at a time, and no more once they hold so much. */
#define TAKE_ROWS "1000"
#define TAKE_BYTES "16000000"

/* The rows of a query on dead_letter, in order, until they hold TAKE_BYTES. */
#define WITHIN_TAKE_BYTES(query) \
	"SELECT * FROM (SELECT *," \
	"   sum(coalesce(octet_length(value), 0) + coalesce(octet_length(new_row), 0)::bigint)" \
	"     OVER (ORDER BY id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS before" \
	"   FROM (" query ") chosen) sized" \
	" WHERE coalesce(before, 0) < " TAKE_BYTES " ORDER BY id"

#define WAITING "sink_id = $1 AND source = $2 AND status = 'waiting'"

/* From this size on, a dead letter's value and rows are stored one by one. */
#define LARGE_BYTES ((size_t) 1 << 20)

#define HAS_CONTENTS "num_nonnulls(value, headers, new_row, old_row) > 0"
#define NO_CONTENTS \
	{"value", ks_bytea_param(NULL)}, {"headers", ks_bytea_param(NULL)}, \
		{"new_row", ks_bytea_param(NULL)}, \
	{ \
		"old_row", ks_bytea_param(NULL) \
	}

/* For each step of a clean-up. */
#define CLEAN_UP_ROWS "5000"

/* As long as the default retention of "dlq.topic". */
#define KEEP_EMPTY_FOR "30 days"

static KsParam
bytes_param(KsBytes bytes)
{
	return ks_bytea_param(ks_bytes_bytea(bytes));
}

/* False if it was stored before.  It then stays as it is, and may have been discarded since. */
static bool
insert(const KsState *state, KsParam id, const KsDeadLetter *dead_letter)
{
	Oid table = dead_letter->table_oid;
	bool waits = dead_letter->error_type == KS_TABLE_STOPPED;

	return ks_store_insert(
		"dead_letter",
		KS_SET({"id", id}, {"sink_id", ks_uuid_param(&state->sink_id)},
			   {"slot_name", ks_text_param(state->slot_name)},
			   {"event_id", ks_utf8_param(dead_letter->event_id)},
			   {"source", ks_param_or_null(ks_oid_param(table), !OidIsValid(table))},
			   {"operation", ks_int4_param(dead_letter->operation)},
			   {"topic", ks_utf8_param(dead_letter->topic)},
			   {"is_compacted", ks_bool_param(dead_letter->is_compacted)},
			   {"key", bytes_param(dead_letter->key)}, {"value", bytes_param(dead_letter->value)},
			   {"headers", bytes_param(dead_letter->headers)},
			   {"new_row", bytes_param(dead_letter->row)},
			   {"old_row", bytes_param(dead_letter->old_row)},
			   {"error_type", ks_text_param(waits ? "TABLE_STOPPED"
												  : ks_error_type_names[dead_letter->error_type])},
			   {"error", ks_utf8_param(dead_letter->error)}, {"retry_count", ks_int4_param(0)},
			   {"failed_at", ks_time_param(ks_from_unix_us(dead_letter->failed_us))},
			   {"status", ks_text_param(waits ? "waiting" : "open")}),
		KS_INSERT_IF_NEW);
}

static void
fill_column(KsParam id, const char *column, KsBytes bytes)
{
	bytea *value = ks_bytes_bytea(bytes);

	if (value == NULL)
		return;
	ks_store_update(KS_ROWS("dead_letter", "id = $1", id), KS_SET({column, ks_bytea_param(value)}));
	pfree(value);
}

static void
add(const KsState *state, const KsDeadLetter *dead_letter)
{
	bool is_large =
		dead_letter->value.length + dead_letter->row.length + dead_letter->old_row.length >=
		LARGE_BYTES;
	KsParam id = ks_store_next_id("dead_letter");
	KsDeadLetter first_part = *dead_letter;

	if (is_large)
		first_part.value = first_part.row = first_part.old_row = (KsBytes){0};
	if (!insert(state, id, &first_part) || !is_large)
		return;
	fill_column(id, "value", dead_letter->value);
	fill_column(id, "new_row", dead_letter->row);
	fill_column(id, "old_row", dead_letter->old_row);
}

/* For a replay that failed.  The count of retries makes it harmless to store that twice. */
static void
reopen(const KsState *state, const KsDeadLetter *dead_letter)
{
	KsParam retry_count = ks_int4_param(dead_letter->replay.retry_count);

	ks_store_update(
		KS_ROWS("dead_letter", "sink_id = $1 AND id = $2 AND retry_count < $3",
				ks_uuid_param(&state->sink_id), ks_int8_param(dead_letter->replay.dead_letter_id),
				retry_count),
		KS_SET({"status", ks_text_param("open")}, {"retry_count", retry_count},
			   {"error_type", ks_text_param(ks_error_type_names[dead_letter->error_type])},
			   {"error", ks_utf8_param(dead_letter->error)}));
}

void
ks_dead_letters_store(const KsState *state, const List *dead_letters)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "kafka_sink dead letter",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ListCell *cell;

	foreach(cell, dead_letters)
	{
		KsDeadLetter *dead_letter = lfirst(cell);

		/* A file that an earlier version left may hold dead letters that were not cut. */
		ks_dead_letter_cut_to_fit(dead_letter);
		if (dead_letter->replay.dead_letter_id != 0)
			reopen(state, dead_letter);
		else
			add(state, dead_letter);
		MemoryContextReset(context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static KsBytes
read_bytes(uint64 row, const char *column)
{
	Datum value = ks_catalog_datum(row, column);

	return ks_bytea_bytes(value != (Datum) 0 ? DatumGetByteaPP(value) : NULL);
}

static KsDeadLetter *
read_dead_letter(uint64 row)
{
	KsDeadLetter *dead_letter = palloc0(sizeof(KsDeadLetter));

	dead_letter->table_oid = DatumGetObjectId(ks_catalog_datum(row, "source"));
	dead_letter->operation = DatumGetInt32(ks_catalog_datum(row, "operation"));
	dead_letter->topic = ks_catalog_text(row, "topic");
	dead_letter->is_compacted = DatumGetBool(ks_catalog_datum(row, "is_compacted"));
	dead_letter->key = read_bytes(row, "key");
	dead_letter->value = read_bytes(row, "value");
	dead_letter->headers = read_bytes(row, "headers");
	dead_letter->row = read_bytes(row, "new_row");
	dead_letter->old_row = read_bytes(row, "old_row");
	dead_letter->replay.dead_letter_id = DatumGetInt64(ks_catalog_datum(row, "id"));
	dead_letter->replay.retry_count = DatumGetInt32(ks_catalog_datum(row, "retry_count")) + 1;
	dead_letter->replay.first_failed_us =
		ks_to_unix_us(DatumGetTimestampTz(ks_catalog_datum(row, "failed_at")));
	return dead_letter;
}

/* Lock the next open ones, and set *locked to their ctids.  False if there are none. */
static bool
lock_next(const KsDeadLetterChoice *choice, uint64 after, KsParam *locked)
{
	KsParam last = ks_int8_param(after);
	KsParam previous;

	/* Another transaction may close all of them while we wait. */
	do
	{
		previous = last;
		ks_catalog_run("SELECT max(id) AS last FROM (SELECT id FROM kafka_sink_internal.dead_letter"
					   " WHERE " CHOSEN("open") " AND id > $5 ORDER BY id LIMIT " TAKE_ROWS
												") next",
					   KS_PARAMS(CHOICE_PARAMS(choice), previous));
		if ((last = ks_catalog_param(0, "last")).is_null)
			return false;
	} while (ks_store_lock(KS_ROWS("dead_letter", CHOSEN("open") " AND id > $5 AND id <= $6",
								   CHOICE_PARAMS(choice), previous, last),
						   LockTupleExclusive, locked) == 0);
	return true;
}

List *
ks_dead_letters_take(const KsDeadLetterChoice *choice, uint64 after)
{
	List *dead_letters = NIL;
	KsCatalog catalog;
	KsParam locked;
	uint64 rows = 0;

	ks_catalog_open(&catalog);
	if (lock_next(choice, after, &locked))
		rows = ks_catalog_run(
			WITHIN_TAKE_BYTES(
				"SELECT * FROM kafka_sink_internal.dead_letter WHERE ctid = ANY ($1)"),
			KS_PARAMS(locked));
	for (uint64 row = 0; row < rows; row++)
		dead_letters = lappend(dead_letters, read_dead_letter(row));
	ks_catalog_close(&catalog);
	return dead_letters;
}

void
ks_dead_letters_set_status(const List *dead_letters, const char *status)
{
	ArrayBuildState *ids = initArrayResult(INT8OID, CurrentMemoryContext, false);
	ListCell *cell;

	if (dead_letters == NIL)
		return;
	foreach(cell, dead_letters)
		accumArrayResult(ids, Int64GetDatum(((KsDeadLetter *) lfirst(cell))->replay.dead_letter_id),
						 false, INT8OID, CurrentMemoryContext);
	ks_store_update(KS_ROWS("dead_letter", "id = ANY ($1)",
							ks_param(INT8ARRAYOID, makeArrayResult(ids, CurrentMemoryContext))),
					KS_SET({"status", ks_text_param(status)}));
}

List *
ks_dead_letters_tables(const KsDeadLetterChoice *choice)
{
	return ks_catalog_oids("SELECT DISTINCT source::oid AS oid FROM kafka_sink_internal.dead_letter"
						   " WHERE source IS NOT NULL AND " CHOSEN("open"),
						   KS_PARAMS(CHOICE_PARAMS(choice)));
}

uint64
ks_dead_letters_latest(const pg_uuid_t *sink_id, Oid relid)
{
	KsCatalog catalog;
	uint64 id;

	ks_catalog_open(&catalog);
	(void) ks_catalog_run("SELECT coalesce(max(id), 0) AS id FROM kafka_sink_internal.dead_letter"
						  " WHERE sink_id = $1 AND source = $2 AND status = 'open'",
						  KS_PARAMS(ks_uuid_param(sink_id), ks_oid_param(relid)));
	id = DatumGetInt64(ks_catalog_datum(0, "id"));
	ks_catalog_close(&catalog);
	return id;
}

void
ks_dead_letters_supersede(const pg_uuid_t *sink_id, Oid relid, uint64 latest)
{
	ks_store_update(
		KS_UNLOCKED_ROWS("dead_letter",
						 "sink_id = $1 AND source = $2 AND status = 'open' AND id <= $3",
						 ks_uuid_param(sink_id), ks_oid_param(relid), ks_int8_param(latest)),
		KS_SET({"status", ks_text_param("superseded")}));
}

uint64
ks_dead_letters_discard(const KsDeadLetterChoice *choice)
{
	return ks_store_update(KS_ROWS("dead_letter", CHOSEN("open"), CHOICE_PARAMS(choice)),
						   KS_SET(NO_CONTENTS, {"status", ks_text_param("discarded")}));
}

bool
ks_dead_letters_find_replayed(const pg_uuid_t *sink_id, KsReplayedDeadLetters *found)
{
	KsCatalog catalog;

	ks_catalog_open(&catalog);
	(void) ks_catalog_run("SELECT array_agg(id) AS ids, array_agg(retry_count) AS retry_counts"
						  "  FROM (SELECT id, retry_count FROM kafka_sink_internal.dead_letter"
						  "         WHERE sink_id = $1 AND status = 'replayed' AND " HAS_CONTENTS
						  "         LIMIT " CLEAN_UP_ROWS ") chosen",
						  KS_PARAMS(ks_uuid_param(sink_id)));
	*found =
		(KsReplayedDeadLetters){ks_catalog_datum(0, "ids"), ks_catalog_datum(0, "retry_counts")};
	ks_catalog_close(&catalog);
	return found->ids != (Datum) 0;
}

/* A dead letter that failed again, and was replayed once more, has another count of retries. */
bool
ks_dead_letters_free_replayed(const KsReplayedDeadLetters *found)
{
	return ks_store_update(
			   KS_UNLOCKED_ROWS(
				   "dead_letter",
				   "(id, retry_count) IN (SELECT * FROM unnest($1, $2)) AND status = 'replayed'",
				   ks_param(INT8ARRAYOID, found->ids), ks_param(INT4ARRAYOID, found->retry_counts)),
			   KS_SET(NO_CONTENTS)) > 0;
}

void
ks_dead_letters_free_superseded(const KsDeadLetterChoice *choice)
{
	ks_store_update(
		KS_ROWS("dead_letter", CHOSEN("superseded") " AND " HAS_CONTENTS, CHOICE_PARAMS(choice)),
		KS_SET(NO_CONTENTS));
}

void
ks_dead_letters_expire(const pg_uuid_t *sink_id)
{
	ks_store_delete(
		KS_UNLOCKED_ROWS("dead_letter",
						 "id IN (SELECT id FROM kafka_sink_internal.dead_letter"
						 "   WHERE sink_id = $1 AND status <> 'open' AND NOT " HAS_CONTENTS
						 "     AND failed_at < now() - interval '" KEEP_EMPTY_FOR "'"
						 "   LIMIT " CLEAN_UP_ROWS ")",
						 ks_uuid_param(sink_id)));
}

List *
ks_dead_letters_waiting_tables(const pg_uuid_t *sink_id, Oid relid)
{
	return ks_catalog_oids("SELECT DISTINCT source::oid AS oid FROM kafka_sink_internal.dead_letter"
						   " WHERE sink_id = $1 AND $2 IN (source, 0) AND status = 'waiting'",
						   KS_PARAMS(ks_uuid_param(sink_id), ks_oid_param(relid)));
}

/*
 * An event id begins with its commit LSN.  A worker that has gone back meets later changes again.
 */
List *
ks_dead_letters_next_waiting(const KsState *state, Oid relid, uint64 after, XLogRecPtr before,
							 uint32 limit)
{
	List *waiting = NIL;
	KsCatalog catalog;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(
		WITHIN_TAKE_BYTES("SELECT * FROM kafka_sink_internal.dead_letter WHERE " WAITING
						  " AND id > $3 AND (slot_name <> $4 OR operation = $5"
						  "   OR upper(event_id COLLATE \"C\") < $6)"
						  " ORDER BY id LIMIT least($7, " TAKE_ROWS ")"),
		KS_PARAMS(ks_uuid_param(&state->sink_id), ks_oid_param(relid), ks_int8_param(after),
				  ks_text_param(state->slot_name), ks_int4_param(KS_OP_READ),
				  ks_text_param(psprintf("%08X%08X", LSN_FORMAT_ARGS(before))),
				  ks_int4_param(limit)));
	for (uint64 row = 0; row < rows; row++)
		waiting = lappend(waiting, read_dead_letter(row));
	ks_catalog_close(&catalog);
	return waiting;
}

void
ks_dead_letters_replace_rows(const KsDeadLetter *waiting, KsBytes row, KsBytes old_row)
{
	KsParam id = ks_int8_param(waiting->replay.dead_letter_id);

	fill_column(id, "new_row", row);
	fill_column(id, "old_row", old_row);
}

void
ks_dead_letters_open_waiting(const KsDeadLetter *waiting, const char *error)
{
	ks_store_update(
		KS_ROWS("dead_letter", "id = $1", ks_int8_param(waiting->replay.dead_letter_id)),
		KS_SET({"status", ks_text_param("open")}, {"headers", ks_bytea_param(NULL)},
			   {"error_type", ks_text_param(ks_error_type_names[KS_SCHEMA_MISMATCH])},
			   {"error", ks_text_param(error)}));
}

void
ks_dead_letters_delete_waiting(const pg_uuid_t *sink_id, Oid relid, uint64 first, uint64 last)
{
	ks_store_delete(KS_ROWS("dead_letter", WAITING " AND id BETWEEN $3 AND $4",
							ks_uuid_param(sink_id), ks_oid_param(relid), ks_int8_param(first),
							ks_int8_param(last)));
}

bool
ks_dead_letters_import(const pg_uuid_t *sink_id, KsParam archived)
{
	if (ks_catalog_execute(
			"SELECT FROM (SELECT ($1).*) archived"
			" WHERE (slot_name, event_id, operation, topic, is_compacted, error_type,"
			"        error, retry_count, failed_at) IS NOT NULL"
			"   AND status IN ('open', 'replayed', 'superseded', 'discarded')",
			KS_PARAMS(archived)) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("dead letter is incomplete"),
				 errhint("Insert whole rows that were read from kafka_sink.dead_letter_archive.")));
	return ks_store_insert_query(
			   "dead_letter",
			   "SELECT $3 AS id, $1 AS sink_id, slot_name, event_id, source::regclass, operation,"
			   "       topic, is_compacted, key, value, headers, new_row, old_row, error_type,"
			   "       error, retry_count, failed_at, status"
			   "  FROM (SELECT ($2).*) archived",
			   KS_PARAMS(ks_uuid_param(sink_id), archived, ks_store_next_id("dead_letter")),
			   KS_INSERT_IF_NEW) > 0;
}
