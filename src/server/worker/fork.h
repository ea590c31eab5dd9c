/*
 * fork.h
 *		What a worker does when it follows a former primary, which may have sent more than we have.
 */
#ifndef KS_WORKER_FORK_H
#define KS_WORKER_FORK_H

#include "server/slot/progress_check.h"

/* Did a server on an earlier timeline write the record? */
static inline bool
ks_fork_follows_promotion(const KsProgress *progress)
{
	return progress->verdict == KS_PROGRESS_FORMER_PRIMARY || progress->verdict == KS_PROGRESS_FORK;
}

/*
 * For a verdict of FORK: store "next", the state with a token that succeeds the record's.  Unless a
 * repair can mend all that the sink sends, fail it in the same transaction, until it is resumed.
 */
extern void ks_fork_announce(const KsProgress *progress, const KsState *next);

/*
 * Go on from a fork: have the mirrors repaired, and cut the record back to what both Kafka and this
 * database have.  May be repeated after a crash, with the same result.
 */
extern void ks_fork_accept(KsProgress *progress);

/* For a sink that was promoted, and has no records to say whether that was a fork. */
extern void ks_fork_suspect(void);

#endif
