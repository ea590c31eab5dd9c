/*
 * column_names.c
 *		Restates a table's options in the names that its columns have at one point in time.
 *
 * Where DDL has gone unseen, a column's stored name is not the one in the catalogs.  It then counts
 * as one more name of that column.
 */
#include "postgres.h"

#include "nodes/bitmapset.h"
#include "utils/lsyscache.h"

#include "common/base/pattern.h"
#include "common/options/option_table.h"
#include "common/options/parse.h"
#include "server/base/text.h"
#include "server/rows/column_names.h"
#include "server/rows/filter.h"

bool
ks_column_names_match_one(const char *exclusion, const char *name)
{
	return ks_pattern_matches(exclusion, name, strchr(exclusion, '*') != NULL);
}

bool
ks_column_names_match(const KsNameList *exclusions, const char *name)
{
	for (int i = 0; i < exclusions->count; i++)
	{
		if (ks_column_names_match_one(exclusions->names[i], name))
			return true;
	}
	return false;
}

bool
ks_column_names_hide(const KsTableOptions *options, const char *name)
{
	return (options->columns.count > 0 && !ks_name_list_has(&options->columns, name)) ||
		   ks_column_names_match(&options->excluded_columns, name);
}

KsNameList
ks_column_names_of(Oid relid)
{
	KsNameList names = {0};
	const char *name;

	while ((name = get_attname(relid, (AttrNumber) (names.count + 1), true)) != NULL)
	{
		bool is_dropped = !OidIsValid(get_atttype(relid, (AttrNumber) (names.count + 1)));

		ks_name_list_add(&names, is_dropped ? "" : ks_to_utf8_lossy(name));
	}
	return names;
}

/* The name of a column among "names", by its number; "" if there is no such column. */
static const char *
name_at(const KsNameList *names, int attnum)
{
	return attnum > 0 && attnum <= names->count ? names->names[attnum - 1] : "";
}

/* The position in the history of the last column to give up the name by "lsn", or -1. */
static int
last_holder(const List *former_names, XLogRecPtr lsn, const char *name)
{
	int position = -1;
	ListCell *cell;

	foreach(cell, former_names)
	{
		const KsFormerName *former = lfirst(cell);

		if (strcmp(former->name, name) == 0 && former->until <= lsn)
			position = foreach_current_index(cell);
	}
	return position;
}

/* The name that a column got when it gave up the one at this position; "" if it was dropped. */
static const char *
next_name(const KsTableDef *table, const KsNameList *names, XLogRecPtr lsn, int position)
{
	const List *former_names = table->history.former_names;
	AttrNumber attnum = ((const KsFormerName *) list_nth(former_names, position))->attnum;
	ListCell *cell;

	for_each_from(cell, former_names, position + 1)
	{
		const KsFormerName *later = lfirst(cell);

		if (attnum != InvalidAttrNumber && later->attnum == attnum && later->until <= lsn)
			return later->name;
	}
	return name_at(names, attnum);
}

/* The number of the first column to have a name that none had before; -1 if there is none. */
static int
first_holder(const KsTableDef *table, const char *name)
{
	ListCell *cell;

	foreach(cell, table->history.former_names)
	{
		const KsFormerName *former = lfirst(cell);

		if (strcmp(former->name, name) == 0)
			return former->attnum;
	}
	for (int i = 0; i < table->column_names.count; i++)
	{
		if (strcmp(table->column_names.names[i], name) == 0)
			return i + 1;
	}
	return -1;
}

/*
 * What the column that an option calls "name" is called among "names", which are those at "lsn".
 * The option goes along with each rename, and then means whichever column has the new name.  An
 * option that is newer than the change may use a name that the column got only later.
 */
static const char *
follow_name(const KsTableDef *table, const KsNameList *names, XLogRecPtr lsn, const char *name)
{
	const char *meant = name;

	/* Each turn finds a later position in the history, or ends. */
	while (meant[0] != '\0' && !ks_name_list_has(names, meant))
	{
		int position = last_holder(table->history.former_names, lsn, meant);

		meant = position >= 0 ? next_name(table, names, lsn, position)
							  : name_at(names, first_holder(table, meant));
	}
	return meant[0] != '\0' ? meant : name;
}

