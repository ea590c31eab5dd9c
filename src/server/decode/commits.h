/*
 * commits.h
 *		Remembers which transactions committed before the point that the stream has reached.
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

#endif
