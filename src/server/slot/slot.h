/*
 * slot.h
 *		A sink's replication slot.
 *
 * A slot is "ready" once it has a point to decode from.  Finding that point means waiting for all
 * transactions that have written, so such a transaction cannot do it.  It leaves a slot that is
 * not ready and holds nothing back, and the worker completes that.
 */
#ifndef KS_SLOT_SLOT_H
#define KS_SLOT_SLOT_H

#include "server/slot/slot_info.h"
#include "server/slot/slot_record.h"

/* Create a slot in this database.  It is released again, also after an error. */
extern void ks_slot_create(const char *name, bool make_ready);

/* Drop a slot of ours in this database, if there is one.  Nobody else may be using it. */
extern void ks_slot_drop(const char *name);

/* Likewise a slot that exists, whoever's it is. */
extern void ks_slot_drop_any(const char *name);

/*
 * For the launcher: make a slot that stands at this place, or move the one of that name there.  It
 * is physical if the place has no database.
 */
extern void ks_slot_install(const KsSlotPlace *place);

/* Acquire a slot, even one that is invalidated.  ks_custody_release() gives it back. */
extern void ks_slot_acquire(const char *name);

/*
 * For the output plugin's start: was ks_slot_admit_decoding() called for this slot?  The answer is
 * yes only once.  So nobody can create a slot with our plugin, or read from one, through SQL or a
 * replication connection.
 */
extern bool ks_slot_take_admission(const char *name);

/* The rest work on the slot that this process has acquired. */

/* Let the output plugin start on it, for the next decoding context that this process creates. */
extern void ks_slot_admit_decoding(void);

/*
 * Find its point to decode from, and save it.  Waits for every open transaction that has written.
 */
extern void ks_slot_make_ready(void);

/*
 * Give up the changes that committed before "lsn".  Never moves back, and may not be durable yet.
 */
extern void ks_slot_confirm(XLogRecPtr lsn);

/* Tell standbys of its position, before decoding lets go of rows on the strength of that. */
extern void ks_slot_record_position(void);

/* Make its position durable.  The server by itself does that only now and then. */
extern void ks_slot_save(void);

/*
 * Make it a slot that is not ready, durably.  It lets go of all its WAL and rows, and is no longer
 * invalidated.  No decoding may be under way on it.
 */
extern void ks_slot_empty(void);

#endif
