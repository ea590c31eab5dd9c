/*
 * removed_table.c
 *		Checks and stores the options of a table that was dropped or removed.
 *
 * Such a table may have changes waiting, for which the sink's new options were not meant: they may
 * no longer exclude a column of it.  It can keep the options that a table may have as its own, but
 * not those that only a sink has, such as the address of the registry.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/options/parse.h"
#include "server/base/text.h"
#include "server/base/wait.h"
#include "server/catalog/edit.h"
#include "server/catalog/table.h"
#include "server/options/changes.h"
#include "server/slot/wal.h"
#include "server/tables/removed_table.h"
#include "server/tables/table_setup.h"

/* A worker forgets a table about a second after its last changes are delivered. */
#define FORGET_TIMEOUT_MS 10000
#define POLL_INTERVAL_MS 50

/* The table's own options, with its old values of those that change. */
static KsOptionList
kept_options(const KsTableDef *table, const KsOptionList *changes)
{
	KsOptionList own = ks_changes_apply(&table->own_list, &(KsOptionList){0});

	for (int i = 0; i < changes->count; i++)
	{
		const char *name = changes->items[i].name;
		const KsOptionSpec *spec = ks_option_find(name);
		const char *old = ks_option_list_get(&table->option_list, name);

		if (spec == NULL || !spec->per_table)
			continue;
		if (old == NULL)
			old = ks_option_can_be_unset(spec) ? "" : spec->default_value;
		if (old != NULL)
			ks_option_list_set(&own, name, old);
	}
	return own;
}

/* Wait for the worker to forget the table, which it has yet to do when a flush ends. */
static bool
is_forgotten_soon(const KsTableDef *table)
{
	TimestampTz start = GetCurrentTimestamp();

	for (;;)
	{
		const KsSinkDef *sink =
			ks_definition_load_part(&table->sink_id, list_make1_oid(table->relid));

		if (sink == NULL || sink->tables == NIL)
			return true;
		if (sink->paused ||
			TimestampDifferenceExceeds(start, GetCurrentTimestamp(), FORGET_TIMEOUT_MS))
			return false;

		/* The worker may have to pass WAL that no commit has flushed. */
		XLogFlush(ks_wal_end());
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_INTERVAL_MS,
						 ks_wait_event(KS_WAIT_FLUSH));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
}

void
ks_removed_table_require_sendable(const KsSinkDef *target, const KsTableDef *table,
								  const KsOptionList *changes)
{
	KsOptionList own = kept_options(table, changes);
	KsTableOptions options;
	const KsError *cause = ks_table_setup_merge_options(target, &own, &options);

	if (cause == NULL || (table->dropped && is_forgotten_soon(table)))
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg("with these options, sink \"%s\" could not send the last changes of table %s",
				target->name,
				get_rel_name(table->relid) != NULL
					? ks_table_name(table->relid)
					: quote_qualified_identifier(ks_string_from_utf8(table->first_schema),
												 ks_string_from_utf8(table->first_name))),
		 errdetail("A table that leaves a sink keeps the options that it had: %s.",
				   ks_error_message(cause)),
		 table->dropped
			 ? errhint(
				   "Let the sink run, wait with kafka_sink.flush(), and change its options then.")
			 : errhint(
				   "First take the table out with kafka_sink.remove_table(), commit, and wait with kafka_sink.flush().")));
}

void
ks_removed_table_keep_options(const KsTableDef *table, const KsOptionList *changes)
{
	KsOptionList own = kept_options(table, changes);

	ks_edit_set_table_options(&table->sink_id, table->relid, &own);
}

void
ks_removed_table_follow_options(const KsSinkDef *target, const KsTableDef *table,
								const KsOptionList *changes)
{
	KsTableOptions options;

	if (ks_table_setup_merge_options(target, &table->own_list, &options) == NULL)
		return;
	ks_removed_table_require_sendable(target, table, changes);
	ks_removed_table_keep_options(table, changes);
}
