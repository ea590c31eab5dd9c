/*
 * repair.h
 *		Records that a keyed topic may differ from its table, because rows changed with no message.
 */
#ifndef KS_CATALOG_REPAIR_H
#define KS_CATALOG_REPAIR_H

#include "utils/uuid.h"

typedef struct KsRepair
{
	Oid relid;
	const char *cause;
	int64 tables; /* that need repair, with this one */
} KsRepair;

/*
 * Record a cause, and add it to the history, in the caller's transaction.  Never waits for another
 * one.  "cause" completes the words "needs repair, because".
 */
extern void ks_repair_note(const pg_uuid_t *sink_id, Oid relid, const char *cause);

/*
 * The same where no change was missed, but the table's messages have another form from now on.  So
 * the cause counts only if the topic is a mirror, which need not be known yet.
 */
extern void ks_repair_note_for_mirror(const pg_uuid_t *sink_id, Oid relid, const char *cause);

/* The table that has needed repair longest.  False if none does. */
extern bool ks_repair_find(const pg_uuid_t *sink_id, KsRepair *repair);

/* The causes that have committed so far.  Take them before mending the topic. */
extern Datum ks_repair_causes(const pg_uuid_t *sink_id, Oid relid);

/* Forget those causes once the topic has been mended.  Any that arose meanwhile stay. */
extern void ks_repair_forget(Datum causes);

#endif
