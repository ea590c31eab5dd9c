/*
 * key_check.h
 *		Decides whether a table has a key that a keyed envelope can follow.
 *
 * Like the checks of table_check.h these take no lock.  All pass if the envelope is not keyed.
 */
#ifndef KS_ROWS_KEY_CHECK_H
#define KS_ROWS_KEY_CHECK_H

#include "server/base/server_error.h"
#include "server/catalog/definition.h"

/* Check the table and all its partitions.  The columns that the options name must exist. */
extern KsError *ks_key_check(Oid relid, const KsTableOptions *options);

/*
 * Check the table, and of its partitions only those that are among "leaves".  The key need not be
 * unique here, since a migration does without the index while it replaces it.
 */
extern KsError *ks_key_check_after_ddl(Oid relid, const KsTableOptions *options,
									   const List *leaves);

/* Check the replica identity of a child table, which does not inherit its parent's. */
extern KsError *ks_key_check_child(const KsTableDef *table, Oid child);

/* The current names of the columns of the table's default key: a list of String. */
extern List *ks_key_check_default_names(Oid relid);

#endif
