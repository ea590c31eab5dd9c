/*
 * plain_transaction.c
 *		What is left of ReorderBufferProcessTXN() for one list of whole rows under one snapshot.
 *
 * Anything more is the server's: subtransactions, DDL by this transaction or during it, changes
 * that were spilled, truncations and speculative inserts.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "replication/reorderbuffer.h"
#include "replication/snapbuild.h"
#include "utils/rel.h"

#include "common/base/macros.h"
#include "server/base/compat.h"
#include "server/decode/past.h"
#include "server/decode/plain_transaction.h"

typedef struct Replay
{
	ReorderBuffer *buffer;
	ReorderBufferTXN *txn;
} Replay;

static bool
is_plain(ReorderBufferTXN *txn)
{
	dlist_iter each;

	if (txn->base_snapshot == NULL || txn->nsubtxns > 0 || rbtxn_is_serialized(txn) ||
		rbtxn_has_catalog_changes(txn))
		return false;
	dlist_foreach(each, &txn->changes)
	{
		const ReorderBufferChange *change = dlist_container(ReorderBufferChange, node, each.cur);

		if (change->action != REORDER_BUFFER_CHANGE_INSERT &&
			change->action != REORDER_BUFFER_CHANGE_UPDATE &&
			change->action != REORDER_BUFFER_CHANGE_DELETE &&
			change->action != REORDER_BUFFER_CHANGE_MESSAGE)
			return false;
	}
	return true;
}

static Relation
open_relation(const KsFileLocator *file)
{
	Oid relid = ks_file_relation(file);
	Relation relation = OidIsValid(relid) ? RelationIdGetRelation(relid) : NULL;

	if (!RelationIsValid(relation))
		elog(ERROR, "could not open the relation with filenode %u", ks_file_number(file));
	return relation;
}

static void
replay(void *argument)
{
	ReorderBuffer *buffer = ((Replay *) argument)->buffer;
	ReorderBufferTXN *txn = ((Replay *) argument)->txn;
	const KsFileLocator *file = NULL;
	Relation relation = NULL;
	bool is_decoded = false;
	dlist_iter each;

	buffer->begin(buffer, txn);
	dlist_foreach(each, &txn->changes)
	{
		ReorderBufferChange *change = dlist_container(ReorderBufferChange, node, each.cur);

		CHECK_FOR_INTERRUPTS();
		if (change->action == REORDER_BUFFER_CHANGE_MESSAGE)
		{
			buffer->message(buffer, txn, change->lsn, true, change->data.msg.prefix,
							change->data.msg.message_size, change->data.msg.message);
			continue;
		}
		if (file == NULL || memcmp(file, ks_change_file(change), sizeof(KsFileLocator)) != 0)
		{
			if (relation != NULL)
				RelationClose(relation);
			relation = open_relation(file = ks_change_file(change));
			is_decoded = ks_past_is_decoded(relation->rd_rel);
		}
		if (is_decoded)
			buffer->apply_change(buffer, txn, relation, change);
	}
	if (relation != NULL)
		RelationClose(relation);
	buffer->commit(buffer, txn, txn->final_lsn);
}

bool
ks_plain_transaction_try(LogicalDecodingContext *context, TransactionId xid,
						 const xl_xact_parsed_commit *commit)
{
	XLogReaderState *reader = context->reader;
	ReorderBuffer *buffer = context->reorder;
	ReorderBufferTXN *txn;

	if (commit->nmsgs > 0 || commit->nsubxacts > 0 || commit->dbId != MyDatabaseId ||
		SnapBuildCurrentState(context->snapshot_builder) != SNAPBUILD_CONSISTENT ||
		SnapBuildXactNeedsSkip(context->snapshot_builder, reader->ReadRecPtr))
		return false;

	/* There is no call that returns a transaction, but the last one looked up is kept. */
	ReorderBufferProcessXid(buffer, xid, reader->ReadRecPtr);
	txn = buffer->by_txn_last_txn;
	KS_ASSERT(txn != NULL && txn->xid == xid);
	if (!is_plain(txn))
		return false;

	txn->final_lsn = reader->ReadRecPtr;
	txn->end_lsn = reader->EndRecPtr;
	txn->origin_id = XLogRecGetOrigin(reader);
	txn->origin_lsn = commit->origin_lsn;
	ks_past_visit(txn->base_snapshot, replay, &(Replay){buffer, txn});
	buffer->totalTxns++;
	buffer->totalBytes += (int64) txn->total_size;
	return true;
}
