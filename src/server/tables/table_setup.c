/*
 * table_setup.c
 *		The steps that create_sink(), add_table() and the tables that come by themselves share.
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
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/catalog/table_version.h"
#include "server/decode/scan.h"
#include "server/decode/table_problem.h"
#include "server/options/changes.h"
#include "server/rows/key_check.h"
#include "server/rows/shape.h"
#include "server/rows/table_check.h"
#include "server/rows/topic_check.h"
#include "server/slot/wal.h"
#include "server/tables/child_tables.h"
#include "server/tables/hidden_columns.h"
#include "server/tables/judgement.h"
#include "server/tables/leaf_change.h"
#include "server/tables/replica_identity.h"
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

	if (!ks_table_options_parse(&list, options, &err) ||
		!ks_options_check(&sink->options, options, &err))
		return ks_error_copy(&err);
	ks_definition_add_exclusions(options, &sink->options);
	return NULL;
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
ks_table_setup_topic_by_names(const char *schema, const char *table, const char *sink_name,
							  const KsTableOptions *options)
{
	KsTopicNames names = {
		.database = ks_to_utf8(get_database_name(MyDatabaseId)),
		.schema = schema,
		.table = table,
		.as_debezium = ks_envelope_of(options)->names_topics_as_debezium,
	};

	if (names.as_debezium && options->topic == NULL)
		names.prefix = options->topic_prefix ? options->topic_prefix : ks_to_utf8(sink_name);
	return ks_topic_resolve(ks_options_topic(options), &names);
}

char *
ks_table_setup_topic(Oid relid, const char *sink_name, const KsTableOptions *options)
{
	return ks_table_setup_topic_by_names(ks_to_utf8(get_namespace_name(get_rel_namespace(relid))),
										 ks_to_utf8(get_rel_name(relid)), sink_name, options);
}

void
ks_table_setup_require_rows_of_its_own(Oid relid, const KsOptionList *own)
{
	if (ks_option_is(ks_option_list_get(own, "source.only"), "true") &&
		get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("a sink cannot have ONLY partitioned table %s", ks_table_name(relid)),
				 errdetail("All its rows are in its partitions."),
				 errhint("Leave out ONLY, or name the partitions that you want.")));
}

/* NULL if there is none.  It may be one that has left the sink. */
static KsTableDef *
load_table(const KsSinkDef *sink, Oid relid)
{
	List *relids = list_make1_oid(relid);
	List *tables =
		ks_search_any_definition(relids) ? ks_definition_load_part(&sink->id, relids)->tables : NIL;

	return tables != NIL ? linitial(tables) : NULL;
}

void
ks_table_setup_store(const KsSinkDef *sink, Oid relid, const KsOptionList *own,
					 const KsTableOptions *options)
{
	char *topic = ks_table_setup_topic(relid, sink->name, options);

	ks_table_setup_require_rows_of_its_own(relid, own);
	ks_error_raise(ks_topic_check_purpose(&sink->options, topic));
	ks_edit_add_table(&sink->id, relid, topic, own, ks_key_check_default_names(relid));
}

void
ks_table_setup_start(const KsSinkDef *sink, KsTableDef *table)
{
	const KsError *problem = NULL;

	/* One that waited to join is left to the commit, which looks at its topic too. */
	if (ks_definition_is_in_sink_at(table, KS_NOW))
	{
		ks_child_tables_prepare(sink, table);
		problem = ks_table_problem_of_definition(sink, table);
	}
	if (problem != NULL)
	{
		/* One that was stopped already stays in the sink, where its changes are kept. */
		if (!table->is_stopped)
			ks_table_join_postpone(sink, table);
		ks_judgement_stop(sink, table, problem);
	}
	(void) ks_table_version_record(table);
}

/*
 * Begin to send a table that has just been stored.  "former" is from ks_leaf_change_before_edit().
 */
static void
begin(const KsSinkDef *sink, const KsSinkDef *former, const KsTableDef *table, bool sends_rows,
	  bool has_written)
{
	ks_child_tables_prepare(sink, table);
	ks_leaf_change_follow_edit(former, table->relid);
	ks_table_join_begin(table, sends_rows, has_written);
}

/* The table may have lost rows while it was out, and its earlier ones may not be in Kafka yet. */
static void
note_used_topic(const KsTableDef *table, const KsTableDef *earlier)
{
	if (earlier != NULL && strcmp(earlier->topic, table->topic) == 0)
		ks_repair_note_for_mirror(&table->sink_id, table->relid,
								  "it was out of the sink for a while");
}

void
ks_table_setup_add(const KsSinkDef *sink, Oid relid, const KsOptionList *own,
				   const KsTableOptions *options, bool sends_rows, bool has_written)
{
	const KsSinkDef *former = ks_leaf_change_before_edit(&sink->id, relid);
	KsTableDef *earlier = load_table(sink, relid);
	const KsError *problem;
	KsTableDef *table;

	if (earlier != NULL)
		ks_hidden_columns_retire(earlier);
	(void) ks_vacancy_remove(&sink->id, ks_table_place_name(relid));
	ks_table_setup_store(sink, relid, own, options);
	table = load_table(sink, relid);
	ks_hidden_columns_warn_of_unmatched(own, list_make1(table));

	ks_table_join_postpone(sink, table);
	if ((problem = ks_table_problem_of(sink, table)) != NULL)
		ks_judgement_stop(sink, table, problem);
	else
		begin(sink, former, table, sends_rows, has_written);
	if (sends_rows)
		note_used_topic(table, earlier);
	(void) ks_table_version_record(table);
}

