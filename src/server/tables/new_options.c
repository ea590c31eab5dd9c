/*
 * new_options.c
 *		Checks a table against its new options, and works out what they change in its topic.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/options/option_table.h"
#include "common/options/rules.h"
#include "server/base/text.h"
#include "server/catalog/edit.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/known_topic.h"
#include "server/catalog/repair.h"
#include "server/catalog/table.h"
#include "server/decode/scan.h"
#include "server/rows/column_names.h"
#include "server/rows/table_check.h"
#include "server/rows/topic_check.h"
#include "server/tables/child_tables.h"
#include "server/tables/hidden_columns.h"
#include "server/tables/judgement.h"
#include "server/tables/new_options.h"
#include "server/tables/table_setup.h"

static bool
option_differs(const KsTableDef *before, const KsTableDef *after, const char *option)
{
	return ks_option_list_differs(&before->option_list, &after->option_list, option);
}

/* Does "topic.prefix" go into the name of the topic? */
static bool
takes_prefix(const KsTableOptions *options)
{
	return ks_envelope_of(options)->names_topics_as_debezium && options->topic == NULL;
}

/*
 * A table keeps its topic, even if it has been renamed, unless the options that name the topic have
 * changed.  A dropped table has no name to fill a pattern with, so its last rows may stay where
 * they are.
 */
static const char *
choose_topic(const KsSinkDef *sink, const KsTableDef *before, const KsTableDef *after)
{
	const char *pattern = ks_options_topic(&after->options);

	if (strcmp(pattern, ks_options_topic(&before->options)) == 0 &&
		takes_prefix(&after->options) == takes_prefix(&before->options) &&
		!(takes_prefix(&after->options) && option_differs(before, after, "topic.prefix")))
		return after->topic;
	if (get_rel_name(after->relid) != NULL)
		return ks_table_setup_topic(after->relid, sink->name, &after->options);
	return strchr(pattern, '{') == NULL ? pattern : after->topic;
}

/*
 * New options also apply to the changes that are waiting in the WAL.  So there is no position at
 * which child tables could join or leave, and "source.only" can change only if they are empty.
 */
static void
require_same_rows(const KsTableDef *before, const KsTableDef *after)
{
	ListCell *cell;

	if (before->options.source_only == after->options.source_only)
		return;
	foreach(cell,
			ks_inheritance_children(before->options.source_only ? after : before, AccessShareLock))
	{
		if (ks_scan_leaf_has_pages(lfirst_oid(cell)))
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot change option \"source.only\" of table %s",
						ks_table_name(after->relid)),
				 errdetail("Table %s inherits from it, and is not empty.",
						   ks_table_name(lfirst_oid(cell))),
				 errhint("In one transaction, take it out with kafka_sink.remove_table() and add "
						 "it with the new option with kafka_sink.add_table().")));
	}
}

static List *
find_faults(const KsSinkDef *sink, const KsTableDef *table)
{
	return ks_table_check_options(table->relid, sink->owner,
								  &ks_column_names_resolve(table)->options, true);
}

static bool
is_among(const KsError *err, const List *errors)
{
	ListCell *cell;

	foreach(cell, errors)
	{
		if (strcmp(ks_error_message(err), ks_error_message(lfirst(cell))) == 0)
			return true;
	}
	return false;
}

/* What DDL has done to a table must not keep its sink from being altered. */
static void
require_no_new_fault(const KsSinkDef *sink, const KsTableDef *before, const KsTableDef *after)
{
	List *faults = find_faults(sink, after);
	List *earlier = faults != NIL ? find_faults(sink, before) : NIL;
	const KsError *clash = ks_topic_check_keys(after);
	ListCell *cell;

	foreach(cell, faults)
	{
		if (!is_among(lfirst(cell), earlier))
			ks_error_raise(lfirst(cell));
	}
	if (clash != NULL && (strcmp(before->topic, after->topic) != 0 ||
						  (ks_topic_check_keys(before) == NULL && !before->is_stopped)))
		ks_error_raise(clash);
}

