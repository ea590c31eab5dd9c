/*
 * open_transactions.c
 *		Counts dropped changes, and keeps from the server the transactions that have no others.
 *
 * Changes are counted for each subtransaction.  Before the next change that is kept, the counts are
 * queued as logical messages, which are then merged, spilled and rolled back like the changes that
 * they stand for.  A transaction with nothing kept queues none.
 *
 * A later worker must count the same, so the slot has to keep the WAL and the catalog rows for
 * every open transaction.  The server sees to that for those that it knows when it reads a record
 * of running transactions.  So it is told of them all before it gets any record, which leaves out
 * only those that begin and end in between.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "replication/snapbuild.h"
#include "utils/memutils.h"

#include "common/base/macros.h"
#include "server/decode/open_transactions.h"

#define COUNT_PREFIX "kafka_sink dropped"
#define MAX_STRANGERS 64

/* This is asked about each row in the WAL, for which dynahash takes several times as long. */
#define SH_PREFIX open
#define SH_ELEMENT_TYPE KsOpenTransaction
#define SH_KEY_TYPE TransactionId
#define SH_KEY xid
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* A top-level transaction that the server has not been told of. */
typedef struct Stranger
{
	TransactionId xid;
	XLogRecPtr first_lsn;
} Stranger;

static LogicalDecodingContext *decoding;
static open_hash *transactions; /* an entry moves when another is added or deleted */

static Stranger strangers[MAX_STRANGERS]; /* in the order of their LSNs, as the server wants */
static int nstrangers;

void
ks_open_transactions_start(LogicalDecodingContext *context)
{
	decoding = context;
	transactions = open_create(TopMemoryContext, MAX_STRANGERS, NULL);
}

void
ks_open_transactions_introduce(void)
{
	for (const Stranger *each = strangers; each < strangers + nstrangers; each++)
	{
		ReorderBufferProcessXid(decoding->reorder, each->xid, each->first_lsn);
		(void) SnapBuildProcessChange(decoding->snapshot_builder, each->xid, each->first_lsn);
	}
	nstrangers = 0;
}

/* Returns whether it was one. */
static bool
remove_stranger(TransactionId xid)
{
	for (int i = 0; i < nstrangers; i++)
	{
		if (strangers[i].xid != xid)
			continue;
		for (nstrangers--; i < nstrangers; i++)
			strangers[i] = strangers[i + 1];
		return true;
	}
	return false;
}

static inline KsOpenTransaction *
enter(TransactionId xid, TransactionId top_xid)
{
	bool found;
	KsOpenTransaction *entry = open_insert(transactions, xid, &found);

	if (likely(found))
		return entry;
	*entry = (KsOpenTransaction){.xid = xid, .top_xid = top_xid, .status = entry->status};
	if (xid == top_xid)
	{
		if (nstrangers == MAX_STRANGERS)
			ks_open_transactions_introduce();
		strangers[nstrangers++] = (Stranger){xid, decoding->reader->ReadRecPtr};
	}
	return entry;
}

/*
 * A subtransaction's first record names its top level.  If reading began after that, we take it for
 * a top level, as the server does.  Such a transaction has been sent already.
 */
KsOpenTransaction *
ks_open_transactions_get(KsOpenTransaction **top)
{
	TransactionId xid = XLogRecGetXid(decoding->reader);
	TransactionId top_xid = XLogRecGetTopXid(decoding->reader);
	KsOpenTransaction *own;

	KS_ASSERT(TransactionIdIsValid(xid));
	if (unlikely(TransactionIdIsValid(top_xid)))
	{
		(void) enter(top_xid, top_xid);
		own = enter(xid, top_xid);
		own->top_xid = top_xid;
	}
	else
		own = enter(xid, xid);
	*top = likely(own->top_xid == xid) ? own : open_lookup(transactions, own->top_xid);
	KS_ASSERT(*top != NULL);
	return own;
}

static void
forget(KsOpenTransaction *entry)
{
	if (entry == NULL)
		return;
	if (entry->uncounted != NIL)
		list_free(entry->uncounted);
	open_delete_item(transactions, entry);
}

static void
queue_count(TransactionId xid, uint64 count)
{
	ks_open_transactions_introduce();
	ReorderBufferQueueMessage(decoding->reorder, xid, NULL,
							  ks_open_transactions_message_lsn(decoding->reader), true,
							  COUNT_PREFIX, sizeof(count), (const char *) &count);
}

