/*
 * wal_requests.c
 *		Passes a WAL request on to the writer, turns it into a row, or defers it.
 *
 * What is left for after the commit has a later ordinal than its request.  So a worker that resumes
 * past the request asks for that all the same, and after_commit.c skips what has been done.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "server/catalog/wal_request.h"
#include "server/decode/after_commit.h"
#include "server/decode/table_cache.h"
#include "server/decode/wal_requests.h"

static KsRow *
read_tuple(KsColumnMap *map, KsRow *row, Relation relation, KsBytes bytes)
{
	/* Copied for its alignment. */
	HeapTupleData tuple = {.t_len = (uint32) bytes.length,
						   .t_data = memcpy(palloc(bytes.length), bytes.data, bytes.length)};

	ks_row_read(map, row, relation, &tuple);
	return row;
}

/* Add the change that a request has the rows of.  Its own row is in "map" already. */
static void
feed_change(KsFeed *feed, const KsWalRequest *request, KsColumnMap *map, Relation relation,
			XLogRecPtr lsn)
{
	uint32 old_number = KS_NO_ROW;
	KsChunkBuilder *chunk;
	KsChange *change;

	if (request->key.length > 0)
		old_number = ks_batch_builder_add_row(
			feed->batch, ks_row_write(map, read_tuple(map, &map->old_row, relation, request->key)));
	chunk = ks_row_write(map, &map->row);
	ks_feed_mark_replay(feed, &request->replay);
	change = ks_feed_add_change(feed, chunk, request->operation);
	change->lsn = lsn;
	change->old_row = old_number;
}

/* The backend held a lock on the table, so the tuple fits the catalogs as of this change. */
static void
feed_tuple(KsFeed *feed, const KsWalRequest *request, XLogRecPtr lsn)
{
	Relation relation = RelationIdGetRelation(request->table_oid);
	KsColumnMap *map;

	if (!RelationIsValid(relation))
		elog(ERROR, "could not open relation with OID %u", request->table_oid);
	if ((map = ks_table_cache_map_of(relation, lsn)) != NULL)
	{
		KsRow *row = read_tuple(map, &map->row, relation, request->value);

		if (request->kind == KS_WAL_REQUEST_ABSENT_KEY)
			ks_after_commit_delete_if_absent(feed, map, row, &request->replay);
		else
			feed_change(feed, request, map, relation, lsn);
	}
	RelationClose(relation);
}

bool
ks_wal_requests_feed(KsFeed *feed, Relation relation, HeapTuple tuple, XLogRecPtr lsn)
{
	KsWalRequest request;
	KsBytes contents;

	if (!ks_wal_request_from_tuple(&ks_table_cache_sink()->id, relation, tuple, &request,
								   &contents))
		return false;
	feed->has_seen_replay |= request.replay.dead_letter_id != 0;
	feed->has_seen_emit |= ks_wal_request_is_emitted(&request);
	if (request.kind == KS_WAL_REQUEST_ADDRESSES || request.kind == KS_WAL_REQUEST_REPAIR_ADDRESSES)
		ks_after_commit_read_addresses(feed, &request);
	else if (request.kind == KS_WAL_REQUEST_SCANNED)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		feed->txn.scanned_leaves = lappend_oid(feed->txn.scanned_leaves, request.table_oid);
		MemoryContextSwitchTo(caller);
	}
	else if (request.kind == KS_WAL_REQUEST_CATCH_UP)
		ks_after_commit_catch_up(request.table_oid);
	else if (request.kind == KS_WAL_REQUEST_OFFSET)
		ks_after_commit_send_offset(&request, contents);
	else if (request.kind == KS_WAL_REQUEST_ABSENT_KEY ||
			 (request.kind == KS_WAL_REQUEST_ROW && ks_feed_change_is_new(feed)))
		feed_tuple(feed, &request, lsn);
	else if (ks_feed_change_is_new(feed))
		ks_feed_add_wal_request(feed, contents);
	return true;
}
