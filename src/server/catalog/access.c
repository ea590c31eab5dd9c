/*
 * access.c
 *		SPI as the owner of the extension's storage.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/pg_lsn.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "server/base/installation.h"
#include "server/base/server_error.h"
#include "server/base/text.h"
#include "server/catalog/access.h"

#define MAX_PARAMS 24
#define ROWS_PER_FETCH 1000

/* A statement and its parameters, as SPI takes them. */
typedef struct Statement
{
	const char *sql;
	int count;
	Oid types[MAX_PARAMS];
	Datum values[MAX_PARAMS];
	char nulls[MAX_PARAMS];
} Statement;

/* KS_STORAGE_SCHEMA, once the storage is known to be there.  This spares emit() three lookups. */
static Oid storage_schema;

KsParam
ks_text_param(const char *text)
{
	return (KsParam){TEXTOID, text ? CStringGetTextDatum(text) : (Datum) 0, text == NULL};
}

KsParam
ks_utf8_param(const char *utf8)
{
	return ks_text_param(ks_string_from_utf8(utf8));
}

KsParam
ks_oids_param(Oid element_type, const List *oids)
{
	Datum *elements = palloc(list_length(oids) * sizeof(Datum));

	for (int i = 0; i < list_length(oids); i++)
		elements[i] = ObjectIdGetDatum(list_nth_oid(oids, i));
	return ks_param(get_array_type(element_type),
					PointerGetDatum(construct_array(elements, list_length(oids), element_type,
													sizeof(Oid), true, TYPALIGN_INT)));
}

KsParam
ks_names_param(const KsNameList *names)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	for (int i = 0; i < names->count; i++)
		accumArrayResult(array, ks_utf8_param(names->names[i]).value, false, TEXTOID,
						 CurrentMemoryContext);
	return ks_param(TEXTARRAYOID, makeArrayResult(array, CurrentMemoryContext));
}

KsParam
ks_lsns_param(const XLogRecPtr *lsns, int count)
{
	ArrayBuildState *array = initArrayResult(PG_LSNOID, CurrentMemoryContext, false);

	for (int i = 0; i < count; i++)
		accumArrayResult(array, LSNGetDatum(lsns[i]), false, PG_LSNOID, CurrentMemoryContext);
	return ks_param(PG_LSNARRAYOID, makeArrayResult(array, CurrentMemoryContext));
}

KsParam
ks_bytea_param(const bytea *value)
{
	return (KsParam){BYTEAOID, PointerGetDatum(value), value == NULL};
}

bool
ks_catalog_exists(void)
{
	return OidIsValid(get_extension_oid("kafka_sink", true));
}

bool
ks_catalog_owns(Oid relid)
{
	Oid extension = getExtensionOfObject(RelationRelationId, relid);

	return OidIsValid(extension) && extension == get_extension_oid("kafka_sink", true);
}

bool
ks_catalog_is_for_worker(const FormData_pg_class *form)
{
	static Oid latest_owned;
	const char *name = NameStr(form->relname);
	Oid relid = form->oid;

	if ((strcmp(name, "parcel") != 0 && strcmp(name, "table_version") != 0) ||
		(relid != latest_owned && !ks_catalog_owns(relid)))
		return false;
	latest_owned = relid;
	return true;
}

/*
 * InvalidOid after the update.  On a subscriber, that leaves an unlogged table of this name, and a
 * role that may create in our schema can make a logged one.
 */
static Oid
old_definition_table(void)
{
	Oid relid = get_relname_relid("sink_definition", get_namespace_oid("kafka_sink", false));

	if (!OidIsValid(relid) || get_rel_persistence(relid) != RELPERSISTENCE_PERMANENT ||
		!ks_catalog_owns(relid))
		return InvalidOid;
	return relid;
}

static void
forget_storage_schema(Datum arg, int cache_id, uint32 hash)
{
	storage_schema = InvalidOid;
}

/* The lock keeps the update out, but we may have waited for it. */
bool
ks_catalog_has_old_storage(void)
{
	Oid relid = OidIsValid(storage_schema) ? InvalidOid : old_definition_table();

	if (!OidIsValid(relid))
		return false;
	LockRelationOid(relid, AccessShareLock);
	return OidIsValid(old_definition_table());
}

