/*
 * schema_tables.c
 *		Finds the tables of a sink's schemas.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/rows/table_check.h"
#include "server/tables/restored.h"
#include "server/tables/schema_tables.h"
#include "server/tables/table_setup.h"

void
ks_schema_tables_lock(Oid schema)
{
	LockDatabaseObject(NamespaceRelationId, schema, 0, AccessExclusiveLock);
}

List *
ks_schema_tables_resolve(const List *names, bool lock)
{
	List *schemas = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		const RangeVar *name = lfirst(cell);
		Oid schema;

		if (name->relname != NULL)
			continue;
		schema = LookupExplicitNamespace(name->schemaname, false);
		if (IsCatalogNamespace(schema) || IsToastNamespace(schema) || isAnyTempNamespace(schema) ||
			strcmp(name->schemaname, "kafka_sink") == 0)
			ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
							errmsg("a sink cannot read from schema \"%s\"", name->schemaname),
							errhint("Name a schema that holds permanent tables of your own.")));
		if (lock)
			ks_schema_tables_lock(schema);
		schemas = list_append_unique_oid(schemas, schema);
	}
	return schemas;
}

bool
ks_schema_tables_could_bring(Oid relid, const List *schemas, const List *taken)
{
	char kind = get_rel_relkind(relid);
	ListCell *cell;

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		!list_member_oid(schemas, get_rel_namespace(relid)) || list_member_oid(taken, relid))
		return false;
	foreach(cell, get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL)
	{
		if (list_member_oid(taken, lfirst_oid(cell)) ||
			list_member_oid(schemas, get_rel_namespace(lfirst_oid(cell))))
			return false;
	}
	return true;
}

/* Do they bring it as it is now?  Unlogged tables and those of extensions are left alone. */
static bool
is_wanted(Oid relid, const List *schemas, const List *taken)
{
	return ks_schema_tables_could_bring(relid, schemas, taken) &&
		   get_rel_persistence(relid) == RELPERSISTENCE_PERMANENT &&
		   !OidIsValid(getExtensionOfObject(RelationRelationId, relid));
}

List *
ks_schema_tables_wanted(const List *schemas, const List *taken)
{
	List *wanted = NIL;
	ListCell *cell;

	foreach(cell, schemas != NIL ? ks_search_schema_tables(schemas) : NIL)
	{
		if (is_wanted(lfirst_oid(cell), schemas, taken))
			wanted = lappend_oid(wanted, lfirst_oid(cell));
	}
	return wanted;
}

bool
ks_schema_tables_wants(const KsSinkDef *sink, Oid relid)
{
	return sink != NULL && is_wanted(relid, sink->schemas, ks_table_relids(sink)) &&
		   !list_member_oid(sink->excluded, relid);
}
