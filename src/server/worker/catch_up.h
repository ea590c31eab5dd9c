/*
 * catch_up.h
 *		Sends what has waited for a stopped table, once that is mended.  See decode/waiting.h.
 */
#ifndef KS_WORKER_CATCH_UP_H
#define KS_WORKER_CATCH_UP_H

#include "datatype/timestamp.h"

/* In a transaction, after recovery: find out which tables have anything that waits. */
extern void ks_catch_up_start(void);

/*
 * Between source transactions: ask through the WAL for each table that has been mended to catch up.
 * Returns when to call this again at the latest.
 */
extern TimestampTz ks_catch_up_tend(TimestampTz now);

/* Might a table that the stream has seen mended have yet to catch up? */
extern bool ks_catch_up_is_pending(void);

/* The feed's catch_up(). */
extern void ks_catch_up_run(Oid relid);

#endif
