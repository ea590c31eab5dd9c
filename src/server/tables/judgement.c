/*
 * judgement.c
 *		Compares what is stored of a table with what its transaction leaves behind.
 *
 * The worker does not rely on any of this.  It judges each change by the catalogs of its time, and
 * keeps one that it cannot send, or notes a gap.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/control/commit_actions.h"
#include "server/decode/scan.h"
#include "server/decode/table_problem.h"
#include "server/rows/column_names.h"
#include "server/rows/key_check.h"
#include "server/tables/child_tables.h"
#include "server/tables/judgement.h"
#include "server/tables/leaf_change.h"
#include "server/tables/restored.h"
#include "server/tables/table_join.h"

/* The problem's message, to follow a clause that has named the table. */
static const char *
with_pronoun(const KsError *problem, const char *name)
{
	const char *message = ks_error_message(problem);
	const char *subject = psprintf("table %s ", name);

	return strncmp(message, subject, strlen(subject)) == 0
			   ? psprintf("it %s", message + strlen(subject))
			   : message;
}

void
ks_judgement_stop(const KsSinkDef *sink, const KsTableDef *table, const KsError *problem)
{
	const char *name = ks_table_name(table->relid);
	const char *cause = with_pronoun(problem, name);
	const char *detail = ks_error_detail(problem);

	ks_edit_set_stopped(&sink->id, table->relid, true);
	ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s is stopped: %s", name, cause);
	ks_error_raise(ks_error_make(
		ERRCODE_WARNING, name,
		psprintf("sink \"%s\" cannot send table %s for now: %s", sink->name, name, cause),
		psprintf("%s%sThe table waits, and goes on by itself once that is mended.",
				 detail ? detail : "", detail ? " " : ""),
		ks_error_hint(problem)));
}

static void
go_on(const KsSinkDef *sink, const KsTableDef *table)
{
	const char *name = ks_table_name(table->relid);

	ks_edit_set_stopped(&sink->id, table->relid, false);
	ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s can be sent", name);
	ereport(NOTICE, (errmsg("sink \"%s\" can now send table %s", sink->name, name)));
}

/* Nothing was locked for a table that does not join, so it is read again under the locks. */
static void
join_late(const KsSinkDef *sink, const KsTableDef *table)
{
	List *relids = list_make1_oid(table->relid);
	const KsSinkDef *former;

	ks_table_lock_writers(table->relid, &table->options);
	if (!ks_edit_share_sink(&sink->id) ||
		(table = ks_definition_find_table(ks_definition_load_part(&sink->id, relids),
										  table->relid)) == NULL ||
		ks_definition_is_in_sink_at(table, KS_NOW))
		return;

	former = ks_leaf_change_before_edit(&sink->id, table->relid);
	if (table->is_stopped)
		go_on(sink, table);
	table = linitial(ks_definition_load_part(&sink->id, relids)->tables);
	ks_child_tables_prepare(sink, table);
	ks_leaf_change_follow_edit(former, table->relid);
	ks_table_join_begin(table, true, true);
}

/* Store the table's default key.  A stopped table keeps the one that it was last sent with. */
static void
follow_key(const KsSinkDef *sink, const KsTableDef *table)
{
	List *names = ks_key_check_default_names(table->relid);

	if (equal(names, table->default_key))
		return;
	ks_edit_set_default_key(&sink->id, table->relid, names);
	if (!ks_envelope_of(&table->options)->is_keyed || table->options.key_columns.count > 0 ||
		!ks_definition_is_in_sink_at(table, KS_NOW))
		return;

	ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s has another key",
				   ks_table_name(table->relid));
	if (!ks_scan_has_pages(table))
		return;
	ks_repair_note_for_mirror(&sink->id, table->relid, "its key was changed");
	ereport(WARNING,
			(errmsg("consumers of sink \"%s\" may break: the messages of table %s now have %s key",
					sink->name, ks_table_name(table->relid), names != NIL ? "another" : "no")));
}

/* To stop the table would keep a migration from filling a new key column before it indexes it. */
static void
warn_unless_unique(const KsTableDef *table)
{
	KsError *err = table->options.key_columns.count > 0
					   ? ks_key_check_unique(table->relid, &ks_column_names_resolve(table)->options)
					   : NULL;

	if (err != NULL)
		ks_error_raise(ks_error_make(ERRCODE_WARNING, err->object, ks_error_message(err),
									 ks_error_detail(err), ks_error_hint(err)));
}

static void
judge(const KsSinkDef *sink, const KsTableDef *table)
{
	const KsError *problem = ks_table_problem_of(sink, table);

	if (problem != NULL)
	{
		if (!table->is_stopped)
			ks_judgement_stop(sink, table, problem);
		return;
	}

	follow_key(sink, table);
	warn_unless_unique(table);
	if (!ks_definition_is_in_sink_at(table, KS_NOW))
		join_late(sink, table);
	else if (table->is_stopped)
		go_on(sink, table);
}

/*
 * A KsRelationStep.  The transaction may have dropped the extension.
 */
static void
judge_at_commit(const List *relids)
{
	ListCell *sinks;
	ListCell *cell;

	if (!ks_catalog_exists())
		return;
	foreach(sinks, ks_search_by_tables(ks_inheritance_with_ancestors(relids)))
	{
		const KsSinkDef *sink = lfirst(sinks);

		/* A dump adds keys last. */
		foreach(cell, ks_restored_awaits_resync(sink) ? NIL : sink->tables)
		{
			const KsTableDef *table = lfirst(cell);

			if (!table->dropped && get_rel_name(table->relid) != NULL)
				judge(sink, table);
		}
	}
}

void
ks_judgement_ask(const List *relids)
{
	ks_commit_actions_step_for(judge_at_commit, relids);
}

void
ks_judgement_ask_for_stopped(const KsSinkDef *sink)
{
	ks_judgement_ask(ks_search_maybe_stopped(sink));
}

void
ks_judgement_ask_for_topic(const KsTableDef *table)
{
	if (table->is_compacted)
		ks_judgement_ask(ks_search_same_topic(table));
}
