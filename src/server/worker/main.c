/*
 * main.c
 *		A sink's worker, from its start to the point where it can run.
 *
 * The launcher gives it only the name of a slot.  It finds the sink, if there is one, checks that
 * the slot is the sink's own, and enters the main loop.  Any error from then on is caught here,
 * and leads to worker_exit.c.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "replication/reorderbuffer.h"
#include "replication/slot.h"
#include "storage/ipc.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "server/base/background.h"
#include "server/base/compat.h"
#include "server/base/settings.h"
#include "server/catalog/access.h"
#include "server/catalog/edit.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/decode/scan.h"
#include "server/rows/shape.h"
#include "server/slot/crash_marker.h"
#include "server/slot/home_marker.h"
#include "server/slot/identity.h"
#include "server/worker/main_loop.h"
#include "server/worker/slot_review.h"
#include "server/worker/status_report.h"
#include "server/worker/worker.h"
#include "server/worker/worker_exit.h"

extern PGDLLEXPORT void ks_worker_main(Datum arg);

static emit_log_hook_type next_log_hook;

/*
 * SIGTERM and SIGINT: cancel whatever we are doing, as a query would be.  But do so only once, so
 * that we can leave in good order; every step of that has a time limit.  One of those limits is
 * lock_timeout, which arrives as a SIGINT too, and must still cancel.
 */
static void
on_stop_signal(SIGNAL_ARGS)
{
	int saved_errno = errno;

	if ((ks_worker.cancelable && !ks_worker.stop_signaled && !ks_worker.leaving) ||
		get_timeout_indicator(LOCK_TIMEOUT, false))
		QueryCancelPending = InterruptPending = true;
	ks_worker.stop_signaled = true;
	SetLatch(MyLatch);
	errno = saved_errno;
}

/*
 * Become the entry's worker.  False if it has gone, is held or has one, since the launcher asked.
 */
static bool
attach(const char *slot_name)
{
	KsEntry *entry;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry = ks_sinks_find(slot_name);
	if (entry != NULL && entry->holds == 0 && entry->status.worker_pid == 0)
	{
		ks_worker.entry = entry;
		ks_worker.slot_name = slot_name;
		ks_worker.generation = pg_atomic_read_u32(&entry->generation);
		ks_worker.started_at = entry->status.reported_at = GetCurrentTimestamp();
		if (entry->status.state == KS_STATE_SNAPSHOTTING ||
			entry->status.state == KS_STATE_STREAMING)
			ks_status_set_state(&entry->status, KS_STATE_STARTING, NULL, NULL);
		entry->status.worker_pid = MyProcPid;
		entry->status.is_running = false;
		entry->latch = MyLatch;
		ks_worker.status = entry->status;
	}
	LWLockRelease(ks_shmem->lock);
	return ks_worker.entry != NULL;
}

/* The server logs each start of decoding, and a sink that is retrying starts again and again. */
static void
hush_restarts(ErrorData *report)
{
	if (report->elevel == LOG && ks_worker.status.state == KS_STATE_RETRYING &&
		report->funcname != NULL &&
		(strcmp(report->funcname, "CreateDecodingContext") == 0 ||
		 strncmp(report->funcname, "SnapBuild", strlen("SnapBuild")) == 0))
		report->output_to_server = false;
	else if (next_log_hook != NULL)
		next_log_hook(report);
}

/* Read the slot's sink and its state, and leave if there is none. */
static void
load_sink(void)
{
	ks_worker_begin();
	MemoryContextSwitchTo(TopMemoryContext);
	ks_worker.state = ks_catalog_exists() ? ks_state_load_by_slot(ks_worker.slot_name) : NULL;
	if (ks_worker.state == NULL || ks_worker.state->is_suspended)
		ks_worker_leave(KS_OUTCOME_ORPHAN, NULL, NULL);
	ks_home_marker_write(ks_worker.slot_name, false);
	ks_worker.sink = ks_definition_load(&ks_worker.state->sink_id);
	if (ks_worker.sink == NULL)
		ks_worker_leave(KS_OUTCOME_RETRY, "the sink's definition is missing", NULL);
	ks_worker.exactly_once = ks_worker.sink->options.guarantee == KS_EXACTLY_ONCE;
	pgstat_report_appname(psprintf("kafka_sink %s", ks_worker.sink->name));
	ks_scan_review_hold(ks_worker.state);
	ks_worker_commit();
}

/* Show that the sink runs, unless it may no longer connect as it does. */
static void
begin_running(void)
{
	ks_worker_begin();
	MemoryContextSwitchTo(TopMemoryContext);
	ks_worker_check_connection();
	ks_worker.status.is_running = true;
	ks_status_report_activity(false);
	ks_status_report_publish(GetCurrentTimestamp());
	ks_shape_fix_settings(ks_worker.sink->lc_monetary, true);
	ks_worker_commit();
}

