/*
 * replica_identity.h
 *		Gives leaves the replica identity that their sinks need, for as long as they need it.
 *
 * It is set at once, so that no later change in the transaction lacks its old row.  But users are
 * told only at the commit, and only if it is still needed then.
 */
#ifndef KS_TABLES_REPLICA_IDENTITY_H
#define KS_TABLES_REPLICA_IDENTITY_H

#include "server/catalog/definition.h"

/* See to all the leaves of a table that starts or has new options.  May lock out their writers. */
extern void ks_replica_identity_provide(const KsSinkDef *sink, const KsTableDef *table);

/* After DDL: see to those of these relations that are leaves of any sink's table. */
extern void ks_replica_identity_follow(const List *relids);

/* At the commit, give these relations their own identity back if no sink needs more. */
extern void ks_replica_identity_review(const List *relids);

/* The same for the table and all below it, or with InvalidOid for every relation. */
extern void ks_replica_identity_review_table(Oid relid);

#endif
