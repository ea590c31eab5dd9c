/*
 * table.h
 *		What the code that checks, adds and follows tables needs to do with any of them.
 */
#ifndef KS_CATALOG_TABLE_H
#define KS_CATALOG_TABLE_H

#include "catalog/pg_class.h"
#include "nodes/primnodes.h"
#include "storage/lockdefs.h"

#include "server/catalog/definition.h"

/* A copy of the relation's row in pg_class, or NULL if it is gone.  Takes no lock. */
extern Form_pg_class ks_table_class(Oid relid);

/* Its name, qualified and quoted for SQL; its OID if it is gone. */
extern char *ks_table_name(Oid relid);

/* Has the role the privileges of the table's owner?  False if the table is gone. */
extern bool ks_table_is_owned_by(Oid relid, Oid role);

/*
 * The definition of a table that a user has named.  Raises an error if the sink does not have it.
 */
extern KsTableDef *ks_table_of_sink(const KsSinkDef *sink, Oid relid);

/* The OIDs of the tables that a sink was loaded with, less those that are dropped or removed. */
extern List *ks_table_relids(const KsSinkDef *sink);

/*
 * Hold off the DDL that could undo a check of the table, on it and on all tables below it, until
 * the transaction ends.  DML goes on.  Lock tables before their sink, which is the order in which
 * DDL comes to them.
 */
extern void ks_table_lock(Oid relid);

/*
 * Wait for the transactions that have written to the table, or to the partitions and child tables
 * that it includes, and hold off others until this one ends.
 */
extern void ks_table_lock_writers(Oid relid, const KsTableOptions *options);

/* The same for this relation alone.  Returns the mode of the lock that does it. */
extern LOCKMODE ks_table_lock_own_writers(Oid relid);

/* Run one statement as the current user, with its privilege checks and event triggers. */
extern void ks_table_run_ddl(const char *sql);

/* The name by which a place in a sink knows the relation, in UTF-8; NULL if it is gone. */
extern char *ks_table_place_name(Oid relid);

/* The same from the names of a schema and a table, in the database's encoding. */
extern char *ks_table_place_name_of(const char *schema, const char *table);

/* The reverse. */
extern RangeVar *ks_table_place_name_parse(const char *name);

/* The relation that has this name now; InvalidOid if there is none. */
extern Oid ks_table_with_place_name(const char *name);

#endif
