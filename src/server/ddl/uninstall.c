/*
 * uninstall.c
 *		Drops the sinks' slots with the extension, and leaves all other slots working.
 *
 * Version 0.1.0 had a user catalog table.  Logical decoding cannot get past a change of such a
 * table once its row in pg_class is gone.  So the update empties that table, and parks it in
 * pg_catalog, where no dump and no publication finds it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "server/catalog/access.h"
#include "server/control/commit_actions.h"
#include "server/ddl/uninstall.h"
#include "server/slot/home_marker.h"
#include "server/slot/slot.h"

#define RETIRED_TABLE "kafka_sink_retired"

/*
 * A commit step.  No slot needs the table once vacuum may remove what the update replaced in
 * pg_class.  That also covers the slots of standbys.
 */
static void
drop_retired_table(void *argument)
{
	HeapTuple tuple = SearchSysCacheCopy2(RELNAMENSP, CStringGetDatum(RETIRED_TABLE),
										  ObjectIdGetDatum(PG_CATALOG_NAMESPACE));
	Relation classes;

	if (!HeapTupleIsValid(tuple))
		return;
	classes = table_open(RelationRelationId, AccessShareLock);
	if (TransactionIdPrecedes(HeapTupleHeaderGetXmin(tuple->t_data),
							  GetOldestNonRemovableTransactionId(classes)))
		performDeletion(
			&(ObjectAddress){RelationRelationId, ((Form_pg_class) GETSTRUCT(tuple))->oid, 0},
			DROP_CASCADE, PERFORM_DELETION_INTERNAL);
	else
		ereport(NOTICE,
				(errmsg("the empty table pg_catalog." RETIRED_TABLE " is left behind"),
				 errdetail("A logical replication slot may need it to decode what was written "
						   "before kafka_sink was updated from version 0.1.0."),
				 errhint("Drop it once all slots have caught up.")));
	table_close(classes, AccessShareLock);
}

/* A commit step, since a file is not rolled back. */
static void
remove_home_markers(void *unused)
{
	ks_home_marker_remove_all();
}

void
ks_uninstall(void)
{
	bool is_outdated = ks_catalog_check_version() != NULL;
	ListCell *cell;

	foreach(cell, ks_slot_list())
	{
		const KsSlotInfo *slot = lfirst(cell);

		if (slot->database != MyDatabaseId)
			continue;
		if (slot->is_ours)
			ks_commit_actions_drop_slot(NameStr(slot->name), NULL);
		else if (is_outdated)
			ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
							errmsg("dropping this version of kafka_sink could break replication "
								   "slot \"%s\"",
								   NameStr(slot->name)),
							errhint("Run ALTER EXTENSION kafka_sink UPDATE first.")));
	}
	ks_commit_actions_step(drop_retired_table, NULL);
	ks_commit_actions_step(remove_home_markers, NULL);
}