/* Not whichever schema exists: before the update, any role may have made one of the newer name. */
static Oid
find_storage_schema(void)
{
	static bool is_watching;

	if (ks_catalog_has_old_storage())
		return get_namespace_oid("kafka_sink", false);
	if (!is_watching)
		CacheRegisterSyscacheCallback(NAMESPACEOID, forget_storage_schema, (Datum) 0);
	is_watching = true;
	if (!OidIsValid(storage_schema))
		storage_schema = get_namespace_oid(KS_STORAGE_SCHEMA, false);
	return storage_schema;
}

Oid
ks_catalog_relid(const char *name)
{
	Oid relid = get_relname_relid(name, find_storage_schema());

	if (!OidIsValid(relid))
		elog(ERROR, "relation %s of kafka_sink is missing", name);
	return relid;
}

KsError *
ks_catalog_check_version(void)
{
	Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool is_null;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("kafka_sink"));
	scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
		version = TextDatumGetCString(heap_getattr(tuple, Anum_pg_extension_extversion,
												   RelationGetDescr(extensions), &is_null));
	systable_endscan(scan);
	table_close(extensions, AccessShareLock);

	if (version == NULL || strcmp(version, KS_VERSION) == 0)
		return NULL;
	return ks_error_make(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "extension",
						 psprintf("extension kafka_sink is at version %s in this database, and its "
								  "library at %s",
								  version, KS_VERSION),
						 NULL, "ALTER EXTENSION kafka_sink UPDATE;");
}

KsError *
ks_catalog_check_restart(void)
{
	ConfigVariable *first = NULL;
	ConfigVariable *last = NULL;
	char *path = ks_installation_control_file();
	FILE *file;

	/* Not pg_available_extensions, which reads every extension's file and fails if one is bad. */
	if (path == NULL || (file = AllocateFile(path, "r")) == NULL)
		return NULL;
	(void) ParseConfigFp(file, path, 0, DEBUG1, &first, &last);
	FreeFile(file);

	for (const ConfigVariable *item = first; item != NULL; item = item->next)
	{
		int order =
			strcmp(item->name, "default_version") == 0 ? strverscmp(item->value, KS_VERSION) : 0;

		if (order < 0)
			return ks_error_make(
				ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "extension",
				psprintf("\"%s\" is of kafka_sink %s, and \"%s\" of %s", path, item->value,
						 ks_installation_library(), KS_VERSION),
				NULL, "Remove the files of the earlier version, and install kafka_sink again.");
		if (order > 0)
			return ks_error_make(
				ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "extension",
				psprintf("kafka_sink %s is installed, and the server still runs %s", item->value,
						 KS_VERSION),
				NULL, "Restart the server, then run ALTER EXTENSION kafka_sink UPDATE;");
	}
	return NULL;
}

void
ks_catalog_open(KsCatalog *catalog)
{
	MemoryContext caller = CurrentMemoryContext;
	HeapTuple tuple;

	KS_ASSERT(IsTransactionState() && !HistoricSnapshotActive());
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(ks_catalog_relid("sink_definition")));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation sink_definition");
	catalog->saved_user = ks_user_become(((Form_pg_class) GETSTRUCT(tuple))->relowner, 0);
	ReleaseSysCache(tuple);
	catalog->guc_nest_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
	MemoryContextSwitchTo(caller);
}

void
ks_catalog_close(KsCatalog *catalog)
{
	MemoryContext caller = CurrentMemoryContext;

	SPI_finish();
	MemoryContextSwitchTo(caller);
	AtEOXact_GUC(false, catalog->guc_nest_level);
	ks_user_restore(catalog->saved_user);
}

static Statement
statement_of(const char *sql, const KsParam *params)
{
	Statement statement = {.sql = sql};

	KS_ASSERT(InSecurityRestrictedOperation());
	for (; params != NULL && OidIsValid(params->type); params++)
	{
		if (statement.count == MAX_PARAMS)
			elog(ERROR, "too many parameters for \"%s\"", sql);
		statement.types[statement.count] = params->type;
		statement.values[statement.count] = params->value;
		statement.nulls[statement.count++] = params->is_null ? 'n' : ' ';
	}
	if (ks_catalog_has_old_storage())
		statement.sql = TextDatumGetCString(DirectFunctionCall3Coll(
			replace_text, C_COLLATION_OID, CStringGetTextDatum(sql),
			CStringGetTextDatum(KS_STORAGE_SCHEMA "."), CStringGetTextDatum("kafka_sink.")));
	return statement;
}

