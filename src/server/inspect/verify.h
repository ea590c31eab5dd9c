/*
 * verify.h
 *		Compares keyed topics with their tables, and repairs them.
 */
#ifndef KS_INSPECT_VERIFY_H
#define KS_INSPECT_VERIFY_H

#include "nodes/pg_list.h"

#include "server/repair/comparison.h"

typedef struct KsVerified
{
	Oid relid;
	uint64 counts[KS_ORPHANED + 1]; /* of keys, by KsDifference */
} KsVerified;

/*
 * Compare one of the sink's tables, or with InvalidOid each that has a keyed envelope, and return a
 * list of KsVerified.  With "repairs", the differences are mended once the transaction has
 * committed.  Checks the current user's privileges.
 */
extern List *ks_verify(const char *name, Oid wanted, bool repairs);

#endif
