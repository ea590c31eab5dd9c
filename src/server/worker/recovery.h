/*
 * recovery.h
 *		Finds out where the sink really is, before it sends anything.
 */
#ifndef KS_WORKER_RECOVERY_H
#define KS_WORKER_RECOVERY_H

/*
 * Start the writer and the first epoch, with the position to resume from in the state and the feed.
 * The worker has acquired and checked its slot.  Fails the sink if it cannot go on without a gap.
 *
 * If ks_worker.has_recovered is still false afterwards, Kafka is out of reach, and the attempt may
 * only pass over WAL that has nothing to send.
 */
extern void ks_recovery_run(void);

#endif
