/*
 * own_relations.c
 *		Keeps the set of own relations, and a cache of files, in step with the WAL.
 *
 * Both are read from the catalogs with the snapshot that a transaction would get if it began at the
 * record in hand.  Three facts keep them right:
 *
 *	- Whatever makes a relation the sink's keeps other writers out until it commits.  And the worker
 *	  reads the new definitions before it goes past that commit.
 *	- Whatever gives a table a partition or a child invalidates that table.
 *	- Whatever gives a file to another relation invalidates the one that had it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "miscadmin.h"
#include "replication/snapbuild.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "server/catalog/access.h"
#include "server/catalog/inheritance.h"
#include "server/decode/own_relations.h"
#include "server/decode/past.h"
#include "server/decode/table_cache.h"
#include "server/decode/timescale.h"

typedef struct Own
{
	Oid relid;		  /* hash key */
	uint64 review;	  /* the last one that found it, or during which it was added */
	bool is_outdated; /* it is in "outdated" */
} Own;

typedef struct CachedFile
{
	KsFileLocator locator; /* hash key */
	char status;		   /* simplehash's */
	KsFileKind kind;
	Oid relid; /* invalid if no committed relation has the file */
} CachedFile;

/* As in open_transactions.c, this is asked about each row in the WAL. */
#define SH_PREFIX files
#define SH_ELEMENT_TYPE CachedFile
#define SH_KEY_TYPE KsFileLocator
#define SH_KEY locator
#define SH_HASH_KEY(table, key) murmurhash32(ks_file_number(&(key)))
#define SH_EQUAL(table, a, b) (memcmp(&(a), &(b), sizeof(KsFileLocator)) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "common/hashfn.h"
#include "lib/simplehash.h"

static struct
{
	LogicalDecodingContext *context;

	/* The slot's, at the start.  See may_read_catalogs(). */
	XLogRecPtr confirmed_lsn;
	TransactionId catalog_xmin;
	bool has_passed_xmin;

	HTAB *relations; /* of Own */
	List *outdated;	 /* OIDs of those whose descendants may be missing */
	bool needs_review;
	uint64 reviews;
	bool has_changed; /* since the list was last taken */

	files_hash *files;
} own;

void
ks_own_relations_start(LogicalDecodingContext *context)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Own)};

	own.context = context;
	own.confirmed_lsn = context->slot->data.confirmed_flush;
	own.catalog_xmin = context->slot->data.catalog_xmin;
	own.relations = hash_create("kafka_sink own relations", 64, &control, HASH_ELEM | HASH_BLOBS);
	own.files = files_create(TopMemoryContext, 16, NULL);
	own.needs_review = own.has_changed = true;
}

static Own *
find_own(Oid relid)
{
	return hash_search(own.relations, &relid, HASH_FIND, NULL);
}

static Own *
enter_own(Oid relid)
{
	bool found;
	Own *entry = hash_search(own.relations, &relid, HASH_ENTER, &found);

	entry->review = own.reviews;
	if (found)
		return entry;
	entry->is_outdated = false;
	own.has_changed = true;
	if (own.files->members > 0)
		files_reset(own.files);
	return entry;
}

static void
outdate(Own *entry)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	if (!entry->is_outdated)
		own.outdated = lappend_oid(own.outdated, entry->relid);
	entry->is_outdated = true;
	MemoryContextSwitchTo(caller);
}

/* The first review finds the tables that were loaded before the start. */
void
ks_own_relations_add(Oid relid)
{
	if (own.context != NULL)
		outdate(enter_own(relid));
}

void
ks_own_relations_review(void)
{
	own.needs_review = true;
}

void
ks_own_relations_note_running(TransactionId oldest_xid)
{
	own.has_passed_xmin |= TransactionIdFollowsOrEquals(oldest_xid, own.catalog_xmin);
}

/*
 * Reading begins before the slot's position, where vacuum may have removed catalog rows that a
 * snapshot would need.  It has removed none that were deleted after that position, nor by a
 * transaction from catalog_xmin on.
 */
static bool
may_read_catalogs(void)
{
	return SnapBuildCurrentState(own.context->snapshot_builder) == SNAPBUILD_CONSISTENT &&
		   (own.has_passed_xmin || own.context->reader->EndRecPtr >= own.confirmed_lsn);
}

static void
read_catalogs(void (*read)(void *argument), void *argument)
{
	KS_ASSERT(may_read_catalogs());
	ks_past_visit(ks_snapbuild_snapshot(own.context->snapshot_builder), read, argument);
}

static void
add_descendants(Oid relid)
{
	ListCell *cell;

	foreach(cell, ks_inheritance_direct_children(relid))
	{
		(void) enter_own(lfirst_oid(cell));
		add_descendants(lfirst_oid(cell));
	}
}

