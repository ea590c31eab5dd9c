/*
 * table_cache.c
 *		Caches shapes and column maps, and follows invalidations.
 *
 * An invalidation can arrive during any catalog access, even in the middle of a row, so it frees no
 * shape and only marks it as outdated.  Shapes are replaced between rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "server/base/compat.h"
#include "server/catalog/inheritance.h"
#include "server/decode/table_access.h"
#include "server/decode/table_cache.h"
#include "server/decode/table_problem.h"
#include "server/rows/column_names.h"
#include "server/rows/table_check.h"

/* One of the sink's tables. */
typedef struct Table
{
	Oid relid; /* hash key */
	const KsTableDef *definition;
	XLogRecPtr past_end; /* for a row that was written before this, see era_of() */
	uint32 schema_id;
	const KsTableAccess *access;

	MemoryContext context; /* holds the shape, and the column maps of all leaves */
	KsShape *shape;		   /* NULL too if the table cannot be sent as the catalogs show it */
	int era;			   /* of the rows that the shape is for */
	bool outdated;
	uint64 generation; /* counts shapes */
} Table;

/* Any relation that we were asked about, whether or not it is the sink's. */
typedef struct Leaf
{
	Oid relid;		  /* hash key */
	Table *nearest;	  /* the first table, from itself upwards, that includes it; or NULL */
	bool has_farther; /* could another have it, at an LSN where the nearest has not? */

	KsColumnMap *map;
	Table *table;	   /* the map's; NULL if there is no map */
	uint64 generation; /* of the shape that the map fills */
} Leaf;

static struct
{
	MemoryContext context;
	const KsSinkDef *sink;
	KsFeed *feed;
	HTAB *tables;
	HTAB *leaves;
	List *excluded;		   /* as in KsSinkDef */
	List *with_composites; /* of Table: the only shapes that other relations can outdate */
	Leaf *latest;		   /* spares most rows the hash lookup */
} cache;

static Table *
find_table(Oid relid)
{
	return hash_search(cache.tables, &relid, HASH_FIND, NULL);
}

static void
forget_leaf(Leaf *leaf)
{
	/* Its map is freed with the shape. */
	if (leaf->table != NULL)
		leaf->table->outdated = true;
	hash_search(cache.leaves, &leaf->relid, HASH_REMOVE, NULL);
	cache.latest = NULL;
}

static void
invalidate_all(void)
{
	HASH_SEQ_STATUS scan;
	Table *table;
	Leaf *leaf;

	hash_seq_init(&scan, cache.leaves);
	while ((leaf = hash_seq_search(&scan)) != NULL)
		forget_leaf(leaf);
	hash_seq_init(&scan, cache.tables);
	while ((table = hash_seq_search(&scan)) != NULL)
		table->outdated = true;
}

static void
invalidate_relation(Datum arg, Oid relid)
{
	Table *table;
	ListCell *cell;
	Leaf *leaf;

	if (!OidIsValid(relid))
	{
		invalidate_all();
		return;
	}
	if ((leaf = hash_search(cache.leaves, &relid, HASH_FIND, NULL)) != NULL)
		forget_leaf(leaf);
	if ((table = find_table(relid)) != NULL)
		table->outdated = true;
	foreach(cell, cache.with_composites)
	{
		table = lfirst(cell);
		table->outdated |= list_member_oid(table->shape->tree.composites, relid);
	}
}

/* A schema may list an enum's labels, whose change invalidates no table. */
static void
invalidate_enum(Datum arg, int cache_id, uint32 hash)
{
	invalidate_all();
}