/* A name is only ever replaced by one that a column has, so no name is replaced twice. */
static const char *
restate_filter(const KsTableDef *table, const KsNameList *names, XLogRecPtr lsn)
{
	const char *filter = ks_string_from_utf8(table->options.filter);
	bool differs = false;
	ListCell *cell;

	foreach(cell, ks_filter_columns(filter))
	{
		const char *from = ks_to_utf8(lfirst(cell));
		const char *to = follow_name(table, names, lsn, from);

		if (to == from)
			continue;
		filter = ks_filter_rename(filter, lfirst(cell), ks_string_from_utf8(to));
		differs = true;
	}
	return differs ? ks_to_utf8(filter) : NULL;
}

static bool
has_had_other_names(const KsTableDef *table, const KsNameList *names)
{
	for (int i = 0; i < table->column_names.count; i++)
	{
		if (strcmp(table->column_names.names[i], name_at(names, i + 1)) != 0)
			return true;
	}
	return table->history.former_names != NIL;
}

/* The options that read otherwise in these names, with their new values.  Exclusions aside. */
static KsOptionList
restate_options(const KsTableDef *table, const KsNameList *names, XLogRecPtr lsn)
{
	KsOptionList restated = {0};
	const char *filter;

	if (!has_had_other_names(table, names))
		return restated;
	if (table->options.filter != NULL && (filter = restate_filter(table, names, lsn)) != NULL)
		ks_option_list_set(&restated, "filter", filter);
	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
	{
		KsNameList given = ks_option_columns(spec, &table->options);
		KsNameList meant = {0};
		bool differs = false;

		if (given.names == table->options.excluded_columns.names)
			continue;
		for (int i = 0; i < given.count; i++)
		{
			const char *name = follow_name(table, names, lsn, given.names[i]);

			differs |= name != given.names[i];
			if (!ks_name_list_has(&meant, name))
				ks_name_list_add(&meant, name);
		}
		if (differs)
			ks_option_list_set(&restated, spec->name,
							   spec->type == &ks_column_option ? meant.names[0]
															   : ks_name_list_text(&meant));
	}
	return restated;
}

/*
 * The table's exclusions, with the later names of the columns that they have matched.  Sets
 * *renamed to the numbers of the columns that were excluded under a former name.
 */
static KsNameList
all_exclusions(const KsTableDef *table, Bitmapset **renamed)
{
	KsNameList exclusions =
		ks_name_list_union(&table->options.excluded_columns, &table->history.inherited_exclusions);
	ListCell *cell;

	*renamed = NULL;
	foreach(cell, exclusions.count > 0 ? table->history.former_names : NIL)
	{
		const KsFormerName *former = lfirst(cell);

		if (former->attnum == InvalidAttrNumber)
			continue;
		if (ks_column_names_match(&exclusions, former->name))
			*renamed = bms_add_member(*renamed, former->attnum);
		else if (bms_is_member(former->attnum, *renamed))
			ks_name_list_add(&exclusions, former->name);
	}
	return exclusions;
}

/* The exclusions that hide, among "names", all that a row from "written_at" must go without. */
static KsNameList
resolve_exclusions(const KsTableDef *table, const KsNameList *names, XLogRecPtr written_at)
{
	const KsColumnHistory *history = &table->history;
	Bitmapset *renamed;
	const KsNameList given = all_exclusions(table, &renamed);
	KsNameList exclusions = ks_name_list_union(&given, &(KsNameList){0});

	for (int i = 0; i < names->count; i++)
	{
		const char *stored = name_at(&table->column_names, i + 1);

		if (names->names[i][0] != '\0' && !ks_column_names_match(&given, names->names[i]) &&
			(bms_is_member(i + 1, renamed) ||
			 (stored[0] != '\0' && ks_column_names_match(&given, stored)) ||
			 (i < history->nhidden && written_at < history->hidden_until[i])))
			ks_name_list_add(&exclusions, names->names[i]);
	}
	return exclusions;
}

