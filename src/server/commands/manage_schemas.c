/*
 * manage_schemas.c
 *		Changes which tables a sink takes by their names, and adds and removes those tables.
 *
 * Only the tables of the schemas concerned are read, however many others the sink has.  Schemas are
 * locked first, then tables and then the sink, which is the order in which DDL comes to them.  So
 * the tables are worked out twice: to be locked, and again once the sink is.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/table.h"
#include "server/commands/manage_schemas.h"
#include "server/commands/manage_tables.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/tables/schema_tables.h"
#include "server/tables/table_setup.h"

/* A change in what a sink takes.  Neither definition needs to have tables loaded. */
typedef struct Change
{
	const KsSinkDef *before;
	const KsSinkDef *after;
	const List *patterns; /* the KsSourcePatterns whose tables it can concern */
} Change;

/* What a change does to the sink's tables as they are stored.  Lists are of OIDs. */
typedef struct Effect
{
	const KsSinkDef *sink; /* as after the change, with the tables that it has before */
	List *added;
	List *removed;
} Effect;

/* The tables that the change can concern.  A partition can come or go because its parent does. */
static List *
concerned_tables(const Change *change)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, ks_schema_tables_list(change->patterns))
		relids = list_concat(relids, ks_table_setup_relatives(lfirst_oid(cell)));
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	return relids;
}

/*
 * A table that the sink wanted before and lacks is not added: something else keeps it out, and that
 * is no reason for the change to fail.
 */
static Effect
work_out(const Change *change)
{
	List *relids = concerned_tables(change);
	const KsSinkDef *stored = ks_definition_load_part(&change->before->id, relids);
	KsSinkDef before = *change->before;
	KsSinkDef staying = *change->after;
	KsSinkDef *after = ks_schema_tables_suppose(change->after, change->after->schemas);
	Effect effect = {.sink = after};
	ListCell *cell;

	before.tables = after->tables = stored != NULL ? stored->tables : NIL;
	staying.tables = NIL;
	foreach(cell, before.tables)
	{
		KsTableDef *table = lfirst(cell);

		if (!table->dropped && ks_schema_tables_covers(&before, table->relid) &&
			!ks_schema_tables_covers(after, table->relid))
			effect.removed = lappend_oid(effect.removed, table->relid);
		else
			staying.tables = lappend(staying.tables, table);
	}
	foreach(cell, relids)
	{
		if (ks_schema_tables_wants(&staying, lfirst_oid(cell)) &&
			!ks_schema_tables_wants(&before, lfirst_oid(cell)))
			effect.added = lappend_oid(effect.added, lfirst_oid(cell));
	}
	return effect;
}

/* Work the change out, and lock out the writers of its tables, but not those of another role's. */
static Effect
lock_tables(const Change *change)
{
	Effect effect = work_out(change);
	const KsSinkDef *sink = effect.sink;
	ListCell *cell;

	foreach(cell, list_concat_copy(effect.added, effect.removed))
	{
		const KsTableDef *table = ks_definition_find_table(sink, lfirst_oid(cell));

		if (ks_table_is_owned_by(lfirst_oid(cell), sink->owner))
			ks_table_lock_writers(lfirst_oid(cell),
								  table != NULL ? &table->options : &sink->options.table_defaults);
	}
	return effect;
}

static void
remove_tables(const Effect *effect)
{
	ListCell *cell;

	foreach(cell, ks_manage_tables_parents_first(effect->removed))
	{
		ks_table_setup_take_out(ks_table_of_sink(effect->sink, lfirst_oid(cell)));
		ks_manage_tables_note(effect->sink, lfirst_oid(cell), "removed", &(KsOptionList){0});
	}
}

/* Children come first, so that their rows are never sent as their parent's. */
static void
add_tables(const Effect *effect, bool has_written)
{
	const pg_uuid_t *id = &effect->sink->id;
	List *added = ks_manage_tables_parents_first(effect->added);

	for (int i = list_length(added) - 1; i >= 0; i--)
	{
		Oid relid = list_nth_oid(added, i);
		const KsSinkDef *sink = ks_definition_load_part(id, ks_table_setup_relatives(relid));
		const KsTableOptions *options = &sink->options.table_defaults;

		/* It may have been dropped or renamed while we waited for its lock. */
		if (!ks_schema_tables_wants(sink, relid))
			continue;
		ks_error_raise(ks_definition_check_connection(sink));
		ks_error_raise(ks_table_setup_check(sink, relid, options, false));
		ks_table_setup_add(sink, relid, &(KsOptionList){0}, options,
						   options->snapshot == KS_SNAPSHOT_INITIAL, has_written);
		ks_table_setup_require_sendable(ks_definition_load_part(id, list_make1_oid(relid)));
		ks_manage_tables_note(sink, relid, "added", &(KsOptionList){0});
	}
}

