/*
 * sources.c
 *		Caches shapes and row layouts, and follows invalidations.
 *
 * An invalidation can arrive during any catalog access, even in the middle of
 * a row, so it only sets flags.  Shapes are replaced between rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "server/compat.h"
#include "server/decode/sources.h"
#include "server/decode/wal.h"

/* One of the sink's tables. */
typedef struct Source
{
	Oid relid; /* hash key */
	const KsTableDef *table;
	uint32 schema_id;
	Oid checked_owner; /* as ks_sources_check_privileges() last saw the table */
	bool checked_row_security;

	MemoryContext context; /* holds the shape, and the layouts of all leaves */
	KsShape *shape;
	bool outdated;
	uint64 generation; /* counts shapes */
} Source;

/* Any relation that had a change decoded. */
typedef struct Leaf
{
	Oid relid;		/* hash key */
	Source *source; /* NULL if it is not the sink's */
	KsRowLayout *layout;
	uint64 generation; /* of the shape that the layout fills */
} Leaf;

static struct
{
	MemoryContext context;
	const KsSinkDef *sink;
	KsFeed *feed;
	HTAB *sources;
	HTAB *leaves;
	Leaf *latest;			/* spares most rows the hash lookup */
	XLogRecPtr checked_lsn; /* the end of the WAL when privileges were last checked */
} cache;

static void
forget_leaf(Leaf *leaf)
{
	/* Its layout is freed with the shape. */
	if (leaf->source != NULL)
		leaf->source->outdated = true;
	hash_search(cache.leaves, &leaf->relid, HASH_REMOVE, NULL);
	cache.latest = NULL;
}

static void
invalidate(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS scan;
	Source *source;
	Leaf *leaf;

	if (cache.leaves == NULL)
		return;
	if (!OidIsValid(relid))
	{
		hash_seq_init(&scan, cache.leaves);
		while ((leaf = hash_seq_search(&scan)) != NULL)
			forget_leaf(leaf);
	}
	else if ((leaf = hash_search(cache.leaves, &relid, HASH_FIND, NULL)) != NULL)
		forget_leaf(leaf);

	hash_seq_init(&scan, cache.sources);
	while ((source = hash_seq_search(&scan)) != NULL)
	{
		if (source->shape != NULL && !source->outdated)
			source->outdated = !OidIsValid(relid) || ks_shape_depends_on(source->shape, relid);
	}
}

static HTAB *
create_oid_table(const char *name, size_t entry_bytes)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = entry_bytes, .hcxt = cache.context};

	return hash_create(name, 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

void
ks_sources_load(const KsSinkDef *sink, KsFeed *feed)
{
	ListCell *cell;

	if (cache.context == NULL)
	{
		cache.context =
			AllocSetContextCreate(TopMemoryContext, "kafka_sink sources", ALLOCSET_DEFAULT_SIZES);
		CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
	}
	cache.leaves = NULL;
	cache.latest = NULL;
	MemoryContextReset(cache.context);
	cache.sink = sink;
	cache.feed = feed;
	cache.sources = create_oid_table("kafka_sink tables", sizeof(Source));
	cache.leaves = create_oid_table("kafka_sink relations", sizeof(Leaf));

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);
		Source *source = hash_search(cache.sources, &table->relid, HASH_ENTER, NULL);

		*source = (Source){
			.relid = table->relid, .table = table, .schema_id = foreach_current_index(cell)};
	}
	ks_sources_check_privileges();
}

static void
check_source(Source *source, Form_pg_class form)
{
	Oid owner = cache.sink->owner;
	bool owns = has_privs_of_role(owner, form->relowner);
	const char *table;

	source->checked_owner = form->relowner;
	source->checked_row_security = form->relforcerowsecurity && form->relrowsecurity;
	if (owns && check_enable_rls(source->relid, owner, true) != RLS_ENABLED)
		return;

	table =
		quote_qualified_identifier(get_namespace_name(form->relnamespace), NameStr(form->relname));
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 owns ? errmsg("row-level security on table %s applies to the sink's owner", table)
				  : errmsg("the sink's owner no longer owns table %s", table),
			 errhint("Let the sink's owner read the whole table as its owner again, then run "
					 "SELECT kafka_sink.resume_sink(%s);",
					 quote_literal_cstr(cache.sink->name))));
}

