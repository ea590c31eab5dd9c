/*
 * epoch_queue.h
 *		The epochs that are under way, and what the worker does when Kafka confirms one.
 */
#ifndef KS_WORKER_EPOCH_QUEUE_H
#define KS_WORKER_EPOCH_QUEUE_H

#include "nodes/pg_list.h"

#include "common/ipc/protocol.h"
#include "server/shmem/status.h"

#define KS_MAX_UNCONFIRMED_EPOCHS 64

typedef struct KsEpoch
{
	/*
	 * Until the epoch is confirmed, "records" counts the changes shipped in it.  "end_lsn" is how
	 * far the slot may move once it is.
	 */
	KsEpochReport report;

	KsPosition position;		   /* after its last change */
	TimestampTz first_shipped_at;  /* when its interval began to run; 0 if it has not */
	TimestampTz first_commit_time; /* of its changes; 0 if it has none from the stream */
} KsEpoch;

/* A confirmed epoch's file of dead letters, which have yet to be moved into their table. */
typedef struct KsDeadLetterFile
{
	uint64 epoch;

	/* Where the state and the slot may go after that.  Later epochs with no file advance these. */
	KsPosition position;
	XLogRecPtr end_lsn;
} KsDeadLetterFile;

typedef struct KsEpochQueue
{
	/* The epoch that batches go to.  Its position is the shipped one; its number is 0 at first. */
	KsEpoch open;
	KsPosition last_ended; /* where the open one began */

	/* A ring of those that have ended, from "nconfirmed" up to "nended". */
	KsEpoch unconfirmed[KS_MAX_UNCONFIRMED_EPOCHS];
	uint64 nended;
	uint64 nconfirmed;

	List *dead_letter_files; /* of KsDeadLetterFile, oldest first */
} KsEpochQueue;

extern KsEpochQueue ks_epochs;

/* Has an epoch ended that Kafka has yet to confirm? */
static inline bool
ks_epoch_queue_is_waiting(void)
{
	return ks_epochs.nconfirmed != ks_epochs.nended;
}

/* Are the state and the slot held back, for dead letters that are not in their table yet? */
static inline bool
ks_epoch_queue_has_dead_letters(void)
{
	return ks_epochs.dead_letter_files != NIL;
}

/*
 * If epoch numbers are running short, set more aside in the state.  True if the caller must then
 * save that.  The first call also numbers the open epoch.
 */
extern bool ks_epoch_queue_reserve_numbers(void);

/*
 * End the attempt if the numbers are nearly used up.  That happens only within one long source
 * transaction, where no more can be set aside; the next attempt does that.
 */
extern void ks_epoch_queue_check_numbers(void);

/* The writer has been told to end the open epoch: queue that, and open the next. */
extern void ks_epoch_queue_push(KsEpochReason reason);

/*
 * Act on the writer's EPOCH_DONE: move the confirmed position and the slot, and report the epoch.
 * This may come at any time, also while a source transaction is being decoded.
 */
extern void ks_epoch_queue_confirm(const KsEpochDone *done, bool writer_has_problem,
								   TimestampTz now);

/* Act on the writer's FLUSH_DONE, likewise. */
extern void ks_epoch_queue_confirm_flush(const KsEpochDone *done, bool writer_has_problem,
										 TimestampTz now);

/*
 * Answer the flush that the writer has confirmed, unless there is still something to store.  The
 * caller of flush() may look at the views next.
 */
extern void ks_epoch_queue_answer_flush(TimestampTz now);

/* Bring what ks_worker.status says of epochs and positions up to date. */
extern void ks_epoch_queue_update_status(void);

/* Note in the history that an epoch has ended after this change, within its source transaction. */
extern void ks_epoch_queue_note_split(KsChangeId change_id);

/* The age of the oldest epoch that has ended or has changes, and is not confirmed; else 0. */
extern long ks_epoch_queue_oldest_age_ms(void);

/*
 * On leaving: report all that is still unconfirmed as rolled back, and give back the unused
 * numbers.  Returns whether any changes were in that.
 */
extern bool ks_epoch_queue_abandon(void);

#endif
