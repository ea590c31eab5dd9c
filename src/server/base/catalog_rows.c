/*
 * catalog_rows.c
 *		Scans a system catalog for one OID.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "utils/fmgroids.h"

#include "server/base/catalog_rows.h"

List *
ks_catalog_rows(Oid catalog_id, Oid index_id, AttrNumber column, Oid value, Snapshot snapshot)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
	scan = systable_beginscan(catalog, index_id, true, snapshot, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		rows = lappend(rows, heap_copytuple(row));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}
