/*
 * search.c
 *		Queries across all the sinks of a database.  They lock no row.
 *
 * Those that any DDL leads to begin with a probe, which must pass wherever the query has a row.
 */
#include "postgres.h"

#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/probe.h"
#include "server/catalog/search.h"
#include "server/catalog/source_pattern.h"
#include "server/catalog/table.h"

bool
ks_search_any_sink(void)
{
	return ks_probe_rows("sink_definition", NULL, NULL);
}

bool
ks_search_any_definition(const List *relids)
{
	return relids != NIL && ks_probe_oids("table_definition", "source", relids);
}

static List *
load_sinks(const char *sql, const KsParam *params, const List *relids)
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
		KsSinkDef *sink = ks_definition_load_part(lfirst(cell), relids);

		if (sink != NULL)
			sinks = lappend(sinks, sink);
	}
	return sinks;
}

List *
ks_search_all(void)
{
	return load_sinks("SELECT id FROM kafka_sink_internal.sink_definition ORDER BY name", NULL,
					  NIL);
}

List *
ks_search_by_server(const char *name)
{
	return load_sinks("SELECT id FROM kafka_sink_internal.sink_definition"
					  " WHERE options ->> 'server' = $1 ORDER BY name",
					  KS_PARAMS(ks_text_param(name)), NIL);
}

List *
ks_search_by_tables(const List *relids)
{
	if (!ks_search_any_definition(relids))
		return NIL;
	return load_sinks("SELECT id FROM kafka_sink_internal.sink_definition WHERE id IN"
					  " (SELECT sink_id FROM kafka_sink_internal.table_definition"
					  "   WHERE source = ANY ($1) AND NOT dropped) ORDER BY name",
					  KS_PARAMS(ks_oids_param(REGCLASSOID, relids)), relids);
}

/* The KsSourcePatterns in a row of sink_definition. */
static List *
patterns_in(TupleTableSlot *row)
{
	return ks_definition_read_patterns(
		ks_probe_field(row, "schemas"),
		ks_catalog_has_old_storage() ? (Datum) 0 : ks_probe_field(row, "patterns"));
}

/* What a pattern is to match.  If "table" is NULL, any pattern for the schema does. */
typedef struct QualifiedName
{
	const char *schema;
	const char *table;
} QualifiedName;

static bool
any_matches(const List *patterns, const QualifiedName *name)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		const KsTablePattern *pattern = &((KsSourcePattern *) lfirst(cell))->current;

		if (ks_name_pattern_matches(pattern->schema, name->schema) &&
			(name->table == NULL || ks_name_pattern_matches(pattern->table, name->table)))
			return true;
	}
	return false;
}

/* A KsRowTest. */
static bool
has_pattern_for(TupleTableSlot *row, void *name)
{
	return any_matches(patterns_in(row), name);
}

static List *
search_by_name(QualifiedName name, const List *relids)
{
	List *sinks = NIL;
	ListCell *cell;

	if (!ks_probe_rows("sink_definition", has_pattern_for, &name))
		return NIL;
	foreach(cell, load_sinks(psprintf("SELECT id FROM kafka_sink_internal.sink_definition"
									  " WHERE $1::name = ANY (schemas)%s ORDER BY name",
									  ks_catalog_has_old_storage() ? "" : " OR patterns <> '{}'"),
							 KS_PARAMS(ks_text_param(name.schema)), relids))
	{
		if (any_matches(((const KsSinkDef *) lfirst(cell))->schemas, &name))
			sinks = lappend(sinks, lfirst(cell));
	}
	return sinks;
}

List *
ks_search_by_schema_name(const char *name, const List *relids)
{
	return search_by_name((QualifiedName){.schema = name}, relids);
}

List *
ks_search_by_pattern(Oid relid, const List *relids)
{
	Form_pg_class table = ks_table_class(relid);
	const char *schema = table != NULL ? get_namespace_name(table->relnamespace) : NULL;

	return schema != NULL ? search_by_name((QualifiedName){schema, NameStr(table->relname)}, relids)
						  : NIL;
}

List *
ks_search_with_renamed_schemas(void)
{
	if (ks_catalog_has_old_storage())
		return NIL;
	return load_sinks("SELECT id FROM kafka_sink_internal.sink_definition WHERE EXISTS"
					  " (SELECT FROM jsonb_each_text(patterns) WHERE key <> value) ORDER BY name",
					  NULL, NIL);
}

List *
ks_search_by_any_definition(const List *relids)
{
	return load_sinks("SELECT DISTINCT sink_id AS id FROM kafka_sink_internal.table_definition"
					  " WHERE source = ANY ($1)",
					  KS_PARAMS(ks_oids_param(REGCLASSOID, relids)), relids);
}

/* A relation, and the name of its place in the database's encoding. */
typedef struct NamedRelation
{
	Oid relid;
	const char *name;
} NamedRelation;

