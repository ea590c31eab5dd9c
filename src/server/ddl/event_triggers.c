/*
 * event_triggers.c
 *		Keeps the definitions of sinks in step with DDL, and refuses DDL that would break one.
 *
 * These run for every role's DDL, so each costs one query where there is no sink.  They do not lock
 * a sink to change a table's definition: the DDL's lock on the table keeps alter_sink() out.
 * Columns are followed by name, never by number, since in a restored dump the stored numbers are
 * those of another database.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/lsyscache.h"

#include "common/options/option_table.h"
#include "common/options/parse.h"
#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/ddl_reach.h"
#include "server/catalog/definition.h"
#include "server/catalog/definition_dump.h"
#include "server/catalog/definition_restore.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/ddl/dump_script.h"
#include "server/ddl/event_triggers.h"
#include "server/ddl/inheritance_ddl.h"
#include "server/ddl/new_versions.h"
#include "server/ddl/refusal.h"
#include "server/ddl/schema_ddl.h"
#include "server/ddl/silent_change.h"
#include "server/decode/reload_message.h"
#include "server/options/changes.h"
#include "server/rows/filter.h"
#include "server/rows/key_check.h"
#include "server/rows/table_check.h"
#include "server/tables/arrival.h"
#include "server/tables/restored.h"

#define CHANGE_OPTION_HINT "Change the option with kafka_sink.alter_sink() or alter_table() first."

/* A table that was dropped, or one of its columns. */
typedef struct Dropped
{
	Oid relid;
	const char *table;
	const char *column; /* NULL for the table itself */
} Dropped;

/* The cheap test that spares the DDL of a database with no sink, pg_upgrade's, and our update's. */
static bool
has_work(void)
{
	Oid extension = get_extension_oid("kafka_sink", true);

	return !IsBinaryUpgrade && OidIsValid(extension) && CurrentExtensionObject != extension &&
		   ks_search_any_sink();
}

/* The value of an option with a column renamed, or NULL if it does not name it.  All is UTF-8. */
static const char *
with_renamed(const KsTableOptions *options, const KsOptionSpec *spec, const char *from,
			 const char *to)
{
	KsNameList names = ks_option_columns(spec, options);
	KsBuffer list;

	if (strcmp(spec->name, "filter") == 0 && options->filter != NULL)
	{
		const char *filter = ks_string_from_utf8(options->filter);
		const char *renamed =
			ks_filter_rename(filter, ks_string_from_utf8(from), ks_string_from_utf8(to));

		return strcmp(renamed, filter) != 0 ? ks_to_utf8(renamed) : NULL;
	}
	if (!ks_name_list_has(&names, from))
		return NULL;
	if (spec->type == &ks_column_option)
		return to;

	ks_buffer_init(&list);
	for (int i = 0; i < names.count; i++)
		ks_name_list_append(&list, strcmp(names.names[i], from) == 0 ? to : names.names[i]);
	ks_buffer_append_char(&list, '\0');
	return list.data;
}

/*
 * Follow a column's rename in the options that name it.  They are changed for this table alone if
 * the sink has other tables or may get some, since those must keep the old name.
 */
static void
rename_in_options(const KsSinkDef *sink, const KsTableDef *table, const char *from, const char *to)
{
	KsOptionList changes = {0};

	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
	{
		const char *value = with_renamed(&table->options, spec, from, to);

		if (value != NULL)
			ks_option_list_set(&changes, spec->name, value);
	}
	if (changes.count == 0)
		return;

	if (sink->has_several_tables || sink->schemas != NIL || table->own_list.count > 0)
	{
		KsOptionList own = ks_changes_apply(&table->own_list, &changes);

		ks_edit_set_table_options(&sink->id, table->relid, &own);
	}
	else
	{
		KsOptionList options = ks_changes_apply(&sink->own_list, &changes);

		ks_edit_set_options(&sink->id, &options);
	}
}

