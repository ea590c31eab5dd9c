/*
 * pass.c
 *		Drives a writer of its own through the comparison, and asks the worker for the remedies.
 *
 * We note where the topic ends, read the table, and then read the topic until it has all that was
 * committed by then.  A key with a message after that first end has been sent afresh, and is passed
 * over.  The row of any other key has not changed while the table was read, so it was read exactly
 * once, under whichever snapshot, and the topic must say the same.  The writer encodes the rows and
 * reads the topic, and returns a digest of each: its key, its partition and a hash of its value.
 *
 * A repair does not send the rows that it compared, which may be out of date.  It writes their
 * addresses into the WAL, and the worker sends those that are still current when it gets there.
 * Likewise it asks for tombstones, and the sink's writer, which has been watching the topic, leaves
 * out those whose key it has sent meanwhile.
 *
 * Tombstones go first: a key's old bytes and its new ones may be the same key to a consumer.  A row
 * that moves to another partition follows its tombstone at once.  The other rows go in the order of
 * their addresses, so that the worker reads each block once.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "server/base/server_error.h"
#include "server/catalog/table.h"
#include "server/control/flush.h"
#include "server/control/lifecycle.h"
#include "server/ipc/request.h"
#include "server/repair/pass.h"
#include "server/repair/sort.h"
#include "server/repair/spool.h"

#define ADDRESSES_PER_REQUEST 100
#define ADDRESS_SORT_KB 4096

/* A topic with more messages is read before its watch begins, so that few keys are watched. */
#define LONG_TOPIC_MESSAGES 100000

/* A batch that waits for the writer. */
typedef struct Batch
{
	KsBytes bytes;
	uint32 leaf;
} Batch;

/* The first field of a record in the spool of remedies. */
typedef enum Remedy
{
	REMEDY_TOMBSTONE, /* a partition and a key follow */
	REMEDY_END_WATCH,
	REMEDY_ROW, /* a leaf and an address follow, big-endian so that records sort by them */
} Remedy;

struct KsPass
{
	MemoryContext context;
	const KsSinkDef *sink;
	const char *slot_name;
	KsOptionList writer_options;
	Oid relid;
	const char *topic;
	KsBytes schema;

	KsRequest *request;
	uint64 topic_messages; /* about how many there were at the first mark */
	KsTableReader *reader;
	List *batches;
	size_t batches_bytes;
	KsSpool *row_digests; /* for each batch, its leaf and the writer's reply */

	uint64 null_keys;
	KsSort *rows_to_send; /* while comparing */
	KsSpool *remedies;
	KsBuffer record;
	uint64 watch; /* the number under which the sink's writer watches the topic */
};

/* A KsBatchCallback.  The batch waits for the end of its slice, unless that does not come. */
static void
keep_batch(KsBytes bytes, uint32 leaf, void *context)
{
	KsPass *pass = context;
	MemoryContext caller = MemoryContextSwitchTo(pass->context);
	Batch *batch = palloc(sizeof(Batch));

	if (pass->batches_bytes >= 2 * KS_SLICE_BYTES)
		ks_pass_digest(pass);
	*batch = (Batch){bytes, leaf};
	pass->batches = lappend(pass->batches, batch);
	pass->batches_bytes += bytes.length;
	MemoryContextSwitchTo(caller);
}

KsPass *
ks_pass_begin(const KsSinkDef *sink, const KsShape *shape, const char *slot_name)
{
	KsPass *pass = palloc(sizeof(KsPass));
	KsBytes schema = ks_shape_schema(shape);

	*pass = (KsPass){
		.context = CurrentMemoryContext,
		.sink = sink,
		.slot_name = slot_name,
		.writer_options = ks_lifecycle_writer_options(sink),
		.relid = shape->table->relid,
		.topic = pstrdup(shape->table->topic),
		.schema = {memcpy(palloc(schema.length), schema.data, schema.length), schema.length},
		.reader = ks_table_reader_create(keep_batch, pass),
		.row_digests = ks_spool_open(slot_name != NULL),
		.remedies = ks_spool_open(slot_name != NULL),
	};
	ks_buffer_init(&pass->record);
	return pass;
}

bool
ks_pass_fits(const KsPass *pass, const KsShape *shape)
{
	return ks_bytes_equal(pass->schema, ks_shape_schema(shape));
}

