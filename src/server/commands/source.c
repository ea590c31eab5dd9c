/*
 * source.c
 *		Works out which tables a definition gives a sink, and with which options.
 *
 * Creating a sink and replacing one both start from this, so that a definition means the same to
 * both.  A table has its own options before anything is checked or stored.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/source_pattern.h"
#include "server/catalog/table.h"
#include "server/commands/source.h"
#include "server/options/changes.h"
#include "server/rows/table_check.h"
#include "server/tables/schema_tables.h"
#include "server/tables/table_setup.h"

KsSourceTable *
ks_source_find(const KsSource *source, Oid relid)
{
	ListCell *cell;

	foreach(cell, source->relids)
	{
		if (lfirst_oid(cell) == relid)
			return list_nth(source->tables, foreach_current_index(cell));
	}
	return NULL;
}

bool
ks_source_is_child_of(Oid relid, const List *parents)
{
	ListCell *cell;

	for_each_from(cell, ks_inheritance_is_child(relid) ? ks_inheritance_line(relid) : NIL, 1)
	{
		if (list_member_oid(parents, lfirst_oid(cell)))
			return true;
	}
	return false;
}

static KsSourceTable *
add_table(KsSource *source, Oid relid)
{
	KsSourceTable *table = palloc0(sizeof(KsSourceTable));

	table->relid = relid;
	source->tables = lappend(source->tables, table);
	source->relids = lappend_oid(source->relids, relid);
	return table;
}

static void
require_unlisted(const List *relids, Oid relid)
{
	if (list_member_oid(relids, relid))
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("table %s is listed twice", ks_table_name(relid)),
						errhint("List each table once.")));
}

/* A role must not get to lock a table that it cannot give to a sink. */
static void
check_before_lock(const RangeVar *name, Oid relid, Oid old_relid, void *arg)
{
	ks_error_raise(ks_table_check_access(relid, GetUserId()));
}

static void
add_named_table(KsSource *source, const RangeVar *name, bool lock)
{
	Oid relid = RangeVarGetRelidExtended(name, lock ? AccessShareLock : NoLock, 0,
										 lock ? check_before_lock : NULL, NULL);
	KsSourceTable *table;

	require_unlisted(source->relids, relid);
	if (lock)
		ks_table_lock(relid);
	table = add_table(source, relid);
	table->is_named = true;
	if (!name->inh)
		ks_option_list_set(&table->own, "source.only", "true");
}

static void
require_excludable(const KsSource *source, Oid relid)
{
	const KsSourceTable *table = ks_source_find(source, relid);

	if (table != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("table %s is both in the sink's source and left out", ks_table_name(relid)),
				 errhint("List each table once.")));
	if (!ks_schema_tables_could_bring(source->scope, relid, source->relids) &&
		!ks_source_is_child_of(relid, source->relids))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("cannot leave out table %s", ks_table_name(relid)),
			 errdetail(
				 "Only a table that comes with a schema of the source, or that inherits from one of its tables, can be left out."),
			 get_rel_relispartition(relid)
				 ? errhint("Name the partitions that you want in place of their parent.")
				 : errhint("Take it out of the definition.")));
}

static void
apply_setting(KsSource *source, const KsTableSetting *setting, Oid relid)
{
	KsSourceTable *table = ks_source_find(source, relid);
	KsOptionList topic = {0};

	if (table == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_TABLE),
			 errmsg("table %s has options, but is not in the sink's source", ks_table_name(relid)),
			 errhint("Add it to argument \"source\", or take it out of argument \"tables\".")));
	ks_table_setup_require_per_table(&setting->changes);
	if (table->own.count > 0 && ks_changes_include(&setting->changes, "source.only") &&
		!ks_option_is(ks_option_list_get(&setting->changes, "source.only"), "true"))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"source.only\" of table %s contradicts ONLY",
							   ks_table_name(relid)),
						errhint("Omit one of them.")));
	table->is_named = true;
	table->own = ks_changes_apply(&table->own, &setting->changes);
	ks_changes_add(&topic, "topic", setting->topic);
	table->topic = ks_option_list_get(&topic, "topic");
}

KsSource *
ks_source_resolve(const KsSinkDef *sink, const KsCreateSink *command, bool lock)
{
	KsSource *source = palloc0(sizeof(KsSource));
	List *set = NIL; /* the table of each setting */
	List *patterns = ks_source_pattern_adopt(sink->schemas, command->patterns);
	List *brought;
	ListCell *cell;

	/* A schema that the sink has already may be gone for now. */
	ks_schema_tables_require_usable(list_difference_ptr(patterns, sink->schemas));
	source->scope = ks_schema_tables_suppose(sink, patterns);
	if (lock)
		ks_schema_tables_lock(sink, patterns);
	foreach(cell, command->tables)
		add_named_table(source, lfirst(cell), lock);
	foreach(cell, command->settings)
	{
		const KsTableSetting *setting = lfirst(cell);
		Oid relid = RangeVarGetRelid(setting->name, NoLock, false);

		require_unlisted(set, relid);
		set = lappend_oid(set, relid);
		if (setting->is_excluded)
			source->excluded = lappend_oid(source->excluded, relid);
	}

	brought = ks_schema_tables_wanted(source->scope, source->relids);
	foreach(cell, list_difference_oid(brought, source->excluded))
	{
		if (lock && ks_table_is_owned_by(lfirst_oid(cell), sink->owner))
			ks_table_lock(lfirst_oid(cell));
		if (get_rel_name(lfirst_oid(cell)) != NULL)
			(void) add_table(source, lfirst_oid(cell));
	}

	foreach(cell, command->settings)
	{
		const KsTableSetting *setting = lfirst(cell);
		Oid relid = list_nth_oid(set, foreach_current_index(cell));

		if (setting->is_excluded)
			require_excludable(source, relid);
		else
			apply_setting(source, setting, relid);
	}
	return source;
}

void
ks_source_take_options(KsSource *source, const KsSinkDef *sink)
{
	ListCell *cell;

	foreach(cell, source->tables)
	{
		KsSourceTable *table = lfirst(cell);
		KsOptionList own = ks_changes_apply(&table->own, &(KsOptionList){0});
		KsTableOptions *options;

		if (table->topic != NULL)
			ks_option_list_set(&own, "topic", table->topic);
		table->options = &sink->options.table_defaults;
		if (own.count == 0)
			continue;
		table->options = options = palloc(sizeof(KsTableOptions));
		ks_table_setup_blame_options(table->relid,
									 ks_table_setup_merge_options(sink, &own, options));
	}
}
