/*
 * feed.h
 *		The batch that is being filled, and the position of the last row in it.
 *
 * Decoding and scans put their rows here.  The worker owns the feed, and sends its batches to the
 * writer.  What this folder needs from the worker, it asks for through the feed's methods.
 */
#ifndef KS_DECODE_FEED_H
#define KS_DECODE_FEED_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

#include "common/base/macros.h"
#include "common/batch/batch_builder.h"
#include "common/batch/position.h"
#include "common/ipc/wal_request.h"

#define KS_NO_DEADLINE DT_NOEND

/*
 * The transaction that is being decoded, or else the last one that was.
 *
 * A change's "ordinal" is its number in its transaction.  The changes of all tables are counted,
 * so that no option and no list of tables can alter what a stored position means.
 */
typedef struct KsDecodedTransaction
{
	KsTransaction sent; /* what the writer is told of it */
	XLogRecPtr end_lsn; /* of its commit record */
	TimestampTz commit_time;
	char *origin;		  /* the name of its replication origin, in UTF-8; NULL if it has none */
	uint64 ordinal;		  /* of the change in hand */
	uint64 skip_through;  /* the changes up to this ordinal are not to be sent (again) */
	bool has_rows;		  /* has any of its changes gone into a batch? */
	List *scanned_leaves; /* OIDs of the relations whose further changes a scan will send */
} KsDecodedTransaction;

/* Starts zeroed. */
typedef struct KsFeed
{
	KsBatchBuilder *batch;
	List *schemas;			/* of KsBytes: SCHEMA payloads that must go before the batch */
	KsPosition position;	/* as of the last row added */
	KsPosition delivered;	/* Kafka had the messages up to here at the start; see KsStart */
	XLogRecPtr decoded_lsn; /* every commit before this has been decoded in whole */
	XLogRecPtr needed_lsn;	/* the batch depends on the WAL up to here, which must be safe first */
	XLogRecPtr commit_end_lsn; /* where the position's commit record ends, once we have fed one */
	TimestampTz first_commit_time; /* of the batch's changes; 0 if it has none */
	uint64 transactions;		   /* decoded so far, with rows for us or not */
	uint64 ignored_changes;		   /* of the sink's tables, but not to be sent */
	bool has_seen_replay;		   /* of a dead letter, since the worker last cleared this */
	bool has_seen_emit;			   /* a message or an offset, likewise */
	List *
		truncated; /* OIDs of tables whose TRUNCATE was sent, as their topic seemed not compacted */
	List *waiting; /* OIDs of the tables that have changes kept; see waiting.h */
	bool may_be_mended;		   /* any of those, since the worker last cleared this */
	MemoryContext row_context; /* reset after each row */
	KsDecodedTransaction txn;

	uint32 max_rows; /* in a batch */
	size_t max_bytes;

	/* Send the batch and empty it.  False, with the batch as it was, if time runs out first. */
	bool (*ship)(TimestampTz deadline);

	/* Keep in touch with the writer during long work that ships nothing. */
	void (*attend)(void);

	/* Likewise, but sleep first, for this long at most. */
	TimestampTz (*nap)(long timeout_ms);

	/*
	 * Start and commit an ordinary transaction, which sees the database as it is now and may
	 * write.  Not while a transaction is being decoded.
	 */
	void (*begin_transaction)(void);
	void (*end_transaction)(void);

	/* Read these tables' definitions again, or with NIL all, once this transaction is visible. */
	void (*refresh_tables)(TransactionId xid, const List *relids);

	/* Outside a transaction: send the table's waiting changes, as those of the last one decoded. */
	void (*catch_up)(Oid relid);
} KsFeed;

/*
 * Holds rows that belong to no current shape of a table: WAL requests, schema changes, or a row of
 * a table as it once was.  It starts zeroed but for its schema, and is never freed.  A schema that
 * is not a table's needs only its fields, topic and role.
 */
typedef struct KsStandaloneChunk
{
	KsSchema schema;
	KsChunkBuilder chunk;
	KsChunkBudget budget;
} KsStandaloneChunk;

/* Should the batch be shipped before it takes another row? */
static inline bool
ks_feed_is_full(const KsFeed *feed)
{
	return ks_batch_builder_changes(feed->batch) >= feed->max_rows ||
		   ks_batch_builder_estimate(feed->batch) >= feed->max_bytes;
}

/* Has any decoded change gone to Kafka, or into the batch? */
static inline bool
ks_feed_has_streamed(const KsFeed *feed)
{
	return feed->position.commit_lsn != InvalidXLogRecPtr ||
		   feed->delivered.commit_lsn != InvalidXLogRecPtr;
}

/* Does the change in hand lie beyond the position from which the worker resumed? */
static inline bool
ks_feed_change_is_new(const KsFeed *feed)
{
	return feed->txn.ordinal > feed->txn.skip_through;
}

/*
 * Add the row that was just appended to "chunk" as the change in hand, which must be new, and move
 * the position there.  The caller may fill in more of the result, as for ks_batch_builder_add().
 */
static inline KsChange *
ks_feed_add_change(KsFeed *feed, KsChunkBuilder *chunk, KsOperation operation)
{
	KsDecodedTransaction *txn = &feed->txn;
	KsPosition *position = &feed->position;

	KS_ASSERT(ks_feed_change_is_new(feed));
	KS_ASSERT(
		position->commit_lsn < txn->sent.commit_lsn ||
		(position->commit_lsn == txn->sent.commit_lsn && position->commit_ordinal <= txn->ordinal));
	if (!txn->has_rows)
	{
		ks_batch_builder_set_transaction(feed->batch, &txn->sent);
		if (txn->origin != NULL)
			ks_batch_builder_set_origin(feed->batch, txn->origin);
		txn->has_rows = true;
		feed->commit_end_lsn = txn->end_lsn;
	}
	if (feed->first_commit_time == 0)
		feed->first_commit_time = txn->commit_time;
	position->commit_lsn = txn->sent.commit_lsn;
	position->commit_crc = txn->sent.commit_crc;
	position->commit_ordinal = txn->ordinal;
	return ks_batch_builder_add(feed->batch, chunk, operation, txn->ordinal);
}

/* Pass an encoded WAL request on to the writer, as the change in hand. */
extern void ks_feed_add_wal_request(KsFeed *feed, KsBytes contents);

/* Tell the writer that the change which is added next replays a dead letter, if it does. */
extern void ks_feed_mark_replay(KsFeed *feed, const KsReplay *replay);

/* Begin a row, and return the chunk's columns.  The first row also sends the schema. */
extern KsColumnBuilder *ks_feed_begin_standalone_row(KsFeed *feed, KsStandaloneChunk *rows);

/* Have a copy of this encoded schema sent to the writer before the next batch. */
extern void ks_feed_send_schema(KsFeed *feed, KsBytes payload);

/* An id by which the writer can know a schema. */
extern uint32 ks_feed_take_schema_id(void);

/* Let an id be used again, so that ids stay small however many tables come and go. */
extern void ks_feed_release_schema_id(uint32 id);

/* A copy of the bytes that lasts until the caller frees it, with one pfree(). */
extern KsBytes *ks_feed_keep_bytes(KsBytes bytes);

#endif
