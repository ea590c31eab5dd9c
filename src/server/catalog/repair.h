/*
 * repair.h
 *		Records that a keyed topic may differ from its table, and says what is to be done about it.
 *
 * Whoever finds a cause notes it, and need do nothing else: the sink's worker sees the commit, and
 * has the repair started.
 */
#ifndef KS_CATALOG_REPAIR_H
#define KS_CATALOG_REPAIR_H

#include "server/catalog/definition.h"

/* All the causes of one table. */
typedef struct KsRepair
{
	const KsTableDef *table;
	const char *cause; /* the weightiest */
	List *ids;		   /* of int64 */

	bool is_needed;	   /* else it matters only for a mirror, and the topic is not known as one */
	bool is_mirror;	   /* the topic is known as one */
	bool is_log;	   /* a repair has found that the topic is not compacted */
	bool is_automatic; /* it is for the sink to compare the topic, and to mend it if a mirror */

	const char *problem; /* why the last automatic repair failed, or NULL */
	const char *hint;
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

/* Would the table's topic be a mirror if it were compacted? */
extern bool ks_repair_may_be_mirror(const KsTableDef *table);

/* Has the sink any cause that a repair has yet to look into?  Loads no definition. */
extern bool ks_repair_has_causes(const pg_uuid_t *sink_id);

/*
 * A KsRepair for this table, or with InvalidOid for each of the sink's tables, if it has a cause.
 * The one with the oldest cause comes first.  Take it before mending the topic.
 */
extern List *ks_repair_list(const pg_uuid_t *sink_id, Oid relid);

/*
 * Forget the causes of a list of KsRepair, once the topics have been mended.  Any that arose
 * meanwhile stay.  False if so does one that another transaction is replacing.
 */
extern bool ks_repair_forget(const List *repairs);

/* Forget all the causes of a table whose topic is to be left as it is. */
extern void ks_repair_forget_table(const pg_uuid_t *sink_id, Oid relid);

/*
 * The topic has proved not to be compacted: keep only the causes that matter even so.  False if one
 * is passed over, as above.
 */
extern bool ks_repair_set_log(const KsRepair *repair);

/* Store why the repair cannot run, or with NULL that it can.  Returns whether that is news. */
extern bool ks_repair_set_problem(const KsRepair *repair, const char *problem, const char *hint);

/*
 * Hold the lock that lets one repair of the sink run at a time, until the transaction ends.  An
 * automatic repair gives way to whoever waits for it.
 */
extern void ks_repair_lock(const pg_uuid_t *sink_id);

/* Take it until this process ends, if it is free. */
extern bool ks_repair_try_lock_for_session(const pg_uuid_t *sink_id);

/* For its holder: is another process waiting for it? */
extern bool ks_repair_lock_is_wanted(const pg_uuid_t *sink_id);

#endif
