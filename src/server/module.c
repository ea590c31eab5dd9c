/*
 * module.c
 *		Loads the library: hooks, and when preloaded, settings, shared memory and the launcher.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/base/compat.h"
#include "server/base/installation.h"
#include "server/base/settings.h"
#include "server/control/hooks.h"
#include "server/ddl/definition_ddl.h"
#include "server/ddl/drop_hook.h"
#include "server/ddl/storage_guard.h"
#include "server/options/secrecy.h"
#include "server/shmem/sinks.h"
#include "server/shmem/standby_reports.h"
#include "server/utility_hook.h"
#include "server/worker/launcher.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	ks_installation_check_library();

	ks_hooks_install();
	ks_drop_hook_install();
	ks_utility_hook_install();
	ks_definition_ddl_install();
	ks_storage_guard_install();
	ks_secrecy_install();

	if (!process_shared_preload_libraries_in_progress)
		return;
	ks_settings_define();

	/* pg_upgrade's servers must not have slots moved or dropped under them. */
	if (IsBinaryUpgrade)
		return;
	ks_sinks_install();
	ks_standby_reports_install();
	ks_launcher_register();
}