/*
 * Store a table with the options and the names of a vacancy, and return it.  Those options also
 * follow its columns' renames under "earlier", its last definition, which may be NULL.
 */
static KsTableDef *
store_in_place(const KsSinkDef *sink, Oid relid, const KsVacancy *place, const KsTableDef *earlier)
{
	const KsTableDef *last = place->table;
	KsOptionList own = ks_option_list_override(&last->own_list, &(KsOptionList){0});
	const char *topic = last->topic;
	KsTableDef *table;

	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
		ks_option_list_remove(&own, "source.only");
	if (topic[0] == '\0')
		topic = ks_table_setup_topic_by_names(last->first_schema, last->first_name, sink->name,
											  &last->options);
	ks_edit_add_table(&sink->id, relid, topic, &own, ks_key_check_default_names(relid));
	ks_edit_set_first_names(&sink->id, relid, last->first_schema, last->first_name);
	ks_edit_set_names(&sink->id, relid, &last->names);

	table = load_table(sink, relid);
	table->history.former_names =
		ks_column_history_carry_over(last->history.former_names, &last->column_names, relid);
	if (earlier != NULL)
		ks_column_history_add_own(&table->history, &earlier->history);
	table->history.inherited_exclusions =
		ks_name_list_union(&last->history.inherited_exclusions, &(KsNameList){0});
	ks_edit_set_history(table);
	if (ks_options_number_fields(&table->options))
	{
		table->field_numbers = ks_table_version_take_numbers(relid, place->versions);
		ks_edit_set_field_numbers(&sink->id, relid, &table->field_numbers);
	}
	return table;
}

/* The same with the sink's options, under the name that the table has. */
static KsTableDef *
store_as_new(const KsSinkDef *sink, Oid relid, bool was_stored)
{
	ks_edit_add_table(&sink->id, relid,
					  ks_table_setup_topic(relid, sink->name, &sink->options.table_defaults),
					  &(KsOptionList){0}, ks_key_check_default_names(relid));
	if (was_stored)
		ks_edit_set_first_names(&sink->id, relid,
								ks_to_utf8(get_namespace_name(get_rel_namespace(relid))),
								ks_to_utf8(get_rel_name(relid)));
	return load_table(sink, relid);
}

/*
 * A migration often adds the key in a later statement, and rows with no key could not be recalled.
 */
static bool
can_begin_at_once(const KsSinkDef *sink, const KsTableDef *table)
{
	return ks_table_problem_of(sink, table) == NULL &&
		   (!ks_envelope_of(&table->options)->is_keyed || ks_definition_is_keyed(table));
}

void
ks_table_setup_admit(const KsSinkDef *sink, Oid relid, const KsVacancy *place, KsRowsOrigin rows)
{
	const KsSinkDef *former = ks_leaf_change_before_edit(&sink->id, relid);
	KsTableDef *earlier = load_table(sink, relid);
	KsTableDef *table;
	bool sends_rows;

	if (earlier != NULL)
	{
		ks_hidden_columns_retire(earlier);
		ks_edit_keep_past(&sink->id, relid, ks_wal_end());
	}
	table = place != NULL ? store_in_place(sink, relid, place, earlier)
						  : store_as_new(sink, relid, earlier != NULL);
	ks_hidden_columns_inherit(sink, table, place ? place->table : NULL, earlier);
	if (place != NULL || table->history.inherited_exclusions.count > 0)
		table = load_table(sink, relid);

	/*
	 * What a successor brings is mostly a copy of what was sent, so to send it would invent events.
	 */
	sends_rows = rows == KS_ROWS_CREATED ||
				 (place == NULL &&
				  (rows == KS_ROWS_MOVED || table->options.snapshot == KS_SNAPSHOT_INITIAL));
	if (place != NULL && ks_envelope_of(&table->options)->is_keyed)
		ks_repair_note(&sink->id, relid, "it has replaced another table of that name");

	ks_table_join_postpone(sink, table);
	if (!can_begin_at_once(sink, table))
		ks_judgement_ask(list_make1_oid(relid));
	else
	{
		begin(sink, former, table, sends_rows, true);
		if (place != NULL && !sends_rows && !ks_envelope_of(&table->options)->is_keyed &&
			ks_scan_has_pages(table))
			ks_repair_note(&sink->id, relid,
						   "it has replaced another table of that name, with rows of its own");
	}
	if (place == NULL && sends_rows)
		note_used_topic(table, earlier);
	(void) ks_table_version_record(table);
}

void
ks_table_setup_require_sendable(const KsSinkDef *sink)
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

		ks_error_raise(ks_topic_check_keys(table));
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
	ks_replica_identity_review_table(table->relid);
	ks_judgement_ask_for_topic(table);
}

void
ks_table_setup_take_out(const KsTableDef *table)
{
	const KsSinkDef *former = ks_leaf_change_before_edit(&table->sink_id, table->relid);

	ks_table_setup_remove(table);
	ks_leaf_change_follow_edit(former, table->relid);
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
ks_table_setup_check_partitions(const KsSinkDef *sink, Oid relid)
{
	KsError *err = NULL;
	ListCell *cell;

	foreach(cell, ks_table_relids(sink))
		err = err != NULL ? err : ks_table_check_overlap(lfirst_oid(cell), list_make1_oid(relid));
	return err;
}

KsError *
ks_table_setup_check(const KsSinkDef *sink, Oid relid, const KsTableOptions *options, bool is_named)
{
	KsError *err = ks_table_check(relid, sink->owner, options, ks_table_relids(sink), is_named);

	return err != NULL ? err : ks_table_setup_check_partitions(sink, relid);
}
