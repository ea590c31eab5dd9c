/*
 * after_commit.h
 *		Work that a transaction asks for while it is decoded, and that is done right after that.
 *
 * While it decodes a transaction, the worker can read only catalogs, and can write nothing.
 */
#ifndef KS_DECODE_AFTER_COMMIT_H
#define KS_DECODE_AFTER_COMMIT_H

#include "server/decode/feed.h"
#include "server/rows/row.h"

/* Past the ordinals of a transaction's own changes, and within an event id's 48 bits. */
#define KS_FIRST_DEFERRED_ORDINAL (UINT64CONST(1) << 44)

/*
 * Send the table's row that has this one's key, as it then is.  If there is none, make a dead
 * letter of "copy", which is from ks_lost_row_copy() or empty.  A change may make one call of this
 * function or of the next.
 */
extern void ks_after_commit_read_again(const KsFeed *feed, const KsColumnMap *map, const KsRow *row,
									   KsBytes copy);

/* Send a delete of this row's key, unless a row that passes the filter then has it. */
extern void ks_after_commit_delete_if_absent(const KsFeed *feed, const KsColumnMap *map,
											 const KsRow *row, const KsReplay *replay);

/* Send the rows at the addresses that a WAL request lists, if they are then still current. */
extern void ks_after_commit_read_addresses(const KsFeed *feed, const KsWalRequest *request);

/*
 * Pass a consumer's offset on to the writer, in place of any earlier one for that group and
 * partition.  "contents" is what the request was decoded from.
 */
extern void ks_after_commit_send_offset(const KsWalRequest *request, KsBytes contents);

/* Send the changes that wait for this table. */
extern void ks_after_commit_catch_up(Oid relid);

/* Record that the table's topic needs repair.  "cause" is a constant; the first one counts. */
extern void ks_after_commit_needs_repair(Oid relid, const char *cause);

/*
 * Do all that was asked for, and move the position past the transaction.  Call this after each
 * decoded transaction, outside a transaction.
 */
extern void ks_after_commit_run(KsFeed *feed);

#endif
