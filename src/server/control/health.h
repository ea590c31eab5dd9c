/*
 * health.h
 *		Says how a sink is doing, from its catalog rows, its slot and its worker's reports.
 *
 * Works for any sink, whether or not it has a worker or the library is preloaded.
 */
#ifndef KS_CONTROL_HEALTH_H
#define KS_CONTROL_HEALTH_H

#include "common/base/buffer.h"
#include "server/catalog/repair.h"
#include "server/shmem/sinks.h"

typedef struct KsHealth
{
	KsSinkState state;
	TimestampTz since;	 /* 0 if unknown */
	const char *problem; /* NULL if there is none */
	const char *hint;
	bool needs_action; /* then there is a problem, and a hint */
	int64 lag_us;
	int64 lag_bytes; /* this and the next are -1 without a slot */
	int64 retained_wal_bytes;
	int64 slot_lost_in_us; /* -1 if it is not heading that way */
	int64 lock_wait_us;	   /* 0 if its worker waits for no lock */
	int64 vacuum_held_us;  /* 0 if it does not hold back vacuum */
	KsStatus status;	   /* all zero if no worker has run since the server started */
	KsRepairStatus repair; /* likewise */
} KsHealth;

/* Fill in *health.  Its texts point into itself, or into the current memory context. */
extern void ks_health_assess(const KsSinkDef *sink, KsHealth *health);

/* The same without the searches for stopped tables and dead letters, which can take long. */
extern void ks_health_assess_sink(const KsSinkDef *sink, KsHealth *health);

/* Has the launcher had no process for the repair, for longer than a parallel query explains? */
extern bool ks_health_repair_lacks_worker(const KsRepairStatus *status);

/* Is there a reason why this automatic repair cannot run?  If so, sets both texts. */
extern bool ks_health_repair_problem(const KsRepair *repair, const KsRepairStatus *status,
									 const char **problem, const char **hint);

/* What the view "tables" shows as the state of this repair; NULL if none is needed. */
extern const char *ks_health_repair_state(const KsRepair *repair, const KsRepairStatus *status);

/* The latest figures of a running writer, for ks_get_topic_figures().  Empty if there are none. */
extern KsBytes ks_health_topics(const KsSinkDef *sink);

/* Copy the latest epochs, oldest first, into an array of KS_EPOCH_HISTORY.  Returns how many. */
extern int ks_health_epochs(const KsSinkDef *sink, KsEpochReport *epochs);

#endif
