/*
 * event_triggers.c
 *		Keeps the definitions of sinks in step with DDL.
 *
 * Each statement is followed at its end, so that the next one in its transaction finds the sink as
 * it would after a commit.  But what that makes of a table is judged only at the commit.
 *
 * These run for every role's DDL.  For temporary tables they leave the storage alone.  For other
 * tables that are no sink's they only probe it, and run no query; see catalog/probe.h.
 *
 * They do not lock a sink to change a table's definition: the DDL's lock on the table keeps
 * alter_sink() out.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "server/catalog/ddl_objects.h"
#include "server/catalog/ddl_reach.h"
#include "server/catalog/definition_dump.h"
#include "server/catalog/definition_restore.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/lent_identity.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/ddl/column_ddl.h"
#include "server/ddl/event_triggers.h"
#include "server/ddl/inheritance_ddl.h"
#include "server/ddl/new_versions.h"
#include "server/ddl/schema_ddl.h"
#include "server/ddl/silent_change.h"
#include "server/decode/reload_message.h"
#include "server/tables/arrival.h"
#include "server/tables/judgement.h"
#include "server/tables/replica_identity.h"
#include "server/tables/succession.h"
#include "server/tables/write_guard.h"

/* False for the DDL of a database with no sink, for pg_upgrade's, and for our update's. */
static bool
has_work(void)
{
	Oid extension = get_extension_oid("kafka_sink", true);

	return !IsBinaryUpgrade && OidIsValid(extension) && CurrentExtensionObject != extension &&
		   ks_search_any_sink();
}

/* These relations may have other keys or columns, or be new leaves. */
static void
follow_keys(const List *relids)
{
	ks_judgement_ask(relids);
	ks_replica_identity_follow(relids);
}

static bool
renames_table(const Node *statement)
{
	const RenameStmt *rename = (const RenameStmt *) statement;

	return IsA(statement, AlterObjectSchemaStmt) ||
		   (IsA(statement, RenameStmt) && rename->subname == NULL);
}

/* Follow the statement in the sink's tables.  "targets" are those that it names. */
static void
follow_tables(const KsSinkDef *sink, const List *targets, const Node *statement)
{
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		KsTableDef *table = lfirst(cell);

		if (table->dropped)
			continue;
		if (renames_table(statement) && list_member_oid(targets, table->relid))
			ks_history_add(&sink->id, KS_HISTORY_DDL,
						   "a table was renamed to %s, and keeps topic \"%s\"",
						   ks_table_name(table->relid), table->topic);
		ks_column_ddl_follow(sink, table, statement);
	}
}

/* The tables among the statement's objects, and those that are of a type among them. */
static List *
altered_tables(const List *objects)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, objects)
	{
		const ObjectAddress *object = lfirst(cell);
		char kind;

		if (object->classId != RelationRelationId)
			continue;
		kind = get_rel_relkind(object->objectId);
		if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
			kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_MATVIEW)
			tables = lappend_oid(tables, object->objectId);
		else if (kind == RELKIND_COMPOSITE_TYPE)
			tables = list_concat(
				tables,
				ks_catalog_oids(
					"SELECT objid AS oid FROM pg_depend"
					" WHERE refclassid = 'pg_type'::regclass AND refobjid = $1"
					"   AND classid = 'pg_class'::regclass AND objsubid = 0 AND deptype = 'n'",
					KS_PARAMS(ks_oid_param(get_rel_type_id(object->objectId)))));
	}
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

