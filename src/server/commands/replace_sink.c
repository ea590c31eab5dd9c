/*
 * replace_sink.c
 *		Makes a sink equal to a definition, by the steps that alter it and its tables.
 *
 * The sink is first compared with the definition under no lock, so that a definition that is
 * applied again holds up nobody.  If they differ, the tables concerned are locked and then the
 * sink, which is the order in which DDL comes to them, and the two are compared once more.
 *
 * All options are stored before any table is checked against them, so the sink is judged only as it
 * will be at the end.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/edit.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/table.h"
#include "server/catalog/vacancy.h"
#include "server/commands/manage_schemas.h"
#include "server/commands/manage_sink.h"
#include "server/commands/manage_tables.h"
#include "server/commands/replace_sink.h"
#include "server/commands/sink_table.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/options/accept.h"
#include "server/options/changes.h"
#include "server/rows/table_check.h"
#include "server/tables/hidden_columns.h"
#include "server/tables/leaf_change.h"
#include "server/tables/new_options.h"
#include "server/tables/removed_table.h"
#include "server/tables/schema_tables.h"
#include "server/tables/table_setup.h"

/* How a sink differs from a definition.  Lists are of OIDs. */
typedef struct Plan
{
	const KsSinkDef *sink;	 /* as it is */
	const KsSinkDef *target; /* with the definition's options */
	KsOptionList changes;	 /* from the one's own options to the other's */
	KsSource *source;
	List *added;
	List *altered; /* in their own options or their topic */
	List *removed;
	List *relids;	/* all the tables that the sink will have */
	List *excluded; /* for KsSinkDef */
	List *newly_excluded;
	List *no_longer_excluded; /* and yet not added, such as an unlogged table */
	List *added_schemas;	  /* these two are of KsSourcePattern */
	List *removed_schemas;
	KsNameList awaited; /* names of tables that are gone, and that the sink would take again */
} Plan;

/* The topic that the definition gives the table in so many words; NULL if it gives none. */
static const char *
given_topic(const Plan *plan, const KsSourceTable *wanted)
{
	return wanted->topic ? ks_table_setup_topic(wanted->relid, plan->sink->name, wanted->options)
						 : NULL;
}

/*
 * In a sink from version 0.1.0, "source.only" is true unless it is set.  So to name that value is
 * no change, and a false that the definition takes for granted has to stay.
 */
static void
allow_for_old_default(const KsSinkDef *sink, KsOptionList *own)
{
	const char *stored = ks_option_list_get(&sink->own_list, "source.only");
	const char *wanted = ks_option_list_get(own, "source.only");

	if (stored == NULL && ks_option_is(wanted, "true"))
		ks_option_list_remove(own, "source.only");
	else if (wanted == NULL && ks_option_is(stored, "false"))
		ks_option_list_set(own, "source.only", "false");
}

static void
compare_options(Plan *plan, const KsCreateSink *command)
{
	const KsSinkDef *sink = plan->sink;
	KsOptionList own = ks_accept_definition(sink, &command->changes, &command->declined);
	KsSinkDef *target;

	if (sink->is_only_by_default)
		allow_for_old_default(sink, &own);
	plan->changes = ks_changes_between(&sink->own_list, &own);
	plan->target = sink;
	if (plan->changes.count == 0)
		return;

	plan->target = target = ks_accept_sink_options(sink, &own, &plan->changes);
	if (sink->is_only_by_default && ks_option_list_get(&own, "source.only") == NULL)
	{
		ks_option_list_set(&target->option_list, "source.only", "true");
		target->options.table_defaults.source_only = true;
	}
}

/*
 * Is this a table that the sink's patterns match, and that it has had reason not to add, such as a
 * child that is sent with its parent?  It stays out, unless the definition names it.
 */
static bool
stays_left_out(const Plan *plan, const KsSourceTable *wanted)
{
	const KsSinkDef *sink = plan->sink;

	return !wanted->is_named && !list_member_oid(sink->excluded, wanted->relid) &&
		   ks_schema_tables_covers(sink, wanted->relid) &&
		   ks_table_check_overlap(wanted->relid, plan->removed) == NULL &&
		   (plan->changes.count == 0 || ks_inheritance_is_child(wanted->relid) ||
			ks_table_check(wanted->relid, sink->owner, wanted->options, plan->source->relids,
						   false) != NULL);
}

