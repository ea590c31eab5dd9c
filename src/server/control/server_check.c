/*
 * server_check.c
 *		Checks the server's settings, and spells out the statements that mend them.
 *
 * A statement that adds us to a list of libraries must repeat what the list holds.  So it is shown
 * only to roles that may read such a setting.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "server/base/installation.h"
#include "server/base/settings.h"
#include "server/catalog/access.h"
#include "server/control/lifecycle.h"
#include "server/control/server_check.h"

#define LIBRARY "kafka_sink"
#define THEN_RELOAD " -- then SELECT pg_reload_conf();"

/* How far to raise a limit that has been reached. */
#define MORE_ROOM 8

/* "source" is as in pg_settings. */
static bool
comes_from(const char *setting, const char *source)
{
	return ks_catalog_execute("SELECT FROM pg_settings WHERE name = $1 AND source = $2",
							  KS_PARAMS(ks_text_param(setting), ks_text_param(source))) > 0;
}

/* What follows the statement for a setting that takes a restart. */
static const char *
then_restart(const char *setting)
{
	if (!comes_from(setting, "command line"))
		return " -- then restart the server";
	return " -- but the server's command line overrides that, so set it there (with Patroni: "
		   "patronictl edit-config), then restart the server";
}

static KsError *
wrong_setting(const char *name, const char *message, const char *fix)
{
	return ks_error_make(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, name, message, NULL, fix);
}

/* Each item is quoted by itself, as ALTER SYSTEM would take one quoted list for a single name. */
static KsError *
library_not_listed(const char *setting, const char *afterwards)
{
	char *message = psprintf("\"%s\" does not include " LIBRARY, setting);
	StringInfoData fix;
	ListCell *cell;

	if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_SETTINGS))
		return wrong_setting(setting, message,
							 psprintf("Have a superuser add " LIBRARY " to \"%s\".", setting));

	initStringInfo(&fix);
	appendStringInfo(&fix, "ALTER SYSTEM SET %s = ", setting);
	foreach(cell, ks_settings_items(setting))
	{
		if (strcmp(lfirst(cell), LIBRARY) != 0)
			appendStringInfo(&fix, "%s, ", quote_literal_cstr(lfirst(cell)));
	}
	appendStringInfo(&fix, "'" LIBRARY "';%s", afterwards);
	return wrong_setting(setting, message, fix.data);
}

static KsError *
check_preload(void)
{
	if (ks_lifecycle_is_available())
		return NULL;
	return library_not_listed("shared_preload_libraries", then_restart("shared_preload_libraries"));
}

/* The path may be only this session's, and a server that cannot preload us does not start. */
static KsError *
check_library_path(void)
{
	const char *setting = "dynamic_library_path";

	if (ks_lifecycle_is_available() || !ks_installation_is_elsewhere() ||
		!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_SETTINGS) ||
		comes_from(setting, "configuration file") || comes_from(setting, "command line"))
		return NULL;
	return wrong_setting(setting,
						 "preloading " LIBRARY " needs this session's \"dynamic_library_path\"",
						 psprintf("ALTER SYSTEM SET %s = %s;%s", setting,
								  quote_literal_cstr(Dynamic_library_path), then_restart(setting)));
}

static KsError *
check_wal_level(void)
{
	if (wal_level >= WAL_LEVEL_LOGICAL)
		return NULL;
	return wrong_setting(
		"wal_level", "\"wal_level\" is not logical",
		psprintf("ALTER SYSTEM SET wal_level = logical;%s", then_restart("wal_level")));
}

static KsError *
check_output_plugin(void)
{
	return ks_settings_allow_plugin() ? NULL : library_not_listed(KS_PLUGINS_SETTING, THEN_RELOAD);
}

static KsError *
check_running(void)
{
	const char *setting = "kafka_sink.enabled";

	if (RecoveryInProgress())
		return ks_error_make(ERRCODE_WARNING, "server", "sinks do not run on a standby", NULL,
							 "Connect to the primary.");
	if (ks_lifecycle_is_available() && strcmp(GetConfigOption(setting, false, false), "off") == 0)
		return ks_error_make(ERRCODE_WARNING, setting,
							 "no sink runs while \"kafka_sink.enabled\" is off", NULL,
							 "ALTER SYSTEM SET kafka_sink.enabled = on;" THEN_RELOAD);
	return NULL;
}

List *
ks_server_check_settings(void)
{
	List *errors = ks_error_collect(NIL, check_preload());

	errors = ks_error_collect(errors, check_library_path());
	errors = ks_error_collect(errors, ks_catalog_check_version());
	errors = ks_error_collect(errors, check_wal_level());
	errors = ks_error_collect(errors, check_output_plugin());
	return ks_error_collect(errors, check_running());
}

/* "room" is how many more sinks the setting allows. */
static KsError *
check_limit(const char *setting, int room)
{
	int limit;

	if (room > 0)
		return NULL;
	limit = pg_strtoint32(GetConfigOption(setting, false, false));
	return ks_error_make(
		ERRCODE_CONFIGURATION_LIMIT_EXCEEDED, setting,
		psprintf("\"%s\" leaves no room for another sink", setting), NULL,
		psprintf("ALTER SYSTEM SET %s = %d;%s", setting, limit + MORE_ROOM, then_restart(setting)));
}

List *
ks_server_check_room(void)
{
	KsCapacity room;
	List *errors;

	if (!ks_lifecycle_is_available())
		return NIL;
	room = ks_lifecycle_capacity();
	errors = ks_error_collect(NIL, check_limit("kafka_sink.max_sinks", room.free_sinks));
	errors = ks_error_collect(errors, check_limit("max_replication_slots", room.free_slots));
	return ks_error_collect(errors, check_limit("max_worker_processes", room.free_workers));
}

/* Give the warnings in a list of KsError, and raise one error for all the others. */
static void
require(const List *errors)
{
	StringInfoData detail;
	StringInfoData hint;
	ListCell *cell;

	initStringInfo(&detail);
	initStringInfo(&hint);
	foreach(cell, errors)
	{
		const KsError *err = lfirst(cell);
		const char *separator = detail.len > 0 ? "\n" : "";

		if (err->is_warning)
		{
			ks_error_raise(err);
			continue;
		}
		appendStringInfo(&detail, "%s%s.", separator, ks_error_message(err));
		appendStringInfo(&hint, "%s%s", separator, ks_error_hint(err));
	}
	if (detail.len > 0)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the server is not set up for kafka_sink"),
						errdetail_internal("%s", detail.data), errhint("%s", hint.data)));
}

void
ks_server_check_require_settings(void)
{
	require(ks_server_check_settings());
}

void
ks_server_check_require_preload(void)
{
	require(ks_error_collect(NIL, check_preload()));
}
