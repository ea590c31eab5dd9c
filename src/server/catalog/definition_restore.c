/*
 * definition_restore.c
 *		Reads the options that definition_dump.c writes.
 *
 * A dump holds no dependencies, so they are recorded again here.  pg_upgrade needs only that, since
 * it brings the files of the stored relations along.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/catalog/definition.h"
#include "server/catalog/definition_dump.h"
#include "server/catalog/definition_restore.h"
#include "server/catalog/definition_server.h"
#include "server/catalog/destination.h"
#include "server/catalog/edit.h"
#include "server/catalog/probe.h"
#include "server/catalog/state.h"
#include "server/catalog/store.h"
#include "server/catalog/table.h"

/* The options of server $1 as a row with these columns, unless it lacks any of them. */
#define FROM_OPTIONS(columns) \
	" FROM jsonb_to_record((SELECT jsonb_object_agg(option_name, option_value)" \
	"                         FROM pg_foreign_server, pg_options_to_table(srvoptions)" \
	"                        WHERE oid = $1)) AS copied (" columns ") WHERE copied IS NOT NULL"

/*
 * What a table and a vacancy have in common: as they are stored, and as options.  No LSN is dumped.
 */
#define PLACE_COLUMNS \
	"sink AS sink_id, topic, first_schema, first_name, options::jsonb, names::text[]," \
	" default_key::text[], column_names::text[], former_names::text[], former_columns::int[]," \
	" inherited_exclusions::text[], '{}'::bigint[] AS numbering, '{}'::pg_lsn[] AS former_until," \
	" '{}'::pg_lsn[] AS hidden_until"
#define PLACE_OPTIONS \
	"sink uuid, topic text, first_schema text, first_name text, options text, names text," \
	" default_key text, column_names text, former_names text, former_columns text," \
	" inherited_exclusions text, versions text"

static void
require_complete(bool is_complete, const ForeignServer *server)
{
	if (!is_complete)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				 errmsg("server \"%s\" does not hold the definition of a sink", server->servername),
				 errdetail("Such a server is only for a dump to restore."),
				 errhint("Use kafka_sink.create_sink().")));
}

static const char *
required_option(const ForeignServer *server, const char *name)
{
	const char *value = ks_definition_server_option(server, name);

	require_complete(value != NULL, server);
	return value;
}

/*
 * The sink that this option names, or NULL.  Loading it checks its options, and those of the table.
 */
static KsSinkDef *
load_sink(const ForeignServer *server, const char *option, Oid relid)
{
	Datum id = DirectFunctionCall1(uuid_in, CStringGetDatum(required_option(server, option)));

	return ks_definition_load_part(DatumGetUUIDP(id), list_make1_oid(relid));
}

/* InvalidOid if it does not exist. */
static Oid
table_of(const ForeignServer *server)
{
	return get_relname_relid(required_option(server, "table"),
							 get_namespace_oid(required_option(server, "schema"), true));
}

static void
restore_sink(const ForeignServer *server)
{
	/* They could be of this very sink. */
	ks_edit_remove_orphans();
	require_complete(
		ks_store_insert_query(
			"sink_definition",
			"SELECT id, name, $2::name AS server, options::jsonb, paused, lc_monetary,"
			"       schemas::name[], patterns::jsonb, left_out::text[], '{}'::regclass[] AS excluded, created_at,"
			"       only_by_default" FROM_OPTIONS(
				"id uuid, name text, options text, paused bool, lc_monetary text, schemas text,"
				" patterns text, left_out text, created_at timestamptz, only_by_default bool"),
			KS_PARAMS(ks_oid_param(server->serverid), ks_text_param(server->servername)), 0) > 0,
		server);
	ks_store_insert_query(
		"chosen_topic", "SELECT $1 AS sink_id, unnest($2::text[]) AS topic",
		KS_PARAMS(ks_uuid_param(&load_sink(server, "id", InvalidOid)->id),
				  ks_text_param(ks_definition_server_option(server, "chosen_topics"))),
		0);
}

