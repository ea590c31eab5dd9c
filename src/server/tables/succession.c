/*
 * succession.c
 *		Moves a place in a sink from one table to another.
 *
 * This happens at the statement that gives the name, under locks that keep out the writers of both
 * tables until the commit.  So at one LSN the one table leaves and the other joins, and the changes
 * of each that were written before still go where they then belonged.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/catalog/vacancy.h"
#include "server/rows/table_check.h"
#include "server/tables/schema_tables.h"
#include "server/tables/succession.h"
#include "server/tables/table_setup.h"

/* Is it in the sink by its name, and not because a pattern matches that? */
static bool
is_named(const KsSinkDef *sink, const KsTableDef *table)
{
	return table->names.count > 0 &&
		   !ks_schema_tables_match_name(sink, ks_table_place_name_parse(table->names.names[0]));
}

void
ks_succession_vacate(const KsSinkDef *sink, const KsTableDef *table)
{
	const char *usual = ks_table_setup_topic_by_names(table->first_schema, table->first_name,
													  sink->name, &table->options);

	ks_vacancy_add(table, strcmp(table->topic, usual) == 0, is_named(sink, table));
}

/* The sink with the relation's relatives, and with the table that has this name if there is one. */
static KsSinkDef *
load_with_holder(const pg_uuid_t *sink_id, Oid relid, const char *name, KsTableDef **holder)
{
	Oid held_by = ks_search_holder_of(sink_id, name);
	KsSinkDef *sink =
		ks_definition_load_part(sink_id, lappend_oid(ks_table_setup_relatives(relid), held_by));

	*holder = sink != NULL ? ks_definition_find_table(sink, held_by) : NULL;
	return sink;
}

/* Would the sink take the relation if it were named, or without "by_name" for its patterns? */
static bool
can_succeed(const KsSinkDef *sink, Oid relid, bool by_name, const KsTableDef *holder)
{
	Form_pg_class form = ks_table_class(relid);
	List *others = list_delete_oid(ks_table_relids(sink), holder ? holder->relid : InvalidOid);

	if (form == NULL || ks_table_check_overlap(relid, others) != NULL)
		return false;
	if (by_name)
		return form->relkind == RELKIND_RELATION || form->relkind == RELKIND_PARTITIONED_TABLE ||
			   form->relkind == RELKIND_MATVIEW;
	return ks_schema_tables_would_bring(sink, relid);
}

/* Take a table out of its sink, and leave its place vacant. */
static void
step_down(const KsSinkDef *sink, const KsTableDef *table)
{
	ks_succession_vacate(sink, table);
	ks_table_setup_take_out(table);
}

/* A table cannot be in a sink beside its own partitions. */
static void
release_partitions(const KsSinkDef *sink, Oid relid)
{
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (!table->dropped && ks_table_check_overlap(table->relid, list_make1_oid(relid)) != NULL)
			step_down(sink, table);
	}
}

/* Neither a table that waits to join nor another role's is worth holding up writers for. */
static void
lock_writers(const KsSinkDef *sink, Oid relid)
{
	if (ks_table_is_owned_by(relid, sink->owner))
		ks_table_lock_writers(relid, &(KsTableOptions){.source_only = false});
}

static Oid
succeed(const KsSinkDef *sink, Oid relid, const char *name, KsTableDef *holder, KsRowsOrigin rows)
{
	KsVacancy *place;
	KsTableDef *own;

	lock_writers(sink, relid);
	if (holder != NULL)
		lock_writers(sink, holder->relid);
	if (!(list_member_oid(sink->excluded, relid) ? ks_edit_lock_schemas(&sink->id)
												 : ks_edit_share_sink(&sink->id)))
		return InvalidOid;
	sink = load_with_holder(&sink->id, relid, name, &holder);

	if (holder != NULL)
	{
		step_down(sink, holder);
		holder->dropped = true;
	}
	if ((place = ks_vacancy_find(&sink->id, name)) == NULL || !ks_vacancy_remove(&sink->id, name))
		return InvalidOid;
	if ((own = ks_definition_find_table(sink, relid)) != NULL)
	{
		step_down(sink, own);
		own->dropped = true;
	}
	release_partitions(sink, relid);

	/* Its former name stays left out, so the table need not be listed. */
	if (list_member_oid(sink->excluded, relid) && !ks_inheritance_is_child(relid))
		ks_edit_set_schemas(&sink->id, sink->schemas,
							list_difference_oid(sink->excluded, list_make1_oid(relid)));

	ks_table_setup_admit(sink, relid, place, rows);
	ks_history_add(&sink->id, KS_HISTORY_DDL,
				   "table %s took the topic and the options of the table that had its name",
				   ks_table_name(relid));
	return holder != NULL ? holder->relid : InvalidOid;
}

/* The relation has taken the name of a table that was removed from the sink. */
static void
leave_out(const KsSinkDef *sink, Oid relid)
{
	const KsTableDef *table;

	if (ks_definition_find_table(sink, relid) != NULL)
		lock_writers(sink, relid);
	if (!ks_edit_lock_schemas(&sink->id))
		return;
	sink = ks_definition_load_part(&sink->id, list_make1_oid(relid));
	if ((table = ks_definition_find_table(sink, relid)) != NULL)
		step_down(sink, table);
	ks_edit_set_schemas(&sink->id, sink->schemas, list_append_unique_oid(sink->excluded, relid));
	ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s is left out, like the last of its name",
				   ks_table_name(relid));
}

Oid
ks_succession_follow(const KsSinkDef *sink, Oid relid, KsRowsOrigin rows)
{
	const char *name = ks_table_place_name(relid);
	const KsVacancy *vacancy = NULL;
	const KsTableDef *table;
	KsTableDef *holder;
	bool is_excluded;

	if (name == NULL || (sink = load_with_holder(&sink->id, relid, name, &holder)) == NULL)
		return InvalidOid;
	table = ks_definition_find_table(sink, relid);
	is_excluded = table == NULL && list_member_oid(sink->excluded, relid);

	/* Its name is as it was, or as it once was. */
	if (table != NULL && ks_name_list_has(&table->names, name))
	{
		ks_edit_set_names(&sink->id, relid, &table->names);
		return InvalidOid;
	}

	if (holder == NULL)
		vacancy = ks_vacancy_find(&sink->id, name);
	if (holder != NULL ? can_succeed(sink, relid, is_named(sink, holder), holder)
					   : vacancy != NULL && can_succeed(sink, relid, vacancy->is_named, NULL))
		return succeed(sink, relid, name, holder, rows);

	if (!ks_name_list_has(&sink->left_out, name))
	{
		if (is_excluded && ks_edit_lock_schemas(&sink->id))
			ks_edit_leave_out_name(&sink->id, relid);
		else if (table != NULL && holder == NULL && vacancy == NULL)
			ks_edit_set_names(&sink->id, relid, &table->names);
	}
	else if (!is_excluded && (table != NULL || ks_inheritance_is_child(relid) ||
							  ks_schema_tables_could_bring(sink, relid, NIL)))
		leave_out(sink, relid);
	return InvalidOid;
}
