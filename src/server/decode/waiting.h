/*
 * waiting.h
 *		Keeps the changes of a stopped table until it is mended, and then sends them.
 *
 * A mirror needs none of this, since a repair makes it right.  Nor is anything kept of a table that
 * the sink's owner may not read.  worker/catch_up.h decides when the changes are sent.
 */
#ifndef KS_DECODE_WAITING_H
#define KS_DECODE_WAITING_H

#include "replication/reorderbuffer.h"

#include "common/ipc/dead_letter.h"
#include "server/catalog/state.h"
#include "server/decode/feed.h"
#include "server/rows/row.h"

/* Has the table anything that waits, whether or not that is stored yet? */
static inline bool
ks_waiting_has(const KsFeed *feed, Oid relid)
{
	return unlikely(feed->waiting != NIL) && list_member_oid(feed->waiting, relid);
}

/* Note that it has. */
extern void ks_waiting_begin(KsFeed *feed, Oid relid);

/*
 * Is the change in hand to wait?  "table" is its definition, and "can_send" says whether it could
 * be sent by that.  If so, it still waits behind the table's earlier changes.
 */
extern bool ks_waiting_applies(const KsFeed *feed, const KsTableDef *table, bool can_send);

/* While decoding: keep the change in hand, which is new and of a leaf of "table". */
extern void ks_waiting_keep_change(KsFeed *feed, const KsTableDef *table, Relation leaf,
								   ReorderBufferChange *change, KsOperation operation);

/* In a transaction: store that this scan is to start again.  Its operation is KS_OP_READ. */
extern void ks_waiting_keep_scan(KsFeed *feed, const KsState *state, const KsScanDef *scan);

/* The leaf that a waiting change or scan is of; InvalidOid if that is unknown. */
extern Oid ks_waiting_leaf(const KsDeadLetter *waiting);

/* In a transaction: make a waiting change an open dead letter, without its hidden columns. */
extern void ks_waiting_set_aside(const KsDeadLetter *waiting, const char *reason);

/* A change that has waited, as the table's present shape takes it. */
typedef struct KsWaitedChange
{
	KsColumnMap *map;  /* its "row" is that of an insert or an update */
	KsRow *old;		   /* NULL if the WAL had none */
	List *lost_fields; /* as from ks_toast_complete_row() */
	XLogRecPtr lsn;
} KsWaitedChange;

/*
 * In an ordinary transaction, as the sink's owner: read a waiting change of this table, which can
 * be sent, and give feed->txn the id, time and origin of the transaction that made it.  Returns why
 * this change cannot be sent, or else NULL.
 */
extern const char *ks_waiting_read(KsFeed *feed, Relation table, const KsDeadLetter *waiting,
								   KsWaitedChange *change);

#endif
