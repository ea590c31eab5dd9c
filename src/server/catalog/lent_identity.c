/*
 * lent_identity.c
 *		Writes pg_class.relreplident, and the stored relation lent_identity.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "server/base/compat.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/lent_identity.h"
#include "server/catalog/probe.h"
#include "server/catalog/store.h"
#include "server/catalog/table.h"

#define OF_LEAF(leaf) KS_ROWS("lent_identity", "leaf = $1", ks_oid_param(leaf))

/* Returns the identity that the leaf had. */
static char
set_identity(Oid leaf, char identity)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = ks_class_copy_locked(leaf);
	ItemPointerData address;
	char before;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", leaf);
	before = ((Form_pg_class) GETSTRUCT(tuple))->relreplident;
	((Form_pg_class) GETSTRUCT(tuple))->relreplident = identity;
	address = tuple->t_self;
	CatalogTupleUpdate(catalog, &address, tuple);
	ks_class_unlock(catalog, &address);
	table_close(catalog, RowExclusiveLock);
	InvokeObjectPostAlterHookArg(RelationRelationId, leaf, 0, InvalidOid, true);
	CommandCounterIncrement();
	return before;
}

void
ks_lent_identity_lend(Oid leaf)
{
	char own = set_identity(leaf, REPLICA_IDENTITY_FULL);

	if (ks_catalog_has_old_storage())
		return;
	ks_lent_identity_forget(leaf);
	ks_store_insert("lent_identity",
					KS_SET({"leaf", ks_oid_param(leaf)},
						   {"own", ks_param(CHAROID, CharGetDatum(own))},
						   {"is_announced", ks_bool_param(false)}),
					0);
}

void
ks_lent_identity_keep(const List *leaves)
{
	if (ks_catalog_has_old_storage())
		return;
	(void) ks_store_lock(KS_ROWS("lent_identity", "leaf = ANY ($1)", ks_oids_param(OIDOID, leaves)),
						 LockTupleKeyShare, NULL);

	/* We may have waited for one who has given an identity back. */
	AcceptInvalidationMessages();
}

List *
ks_lent_identity_take(const List *leaves)
{
	KsCatalog catalog;
	KsParam locked;
	List *taken = NIL;
	uint64 rows;

	if (ks_catalog_has_old_storage() ||
		(leaves != NIL && !ks_probe_oids("lent_identity", "leaf", leaves)) ||
		ks_store_lock(KS_UNLOCKED_ROWS("lent_identity", leaves != NIL ? "leaf = ANY ($1)" : "true",
									   ks_oids_param(OIDOID, leaves)),
					  LockTupleExclusive, &locked) == 0)
		return NIL;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run("SELECT * FROM kafka_sink_internal.lent_identity"
						  " WHERE ctid = ANY ($1) ORDER BY leaf",
						  KS_PARAMS(locked));
	for (uint64 row = 0; row < rows; row++)
	{
		KsLentIdentity *lent = palloc(sizeof(KsLentIdentity));

		*lent = (KsLentIdentity){DatumGetObjectId(ks_catalog_datum(row, "leaf")),
								 DatumGetChar(ks_catalog_datum(row, "own")),
								 DatumGetBool(ks_catalog_datum(row, "is_announced"))};
		taken = lappend(taken, lent);
	}
	ks_catalog_close(&catalog);
	return taken;
}

void
ks_lent_identity_set_announced(Oid leaf)
{
	ks_store_update(OF_LEAF(leaf), KS_SET({"is_announced", ks_bool_param(true)}));
}

void
ks_lent_identity_give_back(const KsLentIdentity *lent)
{
	(void) set_identity(lent->leaf, lent->own);
	ks_lent_identity_forget(lent->leaf);
}

void
ks_lent_identity_forget(Oid leaf)
{
	if (!ks_catalog_has_old_storage())
		ks_store_delete(OF_LEAF(leaf));
}

bool
ks_lent_identity_is_allowed(Oid leaf, Oid owner)
{
	return get_rel_relispartition(leaf) || ks_table_is_owned_by(leaf, owner) ||
		   ks_table_is_owned_by(leaf, GetUserId());
}

List *
ks_lent_identity_leaves(void)
{
	return ks_catalog_oids("SELECT leaf AS oid FROM kafka_sink_internal.lent_identity ORDER BY 1",
						   NULL);
}

/* The server wants a publication to send the whole identity, and no column list covers FULL. */
const char *
ks_lent_identity_obstacle(Oid leaf)
{
	const char *name = NULL;
	KsCatalog catalog;

	ks_catalog_open(&catalog);
	if (ks_catalog_run(
			"SELECT pubname::text FROM pg_publication p"
			"  LEFT JOIN pg_publication_rel ON prpubid = p.oid AND prrelid = ANY ($1)"
			" WHERE (pubupdate OR pubdelete) AND (prattrs IS NOT NULL"
			"    OR EXISTS (SELECT FROM pg_attribute a WHERE attrelid = $2 AND NOT attisdropped"
			"                AND " KS_IS_UNPUBLISHED_GENERATED ")"
			"   AND (puballtables OR prrelid IS NOT NULL"
			"    OR EXISTS (SELECT FROM pg_publication_namespace, pg_class c"
			"                WHERE pnpubid = p.oid AND pnnspid = relnamespace AND c.oid = ANY ($1))))"
			" ORDER BY 1",
			KS_PARAMS(ks_oids_param(OIDOID, ks_inheritance_line(leaf)), ks_oid_param(leaf))) > 0)
		name = ks_catalog_text(0, "pubname");
	ks_catalog_close(&catalog);
	return name;
}