/* Send a command that VERIFY_STATE answers. */
static KsReader
ask(KsPass *pass, KsMessageType command, KsBytes payload)
{
	ks_request_send(pass->request, command, payload);
	return ks_reader(ks_request_await(pass->request, KS_MSG_VERIFY_STATE));
}

bool
ks_pass_connect(KsPass *pass)
{
	MemoryContext caller = MemoryContextSwitchTo(pass->context);
	KsReader state;

	pass->request = ks_request_begin(pass->sink->name, &pass->writer_options);
	MemoryContextSwitchTo(caller);
	state = ask(pass, KS_MSG_VERIFY_BEGIN, pass->schema);
	return ks_get_u64(&state) != 0;
}

void
ks_pass_mark(KsPass *pass)
{
	KsReader state = ask(pass, KS_MSG_VERIFY_MARK, KS_NO_PAYLOAD);

	pass->topic_messages = ks_get_u64(&state);
}

KsSliceEnd
ks_pass_read(KsPass *pass, KsShape *shape, Snapshot snapshot, KsSliceLimits *limits)
{
	return ks_table_reader_slice(pass->reader, shape, snapshot, limits);
}

/* Begin a record for a spool or a sort. */
static KsBuffer *
begin_record(KsPass *pass, uint32 first_field)
{
	pass->record.length = 0;
	ks_put_u32(&pass->record, first_field);
	return &pass->record;
}

void
ks_pass_digest(KsPass *pass)
{
	ListCell *cell;

	foreach(cell, pass->batches)
	{
		const Batch *batch = lfirst(cell);
		KsBytes digests;

		ks_request_send(pass->request, KS_MSG_VERIFY_ROWS, batch->bytes);
		pfree(unconstify(char *, batch->bytes.data));
		digests = ks_request_await(pass->request, KS_MSG_DIGESTS);
		ks_buffer_append(begin_record(pass, batch->leaf), digests.data, digests.length);
		ks_spool_write(pass->row_digests, ks_buffer_bytes(&pass->record));
	}
	list_free_deep(pass->batches);
	pass->batches = NIL;
	pass->batches_bytes = 0;
}

static KsDigest
next_digest(KsReader *in)
{
	KsDigest digest = ks_get_digest(in);

	if (in->failed)
		elog(ERROR, "malformed digests from the Kafka writer");
	return digest;
}

/* Wait until Kafka has all that was committed so far.  Returns the watch, if one is asked for. */
static uint64
flush(const KsPass *pass, bool watches)
{
	const char *topic = watches ? pass->topic : NULL;

	return pass->slot_name != NULL ? ks_flush_patiently(pass->slot_name, topic)
								   : ks_flush_quietly(pass->sink, topic);
}

/*
 * Call after a flush.  Mark where the topic ends, and add its messages up to there.  A Kafka
 * transaction that is open at the mark would hold the reader back, so another flush ends it.
 */
static void
add_messages_so_far(KsPass *pass, KsComparison *comparison)
{
	KsReader in;

	(void) ask(pass, KS_MSG_VERIFY_MARK, KS_NO_PAYLOAD);
	(void) flush(pass, false);
	ks_request_send(pass->request, KS_MSG_VERIFY_READ, KS_NO_PAYLOAD);
	while ((in = ks_reader(ks_request_await(pass->request, KS_MSG_DIGESTS))).rest.length > 0)
	{
		while (in.rest.length > 0)
		{
			KsDigest digest = next_digest(&in);

			ks_comparison_add_message(comparison, &digest);
		}
	}
}

static void
add_rows(KsPass *pass, KsComparison *comparison)
{
	KsBytes record;

	while (ks_spool_read(pass->row_digests, &record))
	{
		KsReader in = ks_reader(record);
		uint32 leaf = ks_get_u32(&in);

		while (in.rest.length > 0)
		{
			KsDigest digest = next_digest(&in);

			if (digest.key.data == NULL)
				pass->null_keys++;
			else
				ks_comparison_add_row(comparison, &digest, leaf);
		}
	}
}

static void
keep_tombstone(KsBytes key, uint32 partition, void *context)
{
	KsPass *pass = context;
	KsBuffer *record = begin_record(pass, REMEDY_TOMBSTONE);

	ks_put_u32(record, partition);
	ks_put_bytes(record, key);
	ks_spool_write(pass->remedies, ks_buffer_bytes(record));
}