static HTAB *
create_oid_hash(const char *name, size_t entry_bytes)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = entry_bytes, .hcxt = cache.context};

	return hash_create(name, 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

void
ks_table_cache_start(const KsSinkDef *sink, KsFeed *feed)
{
	KS_ASSERT(cache.sink == NULL);
	cache.context =
		AllocSetContextCreate(TopMemoryContext, "kafka_sink table cache", ALLOCSET_DEFAULT_SIZES);
	cache.sink = sink;
	cache.feed = feed;
	cache.tables = create_oid_hash("kafka_sink tables", sizeof(Table));
	cache.leaves = create_oid_hash("kafka_sink relations", sizeof(Leaf));
	ks_table_access_start(sink, feed);
	CacheRegisterRelcacheCallback(invalidate_relation, (Datum) 0);
	CacheRegisterSyscacheCallback(ENUMOID, invalidate_enum, (Datum) 0);
}

void
ks_table_cache_set_excluded(const List *excluded)
{
	MemoryContext caller = MemoryContextSwitchTo(cache.context);

	list_free(cache.excluded);
	cache.excluded = list_copy(excluded);
	MemoryContextSwitchTo(caller);
	invalidate_all();
}

/* Free the table's shape, and take over this one and its context.  Both may be NULL. */
static void
set_shape(Table *table, KsShape *shape, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(cache.context);

	/* The batch points at each chunk that has rows in it. */
	KS_ASSERT(table->shape == NULL || ks_batch_builder_changes(cache.feed->batch) == 0);
	if (table->shape != NULL && table->shape->tree.composites != NIL)
		cache.with_composites = list_delete_ptr(cache.with_composites, table);
	if (table->context != NULL)
		MemoryContextDelete(table->context);
	table->context = context;
	table->shape = shape;
	table->generation++;
	if (shape != NULL && shape->tree.composites != NIL)
		cache.with_composites = lappend(cache.with_composites, table);
	MemoryContextSwitchTo(caller);
}

/* From here on, rows are sent by the table's present definition, and hide only what that hides. */
static XLogRecPtr
end_of_past(const KsTableDef *definition)
{
	XLogRecPtr end = InvalidXLogRecPtr;

	if (definition->former != NIL)
		end = ((const KsTableDef *) llast(definition->former))->until;
	for (int i = 0; i < definition->history.nhidden; i++)
		end = Max(end, definition->history.hidden_until[i]);
	return end;
}

/*
 * A number that is the same for all rows that have the same definition and hidden columns, and 0
 * for those of the present.  It counts the changes of either that came after the row.
 */
static int
era_of(const KsTableDef *definition, XLogRecPtr lsn, XLogRecPtr written_at)
{
	int era = 0;
	ListCell *cell;

	foreach(cell, definition->former)
		era += lsn < ((const KsTableDef *) lfirst(cell))->until ? MaxHeapAttributeNumber + 1 : 0;
	for (int i = 0; i < definition->history.nhidden; i++)
		era += written_at < definition->history.hidden_until[i];
	return era;
}

const KsTableDef *
ks_table_cache_put(const KsTableDef *definition)
{
	bool found;
	Table *table = hash_search(cache.tables, &definition->relid, HASH_ENTER, &found);
	const KsTableDef *replaced = found ? table->definition : NULL;

	if (!found)
		*table = (Table){.relid = definition->relid, .schema_id = ks_feed_take_schema_id()};
	set_shape(table, NULL, NULL);
	table->definition = definition;
	table->past_end = end_of_past(definition);
	table->outdated = true;
	table->access = ks_table_access_put(definition);
	return replaced;
}

void
ks_table_cache_remove(Oid relid)
{
	Table *table = find_table(relid);

	KS_ASSERT(table != NULL);
	invalidate_all();
	set_shape(table, NULL, NULL);
	ks_feed_release_schema_id(table->schema_id);
	ks_table_access_remove(relid);
	hash_search(cache.tables, &relid, HASH_REMOVE, NULL);
}

/*
 * Build the table's shape from the catalogs as the caller sees them, and tell the writer.  A table
 * that cannot be sent so is left with none.
 */
static void
replace_shape(Table *table, XLogRecPtr lsn, XLogRecPtr written_at)
{
	Relation relation = RelationIdGetRelation(table->relid);
	const KsTableDef *resolved;
	MemoryContext context;
	MemoryContext caller;
	KsShape *shape = NULL;

	if (!RelationIsValid(relation))
		elog(ERROR, "could not open relation with OID %u", table->relid);
	context = AllocSetContextCreate(cache.context, "kafka_sink shape", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);

	/* Cleared first, so that an invalidation during the build is not lost. */
	table->outdated = false;
	resolved =
		ks_column_names_resolve_at(ks_definition_at(table->definition, lsn), lsn, written_at);
	if (ks_table_check_rows(resolved, cache.sink->owner) == NULL)
		shape = ks_shape_build(relation, resolved, table->schema_id);
	MemoryContextSwitchTo(caller);
	RelationClose(relation);

	/* The batch may hold rows in the old shape's chunk. */
	if (table->shape != NULL && ks_batch_builder_changes(cache.feed->batch) > 0)
		cache.feed->ship(KS_NO_DEADLINE);
	if (shape != NULL && (table->shape == NULL ||
						  !ks_bytes_equal(ks_shape_schema(table->shape), ks_shape_schema(shape))))
		ks_feed_send_schema(cache.feed, ks_shape_schema(shape));
	set_shape(table, shape, context);
}

/* The tables that include the relation, nearest first.  An earlier "lsn" can only add some. */
static List *
including_tables(Oid relid, XLogRecPtr lsn)
{
	List *excluded = NIL;
	List *tables = NIL;
	List *line;
	ListCell *cell;

	/* The list is as of now, but a table's definition is kept until we are past its removal. */
	foreach(cell, cache.excluded)
	{
		const Table *table = find_table(lfirst_oid(cell));

		if (table == NULL || !ks_definition_is_removed_after(table->definition, lsn))
			excluded = lappend_oid(excluded, lfirst_oid(cell));
	}
	line = ks_inheritance_cut_line(ks_inheritance_line(relid), excluded);
	foreach(cell, line)
	{
		Table *table = find_table(lfirst_oid(cell));

		if (table != NULL && ks_inheritance_includes(table->definition, relid))
			tables = lappend(tables, table);
	}
	list_free(excluded);
	list_free(line);
	return tables;
}

/* Find or make the relation's entry, which is only good until the next catalog access. */
static Leaf *
find_leaf(Oid relid)
{
	Leaf *leaf = cache.latest;

	if (leaf == NULL || leaf->relid != relid)
		leaf = hash_search(cache.leaves, &relid, HASH_FIND, NULL);
	if (leaf == NULL)
	{
		List *tables = including_tables(relid, KS_NOW);
		List *ever = cache.excluded ? including_tables(relid, KS_LONG_AGO) : list_copy(tables);

		leaf = hash_search(cache.leaves, &relid, HASH_ENTER, NULL);
		*leaf = (Leaf){.relid = relid,
					   .nearest = tables ? linitial(tables) : NULL,
					   .has_farther = list_length(ever) > (tables ? 1 : 0)};
		list_free(ever);
		list_free(tables);
	}
	return cache.latest = leaf;
}

/* The table that a change of the relation at this LSN belongs to, or NULL. */
static inline Table *
including_table_at(Oid relid, XLogRecPtr lsn)
{
	const Leaf *leaf = find_leaf(relid);
	Table *found = leaf->nearest;
	List *tables;

	if (found != NULL && likely(ks_definition_is_in_sink_at(found->definition, lsn)))
		return found;
	found = NULL;
	tables = leaf->has_farther ? including_tables(relid, lsn) : NIL;
	for (int i = 0; i < list_length(tables) && found == NULL; i++)
	{
		Table *table = list_nth(tables, i);

		if (ks_definition_is_in_sink_at(table->definition, lsn))
			found = table;
	}
	list_free(tables);
	return found;
}

/*
 * The same, if the change is to be sent.  Nobody can mend the privileges of a table that has left
 * the sink, so there they count as of the change, and what they forbid is passed over.  It must not
 * go to a parent instead, whose options were not meant for it.
 */
static Table *
table_at(Oid relid, XLogRecPtr lsn)
{
	Table *table = including_table_at(relid, lsn);
	HeapTuple tuple;
	bool may_read;

	KS_ASSERT((lsn != KS_NOW) == HistoricSnapshotActive());
	if (table == NULL || likely(!table->definition->dropped))
		return table;
	if (!HeapTupleIsValid(tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table->relid))))
		return NULL;
	may_read = ks_table_problem_may_read(cache.sink->owner, (Form_pg_class) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return may_read ? table : NULL;
}

