/*
 * backlog.c
 *		Looks through the WAL for undelivered changes, without decoding them.
 *
 * A slot that stands still falls behind with any write in the cluster, so its position does not say
 * whether the sink has missed anything.  Here a record's file is matched with the catalogs as they
 * are now.  A file that is gone may have been one of the sink's, and so may a partition or a child
 * that has left its parent.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/hsearch.h"

#include "server/base/compat.h"
#include "server/catalog/access.h"
#include "server/catalog/inheritance.h"
#include "server/slot/backlog.h"
#include "server/slot/wal.h"

typedef struct Search
{
	const KsSinkDef *sink;
	Oid requests; /* the stored relations whose inserts the sink sends */
	Oid versions;
	HTAB *leaves;  /* their OIDs */
	HTAB *writers; /* the open transactions and subtransactions that have something to send */
} Search;

/* A set of OIDs or of transaction ids. */
static HTAB *
make_set(void)
{
	HASHCTL control = {
		.keysize = sizeof(uint32), .entrysize = sizeof(uint32), .hcxt = CurrentMemoryContext};

	return hash_create("kafka_sink backlog", 256, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Returns whether the set had the member before. */
static bool
apply(HTAB *set, HASHACTION action, uint32 member)
{
	bool found;

	(void) hash_search(set, &member, action, &found);
	return found;
}

static bool
truncates_leaf(const Search *search, XLogReaderState *record)
{
	const xl_heap_truncate *truncation = (const xl_heap_truncate *) XLogRecGetData(record);

	for (uint32 i = 0; truncation->dbId == MyDatabaseId && i < truncation->nrelids; i++)
	{
		if (apply(search->leaves, HASH_FIND, truncation->relids[i]))
			return true;
	}
	return false;
}

/* "operation" is that of a record which inserts, updates or deletes rows. */
static bool
changes_what_is_sent(const Search *search, XLogReaderState *record, uint8 operation)
{
	KsFileLocator file;
	Oid relid;

	XLogRecGetBlockTag(record, 0, &file, NULL, NULL);
	if (ks_file_database(&file) != MyDatabaseId)
		return false;
	relid = ks_file_relation(&file);
	if (!OidIsValid(relid) || (relid == InheritsRelationId && operation == XLOG_HEAP_DELETE))
		return true;
	if (relid != search->requests && relid != search->versions)
		return apply(search->leaves, HASH_FIND, relid);
	return operation == XLOG_HEAP_INSERT && ks_wal_insert_may_name(record, &search->sink->id);
}

static bool
is_for_sink(const Search *search, XLogReaderState *record)
{
	uint8 operation = XLogRecGetInfo(record) & XLOG_HEAP_OPMASK;

	if (XLogRecGetRmid(record) == RM_HEAP2_ID && operation == XLOG_HEAP2_MULTI_INSERT)
		return changes_what_is_sent(search, record, XLOG_HEAP_INSERT);
	if (XLogRecGetRmid(record) != RM_HEAP_ID)
		return false;
	if (operation == XLOG_HEAP_TRUNCATE)
		return truncates_leaf(search, record);
	return (operation == XLOG_HEAP_INSERT || operation == XLOG_HEAP_UPDATE ||
			operation == XLOG_HEAP_HOT_UPDATE || operation == XLOG_HEAP_DELETE) &&
		   changes_what_is_sent(search, record, operation);
}

/* Is it the commit of a transaction that has something to send?  If so, forgets that one. */
static bool
commits_writer(const Search *search, XLogReaderState *record)
{
	uint8 operation = XLogRecGetInfo(record) & XLOG_XACT_OPMASK;
	xl_xact_parsed_commit commit;
	bool has_written;

	if (XLogRecGetRmid(record) != RM_XACT_ID ||
		(operation != XLOG_XACT_COMMIT && operation != XLOG_XACT_COMMIT_PREPARED))
		return false;
	ParseCommitRecord(XLogRecGetInfo(record), (xl_xact_commit *) XLogRecGetData(record), &commit);
	has_written =
		apply(search->writers, HASH_REMOVE,
			  operation == XLOG_XACT_COMMIT ? XLogRecGetXid(record) : commit.twophase_xid);
	for (int i = 0; i < commit.nsubxacts; i++)
		has_written |= apply(search->writers, HASH_REMOVE, commit.subxacts[i]);
	return has_written;
}

static bool
search_wal(XLogReaderState *reader, const KsSinkDef *sink, const KsState *state,
		   const KsSlotInfo *slot)
{
	Search search = {.sink = sink,
					 .requests = ks_catalog_relid("parcel"),
					 .leaves = make_set(),
					 .writers = make_set()};
	XLogRecPtr end = ks_wal_end();
	ListCell *table;
	ListCell *leaf;

	if (sink->options.schema_changes_topic != NULL)
		search.versions = ks_catalog_relid("table_version");
	foreach(table, sink->tables)
	{
		foreach(leaf, ks_inheritance_leaves(lfirst(table)))
			(void) apply(search.leaves, HASH_ENTER, lfirst_oid(leaf));
	}

	XLogFlush(end);
	while (ks_wal_read(reader, end))
	{
		KsChangeId last_change = {reader->ReadRecPtr, KS_WHOLE_TRANSACTION};

		CHECK_FOR_INTERRUPTS();
		if (is_for_sink(&search, reader))
			(void) apply(search.writers, HASH_ENTER, XLogRecGetXid(reader));
		else if (commits_writer(&search, reader) && reader->ReadRecPtr >= slot->confirmed_lsn &&
				 !ks_position_covers(&state->position, last_change))
			return true;
	}
	return false;
}

bool
ks_backlog_exists(const KsSinkDef *sink, const KsState *state, const KsSlotInfo *slot)
{
	XLogReaderState *reader = ks_wal_open(slot->restart_lsn);
	volatile bool exists = false;

	/* Only freeing the reader closes its file. */
	PG_TRY();
	{
		exists = search_wal(reader, sink, state, slot);
	}
	PG_FINALLY();
	{
		XLogReaderFree(reader);
	}
	PG_END_TRY();
	return exists;
}
