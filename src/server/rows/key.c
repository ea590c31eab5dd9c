/*
 * key.c
 *		Reads a table's unique indexes from pg_index.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "server/base/catalog_rows.h"
#include "server/rows/key.h"

typedef struct UniqueIndex
{
	Oid oid;
	List *attnums;
	bool is_primary;
	bool is_chosen; /* by REPLICA IDENTITY USING INDEX */
	bool is_deferrable;
	bool is_partial;
} UniqueIndex;

static List *
unique_indexes(Oid relid)
{
	List *rows =
		ks_catalog_rows(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, relid, NULL);
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		HeapTuple tuple = lfirst(cell);
		Form_pg_index form = (Form_pg_index) GETSTRUCT(tuple);
		UniqueIndex *index;

		/* A partitioned table's key is not valid until all its partitions have one. */
		if (!form->indisunique || !form->indislive || (!form->indisvalid && !form->indisprimary))
			continue;
		index = palloc(sizeof(UniqueIndex));
		*index = (UniqueIndex){.oid = form->indexrelid,
							   .is_primary = form->indisprimary,
							   .is_chosen = form->indisreplident,
							   .is_deferrable = !form->indimmediate,
							   .is_partial = !heap_attisnull(tuple, Anum_pg_index_indpred, NULL)};
		for (int i = 0; i < form->indnkeyatts; i++)
			index->attnums = lappend_int(index->attnums, form->indkey.values[i]);
		indexes = lappend(indexes, index);
	}
	list_free_deep(rows);
	return indexes;
}

/*
 * With "primary" the primary key, and without it the index that was chosen as the replica identity;
 * NULL if absent.
 */
static const UniqueIndex *
find_index(const List *indexes, bool primary)
{
	ListCell *cell;

	foreach(cell, indexes)
	{
		const UniqueIndex *index = lfirst(cell);

		if (primary ? index->is_primary : index->is_chosen)
			return index;
	}
	return NULL;
}

/* Does it give every row a key of its own?  An expression has the number 0, which no column has. */
static bool
could_be_primary(Oid relid, const UniqueIndex *index)
{
	ListCell *cell;

	foreach(cell, index->attnums)
	{
		HeapTuple column = SearchSysCacheCopyAttNum(relid, (int16) lfirst_int(cell));

		if (column == NULL || !((Form_pg_attribute) GETSTRUCT(column))->attnotnull)
			return false;
	}
	return !index->is_deferrable && !index->is_partial;
}

/*
 * By their columns alone, so that neither a restore nor an index on a new column changes the key.
 */
static bool
comes_before(const UniqueIndex *a, const UniqueIndex *b)
{
	ListCell *of_a;
	ListCell *of_b;

	forboth(of_a, a->attnums, of_b, b->attnums)
	{
		if (lfirst_int(of_a) != lfirst_int(of_b))
			return lfirst_int(of_a) < lfirst_int(of_b);
	}
	return list_length(a->attnums) < list_length(b->attnums);
}

List *
ks_key_default(Oid relid)
{
	List *indexes = unique_indexes(relid);
	const UniqueIndex *index = find_index(indexes, true);
	ListCell *cell;

	if (index == NULL)
		index = find_index(indexes, false);
	if (index != NULL)
		return index->attnums;

	foreach(cell, indexes)
	{
		if (could_be_primary(relid, lfirst(cell)) &&
			(index == NULL || comes_before(lfirst(cell), index)))
			index = lfirst(cell);
	}
	return index ? index->attnums : NIL;
}

bool
ks_key_is_logged(Oid leaf, char identity, const char *column)
{
	const UniqueIndex *index;

	if (identity == REPLICA_IDENTITY_FULL || identity == REPLICA_IDENTITY_NOTHING)
		return identity == REPLICA_IDENTITY_FULL;
	index = find_index(unique_indexes(leaf), identity == REPLICA_IDENTITY_DEFAULT);
	return index != NULL && !index->is_deferrable &&
		   list_member_int(index->attnums, get_attnum(leaf, column));
}

char *
ks_key_deferrable_index(Oid relid, const List *attnums)
{
	ListCell *cell;

	foreach(cell, unique_indexes(relid))
	{
		const UniqueIndex *index = lfirst(cell);

		if (index->is_deferrable && list_difference_int(index->attnums, attnums) == NIL &&
			list_difference_int(attnums, index->attnums) == NIL)
			return get_rel_name(index->oid);
	}
	return NULL;
}

bool
ks_key_is_unique(Oid relid, const List *attnums)
{
	ListCell *cell;

	foreach(cell, unique_indexes(relid))
	{
		const UniqueIndex *index = lfirst(cell);

		/* An expression has the number 0, which no column has. */
		if (!index->is_deferrable && !index->is_partial &&
			list_difference_int(index->attnums, attnums) == NIL)
			return true;
	}
	return false;
}