uint64
ks_catalog_run(const char *sql, const KsParam *params)
{
	MemoryContext caller = CurrentMemoryContext;
	Statement statement = statement_of(sql, params);
	SPIPlanPtr plan = SPI_prepare(statement.sql, statement.count, statement.types);
	int result = plan == NULL
					 ? SPI_result
					 : SPI_execute_snapshot(plan, statement.values, statement.nulls,
											GetLatestSnapshot(), InvalidSnapshot, false, true, 0);

	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
	SPI_freeplan(plan);
	MemoryContextSwitchTo(caller);
	return SPI_processed;
}

void
ks_catalog_visit(const char *sql, const KsParam *params, KsRowVisitor visit, void *context)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext row_context =
		AllocSetContextCreate(caller, "kafka_sink stored row", ALLOCSET_DEFAULT_SIZES);
	Statement statement = statement_of(sql, params);
	Portal cursor;
	uint64 count;

	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	cursor = SPI_cursor_open_with_args(NULL, statement.sql, statement.count, statement.types,
									   statement.values, statement.nulls, true, 0);
	do
	{
		SPITupleTable *rows;

		SPI_cursor_fetch(cursor, true, ROWS_PER_FETCH);
		rows = SPI_tuptable;
		count = SPI_processed;
		MemoryContextSwitchTo(row_context);
		for (uint64 row = 0; row < count; row++)
		{
			CHECK_FOR_INTERRUPTS();
			visit(rows->vals[row], rows->tupdesc, context);
			MemoryContextReset(row_context);
		}
		SPI_freetuptable(rows);
	} while (count == ROWS_PER_FETCH);
	SPI_cursor_close(cursor);
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(row_context);
}

uint64
ks_catalog_execute(const char *sql, const KsParam *params)
{
	KsCatalog catalog;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(sql, params);
	ks_catalog_close(&catalog);
	return rows;
}

List *
ks_catalog_oids(const char *sql, const KsParam *params)
{
	KsCatalog catalog;
	List *oids = NIL;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(sql, params);
	for (uint64 row = 0; row < rows; row++)
		oids = lappend_oid(oids, DatumGetObjectId(ks_catalog_datum(row, "oid")));
	ks_catalog_close(&catalog);
	return oids;
}

KsParam
ks_catalog_param(uint64 row, const char *column)
{
	TupleDesc desc = SPI_tuptable->tupdesc;
	int number = SPI_fnumber(desc, column);
	Form_pg_attribute attribute;
	bool is_null;
	Datum value;

	if (number <= 0)
		elog(ERROR, "result has no column \"%s\"", column);
	attribute = TupleDescAttr(desc, number - 1);
	value = SPI_getbinval(SPI_tuptable->vals[row], desc, number, &is_null);
	if (is_null)
		value = (Datum) 0;
	else if (attribute->attlen == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	else
		value = datumCopy(value, attribute->attbyval, attribute->attlen);
	return (KsParam){attribute->atttypid, value, is_null};
}

Datum
ks_catalog_datum(uint64 row, const char *column)
{
	return ks_catalog_param(row, column).value;
}

char *
ks_catalog_text(uint64 row, const char *column)
{
	Datum value = ks_catalog_datum(row, column);

	return value ? TextDatumGetCString(value) : NULL;
}

Datum *
ks_catalog_elements(Datum value, int *count)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	Datum *elements;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &elements, NULL,
					  count);
	return elements;
}

Datum *
ks_catalog_array(uint64 row, const char *column, int *count)
{
	return ks_catalog_elements(ks_catalog_datum(row, column), count);
}

KsNameList
ks_catalog_names(uint64 row, const char *column)
{
	int count;
	Datum *elements = ks_catalog_array(row, column, &count);
	KsNameList names = {0};

	for (int i = 0; i < count; i++)
		ks_name_list_add(&names, ks_to_utf8(TextDatumGetCString(elements[i])));
	return names;
}

XLogRecPtr *
ks_catalog_lsns(uint64 row, const char *column, int *count)
{
	Datum *elements = ks_catalog_array(row, column, count);
	XLogRecPtr *lsns = palloc(*count * sizeof(XLogRecPtr));

	for (int i = 0; i < *count; i++)
		lsns[i] = DatumGetLSN(elements[i]);
	return lsns;
}
