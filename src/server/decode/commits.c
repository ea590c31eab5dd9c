/*
 * commits.c
 *		A window of bits, one for each recent transaction id.
 *
 * The server knows whether a transaction has committed, but not whether it had at some point in
 * the WAL.  We know that of the ids before a horizon, which follows the records of running
 * transactions, and of those after it whose commit we have read.  Ids beyond the window stay
 * unknown, which takes a transaction that outlasts millions of others.
 */
#include "postgres.h"

#include "access/transam.h"
#include "storage/standbydefs.h"

#include "server/decode/commits.h"

#define WINDOW_XIDS ((uint32) 1 << 22)

#define BYTE_OF(xid) committed[(xid) % WINDOW_XIDS / BITS_PER_BYTE]
#define BIT_OF(xid) (1 << (xid) % BITS_PER_BYTE)

static TransactionId horizon;
static uint8 committed[WINDOW_XIDS / BITS_PER_BYTE];

void
ks_commits_start(TransactionId first_horizon)
{
	horizon = first_horizon;
	memset(committed, 0, sizeof(committed));
}

static void
note_commit(TransactionId xid)
{
	if (xid - horizon < WINDOW_XIDS)
		BYTE_OF(xid) |= BIT_OF(xid);
}

static void
advance_horizon(TransactionId oldest_running)
{
	if (!TransactionIdPrecedes(horizon, oldest_running))
		return;
	if (oldest_running - horizon >= WINDOW_XIDS)
		ks_commits_start(oldest_running);
	for (; horizon != oldest_running; horizon++)
		BYTE_OF(horizon) &= ~BIT_OF(horizon);
}

bool
ks_commits_watch(XLogReaderState *reader, TransactionId *xid, xl_xact_parsed_commit *commit)
{
	uint8 info = XLogRecGetInfo(reader);
	void *data = XLogRecGetData(reader);

	if (XLogRecGetRmid(reader) == RM_STANDBY_ID && (info & ~XLR_INFO_MASK) == XLOG_RUNNING_XACTS)
		advance_horizon(((xl_running_xacts *) data)->oldestRunningXid);
	if (XLogRecGetRmid(reader) != RM_XACT_ID ||
		((info & XLOG_XACT_OPMASK) != XLOG_XACT_COMMIT &&
		 (info & XLOG_XACT_OPMASK) != XLOG_XACT_COMMIT_PREPARED))
		return false;

	ParseCommitRecord(info, data, commit);
	*xid =
		TransactionIdIsValid(commit->twophase_xid) ? commit->twophase_xid : XLogRecGetXid(reader);
	note_commit(*xid);
	for (int i = 0; i < commit->nsubxacts; i++)
		note_commit(commit->subxacts[i]);
	return true;
}

bool
ks_commits_has_ended(TransactionId xid)
{
	if (xid - horizon < WINDOW_XIDS && (BYTE_OF(xid) & BIT_OF(xid)))
		return true;

	/* A frozen tuple's id may be so old that it seems to lie in the future. */
	return !TransactionIdIsNormal(xid) || xid - horizon >= ReadNextTransactionId() - horizon;
}
