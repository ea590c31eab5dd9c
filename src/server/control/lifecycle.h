/*
 * lifecycle.h
 *		What SQL functions may ask of the processes that run sinks.
 *
 * Requests take effect when the caller's transaction commits, and a rollback, of
 * a subtransaction too, leaves nothing behind.  None of these checks privileges.
 */
#ifndef KS_CONTROL_LIFECYCLE_H
#define KS_CONTROL_LIFECYCLE_H

#include "server/catalog/definition.h"

/* A slot made for a sink that this transaction is about to create or resync. */
typedef struct KsNewSlot KsNewSlot;

/* Was the library preloaded?  If not, no sink can be started. */
extern bool ks_lifecycle_is_available(void);

/*
 * Make the slot for a sink, as the first step of starting it.  Call this before the transaction
 * writes, if possible.  In that case it waits for all transactions that have written, so hold no
 * lock on a user's table.
 *
 * Raises an error with a hint when there is no free slot, worker or room for another sink.
 */
extern KsNewSlot *ks_lifecycle_make_slot(void);

/*
 * Likewise make the slot of a suspended sink again, under the name that it had.  The transaction
 * must not have written.
 */
extern void ks_lifecycle_remake_slot(const char *name);

/*
 * Would ks_lifecycle_make_slot() give a slot that sends every later change?  If not, the slot
 * starts after the commit, and only a scan can bridge the gap.
 */
extern bool ks_lifecycle_can_start_now(void);

/*
 * The second step, once the definition is stored: give the sink a new identity and that slot, and
 * plan the scan of each table whose "snapshot" is "initial", unless "snapshot" here is false.  A
 * slot that the sink had before is dropped at commit.
 */
extern void ks_lifecycle_start(const KsSinkDef *sink, KsNewSlot *slot, bool snapshot);

/*
 * The sink's options or "paused" changed: have its worker drain and start afresh.  With
 * "clear_failure", a failed sink is tried again.
 */
extern void ks_lifecycle_restart(const KsSinkDef *sink, bool clear_failure);

/* The sink, as it was loaded, has a new owner: note that, and restart it as above. */
extern void ks_lifecycle_follow_owner(const KsSinkDef *sink, bool clear_failure);

/*
 * Call before deleting the definition.  At commit, stops the worker, drops the slot and tries
 * to delete a generated progress topic, unless the sink is a copy of another database's.
 */
extern void ks_lifecycle_drop(const KsSinkDef *sink);

/* The sink's options for a CONFIGURE message, generated ids included. */
extern KsOptionList ks_lifecycle_writer_options(const KsSinkDef *sink);

/* How many more sinks there is room for, by each limit. */
typedef struct KsCapacity
{
	int free_sinks;
	int free_slots;
	int free_workers;
} KsCapacity;

/* An estimate: nothing is reserved.  Works whether or not the library was preloaded. */
extern KsCapacity ks_lifecycle_capacity(void);

#endif
