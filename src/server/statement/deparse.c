/*
 * deparse.c
 *		Turns a stored sink back into a statement.
 *
 * The statement must make an equal sink where there is none, and with OR REPLACE must leave this
 * one as it is.  So it also spells out what the sink has come to by its history: the topic that a
 * renamed table kept, the tables that were removed, and defaults that have changed since.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/options/option_table.h"
#include "server/base/text.h"
#include "server/catalog/source_pattern.h"
#include "server/catalog/table.h"
#include "server/commands/source.h"
#include "server/options/accept.h"
#include "server/options/changes.h"
#include "server/rows/column_names.h"
#include "server/statement/deparse.h"
#include "server/tables/schema_tables.h"
#include "server/tables/table_setup.h"

#define NEXT_ITEM ",\n    "

/* Not quote_literal_cstr(), which writes E'...' for a backslash: our strings have no escapes. */
static char *
quote_string(const char *utf8)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfoChar(&text, '\'');
	for (const char *c = ks_string_from_utf8(utf8); *c != '\0'; c++)
	{
		if (*c == '\'')
			appendStringInfoChar(&text, '\'');
		appendStringInfoChar(&text, *c);
	}
	appendStringInfoChar(&text, '\'');
	return text.data;
}

/* Bare if it is words in lower case that are joined by dots. */
static const char *
quote_key(const char *name)
{
	for (const char *word = name;; word++)
	{
		if (*word < 'a' || *word > 'z')
			return quote_string(name);
		word += strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_");
		if (*word != '.')
			return *word == '\0' ? name : quote_string(name);
	}
}

static int
compare_strings(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* The strings in the order of their bytes. */
static char *
join_sorted(List *items, const char *separator)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	list_sort(items, compare_strings);
	foreach(cell, items)
		appendStringInfo(&text, "%s%s", text.len > 0 ? separator : "", (char *) lfirst(cell));
	return text.data;
}

static char *
deparse_options(const KsOptionList *options, const char *separator)
{
	List *items = NIL;

	for (int i = 0; i < options->count; i++)
	{
		const KsOption *option = &options->items[i];
		const char *value = ks_option_is_secret(option->name) ? KS_HIDDEN_SECRET : option->value;

		items = lappend(items, psprintf("%s = %s", quote_key(option->name), quote_string(value)));
	}
	return join_sorted(items, separator);
}

/* The table as an item of FROM.  NULL if it "comes_with_schema", and there is no more to say. */
static char *
deparse_table(const KsSinkDef *sink, const KsTableDef *table, bool comes_with_schema)
{
	bool keeps_topic =
		strcmp(table->topic, ks_table_setup_topic(table->relid, sink->name, &table->options)) != 0;
	KsOptionList own = ks_column_names_restate(table);
	bool is_only;

	if (comes_with_schema && own.count == 0 && !keeps_topic)
		return NULL;
	is_only = ks_option_is(ks_option_list_get(&own, "source.only"), "true");
	if (is_only)
		ks_option_list_remove(&own, "source.only");
	return psprintf("%s%s%s%s", is_only ? "ONLY " : "", ks_table_name(table->relid),
					own.count > 0 ? psprintf(" (%s)", deparse_options(&own, ", ")) : "",
					keeps_topic ? psprintf(" TO TOPIC %s", quote_string(table->topic)) : "");
}

static List *
source_items(const KsSinkDef *sink)
{
	List *brought = ks_schema_tables_wanted(sink, NIL);
	List *patterns = NIL;
	List *items = NIL;
	ListCell *cell;

	foreach(cell, sink->schemas)
	{
		const KsSourcePattern *pattern = lfirst(cell);

		/* A schema can be renamed to a name that the source has too. */
		patterns =
			list_append_unique(patterns, makeString(ks_source_pattern_text(&pattern->current)));
	}
	foreach(cell, patterns)
		items = lappend(items, strVal(lfirst(cell)));
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);
		char *item;

		if (table->dropped || get_rel_name(table->relid) == NULL)
			continue;
		item = deparse_table(sink, table, list_member_oid(brought, table->relid));
		if (item != NULL)
			items = lappend(items, item);
	}
	return items;
}

/* The names of the removed tables that a schema or a parent could bring back. */
static List *
excluded_items(const KsSinkDef *sink)
{
	List *relids = ks_table_relids(sink);
	List *items = NIL;
	ListCell *cell;

	foreach(cell, list_difference_oid(sink->excluded, relids))
	{
		Oid relid = lfirst_oid(cell);

		if (ks_schema_tables_could_bring(sink, relid, relids) ||
			ks_source_is_child_of(relid, relids))
			items = lappend(items, ks_table_name(relid));
	}
	return items;
}

/* The defaults of the sink's server that a new sink would take, and that this one does not have. */
static List *
declined_items(const KsOptionList *own)
{
	List *items = NIL;
	ListCell *cell;

	foreach(cell, ks_accept_lacking_defaults(own))
		items = lappend(items, pstrdup(quote_key(lfirst(cell))));
	return items;
}

char *
ks_deparse_sink(const KsSinkDef *sink)
{
	KsOptionList own = ks_changes_apply(&sink->own_list, &(KsOptionList){0});
	List *source = source_items(sink);
	List *excluded = excluded_items(sink);
	List *declined;
	StringInfoData text;

	/* A sink from version 0.1.0 has this by default, and a new one would not. */
	if (sink->options.table_defaults.source_only)
		ks_option_list_set(&own, "source.only", "true");
	declined = declined_items(&own);

	initStringInfo(&text);
	appendStringInfo(&text, "CREATE SINK %s\nFROM %s", quote_identifier(sink->name),
					 source != NIL ? join_sorted(source, NEXT_ITEM) : "NULL");
	if (excluded != NIL)
		appendStringInfo(&text, "\nEXCEPT %s", join_sorted(excluded, NEXT_ITEM));
	appendStringInfo(&text, "\nWITH (\n    %s\n)", deparse_options(&own, NEXT_ITEM));
	if (declined != NIL)
		appendStringInfo(&text, "\nWITHOUT (%s)", join_sorted(declined, ", "));
	return text.data;
}
