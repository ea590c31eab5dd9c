/*
 * toast.c
 *		Reads a TOAST table as it is now, on behalf of a change from the past.
 *
 * The slot does not hold back vacuum, so the value may be gone, and its OID may since have been
 * given to another.  That can only have happened after the change committed.  So chunks that were
 * written by a transaction that had ended by then are the value itself.
 *
 * VACUUM FULL and CLUSTER write all chunks anew, but keep each value's OID.  In a file that has
 * replaced the one of the change, a value with the same OID and size is therefore taken for the
 * value itself, unless the OID counter has since come round to it.
 *
 * Files are read only under a lock.  No lock is kept or queued for, so we take part in no deadlock.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "server/catalog/current_filenode.h"
#include "server/decode/after_commit.h"
#include "server/decode/commits.h"
#include "server/decode/lost_row.h"
#include "server/decode/toast.h"
#include "server/rows/value.h"
#include "server/shmem/lock_wait.h"

#define LOCK_RETRY_US 5000

/* The columns of every TOAST table. */
#define CHUNK_ID 1
#define CHUNK_SEQ 2
#define CHUNK_DATA 3

typedef enum Outcome
{
	VALUE_FOUND,
	VALUE_REPLACED, /* it is gone, so a later change of the row is in the WAL */
	VALUE_UNKNOWN,	/* it may have gone with its table or its column, or be another value */
} Outcome;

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

/* Fill "value", whose header already has its size, from an open TOAST table and its index. */
static Outcome
read_chunks(Relation table, Relation index, bool is_rewritten, Oid value_id, struct varlena *value)
{
	bool is_taken_for_copy = is_rewritten && !ks_commits_oid_has_come_round(value_id);
	Outcome result = VALUE_FOUND;
	size_t length = 0;
	int32 number = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, CHUNK_ID, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value_id));
	scan = systable_beginscan_ordered(table, index, SnapshotAny, 1, &key);
	while (result == VALUE_FOUND &&
		   (tuple = systable_getnext_ordered(scan, ForwardScanDirection)) != NULL)
	{
		if (!is_taken_for_copy && !ks_commits_has_ended(HeapTupleHeaderGetRawXmin(tuple->t_data)))
			result = VALUE_UNKNOWN;
		else if (!append_chunk(value, &length, number++, tuple, RelationGetDescr(table)))
			result = VALUE_REPLACED;
	}
	systable_endscan_ordered(scan);
	return result == VALUE_FOUND && length != VARSIZE(value) - VARHDRSZ ? VALUE_REPLACED : result;
}

/* Lock the table and the index that it has now, and return that.  If it is gone, lock nothing. */
static Oid
lock_with_index(Oid table, void (*attend)(void))
{
	for (;;)
	{
		if (ks_lock_wait_try(table))
		{
			/* REINDEX CONCURRENTLY maintains the index that it replaces until we have let go. */
			Oid index = ks_current_valid_index(table);

			if (OidIsValid(index) && ks_lock_wait_try(index))
				return index;
			UnlockRelationOid(table, AccessShareLock);
			if (!OidIsValid(index))
				return InvalidOid;
		}
		attend();
		pg_usleep(LOCK_RETRY_US);
	}
}

/* "past" is the TOAST table as it was at the change, and may have other files by now. */
static Outcome
read_value(Relation past, Oid value_id, struct varlena *value, void (*attend)(void))
{
	Oid table_id = RelationGetRelid(past);
	Oid index_id = lock_with_index(table_id, attend);
	Outcome result = VALUE_UNKNOWN;
	Form_pg_class table_form;
	Form_pg_class index_form;

	if (!OidIsValid(index_id))
		return result;
	table_form = ks_current_class(table_id);
	index_form = ks_current_class(index_id);
	if (table_form != NULL && table_form->relkind == RELKIND_TOASTVALUE && index_form != NULL)
	{
		Relation past_index = RelationIdGetRelation(linitial_oid(RelationGetIndexList(past)));
		Relation table = ks_current_open(table_form, past);
		Relation index = ks_current_open(index_form, past_index);
		bool is_rewritten = table != past;

		KS_ASSERT(CheckRelationLockedByMe(past, AccessShareLock, true));
		result = read_chunks(table, index, is_rewritten, value_id, value);
		ks_current_close(index, past_index);
		ks_current_close(table, past);
		RelationClose(past_index);

		/* TRUNCATE makes a new file too, and a rewrite leaves out dropped columns. */
		if (result == VALUE_REPLACED && is_rewritten)
			result = VALUE_UNKNOWN;
	}
	UnlockRelationOid(index_id, AccessShareLock);
	UnlockRelationOid(table_id, AccessShareLock);
	return result;
}