void
ks_event_triggers_after_alter(const Node *statement)
{
	bool creates = !IsA(statement, AlterTableStmt) && !IsA(statement, RenameStmt) &&
				   !IsA(statement, AlterObjectSchemaStmt) && !IsA(statement, RefreshMatViewStmt);
	List *objects = ks_ddl_objects_of_command();
	List *affected = NIL;
	List *targets;
	Oid relid;
	ListCell *cell;

	ks_inheritance_ddl_await_sinks(statement);
	ks_schema_ddl_await_sinks(statement);
	if (ks_ddl_reach_is_temporary(objects) || !has_work())
		return;
	if (IsA(statement, CreateSchemaStmt))
		ks_schema_ddl_follow_names();
	targets = altered_tables(objects);
	if (targets != NIL)
		ks_definition_restore_late_tables(targets);
	foreach(cell, targets)
		affected = list_concat(affected, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	ks_write_guard_refuse_ddl(affected);
	ks_silent_change_follow(statement, targets, affected);
	if (targets == NIL)
		return;

	ks_inheritance_ddl_require_logged(statement);
	if (OidIsValid(relid = ks_inheritance_ddl_target(statement, AT_ReplicaIdentity)))
		ks_lent_identity_forget(relid);

	/* Tables leave before leaves move, and both before any is added. */
	ks_arrival_release(affected);
	foreach(cell, creates ? NIL : ks_search_by_tables(affected))
		follow_tables(lfirst(cell), targets, statement);
	ks_inheritance_ddl_follow_moves(statement);
	if (OidIsValid(relid = ks_inheritance_ddl_detached(statement)))
		ks_arrival_follow(list_make1_oid(relid), KS_ROWS_OLD);
	ks_arrival_follow(ks_inheritance_with_ancestors(targets),
					  creates ? KS_ROWS_CREATED : KS_ROWS_MOVED);
	ks_inheritance_ddl_follow_children(statement, affected);

	/* Any other statement comes to the next trigger.  Only a new leaf concerns another table. */
	foreach(cell, creates ? affected : NIL)
	{
		if (has_superclass(lfirst_oid(cell)))
			follow_keys(list_make1_oid(lfirst_oid(cell)));
	}
}

void
ks_event_triggers_after_reshape(const Node *statement)
{
	const RenameStmt *rename = (const RenameStmt *) statement;
	bool renames_schema = IsA(statement, RenameStmt) && rename->renameType == OBJECT_SCHEMA;
	List *objects;
	List *relids;

	ks_schema_ddl_await_sinks(statement);

	/* Of ALTER EXTENSION, only SET SCHEMA counts.  A script's statements have come here already. */
	if (IsA(statement, AlterExtensionStmt) || IsA(statement, AlterExtensionContentsStmt))
		return;
	objects = ks_ddl_objects_of_command();
	if (ks_ddl_reach_is_temporary(objects) || !has_work())
		return;
	if (renames_schema)
	{
		ks_definition_dump_await_schema(get_namespace_oid(rename->newname, false));
		ks_schema_ddl_follow_rename(rename->subname, rename->newname);
	}
	relids = ks_ddl_reach_of_command(objects);
	ks_new_versions_record(relids);
	ks_definition_dump_follow_names(relids);

	/* A new index can give a child table a key of its own. */
	if (renames_schema || IsA(statement, IndexStmt))
		ks_arrival_follow(ks_search_tables_among(relids), KS_ROWS_MOVED);
	if (!IsA(statement, CommentStmt))
		follow_keys(relids);
}

/* A publication can rule out an identity that was lent, or cease to rule out one that is needed. */
void
ks_event_triggers_after_publication(void)
{
	List *relids;
	ListCell *cell;

	if (!has_work())
		return;
	relids = ks_lent_identity_leaves();
	foreach(cell, ks_search_stopped())
		relids =
			list_concat_unique_oid(relids, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	follow_keys(relids);
}

void
ks_event_triggers_after_reindex(void)
{
	if (has_work())
		follow_keys(ks_search_keyed_by_index());
}

/* Those of the KsDroppedObjects that are tables or their columns. */
static List *
tables_and_columns(const List *dropped)
{
	List *objects = NIL;
	ListCell *cell;

	foreach(cell, dropped)
	{
		const char *type = ((const KsDroppedObject *) lfirst(cell))->type;

		if (strcmp(type, "table") == 0 || strcmp(type, "table column") == 0 ||
			strcmp(type, "materialized view") == 0)
			objects = lappend(objects, lfirst(cell));
	}
	return objects;
}

static bool
includes_schema(const List *dropped)
{
	ListCell *cell;

	foreach(cell, dropped)
	{
		if (((const KsDroppedObject *) lfirst(cell))->address.classId == NamespaceRelationId)
			return true;
	}
	return false;
}

/* Those of these tables whose replica identity is an index that they no longer have. */
static List *
without_identity(const List *relids)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		Form_pg_class table = ks_table_class(lfirst_oid(cell));

		if (table != NULL && table->relreplident == REPLICA_IDENTITY_INDEX &&
			ks_catalog_execute("SELECT FROM pg_index WHERE indrelid = $1 AND indisreplident",
							   KS_PARAMS(ks_oid_param(table->oid))) == 0)
			tables = lappend_oid(tables, table->oid);
	}
	return tables;
}

/* A cascade can reach a column first, and then its table. */
static void
follow_column_drops(const KsSinkDef *sink, const List *objects)
{
	ListCell *cell;

	foreach(cell, objects)
	{
		const KsDroppedObject *object = lfirst(cell);
		KsTableDef *table = ks_definition_find_table(sink, object->address.objectId);

		if (table != NULL && object->column != NULL &&
			ks_table_class(object->address.objectId) != NULL)
			ks_column_ddl_follow_drop(sink, table, (AttrNumber) object->address.objectSubId,
									  object->column);
	}
}

static void
follow_table_drops(const KsSinkDef *sink, const List *objects)
{
	ListCell *cell;

	foreach(cell, objects)
	{
		const KsDroppedObject *object = lfirst(cell);
		const KsTableDef *table = ks_definition_find_table(sink, object->address.objectId);

		if (table == NULL || object->column != NULL)
			continue;
		ks_succession_vacate(sink, table);
		ks_edit_mark_dropped(&sink->id, table->relid);
		ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s was dropped", object->relation);
		ks_reload_message_write(&sink->id, table->relid);
		ks_judgement_ask_for_topic(table);
	}
}

void
ks_event_triggers_after_drop(const Node *statement)
{
	List *dropped = ks_ddl_objects_dropped();
	List *relids = NIL;
	List *indexed;
	List *objects;
	List *reached;
	List *sinks;
	ListCell *cell;

	/* Whatever the statement names, this has each column and index that a cascade has reached. */
	if (dropped == NIL || !has_work())
		return;
	indexed = ks_ddl_objects_indexed_tables(dropped);
	objects = tables_and_columns(dropped);
	foreach(cell, objects)
		relids = lappend_oid(relids, ((KsDroppedObject *) lfirst(cell))->address.objectId);
	sinks = ks_search_by_tables(relids);

	/* A dropped table gets its last version while it is still the sink's. */
	foreach(cell, sinks)
		follow_column_drops(lfirst(cell), objects);
	ks_new_versions_record(reached = ks_ddl_reach_of_drop(dropped, indexed));
	foreach(cell, sinks)
		follow_table_drops(lfirst(cell), objects);
	ks_replica_identity_review(relids);
	if (includes_schema(dropped))
		ks_schema_ddl_follow_names();

	/* An ALTER TABLE is still under way here, and comes to its own triggers afterwards. */
	if (IsA(statement, AlterTableStmt))
		return;

	/*
	 * No version lists the indexes of a partition or a child, which DROP INDEX can leave with none.
	 */
	follow_keys(list_concat(reached, without_identity(indexed)));
}
