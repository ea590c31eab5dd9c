/*
 * child_tables.h
 *		Prepares the tables that inherit from a sink's table to be sent with it.
 *
 * A child table has neither its parent's primary key nor its replica identity, and may be stored in
 * a way that we cannot read.  Neither makes its creation fail.
 */
#ifndef KS_TABLES_CHILD_TABLES_H
#define KS_TABLES_CHILD_TABLES_H

#include "server/base/server_error.h"
#include "server/catalog/definition.h"

/*
 * A warning if the child's rows cannot be sent.  A temporary child gets none, since other sessions
 * do not see its rows in the parent either.
 */
extern KsError *ks_child_tables_check_readable(const KsTableDef *table, Oid child);

/*
 * For a table that starts or has new options: give those warnings, and give the table and its
 * leaves the replica identity that they need.  The caller has used ks_table_lock() or more.
 */
extern void ks_child_tables_prepare(const KsSinkDef *sink, const KsTableDef *table);

/* What is wrong with the table's children, as a list of KsError.  Takes no lock. */
extern List *ks_child_tables_check(const KsTableDef *table);

#endif
