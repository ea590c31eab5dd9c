/*
 * arrival.c
 *		Finds the sinks that DDL gives a table to.
 *
 * No statement fails because a sink cannot send its table.  The table then waits to join, and is
 * sent with the rows that it has once it can.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/catalog/vacancy.h"
#include "server/rows/key_check.h"
#include "server/rows/table_check.h"
#include "server/tables/arrival.h"
#include "server/tables/judgement.h"
#include "server/tables/restored.h"
#include "server/tables/schema_tables.h"
#include "server/tables/succession.h"
#include "server/tables/table_setup.h"

void
ks_arrival_release(const List *relids)
{
	ListCell *sinks;
	ListCell *tables;

	foreach(sinks, ks_search_by_tables(ks_inheritance_with_ancestors(relids)))
	{
		const KsSinkDef *sink = lfirst(sinks);

		foreach(tables, sink->tables)
		{
			const KsTableDef *table = lfirst(tables);

			if (table->dropped ||
				ks_table_check_overlap(table->relid, ks_table_relids(sink)) == NULL)
				continue;
			ks_succession_vacate(sink, table);
			ks_table_setup_remove(table);
			ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s became a partition of another",
						   ks_table_name(table->relid));
		}
	}
}

/* A child table does not inherit a key.  Without one, it is better sent as part of its parent. */
static bool
stays_with_parent(const KsSinkDef *sink, Oid relid)
{
	const KsTableOptions *options = &sink->options.table_defaults;

	return ks_inheritance_is_child(relid) &&
		   ks_inheritance_table(sink, ks_inheritance_line(relid)) != NULL &&
		   ((ks_envelope_of(options)->is_keyed && ks_key_check_names(relid, options) == NIL) ||
			ks_table_check_access(relid, sink->owner) != NULL);
}

/* For a sink that was loaded with the relation's relatives, and may be NULL. */
static bool
should_add(const KsSinkDef *sink, Oid relid)
{
	return ks_schema_tables_wants(sink, relid) && !stays_with_parent(sink, relid) &&
		   ks_table_setup_check_partitions(sink, relid) == NULL;
}

/*
 * Nothing is locked for a table that will not be added, so the sink is read again under the locks.
 */
static void
consider(const KsSinkDef *sink, Oid relid, KsRowsOrigin rows)
{
	if (!should_add(sink, relid) || ks_restored_awaits_resync(sink))
		return;
	if (ks_table_is_owned_by(relid, sink->owner))
		ks_table_lock_writers(relid, &sink->options.table_defaults);
	if (!ks_edit_share_sink(&sink->id) ||
		!should_add(sink = ks_definition_load_part(&sink->id, ks_table_setup_relatives(relid)),
					relid))
		return;

	ks_table_setup_admit(sink, relid, NULL, rows);
	ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s was added with its schema",
				   ks_table_name(relid));
}

/* The table that has lost its place may be one of the sink's under the name that it has now. */
static void
follow_name(const KsSinkDef *sink, Oid relid, KsRowsOrigin rows)
{
	Oid replaced = ks_succession_follow(sink, relid, rows);

	if (OidIsValid(replaced))
		consider(ks_definition_load_part(&sink->id, ks_table_setup_relatives(replaced)), replaced,
				 KS_ROWS_OLD);
}

void
ks_arrival_follow(const List *relids, KsRowsOrigin rows)
{
	ListCell *tables;
	ListCell *sinks;

	foreach(tables, relids)
	{
		Oid relid = lfirst_oid(tables);

		if (get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
			continue;
		foreach(sinks, ks_search_by_new_name(relid))
		{
			if (!ks_restored_awaits_resync(lfirst(sinks)))
				follow_name(lfirst(sinks), relid, rows);
		}
		foreach(sinks, ks_search_by_pattern(relid, ks_table_setup_relatives(relid)))
			consider(lfirst(sinks), relid, rows);
	}
}

/* The OIDs of the relations that have these names of places. */
static List *
find_named(const KsNameList *names)
{
	List *relids = NIL;

	for (int i = 0; i < names->count; i++)
	{
		Oid relid = ks_table_with_place_name(names->names[i]);

		if (OidIsValid(relid))
			relids = lappend_oid(relids, relid);
	}
	return relids;
}

void
ks_arrival_catch_up(const pg_uuid_t *sink_id)
{
	const KsSinkDef *sink = ks_definition_load(sink_id);
	KsNameList vacant = ks_vacancy_names(sink_id, false);
	KsNameList names = ks_name_list_union(&vacant, &sink->left_out);
	ListCell *cell;

	/* First the tables that have lost a name, which another may have taken. */
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);
		const char *name = table->dropped ? NULL : ks_table_place_name(table->relid);

		for (int i = 0; name != NULL && i < table->names.count; i++)
		{
			if (strcmp(table->names.names[i], name) != 0)
				ks_name_list_add(&names, table->names.names[i]);
		}
		if (name != NULL && !ks_name_list_has(&table->names, name))
			ks_name_list_add(&names, name);
	}
	foreach(cell, find_named(&names))
		follow_name(sink, lfirst_oid(cell), KS_ROWS_OLD);

	sink = ks_definition_load(sink_id);
	foreach(cell, ks_schema_tables_wanted(sink, ks_table_relids(sink)))
		consider(sink, lfirst_oid(cell), KS_ROWS_OLD);
	ks_judgement_ask_for_stopped(sink);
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
		const KsError *cause = ks_table_setup_check_partitions(sink, lfirst_oid(cell));

		if (stays_with_parent(sink, lfirst_oid(cell)))
			continue;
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
