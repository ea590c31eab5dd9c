/*
 * module.c
 *		Loads the companion broker.  Without preloading there are SQL functions, and no worker.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"

#include "broker/base/compat.h"
#include "broker/base/settings.h"
#include "broker/base/wakeup.h"

#define RESTART_DELAY_S 2

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

/* A second copy of the library would lack the settings and the shared memory of the first. */
static void
refuse_second_copy(void)
{
	static char this_copy;
	void **first_copy = find_rendezvous_variable("kafka_sink_broker library");

	if (*first_copy != NULL && *first_copy != &this_copy)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot load a second copy of kafka_sink_broker"),
				 errhint("Remove one of the copies, or make \"dynamic_library_path\" lead to the "
						 "one in \"shared_preload_libraries\". Then restart the server.")));
	*first_copy = &this_copy;
}

void
_PG_init(void)
{
	BackgroundWorker worker = {
		.bgw_name = "kafka_sink_broker",
		.bgw_type = "kafka_sink_broker",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = RESTART_DELAY_S,
		.bgw_library_name = "kafka_sink_broker",
		.bgw_function_name = "kb_worker_main",
	};

	refuse_second_copy();
	if (!process_shared_preload_libraries_in_progress)
		return;
	kb_settings_define();
	kb_wakeup_install();
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&worker);
}
