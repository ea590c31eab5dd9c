/*
 * schema_ddl.c
 *		Stores what DDL on schemas makes of the patterns of sinks.
 *
 * Only a sink whose patterns change is locked, and it is then read again.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/parsenodes.h"

#include "server/catalog/edit.h"
#include "server/catalog/search.h"
#include "server/catalog/source_pattern.h"
#include "server/ddl/schema_ddl.h"
#include "server/tables/schema_tables.h"

void
ks_schema_ddl_await_sinks(const Node *statement)
{
	if (IsA(statement, CreateSchemaStmt) ||
		(IsA(statement, RenameStmt) &&
		 ((const RenameStmt *) statement)->renameType == OBJECT_SCHEMA))
		ks_schema_tables_await_sinks();
}

/* The patterns that the sink is to have.  "from" is NULL unless a schema was renamed. */
static List *
followed_patterns(const KsSinkDef *sink, const char *from, const char *to)
{
	List *patterns = sink->schemas;

	if (from != NULL)
		patterns = ks_source_pattern_follow_rename(
			patterns, from, to, ks_schema_tables_can_use(sink, get_namespace_oid(to, false)));
	return ks_source_pattern_return_to_names(patterns);
}

static void
follow(const List *sinks, const char *from, const char *to)
{
	ListCell *cell;

	foreach(cell, sinks)
	{
		const KsSinkDef *sink = lfirst(cell);

		if (followed_patterns(sink, from, to) == sink->schemas || !ks_edit_lock_schemas(&sink->id))
			continue;
		sink = ks_definition_load_part(&sink->id, NIL);
		ks_edit_set_schemas(&sink->id, followed_patterns(sink, from, to), sink->excluded);
	}
}

void
ks_schema_ddl_follow_rename(const char *from, const char *to)
{
	follow(ks_search_by_schema_name(from, NIL), from, to);
	ks_schema_ddl_follow_names();
}

void
ks_schema_ddl_follow_names(void)
{
	follow(ks_search_with_renamed_schemas(), NULL, NULL);
}