/* An option for which old messages no longer say what new ones would; NULL if there is none. */
static const char *
find_new_form(const KsTableDef *before, const KsTableDef *after)
{
	const KsTableOptions *options = &after->options;
	const KsTableDef *resolved_before = ks_column_names_resolve(before);
	const KsTableDef *resolved_after = ks_column_names_resolve(after);

	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
	{
		/* Ids come from the registry, and only those in keys make a message another. */
		if (spec->shapes_messages && (spec->per_table || ks_key_format_of(options)->has_schema) &&
			option_differs(resolved_before, resolved_after, spec->name))
			return spec->name;
	}

	/* A format with no fields knows a column by its position. */
	if (ks_format_of(options)->has_fields)
		return NULL;
	if (option_differs(resolved_before, resolved_after, "columns"))
		return "columns";
	return option_differs(before, after, "columns.exclude") ? "columns.exclude" : NULL;
}

static void
note_for_repair(const KsSinkDef *sink, const KsTableDef *before, const KsTableDef *after,
				bool shows_more)
{
	const char *option = find_new_form(before, after);
	bool is_moved = strcmp(before->topic, after->topic) != 0;
	bool has_other_rows =
		option_differs(ks_column_names_resolve(before), ks_column_names_resolve(after), "filter");
	bool has_pages;

	if (!ks_definition_is_in_sink_at(after, KS_NOW) || !(is_moved || shows_more || option != NULL))
		return;

	/*
	 * The topic of an empty table may still have live keys: their deletes were not sent, or wait
	 * in the WAL and will be sent under the new options.
	 */
	if (!(has_pages = ks_scan_has_pages(after)) && !ks_known_topic_exists(after))
		return;

	if (is_moved)
		ks_repair_note_for_mirror(&sink->id, after->relid, "it was moved to that topic");
	else if (has_other_rows && has_pages && ks_envelope_of(&before->options)->is_keyed &&
			 ks_envelope_of(&after->options)->is_keyed)
		ks_repair_note(&sink->id, after->relid, "its filter was changed");
	else
		ks_repair_note_for_mirror(&sink->id, after->relid,
								  option != NULL ? psprintf("option \"%s\" was changed", option)
												 : "a column is no longer hidden");

	if (is_moved && before->is_topic_known && !ks_definition_is_mirror(after))
		ereport(NOTICE,
				(errmsg("topic \"%s\" does not get the rows that table %s has sent so far",
						ks_string_from_utf8(after->topic), ks_table_name(after->relid)),
				 errhint("To send the rows that it has, run SELECT kafka_sink.snapshot(%s, %s);",
						 quote_literal_cstr(sink->name),
						 quote_literal_cstr(ks_table_name(after->relid)))));
}

const char *
ks_new_options_follow(const KsSinkDef *sink, const KsTableDef *before, const KsTableDef *stored,
					  const char *given_topic)
{
	const char *topic = given_topic != NULL ? given_topic : choose_topic(sink, before, stored);
	KsTableDef after = *stored;
	bool shows_more;
	KsError err;

	KS_ASSERT(before->relid == after.relid);
	ks_error_raise(ks_topic_check_purpose(&sink->options, topic));
	if (strcmp(topic, after.topic) != 0)
	{
		const KsSinkDef *moved;

		ks_judgement_ask_for_topic(before);
		ks_edit_set_topic(&sink->id, after.relid, topic);
		moved = ks_definition_load_part(&sink->id, list_make1_oid(after.relid));
		if (moved->tables != NIL)
			after = *(const KsTableDef *) linitial(moved->tables);
	}
	shows_more = ks_hidden_columns_follow_options(before, &after);
	if (after.dropped)
		return topic;

	if (!ks_options_check(&sink->options, &after.options, &err))
		ks_table_setup_blame_options(after.relid, &err);
	ks_table_setup_require_rows_of_its_own(after.relid, &after.own_list);
	require_no_new_fault(sink, before, &after);
	require_same_rows(before, &after);
	if (ks_option_list_differs(&before->own_list, &after.own_list, "columns.exclude"))
		ks_hidden_columns_warn_of_unmatched(&after.own_list, list_make1(&after));

	ks_judgement_ask(list_make1_oid(after.relid));
	if (ks_definition_is_in_sink_at(&after, KS_NOW))
		ks_child_tables_prepare(sink, &after);
	note_for_repair(sink, before, &after, shows_more);
	return topic;
}
