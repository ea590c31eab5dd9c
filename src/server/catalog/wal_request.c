/*
 * wal_request.c
 *		A request is a row that is inserted into parcel, and deleted again at once.
 *
 * A logical message would not do: anyone can write one, and pgoutput passes them on.  Our functions
 * go straight to the heap, which spares emit() the cost of a statement.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "server/base/compat.h"
#include "server/base/interest.h"
#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/emit_mark.h"
#include "server/catalog/wal_request.h"

#define TABLE_NAME "parcel"

enum
{
	ATTNUM_SINK_ID = 1,
	ATTNUM_CONTENTS,
};

/*
 * A backend keeps each pair of commands that inserted and deleted a row until its transaction ends,
 * so all requests claim the same two.  They are so late that no snapshot sees the row.
 */
#define INSERTING_COMMAND (InvalidCommandId - 2)
#define DELETING_COMMAND (InvalidCommandId - 1)

void
ks_wal_request_post(const pg_uuid_t *sink_id, const KsWalRequest *request)
{
	Relation table = table_open(ks_catalog_relid(TABLE_NAME), RowExclusiveLock);
	TM_FailureData failure;
	KsBuffer contents;
	HeapTuple tuple;

	if (ks_wal_request_is_emitted(request) && !ks_emit_mark_cover(sink_id))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the sink has just given up its replication slot"),
						errhint("Roll back, and try again once the sink has started.")));

	/* A bytea, whose length word is filled in last. */
	ks_buffer_init(&contents);
	ks_put_u32(&contents, 0);
	ks_encode_wal_request(&contents, request);
	if (contents.length > MaxAllocSize)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("message is too large")));
	SET_VARSIZE(contents.data, contents.length);
	tuple = heap_form_tuple(RelationGetDescr(table),
							(Datum[]){PointerGetDatum(sink_id), PointerGetDatum(contents.data)},
							(bool[]){false, false});
	ks_buffer_free(&contents);

	if (table->rd_tableam != GetHeapamTableAmRoutine() || !RelationNeedsWAL(table))
		elog(ERROR, "relation " TABLE_NAME " must be a logged heap");
	ks_interest_address(sink_id);
	heap_insert(table, tuple, INSERTING_COMMAND, 0, NULL);

	/* What went out of line was inserted by the current command. */
	CommandCounterIncrement();
	if (heap_delete(table, &tuple->t_self, DELETING_COMMAND, InvalidSnapshot, true, &failure,
					false) != TM_Ok)
		elog(ERROR, "could not delete from relation " TABLE_NAME);
	heap_freetuple(tuple);
	table_close(table, NoLock);
}

void
ks_wal_request_lock(void)
{
	LockRelationOid(ks_catalog_relid(TABLE_NAME), RowExclusiveLock);
}

void
ks_wal_request_lock_out(void)
{
	LockRelationOid(ks_catalog_relid(TABLE_NAME), ShareLock);
}

bool
ks_wal_request_from_tuple(const pg_uuid_t *sink_id, Relation relation, HeapTuple tuple,
						  KsWalRequest *request, KsBytes *contents)
{
	TupleDesc columns = RelationGetDescr(relation);
	bool is_null;
	Datum id;

	if (strcmp(RelationGetRelationName(relation), TABLE_NAME) != 0)
		return false;
	id = heap_getattr(tuple, ATTNUM_SINK_ID, columns, &is_null);
	if (is_null || memcmp(DatumGetUUIDP(id), sink_id, UUID_LEN) != 0)
		return false;
	*contents =
		ks_bytea_bytes(DatumGetByteaPP(heap_getattr(tuple, ATTNUM_CONTENTS, columns, &is_null)));
	if (!ks_decode_wal_request(*contents, request))
		elog(ERROR, "malformed row in relation " TABLE_NAME);
	return true;
}
