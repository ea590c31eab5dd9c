/*
 * utility_hook.c
 *		Passes utility commands to those who act before or after them.
 *
 * This runs for every such command in every database, so each step must cost next to nothing when
 * the command does not concern it.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "server/control/hooks.h"
#include "server/ddl/event_triggers.h"
#include "server/ddl/storage_guard.h"
#include "server/shmem/sinks.h"
#include "server/utility_hook.h"

static ProcessUtility_hook_type next_utility_hook;

/*
 * Stand in for an event trigger.  REINDEX is how one completes a CREATE UNIQUE INDEX CONCURRENTLY
 * that has failed, and so can give a table its key.
 */
static void
after_reindex(void)
{
	/* The forms that take several transactions leave no snapshot. */
	PushActiveSnapshot(GetTransactionSnapshot());
	ks_event_triggers_after_reindex();
	PopActiveSnapshot();
}

static void
on_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo params, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	/* A command that ends its transaction may free its tree. */
	Node *command = statement->utilityStmt;
	NodeTag tag = nodeTag(command);
	bool commits_prepared = tag == T_TransactionStmt &&
							castNode(TransactionStmt, command)->kind == TRANS_STMT_COMMIT_PREPARED;

	if (ks_storage_guard_skips(command))
		return;
	ks_hooks_before_utility(command);
	(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, params, environment, destination, completion);
	if (tag == T_ReindexStmt)
		after_reindex();

	/* Both write a record that workers wait for, and neither is a commit of this backend's. */
	if (ks_shmem != NULL && tag == T_CheckPointStmt)
		ks_sinks_wake_workers();
	else if (ks_shmem != NULL && commits_prepared)
		ks_sinks_note_commit(GetFlushRecPtr(NULL));
}

void
ks_utility_hook_install(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
