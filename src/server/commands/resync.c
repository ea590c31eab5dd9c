/*
 * resync.c
 *		resync() and snapshot(), which send a sink's rows again.
 *
 * resync() also gives the sink a new slot.  So it checks the tables twice, without locks and then
 * under them, for the reason that create_sink.c gives.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/catalog/definition.h"
#include "server/catalog/definition_restore.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/catalog/state.h"
#include "server/catalog/table.h"
#include "server/commands/create_sink.h"
#include "server/commands/resync.h"
#include "server/control/copy_check.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/control/server_check.h"
#include "server/decode/table_problem.h"
#include "server/options/accept.h"
#include "server/rows/key_check.h"
#include "server/rows/table_check.h"
#include "server/tables/arrival.h"
#include "server/tables/restored.h"
#include "server/tables/succession.h"
#include "server/tables/table_join.h"
#include "server/tables/write_guard.h"

/*
 * Refuse to scan the tables of a shadow: a sink that kafka.shadow() made, known by its reading the
 * companion broker's backlog table.  It copies the broker's partitions in order, and each message
 * once.  A scan would send messages again, in the table's physical order, and a new slot would drop
 * those that still wait.
 */
static void
require_no_shadow(const KsSinkDef *sink)
{
	Oid broker = get_extension_oid("kafka_sink_broker", true);
	Oid backlog = get_relname_relid("shadow_backlog", get_namespace_oid("kafka", true));
	const KsSinkDef *part;

	if (!OidIsValid(broker) || getExtensionOfObject(RelationRelationId, backlog) != broker)
		return;
	part = ks_definition_load_part(&sink->id, list_make1_oid(backlog));
	if (part != NULL && ks_definition_find_table(part, backlog) != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot send the messages of shadow \"%s\" again", sink->name),
			 errdetail("Kafka would get them twice, and out of order."),
			 errhint(
				 "Drop the shadow and its topics in Kafka, and call kafka.shadow() again. "
				 "To go on from now, without what is undelivered, run SELECT kafka_sink.resync(%s, snapshot => false);",
				 quote_literal_cstr(sink->name))));
}

/*
 * Return the OIDs of the tables that the sink's owner may not read, which go on by themselves one
 * day.  Raises an error if that is all of them.  Before the slot is made, also check that a slot
 * which starts late would miss no rows.
 */
static List *
check_tables(const KsSinkDef *sink, bool snapshot, bool locked)
{
	List *relids = ks_table_relids(sink);
	List *unreadable = NIL;
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);
		Form_pg_class form = table->dropped ? NULL : ks_table_class(table->relid);

		if (form == NULL)
			continue;
		if (ks_table_problem_may_read(sink->owner, form))
			ks_error_raise(ks_table_check_access(table->relid, sink->owner));
		else
			unreadable = lappend_oid(unreadable, table->relid);
		ks_error_raise(ks_table_check_overlap(table->relid, relids));
		if (!locked)
			ks_create_sink_require_no_gap(snapshot && table->options.snapshot != KS_SNAPSHOT_NEVER);
	}

	if (unreadable != NIL && list_length(unreadable) == list_length(relids))
		ks_error_raise(ks_table_check_access(linitial_oid(unreadable), sink->owner));
	foreach(cell, locked ? unreadable : NIL)
		ks_table_problem_warn(sink, lfirst_oid(cell));
	return unreadable;
}

/*
 * Make the stored tables fit a new slot.  That holds nothing of a table that is gone, whether or
 * not an event trigger saw it go.  The others may have been restored from a dump, which renumbers
 * columns.
 */
static void
refresh_tables(KsSinkDef *sink)
{
	ListCell *cell;

	ks_definition_restore_finish(sink);
	ks_restored_renumber(sink);
	ks_edit_forget_past(&sink->id);
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (table->dropped || get_rel_name(table->relid) == NULL)
		{
			if (!table->dropped)
				ks_succession_vacate(sink, table);
			ks_edit_mark_dropped(&sink->id, table->relid);
			(void) ks_definition_forget_table(table);
		}
		else
		{
			(void) ks_edit_refresh_columns(&sink->id, table->relid);
			ks_edit_set_field_numbers(&sink->id, table->relid, &table->field_numbers);
			ks_edit_set_default_key(&sink->id, table->relid,
									ks_key_check_default_names(table->relid));
			ks_edit_set_turns(&sink->id, table->relid, &(XLogRecPtr){InvalidXLogRecPtr},
							  ks_definition_waits_to_join(table) ? 1 : 0);
		}
	}
}

/*
 * A mirror may have missed changes with the old slot.  No scan deletes a key, and without a scan
 * the rows may differ too.
 */
