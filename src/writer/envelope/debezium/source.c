/*
 * source.c
 *		Fills in Debezium's "source" block, and the members after it.
 *
 * They outnumber the columns of most tables, but nearly all are the same from one message to the
 * next.  So the encoder prepares them in runs, and a run is prepared again only when one of its
 * values changes.  That leaves most messages only "sequence", "lsn" and "op" to encode.
 */
#include "writer/envelope/debezium/source.h"

/* The release whose messages these are. */
#define DEBEZIUM_VERSION "3.7.1.Final"

/* The nodes below, in order, and so the columns of the own row. */
enum
{
	VERSION,
	CONNECTOR,
	NAME,
	COMMIT_MS,
	SNAPSHOT,
	DB,
	SEQUENCE,
	COMMIT_US,
	COMMIT_NS,
	SCHEMA,
	TABLE,
	TX_ID,
	LSN,
	XMIN,
	ORIGIN,
	ORIGIN_LSN,
	TRANSACTION, /* the first that is not in "source" */
	OP = TRANSACTION + 4,
	NOW_MS,
	NOW_US,
	NOW_NS,
	NODES,
};

_Static_assert(NODES <= KS_MAX_OWN_COLUMNS, "the own row must have a column for each node");

/* clang-format off */
#define MEMBER(kind_, label_, ...) \
	{.field = {.kind = KS_KIND_##kind_, .span = 1, .label = (label_)}, __VA_ARGS__}

static const KsColumn not_a_snapshot = KS_BYTES_COLUMN("false");

static const KsNode nodes[NODES] = {
	MEMBER(TEXT, "version", .required = true),
	MEMBER(TEXT, "connector", .required = true),
	MEMBER(TEXT, "name", .required = true),
	MEMBER(INT64, "ts_ms", .required = true),
	MEMBER(TEXT, "snapshot", .default_value = &not_a_snapshot,
		   .connect = {.name = "io.debezium.data.Enum", .version = 1,
					   .parameters = "{\"allowed\":\"true,first,first_in_data_collection,"
									 "last_in_data_collection,last,false,incremental\"}"}),
	MEMBER(TEXT, "db", .required = true),
	MEMBER(TEXT, "sequence"),
	MEMBER(INT64, "ts_us"),
	MEMBER(INT64, "ts_ns"),
	MEMBER(TEXT, "schema", .required = true),
	MEMBER(TEXT, "table", .required = true),
	MEMBER(INT64, "txId"),
	MEMBER(INT64, "lsn"),
	MEMBER(INT64, "xmin"),
	MEMBER(TEXT, "origin"),
	MEMBER(INT64, "origin_lsn"),
	{.field = {.kind = KS_KIND_STRUCT, .span = 4, .label = "transaction", .type_name = "block"},
	 .encoding = KS_AS_RECORD, .input = KS_DEBEZIUM_TRANSACTION,
	 .connect = {.name = "event.block", .version = 1}},
		MEMBER(TEXT, "id", .required = true),
		MEMBER(INT64, "total_order", .required = true),
		MEMBER(INT64, "data_collection_order", .required = true),
	MEMBER(TEXT, "op", .required = true),
	MEMBER(INT64, "ts_ms"),
	MEMBER(INT64, "ts_us"),
	MEMBER(INT64, "ts_ns"),
};
/* clang-format on */

void
ks_source_block_add(KsSourceBlock *block, KsTree *tree, const KsTableOptions *options)
{
	uint32_t source = ks_tree_begin_record(tree, "source", "Source", KS_DEBEZIUM_OWN);
	KsNode *members = ks_tree_add_nodes(tree, nodes, NODES);

	tree->nodes[source].field.span = 1 + TRANSACTION;
	tree->nodes[source].required = true;
	tree->nodes[source].connect =
		(KsConnectType){.name = "io.debezium.connector.postgresql.Source", .version = 1};
	for (uint32_t i = 0; i < NODES; i++)
		members[i].column = i;
	block->first_node = source + 1;

	/*
	 * JSON gets these two ready-made: to escape the quotes in the one would be slow, and the digits
	 * of the other are part of it.
	 */
	block->is_json = ks_format_of(options)->is_json;
	if (block->is_json)
	{
		members[SEQUENCE].field.kind = members[LSN].field.kind = KS_KIND_JSON;
		members[SEQUENCE].connect.type = "string";
		members[LSN].connect.type = "int64";
	}
}

/* Prepare the members from "first" up to "end". */
static inline void
prepare(const KsSourceBlock *block, uint32_t first, uint32_t end)
{
	ks_encoder_prepare(block->encoder, block->first_node + first, block->first_node + end,
					   block->inputs);
}

void
ks_source_block_open(KsSourceBlock *block, KsEncoder *encoder, const KsSchema *schema,
					 const char *prefix)
{
	KsOwnRow *own = &block->own;

	block->encoder = encoder;
	block->inputs[KS_DEBEZIUM_OWN].columns = own->columns;
	ks_own_set_string(own, VERSION, DEBEZIUM_VERSION);
	ks_own_set_string(own, CONNECTOR, "postgresql");
	ks_own_set_string(own, NAME, prefix);
	ks_own_set_string(own, DB, schema->database);
	ks_own_set_string(own, SCHEMA, schema->namespace_name);
	ks_own_set_string(own, TABLE, schema->table);
	ks_own_set_null(own, XMIN);
	prepare(block, VERSION, COMMIT_MS);
	prepare(block, SCHEMA, TX_ID);
	prepare(block, TRANSACTION, OP);
}

/* A quote within "sequence". */
static inline char *
print_quote(const KsSourceBlock *block, char *at)
{
	*at = '\\';
	at += block->is_json;
	*at = '"';
	return at + 1;
}

/* "is_first" says that nothing but the table's own values has been set. */
static void
set_transaction(KsSourceBlock *block, const KsTransaction *transaction, bool is_first)
{
	bool is_snapshot = transaction->scan_number != 0;
	int64_t us = transaction->commit_time_us;
	KsOwnRow *own = &block->own;
	char *at = block->sequence;

	if (is_first || is_snapshot != (block->transaction.scan_number != 0))
	{
		ks_own_set_string(own, SNAPSHOT, is_snapshot ? "true" : "false");
		prepare(block, SNAPSHOT, SEQUENCE);
	}
	ks_own_set_int64(own, COMMIT_MS, us / 1000);
	ks_own_set_int64(own, COMMIT_US, us);
	ks_own_set_int64(own, COMMIT_NS, (int64_t) ((uint64_t) us * 1000));
	ks_own_set_int64(own, TX_ID, transaction->xid);
	if (is_snapshot)
		ks_own_set_null(own, TX_ID);
	ks_encoder_unprepare(block->encoder, block->first_node + COMMIT_MS);
	ks_encoder_unprepare(block->encoder, block->first_node + COMMIT_US);
	block->is_transaction_prepared = false;

	/* An origin that has not said where its transaction committed has the LSN 0, as in Debezium. */
	if (is_first || transaction->origin != 0 || block->transaction.origin != 0)
	{
		ks_own_set_int64(own, ORIGIN_LSN, (int64_t) transaction->origin_lsn);
		if (transaction->origin == 0)
			ks_own_set_null(own, ORIGIN_LSN);
		prepare(block, XMIN, TRANSACTION);
	}

	/* "sequence" is a JSON array of two strings: the LSN of the commit, and that of the change. */
	*at = '"';
	at += block->is_json;
	*at++ = '[';
	if (is_snapshot)
		at = stpcpy(at, "null");
	else
		at = print_quote(
			block, ks_print_integer(print_quote(block, at), (int64_t) transaction->commit_lsn));
	*at++ = ',';
	block->sequence_lsn = print_quote(block, at);
	block->transaction = *transaction;
}

/*
 * Consumers take the difference of this time and the commit's for the lag.  So the exact clock is
 * read again when the coarse one has ticked, and whenever it would be earlier than the commit.
 */
static inline void
set_now(KsSourceBlock *block)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	if (now.tv_nsec == block->tick.tv_nsec && now.tv_sec == block->tick.tv_sec &&
		block->now_us >= block->transaction.commit_time_us)
		return;
	block->tick = now;
	clock_gettime(CLOCK_REALTIME, &now);
	block->now_us = (int64_t) now.tv_sec * 1000000 + now.tv_nsec / 1000;

	ks_own_set_int64(&block->own, NOW_MS, block->now_us / 1000);
	ks_own_set_int64(&block->own, NOW_US, block->now_us);
	ks_own_set_int64(&block->own, NOW_NS, block->now_us * 1000 + now.tv_nsec % 1000);
	prepare(block, NOW_MS, NODES);
}

void
ks_source_block_update(KsSourceBlock *block, const KsEvent *event)
{
	bool is_first = block->sequence_lsn == NULL;
	int64_t lsn = (int64_t) event->change->lsn;
	KsOwnRow *own = &block->own;
	char *end;

	/* The name lies in the batch, and a transaction may go on in the next one. */
	ks_own_set_string(own, ORIGIN, ks_batch_origin(event->batch, event->transaction));
	if (is_first || memcmp(&block->transaction, event->transaction, sizeof(KsTransaction)) != 0)
		set_transaction(block, event->transaction, is_first);
	else if (!block->is_transaction_prepared)
	{
		/* Not before the second message, since many transactions have only one for a table. */
		prepare(block, COMMIT_MS, SEQUENCE);
		prepare(block, COMMIT_US, LSN);
		block->is_transaction_prepared = true;
	}
	set_now(block);

	ks_own_set_bytes(own, OP, ks_operation_letter(event->operation));
	end = ks_print_integer(block->sequence_lsn, lsn);
	if (block->is_json)
		ks_own_set_bytes(own, LSN, (KsBytes){block->sequence_lsn, end - block->sequence_lsn});
	else
		ks_own_set_int64(own, LSN, lsn);
	end = print_quote(block, end);
	*end++ = ']';
	*end = '"';
	ks_own_set_bytes(own, SEQUENCE,
					 (KsBytes){block->sequence, end + block->is_json - block->sequence});
}
