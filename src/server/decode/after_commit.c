/*
 * after_commit.c
 *		Reads rows again, passes on consumer offsets, and records that topics need repair.
 *
 * Until this is done the position stays within the transaction, so none of it has to be durable:
 * a worker that resumes there decodes the transaction again, and is asked for the same.
 *
 * Whether a read finds a row to send depends on when it is run.  The row's ordinal, and so its
 * event id, must not: consumers drop repeats by it, and skip() names a bad record by it.  So the
 * ordinal comes from the change that asked for the read, and a read makes one change at most.
 *
 * A row that is read again may be newer than changes that follow it in the stream, but the last
 * of those is at least as new.  So the topic ends equal to the table.
 *
 * Offsets come last, so that even in a transaction that is split they never pass its rows.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/decode/after_commit.h"
#include "server/decode/gap.h"
#include "server/decode/key_lookup.h"
#include "server/decode/lost_row.h"
#include "server/decode/past.h"
#include "server/decode/table_access.h"
#include "server/decode/table_cache.h"
#include "server/shmem/lock_wait.h"
#include "server/slot/snapshot.h"
#include "server/slot/wal.h"

#define LOCK_RETRY_MS 20

/*
 * A row to read, by its key or by its address.  There may be millions, so they wait in a temporary
 * file.  There each is followed by a KeyColumn and a serialized datum for each column of its key,
 * and then by its copy of the row.
 */
typedef struct RowRead
{
	uint64 ordinal;
	Oid table;
	KsOperation operation; /* a DELETE is sent only if no row has the key */
	KsReplay replay;
	bool is_from_repair;
	int ncolumns; /* of the key; 0 if it goes by the address */
	Oid leaf;	  /* which had the key */
	KsRowAddress address;
	Size copy_bytes;
} RowRead;

typedef struct KeyColumn
{
	AttrNumber attnum;
	Oid type;
	Size bytes;
} KeyColumn;

typedef struct Repair
{
	Oid table;
	const char *cause;
} Repair;

/* What the transaction has asked for so far. */
static struct
{
	BufFile *reads;			 /* NULL if there are none */
	bool has_unchanged_rows; /* is any read of a row that the transaction did not itself change? */
	uint64 addresses;		 /* in its WAL requests, counting those that are skipped */
	List *offsets;			 /* of KsBytes: encoded WAL requests */
	List *repairs;			 /* of Repair, one for each table at most */
	Oid catching_up;		 /* a table; the transaction then asks for nothing else */
} asked;

/* Rises with each change of the transaction, and with each address in its WAL requests. */
static uint64
deferred_ordinal(const KsFeed *feed)
{
	KS_ASSERT(feed->txn.ordinal < KS_FIRST_DEFERRED_ORDINAL);
	return KS_FIRST_DEFERRED_ORDINAL + feed->txn.ordinal + asked.addresses;
}

/* False, with nothing written, if an earlier worker has done this read. */
static bool
queue_read(const KsFeed *feed, RowRead read)
{
	if ((read.ordinal = deferred_ordinal(feed)) <= feed->txn.skip_through)
		return false;
	if (asked.reads == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		asked.reads = BufFileCreateTemp(true);
		MemoryContextSwitchTo(caller);
	}
	asked.has_unchanged_rows |= read.operation == KS_OP_DELETE || OidIsValid(read.address.leaf);
	BufFileWrite(asked.reads, &read, sizeof(read));
	return true;
}

static void
write_key_column(const KsShapeColumn *column, Datum value, bool is_null)
{
	KeyColumn header = {.attnum = column->attnum, .type = column->type};
	int16 length;
	bool by_value;
	char *bytes;
	char *end;

	get_typlenbyval(column->type, &length, &by_value);
	if (!is_null && length == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM(value));
	header.bytes = datumEstimateSpace(value, is_null, by_value, length);
	end = bytes = palloc(header.bytes);
	datumSerialize(value, is_null, by_value, length, &end);
	BufFileWrite(asked.reads, &header, sizeof(header));
	BufFileWrite(asked.reads, bytes, header.bytes);
}

/* queue_read(), for the key of this row. */
static bool
queue_read_by_key(const KsFeed *feed, RowRead read, const KsColumnMap *map, const KsRow *row)
{
	const KsShape *shape = map->shape;

	read.table = shape->table->relid;
	read.leaf = map->leaf;
	for (int i = 0; i < shape->ncolumns; i++)
		read.ncolumns += shape->columns[i].is_key;
	if (!queue_read(feed, read))
		return false;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (shape->columns[i].is_key)
			write_key_column(&shape->columns[i], row->values[map->indexes[i]],
							 row->nulls[map->indexes[i]]);
	}
	return true;
}

