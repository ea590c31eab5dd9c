/*
 * schema_ddl.h
 *		Has the sources of sinks follow the names of schemas.
 */
#ifndef KS_DDL_SCHEMA_DDL_H
#define KS_DDL_SCHEMA_DDL_H

#include "nodes/nodes.h"

/*
 * At the end of any statement, before looking for sinks: if it has created or renamed a schema,
 * wait for the transactions that are giving a sink a pattern that could match it.
 */
extern void ks_schema_ddl_await_sinks(const Node *statement);

/* After a schema was renamed.  This adds no tables. */
extern void ks_schema_ddl_follow_rename(const char *from, const char *to);

/* After schemas may have been created or dropped. */
extern void ks_schema_ddl_follow_names(void);

#endif
