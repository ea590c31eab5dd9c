/*
 * present.c
 *		Reads pg_class as of now, past the caches, as the server does to find a catalog's file.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "server/decode/present.h"

static Oid
filenode_in(HeapTuple tuple)
{
	return HeapTupleIsValid(tuple) ? ((Form_pg_class) GETSTRUCT(tuple))->relfilenode : InvalidOid;
}

static Oid
present_filenode(Oid relid)
{
	Relation classes = table_open(RelationRelationId, AccessShareLock);
	Snapshot now;
	ScanKeyData key;
	SysScanDesc scan;
	Oid filenode;

	InvalidateCatalogSnapshot();
	now = RegisterSnapshot(GetNonHistoricCatalogSnapshot(RelationRelationId));
	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(classes, ClassOidIndexId, true, now, 1, &key);
	filenode = filenode_in(systable_getnext(scan));
	systable_endscan(scan);
	UnregisterSnapshot(now);

	/* Kept, the snapshot would hold back vacuum for as long as this transaction is decoded. */
	InvalidateCatalogSnapshot();
	table_close(classes, AccessShareLock);
	return filenode;
}

bool
ks_present_has_same_file(Oid relid)
{
	Oid filenode = filenode_in(SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid)));

	return OidIsValid(filenode) && filenode == present_filenode(relid);
}
