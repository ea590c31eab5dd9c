/*
 * inheritance_ddl.h
 *		Follows DDL that makes, moves or alters partitions and child tables.  For event triggers.
 */
#ifndef KS_DDL_INHERITANCE_DDL_H
#define KS_DDL_INHERITANCE_DDL_H

#include "nodes/parsenodes.h"
#include "nodes/pg_list.h"

/*
 * If the statement has made a child table, wait for the transactions that are creating or changing
 * a sink above it.  Call it even if no sink is to be seen, since theirs is not yet.
 */
extern void ks_inheritance_ddl_await_sinks(const Node *statement);

/*
 * Follow ATTACH, DETACH, INHERIT and NO INHERIT, and a child table that has become readable.  Call
 * it after tables have left sinks because of the statement, and before any is added.
 */
extern void ks_inheritance_ddl_follow_moves(const Node *statement);

/* The partition that an ALTER TABLE detaches; else InvalidOid. */
extern Oid ks_inheritance_ddl_detached(const Node *statement);

/* Warn of child tables that the statement has made among these, and that no sink can read. */
extern void ks_inheritance_ddl_follow_children(const Node *statement, const List *relids);

/* The relation that an ALTER statement with a command of this type names; else InvalidOid. */
extern Oid ks_inheritance_ddl_target(const Node *statement, AlterTableType type);

/* Refuse to make a leaf unlogged, as the server does for a table that is published. */
extern void ks_inheritance_ddl_require_logged(const Node *statement);

#endif
