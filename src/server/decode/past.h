/*
 * past.h
 *		A transaction of our own that sees the catalogs as they were, like those in which the server
 *		decodes.
 *
 * To start and end one costs more than decoding a row does.  So it stays open from one use to the
 * next, each with a snapshot of its own, until the stream needs to be outside a transaction.
 */
#ifndef KS_DECODE_PAST_H
#define KS_DECODE_PAST_H

#include "catalog/pg_class.h"
#include "utils/snapshot.h"

/* Call "visit" with this historic snapshot, in memory that lasts until ks_past_leave(). */
extern void ks_past_visit(Snapshot snapshot, void (*visit)(void *argument), void *argument);

/*
 * End the transaction, if one is open.  That restores the user and releases the locks, so call it
 * before waiting for anything, and not only before starting another.
 */
extern void ks_past_leave(void);

/* Does the server pass the changes of this relation to a plugin?  See ReorderBufferProcessTXN(). */
extern bool ks_past_is_decoded(const FormData_pg_class *form);

#endif