/* A restore closes the gaps that dropped columns left. */
static void
renumber_columns(KsTableDef *table)
{
	table->history.former_names = ks_column_history_carry_over(table->history.former_names,
															   &table->column_names, table->relid);
	(void) ks_edit_refresh_columns(&table->sink_id, table->relid);
	ks_store_update(KS_ROWS("table_definition", "sink_id = $1 AND source = $2",
							ks_uuid_param(&table->sink_id), ks_oid_param(table->relid)),
					ks_column_history_values(&table->history));
}

static void
restore_table(const ForeignServer *server, const KsSinkDef *sink, Oid relid)
{
	const KsRows *sink_row = KS_ROWS("sink_definition", "id = $1", ks_uuid_param(&sink->id));
	const KsParam *params = KS_PARAMS(ks_oid_param(server->serverid), ks_oid_param(relid));
	const KsParam *versions =
		KS_PARAMS(ks_uuid_param(&sink->id), ks_oid_param(relid),
				  ks_text_param(ks_definition_server_option(server, "versions")));

	if (ks_definition_server_option(server, "excluded") != NULL)
		ks_store_update(
			sink_row, KS_SET({"excluded", ks_oids_param(REGCLASSOID,
														list_concat_copy(sink->excluded,
																		 list_make1_oid(relid)))}));
	if (ks_definition_server_option(server, "created") != NULL)
		ks_store_update(sink_row, KS_SET({"created_table", ks_oid_param(relid)}));
	if (ks_definition_server_option(server, "topic") == NULL)
		return;

	require_complete(
		ks_store_insert_query(
			"table_definition",
			"SELECT " PLACE_COLUMNS ", $2 AS source, false AS dropped, waits AS is_stopped,"
			"       CASE WHEN waits THEN '{0/0}' ELSE '{}' END::pg_lsn[] AS turns" FROM_OPTIONS(
				PLACE_OPTIONS ", waits bool"),
			params, 0) > 0,
		server);
	ks_destination_remember_topic(&sink->id, required_option(server, "topic"));
	ks_store_insert_query("table_version",
						  "SELECT $1 AS sink_id, $2 AS source, *, 0::bigint AS full_xid,"
						  "       0 AS command_id FROM jsonb_to_recordset($3::jsonb) AS"
						  " (version int, effective_from timestamptz, schema_name text,"
						  "  table_name text, fields jsonb, indexes jsonb, changes jsonb,"
						  "  highest_column_number int, highest_nested_number int)",
						  versions, 0);
	ks_store_insert_query("registered_schema",
						  "SELECT $1 AS sink_id, $2 AS source, r.*"
						  "  FROM jsonb_array_elements($3::jsonb) v,"
						  "       jsonb_to_recordset(v -> 'registered') AS r (version int,"
						  "         is_key bool, subject text, registry_id int, definition text)",
						  versions, 0);
	renumber_columns(linitial(load_sink(server, "sink", relid)->tables));
}

/* From a vacancy's own server, or from that of a table which was not restored. */
static void
restore_vacancy(const ForeignServer *server)
{
	const char *is_named = ks_definition_server_option(server, "is_named");

	require_complete(
		ks_store_insert_query("former_definition",
							  "SELECT " PLACE_COLUMNS ", 0::oid AS source, true AS dropped,"
							  "       false AS is_stopped, '{}'::pg_lsn[] AS turns, $2 AS is_named,"
							  "       $3 AS server, versions::jsonb" FROM_OPTIONS(PLACE_OPTIONS),
							  KS_PARAMS(ks_oid_param(server->serverid),
										ks_bool_param(!ks_option_is(is_named, "false")),
										ks_text_param(server->servername)),
							  0) > 0,
		server);
}

static bool
is_vacancy(const ForeignServer *server)
{
	return ks_definition_server_option(server, "vacant") != NULL;
}

/*
 * The server of a vacancy is tied to its sink's server, and so is one that waits for its table.
 * During pg_upgrade the stored relations do not exist yet, so only the servers can say which that
 * is.
 */
static void
tie_to_sink(const ForeignServer *server, bool is_tied)
{
	Oid found = InvalidOid;
	ListCell *cell;

	foreach(cell, is_tied
					  ? ks_definition_server_tied_to(ForeignDataWrapperRelationId, server->fdwid)
					  : NIL)
	{
		if (ks_option_is(ks_definition_server_option(lfirst(cell), "id"),
						 required_option(server, "sink")))
			found = ((const ForeignServer *) lfirst(cell))->serverid;
	}
	ks_definition_server_tie(server->serverid, ForeignServerRelationId, found);
}

