/*
 * upgrade.c
 *		prepare_upgrade() and finish_upgrade().
 *
 * pg_upgrade cannot take our slots along.  But it keeps OIDs and transaction ids, and begins the
 * new WAL where the old one ended.  So all of a sink's state stays true, and the sink needs only a
 * new slot of the same name.  That is right if the old slot held nothing undelivered, and nothing
 * is written while there is none: the sink is "suspended", and its tables are guarded.
 *
 * The sink keeps its progress topic and its tokens too.  So if both clusters are finished, the
 * second to start finds that it is a copy, as a disk snapshot does.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "server/base/settings.h"
#include "server/catalog/history.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/catalog/wal_request.h"
#include "server/commands/upgrade.h"
#include "server/control/commit_actions.h"
#include "server/control/copy_check.h"
#include "server/control/flush.h"
#include "server/control/health.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/control/server_check.h"
#include "server/slot/backlog.h"
#include "server/slot/home_marker.h"
#include "server/slot/identity.h"
#include "server/slot/wal.h"
#include "server/tables/write_guard.h"

/* Check that the function may run, and keep out other calls of either. */
static void
begin(const char *function)
{
	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be superuser to call %s", function)));
	PreventCommandDuringRecovery(function);
	PreventCommandIfReadOnly(function);
	if (!ks_lifecycle_can_start_now())
		ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
						errmsg("cannot call %s in a transaction that has written", function),
						errhint("Commit first.")));
	LockDatabaseObject(ks_catalog_relid("sink_state"), InvalidOid, 0, ExclusiveLock);
}

static int64
left_ms(TimestampTz deadline)
{
	return Max(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline), 1);
}

/* The sinks to suspend, with their tables.  A copy with no slot has nothing to lose. */
static List *
sinks_to_suspend(void)
{
	List *sinks = NIL;
	ListCell *cell;

	foreach(cell, ks_search_all())
	{
		KsSinkDef *sink = ks_definition_load(&((KsSinkDef *) lfirst(cell))->id);
		const KsState *state = sink != NULL ? ks_state_load(&sink->id) : NULL;
		KsSlotInfo slot;

		if (state != NULL && !state->is_suspended &&
			(ks_identity_is_original(state, &slot) || !ks_copy_check_is_copy(state)))
			sinks = lappend(sinks, sink);
	}
	return sinks;
}

static void __attribute__((noreturn))
refuse(const KsSinkDef *sink, const KsHealth *health, const char *why)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot prepare sink \"%s\" for pg_upgrade: %s", sink->name, why),
					errdetail("Its state is %s%s%s.", ks_status_state_name(health->state),
							  health->problem ? ": " : "", health->problem ? health->problem : ""),
					errhint("Let it deliver everything or drop it, and try again. %s",
							health->hint ? health->hint : "")));
}

/*
 * Raise an error unless the sink has no worker and has stored that its scans are done.  Unless it
 * was flushed, its slot must also hold nothing for it.
 */
static void
require_settled(const KsSinkDef *sink, bool was_flushed)
{
	const KsState *state = ks_state_load(&sink->id);
	KsHealth health;
	KsSlotInfo slot;

	ks_health_assess_sink(sink, &health);
	if (ks_identity_problem(state, &slot) != NULL)
		refuse(sink, &health, "it has lost changes");
	if (health.status.worker_pid != 0 && health.status.is_running)
		refuse(sink, &health, "its worker has not stopped");
	if (state->start_snapshot == NULL ||
		ks_state_scanned_tables(&sink->id, state->position.scan_number) != NIL)
		refuse(sink, &health, "its snapshot is not done");

	/* The new cluster cannot tell whether Kafka is ahead of it. */
	if (state->timeline != 0 && state->timeline != GetWALInsertionTimeLine())
		refuse(sink, &health, "it has not run since this server was promoted");
	if (!was_flushed && ks_backlog_exists(sink, state, &slot))
		refuse(sink, &health, "it has changes to deliver");
}

/*
 * Flush those of the sinks that are meant to run, and return them.  With "checks_others", fail
 * early for any that is at rest and has something to deliver.
 */
static List *
flush_sinks(const List *sinks, TimestampTz deadline, bool checks_others)
{
	List *running = NIL;
	ListCell *cell;

	foreach(cell, sinks)
	{
		KsSinkDef *sink = lfirst(cell);
		KsHealth health;

		ks_health_assess_sink(sink, &health);
		if (ks_enabled && !sink->paused && health.state != KS_STATE_FAILED)
			running = lappend(running, sink);
		else if (checks_others && health.status.worker_pid == 0)
			require_settled(sink, false);
	}
	foreach(cell, running)
		ks_flush_changes(lfirst(cell), left_ms(deadline));
	return running;
}

