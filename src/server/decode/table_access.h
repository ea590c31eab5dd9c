/*
 * table_access.h
 *		Says which of a worker's tables are stopped.
 *
 * A table is stopped for all its changes if the sink's owner could not read it when that was last
 * checked.  It is stopped for one change if it then lacked a key, or a column that its options
 * need.  The tables are those of table_cache.h, which alone adds and removes them.
 */
#ifndef KS_DECODE_TABLE_ACCESS_H
#define KS_DECODE_TABLE_ACCESS_H

#include "access/xact.h"

#include "server/catalog/definition.h"
#include "server/decode/feed.h"

/* One of the sink's tables.  Only table_access.c writes it. */
typedef struct KsTableAccess
{
	Oid relid; /* hash key */
	const KsTableDef *definition;

	/* As of the last check of privileges. */
	Oid checked_owner;
	bool checked_row_security;
	bool is_stopped;

	/*
	 * Has a gap been noted since it stopped?  Once is enough, since only a table that can be sent
	 * can be repaired.  So this is cleared at every commit after which that may be so.
	 */
	bool has_gap;
} KsTableAccess;

/* Borrows both arguments for good. */
extern void ks_table_access_start(const KsSinkDef *sink, KsFeed *feed);

/*
 * In a transaction: add a table or replace its definition, which is borrowed, and check it.  The
 * result is kept up to date until the table is removed.
 */
extern const KsTableAccess *ks_table_access_put(const KsTableDef *definition);

/* Forget a table. */
extern void ks_table_access_remove(Oid relid);

/*
 * In a transaction: stop the tables that the sink's owner may not read, and let the others go on.
 */
extern void ks_table_access_check_all(void);

/* The same for at least this table, if the sink has it.  Call this before reading its rows. */
extern void ks_table_access_check(Oid relid);

/*
 * Outside a transaction, before the commit record at "lsn" is decoded: check the tables if it may
 * have changed their owners, their row-level security or any role.
 */
extern void ks_table_access_before_commit(TransactionId xid, XLogRecPtr lsn,
										  const xl_xact_parsed_commit *commit);

/* Is this one of the sink's tables, and stopped for all its changes? */
extern bool ks_table_access_is_stopped(Oid relid);

/* In a transaction: is this one of the sink's tables, and not stopped in either way right now? */
extern bool ks_table_access_can_send(Oid relid);

/*
 * In a transaction: fail the sink if it has tables, and all are stopped.  It then keeps its WAL and
 * loses nothing, where to go on would gain nothing.
 */
extern void ks_table_access_fail_if_all_stopped(void);

/*
 * Note a gap, as in gap.h, for a change of this stopped table that is not sent.  If all tables are
 * stopped, end the worker instead.
 */
extern void ks_table_access_pass_over(Oid relid);

#endif
