/*
 * foreign_server.c
 *		Follows DDL on the foreign servers and user mappings through which sinks connect.
 *
 * A sink knows its server by name, which a dump keeps.  So a rename is followed and a drop is
 * refused; otherwise the next server of that name, whoever made it, would get the sink's rows.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "server/base/text.h"
#include "server/catalog/connection.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/search.h"
#include "server/control/copy_check.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/ddl/foreign_server.h"

/* A worker reads how to connect only when it starts. */
static void
restart(const KsSinkDef *sink, const char *event)
{
	ks_history_add(&sink->id, KS_HISTORY_DDL, "%s by %s", event,
				   GetUserNameFromId(GetUserId(), false));
	ks_lifecycle_restart(sink, false);
}

static void
follow_options(const char *server)
{
	ListCell *cell;

	foreach(cell, ks_search_by_server(server))
		restart(lfirst(cell), "its server was altered");
}

/* Any role may change its own mapping, which must not disturb the sinks of others. */
static void
follow_mapping(const char *server, const RoleSpec *user)
{
	Oid role = user->roletype == ROLESPEC_PUBLIC ? ACL_ID_PUBLIC : get_rolespec_oid(user, true);
	ListCell *cell;

	foreach(cell, ks_search_by_server(server))
	{
		const KsSinkDef *sink = lfirst(cell);

		if (user->roletype == ROLESPEC_PUBLIC || sink->owner == role)
			restart(sink, "a user mapping was changed");
	}
}

/* A sink may have been given another server while we waited for its lock. */
static void
follow_rename(const char *from, const char *to)
{
	ListCell *cell;

	foreach(cell, ks_search_by_server(from))
	{
		KsSinkDef *sink = ks_privileges_lock_sink(lfirst(cell));

		if (sink->options.server == NULL || strcmp(sink->options.server, ks_to_utf8(from)) != 0)
			continue;
		ks_option_list_set(&sink->own_list, "server", ks_to_utf8(to));
		ks_edit_set_options(&sink->id, &sink->own_list);
		restart(sink, "its server was renamed");
	}
}

/* Restart the sinks whose owners have lost USAGE.  The next worker then fails the sink. */
static void
follow_privileges(ObjectType type)
{
	ListCell *cell;

	if (type != OBJECT_FOREIGN_SERVER && type != OBJECT_FDW)
		return;
	foreach(cell, ks_search_all())
	{
		const KsSinkDef *sink = lfirst(cell);

		if (ks_connection_check_usage(&sink->own_list, sink->owner) != NULL)
			ks_lifecycle_restart(sink, false);
	}
}

void
ks_foreign_server_before_change(const Node *statement)
{
	ListCell *cell;

	if (IsBinaryUpgrade || !IsA(statement, AlterForeignServerStmt))
		return;
	foreach(cell, ks_search_by_server(((const AlterForeignServerStmt *) statement)->servername))
		ks_copy_check_before_change(lfirst(cell));
}

void
ks_foreign_server_after_change(const Node *statement)
{
	if (IsBinaryUpgrade)
		return;
	if (IsA(statement, AlterForeignServerStmt))
		follow_options(((const AlterForeignServerStmt *) statement)->servername);
	else if (IsA(statement, RenameStmt))
		follow_rename(strVal(((const RenameStmt *) statement)->object),
					  ((const RenameStmt *) statement)->newname);
	else if (IsA(statement, CreateUserMappingStmt))
		follow_mapping(((const CreateUserMappingStmt *) statement)->servername,
					   ((const CreateUserMappingStmt *) statement)->user);
	else if (IsA(statement, AlterUserMappingStmt))
		follow_mapping(((const AlterUserMappingStmt *) statement)->servername,
					   ((const AlterUserMappingStmt *) statement)->user);
	else if (IsA(statement, DropUserMappingStmt))
		follow_mapping(((const DropUserMappingStmt *) statement)->servername,
					   ((const DropUserMappingStmt *) statement)->user);
	else if (IsA(statement, AlterOwnerStmt))
		follow_privileges(((const AlterOwnerStmt *) statement)->objectType);
	else if (IsA(statement, GrantStmt))
		follow_privileges(((const GrantStmt *) statement)->objtype);
}

void
ks_foreign_server_after_drop(void)
{
	const char *server;
	const char *sink;

	if (ks_search_dropped_server(&server, &sink))
		ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("cannot drop server %s because sink \"%s\" uses it",
							   quote_identifier(server), sink),
						errhint("Drop the sink, or give it another server.")));
}
