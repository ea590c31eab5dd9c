/*
 * privileges.c
 *		Looks sinks up on behalf of the current user.
 *
 * Every role may call the SQL functions, so they reach a sink through here.  The check comes before
 * any lock, so that a role cannot hold up a sink that it may not manage.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "server/catalog/edit.h"
#include "server/control/copy_check.h"
#include "server/control/privileges.h"

/* The views apply the same rule, in kafka_sink.visible_sink. */
bool
ks_privileges_can_see(const KsSinkDef *sink)
{
	return has_privs_of_role(GetUserId(), sink->owner) ||
		   has_privs_of_role(GetUserId(), ROLE_PG_MONITOR);
}

static KsSinkDef *
must_exist(KsSinkDef *sink, const char *name)
{
	if (sink == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("sink \"%s\" does not exist", name),
				 errhint("The view kafka_sink.sinks lists your sinks.")));
	return sink;
}

KsSinkDef *
ks_privileges_sink_to_see(const char *name)
{
	KsSinkDef *sink = must_exist(ks_definition_load_by_name(name), name);

	if (!ks_privileges_can_see(sink))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for sink \"%s\"", name),
				 errdetail(
					 "Only members of the role that owns a sink, or of pg_monitor, may see it.")));
	return sink;
}

static KsSinkDef *
must_manage(KsSinkDef *sink, const char *name)
{
	if (!has_privs_of_role(GetUserId(), must_exist(sink, name)->owner))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be owner of sink \"%s\"", name),
						errdetail("Only members of the role that owns a sink may manage it.")));
	return sink;
}

/* The sink may have changed hands while we waited for its lock.  Every change begins here. */
static KsSinkDef *
after_lock(KsSinkDef *locked, const KsSinkDef *checked)
{
	if (must_exist(locked, checked->name)->owner != checked->owner)
		(void) must_manage(locked, checked->name);
	ks_copy_check_before_change(locked);
	return locked;
}

KsSinkDef *
ks_privileges_lock_sink(const KsSinkDef *sink)
{
	return after_lock(ks_edit_lock_sink(&sink->id) ? ks_definition_load(&sink->id) : NULL, sink);
}

KsSinkDef *
ks_privileges_sink_to_manage(const char *name)
{
	return must_manage(ks_definition_load_by_name(name), name);
}

KsSinkDef *
ks_privileges_part_to_manage(const char *name, const List *relids)
{
	return must_manage(ks_definition_load_part_by_name(name, relids), name);
}

KsSinkDef *
ks_privileges_lock_part(const KsSinkDef *sink, const List *relids, bool exclusive)
{
	bool exists = exclusive ? ks_edit_lock_sink(&sink->id) : ks_edit_share_sink(&sink->id);

	return after_lock(exists ? ks_definition_load_part(&sink->id, relids) : NULL, sink);
}
