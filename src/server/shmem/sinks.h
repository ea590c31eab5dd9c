/*
 * sinks.h
 *		The table of sinks in shared memory, where backends, the launcher and the workers meet.
 *
 * There is an entry for each of our replication slots.  Nothing here has to survive a crash: the
 * launcher makes the entries again from the slots.
 *
 * "The lock" is ks_shmem->lock, which covers all entries.  Unless its comment says otherwise, a
 * field is written with the lock held exclusively, and read with it held in either mode.  Whoever
 * has the lock may go on to take ReplicationSlotControlLock, but not the other way round.
 */
#ifndef KS_SHMEM_SINKS_H
#define KS_SHMEM_SINKS_H

#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/dsm_impl.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#include "common/options/topic_name.h"
#include "server/shmem/repair_status.h"
#include "server/shmem/status.h"

#define KS_EPOCH_HISTORY 256

/*
 * Asks the writer to remember the keys that it sends to a topic, for a repair.  It goes with a
 * flush.  Only one worker ever takes it, since a later one would have missed keys.
 */
typedef struct KsWatchRequest
{
	uint64 number; /* 0 if there is none */
	char topic[KS_MAX_TOPIC_BYTES + 1];
} KsWatchRequest;

typedef struct KsEntry
{
	/*
	 * A backend that has changed the sink advances this, under the lock.  The worker polls it with
	 * no lock, and leaves when it differs from what it was at its start.
	 */
	pg_atomic_uint32 generation;

	/*
	 * Every backend whose commit may concern the sink writes these three, so they take no lock.
	 *
	 * The worker sets "sleeping" when it wants to be woken at the next such commit, and whoever
	 * wakes it clears it.  "wanted_lsn" is the end of the latest, which the worker may have to
	 * flush itself; it only grows.  "unread_since" is the time of the first since the worker caught
	 * up, at which the worker zeroes it.  A race there only blurs the lag that is shown.
	 */
	pg_atomic_uint32 sleeping;
	pg_atomic_uint64 wanted_lsn;
	pg_atomic_uint64 unread_since;

	/* Backends count their flushes here, under the lock.  The worker polls it without. */
	pg_atomic_uint64 flushes_requested;

	/*
	 * Set by whoever takes the entry, which zeroes all that follows: the backend that creates the
	 * slot, or the launcher.  Either frees it once it has no worker, no holds and no slot.
	 *
	 * A committing backend reads "database" and "latch" with no lock.  A stale value costs at worst
	 * a needless wake-up, or a missed one that the worker's timer makes up for.
	 */
	Oid database; /* invalid if the entry is free */
	NameData slot_name;

	/* Set by the worker when it starts, and cleared when it exits. */
	Latch *latch;

	/*
	 * Written by backends.  While any holds the entry, it is not freed and no worker starts.
	 * "dropped" tells the worker that it has nothing to wait for or to save.  That is never unset,
	 * so the worker reads it with no lock.
	 */
	int holds;
	bool dropped;

	/*
	 * When to start a worker, written by the launcher and by a worker that exits.  If "generation"
	 * has moved on from the one that was last started, the other two do not count.
	 */
	uint32 started_generation;
	bool parked; /* the sink is paused or has failed, so start none */
	TimestampTz start_at;

	/*
	 * The launcher sets "must_review" to have a worker decide on the slot, even if the sink is not
	 * to run.  Each worker reads it with no lock as it starts, clears it, and says from when on to
	 * ask again.  See worker/reviewer.c for the others.
	 */
	bool must_review;
	TimestampTz review_at;
	TimestampTz needs_review_since; /* 0 unless the slot fills the disk or is lost */
	TimestampTz reviewer_at;
	int reviewer_pid;

	/* What one worker leaves for the next.  No other process uses these, so they need no lock. */
	int failures;			   /* attempts in a row, for the back-off */
	int timeouts;			   /* Kafka transactions in a row that lasted too long */
	int unexplained_fences;	   /* attempts in a row that were fenced with no timeout */
	bool has_heard_kafka;	   /* after going on without it; the next worker is to wait for it */
	XLogRecPtr checkpoint_lsn; /* the end of the last checkpoint record that ended an epoch */

	/*
	 * No worker has sent a later commit.  It begins as the end of the WAL when the entry is taken,
	 * and each worker that may have sent anything moves it there again as it exits.
	 */
	XLogRecPtr sent_limit;

	/* Written by a backend that asks for a flush.  The worker clears the watch as it takes it. */
	XLogRecPtr flush_lsn; /* what the requested flushes must cover */
	KsWatchRequest watch;

	/* The worker's answer: "flushes_requested" as it was, and the epoch that covered those. */
	uint64 flushes_done;
	uint64 flushed_epoch;

	/*
	 * The worker overwrites all of this with its own copy.  While there is none, the launcher and
	 * backends may set the state.  A backend that waits for the worker to exit polls "worker_pid"
	 * with no lock.
	 */
	KsStatus status;

	/* A backend that waits for the repair worker to exit polls its "pid" with no lock. */
	KsRepairStatus repair;

	/* Written by the worker: how many epochs were ever reported, and a ring of the latest. */
	uint64 nepochs;
	KsEpochReport epochs[KS_EPOCH_HISTORY];
} KsEntry;

