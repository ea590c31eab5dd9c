/*
 * spill.c
 *		Steers the reorder buffer's spilling.
 *
 * At logical_decoding_work_mem the server spills the largest transaction or
 * subtransaction, which before version 17 it finds by looking at them all.  If
 * each holds one row, as after a loop with an EXCEPTION block, it does that again
 * for every row, and each gets a file of its own.
 *
 * Spilling such small ones does not even save memory, since the first changes of
 * all of them are read back together at the commit.  So each adds an allowance to
 * the limit.  If that is reached all the same, we have the server spill a whole
 * transaction at once.
 */
#include "postgres.h"

#include "replication/decode.h"
#include "replication/reorderbuffer.h"
#include "utils/guc.h"

#include "server/decode/spill.h"

/* With fewer transactions and subtransactions than this, the server's way does well. */
#define MANY_TRANSACTIONS 1000

#define ALLOWANCE_KB 1

/* The transaction that holds most, and the most that any single one or subtransaction does. */
static ReorderBufferTXN *
find_largest(ReorderBuffer *buffer, Size *largest_part_bytes)
{
	ReorderBufferTXN *largest = NULL;
	Size largest_bytes = 0;
	dlist_iter top;
	dlist_iter sub;

	*largest_part_bytes = 0;
	dlist_foreach(top, &buffer->toplevel_by_lsn)
	{
		ReorderBufferTXN *txn = dlist_container(ReorderBufferTXN, node, top.cur);
		Size bytes = txn->size;

		*largest_part_bytes = Max(*largest_part_bytes, txn->size);
		dlist_foreach(sub, &txn->subtxns)
		{
			Size part_bytes = (dlist_container(ReorderBufferTXN, node, sub.cur))->size;

			bytes += part_bytes;
			*largest_part_bytes = Max(*largest_part_bytes, part_bytes);
		}
		if (bytes > largest_bytes)
		{
			largest = txn;
			largest_bytes = bytes;
		}
	}
	return largest;
}

/*
 * A transaction is spilled with all its subtransactions, but there is no call for that.  So make it
 * the largest, with a logical message, which the plugin neither counts nor knows.
 */
static void
spill_whole_transaction(ReorderBuffer *buffer, XLogRecPtr lsn)
{
	Size bytes;
	ReorderBufferTXN *txn = find_largest(buffer, &bytes);
	char *ballast;

	if (txn == NULL)
		return;

	/* A part this large is worth spilling by itself, which any message brings about. */
	if (bytes >= buffer->size / 16)
		bytes = 0;
	ballast = palloc0(bytes);
	ReorderBufferQueueMessage(buffer, txn->xid, NULL, lsn, true, "", bytes, ballast);
	pfree(ballast);
}

void
ks_spill_process_record(LogicalDecodingContext *context, XLogReaderState *reader)
{
	ReorderBuffer *buffer = context->reorder;
	int configured_kb = logical_decoding_work_mem;
	int64 count =
		buffer->size / 1024 >= (Size) configured_kb / 2 ? hash_get_num_entries(buffer->by_txn) : 0;

	if (count < MANY_TRANSACTIONS)
	{
		LogicalDecodingProcessRecord(context, reader);
		return;
	}

	PG_TRY();
	{
		logical_decoding_work_mem = (int) Min(configured_kb + count * ALLOWANCE_KB, MAX_KILOBYTES);
		if (buffer->size / 1024 >= (Size) logical_decoding_work_mem)
			spill_whole_transaction(buffer, reader->ReadRecPtr);

		/* One record adds little, and the next call makes up for it. */
		logical_decoding_work_mem = MAX_KILOBYTES;
		LogicalDecodingProcessRecord(context, reader);
	}
	PG_FINALLY();
	{
		logical_decoding_work_mem = configured_kb;
	}
	PG_END_TRY();
}
