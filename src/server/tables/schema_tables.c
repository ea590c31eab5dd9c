/*
 * schema_tables.c
 *		Finds the tables that the patterns of a sink's source match.
 *
 * Any role can give its sink a wildcard, or the name of a schema that another role creates later.
 * So in a schema that a sink's owner may not use, the sink takes no lock and notices no table but
 * the owner's own.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "server/base/compat.h"
#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/search.h"
#include "server/catalog/source_pattern.h"
#include "server/catalog/table.h"
#include "server/tables/schema_tables.h"

KsSinkDef *
ks_schema_tables_suppose(const KsSinkDef *sink, List *patterns)
{
	KsSinkDef *copy = palloc(sizeof(KsSinkDef));

	*copy = *sink;
	copy->schemas = patterns;
	return copy;
}

/* Is it one of the server's schemas, which include the temporary ones, or one of ours? */
static bool
is_reserved(const char *schema)
{
	return IsReservedName(schema) || strcmp(schema, "information_schema") == 0 ||
		   strcmp(schema, "kafka_sink") == 0 || strcmp(schema, KS_STORAGE_SCHEMA) == 0;
}

void
ks_schema_tables_require_usable(const List *patterns)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		KsNamePattern schema = ((KsSourcePattern *) lfirst(cell))->current.schema;

		if (schema.is_wild)
			continue;
		(void) LookupExplicitNamespace(schema.text, false);
		if (is_reserved(schema.text))
			ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
							errmsg("a sink cannot read from schema \"%s\"", schema.text),
							errhint("Name a schema that holds permanent tables of your own.")));
	}
}

/* A wildcard also passes over an extension's schema, such as the one for TimescaleDB's chunks. */
static bool
matches_schema(KsNamePattern pattern, Oid schema, const char *name)
{
	return name != NULL && ks_name_pattern_matches(pattern, name) && !is_reserved(name) &&
		   !(pattern.is_wild && OidIsValid(getExtensionOfObject(NamespaceRelationId, schema)));
}

/* The OIDs of the schemas that the patterns match, in order. */
static List *
matching_schemas(const List *patterns)
{
	List *schemas = NIL;
	ListCell *cell;
	ListCell *each;

	foreach(cell, patterns)
	{
		KsNamePattern pattern = ((KsSourcePattern *) lfirst(cell))->current.schema;

		foreach(each, pattern.is_wild ? ks_catalog_oids("SELECT oid FROM pg_namespace", NULL)
									  : list_make1_oid(get_namespace_oid(pattern.text, true)))
		{
			if (matches_schema(pattern, lfirst_oid(each), get_namespace_name(lfirst_oid(each))))
				schemas = lappend_oid(schemas, lfirst_oid(each));
		}
	}
	list_sort(schemas, list_oid_cmp);
	list_deduplicate_oid(schemas);
	return schemas;
}

bool
ks_schema_tables_can_use(const KsSinkDef *sink, Oid schema)
{
	return get_namespace_name(schema) != NULL &&
		   ks_schema_aclcheck(schema, sink->owner, ACL_USAGE) == ACLCHECK_OK;
}

/* A schema that is being created cannot be seen, so this stands for all those. */
static void
lock_new_schemas(LOCKMODE mode)
{
	LockDatabaseObject(NamespaceRelationId, InvalidOid, 0, mode);
}

void
ks_schema_tables_lock(const KsSinkDef *sink, const List *patterns)
{
	ListCell *cell;

	foreach(cell, patterns)
	{
		KsNamePattern schema = ((KsSourcePattern *) lfirst(cell))->current.schema;

		if (schema.is_wild || !OidIsValid(get_namespace_oid(schema.text, true)))
			lock_new_schemas(ShareLock);
	}
	foreach(cell, matching_schemas(patterns))
	{
		if (ks_schema_tables_can_use(sink, lfirst_oid(cell)))
			LockDatabaseObject(NamespaceRelationId, lfirst_oid(cell), 0, AccessExclusiveLock);
	}
}

void
ks_schema_tables_await_sinks(void)
{
	lock_new_schemas(RowExclusiveLock);
}

List *
ks_schema_tables_list(const List *patterns)
{
	List *schemas = matching_schemas(patterns);

	return schemas != NIL ? ks_search_schema_tables(schemas) : NIL;
}