/* Drop what this review has not found.  The kinds of the files are then out of date. */
static void
sweep(void)
{
	HASH_SEQ_STATUS scan;
	Own *entry;

	hash_seq_init(&scan, own.relations);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->review == own.reviews)
			continue;
		hash_search(own.relations, &entry->relid, HASH_REMOVE, NULL);
		own.has_changed = true;
	}
	files_reset(own.files);
}

static void
read_relations(void *unused)
{
	ListCell *cell;

	own.reviews += own.needs_review;
	foreach(cell, own.needs_review ? ks_table_cache_tables() : NIL)
		ks_own_relations_add(((const KsTableDef *) lfirst(cell))->relid);
	foreach(cell, own.outdated)
	{
		find_own(lfirst_oid(cell))->is_outdated = false;
		add_descendants(lfirst_oid(cell));
	}
	list_free(own.outdated);
	own.outdated = NIL;
	if (own.needs_review)
		sweep();
	own.needs_review = false;
}

/* Bring the set up to date.  False if that cannot be done yet. */
static inline bool
refresh(void)
{
	if (likely(own.outdated == NIL && !own.needs_review))
		return true;
	if (!may_read_catalogs())
		return false;
	read_catalogs(read_relations, NULL);
	return true;
}

/* True if the message invalidates a relation of this database, or with InvalidOid all of them. */
static bool
invalidates_relation(const SharedInvalidationMessage *message, Oid *relid)
{
	if (message->id != SHAREDINVALRELCACHE_ID ||
		(OidIsValid(message->rc.dbId) && message->rc.dbId != MyDatabaseId))
		return false;
	*relid = message->rc.relId;
	return true;
}

/* Forget the files of this relation, or of all.  Those that had no relation may have one now. */
static void
forget_files(Oid relid)
{
	files_iterator scan;
	CachedFile *file;

	files_start_iterate(own.files, &scan);
	while ((file = files_iterate(own.files, &scan)) != NULL)
	{
		if (file->relid == relid || !OidIsValid(file->relid) || !OidIsValid(relid))
			files_delete_item(own.files, file);
	}
}

void
ks_own_relations_note_commit(const xl_xact_parsed_commit *commit)
{
	for (int i = 0; i < commit->nmsgs; i++)
	{
		Own *entry;
		Oid relid;

		if (!invalidates_relation(&commit->msgs[i], &relid))
			continue;
		forget_files(relid);
		if (!OidIsValid(relid))
			own.needs_review = true;
		else if ((entry = find_own(relid)) != NULL)
			outdate(entry);
	}
}

/* This opens no relation, since that fails for a user catalog table that has since been dropped. */
static KsFileKind
kind_of(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	KsFileKind kind = KS_FILE_OTHER;
	const FormData_pg_class *form;

	if (!HeapTupleIsValid(tuple))
		return KS_FILE_NEEDED;
	form = (Form_pg_class) GETSTRUCT(tuple);
	if (form->relkind == RELKIND_TOASTVALUE && !IsCatalogRelationOid(relid))
	{
		Oid owner = InvalidOid;
		int32 column;

		/* Despite its name, this finds the table that any relation depends on. */
		(void) sequenceIsOwned(relid, DEPENDENCY_INTERNAL, &owner, &column);
		kind = kind_of(owner) == KS_FILE_OTHER ? KS_FILE_UNCOUNTED : KS_FILE_NEEDED;
	}
	else if (!ks_past_is_decoded(form))
		kind = KS_FILE_UNCOUNTED;
	else if (find_own(relid) != NULL || ks_timescale_holds_compressed(form))
		kind = KS_FILE_NEEDED;
	else if (ks_catalog_is_for_worker(form))
		kind = KS_FILE_FOR_SINKS;
	ReleaseSysCache(tuple);
	return kind;
}

static void
read_file(void *argument)
{
	CachedFile *file = argument;

	file->relid = ks_file_relation(&file->locator);
	file->kind = kind_of(file->relid);
}

KsFileKind
ks_own_relations_file_kind(const KsFileLocator *locator)
{
	CachedFile *file;
	bool found;

	if (!refresh())
		return KS_FILE_NEEDED;
	file = files_insert(own.files, *locator, &found);
	if (unlikely(!found))
		read_catalogs(read_file, file);
	return file->kind;
}

bool
ks_own_relations_are_invalidated(const SharedInvalidationMessage *messages, int count)
{
	if (!refresh())
		return true;
	for (int i = 0; i < count; i++)
	{
		Oid relid;

		if (invalidates_relation(&messages[i], &relid) &&
			(!OidIsValid(relid) || find_own(relid) != NULL))
			return true;
	}
	return false;
}

bool
ks_own_relations_take_list(List **relids)
{
	HASH_SEQ_STATUS scan;
	const Own *entry;

	if (own.context == NULL || !refresh())
		return false;
	ks_past_leave();
	if (!own.has_changed)
		return false;
	own.has_changed = false;
	*relids = NIL;
	hash_seq_init(&scan, own.relations);
	while ((entry = hash_seq_search(&scan)) != NULL)
		*relids = lappend_oid(*relids, entry->relid);
	return true;
}