/* *value is a pointer to disk.  If the value is found, it becomes a copy of that. */
static pg_noinline Outcome
recover_value(Datum *value, void (*attend)(void))
{
	struct varatt_external pointer;
	struct varlena *copy;
	Outcome result;
	Relation table;
	size_t bytes;

	KS_ASSERT(HistoricSnapshotActive());
	VARATT_EXTERNAL_GET_POINTER(pointer, DatumGetPointer(*value));
	table = RelationIdGetRelation(pointer.va_toastrelid);
	if (!RelationIsValid(table))
		return VALUE_UNKNOWN;

	bytes = VARHDRSZ + VARATT_EXTERNAL_GET_EXTSIZE(pointer);
	copy = palloc(bytes);
	if (VARATT_EXTERNAL_IS_COMPRESSED(pointer))
		SET_VARSIZE_COMPRESSED(copy, bytes);
	else
		SET_VARSIZE(copy, bytes);

	result = read_value(table, pointer.va_valueid, copy, attend);
	RelationClose(table);
	if (result == VALUE_FOUND)
		*value = PointerGetDatum(copy);
	return result;
}

bool
ks_toast_recover(KsFeed *feed, Datum *value, bool *is_replaced)
{
	Outcome result = recover_value(value, feed->attend);

	*is_replaced = result == VALUE_REPLACED;
	return result == VALUE_FOUND;
}

List *
ks_toast_add_fields(List *fields, const KsShape *shape, const KsShapeColumn *column)
{
	for (uint32 field = column->first_field; field < column->end_field;
		 field += shape->tree.fields[field].span)
		fields = lappend_int(fields, (int) field);
	return fields;
}

/* One that is past the limit on a row stays a pointer, which is enough to refuse the row by. */
static bool
is_worth_recovering(const KsShape *shape, const KsShapeColumn *column, Datum value)
{
	return shape->has_virtual_columns ||
		   (column->first_field < column->end_field &&
			ks_value_detoasted_bytes(value) <= shape->table->options.row_max_bytes);
}

List *
ks_toast_complete_row(KsFeed *feed, KsColumnMap *map, KsRow *row)
{
	const KsShape *shape = map->shape;
	List *lost_columns = NIL;
	List *lost_fields = NIL;
	bool is_replaced = false;
	KsBytes copy = {0};

	for (int i = 0; i < shape->ncolumns; i++)
	{
		KsShapeColumn *column = &shape->columns[i];
		int at = map->indexes[i];
		Outcome result;

		if (!ks_toast_is_missing(column, row, at) ||
			!is_worth_recovering(shape, column, row->values[at]) ||
			(result = recover_value(&row->values[at], feed->attend)) == VALUE_FOUND)
			continue;
		row->nulls[at] = row->is_partial = true;
		lost_columns = lappend(lost_columns, column);
		is_replaced |= result == VALUE_REPLACED;
	}

	/* A virtual column may depend on any other, so it is lost too. */
	for (int i = 0; lost_columns != NIL && i < shape->ncolumns; i++)
	{
		const KsShapeColumn *column = &shape->columns[i];

		if (column->generation != NULL || list_member_ptr(lost_columns, column))
			lost_fields = ks_toast_add_fields(lost_fields, shape, column);
	}

	/*
	 * An incomplete row must not be the last message for its key.  The change that replaced the
	 * value sees to that, unless it may have come after the table left the sink.
	 */
	if (lost_fields == NIL || (is_replaced && !shape->table->dropped))
		return lost_fields;

	/* A mirror sends nothing of this update, so keep it in case the table no longer has the row. */
	if (ks_envelope_of(&shape->table->options)->mirrors_table)
		copy = ks_lost_row_copy(map, row, lost_fields);
	ks_after_commit_read_again(feed, map, row, copy);
	return lost_fields;
}
