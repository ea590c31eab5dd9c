/*
 * hooks.c
 *		Wakes workers after a commit, and gets them out of the way of commands.
 *
 * These hooks run in every backend, whether or not its database has a sink, so each must cost next
 * to nothing when it has nothing to do.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "server/base/interest.h"
#include "server/control/commit_actions.h"
#include "server/control/hooks.h"
#include "server/shmem/sinks.h"
#include "server/slot/custody.h"
#include "server/slot/toast_reindex.h"

static object_access_hook_type next_access_hook;

/* Has the current transaction made, altered, truncated or dropped a relation? */
static bool has_ddl;

static void
on_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		ks_interest_before_commit();
	if (event == XACT_EVENT_COMMIT && ks_shmem != NULL &&
		TransactionIdIsValid(GetTopTransactionIdIfAny()))
	{
		ks_sinks_note_commit(XactLastCommitEnd);
		if (has_ddl)
			ks_sinks_note_ddl_commit();
	}
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
	{
		ks_interest_reset();
		has_ddl = false;
	}
	ks_toast_reindex_on_transaction(event);
	ks_commit_actions_on_transaction(event);
}

static DefElem *
find_option(List *options, const char *name)
{
	ListCell *cell;

	foreach(cell, options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

/* The database that this command refuses to work on while anyone is connected, if any. */
static const char *
database_needed_alone(Node *command)
{
	DefElem *template;

	switch (nodeTag(command))
	{
		case T_DropdbStmt:
			return castNode(DropdbStmt, command)->dbname;
		case T_CreatedbStmt:
			template = find_option(castNode(CreatedbStmt, command)->options, "template");
			return template && template->arg ? defGetString(template) : "template1";
		case T_RenameStmt:
			return castNode(RenameStmt, command)->renameType == OBJECT_DATABASE
					   ? castNode(RenameStmt, command)->subname
					   : NULL;
		case T_AlterDatabaseStmt:
			return find_option(castNode(AlterDatabaseStmt, command)->options, "tablespace")
					   ? castNode(AlterDatabaseStmt, command)->dbname
					   : NULL;
		default:
			return NULL;
	}
}

/*
 * May the user run such a command on this database?  The command checks that itself, but only
 * after we would have stopped the workers.
 */
static bool
may_disturb(Oid database, bool as_template)
{
	HeapTuple tuple = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(database));
	Form_pg_database form;
	bool allowed;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_database) GETSTRUCT(tuple);
	allowed = has_privs_of_role(GetUserId(), form->datdba);
	as_template &= form->datistemplate;
	ReleaseSysCache(tuple);
	if (allowed || !as_template)
		return allowed;

	/* Whoever may create databases may copy one that is marked as a template. */
	tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(GetUserId()));
	if (!HeapTupleIsValid(tuple))
		return false;
	allowed = ((Form_pg_authid) GETSTRUCT(tuple))->rolcreatedb;
	ReleaseSysCache(tuple);
	return allowed;
}

void
ks_hooks_before_utility(Node *command)
{
	const char *name = ks_shmem != NULL ? database_needed_alone(command) : NULL;
	Oid database = name ? get_database_oid(name, true) : InvalidOid;

	if (OidIsValid(database) && !RecoveryInProgress() &&
		may_disturb(database, IsA(command, CreatedbStmt)))
	{
		ks_commit_actions_vacate_database(database);
		if (IsA(command, DropdbStmt))
			ks_commit_actions_expose_slots(database);
	}

	/*
	 * The worker of a sink that we have dropped may be waiting for its row, with a lock on the
	 * storage that DROP EXTENSION needs.
	 */
	if (IsA(command, DropStmt) && castNode(DropStmt, command)->removeType == OBJECT_EXTENSION)
		ks_commit_actions_vacate_dropped();
}

static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (next_access_hook)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	has_ddl |= class_id == RelationRelationId;
	if (access == OAT_POST_CREATE && class_id == RelationRelationId && sub_id == 0)
		ks_toast_reindex_on_create(object_id);

	/* This comes as the query starts, and so before it looks which slots are active. */
	if (access == OAT_FUNCTION_EXECUTE && object_id == F_PG_DROP_REPLICATION_SLOT)
		ks_custody_await_taken();
}

void
ks_hooks_install(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(ks_commit_actions_on_subtransaction, NULL);
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
}
