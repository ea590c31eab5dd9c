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

/* What is to be done with a WAL record. */
typedef enum KsSifted
{
	KS_SIFTED_OUT,	  /* nothing */
	KS_SIFTED_MUTE,	  /* the server must know of it, but neither queue nor replay anything for it */
	KS_SIFTED_NEEDED, /* it is to be decoded */
	KS_SIFTED_WHOLE_ROWS, /* likewise; it commits a transaction that has kept only those */
} KsSifted;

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
