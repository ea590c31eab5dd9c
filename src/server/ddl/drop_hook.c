/*
 * drop_hook.c
 *		Sees to the drops for which an event trigger would come too late.
 *
 * An event trigger refuses a plain DROP INDEX of a replica identity that a sink needs.  With
 * CONCURRENTLY, the index has by then been made invalid in a transaction of its own, and the WAL
 * has no keys of old rows.  And once a partition or child table is dropped, which an extension may
 * do with no event trigger at all, nothing says whose it was.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/lsyscache.h"

#include "server/catalog/access.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/ddl/drop_hook.h"
#include "server/ddl/refusal.h"
#include "server/ddl/uninstall.h"
#include "server/tables/leaf_change.h"
#include "server/tables/restored.h"

static object_access_hook_type next_access_hook;

/* Refuse to drop the replica identity index of a leaf whose table has a keyed envelope. */
static void
require_unneeded(Oid index)
{
	Oid leaf = IndexGetRelation(index, false);
	List *line = ks_inheritance_line(leaf);
	ListCell *cell;

	foreach(cell, ks_search_by_tables(line))
	{
		const KsSinkDef *sink = lfirst(cell);
		const KsTableDef *table = ks_inheritance_table(sink, line);

		if (table != NULL && ks_envelope_of(&table->options)->is_keyed &&
			!ks_restored_awaits_resync(sink))
			ks_refusal_raise(sink,
							 psprintf("Index \"%s\" is the replica identity of table %s.",
									  get_rel_name(index), ks_table_name(leaf)),
							 "Give the table another replica identity first.");
	}
}

/* The server calls this before it touches the object, and has the table locked. */
static void
on_object_access(ObjectAccessType access, Oid class_id, Oid object_id, int sub_id, void *arg)
{
	if (next_access_hook)
		next_access_hook(access, class_id, object_id, sub_id, arg);
	if (access == OAT_DROP && class_id == ExtensionRelationId &&
		object_id == get_extension_oid("kafka_sink", true))
		ks_uninstall();
	if (access != OAT_DROP || class_id != RelationRelationId)
		return;
	if (sub_id == 0)
		ks_leaf_change_before_drop(object_id);
	if ((((ObjectAccessDrop *) arg)->dropflags & PERFORM_DELETION_CONCURRENTLY) != 0 &&
		get_index_isreplident(object_id) && ks_catalog_exists())
		require_unneeded(object_id);
}

void
ks_drop_hook_install(void)
{
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
}
