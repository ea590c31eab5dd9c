/*
 * plain_transaction.h
 *		Passes a committed transaction to the plugin in the server's place, if that takes no care.
 *
 * The server starts and aborts a transaction for each one that it decodes.  With one row in each,
 * that is half of all that a worker does.
 */
#ifndef KS_DECODE_PLAIN_TRANSACTION_H
#define KS_DECODE_PLAIN_TRANSACTION_H

#include "access/xact.h"
#include "replication/logical.h"

/*
 * At this commit record, of a transaction that has no TOAST chunks queued.  If it returns true, the
 * server must then forget the transaction, and past.h has one open.  If false, nothing was done.
 */
extern bool ks_plain_transaction_try(LogicalDecodingContext *context, TransactionId xid,
									 const xl_xact_parsed_commit *commit);

#endif