char *
ks_manage_schemas_note(const KsSinkDef *sink, const KsTablePattern *pattern, const char *action)
{
	char *event = ks_source_pattern_is_plain(ks_source_pattern_make(*pattern))
					  ? psprintf("schema %s %s", quote_identifier(pattern->schema.text), action)
					  : psprintf("pattern %s %s", ks_source_pattern_text(pattern), action);

	ks_history_add(&sink->id, KS_HISTORY_ACTION, "%s by %s", event,
				   GetUserNameFromId(GetUserId(), false));
	return event;
}

static Change
plan_addition(const KsSinkDef *sink, const KsTablePattern *pattern)
{
	List *added = list_make1(ks_source_pattern_make(*pattern));

	if (ks_source_pattern_has(sink->schemas, pattern))
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_OBJECT), errmsg("sink \"%s\" already has %s", sink->name,
														   ks_source_pattern_text(pattern))));
	ks_schema_tables_require_usable(added);
	return (Change){sink, ks_schema_tables_suppose(sink, list_concat_copy(sink->schemas, added)),
					added};
}

static Change
plan_removal(const KsSinkDef *sink, const KsTablePattern *pattern)
{
	List *removed = ks_source_pattern_find(sink->schemas, pattern);

	if (!ks_source_pattern_has(removed, pattern))
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("sink \"%s\" does not have %s", sink->name, ks_source_pattern_text(pattern)),
			 errhint("The view kafka_sink.sinks shows its source. To leave out part of what a "
					 "pattern matches, set option \"tables.exclude\".")));
	return (Change){
		sink, ks_schema_tables_suppose(sink, list_difference_ptr(sink->schemas, removed)), removed};
}

static void
change_source(const KsSinkDef *sink, const KsTablePattern *pattern,
			  Change (*plan)(const KsSinkDef *, const KsTablePattern *), const char *action)
{
	bool has_written = !ks_lifecycle_can_start_now();
	Change change = plan(sink, pattern);
	Effect effect;

	ks_schema_tables_lock(sink, list_difference_ptr(change.after->schemas, sink->schemas));
	(void) lock_tables(&change);
	sink = ks_privileges_lock_part(sink, NIL, true);
	change = plan(sink, pattern);
	effect = lock_tables(&change);

	ks_edit_set_schemas(&sink->id, change.after->schemas, sink->excluded);
	(void) ks_manage_schemas_note(sink, pattern, action);
	remove_tables(&effect);
	add_tables(&effect, has_written);
}

void
ks_manage_schemas_add(const char *name, const KsTablePattern *pattern, const KsOptionList *changes)
{
	const KsSinkDef *sink = ks_privileges_part_to_manage(name, NIL);

	PreventCommandIfReadOnly("add_table()");
	if (changes->count > 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s cannot have options of its own", ks_source_pattern_text(pattern)),
				 errdetail("The tables that it brings, now and later, have the sink's options."),
				 errhint("Alter the sink, or first add single tables with their options.")));
	change_source(sink, pattern, plan_addition, "added");
}

void
ks_manage_schemas_remove(const char *name, const KsTablePattern *pattern)
{
	const KsSinkDef *sink = ks_privileges_part_to_manage(name, NIL);

	PreventCommandIfReadOnly("remove_table()");
	change_source(sink, pattern, plan_removal, "removed");
}

static const KsSinkDef *
with_exclusion(const KsSinkDef *sink, const char *exclusion)
{
	KsSinkDef *copy = ks_schema_tables_suppose(sink, sink->schemas);

	copy->options.excluded_tables = exclusion;
	return copy;
}

void
ks_manage_schemas_lock_for_exclusion(const KsSinkDef *sink, const char *exclusion)
{
	/* A table that is being created may have been left out by the value that is stored. */
	if (sink->options.excluded_tables != NULL)
		ks_schema_tables_lock(sink, sink->schemas);
	(void) lock_tables(&(Change){sink, with_exclusion(sink, exclusion), sink->schemas});
}

void
ks_manage_schemas_take_out(const KsSinkDef *sink, const char *exclusion)
{
	Effect effect = lock_tables(&(Change){sink, with_exclusion(sink, exclusion), sink->schemas});

	remove_tables(&effect);
}

void
ks_manage_schemas_bring_in(const KsSinkDef *sink, const char *former, bool has_written)
{
	Effect effect = lock_tables(&(Change){with_exclusion(sink, former), sink, sink->schemas});

	add_tables(&effect, has_written);
}
