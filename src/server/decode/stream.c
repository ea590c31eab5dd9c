/*
 * stream.c
 *		Reads WAL records, and hands them to logical decoding.
 *
 * The server collects the changes that sieve.c lets through in its reorder buffer, which spills to
 * disk if it grows, and calls plugin.c when it gets to their commit.  Every commit before
 * feed->decoded_lsn has been through the plugin and through after_commit.c.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "replication/logical.h"
#include "replication/reorderbuffer.h"
#include "replication/snapbuild.h"
#include "storage/standbydefs.h"
#include "utils/guc.h"

#include "server/base/settings.h"
#include "server/decode/after_commit.h"
#include "server/decode/commits.h"
#include "server/decode/gap.h"
#include "server/decode/open_transactions.h"
#include "server/decode/past.h"
#include "server/decode/plain_transaction.h"
#include "server/decode/plugin.h"
#include "server/decode/reload_message.h"
#include "server/decode/repair_notes.h"
#include "server/decode/sieve.h"
#include "server/decode/stream.h"
#include "server/decode/table_access.h"
#include "server/slot/slot.h"
#include "server/slot/wal.h"

#define RECORDS_PER_STEP 1024

/* With fewer open transactions and subtransactions than this, the server's spilling does well. */
#define MANY_TRANSACTIONS 1000

/* Beyond that number, each adds this much to logical_decoding_work_mem. */
#define ALLOWANCE_KB 1

struct KsStream
{
	LogicalDecodingContext *context;
	KsFeed *feed;
	pg_uuid_t sink_id;
	bool has_sieve;

	/* If the record in hand is a commit. */
	bool is_at_commit;
	TransactionId xid;
	xl_xact_parsed_commit commit;
};

KsStream *
ks_stream_open(KsFeed *feed, const pg_uuid_t *sink_id, const KsSavedSnapshot *start)
{
	KsStream *stream = palloc(sizeof(KsStream));

	KS_ASSERT(IsTransactionState() && MyReplicationSlot != NULL);
	stream->feed = feed;
	stream->sink_id = *sink_id;

	/* Commits before this point are passed over without being replayed. */
	feed->decoded_lsn = Max(MyReplicationSlot->data.confirmed_flush, feed->position.commit_lsn);
	ks_commits_start(MyReplicationSlot->data.catalog_xmin);
	ks_plugin_start(feed, start);
	ks_slot_admit_decoding();
	stream->context =
		CreateDecodingContext(feed->decoded_lsn, NIL, false, ks_wal_routine(), NULL, NULL, NULL);
	stream->has_sieve = !ks_debug_decode_all;
	if (stream->has_sieve)
		ks_sieve_start(stream->context, sink_id);
	XLogBeginRead(stream->context->reader, MyReplicationSlot->data.restart_lsn);
	return stream;
}

/*
 * Have the server spill the largest transaction together with all its subtransactions.  There is no
 * call for that.  So make the transaction itself larger than any of its parts, with a logical
 * message that the plugin neither counts nor knows.
 */
static void
spill_whole_transaction(ReorderBuffer *buffer, XLogRecPtr lsn)
{
	ReorderBufferTXN *largest = NULL;
	Size largest_bytes = 0;
	Size ballast_bytes = 0; /* the most that any single transaction or subtransaction holds */
	char *ballast;
	dlist_iter top;
	dlist_iter sub;

	dlist_foreach(top, &buffer->toplevel_by_lsn)
	{
		ReorderBufferTXN *txn = dlist_container(ReorderBufferTXN, node, top.cur);
		Size bytes = txn->size;

		ballast_bytes = Max(ballast_bytes, txn->size);
		dlist_foreach(sub, &txn->subtxns)
		{
			Size part_bytes = (dlist_container(ReorderBufferTXN, node, sub.cur))->size;

			bytes += part_bytes;
			ballast_bytes = Max(ballast_bytes, part_bytes);
		}
		if (bytes > largest_bytes)
		{
			largest = txn;
			largest_bytes = bytes;
		}
	}
	if (largest == NULL)
		return;

	/* A part this large is worth spilling by itself, which any message brings about. */
	if (ballast_bytes >= buffer->size / 16)
		ballast_bytes = 0;
	ballast = palloc0(ballast_bytes);
	ReorderBufferQueueMessage(buffer, largest->xid, NULL, lsn, true, "", ballast_bytes, ballast);
	pfree(ballast);
}

static inline void
decode_record(KsStream *stream)
{
	KsSifted sifted = KS_SIFTED_NEEDED;

	if (stream->has_sieve)
		sifted = stream->is_at_commit ? ks_sieve_commit(stream->xid, &stream->commit)
									  : ks_sieve_record();
	if (sifted == KS_SIFTED_OUT)
		return;
	if (sifted == KS_SIFTED_WHOLE_ROWS &&
		ks_plain_transaction_try(stream->context, stream->xid, &stream->commit))
		sifted = KS_SIFTED_MUTE;
	else if (sifted != KS_SIFTED_MUTE && XLogRecGetRmid(stream->context->reader) == RM_XACT_ID)
		ks_past_leave(); /* the server replays in a transaction of its own */
	ks_plugin_decode_record(stream->context, sifted == KS_SIFTED_MUTE);
}

/*
 * decode_record(), but in linear time even with very many subtransactions.
 *
 * At logical_decoding_work_mem the server spills the largest transaction or subtransaction, which
 * before version 17 it finds by looking at them all.  If each holds one row, as after a loop with
 * an EXCEPTION block, it does that again for every row, and each gets a file of its own.
 *
 * Spilling such small ones does not even save memory, since the first changes of all of them are
 * read back together at the commit.  So each adds an allowance to the limit.  If that is reached
 * all the same, we have the server spill a whole transaction at once.
 */
