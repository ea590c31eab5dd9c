/*
 * table.c
 *		Names, locks and alters the user tables that sinks read.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "server/base/compat.h"
#include "server/base/text.h"
#include "server/catalog/definition_dump.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/table.h"

Form_pg_class
ks_table_class(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return HeapTupleIsValid(tuple) ? (Form_pg_class) GETSTRUCT(tuple) : NULL;
}

char *
ks_table_name(Oid relid)
{
	Form_pg_class table = ks_table_class(relid);

	if (table == NULL)
		return psprintf("%u", relid);
	return quote_qualified_identifier(get_namespace_name(table->relnamespace),
									  NameStr(table->relname));
}

bool
ks_table_is_owned_by(Oid relid, Oid role)
{
	Form_pg_class table = ks_table_class(relid);

	return table != NULL && has_privs_of_role(role, table->relowner);
}

KsTableDef *
ks_table_of_sink(const KsSinkDef *sink, Oid relid)
{
	KsTableDef *table = ks_definition_find_table(sink, relid);

	if (table == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("sink \"%s\" does not have table %s", sink->name, ks_table_name(relid)),
				 errhint("The view kafka_sink.tables lists the sink's tables.")));
	return table;
}

List *
ks_table_relids(const KsSinkDef *sink)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (!table->dropped)
			relids = lappend_oid(relids, table->relid);
	}
	return relids;
}

/* Of a partitioned table, only ShareUpdateExclusiveLock or more keeps ATTACH PARTITION out. */
static void
lock_with_children(Oid relid)
{
	ListCell *cell;

	check_stack_depth();
	LockRelationOid(relid, AccessShareLock);
	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		LockRelationOid(relid, ShareUpdateExclusiveLock);
	foreach(cell, get_rel_name(relid) != NULL ? find_inheritance_children(relid, NoLock) : NIL)
		lock_with_children(lfirst_oid(cell));
}

void
ks_table_lock(Oid relid)
{
	LockRelationOid(relid, AccessShareLock);
	if (get_rel_relkind(relid) == RELKIND_RELATION)
		ks_inheritance_lock_for_sink(relid);
	lock_with_children(relid);
}

/*
 * CREATE INDEX has locked writers out already.  To upgrade its lock would deadlock with another on
 * the same table, so the lock on the table's versions puts the two in order instead.  The other may
 * update pg_class in place; once the table has an index, that is only its statistics.
 */
LOCKMODE
ks_table_lock_own_writers(Oid relid)
{
	Form_pg_class table = ks_table_class(relid);
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	if (table != NULL && table->relhasindex && ks_lock_is_held(&tag, ShareLock))
	{
		ks_definition_dump_lock_table(relid);
		return ShareLock;
	}
	LockRelationOid(relid, ShareRowExclusiveLock);
	return ShareRowExclusiveLock;
}

void
ks_table_lock_writers(Oid relid, const KsTableOptions *options)
{
	LOCKMODE mode = ks_table_lock_own_writers(relid);

	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ||
		(get_rel_relkind(relid) == RELKIND_RELATION && !options->source_only))
		(void) find_all_inheritors(relid, mode, NULL);
}

void
ks_table_run_ddl(const char *sql)
{
	int result;

	if (SPI_connect() != SPI_OK_CONNECT)
		elog(ERROR, "SPI_connect failed");
	result = SPI_execute(sql, false, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
	SPI_finish();
}

/*
 * Always in quotes, since which names need them depends on a setting and on the server's version.
 */
char *
ks_table_place_name_of(const char *schema, const char *table)
{
	StringInfo name = makeStringInfo();

	for (int i = 0; i < 2; i++)
	{
		appendStringInfoString(name, i == 0 ? "\"" : ".\"");
		for (const char *c = i == 0 ? schema : table; *c != '\0'; c++)
			appendBinaryStringInfo(name, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
		appendStringInfoChar(name, '"');
	}
	return ks_to_utf8_lossy(name->data);
}

char *
ks_table_place_name(Oid relid)
{
	Form_pg_class table = ks_table_class(relid);
	const char *schema = table != NULL ? get_namespace_name(table->relnamespace) : NULL;

	return schema != NULL ? ks_table_place_name_of(schema, NameStr(table->relname)) : NULL;
}

RangeVar *
ks_table_place_name_parse(const char *name)
{
	return makeRangeVarFromNameList(
		textToQualifiedNameList(cstring_to_text(ks_string_from_utf8(name))));
}

/* Not RangeVarGetRelid(), which asks for a right on the schema. */
Oid
ks_table_with_place_name(const char *name)
{
	const RangeVar *parsed = ks_table_place_name_parse(name);

	return get_relname_relid(parsed->relname, get_namespace_oid(parsed->schemaname, true));
}
