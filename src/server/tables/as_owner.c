/*
 * as_owner.c
 *		The checks, locks and settings under which a backend reads a sink's tables.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "server/catalog/inheritance.h"
#include "server/catalog/table.h"
#include "server/control/privileges.h"
#include "server/decode/table_problem.h"
#include "server/rows/shape.h"
#include "server/rows/table_check.h"
#include "server/tables/as_owner.h"

List *
ks_as_owner_tables(const KsSinkDef *sink, Oid wanted)
{
	if (OidIsValid(wanted))
		return list_make1(ks_table_of_sink(sink, wanted));
	return ks_table_problem_leave_out(sink, true);
}

void
ks_as_owner_require_readable(const KsSinkDef *sink, const KsTableDef *table)
{
	Oid relid = table->relid;

	ks_error_raise(ks_table_check_access(relid, sink->owner));
	if (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
	if (check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("row-level security on table %s applies to the current user",
							   ks_table_name(relid)),
						errdetail("The function reads rows as the sink sees them, with no policy."),
						errhint("Call it as the sink's owner.")));
}

KsAsOwner
ks_as_owner_enter(const KsSinkDef *sink)
{
	KsAsOwner saved = {.guc_nest_level = NewGUCNestLevel()};

	saved.user = ks_user_become(sink->owner, 0);
	ks_shape_fix_settings(sink->lc_monetary, false);
	return saved;
}

void
ks_as_owner_leave(KsAsOwner saved)
{
	KS_ASSERT(InSecurityRestrictedOperation());
	AtEOXact_GUC(false, saved.guc_nest_level);
	ks_user_restore(saved.user);
}

KsSinkDef *
ks_as_owner_lock_tables(const char *name, Oid wanted)
{
	const KsSinkDef *before = ks_privileges_sink_to_manage(name);
	ListCell *cell;

	if (OidIsValid(wanted))
		(void) ks_table_of_sink(before, wanted);
	foreach(cell, before->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (!table->dropped && (!OidIsValid(wanted) || table->relid == wanted))
			(void) ks_inheritance_lock_leaves(table);
	}
	return ks_privileges_sink_to_manage(name);
}