static void
compare_tables(Plan *plan)
{
	ListCell *cell;

	/* A definition cannot name a table that went without an event trigger's seeing it. */
	foreach(cell, list_difference_oid(ks_table_relids(plan->sink), plan->source->relids))
	{
		if (get_rel_name(lfirst_oid(cell)) != NULL)
			plan->removed = lappend_oid(plan->removed, lfirst_oid(cell));
	}
	foreach(cell, plan->source->tables)
	{
		const KsSourceTable *wanted = lfirst(cell);
		const KsTableDef *table = ks_definition_find_table(plan->sink, wanted->relid);

		if (table == NULL && stays_left_out(plan, wanted))
			continue;
		plan->relids = lappend_oid(plan->relids, wanted->relid);
		if (table == NULL)
			plan->added = lappend_oid(plan->added, wanted->relid);
		else if (ks_changes_between(&table->own_list, &wanted->own).count > 0 ||
				 (wanted->topic != NULL && strcmp(given_topic(plan, wanted), table->topic) != 0))
			plan->altered = lappend_oid(plan->altered, wanted->relid);
	}
}

/*
 * A child table stays excluded for as long as the sink may decode changes of its parent, which
 * would otherwise send those that the child had while it was out.
 */
static void
compare_exclusions(Plan *plan)
{
	const KsSource *source = plan->source;
	List *decoded = NIL;
	List *parents = NIL;
	ListCell *cell;

	foreach(cell, plan->sink->tables)
		decoded = lappend_oid(decoded, ((KsTableDef *) lfirst(cell))->relid);
	foreach(cell, source->tables)
	{
		const KsSourceTable *wanted = lfirst(cell);

		if (!wanted->options->source_only)
			parents = lappend_oid(parents, wanted->relid);
	}

	plan->newly_excluded = list_difference_oid(source->excluded, plan->sink->excluded);
	plan->excluded = list_copy(source->excluded);
	foreach(cell, list_difference_oid(plan->sink->excluded, source->excluded))
	{
		Oid relid = lfirst_oid(cell);

		if (!ks_source_is_child_of(relid, decoded))
			continue;
		if (!list_member_oid(source->relids, relid) && ks_source_is_child_of(relid, parents))
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("sink \"%s\" cannot send table %s as part of its parent again",
						plan->sink->name, ks_table_name(relid)),
				 errdetail("The table was once taken out of the sink."),
				 errhint(
					 "Name it in the source to give it a topic of its own, or leave it out with EXCEPT or with a null in argument \"tables\".")));
		plan->excluded = lappend_oid(plan->excluded, relid);
	}
	foreach(cell, list_difference_oid(plan->sink->excluded, plan->excluded))
	{
		if (ks_schema_tables_could_bring(source->scope, lfirst_oid(cell), source->relids))
			plan->no_longer_excluded = lappend_oid(plan->no_longer_excluded, lfirst_oid(cell));
	}
}

/* The KsTableDefs that have left the sink or are to leave it, and may have changes waiting. */
static List *
departed_tables(const Plan *plan)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, plan->sink->tables)
	{
		KsTableDef *table = lfirst(cell);

		if (table->dropped ? !list_member_oid(plan->added, table->relid)
						   : list_member_oid(plan->removed, table->relid))
			tables = lappend(tables, table);
	}
	return tables;
}

static Plan
make_plan(const KsSinkDef *sink, const KsCreateSink *command)
{
	Plan plan = {.sink = sink};
	ListCell *cell;

	compare_options(&plan, command);
	plan.source = ks_source_resolve(plan.target, command, false);
	ks_source_take_options(plan.source, plan.target);
	compare_tables(&plan);
	compare_exclusions(&plan);
	foreach(cell, plan.changes.count > 0 ? departed_tables(&plan) : NIL)
		ks_removed_table_require_sendable(plan.target, lfirst(cell), &plan.changes);
	plan.added_schemas = list_difference_ptr(plan.source->scope->schemas, sink->schemas);
	plan.removed_schemas = list_difference_ptr(sink->schemas, plan.source->scope->schemas);
	plan.awaited = ks_vacancy_names(&sink->id, true);
	return plan;
}

static bool
is_empty(const Plan *plan)
{
	return plan->changes.count == 0 && plan->added == NIL && plan->altered == NIL &&
		   plan->removed == NIL && plan->newly_excluded == NIL && plan->no_longer_excluded == NIL &&
		   plan->added_schemas == NIL && plan->removed_schemas == NIL && plan->awaited.count == 0;
}

