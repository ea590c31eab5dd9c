/*
 * worker.c
 *		What all parts of a worker need: leaving, interrupts and transactions.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "server/base/server_error.h"
#include "server/catalog/connection.h"
#include "server/worker/deferred_writes.h"
#include "server/worker/worker.h"

KsWorker ks_worker;

void
ks_worker_leave(KsOutcome outcome, const char *problem, const char *hint)
{
	if (!ks_worker.leaving)
		ks_worker.outcome = outcome;
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg_internal("%s", problem ? problem : "the sink's worker is leaving"),
					hint ? errhint("%s", hint) : 0));
	pg_unreachable();
}

void
ks_worker_check_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ks_worker.leaving)
		return;
	if (ks_worker.stop_signaled ||
		pg_atomic_read_u32(&ks_worker.entry->generation) != ks_worker.generation)
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	if (ConfigReloadPending && !IsTransactionState())
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}

/*
 * Decoding fills the catalog caches with entries from the past, and any other transaction fills
 * them with current ones.  Neither may see the other's, so we empty them at both ends.
 */
void
ks_worker_begin(void)
{
	KS_ASSERT(!IsTransactionState() && !HistoricSnapshotActive());
	InvalidateSystemCaches();
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
}

void
ks_worker_commit(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
	InvalidateSystemCaches();
	MemoryContextSwitchTo(TopMemoryContext);
}

void
ks_worker_commit_state(const KsState *next)
{
	if (!ks_state_save(next))
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	ks_worker_commit();
	if (next != ks_worker.state)
		*ks_worker.state = *next;
}

void
ks_worker_check_connection(void)
{
	const KsError *problem = ks_definition_check_connection(ks_worker.sink);

	if (problem != NULL)
		ks_worker_leave(KS_OUTCOME_FAIL, ks_error_message(problem), ks_error_hint(problem));
}

void
ks_worker_save_state(void)
{
	ks_worker_begin();
	if (!ks_state_save(ks_worker.state))
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	ks_deferred_writes_write(&ks_worker.state->sink_id);
	ks_worker_commit();
	ks_deferred_writes_forget();
}

void
ks_worker_store_failure(const char *problem, const char *hint)
{
	ks_state_set_failure(ks_worker.state, problem, hint);
	ks_worker.has_stored_failure = true;
}
