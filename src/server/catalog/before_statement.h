/*
 * before_statement.h
 *		At the end of a DDL statement, reads the system catalogs as they were before it.
 */
#ifndef KS_CATALOG_BEFORE_STATEMENT_H
#define KS_CATALOG_BEFORE_STATEMENT_H

#include "catalog/pg_attribute.h"

/* Make such a snapshot the active one.  The caller pops it. */
extern void ks_before_statement_push_snapshot(void);

/* A copy of the relation's column of this name, or NULL if it had none. */
extern Form_pg_attribute ks_before_statement_column(Oid relid, const char *name);

#endif