uint64
ks_open_transactions_read_count(XLogRecPtr lsn, const char *prefix, const char *message)
{
	uint64 count = 0;

	if (lsn != MAXALIGN64(lsn) && strcmp(prefix, COUNT_PREFIX) == 0)
		memcpy(&count, message, sizeof(count));
	return count;
}

/*
 * Queue the counts of all that the transaction has dropped so far.  While its top level is at work,
 * none of its subtransactions can roll back by itself any more, so one count does for all.
 */
static void
queue_counts(KsOpenTransaction *top, bool is_at_top_level)
{
	ListCell *cell;

	foreach(cell, top->uncounted)
	{
		KsOpenTransaction *sub = open_lookup(transactions, lfirst_oid(cell));

		if (sub == NULL)
			continue;
		if (is_at_top_level)
			top->dropped += sub->dropped;
		else
			queue_count(sub->xid, sub->dropped);
		sub->dropped = 0;
	}
	list_free(top->uncounted);
	top->uncounted = NIL;
	if (top->dropped > 0)
		queue_count(top->xid, top->dropped);
	top->dropped = 0;
}

void
ks_open_transactions_note_kept(KsOpenTransaction *own, KsOpenTransaction *top)
{
	top->has_kept = true;
	if (top->dropped > 0 || top->uncounted != NIL)
		queue_counts(top, own == top);
}

void
ks_open_transactions_note_dropped(KsOpenTransaction *own, KsOpenTransaction *top, int changes)
{
	if (own != top && own->dropped == 0 && changes > 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		top->uncounted = lappend_oid(top->uncounted, own->xid);
		MemoryContextSwitchTo(caller);
	}
	own->dropped += changes;
}

KsSifted
ks_open_transactions_commit(TransactionId xid, const xl_xact_parsed_commit *commit)
{
	KsOpenTransaction *top = open_lookup(transactions, xid);
	KsSifted sifted = KS_SIFTED_MUTE;

	/* What follows the commit takes its ordinals from the number of all changes. */
	if (top != NULL && top->has_kept)
	{
		queue_counts(top, true);
		sifted = top->is_intricate ? KS_SIFTED_NEEDED : KS_SIFTED_WHOLE_ROWS;
	}

	/* One that began before reading did may have changed the catalogs unseen. */
	else if (commit->nmsgs == 0 && commit->nsubxacts == 0 && (top == NULL || remove_stranger(xid)))
		sifted = KS_SIFTED_OUT;
	forget(top);
	for (int i = 0; i < commit->nsubxacts; i++)
		forget(open_lookup(transactions, commit->subxacts[i]));
	return sifted;
}

/* Subtransactions that roll back are the latest, so they come off the end of their top's list. */
static void
forget_aborted(TransactionId xid)
{
	KsOpenTransaction *entry = open_lookup(transactions, xid);
	TransactionId top_xid = entry != NULL ? entry->top_xid : InvalidTransactionId;
	KsOpenTransaction *top;

	forget(entry);
	top = open_lookup(transactions, top_xid);
	while (top != NULL && top->uncounted != NIL &&
		   open_lookup(transactions, llast_oid(top->uncounted)) == NULL)
		top->uncounted = list_delete_last(top->uncounted);
}

void
ks_open_transactions_abort(void)
{
	XLogReaderState *reader = decoding->reader;
	xl_xact_parsed_abort abort;

	ParseAbortRecord(XLogRecGetInfo(reader), (void *) XLogRecGetData(reader), &abort);
	for (int i = 0; i < abort.nsubxacts; i++)
		forget_aborted(abort.subxacts[i]);
	forget_aborted(TransactionIdIsValid(abort.twophase_xid) ? abort.twophase_xid
															: XLogRecGetXid(reader));
}

void
ks_open_transactions_forget_before(TransactionId oldest_running)
{
	open_iterator scan;
	KsOpenTransaction *entry;

	open_start_iterate(transactions, &scan);
	while ((entry = open_iterate(transactions, &scan)) != NULL)
	{
		if (TransactionIdPrecedes(entry->top_xid, oldest_running))
			forget(entry);
	}
}
