/*
 * table_join.h
 *		Decides where in the WAL a table joins or leaves a sink, and plans its scans.
 *
 * All takes effect when the caller's transaction commits.  The caller holds a lock on the sink's
 * definition, and has checked privileges.
 */
#ifndef KS_TABLES_TABLE_JOIN_H
#define KS_TABLES_TABLE_JOIN_H

#include "server/catalog/definition.h"

/*
 * Have a table that has just been stored wait outside the sink, until the next function is called
 * for it.  Its turns are noted in *table too.
 */
extern void ks_table_join_postpone(const KsSinkDef *sink, KsTableDef *table);

/*
 * Begin to send a table's changes, and with "sends_rows" its existing rows.  The caller has locked
 * out its writers.  "has_written" says whether the transaction had written anything before that.
 */
extern void ks_table_join_begin(const KsTableDef *stored, bool sends_rows, bool has_written);

/*
 * Plan a scan of a partition or child table that has just come under the table with rows.  The
 * caller has locked out its writers.  False if it needs no scan of its own, since the table or the
 * sink has yet to start.
 */
extern bool ks_table_join_add_leaf(const KsTableDef *table, Oid leaf);

/*
 * Changes from here on are not the sink's, nor any since the table joined if that was in this
 * transaction.  The worker drops its scans.  The caller has locked out the table's writers, unless
 * the sink's owner no longer owns it.
 */
extern void ks_table_join_end(const KsTableDef *stored);

/*
 * Plan a scan of each table that the sink was loaded with.  Raises an error if it has not started.
 */
extern void ks_table_join_rescan(const KsSinkDef *sink, bool has_written);

#endif