/* Acquire the slot, and fail the sink if that is not its own, has a gap, or keeps crashing us. */
static void
acquire_slot(void)
{
	KsSlotInfo slot;
	const char *problem = ks_identity_problem(ks_worker.state, &slot);

	if (problem != NULL)
		ks_worker_leave(KS_OUTCOME_FAIL, problem, ks_identity_resync_hint(ks_worker.sink));
	if (MyReplicationSlot == NULL)
		ks_slot_acquire(ks_worker.slot_name);

	/* The limit says where the last worker left the slot, and we are about to move it. */
	ks_worker.state->slot_limit = InvalidXLogRecPtr;

	if (!ks_crash_marker_set(ks_worker.slot_name, KS_SUSPECT_WORKER))
		ks_worker_leave(KS_OUTCOME_FAIL,
						"the sink's worker crashed the server twice without getting any further",
						psprintf("Find the cause in the server's log, then run SELECT "
								 "kafka_sink.resume_sink(%s);",
								 quote_literal_cstr(ks_worker.sink->name)));
}

/* The sink's current definition, less the tables whose rows a repair is to send. */
static KsSinkDef *
load_tables_to_scan(void)
{
	KsSinkDef *sink = ks_definition_load(&ks_worker.sink->id);
	ListCell *cell;

	if (ks_worker.state->sent_limit == InvalidXLogRecPtr)
		return sink;
	foreach(cell, ks_repair_list(&sink->id, InvalidOid))
	{
		const KsRepair *repair = lfirst(cell);

		if (repair->is_mirror && repair->is_automatic)
			sink->tables =
				list_delete_ptr(sink->tables, ks_definition_find_table(sink, repair->table->relid));
	}
	return sink;
}

/*
 * Make the slot ready and take the first snapshot.  create_sink() leaves both to us if its
 * transaction had already written, and a sink that has given up its slot starts again this way.
 */
static void
complete_start(void)
{
	KsState started = *ks_worker.state;
	ListCell *cell;

	if (MyReplicationSlot->data.confirmed_flush == InvalidXLogRecPtr)
	{
		ks_worker_begin();
		ks_slot_make_ready();
		ks_worker_commit();
	}

	ks_worker_begin();
	MemoryContextSwitchTo(TopMemoryContext);

	/*
	 * Until the sink has started, a table that is added leaves its scan to us.  So read the
	 * definition again under the sink's lock, which is taken after those of tables.
	 */
	foreach(cell, ks_worker.sink->tables)
		(void) ks_inheritance_lock_leaves(lfirst(cell));
	if (!ks_edit_try_lock_sink(&ks_worker.sink->id))
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	started.start_snapshot = (bytea *) ks_scan_plan_start(load_tables_to_scan(), &started);
	if (!ks_state_save(&started))
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	ks_worker_commit();
	*ks_worker.state = started;
}

/*
 * Leave if the sink is not to run.  One that is paused or has failed, and has given up its slot,
 * first starts again, so that it keeps what is emitted from now on.
 */
static void
leave_unless_running(void)
{
	const KsState *state = ks_worker.state;

	if (!ks_enabled)
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	if (state->failed_at == 0 && !ks_worker.sink->paused)
		return;
	if (state->start_snapshot == NULL && state->sent_limit != InvalidXLogRecPtr)
	{
		acquire_slot();
		complete_start();
	}
	ks_status_set_state(&ks_worker.status,
						state->failed_at != 0 ? KS_STATE_FAILED : KS_STATE_PAUSED, NULL, NULL);
	ks_worker_leave(KS_OUTCOME_PARK, NULL, NULL);
}

void
ks_worker_main(Datum arg)
{
	if (!attach(MyBgworkerEntry->bgw_extra))
		return;
	before_shmem_exit(ks_worker_exit_detach, (Datum) 0);

	next_log_hook = emit_log_hook;
	emit_log_hook = hush_restarts;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, on_stop_signal);
	pqsignal(SIGINT, on_stop_signal);
	BackgroundWorkerUnblockSignals();

	/* As the bootstrap superuser, so that the sink's owner needs no LOGIN. */
	BackgroundWorkerInitializeConnectionByOid(ks_worker.entry->database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	PG_TRY();
	{
		ks_worker.cancelable = true;
		ks_worker_check_interrupts();
		ks_background_fix_settings();

		/* A lower default, which any setting of the administrator's overrides. */
		SetConfigOption("logical_decoding_work_mem", "16MB", PGC_SUSET, PGC_S_DYNAMIC_DEFAULT);
		load_sink();
		ks_slot_review_run();
		leave_unless_running();
		begin_running();
		acquire_slot();
		if (ks_worker.state->start_snapshot == NULL)
			complete_start();
		ks_main_loop_run();
	}
	PG_CATCH();
	{
		ks_worker_exit_after_error();
	}
	PG_END_TRY();
}
