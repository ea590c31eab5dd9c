/*
 * interest.h
 *		Tells a committing backend which sinks its transaction may concern, and are worth waking.
 *
 * Sinks go by the numbers of their entries in shmem/sinks.h.  Nothing here takes a lock, and
 * nothing that is sent depends on it: a worker that is not woken finds the commit by its timer.
 */
#ifndef KS_BASE_INTEREST_H
#define KS_BASE_INTEREST_H

#include "nodes/pg_list.h"
#include "utils/uuid.h"

#define KS_INTEREST_GROUP 32

/* For the postmaster: the size of this file's shared memory. */
extern Size ks_interest_memory_bytes(void);

/* Find that memory or set it up.  The caller holds AddinShmemInitLock. */
extern void ks_interest_attach(void);

/*
 * For a sink's worker: only commits that write to one of these relations, that change any table's
 * parents, or that are addressed to the sink, concern it from now on.  Returns whether any relation
 * is new.  If so, a commit that is in the WAL already may have been passed over.
 */
extern bool ks_interest_declare(int sink, const pg_uuid_t *sink_id, const List *relids);

/* Have every commit concern the sink again, as it does until its worker declares otherwise. */
extern void ks_interest_withdraw(int sink);

/* Have the current transaction concern this sink, whatever it writes to. */
extern void ks_interest_address(const pg_uuid_t *sink_id);

/* Call just before each commit, while an error can still abort it. */
extern void ks_interest_before_commit(void);

/*
 * Once the commit is in the WAL: a bit for each sink that it may concern, among the group of those
 * from number "first" on.
 */
extern uint32 ks_interest_of_commit(int first);

/* Call at the end of each transaction. */
extern void ks_interest_reset(void);

#endif