static const KsTableDef *
resolve(const KsTableDef *table, const KsNameList *names, XLogRecPtr lsn, XLogRecPtr written_at)
{
	KsTableDef *resolved = memcpy(palloc(sizeof(KsTableDef)), table, sizeof(KsTableDef));
	KsOptionList restated = restate_options(table, names, lsn);
	KsError err;

	KS_ASSERT(!table->is_resolved);
	resolved->is_resolved = true;
	if (restated.count > 0)
	{
		resolved->option_list = ks_option_list_override(&table->option_list, &restated);
		if (!ks_table_options_parse(&resolved->option_list, &resolved->options, &err))
			ks_error_raise(&err);
	}
	resolved->options.excluded_columns = resolve_exclusions(table, names, written_at);
	resolved->hides_until = KS_NOW;
	for (int i = 0; i < table->history.nhidden; i++)
	{
		if (written_at < table->history.hidden_until[i])
			resolved->hides_until = Min(resolved->hides_until, table->history.hidden_until[i]);
	}
	return resolved;
}

const KsTableDef *
ks_column_names_resolve_at(const KsTableDef *table, XLogRecPtr lsn, XLogRecPtr written_at)
{
	KsNameList names = ks_column_names_of(table->relid);

	return resolve(table, &names, lsn, written_at);
}

const KsTableDef *
ks_column_names_resolve(const KsTableDef *table)
{
	return table->is_resolved ? table : ks_column_names_resolve_at(table, KS_NOW, KS_NOW);
}

const KsTableDef *
ks_column_names_resolve_stored(const KsTableDef *table)
{
	return resolve(table, &table->column_names, KS_NOW, KS_NOW);
}

KsNameList
ks_column_names_list(const KsTableDef *table, bool are_hidden)
{
	KsNameList names = ks_column_names_of(table->relid);
	KsNameList found = {0};

	KS_ASSERT(table->is_resolved);
	for (int i = 0; i < names.count; i++)
	{
		if (names.names[i][0] != '\0' &&
			ks_column_names_hide(&table->options, names.names[i]) == are_hidden)
			ks_name_list_add(&found, names.names[i]);
	}
	return found;
}

/* Version 0.1.0 kept no name of a dropped column. */
List *
ks_column_names_hidden_and_dropped(const KsTableDef *table)
{
	const KsNameList *listed = &table->options.columns;
	Bitmapset *renamed;
	bool excludes = all_exclusions(table, &renamed).count > 0;
	List *attnums = NIL;

	for (int attnum = 1; attnum <= table->column_names.count; attnum++)
	{
		bool is_known = false;
		bool is_listed = listed->count == 0;
		ListCell *cell;

		if (name_at(&table->column_names, attnum)[0] != '\0')
			continue;
		foreach(cell, table->history.former_names)
		{
			const KsFormerName *former = lfirst(cell);

			is_known |= former->attnum == attnum;
			is_listed |= former->attnum == attnum && ks_name_list_has(listed, former->name);
		}
		if (!is_listed || bms_is_member(attnum, renamed) || (excludes && !is_known))
			attnums = lappend_int(attnums, attnum);
	}
	return attnums;
}

KsOptionList
ks_column_names_restate(const KsTableDef *table)
{
	const KsTableOptions *options = &table->options;
	KsNameList names = ks_column_names_of(table->relid);
	KsOptionList restated = restate_options(table, &names, KS_NOW);
	KsNameList hidden = resolve_exclusions(table, &names, KS_NOW);
	KsNameList excluded = ks_name_list_union(&options->excluded_columns, &(KsNameList){0});

	for (int i = 0; i < names.count; i++)
	{
		if (names.names[i][0] != '\0' && ks_column_names_match(&hidden, names.names[i]) &&
			!ks_column_names_match(&excluded, names.names[i]))
			ks_name_list_add(&excluded, names.names[i]);
	}
	if (excluded.count > options->excluded_columns.count)
		ks_option_list_set(&restated, "columns.exclude", ks_name_list_text(&excluded));
	return ks_option_list_override(&table->own_list, &restated);
}