static bool
matches_source(const KsSinkDef *sink, Oid relid)
{
	Form_pg_class table = ks_table_class(relid);
	const char *schema = table != NULL ? get_namespace_name(table->relnamespace) : NULL;
	ListCell *cell;

	foreach(cell, schema != NULL ? sink->schemas : NIL)
	{
		const KsTablePattern *pattern = &((KsSourcePattern *) lfirst(cell))->current;

		if (ks_name_pattern_matches(pattern->table, NameStr(table->relname)) &&
			matches_schema(pattern->schema, table->relnamespace, schema))
			return ks_table_is_owned_by(relid, sink->owner) ||
				   ks_schema_tables_can_use(sink, table->relnamespace);
	}
	return false;
}

/* Is it in "tables.exclude"?  In a schema that is followed by a former name, that counts too. */
static bool
matches_exclusion(const KsSinkDef *sink, Oid relid)
{
	const char *list = sink->options.excluded_tables;
	Form_pg_class table = list != NULL ? ks_table_class(relid) : NULL;
	const char *schema = table != NULL ? get_namespace_name(table->relnamespace) : NULL;
	const char *name;
	ListCell *cell;

	if (schema == NULL)
		return false;
	name = ks_to_utf8(NameStr(table->relname));
	foreach(cell, sink->schemas)
	{
		const KsSourcePattern *pattern = lfirst(cell);

		if (ks_source_pattern_is_renamed(pattern) &&
			strcmp(pattern->current.schema.text, schema) == 0 &&
			ks_table_pattern_list_matches(list, ks_to_utf8(pattern->named.schema.text), name))
			return true;
	}
	return ks_table_pattern_list_matches(list, ks_to_utf8(schema), name);
}

bool
ks_schema_tables_covers(const KsSinkDef *sink, Oid relid)
{
	return matches_source(sink, relid) && !matches_exclusion(sink, relid);
}

static List *
partition_ancestors(Oid relid)
{
	return get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
}

bool
ks_schema_tables_could_bring(const KsSinkDef *sink, Oid relid, const List *taken)
{
	char kind = get_rel_relkind(relid);
	ListCell *cell;

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		list_member_oid(taken, relid) || !matches_source(sink, relid))
		return false;
	foreach(cell, partition_ancestors(relid))
	{
		if (list_member_oid(taken, lfirst_oid(cell)) || matches_source(sink, lfirst_oid(cell)))
			return false;
	}
	return true;
}

/* Do they bring it as it is now?  Unlogged tables and those of extensions are left alone. */
static bool
is_wanted(const KsSinkDef *sink, Oid relid, const List *taken)
{
	ListCell *cell;

	if (!ks_schema_tables_could_bring(sink, relid, taken))
		return false;
	foreach(cell, lcons_oid(relid, partition_ancestors(relid)))
	{
		if (matches_exclusion(sink, lfirst_oid(cell)))
			return false;
	}
	return get_rel_persistence(relid) == RELPERSISTENCE_PERMANENT &&
		   !OidIsValid(getExtensionOfObject(RelationRelationId, relid));
}

List *
ks_schema_tables_wanted(const KsSinkDef *sink, const List *taken)
{
	List *wanted = NIL;
	ListCell *cell;

	foreach(cell, ks_schema_tables_list(sink->schemas))
	{
		if (is_wanted(sink, lfirst_oid(cell), taken))
			wanted = lappend_oid(wanted, lfirst_oid(cell));
	}
	return wanted;
}

bool
ks_schema_tables_wants(const KsSinkDef *sink, Oid relid)
{
	List *taken = NIL;
	ListCell *cell;

	if (sink == NULL)
		return false;
	foreach(cell, lcons_oid(relid, partition_ancestors(relid)))
	{
		if (ks_definition_find_table(sink, lfirst_oid(cell)) != NULL)
			taken = lappend_oid(taken, lfirst_oid(cell));
	}
	return is_wanted(sink, relid, taken) && !list_member_oid(sink->excluded, relid);
}

bool
ks_schema_tables_would_bring(const KsSinkDef *sink, Oid relid)
{
	return is_wanted(sink, relid, NIL);
}

bool
ks_schema_tables_match_name(const KsSinkDef *sink, const RangeVar *name)
{
	ListCell *cell;

	foreach(cell, sink->schemas)
	{
		const KsSourcePattern *pattern = lfirst(cell);

		if (ks_name_pattern_matches(pattern->named.table, name->relname) &&
			(ks_name_pattern_matches(pattern->named.schema, name->schemaname) ||
			 ks_name_pattern_matches(pattern->current.schema, name->schemaname)))
			return true;
	}
	return false;
}
