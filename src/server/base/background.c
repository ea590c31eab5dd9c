/*
 * background.c
 *		The settings of a background worker, and its way back from an error.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/lwlock.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

#include "server/base/background.h"

void
ks_background_fix_settings(void)
{
	static const char *const settings[][2] = {
		{"synchronous_commit", "local"},
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"lock_timeout", "0"},
		{"deadlock_timeout", "100ms"}, /* so that we give way, and not a DROP EXTENSION */
		{"transaction_timeout", "0"},
		{"jit", "off"},
		{"max_parallel_workers_per_gather", "0"},
	};

	for (size_t i = 0; i < lengthof(settings); i++)
	{
		if (GetConfigOption(settings[i][0], true, false) != NULL)
			SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	}
}

ErrorData *
ks_background_recover(void)
{
	ErrorData *error;

	HOLD_INTERRUPTS();
	disable_all_timeouts(false);
	QueryCancelPending = false;
	MemoryContextSwitchTo(TopMemoryContext);
	error = CopyErrorData();
	FlushErrorState();
	error_context_stack = NULL;

	if (HistoricSnapshotActive())
		TeardownHistoricSnapshot(true);
	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	ConditionVariableCancelSleep();
	MemoryContextSwitchTo(TopMemoryContext);
	RESUME_INTERRUPTS();
	return error;
}

BackgroundWorker
ks_background_describe(const char *function, const char *type)
{
	BackgroundWorker process = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "kafka_sink",
	};

	strlcpy(process.bgw_function_name, function, BGW_MAXLEN);
	strlcpy(process.bgw_name, type, BGW_MAXLEN);
	strlcpy(process.bgw_type, type, BGW_MAXLEN);
	return process;
}

bool
ks_background_start(const char *function, const char *type, const char *slot_name)
{
	BackgroundWorker process = ks_background_describe(function, type);

	process.bgw_flags |= BGWORKER_BACKEND_DATABASE_CONNECTION;
	process.bgw_start_time = BgWorkerStart_RecoveryFinished;
	strlcpy(process.bgw_extra, slot_name, BGW_EXTRALEN);
	return RegisterDynamicBackgroundWorker(&process, NULL);
}
