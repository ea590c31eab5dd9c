/*
 * hidden_columns.c
 *		Writes the parts of a column history that hide columns.
 */
#include "postgres.h"

#include "common/options/parse.h"
#include "server/base/text.h"
#include "server/catalog/edit.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/catalog/vacancy.h"
#include "server/control/commit_actions.h"
#include "server/rows/column_names.h"
#include "server/slot/wal.h"
#include "server/tables/hidden_columns.h"

void
ks_hidden_columns_store_history(const KsTableDef *table)
{
	KsOptionList own;

	if (!ks_catalog_has_old_storage())
	{
		ks_edit_set_history(table);
		return;
	}
	own = ks_column_names_restate(table);
	ks_edit_set_table_options(&table->sink_id, table->relid, &own);
}

/* A column of the key is no secret, even where it is left out of the value. */
static bool
is_hidden(const KsTableDef *resolved, const char *name)
{
	const KsTableOptions *options = &resolved->options;

	if (name[0] == '\0' || !ks_column_names_hide(options, name))
		return false;
	if (options->key_columns.count > 0)
		return !ks_name_list_has(&options->key_columns, name);
	return !ks_envelope_of(options)->is_keyed ||
		   !list_member(resolved->default_key, makeString(ks_string_from_utf8(name)));
}

/* Does "columns" list a name that the column had?  In a change of that time, it means this one. */
static bool
lists_former_name(const KsTableDef *table, AttrNumber attnum)
{
	ListCell *cell;

	foreach(cell, table->history.former_names)
	{
		const KsFormerName *former = lfirst(cell);

		if (former->attnum == attnum && ks_name_list_has(&table->options.columns, former->name))
			return true;
	}
	return false;
}

/*
 * In "history", hide until this LSN what "before" hides and "after" does not, which may be NULL.
 * Returns whether that is any column.
 */
static bool
keep_hidden(KsColumnHistory *history, const KsTableDef *before, const KsTableDef *after,
			XLogRecPtr until)
{
	const KsTableDef *resolved = ks_column_names_resolve_stored(before);
	const KsTableOptions *now = after ? &ks_column_names_resolve_stored(after)->options : NULL;
	bool any = false;
	ListCell *cell;

	for (int i = 0; i < before->column_names.count; i++)
	{
		const char *name = before->column_names.names[i];

		if (is_hidden(resolved, name) && (now == NULL || !ks_column_names_hide(now, name) ||
										  lists_former_name(after, (AttrNumber) (i + 1))))
		{
			ks_column_history_hide(history, (AttrNumber) (i + 1), until);
			any = true;
		}
	}
	foreach(cell, ks_column_names_hidden_and_dropped(before))
	{
		AttrNumber attnum = (AttrNumber) lfirst_int(cell);

		if (attnum > history->nhidden || history->hidden_until[attnum - 1] < until)
			ks_column_history_hide(history, attnum, until);
		any = true;
	}
	return any;
}

/* A KsRelationStep.  Until the commit, others go on writing under the old options. */
static void
end_at_commit(const List *relids)
{
	ListCell *sinks;
	ListCell *cell;

	foreach(sinks, ks_catalog_exists() ? ks_search_by_any_definition(relids) : NIL)
	{
		foreach(cell, ((const KsSinkDef *) lfirst(sinks))->tables)
		{
			KsTableDef *table = lfirst(cell);
			KsColumnHistory *history = &table->history;
			bool is_open = false;

			for (int i = 0; i < history->nhidden; i++)
			{
				if (history->hidden_until[i] != KS_NOW)
					continue;
				history->hidden_until[i] = ks_wal_end();
				is_open = true;
			}
			if (is_open)
				ks_edit_set_history(table);
		}
	}
}

/* Has the user just said of this very table which columns it sends, or that it excludes none? */
static bool
overrules_inherited(const KsTableDef *before, const KsTableDef *after)
{
	const KsOptionList *own = &after->own_list;

	return (ks_option_list_differs(&before->own_list, own, "columns.exclude") &&
			ks_option_is(ks_option_list_get(own, "columns.exclude"), "")) ||
		   (ks_option_list_differs(&before->own_list, own, "columns") &&
			after->options.columns.count > 0) ||
		   (ks_option_list_differs(&before->own_list, own, "value.column") &&
			after->options.value_column != NULL);
}

