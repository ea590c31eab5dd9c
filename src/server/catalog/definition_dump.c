/*
 * definition_dump.c
 *		Makes the options of definition servers from the stored relations.
 *
 * The names and values of those options are a stored format: dumps hold them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_server.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/definition_dump.h"
#include "server/catalog/definition_server.h"
#include "server/catalog/store.h"

/* A query of the array "options", with an element for each column of "query" that is not null. */
#define AS_OPTIONS(query) \
	"SELECT ARRAY(SELECT key || '=' || value FROM json_each_text(to_json(copied))" \
	"              WHERE value IS NOT NULL) AS options FROM (" query ") copied"

/* The chosen topics tell a restored sink where its original writes.  A few are enough for that. */
#define SINK_QUERY \
	"SELECT id, name, options ->> 'server' AS connection, options, schemas::text, patterns," \
	"       left_out::text, paused, lc_monetary, only_by_default, created_at," \
	"       nullif(ARRAY(SELECT topic FROM kafka_sink_internal.chosen_topic WHERE sink_id = $1" \
	"                     ORDER BY topic COLLATE \"C\" LIMIT 100), '{}')::text AS chosen_topics" \
	"  FROM kafka_sink_internal.sink_definition WHERE id = $1"

/* Each new version rewrites the copy of those before it, so there is a limit. */
#define VERSIONS_QUERY \
	"SELECT version, effective_from, schema_name, table_name, fields, indexes, changes," \
	"       highest_column_number, highest_nested_number," \
	"       ARRAY(SELECT to_jsonb(r) - '{sink_id, source}'::text[]" \
	"               FROM kafka_sink_internal.registered_schema r" \
	"              WHERE sink_id = $1 AND source = $2 AND r.version = v.version) AS registered" \
	"  FROM kafka_sink_internal.table_version v WHERE sink_id = $1 AND source = $2" \
	" ORDER BY version DESC LIMIT 100"

/* What the copies of a table and of a vacancy have in common. */
#define PLACE_COLUMNS \
	"topic, options, first_schema, first_name, names::text, default_key::text, column_names::text," \
	" former_names::text, former_columns::text, inherited_exclusions::text, versions"

#define VACANCY "sink_id = $1 AND until IS NULL AND names @> ARRAY[$2]"
#define VACANCY_QUERY \
	"SELECT sink_id AS sink, true AS vacant, is_named, " PLACE_COLUMNS \
	"  FROM kafka_sink_internal.former_definition WHERE " VACANCY

/* A table that is being added has no version yet, and is copied when it gets one. */
#define TABLE_QUERY \
	"SELECT s.id AS sink, $3 AS schema, $4 AS table," \
	"       nullif($2 = ANY (s.excluded), false) AS excluded," \
	"       nullif($2 = s.created_table, false) AS created, t.*" \
	"  FROM kafka_sink_internal.sink_definition s LEFT JOIN" \
	"       (SELECT " PLACE_COLUMNS ", is_stopped AND cardinality(turns) % 2 = 1 AS waits" \
	"          FROM kafka_sink_internal.table_definition," \
	"               (SELECT jsonb_agg(v) AS versions FROM (" VERSIONS_QUERY ") v) latest" \
	"         WHERE sink_id = $1 AND source = $2 AND NOT dropped AND versions IS NOT NULL) t" \
	"       ON true" \
	" WHERE s.id = $1 AND (t.topic IS NOT NULL OR $2 = ANY (s.excluded))"

/* The column "options" of the query's row; 0 if it has none. */
static Datum
query_options(const char *query, const KsParam *params)
{
	KsCatalog catalog;
	Datum options;

	ks_catalog_open(&catalog);
	options = ks_catalog_run(query, params) > 0 ? ks_catalog_datum(0, "options") : (Datum) 0;
	ks_catalog_close(&catalog);
	return options;
}

