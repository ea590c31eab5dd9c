/*
 * scan.h
 *		Sends the rows that tables already hold, a slice at a time.
 *
 * A scan reads one leaf (a table, partition or child table) under a saved snapshot.  A backend or
 * the worker plans it, which stores it.  The worker then gives it a number, and runs the scans in
 * the order of their numbers.
 */
#ifndef KS_DECODE_SCAN_H
#define KS_DECODE_SCAN_H

#include "server/catalog/definition.h"
#include "server/catalog/state.h"
#include "server/decode/feed.h"
#include "server/slot/snapshot.h"

/*
 * Take the snapshot at which a sink starts, and plan the scans that its state asks for.  The slot
 * must be ready.
 */
extern KsSavedSnapshot *ks_scan_plan_start(const KsSinkDef *sink, const KsState *state);

/*
 * Take a snapshot, and plan a scan under it for each leaf of these KsTableDefs that has pages.
 * Locks the leaves, and has the slot hold back vacuum.  "see_self" is as for ks_snapshot_take().
 */
extern KsSavedSnapshot *ks_scan_plan(const KsState *state, const List *tables, bool see_self);

/* The same for one leaf, which the caller has locked.  The scan sees all of this transaction. */
extern void ks_scan_plan_leaf(const KsState *state, const KsTableDef *table, Oid leaf);

/* Has any leaf of the table a page?  If not, no snapshot sees a row in it.  Locks the leaves. */
extern bool ks_scan_has_pages(const KsTableDef *table);

/* The same for one leaf.  False if it is gone. */
extern bool ks_scan_leaf_has_pages(Oid leaf);

/*
 * In a transaction: work out whether the scans after the state's position, which must be the stored
 * one, still need the slot to hold back vacuum.
 */
extern void ks_scan_review_hold(const KsState *state);

/* The worker's queue of scans. */
typedef struct KsScanner
{
	KsFeed *feed;
	const KsState *state;
	List *pending; /* of KsScanDef, in order; starts empty */

	/*
	 * Scans have been queued, or one has been cut short, since the worker last cleared this.  What
	 * a position means then depends on the commit that stores that.
	 */
	bool has_replanned;
} KsScanner;

/*
 * In a transaction: number the scans that have been planned, and queue them.  Earlier scans of
 * their tables with numbers below "forget_before" are deleted.
 */
extern void ks_scan_take_planned(KsScanner *scanner, uint32 forget_before);

/*
 * Go on with the first scan in the queue from feed->position, in a transaction and with an empty
 * batch.  Stops at the deadline, or when *rows_allowed, which is counted down, is spent.  The batch
 * may be left unshipped.  False if the scan has to wait, for a lock, a standby or the stream.
 */
extern bool ks_scan_slice(KsScanner *scanner, TimestampTz deadline, int64 *rows_allowed);

#endif
