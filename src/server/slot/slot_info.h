/*
 * slot_info.h
 *		Describes replication slots without acquiring them.
 */
#ifndef KS_SLOT_SLOT_INFO_H
#define KS_SLOT_SLOT_INFO_H

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"

#define KS_PLUGIN_NAME "kafka_sink"

typedef struct KsSlotInfo
{
	NameData name;
	Oid database;
	bool is_ours;	/* has our output plugin, which nothing else can create a slot with */
	bool is_synced; /* it is, or was, kept in step by sync_replication_slots */
	bool is_active;
	bool invalidated;
	TransactionId xmin;
	TransactionId catalog_xmin;
	XLogRecPtr restart_lsn;
	XLogRecPtr confirmed_lsn; /* invalid until the slot is ready */
} KsSlotInfo;

/*
 * Describe the slot of this name, ours or not.  False if there is none.  Just after a promotion,
 * this and the next function wait until the server has its slots.
 */
extern bool ks_slot_inspect(const char *name, KsSlotInfo *info);

/* Every slot in the cluster, ours or not: a list of KsSlotInfo. */
extern List *ks_slot_list(void);

#endif