const KsTableDef *
ks_table_cache_table_of(Oid leaf, XLogRecPtr lsn)
{
	Table *table = table_at(leaf, lsn);

	return table ? ks_definition_at(table->definition, lsn) : NULL;
}

/* The map of one of the table's leaves; NULL if the table cannot be sent. */
static inline KsColumnMap *
find_map(Table *table, Relation relation, XLogRecPtr lsn, XLogRecPtr written_at)
{
	Leaf *leaf = find_leaf(RelationGetRelid(relation));
	int era =
		likely(written_at >= table->past_end) ? 0 : era_of(table->definition, lsn, written_at);
	MemoryContext caller;
	KsColumnMap *map;

	if (unlikely(table->access->is_stopped))
		return NULL;
	if (table->outdated || era != table->era)
	{
		table->era = era;
		replace_shape(table, lsn, written_at);
	}
	else if (leaf->table == table && leaf->generation == table->generation)
		return leaf->map;
	if (table->shape == NULL)
		return NULL;

	caller = MemoryContextSwitchTo(table->context);
	map = ks_row_map_columns(table->shape, relation);
	MemoryContextSwitchTo(caller);

	leaf = find_leaf(RelationGetRelid(relation));
	leaf->map = map;
	leaf->table = table;
	leaf->generation = table->generation;
	return map;
}

KsColumnMap *
ks_table_cache_try_map_of(Relation relation, XLogRecPtr lsn)
{
	Table *table = table_at(RelationGetRelid(relation), lsn);

	return table != NULL ? find_map(table, relation, lsn, lsn) : NULL;
}

KsColumnMap *
ks_table_cache_map_of(Relation relation, XLogRecPtr lsn)
{
	Table *table = table_at(RelationGetRelid(relation), lsn);
	KsColumnMap *map = table != NULL ? find_map(table, relation, lsn, lsn) : NULL;

	if (unlikely(map == NULL) && table != NULL)
		ks_table_access_pass_over(table->relid);
	return map;
}

KsColumnMap *
ks_table_cache_map_for_scan(Relation relation, XLogRecPtr snapshot_lsn)
{
	Table *table = table_at(RelationGetRelid(relation), KS_NOW);

	return table != NULL ? find_map(table, relation, KS_NOW, snapshot_lsn) : NULL;
}

const KsTableDef *
ks_table_cache_definition(Oid relid)
{
	Table *table = find_table(relid);

	return table ? table->definition : NULL;
}

List *
ks_table_cache_tables(void)
{
	HASH_SEQ_STATUS scan;
	Table *table;
	List *definitions = NIL;

	hash_seq_init(&scan, cache.tables);
	while ((table = hash_seq_search(&scan)) != NULL)
		definitions = lappend(definitions, unconstify(KsTableDef *, table->definition));
	return definitions;
}

const KsSinkDef *
ks_table_cache_sink(void)
{
	return cache.sink;
}

KsSavedUser
ks_table_cache_become_owner(void)
{
	return ks_user_become(cache.sink->owner, 0);
}
