/*
 * verify.c
 *		Compares keyed topics with their tables while both keep changing, and repairs them.
 *
 * We note where the topic ends, take a snapshot, and read the topic until it has all that the
 * snapshot sees.  A key with a message after that first end has been sent afresh, and is passed
 * over.  For every other key, the topic must say what the snapshot does.  A writer of our own
 * encodes the rows and reads the topic, and returns a digest of each: its key and a hash of its
 * value.
 *
 * A repair does not send the rows that it compared, which may be out of date.  It writes their
 * addresses into the WAL, and the worker sends those that are still current when it gets there.
 * Likewise it asks for tombstones, and the sink's writer, which has been watching the topic, leaves
 * out those whose key it has sent meanwhile.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "server/base/server_error.h"
#include "server/catalog/definition.h"
#include "server/catalog/history.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/catalog/wal_request.h"
#include "server/control/flush.h"
#include "server/control/lifecycle.h"
#include "server/control/server_check.h"
#include "server/decode/table_problem.h"
#include "server/decode/timescale.h"
#include "server/inspect/verify.h"
#include "server/ipc/request.h"
#include "server/rows/row.h"
#include "server/rows/shape.h"
#include "server/slot/snapshot.h"
#include "server/tables/as_owner.h"

#define BATCH_BYTES ((size_t) 512 * 1024)
#define ADDRESSES_PER_REQUEST 100

/* The work on one table. */
typedef struct Verification
{
	const KsSinkDef *sink;
	const KsTableDef *table;
	bool repairs;

	KsRequest *request;
	KsComparison *comparison;
	KsShape *shape;
	KsBatchBuilder *batch;
	MemoryContext row_context;
	List *leaves;
	Oid *filenodes; /* of the leaves, whose index in the list is a row's "partition" */

	KsVerified result;
	Datum causes; /* of needs_repair, which this repair does away with */
	uint64 watch; /* the number under which the sink's writer watches the topic */
	KsRowAddress addresses[ADDRESSES_PER_REQUEST];
	int naddresses;
} Verification;

/* Wait until Kafka has all that was committed so far. */
static void
flush(const Verification *self)
{
	ks_flush_quietly(self->sink, self->sink->options.delivery_timeout_ms);
}

/*
 * Add the writer's next digests to the comparison: those of rows of the leaf with this index, or if
 * that is negative, of the topic's messages.  Returns whether there were any.
 */
static bool
take_digests(Verification *self, int leaf)
{
	KsReader in = ks_reader(ks_request_await(self->request, KS_MSG_DIGESTS));
	bool any = in.rest.length > 0;

	while (in.rest.length > 0)
	{
		KsDigest digest = ks_get_digest(&in);

		if (in.failed)
			elog(ERROR, "malformed digests from the Kafka writer");
		if (leaf >= 0)
			digest.partition = leaf;
		ks_comparison_add(self->comparison, &digest, leaf >= 0);
	}
	return any;
}

/* Have the writer digest the rows in the batch, which are all of one leaf. */
static void
digest_batch(Verification *self, int leaf)
{
	size_t bytes = ks_batch_builder_size(self->batch);
	char *batch;

	if (ks_batch_builder_changes(self->batch) == 0)
		return;
	batch = palloc_extended(bytes, MCXT_ALLOC_HUGE);
	ks_batch_builder_write(self->batch, batch);
	ks_batch_builder_reset(self->batch);
	ks_request_send(self->request, KS_MSG_VERIFY_ROWS, (KsBytes){batch, bytes});
	pfree(batch);
	(void) take_digests(self, leaf);
}

/* The leaf being read. */
typedef struct Reading
{
	Verification *verification;
	Relation leaf;
	int number;
	KsColumnMap *map;
} Reading;

/*
 * Add a row to the batch, with its address as its "position".  A compressed row of TimescaleDB has
 * no address, and gets 0, which no other row has.
 */
static void
digest_row(HeapTuple tuple, void *context)
{
	const Reading *reading = context;
	Verification *self = reading->verification;
	MemoryContext caller = MemoryContextSwitchTo(self->row_context);
	KsChunkBuilder *chunk = ks_row_append(reading->map, reading->leaf, tuple);
	ItemPointer tid = &tuple->t_self;
	uint64 position = 0;

	CHECK_FOR_INTERRUPTS();
	if (ItemPointerIsValid(tid))
		position = (uint64) ItemPointerGetBlockNumber(tid) << 16 | ItemPointerGetOffsetNumber(tid);
	if (chunk != NULL)
		ks_batch_builder_add(self->batch, chunk, KS_OP_READ, position);
	MemoryContextReset(MemoryContextSwitchTo(caller));
	if (ks_batch_builder_estimate(self->batch) >= BATCH_BYTES)
		digest_batch(self, reading->number);
}