static void
note_gap_in_mirrors(const KsSinkDef *sink)
{
	bool needs_command = false;
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (table->dropped)
			continue;
		ks_repair_note_for_mirror(&sink->id, table->relid, "the sink was resynchronized");
		needs_command |=
			ks_envelope_of(&table->options)->mirrors_table &&
			(table->options.repair == KS_REPAIR_MANUAL || !ks_repair_may_be_mirror(table));
	}
	if (needs_command)
		ereport(NOTICE,
				(errmsg("keys that were deleted during a gap are still in the sink's topics"),
				 errhint("SELECT * FROM kafka_sink.verify(%s, repair => true);",
						 quote_literal_cstr(sink->name))));
}

void
ks_resync_sink(const char *name, bool snapshot, bool take_over)
{
	KsSinkDef *sink = ks_privileges_sink_to_manage(name);
	const char *why_copy;
	const char *shared;
	KsNewSlot *slot;
	List *stopped;
	ListCell *cell;

	PreventCommandIfReadOnly("resync()");
	ks_state_refuse_if_suspended(ks_state_load(&sink->id));
	if (snapshot)
		require_no_shadow(sink);
	ks_error_raise(ks_definition_check_connection(sink));
	ks_server_check_require_settings();
	(void) check_tables(sink, snapshot, false);
	why_copy = ks_copy_check_examine(sink);
	if (why_copy != NULL && !take_over)
		ks_copy_check_refuse(sink, why_copy);

	slot = ks_lifecycle_make_slot();

	foreach(cell, ks_table_relids(sink))
		ks_table_lock(lfirst_oid(cell));
	sink = ks_privileges_lock_sink(sink);
	ks_state_refuse_if_suspended(ks_state_load(&sink->id));
	stopped = check_tables(sink, snapshot, true);
	refresh_tables(sink);

	if (why_copy != NULL && !take_over)
		ks_copy_check_refuse(sink, why_copy);
	else if (why_copy != NULL && (shared = ks_copy_check_shared(sink)) != NULL)
		ks_history_add(&sink->id, KS_HISTORY_ACTION, "taken over from the original by %s: %s",
					   GetUserNameFromId(GetUserId(), false), shared);

	ks_history_add(
		&sink->id, KS_HISTORY_ACTION,
		snapshot ? "resynchronized by %s"
				 : "resynchronized by %s without a snapshot: undelivered changes are given up",
		GetUserNameFromId(GetUserId(), false));
	ks_create_sink_start(&sink->id, slot, snapshot);
	ks_arrival_catch_up(&sink->id);
	ks_accept_warn_of_secrets(sink->name, &sink->own_list);
	foreach(cell, stopped)
		ks_repair_note(&sink->id, lfirst_oid(cell),
					   "the sink was resynchronized while the table was stopped");
	note_gap_in_mirrors(sink);

	/* The database may have been copied during an upgrade. */
	ks_write_guard_lift();
}

void
ks_resync_snapshot(const char *name, Oid relid)
{
	bool has_written = !ks_lifecycle_can_start_now();
	List *relids = OidIsValid(relid) ? list_make1_oid(relid)
									 : ks_table_relids(ks_privileges_sink_to_manage(name));
	KsSinkDef *sink = ks_privileges_part_to_manage(name, relids);
	ListCell *cell;

	PreventCommandIfReadOnly("snapshot()");
	require_no_shadow(sink);
	if (OidIsValid(relid))
		(void) ks_table_of_sink(sink, relid);
	foreach(cell, sink->tables)
	{
		if (!((KsTableDef *) lfirst(cell))->dropped)
			(void) ks_inheritance_lock_leaves(lfirst(cell));
	}

	sink = ks_privileges_lock_part(sink, relids, false);
	sink->tables = ks_table_problem_leave_out(sink, true);
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);
		List *causes;

		ks_error_raise(ks_table_check_access(table->relid, sink->owner));
		ks_error_raise(ks_table_problem_find(sink, table->relid));

		/* A scan repairs a log of changes, but not a mirror of the table: it deletes no key. */
		if (!ks_envelope_of(&table->options)->mirrors_table &&
			(causes = ks_repair_list(&sink->id, table->relid)) != NIL)
		{
			(void) ks_repair_forget(causes);
			ks_repair_note_for_mirror(&sink->id, table->relid,
									  ((const KsRepair *) linitial(causes))->cause);
		}
	}
	ks_table_join_rescan(sink, has_written);
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "snapshot of %s asked for by %s",
				   OidIsValid(relid) ? psprintf("table %s", ks_table_name(relid)) : "all tables",
				   GetUserNameFromId(GetUserId(), false));
}
