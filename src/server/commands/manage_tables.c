/*
 * manage_tables.c
 *		Adds, alters and removes one table of a sink.
 *
 * None of these reads the sink's other tables, and only alter_table() restarts its worker.  The
 * table is locked before the sink, which is the order in which DDL comes to them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/catalog/definition.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/table.h"
#include "server/catalog/vacancy.h"
#include "server/commands/manage_tables.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/options/changes.h"
#include "server/tables/leaf_change.h"
#include "server/tables/new_options.h"
#include "server/tables/table_setup.h"

void
ks_manage_tables_note(const KsSinkDef *sink, Oid relid, const char *action,
					  const KsOptionList *changes)
{
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "table %s %s by %s%s%s", ks_table_name(relid),
				   action, GetUserNameFromId(GetUserId(), false), changes->count > 0 ? ": " : "",
				   ks_changes_describe(changes));
}

static int
compare_depths(const ListCell *a, const ListCell *b)
{
	int difference = list_length(lfirst(a)) - list_length(lfirst(b));

	return difference != 0 ? difference : list_oid_cmp(list_head(lfirst(a)), list_head(lfirst(b)));
}

List *
ks_manage_tables_parents_first(const List *relids)
{
	List *lines = NIL;
	List *sorted = NIL;
	ListCell *cell;

	foreach(cell, relids)
		lines = lappend(lines, ks_inheritance_line(lfirst_oid(cell)));
	list_sort(lines, compare_depths);
	foreach(cell, lines)
		sorted = lappend_oid(sorted, linitial_oid(lfirst(cell)));
	return sorted;
}

/* "sink" was loaded with the table's relatives. */
static void
require_addable(const KsSinkDef *sink, Oid relid, const KsTableOptions *options)
{
	if (get_rel_name(relid) == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", relid)));
	if (ks_definition_find_table(sink, relid) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_OBJECT),
				 errmsg("sink \"%s\" already has table %s", sink->name, ks_table_name(relid)),
				 errhint("Change its options with kafka_sink.alter_table().")));
	ks_error_raise(ks_table_setup_check(sink, relid, options, true));
}

void
ks_manage_tables_add(const char *name, Oid relid, const KsOptionList *changes)
{
	bool has_written = !ks_lifecycle_can_start_now();
	KsSinkDef *sink = ks_privileges_part_to_manage(name, ks_table_setup_relatives(relid));
	KsOptionList own = ks_changes_apply(&(KsOptionList){0}, changes);
	KsTableOptions options;

	PreventCommandIfReadOnly("add_table()");
	ks_error_raise(ks_definition_check_connection(sink));
	ks_table_setup_require_per_table(changes);
	ks_error_raise(ks_table_setup_merge_options(sink, &own, &options));
	require_addable(sink, relid, &options);

	/* Those checks keep a hopeless call from holding up writers.  The ones that count follow. */
	ks_table_lock_writers(relid, &options);
	sink = ks_privileges_lock_part(sink, ks_table_setup_relatives(relid),
								   list_member_oid(sink->excluded, relid));
	ks_error_raise(ks_table_setup_merge_options(sink, &own, &options));
	require_addable(sink, relid, &options);

	/*
	 * A child table stays listed as excluded.  Otherwise its parent would send the changes that it
	 * had while it was out.
	 */
	if (list_member_oid(sink->excluded, relid) && !ks_inheritance_is_child(relid))
		ks_edit_set_schemas(&sink->id, sink->schemas,
							list_difference_oid(sink->excluded, list_make1_oid(relid)));
	ks_table_setup_add(sink, relid, &own, &options, options.snapshot == KS_SNAPSHOT_INITIAL,
					   has_written);
	ks_table_setup_require_sendable(ks_definition_load_part(&sink->id, list_make1_oid(relid)));
	ks_manage_tables_note(sink, relid, "added", &own);
}

void
ks_manage_tables_alter(const char *name, Oid relid, const KsOptionList *changes)
{
	List *relids = list_make1_oid(relid);
	KsSinkDef *sink = ks_privileges_part_to_manage(name, relids);
	const KsTableDef *before;
	KsOptionList own;
	KsTableOptions options;

	PreventCommandIfReadOnly("alter_table()");
	ks_error_raise(ks_definition_check_connection(sink));
	(void) ks_table_of_sink(sink, relid);
	ks_table_setup_require_per_table(changes);
	if (changes->count == 0)
		return;

	ks_table_lock(relid);
	sink = ks_privileges_lock_part(sink, relids, true);
	before = ks_table_of_sink(sink, relid);
	own = ks_changes_apply(&before->own_list, changes);
	ks_error_raise(ks_table_setup_merge_options(sink, &own, &options));

	ks_edit_set_table_options(&sink->id, relid, &own);
	(void) ks_new_options_follow(
		sink, before, ks_table_of_sink(ks_definition_load_part(&sink->id, relids), relid), NULL);
	ks_manage_tables_note(sink, relid, "altered", changes);
	ks_lifecycle_restart(sink, false);
}

void
ks_manage_tables_remove(const char *name, Oid relid)
{
	List *relids = list_make1_oid(relid);
	KsSinkDef *sink = ks_privileges_part_to_manage(name, relids);
	const KsTableDef *table;
	const KsSinkDef *former;
	bool could_return;

	PreventCommandIfReadOnly("remove_table()");
	table = ks_table_of_sink(sink, relid);

	/* An owner who has lost the table may still remove it, but may not hold up its writers. */
	if (ks_table_is_owned_by(relid, sink->owner))
		ks_table_lock_writers(relid, &table->options);

	/* A schema or a parent would bring the table back, unless it is listed as excluded. */
	could_return = sink->schemas != NIL || ks_inheritance_is_child(relid);
	sink = ks_privileges_lock_part(sink, relids, could_return);
	former = ks_leaf_change_before_edit(&sink->id, relid);
	ks_table_setup_remove(ks_table_of_sink(sink, relid));
	if (could_return)
		ks_edit_set_schemas(&sink->id, sink->schemas,
							list_append_unique_oid(sink->excluded, relid));
	ks_leaf_change_follow_edit(former, relid);
	ks_manage_tables_note(sink, relid, "removed", &(KsOptionList){0});
}

bool
ks_manage_tables_stop_awaiting(const KsSinkDef *sink, const char *place_name)
{
	const RangeVar *name = ks_table_place_name_parse(place_name);
	const char *table = quote_qualified_identifier(name->schemaname, name->relname);

	if (!ks_vacancy_remove(&sink->id, place_name))
		return false;
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "table %s, which is gone, removed by %s", table,
				   GetUserNameFromId(GetUserId(), false));
	ereport(NOTICE, (errmsg("sink \"%s\" no longer waits for a table %s", sink->name, table)));
	return true;
}

bool
ks_manage_tables_remove_missing(const char *name, const RangeVar *table)
{
	const KsSinkDef *sink = ks_privileges_part_to_manage(name, NIL);
	ListCell *cell;

	PreventCommandIfReadOnly("remove_table()");
	sink = ks_privileges_lock_part(sink, NIL, false);
	if (table->schemaname != NULL)
		return ks_manage_tables_stop_awaiting(
			sink, ks_table_place_name_of(table->schemaname, table->relname));

	foreach(cell, fetch_search_path(false))
	{
		if (ks_manage_tables_stop_awaiting(
				sink, ks_table_place_name_of(get_namespace_name(lfirst_oid(cell)), table->relname)))
			return true;
	}
	return false;
}
