/*
 * table_problem.h
 *		Says why one of a sink's tables is stopped, while the sink's other tables go on.
 *
 * Workers and backends work it out alike from the system catalogs, so the answer is right for a
 * sink that has no worker too.  Only a mark is stored, which spares a look at every table.
 */
#ifndef KS_DECODE_TABLE_PROBLEM_H
#define KS_DECODE_TABLE_PROBLEM_H

#include "catalog/pg_class.h"

#include "server/base/server_error.h"
#include "server/catalog/definition.h"

/* Has the role the privileges of the table's owner, with no row-level security that applies? */
extern bool ks_table_problem_may_read(Oid role, const FormData_pg_class *table);

/*
 * Why the sink cannot send this table, with the fix as its hint.  NULL if it can, or if the table
 * is gone.  The sink need not have been loaded with the table.
 */
extern KsError *ks_table_problem_find(const KsSinkDef *sink, Oid relid);

/* The same for a stored definition, except that one which merely has not joined yet has none. */
extern KsError *ks_table_problem_of(const KsSinkDef *sink, const KsTableDef *table);

/* Likewise, whatever the sink's owner may read. */
extern KsError *ks_table_problem_of_definition(const KsSinkDef *sink, const KsTableDef *table);

/* The OIDs of all the sink's stopped tables, in order, whichever tables it was loaded with. */
extern List *ks_table_problem_stopped(const KsSinkDef *sink);

/* Warn that the current command leaves out this table, if it is stopped. */
extern void ks_table_problem_warn(const KsSinkDef *sink, Oid relid);

/*
 * The KsTableDefs that a command on all the loaded tables is to work on: those that are neither
 * dropped nor stopped.  If that would leave none, the stopped ones stay in, for the command to
 * refuse.  With "warns", there is a warning for each stopped one that is left out.
 */
extern List *ks_table_problem_leave_out(const KsSinkDef *sink, bool warns);

#endif