ForeignServer *
ks_definition_dump_server(const pg_uuid_t *sink_id)
{
	List *found;

	if (ks_catalog_has_old_storage())
		return NULL;
	found = ks_catalog_oids(
		"SELECT v.oid FROM kafka_sink_internal.sink_definition s" KS_JOIN_DEFINITION_SERVER
		" WHERE s.id = $1",
		KS_PARAMS(ks_uuid_param(sink_id)));

	/* The caller may have waited for the sink's row, which does not bring the caches up to date. */
	AcceptInvalidationMessages();
	return found != NIL ? ks_definition_server_get(linitial_oid(found)) : NULL;
}

void
ks_definition_dump_tie_connection(const ForeignServer *server)
{
	const char *name = ks_definition_server_option(server, "connection");

	ks_definition_server_tie(server->serverid, ForeignServerRelationId,
							 name != NULL ? get_foreign_server_oid(name, true) : InvalidOid);
}

void
ks_definition_dump_sink(const pg_uuid_t *sink_id)
{
	const ForeignServer *server = ks_definition_dump_server(sink_id);

	if (server == NULL)
		return;
	ks_definition_server_set_options(
		server->serverid, query_options(AS_OPTIONS(SINK_QUERY), KS_PARAMS(ks_uuid_param(sink_id))));
	ks_definition_dump_tie_connection(GetForeignServer(server->serverid));
}

/* Lock an object, or something of ours that goes by its OID.  Fails only without "waits". */
static bool
lock_object(Oid catalog, Oid object, LOCKMODE mode, bool waits)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, catalog, object, 0);
	if (LockAcquire(&tag, mode, false, !waits) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	AcceptInvalidationMessages();
	return true;
}

/* A lock on the name of a schema.  One on the schema itself would meet all who create in it. */
static bool
lock_schema_name(Oid schema, LOCKMODE mode, bool waits)
{
	return lock_object(ks_catalog_relid("table_definition"), schema, mode, waits);
}

void
ks_definition_dump_await_schema(Oid schema)
{
	(void) lock_schema_name(schema, ExclusiveLock, true);
}

/* The table's own lock comes first, as it does in ALTER TABLE. */
static bool
lock_table(Oid relid, bool waits)
{
	if (waits)
		LockRelationOid(relid, AccessShareLock);
	return (waits || ConditionalLockRelationOid(relid, AccessShareLock)) &&
		   lock_schema_name(get_rel_namespace(relid), RowShareLock, waits) &&
		   lock_object(ks_catalog_relid("table_version"), relid, ExclusiveLock, waits);
}

void
ks_definition_dump_lock_table(Oid relid)
{
	(void) lock_table(relid, true);
}

static pg_uuid_t *
sink_of(const ForeignServer *table_server)
{
	const char *id = ks_definition_server_option(table_server, "sink");

	return DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(id)));
}

/* InvalidOid if there is none. */
static Oid
find_table_server(const pg_uuid_t *sink_id, Oid relid)
{
	ListCell *cell;

	foreach(cell, ks_definition_server_tied_to(RelationRelationId, relid))
	{
		if (memcmp(sink_of(lfirst(cell)), sink_id, UUID_LEN) == 0)
			return ((ForeignServer *) lfirst(cell))->serverid;
	}
	return InvalidOid;
}

/* It belongs to the storage's owner, so that no other role can drop it. */
static void
create_table_server(const pg_uuid_t *sink_id, Oid relid, Datum options)
{
	char *id = DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(sink_id)));
	char *name = ks_definition_server_choose_name(psprintf("kafka_sink_table:%s:%u", id, relid));
	KsCatalog catalog;

	ks_catalog_open(&catalog);
	ks_definition_server_tie(ks_definition_server_create(name, GetUserId(), options),
							 RelationRelationId, relid);
	ks_catalog_close(&catalog);
}

