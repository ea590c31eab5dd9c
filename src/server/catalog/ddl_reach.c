/*
 * ddl_reach.c
 *		Follows dependencies from the objects that DDL names up to the tables that use them.
 *
 * It may find too many tables, which costs only a comparison each.  It takes no lock.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"

#include "server/catalog/ddl_objects.h"
#include "server/catalog/ddl_reach.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"

typedef struct Object
{
	Oid catalog;
	Oid id;
} Object;

/* A set of objects, each of which is also put in "pending" once. */
typedef struct Reach
{
	HTAB *seen;
	List *pending;
} Reach;

static void
reach_object(Reach *reach, Oid catalog, Oid id)
{
	Object *object;
	bool found;

	if (!OidIsValid(id) || (catalog != RelationRelationId && catalog != TypeRelationId &&
							catalog != NamespaceRelationId && catalog != ExtensionRelationId))
		return;
	object = hash_search(reach->seen, &(Object){catalog, id}, HASH_ENTER, &found);
	if (!found)
		reach->pending = lappend(reach->pending, object);
}

/*
 * What depends on a type: columns, typed tables, arrays and domains.  On a schema or an extension:
 * what is in it.
 */
static void
reach_dependents(Reach *reach, const Object *object)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object->catalog));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object->id));
	scan = systable_beginscan(depend, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(tuple);

		reach_object(reach, dependency->classid, dependency->objid);
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
}

/* An index leads to its table.  Any other relation leads to its row type and to those below it. */
static void
reach_from_relation(Reach *reach, Oid relid)
{
	char kind = get_rel_relkind(relid);
	ListCell *cell;

	if (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX)
		reach_object(reach, RelationRelationId, IndexGetRelation(relid, true));
	else if (kind != '\0')
	{
		reach_object(reach, TypeRelationId, get_rel_type_id(relid));
		foreach(cell, find_inheritance_children(relid, NoLock))
			reach_object(reach, RelationRelationId, lfirst_oid(cell));
	}
}

static void
follow(Reach *reach, const Object *object)
{
	CHECK_FOR_INTERRUPTS();
	if (object->catalog == RelationRelationId)
		reach_from_relation(reach, object->id);
	else
		reach_dependents(reach, object);
}

/* Start from these ObjectAddresses. */
static Reach
begin_reach(const List *objects)
{
	HASHCTL set = {
		.keysize = sizeof(Object), .entrysize = sizeof(Object), .hcxt = CurrentMemoryContext};
	Reach reach = {
		.seen = hash_create("kafka_sink DDL", 16, &set, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	ListCell *cell;

	foreach(cell, objects)
	{
		const ObjectAddress *address = lfirst(cell);

		reach_object(&reach, address->classId, address->objectId);
	}
	return reach;
}

/* Follow all that is pending, and return the relations. */
static List *
finish_reach(Reach *reach)
{
	List *relids = NIL;

	for (int i = 0; i < list_length(reach->pending); i++)
	{
		const Object *object = list_nth(reach->pending, i);

		if (object->catalog == RelationRelationId)
			relids = lappend_oid(relids, object->id);
		follow(reach, object);
	}
	hash_destroy(reach->seen);
	return relids;
}

List *
ks_ddl_reach_of_command(const List *objects)
{
	Reach reach = begin_reach(objects);

	return finish_reach(&reach);
}

static bool
is_temporary(Oid relid)
{
	Form_pg_class form = ks_table_class(relid);

	return form != NULL && form->relpersistence == RELPERSISTENCE_TEMP;
}

/* Are the relation and its ancestors all temporary? */
static bool
has_temporary_line(Oid relid)
{
	ListCell *cell;

	if (!is_temporary(relid))
		return false;
	for_each_from(cell, ks_inheritance_line(relid), 1)
	{
		if (!is_temporary(lfirst_oid(cell)))
			return false;
	}
	return true;
}

/* The objects alone do not tell: a permanent table can have a column of a temporary one's type. */
bool
ks_ddl_reach_is_temporary(const List *objects)
{
	Reach reach = begin_reach(objects);
	bool all_are = true;

	for (int i = 0; all_are && i < list_length(reach.pending); i++)
	{
		const Object *object = list_nth(reach.pending, i);

		all_are = object->catalog == RelationRelationId ? has_temporary_line(object->id)
														: object->catalog != NamespaceRelationId;
		if (all_are)
			follow(&reach, object);
	}
	hash_destroy(reach.seen);
	return all_are;
}

/* A version lists the indexes of its own table only. */
List *
ks_ddl_reach_of_drop(const List *dropped, const List *indexed_tables)
{
	Reach reach = begin_reach(NIL);
	ListCell *cell;

	foreach(cell, dropped)
	{
		const ObjectAddress *address = &((const KsDroppedObject *) lfirst(cell))->address;

		if (address->classId == RelationRelationId)
			reach_object(&reach, RelationRelationId, address->objectId);
	}
	foreach(cell, indexed_tables)
	{
		if (ks_search_any_definition(list_make1_oid(lfirst_oid(cell))))
			reach_object(&reach, RelationRelationId, lfirst_oid(cell));
	}
	return finish_reach(&reach);
}
