/*
 * sieve.h
 *		Keeps other tables' changes out of the reorder buffer.
 *
 * So they are never queued, spilled or replayed.  The sink's own changes get the same ordinals as
 * if all had been, which is what lets the sieve keep any record that it is in doubt about.
 */
#ifndef KS_DECODE_SIEVE_H
#define KS_DECODE_SIEVE_H

#include "access/xact.h"
#include "replication/logical.h"
#include "utils/uuid.h"

#include "server/decode/open_transactions.h"

/* Call before reading begins.  Borrows the context for good. */
extern void ks_sieve_start(LogicalDecodingContext *context, const pg_uuid_t *sink_id);

/*
 * Call for each record but a commit, and go on to do what it says.  This may open the transaction
 * of past.h, and add to the reorder buffer.
 */
extern KsSifted ks_sieve_record(void);

/* The same for a commit. */
extern KsSifted ks_sieve_commit(TransactionId xid, const xl_xact_parsed_commit *commit);

#endif
