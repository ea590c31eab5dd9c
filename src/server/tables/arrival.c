/*
 * arrival.c
 *		Adds the tables that come to a sink by themselves.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/rows/table_check.h"
#include "server/tables/arrival.h"
#include "server/tables/restored.h"
#include "server/tables/schema_tables.h"
#include "server/tables/table_setup.h"

void
ks_arrival_release(const List *relids)
{
	ListCell *sinks;
	ListCell *tables;

	foreach(sinks, ks_search_by_tables(ks_inheritance_with_ancestors(relids)))
	{
		const KsSinkDef *sink = lfirst(sinks);

		foreach(tables, sink->schemas != NIL ? sink->tables : NIL)
		{
			const KsTableDef *table = lfirst(tables);

			if (table->dropped ||
				ks_table_check_overlap(table->relid, ks_table_relids(sink)) == NULL)
				continue;
			ks_table_setup_remove(table);
			ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s became a partition of another",
						   ks_table_name(table->relid));
		}
	}
}

/*
 * Add the table if the sink wants it and can send it.  Nothing is locked for a table that will not
 * be added, so the sink is read again under the locks.
 */
static void
consider(const KsSinkDef *sink, Oid relid, bool is_new, bool has_new_rows)
{
	const KsError *err;

	if (!ks_schema_tables_wants(sink, relid) || ks_restored_awaits_resync(sink))
		return;
	err = ks_table_setup_check(sink, relid, &sink->options.table_defaults);
	if (err != NULL)
	{
		const char *hint = ks_error_hint(err);
		const char *message = ks_error_message(err);

		if (!is_new)
			return;
		ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s was left out: %s", ks_table_name(relid),
					   message);
		ereport(WARNING,
				(errmsg("sink \"%s\" leaves out table %s for now: %s", sink->name,
						ks_table_name(relid), message),
				 errdetail("It is added, with its rows, once a later statement mends that."),
				 hint ? errhint("%s", hint) : 0));
		return;
	}

	ks_table_lock_writers(relid, &sink->options.table_defaults);
	if (!ks_edit_share_sink(&sink->id) ||
		!ks_schema_tables_wants(
			sink = ks_definition_load_part(&sink->id, ks_table_setup_relatives(relid)), relid))
		return;
	ks_table_setup_add(sink, relid, &(KsOptionList){0}, &sink->options.table_defaults,
					   has_new_rows || sink->options.table_defaults.snapshot == KS_SNAPSHOT_INITIAL,
					   true);
	ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s was added with its schema",
				   ks_table_name(relid));
}

void
ks_arrival_follow(const List *relids, bool are_new, bool have_new_rows)
{
	ListCell *tables;
	ListCell *sinks;

	foreach(tables, relids)
	{
		Oid relid = lfirst_oid(tables);

		foreach(sinks,
				ks_search_by_schema(get_rel_namespace(relid), ks_table_setup_relatives(relid)))
			consider(lfirst(sinks), relid, are_new, have_new_rows);
	}
}

void
ks_arrival_catch_up(const pg_uuid_t *sink_id)
{
	const KsSinkDef *sink = ks_definition_load(sink_id);
	ListCell *cell;

	foreach(cell, ks_schema_tables_wanted(sink, ks_table_relids(sink)))
		consider(sink, lfirst_oid(cell), true, false);
}

List *
ks_arrival_left_out(const KsSinkDef *sink)
{
	List *errors = NIL;
	ListCell *cell;

	foreach(cell, list_difference_oid(ks_schema_tables_wanted(sink, ks_table_relids(sink)),
									  sink->excluded))
	{
		const char *name = ks_table_name(lfirst_oid(cell));
		const KsError *cause =
			ks_table_setup_check(sink, lfirst_oid(cell), &sink->options.table_defaults);

		errors = lappend(
			errors,
			ks_error_make(ERRCODE_WARNING, name, psprintf("table %s is left out of the sink", name),
						  cause ? psprintf("The cause: %s.", ks_error_message(cause)) : NULL,
						  cause ? ks_error_hint(cause)
								: psprintf("SELECT kafka_sink.add_table(%s, %s);",
										   quote_literal_cstr(sink->name),
										   quote_literal_cstr(name))));
	}
	return errors;
}
