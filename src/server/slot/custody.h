/*
 * custody.h
 *		Keeps our replication slots active while no worker has them.
 */
#ifndef KS_SLOT_CUSTODY_H
#define KS_SLOT_CUSTODY_H

#include "nodes/pg_list.h"

/* How much shared memory to ask for. */
extern Size ks_custody_memory_bytes(void);

/*
 * Find that memory, or set it up.  "may_inherit" says that the server may have slots to make at
 * the end of recovery.  The caller holds AddinShmemInitLock.
 */
extern void ks_custody_attach(bool may_inherit);

/* For the launcher: be the custodian until this process exits. */
extern void ks_custody_begin(void);

/* For the launcher: the server is a primary, and has all the slots that it has inherited. */
extern void ks_custody_announce_inherited(void);

/* Has that been announced, or was there nothing to inherit? */
extern bool ks_custody_has_inherited(void);

/* On a server that has just been promoted, wait for that, but not for ever. */
extern void ks_custody_await_inherited(void);

/* For the launcher: take those of these slots, a list of names, that are not active. */
extern void ks_custody_take(const List *names);

/* Before a query may drop slots that it finds inactive: wait while ours are, but not for ever. */
extern void ks_custody_await_taken(void);

/* Take a slot from the custodian.  The caller must acquire or drop it next. */
extern void ks_custody_claim(const char *name);

/* In place of ReplicationSlotRelease(): pass the acquired slot to the custodian. */
extern void ks_custody_release(void);

/* Leave a slot inactive, for a command that refuses active ones. */
extern void ks_custody_suspend(const char *name);

/* Undo that, once for each call and whether or not the slot is still there.  Raises no error. */
extern void ks_custody_resume(const char *name);

#endif