/* One who excludes the name of a column does not mean the columns that had that name before. */
static void
forget_earlier_holders(const KsTableDef *before, KsTableDef *after)
{
	const KsTableOptions *earlier = &ks_column_names_resolve_stored(before)->options;
	ListCell *cell;

	foreach(cell, after->history.former_names)
	{
		KsFormerName *former = lfirst(cell);

		if (ks_name_list_has(&after->column_names, former->name) &&
			ks_name_list_has(&after->options.excluded_columns, former->name) &&
			!ks_column_names_match(&earlier->excluded_columns, former->name) &&
			former->attnum > 0 && former->attnum <= after->column_names.count &&
			after->column_names.names[former->attnum - 1][0] != '\0')
			former->attnum = InvalidAttrNumber;
	}
}

/* The table's own options hide more.  Its waiting changes include those of its predecessors. */
static void
hide_in_predecessors(const KsTableOptions *earlier, const KsTableDef *after)
{
	const KsTableDef *resolved = ks_column_names_resolve_stored(after);
	const KsNameList *exclusions = &resolved->options.excluded_columns;
	KsNameList added = {0};

	for (int i = 0; i < exclusions->count; i++)
	{
		if (!ks_name_list_has(&earlier->excluded_columns, exclusions->names[i]))
			ks_name_list_add(&added, exclusions->names[i]);
	}
	for (int i = 0; i < after->column_names.count; i++)
	{
		const char *name = after->column_names.names[i];

		if (is_hidden(resolved, name) && !ks_column_names_hide(earlier, name) &&
			!ks_column_names_match(&added, name))
			ks_name_list_add(&added, name);
	}
	ks_edit_exclude_in_predecessors(after, &added);
}

bool
ks_hidden_columns_follow_options(const KsTableDef *before, KsTableDef *after)
{
	const KsTableOptions *earlier = &ks_column_names_resolve_stored(before)->options;
	const KsTableOptions *later;
	bool overrules = !after->dropped && overrules_inherited(before, after);
	bool shows_more = false;

	if (!overrules &&
		!ks_option_list_differs(&before->option_list, &after->option_list, "columns") &&
		ks_name_list_equal(&before->options.excluded_columns, &after->options.excluded_columns))
		return false;

	if (overrules)
		after->history.inherited_exclusions = (KsNameList){0};
	forget_earlier_holders(before, after);
	if (keep_hidden(&after->history, before, after, KS_NOW))
	{
		ks_error_raise(ks_catalog_has_old_storage() ? ks_catalog_check_version() : NULL);
		ks_commit_actions_step_for(end_at_commit, list_make1_oid(after->relid));
	}
	ks_edit_set_history(after);
	if (!after->dropped &&
		(ks_option_list_differs(&before->own_list, &after->own_list, "columns") ||
		 ks_option_list_differs(&before->own_list, &after->own_list, "columns.exclude")))
		hide_in_predecessors(earlier, after);

	later = &ks_column_names_resolve_stored(after)->options;
	for (int i = 0; i < after->column_names.count; i++)
	{
		const char *name = after->column_names.names[i];

		shows_more |= name[0] != '\0' && ks_column_names_hide(earlier, name) &&
					  !ks_column_names_hide(later, name);
	}
	return shows_more;
}

void
ks_hidden_columns_retire(KsTableDef *table)
{
	KS_ASSERT(table->dropped);
	if (table->nturns == 0 ||
		!keep_hidden(&table->history, table, NULL, table->turns[table->nturns - 1]))
		return;
	ks_error_raise(ks_catalog_has_old_storage() ? ks_catalog_check_version() : NULL);
	ks_edit_set_history(table);
}

static bool
has_columns_of(const KsTableDef *table, const KsTableDef *other)
{
	for (int i = 0; i < other->column_names.count; i++)
	{
		const char *name = other->column_names.names[i];

		if (name[0] != '\0' && !ks_name_list_has(&table->column_names, name))
			return false;
	}
	return true;
}

/*
 * What "table" is to exclude because "other" does.  What that has inherited itself is not passed
 * on, or no exclusion could ever be ended.  The columns that "columns" does not list may be as
 * harmless as "created_at", so they count only for a table that looks like a copy.
 */
static KsNameList
passed_on(const KsTableDef *other, const KsTableDef *table)
{
	KsTableDef own = *other;
	const KsTableDef *resolved;
	KsNameList names;

	own.history.inherited_exclusions = (KsNameList){0};
	resolved = ks_column_names_resolve_stored(&own);
	names = ks_name_list_union(&resolved->options.excluded_columns, &(KsNameList){0});
	for (int i = 0; i < other->column_names.count; i++)
	{
		const char *name = other->column_names.names[i];

		if (other->options.columns.count > 0 && is_hidden(resolved, name) &&
			has_columns_of(table, other))
			ks_name_list_add(&names, name);
	}
	return names;
}