/* Store the names that the table's columns have now.  Returns whether they have changed. */
static bool
refresh_columns(const KsSinkDef *sink, const KsTableDef *table)
{
	AttrNumber number = (AttrNumber) table->ncolumn_names;
	const char *name;

	if (!ks_edit_refresh_columns(&sink->id, table->relid))
		return false;
	while ((name = get_attname(table->relid, ++number, true)) != NULL)
		ks_history_add(&sink->id, KS_HISTORY_DDL, "column \"%s\" was added to table %s", name,
					   ks_table_name(table->relid));
	return true;
}

/*
 * Follow a rename, and after anything else check that the options still fit the table's columns.
 * Returns whether the sink's definition changed.
 */
static bool
follow_table(const KsSinkDef *sink, const KsTableDef *table, const Node *statement, bool is_target)
{
	const RenameStmt *rename = IsA(statement, RenameStmt) ? (const RenameStmt *) statement : NULL;
	bool is_renamed = false;

	if (rename != NULL &&
		(rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE))
	{
		/* The column is renamed in children and typed tables too, but not in a parent. */
		is_renamed = get_attnum(table->relid, rename->subname) == InvalidAttrNumber &&
					 get_attnum(table->relid, rename->newname) != InvalidAttrNumber;
	}
	else if (is_target && (rename != NULL || IsA(statement, AlterObjectSchemaStmt)))
		ks_history_add(&sink->id, KS_HISTORY_DDL,
					   "a table was renamed to %s, and keeps topic \"%s\"",
					   ks_table_name(table->relid), table->topic);
	else
		ks_refusal_raise_if(sink, ks_table_check_columns(table->relid, &table->options),
							CHANGE_OPTION_HINT);

	if (is_renamed)
	{
		rename_in_options(sink, table, ks_to_utf8(rename->subname), ks_to_utf8(rename->newname));
		ks_history_add(&sink->id, KS_HISTORY_DDL, "column \"%s\" of table %s was renamed to \"%s\"",
					   rename->subname, ks_table_name(table->relid), rename->newname);
	}
	return refresh_columns(sink, table) || is_renamed;
}

/* Follow the statement in the sink's "affected" tables.  "targets" are those that it names. */
static void
follow_sink(const KsSinkDef *sink, const List *targets, const List *affected, const Node *statement)
{
	List *relids = ks_table_relids(sink);
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (table->dropped || !list_member_oid(affected, table->relid))
			continue;
		ks_refusal_raise_if(sink, ks_table_check_overlap(table->relid, relids),
							"Take one of the two out with kafka_sink.remove_table() first.");
		if (follow_table(sink, table, statement, list_member_oid(targets, table->relid)))
			ks_reload_message_write(&sink->id, table->relid);
	}
}

/*
 * With --clean, a dump drops all keys before it comes to the sinks.  In case it keeps the sink, the
 * table then needs repair.
 */
static void
let_dump_drop_key(const KsSinkDef *sink, Oid relid)
{
	ks_repair_note(&sink->id, relid, "a restore dropped its key");
	ereport(WARNING,
			(errmsg("sink \"%s\" loses the key of table %s", sink->name, ks_table_name(relid)),
			 errdetail("It cannot send the table's changes until the key is back.")));
}

/*
 * Refuse DDL on these relations that takes a key from a sink's table or gives its messages another,
 * and store the names of the default key.  A dump adds keys last, so those of a restored sink are
 * left for resync() to check.
 */
static void
follow_keys(const List *relids, bool is_rename)
{
	ListCell *sinks;
	ListCell *tables;

	foreach(sinks, relids != NIL ? ks_search_by_tables(ks_inheritance_with_ancestors(relids)) : NIL)
	{
		const KsSinkDef *sink = lfirst(sinks);

		foreach(tables, ks_restored_awaits_resync(sink) ? NIL : sink->tables)
		{
			const KsTableDef *table = lfirst(tables);
			const KsError *err;
			List *names;
			bool changes_key;

			if (table->dropped)
				continue;
			err = ks_key_check_after_ddl(table->relid, &table->options, relids);
			names = ks_key_check_default_names(table->relid);
			changes_key = !is_rename && ks_envelope_of(&table->options)->is_keyed &&
						  table->options.key_columns.count == 0 &&
						  !equal(names, table->default_key);
			if ((changes_key ? names == NIL : err != NULL) && ks_dump_script_is_running())
			{
				let_dump_drop_key(sink, table->relid);
				continue;
			}
			ks_refusal_raise_if(
				sink, err,
				"Keep the key, and keep it in the replica identity of the table and of each partition; a new partition can be given one before it is attached.");
			if (changes_key)
				ks_refusal_raise(
					sink,
					psprintf("Afterwards, the messages of table %s would have another key.",
							 ks_table_name(table->relid)),
					"Name the key in option \"key.column\" with kafka_sink.alter_table() first.");
			if (!equal(names, table->default_key))
				ks_edit_set_default_key(&sink->id, table->relid, names);
		}
	}
}

