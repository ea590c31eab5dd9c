/*
 * definition_ddl.c
 *		Lets dumps, DROP OWNED and REASSIGN OWNED act on definition servers, and nothing else.
 *
 * A definition that is restored passes none of the checks of create_sink(), so only a superuser may
 * write one.  The wrapper's validator sees to that.  A missing USAGE on the wrapper cannot, because
 * REASSIGN OWNED asks for that right.
 *
 * REASSIGN OWNED fires no event trigger, and pg_upgrade restores event triggers last, so a hook
 * does that part.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_user_mapping.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"

#include "server/catalog/definition_restore.h"
#include "server/catalog/definition_server.h"
#include "server/catalog/edit.h"
#include "server/catalog/search.h"
#include "server/control/lifecycle.h"
#include "server/ddl/definition_ddl.h"
#include "server/ddl/dump_script.h"
#include "server/options/secrecy.h"
#include "server/tables/replica_identity.h"

#define USE_FUNCTIONS_HINT "Create and change a sink through the functions of schema kafka_sink."

static object_access_hook_type next_access_hook;

static bool
may_restore(void)
{
	return superuser() || ks_dump_script_is_running();
}

void
ks_definition_ddl_validate(const List *options, Oid catalog)
{
	bool is_restored = catalog == ForeignServerRelationId || catalog == UserMappingRelationId;
	ListCell *cell;

	foreach(cell, options)
		(void) ks_secrecy_guard(lfirst_node(DefElem, cell)->defname);
	if (is_restored ? !may_restore() : catalog != ForeignDataWrapperRelationId)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for foreign-data wrapper kafka_sink_definition"),
				 errdetail("Its servers stand for sinks, and only a superuser can restore one."),
				 errhint(USE_FUNCTIONS_HINT)));
}

/* Not even a superuser may alter one, since that would change a dump and not the sink. */
void
ks_definition_ddl_after_change(const Node *statement)
{
	const char *name = NULL;
	bool is_in_dumps = true;

	if (IsA(statement, CreateUserMappingStmt))
		name = ((const CreateUserMappingStmt *) statement)->servername;
	else if (IsA(statement, DropUserMappingStmt))
		name = ((const DropUserMappingStmt *) statement)->servername;
	else if (IsA(statement, AlterOwnerStmt))
		name = strVal(((const AlterOwnerStmt *) statement)->object);
	else
		is_in_dumps = false;

	if (IsA(statement, AlterForeignServerStmt))
		name = ((const AlterForeignServerStmt *) statement)->servername;
	else if (IsA(statement, RenameStmt))
		name = ((const RenameStmt *) statement)->newname;
	else if (IsA(statement, AlterUserMappingStmt))
		name = ((const AlterUserMappingStmt *) statement)->servername;

	if (ks_definition_server_find(name) != NULL && !(is_in_dumps && may_restore()))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("cannot alter a server that stands for a sink"),
						errhint(USE_FUNCTIONS_HINT)));
}

void
ks_definition_ddl_after_drop(void)
{
	ListCell *cell;

	foreach(cell, ks_search_dropped_sinks())
	{
		const KsSinkDef *sink = lfirst(cell);

		if (!ks_edit_lock_sink(&sink->id))
			continue;
		ks_lifecycle_drop(sink);
		(void) ks_edit_remove_sink(&sink->id);
		ks_replica_identity_review_table(InvalidOid);
	}
}

/* The caches have "before" until the command counter moves on. */
static void
follow_owner(const ForeignServer *before)
{
	ListCell *cell;

	CommandCounterIncrement();
	if (GetForeignServer(before->serverid)->owner == before->owner)
		return;
	foreach(cell, ks_search_by_definition_server(before->servername))
	{
		if (ks_edit_lock_sink(&((const KsSinkDef *) lfirst(cell))->id))
			ks_lifecycle_follow_owner(lfirst(cell), false);
	}
}

static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	const ForeignServer *server;

	if (next_access_hook)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	if (class_id != ForeignServerRelationId && class_id != UserMappingRelationId)
		return;

	if (access == OAT_POST_CREATE)
	{
		CommandCounterIncrement();
		if (class_id == UserMappingRelationId)
			ks_definition_server_tie_mapping(object_id);
		else if ((server = ks_definition_server_get(object_id)) != NULL)
			ks_definition_restore(server);
	}
	else if (access == OAT_POST_ALTER && class_id == ForeignServerRelationId && !IsBinaryUpgrade &&
			 (server = ks_definition_server_get(object_id)) != NULL)
		follow_owner(server);
}

void
ks_definition_ddl_install(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
}
