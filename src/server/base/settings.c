/*
 * settings.c
 *		Defines the extension's configuration parameters.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/varlena.h"

#include "server/base/settings.h"

bool ks_enabled = true;
bool ks_check_brokers = true;
int ks_max_sinks = 32;
bool ks_debug_decode_all = false;
int ks_queue_size_kb = 8 * 1024;

void
ks_settings_define(void)
{
	DefineCustomBoolVariable("kafka_sink.enabled", "Runs the workers of all sinks.", NULL,
							 &ks_enabled, true, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("kafka_sink.check_brokers",
							 "Warns when a sink is given brokers of which none answers.", NULL,
							 &ks_check_brokers, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("kafka_sink.max_sinks", "Sets the most sinks in the cluster.", NULL,
							&ks_max_sinks, 32, 1, 1024, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("kafka_sink.queue_size",
							"Sets the size of the queue from each sink's worker to its writer.",
							"A change applies when a worker next starts.", &ks_queue_size_kb,
							8 * 1024, 64, 1024 * 1024, PGC_SIGHUP, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomBoolVariable("kafka_sink.debug_decode_all",
							 "Has sinks decode the changes of other tables too.",
							 "A change applies when a worker next starts.", &ks_debug_decode_all,
							 false, PGC_SUSET, GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);
	MarkGUCPrefixReserved("kafka_sink");
}

List *
ks_settings_items(const char *setting)
{
	List *items = NIL;

	(void) SplitDirectoriesString(pstrdup(GetConfigOption(setting, false, false)), ',', &items);
	return items;
}

bool
ks_settings_allow_plugin(void)
{
	ListCell *cell;

	/* Older minor releases have no such setting, and allow every plugin. */
	if (GetConfigOption(KS_PLUGINS_SETTING, true, false) == NULL)
		return true;
	foreach(cell, ks_settings_items(KS_PLUGINS_SETTING))
	{
		if (strcmp(lfirst(cell), "kafka_sink") == 0)
			return true;
	}
	return false;
}
