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

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"

#define KS_PLUGIN_NAME "kafka_sink"

typedef struct KsSlotInfo
{
	NameData name;
	Oid database;
	bool is_ours; /* has our output plugin, which nothing else can create a slot with */
	bool invalidated;
	TransactionId xmin;
	XLogRecPtr restart_lsn;
	XLogRecPtr confirmed_lsn; /* invalid until the slot is ready */
} KsSlotInfo;

/* Describe the slot of this name, ours or not, without acquiring it.  False if there is none. */
extern bool ks_slot_inspect(const char *name, KsSlotInfo *info);

/* Every slot in the cluster, ours or not: a list of KsSlotInfo. */
extern List *ks_slot_list(void);

/* Create a slot in this database.  It is released again, also after an error. */
extern void ks_slot_create(const char *name, bool make_ready);

/* Drop a slot of ours in this database, if there is one.  Nobody else may be using it. */
extern void ks_slot_drop(const char *name);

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

/* Make its position durable.  The server by itself does that only now and then. */
extern void ks_slot_save(void);

/*
 * Make it a slot that is not ready, durably.  It lets go of all its WAL and rows, and is no longer
 * invalidated.  No decoding may be under way on it.
 */
extern void ks_slot_empty(void);

#endif
