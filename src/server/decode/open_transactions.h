/*
 * open_transactions.h
 *		What the sieve knows of each open transaction, and has yet to tell logical decoding.
 *
 * All of this is about the WAL record in hand, and the transaction or subtransaction that wrote it.
 */
#ifndef KS_DECODE_OPEN_TRANSACTIONS_H
#define KS_DECODE_OPEN_TRANSACTIONS_H

#include "access/xact.h"
#include "replication/logical.h"

/* What is to be done with a WAL record. */
typedef enum KsSifted
{
	KS_SIFTED_OUT,	  /* nothing */
	KS_SIFTED_MUTE,	  /* the server must know of it, but neither queue nor replay anything for it */
	KS_SIFTED_NEEDED, /* it is to be decoded */
	KS_SIFTED_WHOLE_ROWS, /* likewise; it commits a transaction that has kept only those */
} KsSifted;

/* What becomes of a change. */
typedef enum KsVerdict
{
	KS_VERDICT_NONE,
	KS_VERDICT_KEEP,
	KS_VERDICT_COUNT,  /* it is dropped, but takes an ordinal */
	KS_VERDICT_IGNORE, /* it is dropped */
} KsVerdict;

typedef struct KsOpenTransaction
{
	/* These are the sieve's, and the last two count only in a top-level transaction. */
	KsVerdict row;	   /* on the row whose first records have been read, if any */
	bool keeps_all;	   /* it may have made any file the sink's, which no catalog shows yet */
	bool is_intricate; /* it has kept more than whole rows, such as TOAST chunks */

	char status;	   /* simplehash's */
	TransactionId xid; /* hash key */
	TransactionId top_xid;
	uint64 dropped;	 /* changes for which no count is queued yet */
	bool has_kept;	 /* top level only, like the next */
	List *uncounted; /* the ids, as OIDs, of its subtransactions that have "dropped" */
} KsOpenTransaction;

/* Call before reading begins.  Borrows the context for good. */
extern void ks_open_transactions_start(LogicalDecodingContext *context);

/* The record's, which must have one, and its top level.  Valid until the next call. */
extern KsOpenTransaction *ks_open_transactions_get(KsOpenTransaction **top);

/* This many changes are dropped, and must take ordinals. */
extern void ks_open_transactions_note_dropped(KsOpenTransaction *own, KsOpenTransaction *top,
											  int changes);

/* The server is about to queue a change, which the counts so far must precede. */
extern void ks_open_transactions_note_kept(KsOpenTransaction *own, KsOpenTransaction *top);

/* Call before the server gets any record.  It then knows of every transaction that we do. */
extern void ks_open_transactions_introduce(void);

/*
 * The record is this commit.  Queues the last counts, and forgets the transaction.  The commit is
 * sifted out if the server has never heard of the transaction, and need not.
 */
extern KsSifted ks_open_transactions_commit(TransactionId xid, const xl_xact_parsed_commit *commit);

/* The record is an abort. */
extern void ks_open_transactions_abort(void);

/* Forget those before this one.  A transaction that a crash has ended leaves no record of that. */
extern void ks_open_transactions_forget_before(TransactionId oldest_running);

/*
 * The LSN for a logical message that we queue ourselves, before the record in hand.  No record
 * begins or ends there, so nobody can forge such a message.
 */
static inline XLogRecPtr
ks_open_transactions_message_lsn(const XLogReaderState *reader)
{
	return reader->ReadRecPtr - 1;
}

/* For a plugin: for how many dropped changes this logical message stands.  0 if it is no count. */
extern uint64 ks_open_transactions_read_count(XLogRecPtr lsn, const char *prefix,
											  const char *message);

#endif
