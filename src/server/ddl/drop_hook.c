/*
 * drop_hook.c
 *		Sees to the drops for which an event trigger would come too late.
 *
 * Once a partition or child table is dropped, which an extension may do with no event trigger at
 * all, nothing says whose it was.  And our own event triggers are gone before the extension is.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/lsyscache.h"

#include "server/catalog/access.h"
#include "server/catalog/inheritance.h"
#include "server/ddl/drop_hook.h"
#include "server/ddl/uninstall.h"
#include "server/tables/judgement.h"
#include "server/tables/leaf_change.h"

static object_access_hook_type next_access_hook;

/* The server calls this before it touches the object, and has the table locked. */
static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (next_access_hook)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	if (access == OAT_DROP && class_id == ExtensionRelationId &&
		object_id == get_extension_oid("kafka_sink", true))
		ks_uninstall();
	if (access != OAT_DROP || class_id != RelationRelationId || sub_id != 0)
		return;
	ks_leaf_change_before_drop(object_id);

	/* Its table may be stopped because it cannot be read. */
	if (get_rel_relispartition(object_id) && !ks_inheritance_is_readable(object_id))
		ks_judgement_ask(ks_inheritance_line(object_id));
}

void
ks_drop_hook_install(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
}
