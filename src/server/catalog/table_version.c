/*
 * table_version.c
 *		Reads and writes table_version and registered_schema.
 *
 * A version is written in the transaction of the DDL that makes it, and never changes.  So it has
 * its place in the WAL among the table's rows, and decoding can tell which rows it covers.
 *
 * A worker cannot read table_version as of a change.  Only a user catalog table can be read so, and
 * dropping one breaks every logical slot that has yet to decode a change of it.  Instead a version
 * says which command of which transaction wrote it, and the worker asks whether the snapshot under
 * which it reads the system catalogs sees that command.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "server/catalog/definition_dump.h"
#include "server/catalog/state.h"
#include "server/catalog/store.h"
#include "server/catalog/table_version.h"

#define OF_TABLE " FROM kafka_sink_internal.table_version WHERE sink_id = $1 AND source = $2"
#define TABLE_PARAMS(table) ks_uuid_param(&(table)->sink_id), ks_oid_param((table)->relid)

/* In version 0.1.0 only the tuple's header says who wrote it, and that has no epoch. */
#define OLD_WRITER_QUERY \
	"SELECT version, cmin::text::int AS command_id," \
	"       greatest(next - ((next - xmin::text::bigint) & 4294967295), 0) AS full_xid" \
	"  FROM kafka_sink_internal.table_version, CAST(pg_snapshot_xmax(pg_current_snapshot())::text AS bigint) next" \
	" WHERE sink_id = $1 AND source = $2 ORDER BY version DESC"

/* A version, and who wrote it. */
typedef struct PastVersion
{
	int32 number;
	FullTransactionId xid;
	CommandId command;
} PastVersion;

/* Raise the highest field numbers of a description to those of its own fields. */
static void
count_own_numbers(KsTableDescription *description)
{
	ListCell *cell;

	foreach(cell, description->fields)
	{
		const KsDescribedField *field = lfirst(cell);
		int32 *highest = ks_description_field_is_nested(field)
							 ? &description->highest_nested_number
							 : &description->highest_column_number;

		*highest = Max(*highest, field->number);
	}
}

/* The version that this FROM clause gives, or NULL. */
static KsTableDescription *
load_version(const char *from, const KsParam *params)
{
	KsTableDescription *latest;
	KsParam fields;
	KsParam indexes;
	KsCatalog catalog;
	uint64 rows;

	ks_catalog_open(&catalog);
	if (ks_catalog_run(psprintf("SELECT *%s", from), params) == 0)
	{
		ks_catalog_close(&catalog);
		return NULL;
	}
	fields = ks_catalog_param(0, "fields");
	indexes = ks_catalog_param(0, "indexes");
	latest = palloc0(sizeof(KsTableDescription));
	latest->version = DatumGetInt32(ks_catalog_datum(0, "version"));
	latest->namespace_name = ks_catalog_text(0, "schema_name");
	latest->table = ks_catalog_text(0, "table_name");
	if (!ks_catalog_has_old_storage())
	{
		latest->highest_column_number = DatumGetInt32(ks_catalog_datum(0, "highest_column_number"));
		latest->highest_nested_number = DatumGetInt32(ks_catalog_datum(0, "highest_nested_number"));
	}

	rows =
		ks_catalog_run("SELECT * FROM jsonb_to_recordset($1)"
					   "  AS (id text, path text, name text, type text, sent_as text, comment text,"
					   "      position int, number int, nullable bool)",
					   KS_PARAMS(fields));
	for (uint64 row = 0; row < rows; row++)
	{
		KsDescribedField *field = palloc0(sizeof(KsDescribedField));

		field->id = ks_catalog_text(row, "id");
		field->path = ks_catalog_text(row, "path");
		field->name = ks_catalog_text(row, "name");
		field->type = ks_catalog_text(row, "type");
		field->sent_as = ks_catalog_text(row, "sent_as");
		field->comment = ks_catalog_text(row, "comment");
		field->position = DatumGetInt32(ks_catalog_datum(row, "position"));
		field->number = DatumGetInt32(ks_catalog_datum(row, "number"));
		field->nullable = DatumGetBool(ks_catalog_datum(row, "nullable"));
		latest->fields = lappend(latest->fields, field);
	}

	rows = ks_catalog_run("SELECT jsonb_array_elements_text($1) AS name", KS_PARAMS(indexes));
	for (uint64 row = 0; row < rows; row++)
		latest->indexes = lappend(latest->indexes, makeString(ks_catalog_text(row, "name")));
	ks_catalog_close(&catalog);
	count_own_numbers(latest);
	return latest;
}