/* Refuse to make a sink's table, or a partition of one, unlogged or otherwise unreadable. */
static void
require_readable_storage(Oid relid)
{
	const KsError *err = ks_table_check_storage(relid);
	List *sinks;

	if (err != NULL &&
		(sinks = ks_search_by_tables(get_rel_relispartition(relid) ? ks_inheritance_line(relid)
																   : list_make1_oid(relid))) != NIL)
		ks_refusal_raise_if(
			linitial(sinks), err,
			"Keep the sink's tables and their partitions local and logged, or remove the table from the sink first.");
}

/* The tables that the statement names, or that are of the type that it names. */
static List *
altered_tables(void)
{
	return ks_catalog_oids(
		"WITH named AS"
		" (SELECT oid, relkind, reltype FROM pg_class WHERE oid = ANY (ARRAY("
		"   SELECT objid FROM pg_event_trigger_ddl_commands()"
		"    WHERE classid = 'pg_class'::regclass)))"
		" SELECT oid FROM named WHERE relkind IN ('r', 'p', 'f', 'm')"
		" UNION SELECT d.objid FROM named JOIN pg_depend d ON d.refobjid = reltype"
		"  WHERE relkind = 'c' AND d.refclassid = 'pg_type'::regclass"
		"    AND d.classid = 'pg_class'::regclass AND d.objsubid = 0 AND d.deptype = 'n'",
		NULL);
}

void
ks_event_triggers_after_alter(const Node *statement)
{
	List *affected = NIL;
	List *targets;
	Oid detached;
	ListCell *cell;

	ks_inheritance_ddl_await_sinks(statement);
	ks_schema_ddl_await_sinks(statement);
	if (!has_work())
		return;
	if (IsA(statement, CreateSchemaStmt))
		ks_schema_ddl_follow_names();
	targets = altered_tables();
	if (targets != NIL)
		ks_definition_restore_late_tables(targets);
	foreach(cell, targets)
		affected = list_concat(affected, find_all_inheritors(lfirst_oid(cell), NoLock, NULL));
	ks_silent_change_follow(statement, targets, affected);
	if (targets == NIL)
		return;

	foreach(cell, affected)
		require_readable_storage(lfirst_oid(cell));
	ks_arrival_release(affected);
	foreach(cell, ks_search_by_tables(ks_inheritance_with_ancestors(affected)))
		follow_sink(lfirst(cell), targets, affected, statement);
	follow_keys(affected, IsA(statement, RenameStmt));
	ks_inheritance_ddl_follow_moves(statement);

	/* A table that a sink of its schema cannot send is worth one warning, when it arrives. */
	if (OidIsValid(detached = ks_inheritance_ddl_detached(statement)))
		ks_arrival_follow(list_make1_oid(detached), true, false);
	ks_arrival_follow(ks_inheritance_with_ancestors(targets),
					  !IsA(statement, AlterTableStmt) && !IsA(statement, RenameStmt), true);
	ks_inheritance_ddl_follow_children(statement, affected);
}

void
ks_event_triggers_after_reshape(const Node *statement)
{
	const RenameStmt *rename = (const RenameStmt *) statement;
	List *relids;

	ks_schema_ddl_await_sinks(statement);

	/* Of ALTER EXTENSION, only SET SCHEMA counts.  A script's statements have come here already. */
	if (IsA(statement, AlterExtensionStmt) || IsA(statement, AlterExtensionContentsStmt) ||
		!has_work())
		return;
	if (IsA(rename, RenameStmt) && rename->renameType == OBJECT_SCHEMA)
	{
		ks_definition_dump_await_schema(get_namespace_oid(rename->newname, false));
		ks_schema_ddl_follow_rename(rename->subname, rename->newname);
	}
	relids = ks_ddl_reach_of_command();
	ks_new_versions_record(relids);
	ks_definition_dump_follow_names(relids);
}