typedef enum KsStartKind
{
	KS_START_PRIMARY,
	KS_START_STANDBY,
	KS_START_RESTORE, /* of a backup, or of a standby with a recovery target */
} KsStartKind;

/* How the server was started.  Recovery may be over before the launcher could find that out. */
typedef struct KsServerStart
{
	KsStartKind kind;
	XLogRecPtr redo_lsn; /* of the checkpoint in the control file */
	TimeLineID timeline; /* likewise */
} KsServerStart;

#define KS_MANY_DDL_COMMITS 32

typedef struct KsShmem
{
	LWLock *lock;

	KsServerStart start; /* never changes */

	/* On a standby, which report the primary was last sent; see standby/reporter.c.  No lock. */
	pg_atomic_uint32 reported_digest;

	/* Set by the launcher when it starts, with no lock.  To set a stale latch does no harm. */
	Latch *launcher_latch;

	/* A worker broadcasts this when it has answered a flush, and a repair worker when it exits. */
	ConditionVariable flush_done;

	/* No entry from here on has ever been taken.  It only grows, so it may be read with no lock. */
	int entries_used;

	/*
	 * Transactions that have changed a sink and begun to commit, but have yet to advance its
	 * generation.  Workers read no further in the WAL while there is one.  Takes no lock.
	 */
	pg_atomic_uint32 changes_committing;

	/*
	 * Commits with DDL on a relation; see worker/catalog_churn.c.  The one that makes it
	 * KS_MANY_DDL_COMMITS wakes the launcher, which starts the count again.  Takes no lock.
	 */
	pg_atomic_uint32 ddl_commits;

	/* Backends and workers push, and the launcher takes all; see cleanup_job.c.  0 if empty. */
	dsm_handle newest_cleanup_job;

	KsEntry entries[FLEXIBLE_ARRAY_MEMBER]; /* kafka_sink.max_sinks of them */
} KsShmem;

/* NULL unless the library was preloaded. */
extern KsShmem *ks_shmem;

/* Ask for all our shared memory.  Only while the library is being preloaded. */
extern void ks_sinks_install(void);

/* Have the launcher look at the slots and entries now.  Takes no lock. */
extern void ks_sinks_wake_launcher(void);

/* Wake the workers of all databases, for a checkpoint.  Takes no lock. */
extern void ks_sinks_wake_workers(void);

/*
 * Tell the workers that it may concern of this backend's commit, which ends here.  Takes no lock,
 * and makes no system call while they are busy.
 */
extern void ks_sinks_note_commit(XLogRecPtr end_lsn);

/* Count that commit in ddl_commits too. */
extern void ks_sinks_note_ddl_commit(void);

/* Have the entry's worker read the WAL up to here, without waking it.  Takes no lock. */
static inline void
ks_sinks_want_lsn(KsEntry *entry, XLogRecPtr lsn)
{
	uint64 noted_lsn = pg_atomic_read_u64(&entry->wanted_lsn);

	while (noted_lsn < lsn && !pg_atomic_compare_exchange_u64(&entry->wanted_lsn, &noted_lsn, lsn))
		continue;
}

/* The number by which base/interest.h knows the entry's sink. */
static inline int
ks_sinks_number(const KsEntry *entry)
{
	return (int) (entry - ks_shmem->entries);
}

/* The entry of this slot, or NULL.  The caller holds the lock. */
extern KsEntry *ks_sinks_find(const char *slot_name);

/* Take an entry for a slot that has none; NULL if none is free.  Needs the lock exclusively. */
extern KsEntry *ks_sinks_add(const char *slot_name, Oid database);

/* Has the entry a worker, a repair worker or a reviewer?  May be stale without the lock. */
static inline bool
ks_sinks_has_process(const volatile KsEntry *entry)
{
	return entry->status.worker_pid != 0 || entry->repair.pid != 0 || entry->reviewer_pid != 0;
}

/* Ask the entry's repair worker, if it has one, to exit.  The caller holds the lock. */
extern void ks_sinks_stop_repair(KsEntry *entry);

/* The same for all its processes.  The sink's own worker drains first. */
extern void ks_sinks_stop_worker(KsEntry *entry);

/*
 * Have a repair worker look at the causes of this slot's sink, after any that is at work.  Returns
 * the number of this request, or 0 if the slot has no entry.  Takes the lock.
 */
extern uint64 ks_sinks_request_repair(const char *slot_name);

/* After DDL: do so before long if a stopped table awaits its repair.  Takes the lock. */
extern void ks_sinks_reconsider_stopped_repairs(const char *slot_name);

/* A copy of the status of the sink's repair; all zero if it has no entry.  Takes the lock. */
extern KsRepairStatus ks_sinks_repair_status(const char *slot_name);

#endif