static void
restore_table_or_wait(const ForeignServer *server)
{
	Oid relid = is_vacancy(server) ? InvalidOid : table_of(server);
	const KsSinkDef *sink;

	ks_definition_server_tie(server->serverid, RelationRelationId, relid);
	tie_to_sink(server, !OidIsValid(relid));
	if (IsBinaryUpgrade || (sink = load_sink(server, "sink", InvalidOid)) == NULL)
		return;
	if (ks_state_load(&sink->id) != NULL)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("sink \"%s\" already exists", sink->name),
						errdetail("A dump cannot add a table to a sink that has started."),
						errhint("Drop the sink first, or restore with --clean.")));

	if (is_vacancy(server))
		restore_vacancy(server);
	else if (OidIsValid(relid))
		restore_table(server, sink, relid);
}

void
ks_definition_restore(const ForeignServer *server)
{
	ks_definition_server_tie(server->serverid, ForeignDataWrapperRelationId, server->fdwid);
	if (ks_definition_server_option(server, "sink") != NULL)
		restore_table_or_wait(server);
	else
	{
		ks_definition_dump_tie_connection(server);
		if (!IsBinaryUpgrade)
			restore_sink(server);
	}
}

/* A KsRowTest that no row of sink_state passes.  It appends the sink's id to a StringInfo. */
static bool
note_started(TupleTableSlot *row, void *started)
{
	appendBinaryStringInfo(started, DatumGetPointer(ks_probe_field(row, "sink_id")), UUID_LEN);
	return false;
}

/* A KsRowTest for sink_definition. */
static bool
is_not_started(TupleTableSlot *row, void *context)
{
	const StringInfoData *started = context;
	const pg_uuid_t *id = DatumGetUUIDP(ks_probe_field(row, "id"));

	for (int offset = 0; offset < started->len; offset += UUID_LEN)
	{
		if (memcmp(started->data + offset, id, UUID_LEN) == 0)
			return false;
	}
	return true;
}

/* May any sink have no state, as after a restore? */
static bool
may_await_tables(void)
{
	StringInfo started = makeStringInfo();

	(void) ks_probe_rows("sink_state", note_started, started);
	return ks_probe_rows("sink_definition", is_not_started, started);
}

void
ks_definition_restore_late_tables(const List *relids)
{
	ListCell *sinks;
	ListCell *cell;

	if (ks_catalog_has_old_storage() || !may_await_tables())
		return;
	foreach(sinks,
			ks_catalog_oids(
				"SELECT v.oid FROM kafka_sink_internal.sink_definition s" KS_JOIN_DEFINITION_SERVER
				" WHERE s.id NOT IN (SELECT sink_id FROM kafka_sink_internal.sink_state)",
				NULL))
	{
		foreach(cell, ks_definition_server_tied_to(ForeignServerRelationId, lfirst_oid(sinks)))
		{
			if (!is_vacancy(lfirst(cell)) && list_member_oid(relids, table_of(lfirst(cell))))
				restore_table_or_wait(lfirst(cell));
		}
	}
}

void
ks_definition_restore_finish(const KsSinkDef *sink)
{
	const ForeignServer *sink_server = ks_definition_dump_server(&sink->id);
	ListCell *cell;

	if (sink_server == NULL)
		return;
	foreach(cell, ks_definition_server_tied_to(ForeignServerRelationId, sink_server->serverid))
	{
		const ForeignServer *server = lfirst(cell);
		const char *schema;
		const char *table;
		bool had_place;

		if (is_vacancy(server))
			continue;
		schema = required_option(server, "schema");
		table = required_option(server, "table");
		if ((had_place = ks_definition_server_option(server, "topic") != NULL))
			restore_vacancy(server);
		ks_definition_server_drop(server->serverid);
		if (!had_place)
			continue;

		ks_definition_dump_vacancy(&sink->id, ks_table_place_name_of(schema, table));
		ereport(WARNING, (errmsg("sink \"%s\" goes on without table %s, which was not restored",
								 sink->name, quote_qualified_identifier(schema, table)),
						  errdetail("A later table of that name takes its topic and options.")));
	}
}