static pg_noinline void
decode_among_many(KsStream *stream, int64 count)
{
	ReorderBuffer *buffer = stream->context->reorder;
	int configured_kb = logical_decoding_work_mem;

	PG_TRY();
	{
		logical_decoding_work_mem = (int) Min(configured_kb + count * ALLOWANCE_KB, MAX_KILOBYTES);
		if (buffer->size / 1024 >= (Size) logical_decoding_work_mem)
			spill_whole_transaction(buffer,
									ks_open_transactions_message_lsn(stream->context->reader));

		/* One record adds little, and the next call makes up for it. */
		logical_decoding_work_mem = MAX_KILOBYTES;
		decode_record(stream);
	}
	PG_FINALLY();
	{
		logical_decoding_work_mem = configured_kb;
	}
	PG_END_TRY();
}

static inline void
process_record(KsStream *stream)
{
	ReorderBuffer *buffer = stream->context->reorder;
	int64 count = buffer->size / 1024 >= (Size) logical_decoding_work_mem / 2
					  ? hash_get_num_entries(buffer->by_txn)
					  : 0;

	if (count < MANY_TRANSACTIONS)
		decode_record(stream);
	else
		decode_among_many(stream, count);
}

/* If the slot has been confirmed up to such a record, it lets go of WAL and rows at once. */
static void
process_running_transactions(KsStream *stream)
{
	bool may_let_go =
		stream->context->reader->ReadRecPtr <= MyReplicationSlot->data.confirmed_flush;

	ks_past_leave();
	if (may_let_go)
		ks_slot_record_position();
	process_record(stream);
	if (may_let_go)
		ks_slot_record_tend();
}

/*
 * A transaction is decoded with the definitions and the privileges that it has changed.  The server
 * would skip it without a word if it had no snapshot yet.
 */
static void
prepare_for_commit(KsStream *stream)
{
	const xl_xact_parsed_commit *commit = &stream->commit;
	TransactionId xid = stream->xid;
	const XLogReaderState *reader = stream->context->reader;
	bool is_new = reader->EndRecPtr > stream->feed->decoded_lsn;
	List *relids;

	if (is_new && SnapBuildCurrentState(stream->context->snapshot_builder) < SNAPBUILD_CONSISTENT)
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("the sink's replication slot cannot decode the changes at %X/%X",
						LSN_FORMAT_ARGS(reader->ReadRecPtr)),
				 errdetail("It was copied from another server without the snapshot that it starts "
						   "from."),
				 errhint("Run kafka_sink.resync() for the sink.")));
	if (ks_reload_message_take(xid, commit, &relids))
	{
		ks_past_leave();
		if (is_new)
			stream->feed->refresh_tables(xid, relids);
		list_free(relids);
	}
	if (is_new && commit->nmsgs > 0)
	{
		ks_past_leave();
		ks_table_access_before_commit(xid, reader->ReadRecPtr, commit);
	}
	ks_repair_notes_at_commit(commit);
}

/* Act on a record that may be a note or a checkpoint, before it is decoded. */
static void
watch_for_notes(KsStream *stream)
{
	XLogReaderState *reader = stream->context->reader;

	ks_reload_message_watch(reader, &stream->sink_id);
	ks_repair_notes_watch(reader, &stream->sink_id);
	if (reader->EndRecPtr > stream->feed->decoded_lsn)
		ks_gap_watch(stream->feed, &stream->sink_id, reader);
}

static KsStreamResult
read_records(KsStream *stream, XLogRecPtr limit)
{
	XLogReaderState *reader = stream->context->reader;
	KsFeed *feed = stream->feed;

	for (int i = 0; i < RECORDS_PER_STEP; i++)
	{
		uint64 transactions = feed->transactions;
		RmgrId manager;
		uint8 info;

		CHECK_FOR_INTERRUPTS();
		if (!ks_wal_read(reader, limit))
			return KS_STREAM_CAUGHT_UP;
		manager = XLogRecGetRmid(reader);
		info = XLogRecGetInfo(reader) & ~XLR_INFO_MASK;

		stream->is_at_commit = ks_commits_watch(reader, &stream->xid, &stream->commit);
		if (stream->is_at_commit)
			prepare_for_commit(stream);
		else if (manager == RM_XLOG_ID || manager == RM_LOGICALMSG_ID)
			watch_for_notes(stream);
		if (manager == RM_STANDBY_ID && info == XLOG_RUNNING_XACTS)
			process_running_transactions(stream);
		else
			process_record(stream);
		if (feed->transactions != transactions)
			ks_after_commit_run(feed);

		/* Reading starts well before the point from which anything is new. */
		if (reader->EndRecPtr <= feed->decoded_lsn)
			continue;
		feed->decoded_lsn = reader->EndRecPtr;
		if (manager == RM_XLOG_ID &&
			(info == XLOG_CHECKPOINT_ONLINE || info == XLOG_CHECKPOINT_SHUTDOWN))
			return KS_STREAM_CHECKPOINT;

		/* One commit record can stand for any amount of work. */
		if (feed->transactions != transactions && feed->txn.ordinal >= RECORDS_PER_STEP)
			break;
	}
	return KS_STREAM_MORE;
}

KsStreamResult
ks_stream_step(KsStream *stream, XLogRecPtr limit)
{
	KsStreamResult result;

	KS_ASSERT(!IsTransactionOrTransactionBlock());
	result = read_records(stream, limit);
	ks_past_leave();
	UpdateDecodingStats(stream->context);
	return result;
}
