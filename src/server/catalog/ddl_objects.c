/*
 * ddl_objects.c
 *		Calls the server's functions for event triggers.
 *
 * They are the only way to its lists of objects.  They are called directly, because a query would
 * cost about as much as a small DDL statement does.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "catalog/pg_namespace.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "server/base/catalog_rows.h"
#include "server/catalog/ddl_objects.h"
#include "server/catalog/probe.h"

/* Make a list of what "read" returns for the rows of such a function, other than NULL. */
static List *
read_rows(Oid function, void *(*read)(TupleTableSlot *row))
{
	LOCAL_FCINFO(call, 0);
	ReturnSetInfo result = {.type = T_ReturnSetInfo,
							.econtext = CreateStandaloneExprContext(),
							.allowedModes = SFRM_Materialize};
	List *items = NIL;
	TupleTableSlot *row;
	FmgrInfo info;

	fmgr_info(function, &info);
	InitFunctionCallInfoData(*call, &info, 0, InvalidOid, NULL, (Node *) &result);
	(void) FunctionCallInvoke(call);

	row = MakeSingleTupleTableSlot(result.setDesc, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(result.setResult, true, false, row))
	{
		void *item = read(row);

		if (item != NULL)
			items = lappend(items, item);
	}
	ExecDropSingleTupleTableSlot(row);
	tuplestore_end(result.setResult);
	FreeExprContext(result.econtext, true);
	return items;
}

static ObjectAddress
address_of(TupleTableSlot *row)
{
	return (ObjectAddress){DatumGetObjectId(ks_probe_field(row, "classid")),
						   DatumGetObjectId(ks_probe_field(row, "objid")),
						   DatumGetInt32(ks_probe_field(row, "objsubid"))};
}

static void *
read_command(TupleTableSlot *row)
{
	ObjectAddress *address = palloc(sizeof(ObjectAddress));

	*address = address_of(row);
	return address;
}

List *
ks_ddl_objects_of_command(void)
{
	return read_rows(F_PG_EVENT_TRIGGER_DDL_COMMANDS, read_command);
}

static void *
read_dropped(TupleTableSlot *row)
{
	ObjectAddress address = address_of(row);
	KsDroppedObject *object;
	Datum *names;
	int count;

	if ((address.classId != RelationRelationId && address.classId != NamespaceRelationId) ||
		DatumGetBool(ks_probe_field(row, "is_temporary")))
		return NULL;

	object = palloc0(sizeof(KsDroppedObject));
	object->address = address;
	object->type = TextDatumGetCString(ks_probe_field(row, "object_type"));
	names = ks_catalog_elements(ks_probe_field(row, "address_names"), &count);
	if (count > 1)
		object->relation = quote_qualified_identifier(TextDatumGetCString(names[0]),
													  TextDatumGetCString(names[1]));
	if (count > 2)
		object->column = TextDatumGetCString(names[2]);
	return object;
}

static int
compare_dropped(const ListCell *a, const ListCell *b)
{
	const ObjectAddress *of_a = &((const KsDroppedObject *) lfirst(a))->address;
	const ObjectAddress *of_b = &((const KsDroppedObject *) lfirst(b))->address;

	if (of_a->objectId != of_b->objectId)
		return of_a->objectId < of_b->objectId ? -1 : 1;
	return of_a->objectSubId - of_b->objectSubId;
}

List *
ks_ddl_objects_dropped(void)
{
	List *objects = read_rows(F_PG_EVENT_TRIGGER_DROPPED_OBJECTS, read_dropped);

	list_sort(objects, compare_dropped);
	return objects;
}

/*
 * This transaction has deleted the index's row, so vacuum cannot have removed it.  Its earlier
 * versions may be found too, but they name the same table.
 */
static List *
append_indexed_table(List *relids, Oid index)
{
	List *rows = ks_catalog_rows(IndexRelationId, IndexRelidIndexId, Anum_pg_index_indexrelid,
								 index, SnapshotAny);
	ListCell *cell;

	foreach(cell, rows)
		relids =
			lappend_oid(relids, ((Form_pg_index) GETSTRUCT((HeapTuple) lfirst(cell)))->indrelid);
	return relids;
}

List *
ks_ddl_objects_indexed_tables(const List *dropped)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, dropped)
	{
		const KsDroppedObject *object = lfirst(cell);

		if (strcmp(object->type, "index") == 0)
			relids = append_indexed_table(relids, object->address.objectId);
	}
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	return relids;
}