/* A KsRowTest: does the sink leave out the relation but not its name, or the other way round? */
static bool
leaves_out_one_of(TupleTableSlot *row, void *context)
{
	const NamedRelation *named = context;
	bool has_relation = false;
	bool has_name = false;
	int count;
	Datum *elements = ks_catalog_elements(ks_probe_field(row, "excluded"), &count);

	for (int i = 0; i < count; i++)
		has_relation |= DatumGetObjectId(elements[i]) == named->relid;
	elements = ks_catalog_elements(ks_probe_field(row, "left_out"), &count);
	for (int i = 0; i < count; i++)
		has_name |= strcmp(TextDatumGetCString(elements[i]), named->name) == 0;
	return has_relation != has_name;
}

/* The probes for the query below. */
static bool
may_know(Oid relid, const char *name)
{
	return ks_search_any_definition(list_make1_oid(relid)) ||
		   ks_probe_name("table_definition", "names", name) ||
		   ks_probe_name("former_definition", "names", name) ||
		   ks_probe_rows("sink_definition", leaves_out_one_of,
						 &(NamedRelation){relid, ks_string_from_utf8(name)});
}

List *
ks_search_by_new_name(Oid relid)
{
	const char *name = ks_table_place_name(relid);

	if (name == NULL || ks_catalog_has_old_storage() || !may_know(relid, name))
		return NIL;
	return load_sinks(
		"SELECT id FROM kafka_sink_internal.sink_definition"
		" WHERE ($1 = ANY (excluded)) <> ($2 = ANY (left_out)) OR id = ANY (ARRAY("
		"   SELECT sink_id FROM kafka_sink_internal.table_definition"
		"    WHERE (source = $1 OR names @> ARRAY[$2]) AND NOT dropped"
		"      AND (source, names[cardinality(names)]) <> ($1, $2)"
		"   UNION ALL SELECT sink_id FROM kafka_sink_internal.former_definition"
		"    WHERE names @> ARRAY[$2] AND until IS NULL)) ORDER BY name",
		KS_PARAMS(ks_param(REGCLASSOID, ObjectIdGetDatum(relid)), ks_utf8_param(name)), NIL);
}

List *
ks_search_by_definition_server(const char *name)
{
	return load_sinks("SELECT id FROM kafka_sink_internal.sink_definition WHERE server = $1",
					  KS_PARAMS(ks_text_param(name)), NIL);
}

List *
ks_search_dropped_sinks(void)
{
	if (ks_catalog_has_old_storage())
		return NIL;
	return load_sinks("SELECT id FROM kafka_sink_internal.sink_definition WHERE server IN"
					  " (SELECT object_name FROM pg_event_trigger_dropped_objects()"
					  "   WHERE object_type = 'server' AND original) ORDER BY name",
					  NULL, NIL);
}

/* By way of pg_depend, since pg_class has no index that begins with the schema. */
List *
ks_search_schema_tables(const List *schemas)
{
	return ks_catalog_oids(
		"SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND oid = ANY (ARRAY("
		" SELECT objid FROM pg_depend WHERE refclassid = 'pg_namespace'::regclass"
		"    AND refobjid = ANY ($1) AND classid = 'pg_class'::regclass)) ORDER BY oid",
		KS_PARAMS(ks_oids_param(OIDOID, schemas)));
}

/* A mirror can lose its key with no DDL, when its topic becomes compacted. */
List *
ks_search_maybe_stopped(const KsSinkDef *sink)
{
	return ks_catalog_oids(
		psprintf("SELECT c.oid FROM kafka_sink_internal.table_definition t"
				 "  JOIN pg_class c ON c.oid = t.source"
				 " WHERE t.sink_id = $1 AND NOT t.dropped AND (%s"
				 "    OR NOT pg_has_role($2, c.relowner, 'USAGE')"
				 "    OR c.relrowsecurity AND c.relforcerowsecurity AND NOT $3) ORDER BY 1",
				 ks_catalog_has_old_storage()
					 ? "true"
					 : "t.is_stopped OR t.default_key = '{}' AND t.topic IN"
					   " (SELECT topic FROM kafka_sink_internal.known_topic"
					   "   WHERE sink_id = $1 AND is_compacted)"),
		KS_PARAMS(ks_uuid_param(&sink->id), ks_oid_param(sink->owner),
				  ks_bool_param(has_bypassrls_privilege(sink->owner))));
}

List *
ks_search_stopped(void)
{
	return ks_catalog_oids(
		"SELECT DISTINCT source::oid AS oid FROM kafka_sink_internal.table_definition"
		" WHERE is_stopped AND NOT dropped ORDER BY 1",
		NULL);
}

List *
ks_search_keyed_by_index(void)
{
	return ks_catalog_oids("SELECT indrelid AS oid FROM kafka_sink_internal.table_definition"
						   "  JOIN pg_index ON indrelid = source WHERE indisunique AND NOT dropped"
						   " GROUP BY 1 HAVING NOT bool_or(indisprimary) ORDER BY 1",
						   NULL);
}

