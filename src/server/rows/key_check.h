/*
 * key_check.h
 *		Decides whether a table has a key that a keyed envelope can follow.
 *
 * Like the checks of table_check.h these take no lock, and see the catalogs as the caller does.
 * Options must be resolved; see column_names.h.
 */
#ifndef KS_ROWS_KEY_CHECK_H
#define KS_ROWS_KEY_CHECK_H

#include "server/base/server_error.h"
#include "server/catalog/definition.h"

/* Has it a key, if its envelope or its topic needs one? */
extern KsError *ks_key_check_exists(const KsTableDef *table);

/* Does the key change one row at a time in "leaf", which is the table or a partition of it? */
extern KsError *ks_key_check_immediate(Oid relid, const KsTableOptions *options, Oid leaf);

/* Does an index keep the key unique, if the envelope needs that? */
extern KsError *ks_key_check_unique(Oid relid, const KsTableOptions *options);

/* Is no column of the key excluded? */
extern KsError *ks_key_check_not_excluded(Oid relid, const KsTableOptions *options);

/* Would this replica identity of one of the table's leaves hold all that is needed of old rows? */
extern KsError *ks_key_check_identity(const KsTableDef *table, Oid leaf, char identity);

/*
 * Would it also say in which Kafka partition an old row is?  A table is sent even without that, as
 * in version 0.1.0, but a delete is then a bad record, and a row that moves leaves its key behind.
 */
extern KsError *ks_key_check_partition_column(const KsTableDef *table, Oid leaf, char identity);

/* The names of the columns in the key of the table's messages: a list of String. */
extern List *ks_key_check_names(Oid relid, const KsTableOptions *options);

/* The current names of the columns of the table's default key: a list of String. */
extern List *ks_key_check_default_names(Oid relid);

#endif
