/*
 * child_tables.c
 *		Gives child tables a replica identity, and names those that a sink cannot read.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/table.h"
#include "server/rows/key_check.h"
#include "server/rows/table_check.h"
#include "server/tables/child_tables.h"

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

/* A child whose rows are not sent needs none. */
static KsError *
check_identity(const KsTableDef *table, Oid child)
{
	return ks_inheritance_is_readable(child) ? ks_key_check_child(table, child) : NULL;
}

KsError *
ks_child_tables_give_identity(const KsSinkDef *sink, const KsTableDef *table, Oid child)
{
	KsError *err = check_identity(table, child);
	const char *name = ks_table_name(child);

	if (err == NULL || !ks_table_is_owned_by(child, GetUserId()))
		return err;
	ks_table_run_ddl(psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", name));
	ks_history_add(&sink->id, KS_HISTORY_DDL, "table %s was given REPLICA IDENTITY FULL", name);
	ereport(NOTICE,
			(errmsg("sink \"%s\" has given table %s REPLICA IDENTITY FULL", sink->name, name),
			 errdetail("Its rows are sent with those of %s, whose key it does not inherit.",
					   ks_table_name(table->relid))));
	return NULL;
}

void
ks_child_tables_prepare(const KsSinkDef *sink, const KsTableDef *table)
{
	ListCell *cell;

	foreach(cell, ks_inheritance_children(table, AccessShareLock))
	{
		ks_error_raise(ks_child_tables_check_readable(table, lfirst_oid(cell)));
		ks_error_raise(ks_child_tables_give_identity(sink, table, lfirst_oid(cell)));
	}
}

List *
ks_child_tables_check(const KsTableDef *table)
{
	List *errors = NIL;
	ListCell *cell;

	foreach(cell, ks_inheritance_children(table, NoLock))
	{
		errors = ks_error_collect(errors, ks_child_tables_check_readable(table, lfirst_oid(cell)));
		errors = ks_error_collect(errors, check_identity(table, lfirst_oid(cell)));
	}
	return errors;
}