List *
ks_search_tables_among(const List *relids)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		char kind = get_rel_relkind(lfirst_oid(cell));

		if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
			kind == RELKIND_MATVIEW)
			tables = lappend_oid(tables, lfirst_oid(cell));
	}
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

List *
ks_search_hiding_tables(const KsSinkDef *sink)
{
	return ks_catalog_oids(
		psprintf("SELECT source AS oid FROM kafka_sink_internal.table_definition t"
				 " WHERE sink_id = $1 AND NOT dropped AND %s",
				 ks_catalog_has_old_storage() ? "options <> '{}'" : KS_MAY_HIDE_COLUMNS),
		KS_PARAMS(ks_uuid_param(&sink->id)));
}

List *
ks_search_same_topic(const KsTableDef *table)
{
	return ks_catalog_oids("SELECT source AS oid FROM kafka_sink_internal.table_definition"
						   " WHERE sink_id = $1 AND topic = $3 AND source <> $2 AND NOT dropped",
						   KS_PARAMS(ks_uuid_param(&table->sink_id), ks_oid_param(table->relid),
									 ks_text_param(table->topic)));
}

Oid
ks_search_holder_of(const pg_uuid_t *sink_id, const char *name)
{
	List *relids = ks_catalog_oids("SELECT source AS oid FROM kafka_sink_internal.table_definition"
								   " WHERE sink_id = $1 AND names @> ARRAY[$2] AND NOT dropped",
								   KS_PARAMS(ks_uuid_param(sink_id), ks_utf8_param(name)));

	return relids != NIL ? linitial_oid(relids) : InvalidOid;
}

bool
ks_search_dropped_server(const char **server, const char **sink)
{
	KsCatalog catalog;
	bool found;

	ks_catalog_open(&catalog);
	found =
		ks_catalog_run(
			"SELECT s.name, d.object_name FROM pg_event_trigger_dropped_objects() d"
			"  JOIN kafka_sink_internal.sink_definition s ON s.options ->> 'server' = d.object_name"
			" WHERE d.object_type = 'server' ORDER BY s.name",
			NULL) > 0;
	*server = found ? ks_catalog_text(0, "object_name") : NULL;
	*sink = found ? ks_catalog_text(0, "name") : NULL;
	ks_catalog_close(&catalog);
	return found;
}

bool
ks_search_transactional_id(const char *transactional_id, const pg_uuid_t *id)
{
	return ks_catalog_execute("SELECT FROM kafka_sink_internal.sink_definition d"
							  "  LEFT JOIN kafka_sink_internal.sink_state s ON s.sink_id = d.id"
							  " WHERE d.id <> $2"
							  "   AND $1 IN (d.options ->> 'transactional.id', s.transactional_id)",
							  KS_PARAMS(ks_text_param(transactional_id), ks_uuid_param(id))) > 0;
}

/*
 * A condition: may the sink "sink_id" send to the cluster in which sink $1 has topic $3?  A cluster
 * can have several addresses, and can get another id, so both must differ to rule that out.
 */
static const char *
in_same_cluster(void)
{
	if (ks_catalog_has_old_storage())
		return "true";
	return "sink_id NOT IN (SELECT b.id"
		   "  FROM kafka_sink_internal.sink_definition a, kafka_sink_internal.known_topic ka,"
		   "       kafka_sink_internal.sink_definition b, kafka_sink_internal.known_topic kb"
		   " WHERE (a.id, ka.sink_id, ka.topic) = ($1, $1, $3) AND (kb.sink_id, kb.topic) = (b.id, $3)"
		   "   AND ka.cluster_hash <> kb.cluster_hash"
		   "   AND (a.options -> 'bootstrap.servers', a.options -> 'server') IS DISTINCT FROM"
		   "       (b.options -> 'bootstrap.servers', b.options -> 'server'))";
}

bool
ks_search_topic_is_shared(const KsTableDef *table)
{
	return ks_catalog_execute(
			   psprintf(
				   "SELECT FROM kafka_sink_internal.table_definition t"
				   " WHERE NOT dropped AND (sink_id, source) <> ($1, $2) AND (topic = $3"
				   "    OR topic LIKE '%%{topic}%%' AND starts_with($3, split_part(topic, '{', 1))"
				   "   AND (sink_id, $3) IN (SELECT sink_id, topic FROM kafka_sink_internal.chosen_topic))"
				   "   AND %s",
				   in_same_cluster()),
			   KS_PARAMS(ks_uuid_param(&table->sink_id), ks_oid_param(table->relid),
						 ks_text_param(table->topic))) > 0;
}

bool
ks_search_topic_was_chosen(const KsTableDef *table)
{
	return ks_catalog_execute(
			   psprintf("SELECT FROM kafka_sink_internal.chosen_topic WHERE topic = $3 AND %s",
						in_same_cluster()),
			   KS_PARAMS(ks_uuid_param(&table->sink_id), ks_oid_param(table->relid),
						 ks_text_param(table->topic))) > 0;
}