static void
keep_row(KsRowPlace row, bool follows_tombstone, void *context)
{
	KsPass *pass = context;
	KsBuffer *record = begin_record(pass, REMEDY_ROW);

	ks_put_u32(record, pg_hton32(row.leaf));
	ks_put_u64(record, pg_hton64(row.address));
	if (follows_tombstone)
		ks_spool_write(pass->remedies, ks_buffer_bytes(record));
	else
		ks_sort_add(pass->rows_to_send, ks_buffer_bytes(record));
}

void
ks_pass_compare(KsPass *pass, bool mends, int memory_kb, uint64 *counts)
{
	static const KsRemedies remedies = {.delete_key = keep_tombstone, .send_row = keep_row};
	KsComparison *comparison = ks_comparison_begin(memory_kb);
	KsBytes record;

	/* What follows can take hours, and must not hold back vacuum for having read the catalogs. */
	pass->rows_to_send = ks_sort_begin(Min(memory_kb, ADDRESS_SORT_KB));
	InvalidateCatalogSnapshot();

	add_rows(pass, comparison);
	if (mends && pass->topic_messages > LONG_TOPIC_MESSAGES)
		add_messages_so_far(pass, comparison);
	pass->watch = flush(pass, mends);
	add_messages_so_far(pass, comparison);
	ks_request_abandon(pass->request);

	ks_comparison_end(comparison, counts, mends ? &remedies : NULL, pass);
	counts[KS_MISSING] += pass->null_keys;
	if (mends)
		ks_spool_write(pass->remedies, ks_buffer_bytes(begin_record(pass, REMEDY_END_WATCH)));
	while (ks_sort_next(pass->rows_to_send, &record))
		ks_spool_write(pass->remedies, record);
}

KsError *
ks_pass_check_keys(const KsPass *pass)
{
	if (pass->null_keys == 0)
		return NULL;
	return ks_error_make(
		ERRCODE_NULL_VALUE_NOT_ALLOWED, ks_table_name(pass->relid),
		psprintf("the key is null in " UINT64_FORMAT " of the rows of table %s", pass->null_keys,
				 ks_table_name(pass->relid)),
		"A compacted topic takes no message with no key.",
		"Fill in the key's columns, or set \"key.column\" to columns that are never null.");
}

static void
post(const KsPass *pass, KsWalRequest request)
{
	KS_ASSERT(pass->watch != 0);
	request.table_oid = pass->relid;
	request.topic = pass->topic;
	request.number = pass->watch;
	ks_wal_request_post(&pass->sink->id, &request);
}

static void
post_addresses(const KsPass *pass, const KsRowAddress *addresses, int count)
{
	if (count > 0)
		post(pass,
			 (KsWalRequest){.kind = pass->slot_name != NULL ? KS_WAL_REQUEST_REPAIR_ADDRESSES
															: KS_WAL_REQUEST_ADDRESSES,
							.operation = KS_OP_READ,
							.value = {(const char *) addresses, count * sizeof(KsRowAddress)}});
}

int64
ks_pass_mend(KsPass *pass, int64 limit)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink remedy", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	KsRowAddress addresses[ADDRESSES_PER_REQUEST];
	int naddresses = 0;
	int64 count = 0;
	KsBytes record;

	while (count < limit && ks_spool_read(pass->remedies, &record))
	{
		KsReader in = ks_reader(record);
		Remedy remedy = ks_get_u32(&in);
		uint32 number = remedy != REMEDY_END_WATCH ? ks_get_u32(&in) : 0;

		CHECK_FOR_INTERRUPTS();
		if (remedy == REMEDY_TOMBSTONE)
			post(pass, (KsWalRequest){.kind = KS_WAL_REQUEST_TOMBSTONE,
									  .key = ks_get_bytes(&in),
									  .partition = (int32) number});
		else if (remedy == REMEDY_END_WATCH)
			post(pass, (KsWalRequest){.kind = KS_WAL_REQUEST_END_WATCH});
		else
			addresses[naddresses++] =
				ks_table_reader_locate(pass->reader, pg_ntoh32(number), pg_ntoh64(ks_get_u64(&in)));
		count += remedy != REMEDY_END_WATCH;
		if (naddresses == ADDRESSES_PER_REQUEST)
		{
			post_addresses(pass, addresses, naddresses);
			naddresses = 0;
		}
		MemoryContextReset(context);
	}
	post_addresses(pass, addresses, naddresses);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return count;
}
