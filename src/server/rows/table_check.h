/*
 * table_check.h
 *		Decides whether a sink can send a table.
 *
 * The checks take no lock, and see the catalogs as the caller does.  Unless the caller has used
 * ks_table_lock(), their answer may be out of date, and a table that has vanished passes.  The
 * options of a table that is in a sink already must be resolved; see column_names.h.  "owner" is
 * always the sink's.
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

/*
 * Can its rows be made into messages: has it the columns and the key that the options need, and no
 * type that is nested too deeply?
 */
extern KsError *ks_table_check_rows(const KsTableDef *table, Oid owner);

/* Check the storage of the table and of each partition, and that their keys are not deferrable. */
extern KsError *ks_table_check_partitions(Oid relid, const KsTableOptions *options);

/*
 * The reasons to refuse these options for the table, as a list of KsError.  That it has no key is
 * none, since it can wait for one.  Nor is any other fault of the table itself, unless the user
 * "is_named" it and did not just name its schema.
 */
extern List *ks_table_check_options(Oid relid, Oid owner, const KsTableOptions *options,
									bool is_named);

/* The first reason to refuse the table for a sink of "owner" that has "relids"; NULL if none. */
extern KsError *ks_table_check(Oid relid, Oid owner, const KsTableOptions *options,
							   const List *relids, bool is_named);

#endif
