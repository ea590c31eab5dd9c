/*
 * reindex_hook.c
 *		Stands in for an event trigger on REINDEX.
 *
 * REINDEX is how one completes a CREATE UNIQUE INDEX CONCURRENTLY that has failed, and so can give
 * a table its key.
 */
#include "postgres.h"

#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "server/ddl/event_triggers.h"
#include "server/ddl/reindex_hook.h"

static ProcessUtility_hook_type next_utility_hook;

static void
on_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	bool is_reindex = IsA(statement->utilityStmt, ReindexStmt);

	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, params, environment, destination, completion);
	if (!is_reindex)
		return;

	/* The forms that take several transactions leave no snapshot. */
	PushActiveSnapshot(GetTransactionSnapshot());
	ks_event_triggers_after_reindex();
	PopActiveSnapshot();
}

void
ks_reindex_hook_install(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
