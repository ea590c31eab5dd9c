/*
 * lent_identity.h
 *		Sets a leaf's replica identity to FULL, remembers its own, and gives that back.
 *
 * This writes pg_class itself.  ALTER TABLE would lock out readers, would need the current user to
 * own the leaf, and is refused while the leaf has pending triggers.  It would also forget which
 * index the leaf had chosen, which may be its key.
 *
 * Before the update from version 0.1.0 nothing is remembered, and so nothing is given back.
 */
#ifndef KS_CATALOG_LENT_IDENTITY_H
#define KS_CATALOG_LENT_IDENTITY_H

#include "nodes/pg_list.h"

typedef struct KsLentIdentity
{
	Oid leaf;
	char own;
	bool is_announced; /* false within the transaction that has set it */
} KsLentIdentity;

/* Give the leaf REPLICA IDENTITY FULL.  The caller has locked out its writers. */
extern void ks_lent_identity_lend(Oid leaf);

/* Keep others from giving these leaves their own identity back, until this transaction ends. */
extern void ks_lent_identity_keep(const List *leaves);

/*
 * Lock and list the KsLentIdentity of those of these leaves that have one, or with NIL of all.
 * Those that another transaction keeps are passed over.
 */
extern List *ks_lent_identity_take(const List *leaves);

/* Store that users have been told of it. */
extern void ks_lent_identity_set_announced(Oid leaf);

/* Restore the leaf's own identity.  The caller has a lock that keeps out other DDL. */
extern void ks_lent_identity_give_back(const KsLentIdentity *lent);

/* The leaf is gone, or its owner has chosen its identity anew. */
extern void ks_lent_identity_forget(Oid leaf);

/*
 * May a sink of this role change the leaf?  A partition is part of its table.  But a child table
 * is a table in its own right, which that role or the current user must own.
 */
extern bool ks_lent_identity_is_allowed(Oid leaf, Oid owner);

/* The OIDs of all leaves that have been lent it. */
extern List *ks_lent_identity_leaves(void);

/* The name of a publication that would refuse the leaf's updates if its identity were FULL. */
extern const char *ks_lent_identity_obstacle(Oid leaf);

#endif
