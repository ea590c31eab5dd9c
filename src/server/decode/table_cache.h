/*
 * table_cache.h
 *		Says which of a sink's tables a relation belongs to, and how to read its tuples.
 *
 * A worker serves one sink, so there is one cache.  Where a function takes an "lsn", that is the
 * LSN of the change that is being decoded, or KS_NOW in an ordinary transaction.
 * catalog/inheritance.h says what it means for a relation to belong to a table.
 *
 * The tuples of a stopped table cannot be read, though its relations still belong to it.
 * table_access.h says when a table is stopped.
 */
#ifndef KS_DECODE_TABLE_CACHE_H
#define KS_DECODE_TABLE_CACHE_H

#include "server/base/user.h"
#include "server/decode/feed.h"
#include "server/rows/row.h"

/* Borrows both arguments for good.  The cache starts with no tables. */
extern void ks_table_cache_start(const KsSinkDef *sink, KsFeed *feed);

/*
 * Add a table or replace its definition, and check whether the sink's owner may read it.  Needs
 * a transaction and an empty batch.  Borrows the definition until it is replaced or removed, and
 * returns the one that it no longer borrows, if any.
 */
extern const KsTableDef *ks_table_cache_put(const KsTableDef *definition);

/* Forget a table that the cache has.  Needs an empty batch. */
extern void ks_table_cache_remove(Oid relid);

/* Take in the sink's latest list of excluded tables, and forget what each relation belongs to. */
extern void ks_table_cache_set_excluded(const List *excluded);

/* The table that this relation belongs to at "lsn"; NULL if the sink has none. */
extern const KsTableDef *ks_table_cache_table_of(Oid leaf, XLogRecPtr lsn);

/*
 * How to read this relation's tuples into its table's shape; NULL if it is not the sink's.  Valid
 * until the next call.  If the shape has changed, this ships the batch first.  Also NULL if the
 * table is stopped, and then the change in hand is passed over.
 */
extern KsColumnMap *ks_table_cache_map_of(Relation leaf, XLogRecPtr lsn);

/* The same, but this passes over nothing. */
extern KsColumnMap *ks_table_cache_try_map_of(Relation leaf, XLogRecPtr lsn);

/*
 * The same in an ordinary transaction, for rows that a snapshot from this LSN sees, or that
 * were written there.
 */
extern KsColumnMap *ks_table_cache_map_for_scan(Relation leaf, XLogRecPtr snapshot_lsn);

/* NULL unless this is one of the sink's tables, or one that has left and is not forgotten yet. */
extern const KsTableDef *ks_table_cache_definition(Oid relid);

/* All those definitions: a new list of KsTableDef. */
extern List *ks_table_cache_tables(void);

/* The sink as it was when the worker started.  Its list of tables is not kept up to date. */
extern const KsSinkDef *ks_table_cache_sink(void);

/*
 * Run as the sink's owner, since reading a row runs the code of its types.  The transaction must
 * abort, or the caller restore the user.
 */
extern KsSavedUser ks_table_cache_become_owner(void);

#endif