void
ks_sources_check_privileges(void)
{
	HASH_SEQ_STATUS scan;
	Source *source;

	cache.checked_lsn = ks_wal_end();
	hash_seq_init(&scan, cache.sources);
	while ((source = hash_seq_search(&scan)) != NULL)
	{
		HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(source->relid));

		if (HeapTupleIsValid(tuple))
		{
			check_source(source, (Form_pg_class) GETSTRUCT(tuple));
			ReleaseSysCache(tuple);
		}
	}
}

/*
 * Privileges count as of now, or a sink could never be mended, and while decoding we cannot see
 * the present.  So if the table has changed hands since the last check, start over.
 */
static void
require_checked(const Source *source, Relation relation)
{
	Form_pg_class form = relation->rd_rel;

	if (cache.feed->decoded_lsn >= cache.checked_lsn && OidIsValid(source->checked_owner) &&
		(form->relowner != source->checked_owner ||
		 (form->relforcerowsecurity && form->relrowsecurity) != source->checked_row_security))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("the owner or the row-level security of table \"%s\" has changed",
							   RelationGetRelationName(relation))));
}

static Source *
find_source(Relation leaf)
{
	Oid relid = RelationGetRelid(leaf);
	Source *source = hash_search(cache.sources, &relid, HASH_FIND, NULL);
	ListCell *cell;
	List *ancestors;

	if (source != NULL || !leaf->rd_rel->relispartition)
		return source;
	ancestors = get_partition_ancestors(relid);
	foreach(cell, ancestors)
	{
		if ((source = hash_search(cache.sources, &lfirst_oid(cell), HASH_FIND, NULL)) != NULL)
			break;
	}
	list_free(ancestors);
	return source;
}

static void
announce(KsBytes schema)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	KsBytes *copy = palloc(sizeof(KsBytes) + schema.length);

	*copy = (KsBytes){memcpy(copy + 1, schema.data, schema.length), schema.length};
	cache.feed->schemas = lappend(cache.feed->schemas, copy);
	MemoryContextSwitchTo(caller);
}

static void
replace_shape(Source *source)
{
	Relation relation = RelationIdGetRelation(source->relid);
	MemoryContext context;
	MemoryContext caller;
	KsShape *shape;

	if (!RelationIsValid(relation))
		elog(ERROR, "could not open relation with OID %u", source->relid);
	require_checked(source, relation);

	context = AllocSetContextCreate(cache.context, "kafka_sink shape", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	source->outdated = false;
	shape = ks_shape_build(relation, source->table, source->schema_id);
	MemoryContextSwitchTo(caller);
	RelationClose(relation);

	/* The batch may hold rows in the old shape's chunk. */
	if (source->shape != NULL && ks_batch_builder_changes(cache.feed->batch) > 0)
		cache.feed->ship(KS_NO_DEADLINE);
	if (source->shape == NULL ||
		!ks_bytes_equal(ks_shape_schema(source->shape), ks_shape_schema(shape)))
		announce(ks_shape_schema(shape));
	if (source->context != NULL)
		MemoryContextDelete(source->context);
	source->context = context;
	source->shape = shape;
	source->generation++;
}

/* The result is only good until the next catalog access. */
static Leaf *
find_leaf(Relation relation)
{
	Oid relid = RelationGetRelid(relation);
	Leaf *leaf = cache.latest;

	if (leaf == NULL || leaf->relid != relid)
		leaf = hash_search(cache.leaves, &relid, HASH_FIND, NULL);
	if (leaf == NULL)
	{
		Source *source = find_source(relation);

		leaf = hash_search(cache.leaves, &relid, HASH_ENTER, NULL);
		*leaf = (Leaf){.relid = relid, .source = source};
	}
	return cache.latest = leaf;
}

const KsTableDef *
ks_sources_table_of(Relation leaf)
{
	Source *source = find_leaf(leaf)->source;

	return source ? source->table : NULL;
}

KsRowLayout *
ks_sources_layout_of(Relation relation)
{
	Leaf *leaf = find_leaf(relation);
	Source *source = leaf->source;
	MemoryContext caller;
	KsRowLayout *layout;

	if (source == NULL)
		return NULL;
	if (source->shape == NULL || source->outdated)
		replace_shape(source);
	else if (leaf->generation == source->generation)
		return leaf->layout;

	caller = MemoryContextSwitchTo(source->context);
	layout = ks_row_layout_build(source->shape, relation);
	MemoryContextSwitchTo(caller);

	leaf = find_leaf(relation);
	if (leaf->source == source)
	{
		leaf->layout = layout;
		leaf->generation = source->generation;
	}
	return layout;
}

void
ks_sources_become_owner(void)
{
	SetUserIdAndSecContext(cache.sink->owner,
						   SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
}
