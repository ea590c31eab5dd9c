/*
 * probe.c
 *		Scans stored relations and their indexes through the access methods.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/tidbitmap.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "server/base/compat.h"
#include "server/catalog/probe.h"
#include "server/catalog/table.h"

/* The strategy number of @> in GIN's array_ops, which no header has. */
#define ARRAY_CONTAINS_STRATEGY 2

/* Open the relation, and make a snapshot active that sees all that has committed. */
static Relation
begin_probe(const char *name)
{
	Relation relation;

	KS_ASSERT(IsTransactionState() && !HistoricSnapshotActive());
	CommandCounterIncrement();
	relation = table_open(ks_catalog_relid(name), AccessShareLock);
	PushActiveSnapshot(GetLatestSnapshot());
	return relation;
}

static void
end_probe(Relation relation)
{
	PopActiveSnapshot();
	table_close(relation, NoLock);
}

static AttrNumber
number_of(TupleDesc columns, const char *column)
{
	int number = SPI_fnumber(columns, column);

	if (number <= 0)
		elog(ERROR, "row has no column \"%s\"", column);
	return (AttrNumber) number;
}

/* An index of this kind that begins with the column and has all rows; else InvalidOid. */
static Oid
find_index(Relation relation, AttrNumber column, Oid method)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(relation))
	{
		HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
		Form_pg_index index = HeapTupleIsValid(tuple) ? (Form_pg_index) GETSTRUCT(tuple) : NULL;
		Form_pg_class form;

		if (index != NULL && index->indisvalid && index->indkey.values[0] == column &&
			heap_attisnull(tuple, Anum_pg_index_indpred, NULL) &&
			(form = ks_table_class(index->indexrelid)) != NULL && form->relam == method)
			return index->indexrelid;
	}
	return InvalidOid;
}

bool
ks_probe_rows(const char *relation, KsRowTest test, void *context)
{
	Relation heap = begin_probe(relation);
	TupleTableSlot *row = table_slot_create(heap, NULL);
	TableScanDesc scan = table_beginscan(heap, GetActiveSnapshot(), 0, NULL);
	bool found = false;

	while (!found && table_scan_getnextslot(scan, ForwardScanDirection, row))
		found = test == NULL || test(row, context);
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	end_probe(heap);
	return found;
}

bool
ks_probe_oids(const char *relation, const char *column, const List *oids)
{
	Relation heap = begin_probe(relation);
	AttrNumber number = number_of(RelationGetDescr(heap), column);
	Oid index = find_index(heap, number, BTREE_AM_OID);
	bool found = false;

	for (int i = 0; !found && i < list_length(oids); i++)
	{
		ScanKeyData key;
		SysScanDesc scan;

		ScanKeyInit(&key, number, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(list_nth_oid(oids, i)));
		scan = systable_beginscan(heap, index, OidIsValid(index), GetActiveSnapshot(), 1, &key);
		found = HeapTupleIsValid(systable_getnext(scan));
		systable_endscan(scan);
	}
	end_probe(heap);
	return found;
}

static bool
index_has_name(Oid index_id, const char *name)
{
	Relation index = index_open(index_id, AccessShareLock);
	IndexScanDesc scan = ks_index_begin_bitmap_scan(index, GetActiveSnapshot(), 1);
	TIDBitmap *rows = tbm_create(work_mem * 1024L, NULL);
	KsParam names = ks_names_param(&(KsNameList){(char *[]){unconstify(char *, name)}, 1});
	ScanKeyData key;
	bool found;

	ScanKeyEntryInitialize(&key, 0, 1, ARRAY_CONTAINS_STRATEGY, InvalidOid,
						   index->rd_indcollation[0], F_ARRAYCONTAINS, names.value);
	index_rescan(scan, &key, 1, NULL, 0);
	found = index_getbitmap(scan, rows) > 0;
	tbm_free(rows);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	return found;
}

bool
ks_probe_name(const char *relation, const char *column, const char *name)
{
	Relation heap = begin_probe(relation);
	Oid index = find_index(heap, number_of(RelationGetDescr(heap), column), GIN_AM_OID);
	bool found = !OidIsValid(index) || index_has_name(index, name);

	end_probe(heap);
	return found;
}

Datum
ks_probe_field(TupleTableSlot *row, const char *column)
{
	bool is_null;
	Datum value = slot_getattr(row, number_of(row->tts_tupleDescriptor, column), &is_null);

	return is_null ? (Datum) 0 : value;
}