void
ks_definition_dump_table_unlocked(const pg_uuid_t *sink_id, Oid relid)
{
	Oid server = find_table_server(sink_id, relid);
	const char *name = get_rel_name(relid);
	Datum options = (Datum) 0;

	if (name != NULL)
		options = query_options(
			AS_OPTIONS(TABLE_QUERY),
			KS_PARAMS(ks_uuid_param(sink_id), ks_param(REGCLASSOID, ObjectIdGetDatum(relid)),
					  ks_text_param(get_namespace_name(get_rel_namespace(relid))),
					  ks_text_param(name)));
	if (OidIsValid(server) && options != (Datum) 0)
		ks_definition_server_set_options(server, options);
	else if (OidIsValid(server))
		ks_definition_server_drop(server);
	else if (options != (Datum) 0)
		create_table_server(sink_id, relid, options);
}

/* The lock on the server is against whoever drops the sink. */
static bool
dump_table(const pg_uuid_t *sink_id, Oid relid, bool waits)
{
	Oid server;

	if (ks_catalog_has_old_storage())
		return true;
	if (!lock_table(relid, waits) ||
		(OidIsValid(server = find_table_server(sink_id, relid)) &&
		 !lock_object(ForeignServerRelationId, server, AccessExclusiveLock, waits)))
		return false;
	ks_definition_dump_table_unlocked(sink_id, relid);
	return true;
}

void
ks_definition_dump_table(const pg_uuid_t *sink_id, Oid relid)
{
	(void) dump_table(sink_id, relid, true);
}

bool
ks_definition_dump_try_table(const pg_uuid_t *sink_id, Oid relid)
{
	return dump_table(sink_id, relid, false);
}

/*
 * It belongs to the storage's owner, like a table's, and comes after its sink's server in a dump.
 */
void
ks_definition_dump_vacancy(const pg_uuid_t *sink_id, const char *name)
{
	const KsRows *rows =
		KS_ROWS("former_definition", VACANCY, ks_uuid_param(sink_id), ks_utf8_param(name));
	const ForeignServer *sink_server = ks_definition_dump_server(sink_id);
	Datum options = query_options(AS_OPTIONS(VACANCY_QUERY), rows->params);
	char *server_name;
	KsCatalog catalog;

	if (sink_server == NULL || options == (Datum) 0)
		return;
	server_name = ks_definition_server_choose_name(
		psprintf("kafka_sink_vacancy:%s:%s",
				 DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(sink_id))),
				 ks_string_from_utf8(name)));
	ks_catalog_open(&catalog);
	ks_definition_server_tie(ks_definition_server_create(server_name, GetUserId(), options),
							 ForeignServerRelationId, sink_server->serverid);
	ks_catalog_close(&catalog);
	ks_store_update(rows, KS_SET({"server", ks_text_param(server_name)}));
}

void
ks_definition_dump_follow_names(const List *relids)
{
	ListCell *tables;
	ListCell *servers;

	foreach(tables, relids)
	{
		Oid relid = lfirst_oid(tables);

		foreach(servers, ks_definition_server_tied_to(RelationRelationId, relid))
		{
			const ForeignServer *server = lfirst(servers);
			Oid schema = get_namespace_oid(ks_definition_server_option(server, "schema"), true);

			if (get_relname_relid(ks_definition_server_option(server, "table"), schema) != relid)
				ks_definition_dump_table(sink_of(server), relid);
		}
	}
}

void
ks_definition_dump_drop_orphans(void)
{
	ListCell *cell;

	foreach(cell, ks_catalog_oids(
					  "SELECT oid FROM pg_foreign_server, unnest(srvoptions) item"
					  " WHERE item ^@ 'sink=' AND item NOT IN"
					  "       (SELECT 'sink=' || id FROM kafka_sink_internal.sink_definition)",
					  NULL))
	{
		if (lock_object(ForeignServerRelationId, lfirst_oid(cell), AccessExclusiveLock, false) &&
			ks_definition_server_get(lfirst_oid(cell)) != NULL)
			ks_definition_server_drop(lfirst_oid(cell));
	}
}
