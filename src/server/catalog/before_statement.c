/*
 * before_statement.c
 *		A snapshot that sees all that has committed, but not the commands of the current statement.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "server/catalog/before_statement.h"

void
ks_before_statement_push_snapshot(void)
{
	/* DETACH CONCURRENTLY ends with no snapshot, in a transaction of its own. */
	CommandId first_command = ActiveSnapshotSet() ? GetActiveSnapshot()->curcid : FirstCommandId;

	/* The statement's own snapshot would miss what others committed while it waited for locks. */
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = first_command;
}

Form_pg_attribute
ks_before_statement_column(Oid relid, const char *name)
{
	Relation catalog = table_open(AttributeRelationId, AccessShareLock);
	Form_pg_attribute column = NULL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_attribute_attrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	ScanKeyInit(&keys[1], Anum_pg_attribute_attname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(name));
	ks_before_statement_push_snapshot();
	scan = systable_beginscan(catalog, AttributeRelidNameIndexId, true, GetActiveSnapshot(),
							  lengthof(keys), keys);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
		column = (Form_pg_attribute) GETSTRUCT(heap_copytuple(tuple));
	systable_endscan(scan);
	PopActiveSnapshot();
	table_close(catalog, AccessShareLock);
	return column;
}
