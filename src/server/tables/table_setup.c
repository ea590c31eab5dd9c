/*
 * table_setup.c
 *		The steps that create_sink(), add_table(), the alter functions and "schema.*" share.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/options/parse.h"
#include "common/options/rules.h"
#include "common/options/topic_name.h"
#include "server/base/text.h"
#include "server/catalog/edit.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/catalog/table.h"
#include "server/catalog/table_version.h"
#include "server/decode/scan.h"
#include "server/options/changes.h"
#include "server/rows/key_check.h"
#include "server/rows/shape.h"
#include "server/rows/table_check.h"
#include "server/tables/child_tables.h"
#include "server/tables/leaf_change.h"
#include "server/tables/table_join.h"
#include "server/tables/table_setup.h"

void
ks_table_setup_require_per_table(const KsOptionList *changes)
{
	for (int i = 0; i < changes->count; i++)
	{
		const KsOptionSpec *spec = ks_option_find(changes->items[i].name);

		if (spec == NULL || !spec->per_table)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("sink option \"%s\" cannot be set for one table",
								   ks_string_from_utf8(changes->items[i].name)),
							errhint("Set it with kafka_sink.alter_sink().  The view "
									"kafka_sink.options shows which are per table.")));
	}
}

KsError *
ks_table_setup_merge_options(const KsSinkDef *sink, const KsOptionList *own,
							 KsTableOptions *options)
{
	KsOptionList list = ks_changes_apply(&sink->option_list, own);
	KsError err;

	if (ks_table_options_parse(&list, options, &err) &&
		ks_options_check(&sink->options, options, &err))
		return NULL;
	return memcpy(palloc(sizeof(KsError)), &err, sizeof(KsError));
}

void
ks_table_setup_blame_options(Oid relid, KsError *err)
{
	if (err == NULL)
		return;
	ks_detail(err, "Table %s has options of its own.%s%s", ks_to_utf8(ks_table_name(relid)),
			  err->detail[0] != '\0' ? " " : "", pstrdup(err->detail));
	ks_error_raise(err);
}

char *
ks_table_setup_topic(Oid relid, const char *sink_name, const KsTableOptions *options)
{
	KsTopicNames names = {
		.database = ks_to_utf8(get_database_name(MyDatabaseId)),
		.schema = ks_to_utf8(get_namespace_name(get_rel_namespace(relid))),
		.table = ks_to_utf8(get_rel_name(relid)),
		.as_debezium = ks_envelope_of(options)->names_topics_as_debezium,
	};

	if (names.as_debezium && options->topic == NULL)
		names.prefix = options->topic_prefix ? options->topic_prefix : ks_to_utf8(sink_name);
	return ks_topic_resolve(ks_options_topic(options), &names);
}

static void
require_data_topic(const KsSinkOptions *options, const char *topic)
{
	if (options->progress_topic != NULL && strcmp(options->progress_topic, topic) == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("topic \"%s\" cannot hold both rows and the sink's progress", topic),
						errhint("Omit \"progress.topic\" to have one generated.")));
}

static void
require_rows_of_its_own(Oid relid, const KsOptionList *own)
{
	if (ks_option_is(ks_option_list_get(own, "source.only"), "true") &&
		get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("a sink cannot have ONLY partitioned table %s", ks_table_name(relid)),
				 errdetail("All its rows are in its partitions."),
				 errhint("Leave out ONLY, or name the partitions that you want.")));
}

void
ks_table_setup_store(const KsSinkDef *sink, Oid relid, const KsOptionList *own,
					 const KsTableOptions *options)
{
	char *topic = ks_table_setup_topic(relid, sink->name, options);

	require_rows_of_its_own(relid, own);
	require_data_topic(&sink->options, topic);
	ks_edit_add_table(&sink->id, relid, topic, own, ks_key_check_default_names(relid));
}

void
ks_table_setup_add(const KsSinkDef *sink, Oid relid, const KsOptionList *own,
				   const KsTableOptions *options, bool sends_rows, bool has_written)
{
	const KsSinkDef *former = ks_leaf_change_before_edit(&sink->id, relid);
	const KsTableDef *table;

	ks_table_setup_store(sink, relid, own, options);
	table = linitial(ks_definition_load_part(&sink->id, list_make1_oid(relid))->tables);
	ks_child_tables_prepare(sink, table);
	ks_leaf_change_follow_edit(former, relid);
	ks_table_join_begin(sink, table, sends_rows, has_written);
	(void) ks_table_version_record(table);
}

void
ks_table_setup_require_within_limits(const KsSinkDef *sink)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink shape", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	int nest_level = NewGUCNestLevel();
	ListCell *cell;

	ks_shape_fix_settings(sink->lc_monetary, false);
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);
		Relation relation = relation_open(table->relid, AccessShareLock);

		(void) ks_shape_build(relation, table, 0);
		relation_close(relation, NoLock);
		MemoryContextReset(context);
	}
	AtEOXact_GUC(false, nest_level);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

void
ks_table_setup_remove(const KsTableDef *table)
{
	ks_repair_forget_table(&table->sink_id, table->relid);
	ks_table_join_end(table);
}

List *
ks_table_setup_relatives(Oid relid)
{
	if (get_rel_name(relid) == NULL)
		return NIL;
	return list_concat(ks_inheritance_with_ancestors(list_make1_oid(relid)),
					   find_all_inheritors(relid, NoLock, NULL));
}

KsError *
ks_table_setup_check(const KsSinkDef *sink, Oid relid, const KsTableOptions *options)
{
	List *relids = ks_table_relids(sink);
	List *errors = ks_table_check(relid, sink->owner, options, relids);
	ListCell *cell;

	foreach(cell, relids)
		errors = ks_error_collect(errors,
								  ks_table_check_overlap(lfirst_oid(cell), list_make1_oid(relid)));

	return errors != NIL ? linitial(errors) : NULL;
}

static bool
option_differs(const KsTableDef *before, const KsTableDef *after, const char *option)
{
	const char *old = ks_option_list_get(&before->option_list, option);
	const char *new = ks_option_list_get(&after->option_list, option);

	return old == NULL || new == NULL ? old != new : strcmp(old, new) != 0;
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

const char *
ks_table_setup_follow_options(const KsSinkDef *sink, const KsTableDef *before,
							  const KsTableDef *after, const char *given_topic)
{
	const char *topic = given_topic != NULL ? given_topic : choose_topic(sink, before, after);
	KsError err;

	KS_ASSERT(before->relid == after->relid);
	require_data_topic(&sink->options, topic);
	if (strcmp(topic, after->topic) != 0)
		ks_edit_set_topic(&sink->id, after->relid, topic);
	if (after->dropped)
		return topic;

	if (!ks_options_check(&sink->options, &after->options, &err))
		ks_table_setup_blame_options(after->relid, &err);
	require_rows_of_its_own(after->relid, &after->own_list);
	ks_error_raise(ks_table_check_columns(after->relid, &after->options));
	ks_error_raise(ks_key_check(after->relid, &after->options));
	require_same_rows(before, after);
	ks_child_tables_prepare(sink, after);

	if (ks_envelope_of(&before->options)->is_keyed && ks_envelope_of(&after->options)->is_keyed &&
		strcmp(topic, before->topic) == 0 &&
		(option_differs(before, after, "filter") || option_differs(before, after, "key.column")) &&
		ks_scan_has_pages(after))
		ks_repair_note(&sink->id, after->relid, "its filter or its key was changed");
	return topic;
}
