/*
 * commit_actions.h
 *		What a transaction will do to slots and workers when it ends.
 */
#ifndef KS_CONTROL_COMMIT_ACTIONS_H
#define KS_CONTROL_COMMIT_ACTIONS_H

#include "access/xact.h"

#include "server/shmem/cleanup_job.h"

/*
 * Take an entry in shared memory for a slot about to be created, and hold it so that no worker
 * starts yet.  A rollback drops the slot.  False if no entry is free.
 */
extern bool ks_commit_actions_new_slot(const char *slot_name);

/* At commit, stop the worker, hand over the job, which may be NULL, and drop the slot. */
extern void ks_commit_actions_drop_slot(const char *slot_name, const KsCleanupJob *cleanup);

/* At commit, have the worker start afresh. */
extern void ks_commit_actions_restart(const char *slot_name);

/* Call "step" in the transaction, just before its commit or PREPARE.  "argument" must last. */
extern void ks_commit_actions_step(void (*step)(void *argument), void *argument);

typedef void (*KsRelationStep)(const List *relids);

/*
 * Likewise call "step" once, with the OIDs from all such calls for it, each once and in order. Does
 * nothing for NIL.
 */
extern void ks_commit_actions_step_for(KsRelationStep step, const List *relids);

/* Is a step of the first kind already due, with an argument of the same bytes? */
extern bool ks_commit_actions_has_step(void (*step)(void *argument), const void *argument,
									   size_t bytes);

/* Stop the workers of a database now, and start none until the transaction ends. */
extern void ks_commit_actions_vacate_database(Oid database);

/* Likewise, the workers whose slots this transaction is to drop. */
extern void ks_commit_actions_vacate_dropped(void);

/* For DROP DATABASE, once the workers are gone: leave its slots inactive until the end. */
extern void ks_commit_actions_expose_slots(Oid database);

/* Call for each event of a transaction.  Refuses to PREPARE one that has more to do than steps. */
extern void ks_commit_actions_on_transaction(XactEvent event);

/* A SubXactCallback: a subtransaction's actions pass to its parent, or are rolled back with it. */
extern void ks_commit_actions_on_subtransaction(SubXactEvent event, SubTransactionId id,
												SubTransactionId parent, void *arg);

#endif
