/*
 * manage_sink.c
 *		Alters, pauses, resumes, flushes and drops a sink.
 *
 * A change locks the sink's row before it decides anything.  Tables are locked before the sink,
 * which is the order in which DDL comes to them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "server/base/server_error.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/state.h"
#include "server/catalog/table.h"
#include "server/commands/manage_schemas.h"
#include "server/commands/manage_sink.h"
#include "server/control/flush.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/control/server_check.h"
#include "server/options/accept.h"
#include "server/options/broker_check.h"
#include "server/options/changes.h"
#include "server/slot/crash_marker.h"
#include "server/tables/hidden_columns.h"
#include "server/tables/judgement.h"
#include "server/tables/new_options.h"
#include "server/tables/removed_table.h"
#include "server/tables/replica_identity.h"
#include "server/tables/table_setup.h"
#include "server/tables/write_guard.h"

static const char *
current_user_name(void)
{
	return GetUserNameFromId(GetUserId(), false);
}

static bool
differ(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a != b : strcmp(a, b) != 0;
}

void
ks_manage_sink_store_options(const KsSinkDef *sink, const KsSinkDef *accepted,
							 const KsOptionList *changes)
{
	const KsSinkOptions *options = &accepted->options;

	ks_edit_set_options(&sink->id, &accepted->own_list);
	if (options->acks != sink->options.acks)
		ks_error_raise(ks_accept_check_acks(options));
	if (differ(sink->options.transactional_id, options->transactional_id) ||
		differ(sink->options.progress_topic, options->progress_topic))
		ereport(
			NOTICE,
			(errmsg(
				"a new \"transactional.id\" or \"progress.topic\" takes effect at the next resync")));
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "altered by %s: %s", current_user_name(),
				   ks_changes_describe(changes));
	ks_lifecycle_restart(sink, false);
}

void
ks_manage_sink_check_brokers(const KsSinkDef *accepted, const KsOptionList *changes)
{
	if (ks_changes_include(changes, "bootstrap.servers") || ks_changes_include(changes, "server"))
		ks_error_raise(ks_broker_check(accepted->name, &accepted->own_list, accepted->owner));
}

void
ks_manage_sink_alter(const char *name, const KsOptionList *changes)
{
	KsSinkDef *sink = ks_privileges_sink_to_manage(name);
	bool has_written = !ks_lifecycle_can_start_now();
	bool alters_exclusion = ks_changes_include(changes, "tables.exclude");
	const KsSinkDef *altered;
	KsOptionList own;
	KsOptionList differences;
	ListCell *cell;
	int before = 0;

	PreventCommandIfReadOnly("alter_sink()");
	if (changes->count == 0)
		return;
	if (alters_exclusion)
		ks_manage_schemas_lock_for_exclusion(sink, ks_option_list_get(changes, "tables.exclude"));
	foreach(cell, ks_table_relids(sink))
		ks_table_lock(lfirst_oid(cell));
	sink = ks_privileges_lock_sink(sink);

	own = ks_accept_changes(sink, changes);
	altered = ks_accept_sink_options(sink, &own, changes);
	differences = ks_changes_between(&sink->own_list, &own);

	/* First, so that the other options need not suit a table that leaves. */
	if (alters_exclusion)
	{
		ks_manage_schemas_take_out(sink, altered->options.excluded_tables);
		sink = ks_definition_load(&sink->id);
	}
	foreach(cell, sink->tables)
	{
		if (((KsTableDef *) lfirst(cell))->dropped)
			ks_removed_table_follow_options(altered, lfirst(cell), &differences);
	}
	ks_manage_sink_store_options(sink, altered, changes);

	/*
	 * The tables come in the same order as before.  The lock keeps new ones out, but the worker may
	 * have forgotten a dropped one meanwhile.
	 */
	altered = ks_definition_load(&sink->id);
	KS_ASSERT(list_length(altered->tables) <= list_length(sink->tables));
	foreach(cell, altered->tables)
	{
		const KsTableDef *table = lfirst(cell);

		while (((KsTableDef *) list_nth(sink->tables, before))->relid != table->relid)
			before++;
		(void) ks_new_options_follow(altered, list_nth(sink->tables, before), table, NULL);
	}
	if (alters_exclusion)
		ks_manage_schemas_bring_in(altered, sink->options.excluded_tables, has_written);
	ks_hidden_columns_warn_of_unmatched(&differences, altered->tables);
	ks_accept_warn_of_secrets(sink->name, &own);
	ks_manage_sink_check_brokers(altered, changes);
}

void
ks_manage_sink_pause(const char *name)
{
	KsSinkDef *sink;

	PreventCommandIfReadOnly("pause_sink()");
	sink = ks_privileges_lock_sink(ks_privileges_sink_to_manage(name));
	if (sink->paused)
		return;
	sink->paused = true;
	ks_edit_set_paused(&sink->id, true);
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "paused by %s", current_user_name());
	ks_lifecycle_restart(sink, false);
}

void
ks_manage_sink_resume(const char *name)
{
	const KsState *state;
	KsSinkDef *sink;

	PreventCommandIfReadOnly("resume_sink()");
	sink = ks_privileges_lock_sink(ks_privileges_sink_to_manage(name));
	ks_error_raise(ks_definition_check_connection(sink));
	sink->paused = false;
	ks_edit_set_paused(&sink->id, false);
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "resumed by %s", current_user_name());
	ks_judgement_ask_for_stopped(sink);
	if ((state = ks_state_load(&sink->id)) != NULL)
		ks_crash_marker_remove(state->slot_name, KS_SUSPECT_REPAIR);
	ks_lifecycle_restart(sink, true);
}

uint64
ks_manage_sink_flush(const KsSinkDef *sink, int64 timeout_ms)
{
	ks_server_check_require_preload();
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
						errmsg("cannot flush a sink in a transaction that has written"),
						errdetail("What a transaction writes is sent only after it commits."),
						errhint("Commit first.")));
	return ks_flush_sink(sink, timeout_ms);
}

void
ks_manage_sink_drop(const char *name, bool if_exists, bool with_table)
{
	KsSinkDef *sink;
	Oid created_table;

	PreventCommandIfReadOnly("drop_sink()");

	/* Of two transactions that drop a sink, the second finds it gone only after waiting. */
	if (if_exists && (ks_definition_load_by_name(name) == NULL ||
					  !ks_edit_lock_sink(&ks_privileges_sink_to_manage(name)->id)))
	{
		ereport(NOTICE, (errmsg("sink \"%s\" does not exist, skipping", name)));
		return;
	}
	sink = ks_privileges_lock_sink(ks_privileges_sink_to_manage(name));
	ks_lifecycle_drop(sink);
	created_table = ks_edit_remove_sink(&sink->id);
	ks_replica_identity_review_table(InvalidOid);
	ks_write_guard_lift();
	if (!with_table)
		return;

	if (OidIsValid(created_table))
		LockRelationOid(created_table, AccessExclusiveLock);
	if (get_rel_name(created_table) != NULL)
		ks_table_run_ddl(psprintf("DROP TABLE %s", ks_table_name(created_table)));
	else
		ereport(NOTICE,
				(errmsg("sink \"%s\" has no table of its own to drop", sink->name),
				 errdetail("Only a table that CREATE SINK TABLE made is dropped with its sink.")));
}
