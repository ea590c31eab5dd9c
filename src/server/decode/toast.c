/*
 * toast.c
 *		Reads a TOAST table as it is now, on behalf of a change from the past.
 *
 * The slot does not hold back vacuum, so the value may be gone, and its OID may since have been
 * given to another.  That can only have happened after the change committed, so chunks that were
 * written by a transaction that had ended by then are the value itself.
 *
 * The relation cache shows the files that the table had at the time.  They are read only under a
 * lock, and only if they are still the table's: the pages of a dropped file must not come back
 * into shared buffers.  No lock is kept or queued for, so we take part in no deadlock.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "server/compat.h"
#include "server/decode/commits.h"
#include "server/decode/present.h"
#include "server/decode/toast.h"

#define LOCK_RETRY_US 5000

/* The columns of every TOAST table. */
#define CHUNK_ID 1
#define CHUNK_SEQ 2
#define CHUNK_DATA 3

/* Append a chunk to the *length bytes that "value" has so far.  False if it does not belong. */
static bool
append_chunk(struct varlena *value, size_t *length, int32 number, HeapTuple tuple,
			 TupleDesc attributes)
{
	bool isnull;
	int32 sequence = DatumGetInt32(heap_getattr(tuple, CHUNK_SEQ, attributes, &isnull));
	Pointer chunk = DatumGetPointer(heap_getattr(tuple, CHUNK_DATA, attributes, &isnull));

	if (isnull || sequence != number || VARATT_IS_EXTERNAL(chunk) || VARATT_IS_COMPRESSED(chunk) ||
		VARSIZE_ANY_EXHDR(chunk) > VARSIZE(value) - VARHDRSZ - *length)
		return false;
	memcpy(VARDATA(value) + *length, VARDATA_ANY(chunk), VARSIZE_ANY_EXHDR(chunk));
	*length += VARSIZE_ANY_EXHDR(chunk);
	return true;
}

static KsToastResult
read_chunks(Relation table, Relation index, Oid value_id, struct varlena *value)
{
	KsToastResult result = KS_TOAST_FOUND;
	size_t length = 0;
	int32 number = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, CHUNK_ID, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value_id));
	scan = systable_beginscan_ordered(table, index, SnapshotAny, 1, &key);
	while (result == KS_TOAST_FOUND &&
		   (tuple = systable_getnext_ordered(scan, ForwardScanDirection)) != NULL)
	{
		if (!ks_commits_has_ended(HeapTupleHeaderGetRawXmin(tuple->t_data)))
			result = KS_TOAST_UNKNOWN;
		else if (!append_chunk(value, &length, number++, tuple, RelationGetDescr(table)))
			result = KS_TOAST_REPLACED;
	}
	systable_endscan_ordered(scan);
	return result == KS_TOAST_FOUND && length != VARSIZE(value) - VARHDRSZ ? KS_TOAST_REPLACED
																		   : result;
}

static void
lock_both(Oid table, Oid index, void (*attend)(void))
{
	for (;;)
	{
		if (ConditionalLockRelationOid(table, AccessShareLock))
		{
			if (ConditionalLockRelationOid(index, AccessShareLock))
				return;
			UnlockRelationOid(table, AccessShareLock);
		}
		attend();
		pg_usleep(LOCK_RETRY_US);
	}
}

static Oid
valid_index_of(Relation table)
{
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		if (get_index_isvalid(lfirst_oid(cell)))
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

static KsToastResult
read_value(Relation table, Oid value_id, struct varlena *value, void (*attend)(void))
{
	Oid index_id = valid_index_of(table);
	KsToastResult result = KS_TOAST_UNKNOWN;
	Relation index;

	if (!OidIsValid(index_id))
		return result;
	lock_both(RelationGetRelid(table), index_id, attend);
	index = index_open(index_id, NoLock);
	if (ks_present_has_same_file(RelationGetRelid(table)) && ks_present_has_same_file(index_id))
		result = read_chunks(table, index, value_id, value);
	index_close(index, AccessShareLock);
	UnlockRelationOid(RelationGetRelid(table), AccessShareLock);
	return result;
}

KsToastResult
ks_toast_recover(Datum *value, void (*attend)(void))
{
	struct varatt_external pointer;
	struct varlena *copy;
	KsToastResult result;
	Relation table;
	size_t bytes;

	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(*value));
	table = RelationIdGetRelation(pointer.va_toastrelid);
	if (!RelationIsValid(table))
		return KS_TOAST_UNKNOWN;

	bytes = VARHDRSZ + VARATT_EXTERNAL_GET_EXTSIZE(pointer);
	copy = palloc(bytes);
	if (VARATT_EXTERNAL_IS_COMPRESSED(pointer))
		SET_VARSIZE_COMPRESSED(copy, bytes);
	else
		SET_VARSIZE(copy, bytes);

	result = read_value(table, pointer.va_valueid, copy, attend);
	RelationClose(table);
	if (result == KS_TOAST_FOUND)
		*value = PointerGetDatum(copy);
	return result;
}
