/*
 * worker.h
 *		The state of a sink's worker, and what all the files that make it up need.
 *
 * A worker's life is one attempt: start, recover the position, run, and leave.  Every way of
 * leaving is an error that ks_worker_main() catches.  So there is one path for a stop, a change of
 * options and any failure, and the launcher starts the next attempt with nothing left over.
 */
#ifndef KS_WORKER_WORKER_H
#define KS_WORKER_WORKER_H

#include <signal.h>

#include "server/catalog/definition.h"
#include "server/catalog/state.h"
#include "server/decode/feed.h"
#include "server/shmem/sinks.h"

/* Why an attempt ends. */
typedef enum KsOutcome
{
	KS_OUTCOME_UNKNOWN, /* an error that ks_worker_leave() did not raise */
	KS_OUTCOME_STOP,	/* asked to stop, or to start afresh */
	KS_OUTCOME_PARK,	/* the sink is paused or has failed before, so it needs no worker */
	KS_OUTCOME_ORPHAN,	/* the slot has no sink */
	KS_OUTCOME_WRITER,	/* see writer_error */
	KS_OUTCOME_RETRY,	/* a problem that may heal by itself */
	KS_OUTCOME_FAIL,	/* a problem that needs a person */
} KsOutcome;

typedef struct KsWorker
{
	KsEntry *entry; /* in shared memory */
	const char *slot_name;
	uint32 generation; /* of the entry, before the definition was read */
	TimestampTz started_at;

	KsSinkDef *sink;   /* as it was at the start; table_reload.c has later tables */
	KsState *state;	   /* its position is what Kafka has confirmed */
	bool exactly_once; /* by the sink's options; the state says how it ran last */
	KsFeed feed;
	uint32 scans_end;	/* a position with this scan number is past all scans */
	bool has_recovered; /* has it found where to go on from, and so may write to Kafka? */
	bool has_delivered; /* has Kafka confirmed any record in this attempt? */

	KsStatus status; /* copied to the entry by ks_status_report_publish() */

	/* Shared with the signal handler. */
	volatile sig_atomic_t stop_signaled;
	volatile sig_atomic_t cancelable; /* set once an error would be caught */
	volatile sig_atomic_t leaving;	  /* set once the error has been caught */

	KsOutcome outcome;
	bool has_stored_failure; /* together with its cause; a person may have resumed the sink since */
	KsError writer_error;
} KsWorker;

extern KsWorker ks_worker;

/*
 * End this attempt, by raising an error.  The texts are for a RETRY or a FAIL, and "hint" may be
 * NULL.  If the worker is leaving already, the first outcome stands.
 */
extern void ks_worker_leave(KsOutcome outcome, const char *problem, const char *hint)
	__attribute__((noreturn));

/* Leave if the sink was changed or the worker told to stop; apply a new configuration. */
extern void ks_worker_check_interrupts(void);

/*
 * Begin an ordinary transaction, with a current snapshot, in which the worker may write.  Not while
 * a source transaction is being decoded, when it sees the catalogs as of that transaction.
 */
extern void ks_worker_begin(void);

/* Commit that transaction, and switch to TopMemoryContext. */
extern void ks_worker_commit(void);

/*
 * Likewise, but first store this state, which then becomes the worker's.  Leaves if the sink has
 * been dropped or resynchronized.
 */
extern void ks_worker_commit_state(const KsState *next);

/* In such a transaction: fail the sink unless its owner may still use its server or address. */
extern void ks_worker_check_connection(void);

/*
 * Store the state and all deferred writes, in a transaction of their own.  The commit is flushed,
 * but no standby is waited for.  Leaves if the sink has been dropped or resynchronized.
 */
extern void ks_worker_save_state(void);

/*
 * In a transaction: store that the sink has failed.  For a failure whose cause will not be found
 * again, so that resume_sink() accepts it.  The caller commits, and then leaves with FAIL.
 */
extern void ks_worker_store_failure(const char *problem, const char *hint);

#endif