static void
digest_leaf(Verification *self, Relation leaf, int number)
{
	Reading reading = {self, leaf, number, ks_row_map_columns(self->shape, leaf)};

	if (ks_timescale_is_compressed(RelationGetRelid(leaf)))
		ks_timescale_read(leaf, digest_row, &reading);
	else
	{
		TableScanDesc heap = table_beginscan(leaf, GetActiveSnapshot(), 0, NULL);
		HeapTuple tuple;

		while ((tuple = heap_getnext(heap, ForwardScanDirection)) != NULL)
			digest_row(tuple, &reading);
		table_endscan(heap);
	}
	digest_batch(self, number);
}

/* Digest all rows, under a snapshot that sees every commit that the worker may have sent. */
static void
digest_table(Verification *self)
{
	ListCell *cell;

	ks_snapshot_await_commits();
	PushActiveSnapshot(GetLatestSnapshot());
	self->leaves = ks_inheritance_lock_leaves(self->table);
	self->filenodes = palloc(list_length(self->leaves) * sizeof(Oid));
	self->batch = ks_batch_builder_create();
	self->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink row", ALLOCSET_DEFAULT_SIZES);
	ks_batch_builder_set_transaction(self->batch, &(KsTransaction){.scan_number = 1});
	foreach(cell, self->leaves)
	{
		Relation leaf = table_open(lfirst_oid(cell), NoLock);

		KS_ASSERT(CheckRelationLockedByMe(leaf, AccessShareLock, true));
		self->filenodes[foreach_current_index(cell)] = leaf->rd_rel->relfilenode;
		if (RELKIND_HAS_STORAGE(leaf->rd_rel->relkind))
			digest_leaf(self, leaf, foreach_current_index(cell));
		table_close(leaf, NoLock);
	}
	PopActiveSnapshot();
}

/*
 * Call after a flush.  Mark where the topic ends, and digest it up to there.  A Kafka transaction
 * that is open at the mark would hold the reader back, so another flush ends it.
 */
static void
digest_topic_so_far(Verification *self)
{
	ks_request_send(self->request, KS_MSG_VERIFY_MARK, KS_NO_PAYLOAD);
	(void) ks_request_await(self->request, KS_MSG_VERIFY_STATE);
	flush(self);
	ks_request_send(self->request, KS_MSG_VERIFY_READ, KS_NO_PAYLOAD);
	while (take_digests(self, -1))
		;
}

/* Write a WAL request for the repair. */
static void
post(const Verification *self, KsWalRequest request)
{
	KS_ASSERT(self->repairs && self->watch != 0);
	request.table_oid = self->table->relid;
	request.topic = self->table->topic;
	request.number = self->watch;
	ks_wal_request_post(&self->sink->id, &request);
}

/* Ask the worker to send the rows that have been collected. */
static void
post_addresses(Verification *self)
{
	if (self->naddresses > 0)
		post(self, (KsWalRequest){.kind = KS_WAL_REQUEST_ADDRESSES,
								  .operation = KS_OP_READ,
								  .value = {(const char *) self->addresses,
											self->naddresses * sizeof(KsRowAddress)}});
	self->naddresses = 0;
}

/* Count a difference, and if this is a repair, ask for the row or the tombstone that mends it. */
static void
on_difference(KsDifference difference, const KsDigest *digest, void *context)
{
	Verification *self = context;
	MemoryContext caller;

	self->result.counts[difference]++;
	if (!self->repairs)
		return;
	KS_ASSERT(difference == KS_ORPHANED || (int) digest->partition < list_length(self->leaves));
	caller = MemoryContextSwitchTo(self->row_context);
	if (difference == KS_ORPHANED)
		post(self, (KsWalRequest){.kind = KS_WAL_REQUEST_TOMBSTONE,
								  .key = digest->key,
								  .partition = (int32) digest->partition});
	else if (digest->position == 0)
		ks_timescale_require_uncompressed(list_nth_oid(self->leaves, (int) digest->partition));
	else
		self->addresses[self->naddresses++] = (KsRowAddress){
			list_nth_oid(self->leaves, (int) digest->partition), self->filenodes[digest->partition],
			(BlockNumber) (digest->position >> 16), digest->position & 0xFFFF};
	if (self->naddresses == ADDRESSES_PER_REQUEST)
		post_addresses(self);
	MemoryContextReset(MemoryContextSwitchTo(caller));
}

