/*
 * automatic.h
 *		The automatic repair of one table, which gives way to all else.
 */
#ifndef KS_REPAIR_AUTOMATIC_H
#define KS_REPAIR_AUTOMATIC_H

#include "server/catalog/repair.h"
#include "server/shmem/sinks.h"

typedef enum KsRepairOutcome
{
	KS_REPAIR_SETTLED,	 /* its causes are gone, or are not for the sink to deal with */
	KS_REPAIR_POSTPONED, /* the table is locked, or something overtook the repair: try again soon */
	KS_REPAIR_STOPPED,	 /* the table is, so try again after DDL */
} KsRepairOutcome;

/* Begin a transaction with a snapshot, and stay in the current memory context. */
extern void ks_automatic_begin(void);

/* Commit it, likewise. */
extern void ks_automatic_commit(void);

/*
 * Compare the table with its topic, send what differs, and forget the causes.  Call this with the
 * sink's repair lock, outside a transaction, and after a flush that followed the causes.  Deleting
 * the current memory context frees all that it has used, after an error too.
 */
extern KsRepairOutcome ks_automatic_repair(KsEntry *entry, const KsRepair *repair);

#endif