void
ks_after_commit_read_again(const KsFeed *feed, const KsColumnMap *map, const KsRow *row,
						   KsBytes copy)
{
	RowRead read = {.operation = KS_OP_READ, .copy_bytes = copy.length};

	if (queue_read_by_key(feed, read, map, row))
		BufFileWrite(asked.reads, unconstify(char *, copy.data), copy.length);
}

void
ks_after_commit_delete_if_absent(const KsFeed *feed, const KsColumnMap *map, const KsRow *row,
								 const KsReplay *replay)
{
	(void) queue_read_by_key(feed, (RowRead){.operation = KS_OP_DELETE, .replay = *replay}, map,
							 row);
}

void
ks_after_commit_read_addresses(const KsFeed *feed, const KsWalRequest *request)
{
	RowRead read = {.table = request->table_oid,
					.operation = request->operation,
					.replay = request->replay,
					.is_from_repair = request->kind == KS_WAL_REQUEST_REPAIR_ADDRESSES};

	for (size_t at = 0; at + sizeof(KsRowAddress) <= request->value.length;
		 at += sizeof(KsRowAddress))
	{
		memcpy(&read.address, request->value.data + at, sizeof(KsRowAddress));
		asked.addresses++;
		(void) queue_read(feed, read);
	}
}

void
ks_after_commit_send_offset(const KsWalRequest *request, KsBytes contents)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	ListCell *cell;

	foreach(cell, asked.offsets)
	{
		KsWalRequest earlier;

		if (ks_decode_wal_request(*(KsBytes *) lfirst(cell), &earlier) &&
			earlier.partition == request->partition && strcmp(earlier.topic, request->topic) == 0 &&
			ks_bytes_equal(earlier.key, request->key))
		{
			pfree(lfirst(cell));
			asked.offsets = foreach_delete_current(asked.offsets, cell);
		}
	}
	asked.offsets = lappend(asked.offsets, ks_feed_keep_bytes(contents));
	MemoryContextSwitchTo(caller);
}

void
ks_after_commit_catch_up(Oid relid)
{
	asked.catching_up = relid;
}

void
ks_after_commit_needs_repair(Oid relid, const char *cause)
{
	MemoryContext caller;
	Repair *repair;
	ListCell *cell;

	foreach(cell, asked.repairs)
	{
		if (((Repair *) lfirst(cell))->table == relid)
			return;
	}
	caller = MemoryContextSwitchTo(TopMemoryContext);
	repair = palloc(sizeof(Repair));
	*repair = (Repair){relid, cause};
	asked.repairs = lappend(asked.repairs, repair);
	MemoryContextSwitchTo(caller);
}

static void
record_repairs(void)
{
	ListCell *cell;

	foreach(cell, asked.repairs)
	{
		const Repair *repair = lfirst(cell);

		ks_repair_note(&ks_table_cache_sink()->id, repair->table, repair->cause);
	}
	list_free_deep(asked.repairs);
	asked.repairs = NIL;
	ks_gap_store(&ks_table_cache_sink()->id);
}

static bool
has_repairs(void)
{
	return asked.repairs != NIL || ks_gap_has_notes();
}

static void
read_exactly(void *target, size_t bytes)
{
	if (BufFileRead(asked.reads, target, bytes) != bytes)
		elog(ERROR, "temporary file of keys is cut short");
}

static KsKeyValue *
read_key(int ncolumns)
{
	KsKeyValue *key = palloc(ncolumns * sizeof(KsKeyValue));

	for (int i = 0; i < ncolumns; i++)
	{
		KeyColumn column;
		char *bytes;

		read_exactly(&column, sizeof(column));
		bytes = palloc(column.bytes);
		read_exactly(bytes, column.bytes);
		key[i].attnum = column.attnum;
		key[i].type = column.type;
		key[i].value = datumRestore(&bytes, &key[i].is_null);
	}
	return key;
}

static void
add_change(KsFeed *feed, const RowRead *read, KsChunkBuilder *chunk)
{
	KsChange *change;

	/* The row shows commits that may not be flushed yet, or not be on the standby. */
	feed->needed_lsn = ks_wal_end();
	ks_feed_mark_replay(feed, &read->replay);
	change = ks_feed_add_change(feed, chunk, read->operation);
	change->lsn = feed->txn.sent.commit_lsn;
	change->old_is_partial = read->operation == KS_OP_DELETE;
	change->is_from_repair = read->is_from_repair;
}

/* False if the active snapshot sees no tuple there.  Otherwise the caller releases *buffer. */
static bool
fetch_tuple(Relation leaf, const KsRowAddress *address, HeapTuple tuple, Buffer *buffer)
{
	ItemPointerSet(&tuple->t_self, address->block, (OffsetNumber) address->offset);
	return address->block < RelationGetNumberOfBlocks(leaf) &&
		   heap_fetch(leaf, GetActiveSnapshot(), tuple, buffer, false);
}

