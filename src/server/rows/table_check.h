/*
 * table_check.h
 *		Decides whether a sink can send a table.
 *
 * The checks take no lock.  Unless the caller has used ks_table_lock(), their answer may be out of
 * date, and a table that has vanished passes.
 */
#ifndef KS_ROWS_TABLE_CHECK_H
#define KS_ROWS_TABLE_CHECK_H

#include "server/base/server_error.h"
#include "server/catalog/definition.h"

/* Is it a user table that "owner" owns, and of which that role may read every row? */
extern KsError *ks_table_check_access(Oid relid, Oid owner);

/* Are all the changes of this very table or partition in the WAL, in a form that we read? */
extern KsError *ks_table_check_storage(Oid relid);

/* An error if it is a partition of one of "relids", whose rows would be sent twice. */
extern KsError *ks_table_check_overlap(Oid relid, const List *relids);

/* Has it the columns that the options and the filter name, with fitting types? */
extern KsError *ks_table_check_columns(Oid relid, const KsTableOptions *options);

/*
 * All of those checks but the first, and those of its key and of its partitions' storage.  "relids"
 * are the sink's tables.  Returns a list of KsError.
 */
extern List *ks_table_check_fit(Oid relid, const KsTableOptions *options, const List *relids);

/* The same if "owner" has access to the table, and otherwise only that error. */
extern List *ks_table_check(Oid relid, Oid owner, const KsTableOptions *options,
							const List *relids);

/* Raise the first error of ks_table_check(), if there is one. */
extern void ks_table_check_require(Oid relid, Oid owner, const KsTableOptions *options,
								   const List *relids);

#endif