static void
check_added_tables(const Plan *plan)
{
	ListCell *cell;

	foreach(cell, plan->added)
	{
		const KsSourceTable *wanted = ks_source_find(plan->source, lfirst_oid(cell));

		ks_error_raise(ks_table_check(wanted->relid, plan->sink->owner, wanted->options,
									  plan->relids, wanted->is_named));
	}
	foreach(cell, plan->relids)
		ks_error_raise(ks_table_check_overlap(lfirst_oid(cell), plan->added));
}

/* Take the locks of add_table(), remove_table() and the alter functions. */
static void
lock_tables(const Plan *plan)
{
	const KsSinkDef *sink = plan->sink;
	ListCell *cell;

	/* Neither a hopeless definition nor another role's table may hold up writers. */
	check_added_tables(plan);

	/* A table that is being created may have been left out by the "tables.exclude" that goes. */
	ks_schema_tables_lock(sink, ks_changes_include(&plan->changes, "tables.exclude") &&
										sink->options.excluded_tables != NULL
									? plan->source->scope->schemas
									: plan->added_schemas);
	foreach(cell, plan->added)
		ks_table_lock_writers(lfirst_oid(cell),
							  ks_source_find(plan->source, lfirst_oid(cell))->options);
	foreach(cell, plan->removed)
	{
		if (ks_table_is_owned_by(lfirst_oid(cell), sink->owner))
			ks_table_lock_writers(lfirst_oid(cell),
								  &ks_table_of_sink(sink, lfirst_oid(cell))->options);
	}
	foreach(cell, plan->changes.count > 0 ? plan->relids : plan->altered)
		ks_table_lock(lfirst_oid(cell));
}

static void
report_table(const Plan *plan, Oid relid, const char *action, const KsOptionList *changes)
{
	ks_manage_tables_note(plan->sink, relid, action, changes);
	ereport(NOTICE, (errmsg("sink \"%s\": table %s %s%s%s", plan->sink->name, ks_table_name(relid),
							action, changes->count > 0 ? ": " : "", ks_changes_describe(changes))));
}

static void
report_schemas(const Plan *plan, const List *schemas, const char *action)
{
	ListCell *cell;

	foreach(cell, schemas)
	{
		const KsSourcePattern *pattern = lfirst(cell);
		const char *event = ks_manage_schemas_note(plan->sink, &pattern->current, action);

		ereport(NOTICE, (errmsg("sink \"%s\": %s", plan->sink->name, event)));
	}
}

/* Store the schemas and the exclusions.  One can take a child table's rows from its parent. */
static void
change_schemas(const Plan *plan)
{
	List *left_out = list_difference_oid(plan->newly_excluded, plan->removed);
	List *formers = NIL;
	ListCell *relid;
	ListCell *former;

	foreach(relid, left_out)
		formers = lappend(formers, ks_leaf_change_before_edit(&plan->sink->id, lfirst_oid(relid)));
	ks_edit_set_schemas(&plan->sink->id, plan->source->scope->schemas, plan->excluded);
	report_schemas(plan, plan->added_schemas, "added");
	report_schemas(plan, plan->removed_schemas, "removed");
	foreach(relid, plan->no_longer_excluded)
		report_table(plan, lfirst_oid(relid), "no longer left out", &(KsOptionList){0});

	forboth(relid, left_out, former, formers)
	{
		/* Such a child has no position at which it leaves, so it is as if an option changed. */
		if (lfirst(former) != NULL &&
			ks_inheritance_table(lfirst(former), ks_inheritance_line(lfirst_oid(relid))) != NULL)
			ks_lifecycle_restart(plan->sink, false);
		ks_leaf_change_follow_edit(lfirst(former), lfirst_oid(relid));
		report_table(plan, lfirst_oid(relid), "left out", &(KsOptionList){0});
	}
}

