/*
 * scan.h
 *		Sends the rows that tables already hold, a slice at a time.
 */
#ifndef KS_SCAN_H
#define KS_SCAN_H

#include "server/catalog/definition.h"
#include "server/catalog/state.h"
#include "server/decode/feed.h"
#include "server/decode/snapshot.h"

/*
 * Take the snapshot at which a sink starts, and with "scan_tables" store a scan for each table
 * or partition that wants one and has pages.  The caller has acquired the ready slot.
 */
extern KsSavedSnapshot *ks_scan_plan_start(const KsSinkDef *sink, bool scan_tables);

/* Lock a table and its partitions, and list their OIDs.  NIL if it is gone. */
extern List *ks_scan_lock_leaves(Oid relid);

typedef struct KsScanner
{
	KsFeed *feed;
	const KsState *state;
	List *pending; /* of KsScanDef, in order, in a context that lasts */
} KsScanner;

/*
 * Go on from feed->position, in a transaction and with an empty batch, until the deadline or
 * until *rows_allowed, which is counted down, is spent.  The batch may be left unshipped.
 * False if the scan has to wait, for a lock or a standby.
 */
extern bool ks_scan_slice(KsScanner *scanner, TimestampTz deadline, int64 *rows_allowed);

#endif
