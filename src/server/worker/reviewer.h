/*
 * reviewer.h
 *		Finds the sinks whose workers are to review their slots.
 */
#ifndef KS_WORKER_REVIEWER_H
#define KS_WORKER_REVIEWER_H

/*
 * For the launcher, without the lock: for each slot that fills the disk or is lost, set
 * "must_review" and stop its worker, or start a reviewer.  Returns "wait_ms", or less if it must be
 * called again sooner.
 */
extern long ks_reviewer_tend(long wait_ms);

#endif
