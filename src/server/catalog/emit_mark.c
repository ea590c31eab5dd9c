/*
 * emit_mark.c
 *		Reads and writes emit_mark.
 *
 * A transaction that emits holds a shared lock, and adds an open mark unless it sees one.  So a
 * steady flow of messages writes one mark in all.  Once the flow has stopped, the worker takes the
 * lock exclusively and closes the marks at the end of the WAL, before which every such transaction
 * has then committed.  It deletes them when its slot has come that far.
 *
 * A backend remembers which sinks have an open mark.  Whoever adds or closes one invalidates that,
 * and a rollback repeats the invalidation in its own backend.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/pg_lsn.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "server/catalog/emit_mark.h"
#include "server/catalog/store.h"

#define TABLE_NAME "emit_mark"

static struct
{
	bool is_registered;
	Oid relid;	  /* whose invalidation empties this */
	List *marked; /* of pg_uuid_t, in TopMemoryContext */
} cache;

static void
invalidate(Datum arg, Oid relid)
{
	if (OidIsValid(relid) && relid != cache.relid)
		return;
	list_free_deep(cache.marked);
	cache.marked = NIL;
}

static void
announce_change(void)
{
	CacheInvalidateRelcacheByRelid(ks_catalog_relid(TABLE_NAME));
	CommandCounterIncrement();
}

/* An advisory lock, which a prepared transaction keeps.  SQL's own end in 1 or 2. */
static LockAcquireResult
lock_marks(const pg_uuid_t *sink_id, LOCKMODE mode, bool dont_wait)
{
	uint32 words[2];
	LOCKTAG tag;

	memcpy(words, sink_id->data, sizeof(words));
	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, words[0], words[1], 0x4B45);
	return LockAcquire(&tag, mode, false, dont_wait);
}

static bool
is_known_as_marked(const pg_uuid_t *sink_id)
{
	ListCell *cell;

	foreach(cell, cache.marked)
	{
		if (memcmp(lfirst(cell), sink_id, UUID_LEN) == 0)
			return true;
	}
	return false;
}

static void
remember_as_marked(const pg_uuid_t *sink_id)
{
	MemoryContext caller;

	if (!cache.is_registered)
		CacheRegisterRelcacheCallback(invalidate, (Datum) 0);
	cache.is_registered = true;
	cache.relid = ks_catalog_relid(TABLE_NAME);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	cache.marked = lappend(cache.marked, memcpy(palloc(UUID_LEN), sink_id, UUID_LEN));
	MemoryContextSwitchTo(caller);
}

void
ks_emit_mark_add(const pg_uuid_t *sink_id)
{
	ks_store_insert(TABLE_NAME, KS_SET({"sink_id", ks_uuid_param(sink_id)}), 0);
	announce_change();
}

/*
 * Not by a query, which in a serializable transaction takes a predicate lock.  Of two transactions
 * that each found no mark and added one, one would then fail.
 */
static bool
has_open_mark(const pg_uuid_t *sink_id)
{
	Oid relid = ks_catalog_relid(TABLE_NAME);
	Relation marks = table_open(relid, AccessShareLock);
	AttrNumber closed_lsn = get_attnum(relid, "closed_lsn");
	bool is_open = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, get_attnum(relid, "sink_id"), BTEqualStrategyNumber, F_UUID_EQ,
				PointerGetDatum(sink_id));
	scan = systable_beginscan(marks, InvalidOid, false, SnapshotSelf, 1, &key);
	while (!is_open && HeapTupleIsValid(tuple = systable_getnext(scan)))
		is_open = heap_attisnull(tuple, closed_lsn, RelationGetDescr(marks));
	systable_endscan(scan);
	table_close(marks, AccessShareLock);
	return is_open;
}

bool
ks_emit_mark_cover(const pg_uuid_t *sink_id)
{
	if (lock_marks(sink_id, ShareLock, false) == LOCKACQUIRE_OK)
		AcceptInvalidationMessages();

	/* A sink with an open mark has not given up its slot. */
	if (is_known_as_marked(sink_id) || ks_catalog_has_old_storage())
		return true;
	if (ks_catalog_execute("SELECT FROM kafka_sink_internal.sink_state"
						   " WHERE sink_id = $1 AND start_snapshot IS NOT NULL",
						   KS_PARAMS(ks_uuid_param(sink_id))) == 0)
		return false;
	if (!has_open_mark(sink_id))
		ks_emit_mark_add(sink_id);
	remember_as_marked(sink_id);
	return true;
}

bool
ks_emit_mark_try_lock(const pg_uuid_t *sink_id)
{
	return lock_marks(sink_id, ExclusiveLock, true) != LOCKACQUIRE_NOT_AVAIL;
}

/* The furthest point at which a mark was closed, KS_EMIT_MARK_OPEN, or invalid if there is none. */
static XLogRecPtr
furthest_mark(const pg_uuid_t *sink_id)
{
	XLogRecPtr lsn = InvalidXLogRecPtr;
	KsCatalog catalog;

	ks_catalog_open(&catalog);
	if (ks_catalog_run("SELECT coalesce(closed_lsn, $2) AS lsn FROM kafka_sink_internal." TABLE_NAME
					   " WHERE sink_id = $1 ORDER BY 1 DESC LIMIT 1",
					   KS_PARAMS(ks_uuid_param(sink_id), ks_lsn_param(KS_EMIT_MARK_OPEN))) > 0)
		lsn = DatumGetLSN(ks_catalog_datum(0, "lsn"));
	ks_catalog_close(&catalog);
	return lsn;
}

bool
ks_emit_mark_is_waiting(const pg_uuid_t *sink_id, XLogRecPtr delivered_lsn)
{
	return ks_catalog_has_old_storage() || furthest_mark(sink_id) > delivered_lsn;
}

XLogRecPtr
ks_emit_mark_settle(const pg_uuid_t *sink_id, XLogRecPtr delivered_lsn)
{
	/* The update of the extension adds a mark. */
	if (ks_catalog_has_old_storage())
		return KS_EMIT_MARK_OPEN;
	ks_store_delete(KS_UNLOCKED_ROWS(TABLE_NAME, "sink_id = $1 AND closed_lsn <= $2",
									 ks_uuid_param(sink_id), ks_lsn_param(delivered_lsn)));

	/* Whoever has the lock may have added a mark that we cannot see yet. */
	if (!ks_emit_mark_try_lock(sink_id))
		return KS_EMIT_MARK_OPEN;
	if (ks_store_update(KS_UNLOCKED_ROWS(TABLE_NAME, "sink_id = $1 AND closed_lsn IS NULL",
										 ks_uuid_param(sink_id)),
						KS_SET({"closed_lsn", ks_lsn_param(GetXLogInsertRecPtr())})) > 0)
		announce_change();
	return furthest_mark(sink_id);
}

void
ks_emit_mark_forget(const pg_uuid_t *sink_id)
{
	/* A transaction that emitted while an earlier sink was dropped may have left one. */
	if (!ks_catalog_has_old_storage())
		ks_store_delete(KS_UNLOCKED_ROWS(
			TABLE_NAME,
			"sink_id = $1 OR sink_id NOT IN (SELECT s.id FROM kafka_sink_internal.sink_definition s)",
			ks_uuid_param(sink_id)));
}
