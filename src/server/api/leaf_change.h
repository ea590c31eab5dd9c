/*
 * leaf_change.h
 *		Follows a partition or an heir that comes under one of a sink's tables, or goes, with rows.
 *
 * Rows that come are sent, as a snapshot's are.  Rows that go make no events, so a keyed topic then
 * needs repair.  A leaf with no pages has no rows, so making tomorrow's partition changes nothing.
 */
#ifndef KS_LEAF_CHANGE_H
#define KS_LEAF_CHANGE_H

#include "nodes/pg_list.h"

#include "server/catalog/definition.h"

/* Watch for leaves that are dropped. */
extern void ks_leaf_change_install(void);

/* At ddl_command_end, after tables have left sinks for the statement and before any join. */
extern void ks_leaf_change_follow(const Node *statement);

/* "table" has just joined the sink, which was loaded with its line before that. */
extern void ks_leaf_change_follow_new_table(const KsSinkDef *sink, const KsTableDef *table);

/* The partition that an ALTER TABLE detaches; else InvalidOid. */
extern Oid ks_leaf_change_detached(const Node *statement);

#endif