static bool
sends_any(const KsTableDef *table, const char *exclusion)
{
	const KsTableOptions *options = &ks_column_names_resolve_stored(table)->options;

	for (int i = 0; i < table->column_names.count; i++)
	{
		const char *name = table->column_names.names[i];

		if (name[0] != '\0' && ks_column_names_match_one(exclusion, name) &&
			!ks_column_names_hide(options, name))
			return true;
	}
	return false;
}

static void
announce(const KsSinkDef *sink, const KsTableDef *table, const KsTableOptions *before)
{
	StringInfo hidden = makeStringInfo();

	for (int i = 0; i < table->column_names.count; i++)
	{
		const char *name = table->column_names.names[i];

		if (name[0] != '\0' && !ks_column_names_hide(before, name) &&
			ks_column_names_match(&table->history.inherited_exclusions, name))
			appendStringInfo(hidden, "%s\"%s\"", hidden->len > 0 ? ", " : "",
							 ks_string_from_utf8(name));
	}
	if (hidden->len > 0)
		ereport(NOTICE, (errmsg("sink \"%s\" hides %s of table %s", sink->name, hidden->data,
								ks_table_name(table->relid)),
						 errdetail("Another table of the sink excludes a column of that name."),
						 errhint("To send it, give this table an empty \"columns.exclude\" with "
								 "kafka_sink.alter_table().")));
}

void
ks_hidden_columns_inherit(const KsSinkDef *sink, KsTableDef *table, const KsTableDef *predecessor,
						  const KsTableDef *former)
{
	const KsTableOptions *own = &ks_column_names_resolve_stored(table)->options;
	List *others = ks_search_hiding_tables(sink);
	KsNameList *inherited = &table->history.inherited_exclusions;
	List *hiding = others != NIL ? ks_definition_load_part(&sink->id, others)->tables : NIL;
	ListCell *cell;

	hiding = list_concat(hiding, ks_vacancy_load_hiding(sink));
	if (predecessor != NULL)
		hiding = lappend(hiding, unconstify(KsTableDef *, predecessor));
	if (former != NULL)
		hiding = lappend(hiding, unconstify(KsTableDef *, former));

	foreach(cell, hiding)
	{
		const KsTableDef *other = lfirst(cell);
		KsNameList names = other->relid != table->relid || other == former ? passed_on(other, table)
																		   : (KsNameList){0};

		for (int i = 0; i < names.count; i++)
		{
			if (!ks_name_list_has(&own->excluded_columns, names.names[i]) &&
				!ks_name_list_has(inherited, names.names[i]) &&
				(predecessor == NULL || other == former || !sends_any(predecessor, names.names[i])))
				ks_name_list_add(inherited, names.names[i]);
		}
	}
	if (inherited->count == 0)
		return;
	ks_hidden_columns_store_history(table);
	announce(sink, table, own);
}

static bool
matches_any_column(const char *exclusion, const KsTableDef *table)
{
	ListCell *cell;

	for (int i = 0; i < table->column_names.count; i++)
	{
		const char *name = table->column_names.names[i];

		if (name[0] != '\0' && ks_column_names_match_one(exclusion, name))
			return true;
	}
	foreach(cell, table->history.former_names)
	{
		const KsFormerName *former = lfirst(cell);

		if (former->attnum > 0 && former->attnum <= table->column_names.count &&
			table->column_names.names[former->attnum - 1][0] != '\0' &&
			ks_column_names_match_one(exclusion, former->name))
			return true;
	}
	return false;
}

void
ks_hidden_columns_warn_of_unmatched(const KsOptionList *given, const List *tables)
{
	const char *value = ks_option_list_get(given, "columns.exclude");
	KsTableOptions options;
	const KsNameList *exclusions = &options.excluded_columns;
	KsError err;

	if (value == NULL)
		return;
	if (!ks_table_options_parse(&(KsOptionList){&(KsOption){"columns.exclude", value}, 1}, &options,
								&err))
		ks_error_raise(&err);

	for (int i = 0; i < exclusions->count; i++)
	{
		bool matches = false;
		ListCell *cell;

		foreach(cell, tables)
		{
			const KsTableDef *table = lfirst(cell);

			matches =
				matches || (!table->dropped && matches_any_column(exclusions->names[i], table));
		}
		if (!matches)
			ereport(WARNING,
					(errmsg("\"%s\" in sink option \"columns.exclude\" matches no column",
							ks_string_from_utf8(exclusions->names[i])),
					 errdetail("It will apply to any column that gets such a name."),
					 errhint("If it is mistyped, correct it: until then the column is sent.")));
	}
}