/* The tables and columns that the statement drops, as a list of Dropped. */
static List *
dropped_objects(void)
{
	KsCatalog catalog;
	List *objects = NIL;
	uint64 rows;

	ks_catalog_open(&catalog);
	rows =
		ks_catalog_run("SELECT objid, format('%I.%I', address_names[1], address_names[2]) AS name,"
					   "       address_names[3] AS column_name"
					   "  FROM pg_event_trigger_dropped_objects()"
					   " WHERE object_type IN ('table', 'table column', 'materialized view')"
					   " ORDER BY objid, objsubid",
					   NULL);
	for (uint64 row = 0; row < rows; row++)
	{
		Dropped *object = palloc(sizeof(Dropped));

		object->relid = DatumGetObjectId(ks_catalog_datum(row, "objid"));
		object->table = ks_catalog_text(row, "name");
		object->column = ks_catalog_text(row, "column_name");
		objects = lappend(objects, object);
	}
	ks_catalog_close(&catalog);
	return objects;
}

/* Refuse the drop if an option names the column. */
static void
follow_column_drop(const KsSinkDef *sink, const KsTableDef *table, const Dropped *object)
{
	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
	{
		if (with_renamed(&table->options, spec, ks_to_utf8(object->column), "") != NULL)
			ks_refusal_raise(sink,
							 psprintf("Sink option \"%s\" names column \"%s\" of table %s.",
									  spec->name, object->column, object->table),
							 CHANGE_OPTION_HINT);
	}
	ks_history_add(&sink->id, KS_HISTORY_DDL, "column \"%s\" of table %s was dropped",
				   object->column, object->table);
	ks_silent_change_follow_new_columns(sink, table);
	(void) refresh_columns(sink, table);
}

/* Follow the drop of the sink's tables and columns among these. */
static void
follow_drops(const KsSinkDef *sink, const List *objects)
{
	ListCell *cell;

	foreach(cell, objects)
	{
		const Dropped *object = lfirst(cell);
		KsTableDef *table = ks_definition_find_table(sink, object->relid);

		if (table != NULL && object->column != NULL)
			follow_column_drop(sink, table, object);
		else if (table != NULL)
		{
			/* The table comes before any of its columns that a cascade reached first. */
			table->dropped = true;
			ks_edit_mark_dropped(&sink->id, table->relid);
			ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s was dropped", object->table);
		}
		if (table != NULL)
			ks_reload_message_write(&sink->id, table->relid);
	}
}

void
ks_event_triggers_after_drop(const Node *statement)
{
	List *relids = NIL;
	List *objects;
	ListCell *cell;

	if (!has_work())
		return;

	/* First, so that a dropped table gets its last version while it is still the sink's. */
	ks_new_versions_record(ks_ddl_reach_of_drop());
	objects = dropped_objects();
	foreach(cell, objects)
		relids = lappend_oid(relids, ((Dropped *) lfirst(cell))->relid);
	foreach(cell, relids != NIL ? ks_search_by_tables(relids) : NIL)
		follow_drops(lfirst(cell), objects);

	/* DROP INDEX can leave a table with no replica identity. */
	relids = list_concat(
		relids,
		ks_catalog_oids(
			"SELECT oid FROM pg_class c WHERE relreplident = 'i'"
			"   AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisreplident)"
			"   AND EXISTS (SELECT FROM pg_event_trigger_dropped_objects()"
			"                WHERE object_type = 'index' AND (original OR normal))",
			NULL));
	follow_keys(relids, false);

	/* An ALTER TABLE is still under way here, and comes to its own trigger afterwards. */
	if (!IsA(statement, AlterTableStmt))
		ks_inheritance_ddl_follow_children(statement, relids);
	ks_schema_ddl_follow_names();
}
