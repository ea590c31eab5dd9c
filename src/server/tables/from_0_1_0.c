/*
 * from_0_1_0.c
 *		Gives the tables of an updated sink their names, and options that today's rules accept.
 *
 * What every table needs is written directly, since edit.h takes several locks for each.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/definition_dump.h"
#include "server/catalog/edit.h"
#include "server/catalog/emit_mark.h"
#include "server/catalog/store.h"
#include "server/catalog/table.h"
#include "server/decode/table_problem.h"
#include "server/rows/column_names.h"
#include "server/rows/key_check.h"
#include "server/tables/from_0_1_0.h"

/* A table that was renamed still has its first name too, unless another relation has taken that. */
static void
store_names(const KsTableDef *table, KsNameList *taken)
{
	const char *first = ks_table_place_name_of(ks_string_from_utf8(table->first_schema),
											   ks_string_from_utf8(table->first_name));
	KsNameList names = {0};

	if (!OidIsValid(ks_table_with_place_name(first)) && !ks_name_list_has(taken, first))
	{
		ks_name_list_add(&names, first);
		ks_name_list_add(taken, first);
	}
	ks_name_list_add(&names, ks_table_place_name(table->relid));
	ks_store_update(KS_ROWS("table_definition", "sink_id = $1 AND source = $2",
							ks_uuid_param(&table->sink_id), ks_oid_param(table->relid)),
					KS_SET({"names", ks_names_param(&names)}));
}

/* "columns" may leave a key column out of the value, and so gives the same messages. */
static void
list_columns_instead(const KsSinkDef *sink, const KsTableDef *table)
{
	KsNameList sent = ks_column_names_list(table, false);
	KsOptionList changes = {0};
	KsOptionList own;

	if (sent.count == 0)
		return;
	ks_option_list_set(&changes, "columns", ks_name_list_text(&sent));
	ks_option_list_set(&changes, "columns.exclude", "");
	own = ks_option_list_override(&table->own_list, &changes);
	ks_edit_set_table_options(&sink->id, table->relid, &own);
	ereport(WARNING,
			(errmsg("sink \"%s\" now lists the columns of table %s in option \"columns\"",
					sink->name, ks_table_name(table->relid)),
			 errdetail("Its \"columns.exclude\" named a key column, which is sent in the key."),
			 errhint("Add any new column of the table to that list.")));
}

/* The old storage could not record that a table is stopped, and health looks only at those. */
static void
mark_stopped(const KsSinkDef *sink)
{
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (!table->dropped && get_rel_name(table->relid) != NULL &&
			(!ks_definition_is_in_sink_at(table, KS_NOW) ||
			 ks_table_problem_of_definition(sink, table) != NULL))
			ks_store_update(KS_ROWS("table_definition", "sink_id = $1 AND source = $2",
									ks_uuid_param(&sink->id), ks_oid_param(table->relid)),
							KS_SET({"is_stopped", ks_bool_param(true)}));
	}
}

void
ks_from_0_1_0_complete(const pg_uuid_t *sink_id)
{
	const KsSinkDef *sink = ks_definition_load(sink_id);
	KsNameList taken = {0};
	ListCell *cell;

	foreach(cell, sink->excluded)
		ks_edit_leave_out_name(sink_id, lfirst_oid(cell));
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (table->dropped || get_rel_name(table->relid) == NULL)
			continue;
		store_names(table, &taken);

		/* A unique index may be its key now. */
		if (table->default_key == NIL)
			ks_edit_set_default_key(sink_id, table->relid,
									ks_key_check_default_names(table->relid));
		table = ks_column_names_resolve(table);
		if (ks_key_check_not_excluded(table->relid, &table->options) != NULL)
			list_columns_instead(sink, table);
	}
	mark_stopped(ks_definition_load(sink_id));

	/* Nothing says what was emitted under the old storage. */
	ks_emit_mark_add(sink_id);

	foreach(cell, list_concat_unique_oid(ks_table_relids(sink), sink->excluded))
		ks_definition_dump_table_unlocked(sink_id, lfirst_oid(cell));
}
