/*
 * commits.h
 *		Remembers which transactions had ended, and how far OIDs had come, where the stream is.
 */
#ifndef KS_COMMITS_H
#define KS_COMMITS_H

#include "access/xact.h"
#include "access/xlogreader.h"

/* Reading is about to begin, and every transaction before "horizon" ended before anything new. */
extern void ks_commits_start(TransactionId horizon);

/* Show it each record before that is decoded.  True for a commit, which *commit then describes. */
extern bool ks_commits_watch(XLogReaderState *reader, TransactionId *xid,
							 xl_xact_parsed_commit *commit);

/* Had this transaction ended by the last record shown?  False if that is not known. */
extern bool ks_commits_has_ended(TransactionId xid);

/*
 * Has the OID counter passed this OID since the last record shown, so that it may have been given
 * out again?  The WAL has the counter only in steps of 8192, so it tells nothing of the step that
 * the counter was in.
 */
extern bool ks_commits_oid_has_come_round(Oid oid);

#endif