/* A row that is no longer at its address has been changed, and the stream sends that change. */
static void
feed_address(KsFeed *feed, const RowRead *read, const KsRowAddress *address)
{
	Relation leaf = ConditionalLockRelationOid(address->leaf, AccessShareLock)
						? try_table_open(address->leaf, NoLock)
						: NULL;
	const KsTableDef *table = leaf ? ks_table_cache_table_of(address->leaf, KS_NOW) : NULL;
	KsColumnMap *map;
	HeapTupleData tuple;
	Buffer buffer;

	/* The leaf may have come under another of the sink's tables. */
	if (table != NULL && table->relid != read->table)
		ks_table_access_check(table->relid);
	if (leaf == NULL || leaf->rd_rel->relfilenode != address->filenode)
		ks_after_commit_needs_repair(read->table,
									 "it was rewritten before its rows were sent again");
	else if ((map = ks_table_cache_map_of(leaf, KS_NOW)) != NULL &&
			 fetch_tuple(leaf, address, &tuple, &buffer))
	{
		KsChunkBuilder *chunk = ks_row_append(map, leaf, &tuple);

		if (chunk != NULL)
			add_change(feed, read, chunk);
		ReleaseBuffer(buffer);
	}
	if (leaf != NULL)
		table_close(leaf, NoLock);
}

static bool
passes_filter(const KsRowAddress *address)
{
	Relation leaf = table_open(address->leaf, AccessShareLock);
	KsColumnMap *map = ks_table_cache_map_of(leaf, KS_NOW);
	bool passes = true;
	HeapTupleData tuple;
	Buffer buffer;

	if (map != NULL && fetch_tuple(leaf, address, &tuple, &buffer))
	{
		ks_row_read(map, &map->row, leaf, &tuple);
		passes = ks_row_passes_filter(map, &map->row);
		ReleaseBuffer(buffer);
	}
	table_close(leaf, NoLock);
	return passes;
}

/* "addresses" are those of the rows that have the key.  One that the filter rejects is absent. */
static void
feed_delete_if_absent(KsFeed *feed, const RowRead *read, const KsKeyValue *key,
					  const List *addresses)
{
	Relation relation;
	KsColumnMap *map;
	ListCell *cell;

	foreach(cell, addresses)
	{
		if (passes_filter(lfirst(cell)))
			return;
	}
	relation = table_open(read->table, NoLock);
	KS_ASSERT(CheckRelationLockedByMe(relation, AccessShareLock, true));
	if ((map = ks_table_cache_map_of(relation, KS_NOW)) != NULL)
	{
		KsRow *row = &map->old_row;

		ks_row_clear(map, row);
		for (int i = 0; i < read->ncolumns; i++)
		{
			row->values[key[i].attnum - 1] = key[i].value;
			row->nulls[key[i].attnum - 1] = key[i].is_null;
		}
		add_change(feed, read, ks_row_write(map, row));
	}
	table_close(relation, NoLock);
}

/* False if the sink's table has no row with the key, as far as can be told.  A stopped one may. */
static bool
feed_key(KsFeed *feed, const RowRead *read)
{
	const KsKeyValue *key = read_key(read->ncolumns);
	const KsTableDef *table = ks_table_cache_definition(read->table);
	List *addresses = NIL;
	Oid leaf = read->leaf;

	if (table == NULL || table->dropped)
		return false;
	if (ks_table_access_is_stopped(read->table))
	{
		ks_table_access_pass_over(read->table);
		return true;
	}
	if (read->operation == KS_OP_DELETE || ks_table_cache_table_of(leaf, KS_NOW) != table ||
		!ks_inheritance_is_readable(leaf))
		leaf = InvalidOid;
	if (!ks_key_lookup(table, leaf, key, read->ncolumns, &addresses))
		ks_after_commit_needs_repair(read->table, "a row could not be read again by its key");
	else if (read->operation == KS_OP_DELETE)
		feed_delete_if_absent(feed, read, key, addresses);
	else if (list_length(addresses) > 1)
		ks_after_commit_needs_repair(read->table, "a row to be read again shares its key");
	else if (addresses != NIL)
		feed_address(feed, read, linitial(addresses));
	return addresses != NIL;
}

/* The row may live on under a key that cannot be looked up, and then only a repair finds it. */
static void
feed_lost_row(KsFeed *feed, const RowRead *read, KsBytes copy)
{
	const KsTableDef *table = ks_table_cache_definition(read->table);

	ks_lost_row_feed(feed, copy);
	if (table != NULL && !table->dropped && ks_definition_is_mirror(table) &&
		table->options.repair == KS_REPAIR_AUTO)
		ks_after_commit_needs_repair(table->relid, "an update has lost a large value");
}