static void
limit_lock_waits(TimestampTz deadline)
{
	(void) set_config_option("lock_timeout", psprintf(INT64_FORMAT, left_ms(deadline)), PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

static void
lock_tables(const KsSinkDef *sink, TimestampTz deadline)
{
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		limit_lock_waits(deadline);
		if (!table->dropped && get_rel_name(table->relid) != NULL)
			ks_table_lock_writers(table->relid, &table->options);
	}
}

/* Wait for all who are giving the sinks anything to send, and keep out others.  Reloads them. */
static void
lock_out_writers(List *sinks, TimestampTz deadline)
{
	int nest_level = NewGUCNestLevel();
	ListCell *cell;

	foreach(cell, sinks)
		lock_tables(lfirst(cell), deadline);
	foreach(cell, sinks)
	{
		limit_lock_waits(deadline);
		ks_repair_lock(&((KsSinkDef *) lfirst(cell))->id);
		lfirst(cell) = ks_privileges_lock_sink(lfirst(cell));

		/* It may have got more tables meanwhile. */
		lock_tables(lfirst(cell), deadline);
	}
	limit_lock_waits(deadline);
	ks_wal_request_lock_out();
	AtEOXact_GUC(true, nest_level);
}

/* Returns the name of the slot that is to be dropped. */
static String *
suspend(const KsSinkDef *sink)
{
	const KsState *state = ks_state_load(&sink->id);
	ListCell *cell;

	foreach(cell, sink->tables)
		ks_write_guard_add(lfirst(cell));
	ks_home_marker_write(state->slot_name, false);
	ks_state_set_suspended(state, true);
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "suspended for pg_upgrade by %s",
				   GetUserNameFromId(GetUserId(), false));
	ks_commit_actions_drop_slot(state->slot_name, NULL);
	return makeString(pstrdup(state->slot_name));
}

/* Name the databases that will still have slots of ours once these are dropped. */
static void
report_other_databases(const List *dropped_slots)
{
	List *databases = NIL;
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach(cell, ks_slot_list())
	{
		KsSlotInfo *slot = lfirst(cell);
		const char *name = slot->is_ours ? get_database_name(slot->database) : NULL;

		if (name == NULL || list_member_oid(databases, slot->database) ||
			list_member(dropped_slots, makeString(NameStr(slot->name))))
			continue;
		appendStringInfo(&names, "%s%s", databases != NIL ? ", " : "", quote_identifier(name));
		databases = lappend_oid(databases, slot->database);
	}
	if (databases != NIL)
		ereport(NOTICE,
				(errmsg("sinks still have replication slots in these databases: %s", names.data),
				 errhint("Call kafka_sink.prepare_upgrade() in each of them too.")));
}

void
ks_upgrade_prepare(int64 timeout_ms)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), timeout_ms);
	List *dropped_slots = NIL;
	List *flushed;
	List *sinks;
	ListCell *cell;

	begin("prepare_upgrade()");
	if ((sinks = sinks_to_suspend()) != NIL)
	{
		ks_server_check_require_preload();

		/* Most of a backlog goes while the application still runs. */
		(void) flush_sinks(sinks, deadline, true);
		lock_out_writers(sinks, deadline);
		flushed = flush_sinks(sinks, deadline, false);

		/* A worker stores its position as it leaves. */
		ks_commit_actions_vacate_database(MyDatabaseId);
		foreach(cell, sinks)
			require_settled(lfirst(cell), list_member_ptr(flushed, lfirst(cell)));
		foreach(cell, sinks)
			dropped_slots = lappend(dropped_slots, suspend(lfirst(cell)));
	}
	report_other_databases(dropped_slots);
}

/*
 * Is this the new cluster, or the old one itself rather than a backup of it?  Its WAL must also
 * have come past the sink's position, or the changes up to there would count as sent.
 */
static bool
can_go_on(const KsState *state)
{
	return state->position.commit_lsn < ks_wal_end() &&
		   (state->system_identifier != GetSystemIdentifier() ||
			ks_home_marker_read(state->slot_name).exists);
}

/* Make a sink that has its slot again one of this cluster, and note what it may have missed. */
static void
go_on(const KsSinkDef *sink, const KsState *state)
{
	ListCell *cell;

	ks_state_adopt_cluster(state);
	ks_history_add(&sink->id, KS_HISTORY_ACTION, "%s by %s",
				   state->system_identifier != GetSystemIdentifier() ? "carried across pg_upgrade"
																	 : "pg_upgrade called off",
				   GetUserNameFromId(GetUserId(), false));
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (!ks_write_guard_is_intact(table))
			ks_repair_note(&sink->id, table->relid,
						   "its triggers were removed while the sink was suspended for pg_upgrade");
	}
}

void
ks_upgrade_finish(void)
{
	List *suspended = NIL;
	List *going_on = NIL;
	ListCell *cell;

	begin("finish_upgrade()");

	/* Slots can be made only before the transaction writes. */
	foreach(cell, ks_search_all())
	{
		KsSinkDef *sink = lfirst(cell);
		const KsState *state = ks_state_load(&sink->id);

		if (state == NULL || !state->is_suspended)
			continue;
		suspended = lappend(suspended, sink);
		if (!can_go_on(state))
			continue;
		ks_server_check_require_settings();
		ks_lifecycle_remake_slot(state->slot_name);
		going_on = lappend(going_on, sink);
	}

	foreach(cell, suspended)
	{
		const KsSinkDef *sink = ks_privileges_lock_sink(lfirst(cell));
		const KsState *state = ks_state_load(&sink->id);

		ks_state_set_suspended(state, false);
		if (list_member_ptr(going_on, lfirst(cell)))
			go_on(sink, state);
		else
			ereport(WARNING, (errmsg("sink \"%s\" is a copy, and stays stopped", sink->name),
							  errhint("The view kafka_sink.health says what to do.")));
	}
	if (suspended == NIL)
		ereport(NOTICE, (errmsg("no sink in this database is suspended for pg_upgrade")));
	ks_write_guard_lift();
}
