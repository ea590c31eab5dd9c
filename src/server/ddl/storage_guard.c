/*
 * storage_guard.c
 *		Hooks that protect what is stored in materialized views.
 *
 * They run for every statement in every database, so each must cost next to nothing when the
 * statement is not about us.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "server/base/compat.h"
#include "server/catalog/access.h"
#include "server/catalog/table.h"
#include "server/ddl/storage_guard.h"

static ExecutorCheckPerms_hook_type next_perms_hook;

static bool
is_storage(Oid relid)
{
	return OidIsValid(relid) && get_rel_relkind(relid) == RELKIND_MATVIEW &&
		   get_rel_namespace(relid) == get_namespace_oid(KS_STORAGE_SCHEMA, true) &&
		   ks_catalog_owns(relid);
}

/*
 * Members of pg_read_all_data need no grant, and a materialized view cannot have row-level
 * security.  But a dead letter may hold a row that such security hides from them.  Our views read
 * as their owner, and so pass.
 */
static bool
on_check_perms(KS_CHECK_PERMS_PARAMETERS)
{
	ListCell *cell;

	foreach(cell, checked)
	{
		const KsCheckedRelation *relation = lfirst(cell);
		Oid user = OidIsValid(relation->checkAsUser) ? relation->checkAsUser : GetUserId();

		if (relation->requiredPerms == 0 || !is_storage(relation->relid) ||
			ks_table_is_owned_by(relation->relid, user))
			continue;
		if (raises)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_MATVIEW, get_rel_name(relation->relid));
		return false;
	}
	return next_perms_hook == NULL || next_perms_hook(KS_CHECK_PERMS_ARGUMENTS);
}

static bool
refreshes_storage(const Node *statement)
{
	return IsA(statement, RefreshMatViewStmt) &&
		   is_storage(
			   RangeVarGetRelid(((const RefreshMatViewStmt *) statement)->relation, NoLock, true));
}

void
ks_storage_guard_after_alter(const Node *statement)
{
	if (refreshes_storage(statement))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cannot refresh a materialized view of kafka_sink"),
						errdetail("It stores what sinks have done, and has no query to run.")));
}

/* A dump of version 0.1.0 names no version, so it gets the newest, which lacks these tables. */
static void
explain_old_dump(const CopyStmt *copy)
{
	const RangeVar *table = copy->relation;

	if (copy->is_from && table->schemaname != NULL &&
		strcmp(table->schemaname, "kafka_sink") == 0 && superuser() && ks_catalog_exists() &&
		!ks_catalog_has_old_storage() &&
		is_storage(get_relname_relid(table->relname, get_namespace_oid(KS_STORAGE_SCHEMA, true))))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("this dump was made with version 0.1.0 of kafka_sink"),
				 errhint("Add VERSION '0.1.0' to its CREATE EXTENSION statement, restore it again, "
						 "and then run ALTER EXTENSION kafka_sink UPDATE.")));
}

bool
ks_storage_guard_skips(const Node *command)
{
	/* A refresh would empty it, and an error would break a job that refreshes all there are. */
	if (refreshes_storage(command))
	{
		ereport(NOTICE, (errmsg("materialized view \"%s\" of kafka_sink needs no refresh, skipping",
								((const RefreshMatViewStmt *) command)->relation->relname)));
		return true;
	}
	if (IsA(command, CopyStmt))
		explain_old_dump((const CopyStmt *) command);
	return false;
}

void
ks_storage_guard_install(void)
{
	next_perms_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = on_check_perms;
}