/* NULL if the table has no version. */
static KsTableDescription *
load_latest(const KsTableDef *table)
{
	return load_version(OF_TABLE " ORDER BY version DESC LIMIT 1", KS_PARAMS(TABLE_PARAMS(table)));
}

static KsParam
jsonb_param(const char *json)
{
	return ks_param(JSONBOID, DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
}

static void
store(const KsTableDef *table, int32 version, const KsTableDescription *description,
	  const List *changes)
{
	StringInfo fields = makeStringInfo();
	StringInfo indexes = makeStringInfo();
	ListCell *cell;

	foreach(cell, description->fields)
	{
		const KsDescribedField *field = lfirst(cell);
		const char *const strings[][2] = {
			{"id", field->id},	   {"path", field->path},		{"name", field->name},
			{"type", field->type}, {"sent_as", field->sent_as}, {"comment", field->comment},
		};

		appendStringInfo(fields, "%s{\"number\":%d,\"position\":%d,\"nullable\":%s",
						 fields->len > 0 ? "," : "", field->number, field->position,
						 field->nullable ? "true" : "false");
		for (size_t i = 0; i < lengthof(strings); i++)
		{
			appendStringInfo(fields, ",\"%s\":", strings[i][0]);
			escape_json(fields, strings[i][1]);
		}
		appendStringInfoChar(fields, '}');
	}
	foreach(cell, description->indexes)
	{
		appendStringInfoString(indexes, indexes->len > 0 ? "," : "");
		escape_json(indexes, strVal(lfirst(cell)));
	}
	ks_store_insert(
		"table_version",
		KS_SET({"sink_id", ks_uuid_param(&table->sink_id)}, {"source", ks_oid_param(table->relid)},
			   {"version", ks_int4_param(version)},
			   {"effective_from", ks_time_param(GetCurrentTimestamp())},
			   {"schema_name", ks_text_param(description->namespace_name)},
			   {"table_name", ks_text_param(description->table)},
			   {"fields", jsonb_param(psprintf("[%s]", fields->data))},
			   {"indexes", jsonb_param(psprintf("[%s]", indexes->data))},
			   {"changes", jsonb_param(ks_version_diff_json(changes))},
			   {"highest_column_number", ks_int4_param(description->highest_column_number)},
			   {"highest_nested_number", ks_int4_param(description->highest_nested_number)},
			   {"full_xid", ks_int8_param(U64FromFullTransactionId(GetTopFullTransactionId()))},
			   {"command_id", ks_int4_param(GetCurrentCommandId(true))}),
		KS_INSERT_DECODED);
}

List *
ks_table_version_record(const KsTableDef *table)
{
	const KsTableDescription *latest;
	KsTableDescription *current;
	List *changes;

	/* COMMENT, CREATE INDEX and ALTER TYPE do not keep each other out. */
	ks_definition_dump_lock_table(table->relid);

	latest = load_latest(table);
	current = ks_description_read(table->relid, &table->field_numbers);
	if ((latest == NULL && current == NULL) || (changes = ks_version_diff(latest, current)) == NIL)
		return NIL;
	ks_state_refuse_if_suspended(ks_state_load(&table->sink_id));
	if (current == NULL)
	{
		store(table, latest->version + 1, latest, changes);
		return changes;
	}
	current->highest_column_number = latest ? latest->highest_column_number : 0;
	current->highest_nested_number = latest ? latest->highest_nested_number : 0;
	count_own_numbers(current);
	store(table, latest ? latest->version + 1 : 1, current, changes);

	/*
	 * The copy goes in a system catalog, which also moves the snapshot of a decoding worker past
	 * the command that stored the version.  The invalidation then has the worker look again.
	 */
	ks_definition_dump_table(&table->sink_id, table->relid);
	CacheInvalidateRelcacheByRelid(table->relid);
	CommandCounterIncrement();
	return changes;
}

void
ks_table_version_load_past(KsTableDef *table)
{
	KsCatalog catalog;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(ks_catalog_has_old_storage()
							  ? OLD_WRITER_QUERY
							  : "SELECT version, command_id, full_xid" OF_TABLE
								" ORDER BY version DESC",
						  KS_PARAMS(TABLE_PARAMS(table)));
	table->versions = NIL;
	for (uint64 row = 0; row < rows; row++)
	{
		PastVersion *version = palloc(sizeof(PastVersion));

		version->number = DatumGetInt32(ks_catalog_datum(row, "version"));
		version->xid = FullTransactionIdFromU64(DatumGetInt64(ks_catalog_datum(row, "full_xid")));
		version->command = DatumGetCommandId(ks_catalog_datum(row, "command_id"));
		table->versions = lappend(table->versions, version);
	}
	ks_catalog_close(&catalog);
}

static bool
is_among(TransactionId xid, const TransactionId *sorted, size_t count)
{
	return count > 0 && bsearch(&xid, sorted, count, sizeof(xid), xidComparator) != NULL;
}

/*
 * What HeapTupleSatisfiesHistoricMVCC() would say of a catalog row that the version's command had
 * inserted.  In such a snapshot, "subxip" is the transaction that is being decoded, and "xip" lists
 * those from "xmin" on that have changed the catalogs and committed.
 */
static bool
is_seen(const PastVersion *version, Snapshot snapshot)
{
	TransactionId xid = XidFromFullTransactionId(version->xid);
	FullTransactionId next = ReadNextFullTransactionId();
	uint32 xmin_age = XidFromFullTransactionId(next) - snapshot->xmin;

	if (U64FromFullTransactionId(next) - U64FromFullTransactionId(version->xid) > xmin_age)
		return true;
	if (is_among(xid, snapshot->subxip, snapshot->subxcnt))
		return version->command < snapshot->curcid;
	return is_among(xid, snapshot->xip, snapshot->xcnt);
}

uint32
ks_table_version_visible(const KsTableDef *table)
{
	/* Rows that commit just before create_sink() does are the sink's too, and see no version. */
	int32 number = 1;
	KsCatalog catalog;
	ListCell *cell;

	if (HistoricSnapshotActive())
	{
		foreach(cell, table->versions)
		{
			if (is_seen(lfirst(cell), GetCatalogSnapshot(InvalidOid)))
				return ((const PastVersion *) lfirst(cell))->number;
		}
		return number;
	}

	ks_catalog_open(&catalog);
	if (ks_catalog_run("SELECT version" OF_TABLE " ORDER BY version DESC LIMIT 1",
					   KS_PARAMS(TABLE_PARAMS(table))) > 0)
		number = DatumGetInt32(ks_catalog_datum(0, "version"));
	ks_catalog_close(&catalog);
	return number;
}

static Datum
column_of(Relation relation, HeapTuple tuple, const char *name)
{
	TupleDesc columns = RelationGetDescr(relation);
	bool is_null;

	return SPI_getbinval(tuple, columns, SPI_fnumber(columns, name), &is_null);
}

bool
ks_table_version_from_tuple(const pg_uuid_t *sink_id, Relation relation, HeapTuple tuple,
							KsDecodedVersion *version)
{
	Jsonb *changes;

	if (strcmp(RelationGetRelationName(relation), "table_version") != 0 ||
		memcmp(DatumGetUUIDP(column_of(relation, tuple, "sink_id")), sink_id, UUID_LEN) != 0)
		return false;
	changes = DatumGetJsonbP(column_of(relation, tuple, "changes"));
	version->relid = DatumGetObjectId(column_of(relation, tuple, "source"));
	version->number = DatumGetInt32(column_of(relation, tuple, "version"));
	version->effective_from = DatumGetTimestampTz(column_of(relation, tuple, "effective_from"));
	version->namespace_name = TextDatumGetCString(column_of(relation, tuple, "schema_name"));
	version->table = TextDatumGetCString(column_of(relation, tuple, "table_name"));
	version->changes_json = JsonbToCString(NULL, &changes->root, VARSIZE(changes));
	return true;
}

/*
 * Number the attributes of the table or of one composite type.  Those that are not in the latest
 * version count on from "highest".  A type that is used twice has the same numbers in both places,
 * so the first decides.
 */
static void
recover_relation(KsFieldNumbers *field_numbers, Oid relation, int32 highest,
				 const KsTableDescription *latest, const KsTableDescription *current)
{
	AttrNumber last = 0;
	int cursor = 0;
	ListCell *cell;

	foreach(cell, current->fields)
	{
		const KsDescribedField *field = lfirst(cell);
		const KsDescribedField *former;

		if (field->relation != relation || field->attnum <= last)
			continue;
		former = ks_description_find_path(latest, field->path, &cursor);
		ks_field_numbers_set(field_numbers, relation, field->attnum,
							 former ? former->number : ++highest);
		last = field->attnum;
	}
	ks_field_numbers_set(field_numbers, relation, (AttrNumber) (last + 1), highest + 1);
}

static KsFieldNumbers
recover_numbers(Oid relid, const KsTableDescription *latest)
{
	KsFieldNumbers field_numbers = {NIL};
	const KsTableDescription *current = ks_description_read(relid, &field_numbers);
	List *composites = NIL;
	ListCell *cell;

	if (latest == NULL || current == NULL)
		return field_numbers;
	recover_relation(&field_numbers, relid, latest->highest_column_number, latest, current);

	foreach(cell, current->fields)
	{
		const KsDescribedField *field = lfirst(cell);

		if (field->relation != relid)
			composites = list_append_unique_oid(composites, field->relation);
	}
	foreach(cell, composites)
		recover_relation(&field_numbers, lfirst_oid(cell), latest->highest_nested_number, latest,
						 current);
	return field_numbers;
}

bool
ks_table_version_has_other_id(const pg_uuid_t *sink_id, const KsRegistered *registered)
{
	return registered->registry_id != 0 &&
		   ks_catalog_execute(
			   "SELECT WHERE $5 <> (SELECT registry_id FROM kafka_sink_internal.registered_schema"
			   "   WHERE sink_id = $1 AND source = $2 AND version <= $3 AND is_key = $4"
			   "     AND registry_id IS NOT NULL ORDER BY version DESC LIMIT 1)",
			   KS_PARAMS(ks_uuid_param(sink_id), ks_oid_param(registered->table_oid),
						 ks_int4_param(registered->version), ks_bool_param(registered->is_key),
						 ks_int4_param(registered->registry_id))) > 0;
}

KsFieldNumbers
ks_table_version_recover_numbers(const KsTableDef *table)
{
	return recover_numbers(table->relid, load_latest(table));
}

KsFieldNumbers
ks_table_version_take_numbers(Oid relid, KsParam versions)
{
	return recover_numbers(relid,
						   load_version(" FROM jsonb_populate_recordset("
										"NULL::kafka_sink_internal.table_version, $1) LIMIT 1",
										KS_PARAMS(versions)));
}

void
ks_table_version_set_registered(const pg_uuid_t *sink_id, const KsRegistered *registered)
{
	KsParam id =
		ks_param_or_null(ks_int4_param(registered->registry_id), registered->registry_id == 0);
	const KsParam *params =
		KS_PARAMS(ks_uuid_param(sink_id), ks_oid_param(registered->table_oid),
				  ks_int4_param(registered->version), ks_bool_param(registered->is_key),
				  ks_utf8_param(registered->subject), id, ks_utf8_param(registered->definition));

	ks_store_delete(
		&(KsRows){"registered_schema",
				  "sink_id = $1 AND source = $2 AND version = $3 AND is_key = $4"
				  " AND (subject, registry_id, definition) IS DISTINCT FROM ($5, $6, $7)",
				  params, false});
	ks_store_insert_query("registered_schema",
						  "SELECT sink_id, source, version, $4 AS is_key, $5 AS subject,"
						  "       $6 AS registry_id, $7 AS definition" OF_TABLE " AND version = $3",
						  params, KS_INSERT_IF_NEW);
}
