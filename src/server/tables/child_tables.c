/*
 * child_tables.c
 *		Names the child tables that a sink cannot read.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "server/catalog/inheritance.h"
#include "server/catalog/table.h"
#include "server/rows/table_check.h"
#include "server/tables/child_tables.h"
#include "server/tables/replica_identity.h"

KsError *
ks_child_tables_check_readable(const KsTableDef *table, Oid child)
{
	const KsError *cause = ks_table_check_storage(child);

	if (cause == NULL || get_rel_persistence(child) == RELPERSISTENCE_TEMP)
		return NULL;
	return ks_error_make(ERRCODE_WARNING, ks_table_name(child),
						 psprintf("the rows of %s, which inherits from %s, are not sent",
								  ks_table_name(child), ks_table_name(table->relid)),
						 ks_error_detail(cause),
						 get_rel_relkind(child) == RELKIND_RELATION ? ks_error_hint(cause) : NULL);
}

void
ks_child_tables_prepare(const KsSinkDef *sink, const KsTableDef *table)
{
	ListCell *cell;

	foreach(cell, ks_inheritance_children(table, AccessShareLock))
		ks_error_raise(ks_child_tables_check_readable(table, lfirst_oid(cell)));
	ks_replica_identity_provide(sink, table);
}

List *
ks_child_tables_check(const KsTableDef *table)
{
	List *errors = NIL;
	ListCell *cell;

	foreach(cell, ks_inheritance_children(table, NoLock))
		errors = ks_error_collect(errors, ks_child_tables_check_readable(table, lfirst_oid(cell)));
	return errors;
}
