/*
 * current_filenode.c
 *		Reads the catalogs as of now, past the caches, as the server does to find a catalog's file.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "storage/smgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "common/base/macros.h"
#include "server/base/catalog_rows.h"
#include "server/base/compat.h"
#include "server/catalog/current_filenode.h"

/* Copies of the catalog's rows that now have this OID in the indexed column. */
static List *
current_rows(Oid catalog_id, Oid index_id, AttrNumber column, Oid value)
{
	Snapshot now;
	List *rows;

	InvalidateCatalogSnapshot();
	now = RegisterSnapshot(GetNonHistoricCatalogSnapshot(catalog_id));
	rows = ks_catalog_rows(catalog_id, index_id, column, value, now);
	UnregisterSnapshot(now);

	/* Kept, the snapshot would hold back vacuum for as long as this transaction is decoded. */
	InvalidateCatalogSnapshot();
	return rows;
}

Form_pg_class
ks_current_class(Oid relid)
{
	List *rows = current_rows(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, relid);

	return rows != NIL ? (Form_pg_class) GETSTRUCT((HeapTuple) linitial(rows)) : NULL;
}

static bool
is_same_file(Form_pg_class a, Form_pg_class b)
{
	return a->relfilenode == b->relfilenode && a->reltablespace == b->reltablespace;
}

Oid
ks_current_valid_index(Oid relid)
{
	ListCell *cell;

	foreach(cell,
			current_rows(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, relid))
	{
		Form_pg_index index = (Form_pg_index) GETSTRUCT((HeapTuple) lfirst(cell));

		if (index->indisvalid)
			return index->indexrelid;
	}
	return InvalidOid;
}

bool
ks_current_has_same_file(Oid relid)
{
	HeapTuple past = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class current = ks_current_class(relid);

	return HeapTupleIsValid(past) && current != NULL &&
		   is_same_file((Form_pg_class) GETSTRUCT(past), current);
}

/*
 * The relation cache cannot hold two states of a relation at once, and decoding has the past one
 * open.  So a copy of that entry stands in, with none of what an entry keeps about its file.
 */
Relation
ks_current_open(Form_pg_class form, Relation past)
{
	Relation current;

	KS_ASSERT(form->relkind == past->rd_rel->relkind);
	if (is_same_file(form, past->rd_rel))
		return past;

	/* After an error, the resource owner and the storage manager still point into this. */
	current = MemoryContextAlloc(TopMemoryContext, sizeof(RelationData));
	*current = *past;
	ks_relation_set_file(
		current, OidIsValid(form->reltablespace) ? form->reltablespace : MyDatabaseTableSpace,
		form->relfilenode);
	current->rd_smgr = NULL;
	current->rd_amcache = NULL;
	current->pgstat_enabled = false;
	current->pgstat_info = NULL;
	return current;
}

void
ks_current_close(Relation current, Relation past)
{
	if (current == past)
		return;
	RelationCloseSmgr(current);
	if (current->rd_amcache != NULL)
		pfree(current->rd_amcache);
	pfree(current);
}