/* Start a writer for the table, which notes where the topic ends. */
static void
begin_request(Verification *self)
{
	Relation relation = table_open(self->table->relid, NoLock);
	KsOptionList options = ks_lifecycle_writer_options(self->sink);
	KsReader state;

	self->shape = ks_shape_build(relation, self->table, 0);
	table_close(relation, NoLock);
	self->request = ks_request_begin(self->sink->name, &options);
	ks_request_send(self->request, KS_MSG_VERIFY_BEGIN, ks_shape_schema(self->shape));
	state = ks_reader(ks_request_await(self->request, KS_MSG_VERIFY_STATE));
	if (self->repairs && !ks_get_u32(&state))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cannot repair topic \"%s\", which is not compacted", self->table->topic),
			 errdetail("Such a topic is a log of changes, whose older messages expire."),
			 errhint(
				 "Set its \"cleanup.policy\" to compact, or send the table's rows again with kafka_sink.snapshot().")));
}

/* Compare one table with its topic, as the sink's owner. */
static void
verify_table(Verification *self)
{
	const KsTableDef *table = self->table;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink verify", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	KsAsOwner saved;

	ks_as_owner_require_readable(self->sink, table);
	if (ks_search_topic_is_shared(table))
		ereport(
			self->repairs ? ERROR : WARNING,
			(errcode(self->repairs ? ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE : ERRCODE_WARNING),
			 errmsg("topic \"%s\" of table %s is another table's too", table->topic,
					ks_table_name(table->relid)),
			 errdetail("That table's keys count as orphans, and a repair would delete them."),
			 errhint(
				 "Give each table a topic of its own, or send its rows again with kafka_sink.snapshot().")));
	saved = ks_as_owner_enter(self->sink);

	/*
	 * Note why the table needs repair so far.  The worker finds some causes in the WAL, hence the
	 * first flush.  All that came before a cause must be in the topic, hence the second.
	 */
	flush(self);
	self->causes = ks_repair_causes(&self->sink->id, self->table->relid);
	flush(self);

	begin_request(self);
	self->comparison = ks_comparison_begin();
	digest_table(self);
	flush(self);
	digest_topic_so_far(self);

	/* The watch starts only now, so that the sink's writer has few keys to remember. */
	if (self->repairs)
	{
		self->watch = ks_flush_and_watch(self->sink, self->table->topic,
										 self->sink->options.delivery_timeout_ms);
		digest_topic_so_far(self);
	}
	ks_request_abandon(self->request);
	ks_comparison_end(self->comparison, on_difference, self);
	if (self->repairs)
	{
		post_addresses(self);
		post(self, (KsWalRequest){.kind = KS_WAL_REQUEST_END_WATCH});
	}

	ks_as_owner_leave(saved);
	MemoryContextSwitchTo(caller);
	self->causes = datumCopy(self->causes, false, -1);
	MemoryContextDelete(context);
}

List *
ks_verify(const char *name, Oid wanted, bool repairs)
{
	KsSinkDef *sink = ks_as_owner_lock_tables(name, wanted);
	List *done = NIL;
	List *results = NIL;
	ListCell *cell;

	ks_error_raise(ks_definition_check_connection(sink));
	ks_server_check_require_preload();
	if (GetTopTransactionIdIfAny() != InvalidTransactionId)
		ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
						errmsg("cannot verify a sink in a transaction that has written"),
						errhint("Commit first.")));
	if (repairs)
	{
		PreventCommandIfReadOnly("verify() with repair");

		/* One repair of a sink at a time, since its worker takes one watch at a time. */
		LockDatabaseObject(ks_definition_table(), hash_bytes(sink->id.data, UUID_LEN), 1,
						   ExclusiveLock);
	}

	foreach(cell, ks_as_owner_tables(sink, wanted))
	{
		const KsTableDef *table = lfirst(cell);
		Verification *self;

		if (!ks_definition_is_keyed(table))
			continue;
		self = palloc(sizeof(Verification));
		*self = (Verification){
			.sink = sink, .table = table, .repairs = repairs, .result.relid = table->relid};
		verify_table(self);
		done = lappend(done, self);
		results = lappend(results, &self->result);
	}
	if (done == NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("sink \"%s\" has nothing to verify", sink->name),
			 errdetail(
				 "Only a table with a keyed envelope, such as upsert, can be compared with its topic.")));

	/* Last, so that we hold no row that the worker could wait for while we wait for it. */
	foreach(cell, repairs ? done : NIL)
	{
		const Verification *self = lfirst(cell);

		/* Our lock keeps the table from changing hands, but not a role from being revoked. */
		ks_error_raise(ks_table_problem_find(sink, self->table->relid));
		ks_repair_forget(self->causes);
		ks_history_add(&sink->id, KS_HISTORY_ACTION,
					   "table %s repaired by %s: %llu missing, %llu stale, %llu orphaned",
					   ks_table_name(self->table->relid), GetUserNameFromId(GetUserId(), false),
					   (unsigned long long) self->result.counts[KS_MISSING],
					   (unsigned long long) self->result.counts[KS_STALE],
					   (unsigned long long) self->result.counts[KS_ORPHANED]);
	}
	return results;
}
