/*
 * progress_check.h
 *		Says who wrote a sink's last progress record, and what follows from that.
 */
#ifndef KS_SLOT_PROGRESS_CHECK_H
#define KS_SLOT_PROGRESS_CHECK_H

#include "common/ipc/protocol.h"
#include "server/catalog/state.h"

/* A former primary may seem to write for this long after a promotion, and still be a former one. */
#define KS_PRIMARY_OVERLAP_MS 10000

typedef enum KsProgressVerdict
{
	KS_PROGRESS_NONE,			/* there is no record, or it cannot be read */
	KS_PROGRESS_OURS,			/* this server wrote it, on its current timeline */
	KS_PROGRESS_FORMER_PRIMARY, /* from an earlier timeline, and we have all that was sent */
	KS_PROGRESS_FORK,			/* the same or a twin's, and we lack some of that */
	KS_PROGRESS_COPY,			/* the same sink wrote it, in another copy of the database */
	KS_PROGRESS_OTHER_SINK,		/* it has another identity, such as ours before a resync() */
} KsProgressVerdict;

typedef struct KsProgress
{
	KsProgressVerdict verdict;
	KsProgressRecord record; /* all zeros unless it has the sink's identity */
	const char *superseded;	 /* why the sink must give way to its writer; NULL if it need not */
	int64 written_ms;		 /* the record's timestamp in Kafka */

	/* For a record from an earlier timeline. */
	XLogRecPtr switch_lsn; /* where we left that; invalid if it is no ancestor of ours */
	bool is_news;		   /* we lack its token, or WAL that it depends on */
	bool is_late;		   /* it is news, and dates from after the promotion */
} KsProgress;

/*
 * Judge the answer to READ_PROGRESS.  "slot_lsn" is where the sink's slot stands.  Unless
 * "is_last", there may be later records, so a token from one of our earlier attempts passes too.
 * Reads no catalog.  Not on a standby.
 */
extern KsProgress ks_progress_check_judge(const KsState *state, const KsProgressReply *reply,
										  XLogRecPtr slot_lsn, bool is_last);

/* Is this reason to give way that of KS_PROGRESS_OTHER_SINK? */
extern bool ks_progress_check_blames_rival(const KsState *state, const char *superseded);

/* Turn the verdict on a record from an earlier timeline into COPY: its writer is still at work. */
extern void ks_progress_check_blame_live_primary(KsProgress *progress);

/* Has a worker that ran on this database already gone on from a record with this token? */
extern bool ks_progress_check_has_succeeded(const KsState *state, uint64 token);

/* What an at-least-once sink cannot detect for lack of progress records, and then this cause. */
extern char *ks_progress_check_describe_lack(const char *cause);

#endif