static void
store_options(const Plan *plan)
{
	const KsSinkDef *sink = plan->sink;
	ListCell *cell;

	if (plan->changes.count > 0)
	{
		ereport(NOTICE, (errmsg("sink \"%s\": options altered: %s", sink->name,
								ks_changes_describe(&plan->changes))));
		ks_manage_sink_store_options(sink, plan->target, &plan->changes);
		foreach(cell, departed_tables(plan))
			ks_removed_table_keep_options(lfirst(cell), &plan->changes);
	}
	foreach(cell, plan->altered)
	{
		const KsSourceTable *wanted = ks_source_find(plan->source, lfirst_oid(cell));
		KsOptionList changes =
			ks_changes_between(&ks_table_of_sink(sink, wanted->relid)->own_list, &wanted->own);

		if (changes.count == 0)
			continue;
		ks_edit_set_table_options(&sink->id, wanted->relid, &wanted->own);
		report_table(plan, wanted->relid, "altered", &changes);
	}
	if (plan->altered != NIL)
		ks_lifecycle_restart(sink, false);
}

/* Check the tables that stay against the stored options, and move them to their topics. */
static void
follow_options(const Plan *plan)
{
	List *relids =
		plan->changes.count > 0 ? list_difference_oid(plan->relids, plan->added) : plan->altered;
	const KsSinkDef *stored = ks_definition_load_part(&plan->sink->id, relids);
	ListCell *cell;

	foreach(cell, stored->tables)
	{
		KsTableDef *after = lfirst(cell);
		const KsTableDef *before = ks_table_of_sink(plan->sink, after->relid);
		const char *topic = given_topic(plan, ks_source_find(plan->source, after->relid));

		topic = ks_new_options_follow(stored, before, after, topic);
		if (strcmp(topic, before->topic) != 0)
			report_table(plan, after->relid,
						 psprintf("moved to topic \"%s\"", ks_string_from_utf8(topic)),
						 &(KsOptionList){0});
	}
}

/*
 * A child table's rows belong to the nearest of the sink's tables above it.  The order of these
 * steps takes them from one straight to another, never by way of a third.
 */
static void
change_tables(const Plan *plan, bool has_written)
{
	const pg_uuid_t *id = &plan->sink->id;
	List *added = ks_manage_tables_parents_first(plan->added);
	ListCell *cell;

	for (int i = list_length(added) - 1; i >= 0; i--)
	{
		const KsSourceTable *wanted = ks_source_find(plan->source, list_nth_oid(added, i));

		if (get_rel_name(wanted->relid) == NULL)
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
							errmsg("relation with OID %u does not exist", wanted->relid)));
		ks_table_setup_add(plan->target, wanted->relid, &wanted->own, wanted->options,
						   wanted->options->snapshot == KS_SNAPSHOT_INITIAL, has_written);
		report_table(plan, wanted->relid, "added", &wanted->own);
	}
	ks_table_setup_require_sendable(ks_definition_load_part(id, added));

	foreach(cell, ks_manage_tables_parents_first(plan->removed))
	{
		ks_table_setup_take_out(ks_table_of_sink(plan->sink, lfirst_oid(cell)));
		report_table(plan, lfirst_oid(cell), "removed", &(KsOptionList){0});
	}
}

static void
carry_out(const Plan *plan, bool has_written)
{
	/* These are held already, unless something changed during the wait for the sink. */
	lock_tables(plan);
	check_added_tables(plan);
	if (plan->changes.count == 0 && (plan->added != NIL || plan->altered != NIL))
		ks_error_raise(ks_definition_check_connection(plan->sink));

	change_schemas(plan);
	store_options(plan);
	follow_options(plan);
	change_tables(plan, has_written);
	for (int i = 0; i < plan->awaited.count; i++)
		(void) ks_manage_tables_stop_awaiting(plan->sink, plan->awaited.names[i]);
	if (ks_changes_include(&plan->changes, "columns.exclude"))
		ks_hidden_columns_warn_of_unmatched(&plan->changes,
											ks_definition_load(&plan->sink->id)->tables);
	ks_manage_sink_check_brokers(plan->target, &plan->changes);
}

void
ks_replace_sink(const KsCreateSink *command)
{
	bool has_written = !ks_lifecycle_can_start_now();
	const KsSinkDef *sink = ks_privileges_sink_to_manage(command->name);
	KsCreateSink definition = *command;
	Plan plan;

	ks_error_raise(ks_catalog_check_version());
	if (command->columns != NULL)
		definition.tables = list_make1(ks_sink_table_find(sink, command->columns));

	plan = make_plan(sink, &definition);
	if (!is_empty(&plan))
	{
		lock_tables(&plan);
		plan = make_plan(ks_privileges_lock_sink(sink), &definition);
		if (!is_empty(&plan))
			carry_out(&plan, has_written);
	}
	ks_accept_warn_of_secrets(sink->name, &plan.target->own_list);
}