/* Returns whether the batch can take another row, which it cannot after a lost one. */
static bool
run_read(KsFeed *feed, const RowRead *read)
{
	MemoryContext caller = MemoryContextSwitchTo(feed->row_context);
	char *copy = palloc(read->copy_bytes);
	bool is_lost = false;

	/* No two reads share an ordinal, which would give two changes the same id. */
	KS_ASSERT(read->ordinal > feed->txn.ordinal);
	feed->txn.ordinal = read->ordinal;
	PushActiveSnapshot(GetLatestSnapshot());
	if (OidIsValid(read->address.leaf))
		feed_address(feed, read, &read->address);
	else
		is_lost = !feed_key(feed, read) && read->copy_bytes > 0;
	PopActiveSnapshot();
	read_exactly(copy, read->copy_bytes);
	if (is_lost)
		feed_lost_row(feed, read, (KsBytes){copy, read->copy_bytes});
	MemoryContextReset(MemoryContextSwitchTo(caller));
	return !is_lost && !ks_feed_is_full(feed);
}

/* Lock a relation and those below it that belong to "table", which may be NULL.  Never waits. */
static bool
try_lock_leaves(const KsTableDef *table, Oid relid)
{
	ListCell *cell;

	if (!ks_lock_wait_try(relid))
		return false;
	if (table == NULL || get_rel_name(relid) == NULL)
		return true;
	foreach(cell, find_inheritance_children(relid, NoLock))
	{
		if (ks_inheritance_includes(table, lfirst_oid(cell)) &&
			!try_lock_leaves(table, lfirst_oid(cell)))
			return false;
	}
	return true;
}

/*
 * Fill one batch with rows of one table, from *read on.  The table is locked meanwhile, so nothing
 * here waits for Kafka.  Returns whether there is another read, which is then in *read.
 */
static bool
fill_batch(KsFeed *feed, RowRead *read)
{
	Oid relid = read->table;
	KsSavedUser saved_user;
	bool has_room;
	bool more;

	feed->ship(KS_NO_DEADLINE);

	/* To wait for one lock while holding another could deadlock with a migration, and fail it. */
	feed->begin_transaction();
	while (!try_lock_leaves(ks_table_cache_definition(relid), relid))
	{
		feed->end_transaction();
		feed->nap(LOCK_RETRY_MS);
		feed->begin_transaction();
	}

	/* A commit is in the WAL a moment before snapshots see it. */
	XactLockTableWait(feed->txn.sent.xid, NULL, NULL, XLTW_None);
	ks_table_access_check(relid);
	saved_user = ks_table_cache_become_owner();
	do
	{
		has_room = run_read(feed, read);
		feed->attend();
		more = BufFileRead(asked.reads, read, sizeof(RowRead)) == sizeof(RowRead);
	} while (more && read->table == relid && has_room);
	ks_user_restore(saved_user);

	/* Once the position has passed a read that failed, no worker will find that out again. */
	record_repairs();
	feed->end_transaction();
	return more;
}

static void
run_reads(KsFeed *feed)
{
	RowRead read;

	/*
	 * Row locks put a transaction after all others that changed the same rows.  For any other row,
	 * wait until snapshots see every commit that the stream may have sent.
	 */
	if (asked.has_unchanged_rows)
	{
		feed->begin_transaction();
		ks_snapshot_await_commits();
		feed->end_transaction();
		asked.has_unchanged_rows = false;
	}
	if (BufFileSeek(asked.reads, 0, 0, SEEK_SET) != 0)
		elog(ERROR, "could not rewind the temporary file of keys");
	read_exactly(&read, sizeof(read));
	while (fill_batch(feed, &read))
		;
	BufFileClose(asked.reads);
	asked.reads = NULL;
}

void
ks_after_commit_run(KsFeed *feed)
{
	KS_ASSERT(!HistoricSnapshotActive());
	if (asked.reads != NULL || asked.offsets != NIL || has_repairs())
	{
		uint64 last_read_ordinal = deferred_ordinal(feed);
		ListCell *cell;

		ks_past_leave();
		if (asked.reads != NULL)
			run_reads(feed);

		feed->txn.ordinal = last_read_ordinal;
		foreach(cell, asked.offsets)
		{
			feed->txn.ordinal++;
			if (ks_feed_change_is_new(feed))
				ks_feed_add_wal_request(feed, *(KsBytes *) lfirst(cell));
		}
		list_free_deep(asked.offsets);
		asked.offsets = NIL;

		if (has_repairs())
		{
			feed->begin_transaction();
			record_repairs();
			feed->end_transaction();
		}
	}
	if (OidIsValid(asked.catching_up))
	{
		ks_past_leave();
		feed->catch_up(asked.catching_up);
	}
	asked.catching_up = InvalidOid;
	asked.addresses = 0;
	if (feed->position.commit_lsn == feed->txn.sent.commit_lsn)
		feed->position.commit_ordinal = KS_WHOLE_TRANSACTION;
}
