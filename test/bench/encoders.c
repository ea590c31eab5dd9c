/*
 * encoders.c
 *		Prints each encoder's CPU time for the standard row, in nanoseconds, in its median batch.
 *
 * Ours start from a batch, as in the writer.  The libraries get a head start: their timestamps
 * and decimals are converted beforehand.  The encoders take turns, one batch each, so that a busy
 * machine slows them alike, and the libraries' output is first checked against ours.
 *
 * Ours also encode the row as Debezium's message, and a wide row like that of peers/workloads.py.
 */
#include <avro.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/print.h"
#include "common/batch/batch_builder.h"
#include "writer/envelope/envelope.h"
#include "writer/format/decimal.h"
#include "writer/format/scalar.h"

#define ROWS 1000
#define NOTE_BYTES 60
#define ROW_ROOM_BYTES 512
#define FRAME_BYTES 5
#define STATUS "new"
#define DIGEST_BYTES 32
#define STANDARD_COLUMNS 6
#define WIDE_GROUPS 6 /* of four more columns */
#define DOCUMENT_ITEMS 7

#define COLUMN(position, name, of_kind, ...) \
	{ \
		.kind = KS_KIND_##of_kind, .span = 1, .label = (name), .option_name = (name), \
		.type_name = "", .number = (position), __VA_ARGS__ \
	}

#define DEBEZIUM \
	{ \
		.format = KS_FORMAT_JSON, .envelope = KS_ENVELOPE_DEBEZIUM \
	}

#define GROUP(n) \
	COLUMN(7 + 4 * (n), "i" #n, INT32), COLUMN(8 + 4 * (n), "t" #n, TEXT), \
		COLUMN(9 + 4 * (n), "n" #n, NUMERIC, .typmod = (14 << 16 | 4) + 4), \
		COLUMN(10 + 4 * (n), "z" #n, TIMESTAMPTZ, .typmod = -1)

typedef struct Row
{
	int64_t id;
	int32_t customer_id;
	int64_t cents;
	char amount[sizeof(int64_t)];
	size_t amount_bytes;
	int64_t created_at_us; /* since 2000 */
	char created_at_text[KS_PRINT_BYTES];
	char note[NOTE_BYTES + 1];
} Row;

/* A batch of rows that have the first "ncolumns" of the fields. */
typedef struct Workload
{
	uint32_t ncolumns;
	int rows_per_commit;
	KsSchema schema;
	KsBatch batch;
} Workload;

typedef struct Contestant
{
	const char *name;
	void (*encode)(struct Contestant *contestant, int row);
	KsTableOptions options;
	Workload *workload; /* NULL for the standard one */
	KsEnvelope *envelope;
	KsBuffer out;
	double *batch_ns; /* for each round */
} Contestant;

static KsField fields[] = {
	COLUMN(1, "id", INT64, .key_position = 1),
	COLUMN(2, "customer_id", INT32),
	COLUMN(3, "status", TEXT),
	COLUMN(4, "amount", NUMERIC, .typmod = (12 << 16 | 2) + 4),
	COLUMN(5, "created_at", TIMESTAMPTZ, .typmod = -1),
	COLUMN(6, "note", TEXT),
	GROUP(0),
	GROUP(1),
	GROUP(2),
	GROUP(3),
	GROUP(4),
	GROUP(5),
	COLUMN(31, "document", JSON),
};

static Workload standard = {.ncolumns = STANDARD_COLUMNS, .rows_per_commit = ROWS};
static Workload single = {.ncolumns = STANDARD_COLUMNS, .rows_per_commit = 1};
static Workload wide = {.ncolumns = KS_LENGTHOF(fields), .rows_per_commit = ROWS};

static Row rows[ROWS];
static avro_value_t avro_row;
static avro_writer_t avro_writer;

static void
require(bool holds, const char *what)
{
	if (holds)
		return;
	fprintf(stderr, "could not %s\n", what);
	exit(1);
}

static void
make_row(Row *row, int index)
{
	uint64_t mixed = (uint64_t) (index + 1) * 0x9E3779B97F4A7C15 >> 20;

	row->id = 1000000 + index;
	row->customer_id = (int32_t) (mixed % 100000);
	row->cents = 101 + (int64_t) (mixed % 99899);
	row->created_at_us = 9000 * KS_DAY_US + (int64_t) (mixed % KS_DAY_US);
	ks_print_timestamp(row->created_at_text, row->created_at_us, true);
	row->amount_bytes = ks_put_decimal_units(row->amount, row->cents) - row->amount;
	for (int i = 0; i < NOTE_BYTES; i++)
		row->note[i] = "0123456789abcdef"[(mixed >> (i % 40)) % 16];
}

static void
put_bytes(KsColumnBuilder *column, const void *bytes, size_t length)
{
	ks_buffer_append(&column->values, bytes, length);
	ks_column_end_bytes(column);
}

static void
put_row(KsColumnBuilder *columns, const Row *row)
{
	/* A stored numeric: the header for a scale of 2, and two digits in base 10000. */
	uint16_t amount[] = {0x8100, row->cents / 100, row->cents % 100 * 100};

	ks_column_append_fixed(&columns[0], &row->id, sizeof(row->id));
	ks_column_append_fixed(&columns[1], &row->customer_id, sizeof(row->customer_id));
	put_bytes(&columns[2], STATUS, strlen(STATUS));
	put_bytes(&columns[3], amount, sizeof(amount));
	ks_column_append_fixed(&columns[4], &row->created_at_us, sizeof(row->created_at_us));
	put_bytes(&columns[5], row->note, NOTE_BYTES);
}

/* The columns that a wide row has beyond the standard ones. */
static void
put_wide_columns(KsColumnBuilder *column, const Row *row)
{
	/* With a scale of 4, and two digits before the point. */
	uint16_t number[] = {0x8201, 1 + row->cents % 99, row->cents / 10, row->customer_id / 10};

	for (int group = 0; group < WIDE_GROUPS; group++)
	{
		ks_column_append_fixed(column++, &row->customer_id, sizeof(row->customer_id));
		put_bytes(column++, row->note + group, DIGEST_BYTES);
		put_bytes(column++, number, sizeof(number));
		ks_column_append_fixed(column++, &row->created_at_us, sizeof(row->created_at_us));
	}
	ks_buffer_append_string(&column->values, "{\"items\": [");
	for (int item = 0; item < DOCUMENT_ITEMS; item++)
		ks_append_printf(&column->values,
						 "%s{\"sku\": \"%.*s\", \"tags\": [\"new\", \"sale\"], "
						 "\"label\": \"a 12\\\" pan\", \"quantity\": %d}",
						 item > 0 ? ", " : "", DIGEST_BYTES, row->note + item, item);
	put_bytes(column, "]}", 2);
}

static void
make_batch(Workload *workload)
{
	KsBatchBuilder *builder = ks_batch_builder_create();
	KsSchema *schema = &workload->schema;
	KsChunkBudget budget = {0};
	KsChunkBuilder chunk;
	KsError err;
	size_t length;
	char *bytes;

	*schema = (KsSchema){.database = "shop", .fields = fields, .nfields = workload->ncolumns};
	schema->namespace_name = schema->first_namespace = "public";
	schema->table = schema->first_table = "orders";
	ks_chunk_init(&chunk, schema, &budget);
	for (int i = 0; i < ROWS; i++)
	{
		KsColumnBuilder *columns = ks_chunk_begin_row(&chunk);
		uint64_t lsn = 500000000 + 200 * i;

		if (i % workload->rows_per_commit == 0)
			ks_batch_builder_set_transaction(
				builder,
				&(KsTransaction){.commit_lsn = lsn,
								 .commit_time_us = rows[i].created_at_us + KS_1970_TO_2000_US,
								 .xid = 100000 + i});
		put_row(columns, &rows[i]);
		if (workload == &wide)
			put_wide_columns(columns + STANDARD_COLUMNS, &rows[i]);
		ks_batch_builder_add(builder, &chunk, KS_OP_INSERT, i)->lsn = lsn;
	}
	length = ks_batch_builder_size(builder);
	bytes = ks_alloc(length);
	ks_batch_builder_write(builder, bytes);
	ks_batch_builder_free(builder);
	ks_chunk_release(&chunk);
	require(ks_batch_open(&workload->batch, (KsBytes){bytes, length}, &schema, 1, &err),
			"open the batch");
}

static void
encode_ours(Contestant *contestant, int row)
{
	static KsMessage messages[KS_MAX_MESSAGES_PER_CHANGE];
	static KsError err;
	const KsBatch *batch = &contestant->workload->batch;

	require(ks_envelope_encode(contestant->envelope, batch, &batch->changes[row], &contestant->out,
							   messages, &err) == 1,
			"encode a row");
}

static void
encode_with_jansson(Contestant *contestant, int index)
{
	const Row *row = &rows[index];
	json_t *object = json_object();
	char *at = ks_buffer_reserve(&contestant->out, ROW_ROOM_BYTES);

	json_object_set_new_nocheck(object, "id", json_integer(row->id));
	json_object_set_new_nocheck(object, "customer_id", json_integer(row->customer_id));
	json_object_set_new_nocheck(object, "status", json_string(STATUS));
	json_object_set_new_nocheck(object, "amount", json_real((double) row->cents / 100));
	json_object_set_new_nocheck(object, "created_at", json_string(row->created_at_text));
	json_object_set_new_nocheck(object, "note", json_stringn(row->note, NOTE_BYTES));
	contestant->out.length +=
		json_dumpb(object, at, ROW_ROOM_BYTES, JSON_COMPACT | JSON_REAL_PRECISION(12));
	json_decref(object);
}

static void
encode_with_avro_c(Contestant *contestant, int index)
{
	const Row *row = &rows[index];
	avro_value_t values[STANDARD_COLUMNS];

	for (size_t i = 0; i < KS_LENGTHOF(values); i++)
	{
		avro_value_t member;

		if (avro_value_get_by_index(&avro_row, i, &member, NULL) != 0 ||
			avro_value_set_branch(&member, 1, &values[i]) != 0)
			abort();
	}
	avro_value_set_long(&values[0], row->id);
	avro_value_set_int(&values[1], row->customer_id);
	avro_value_set_string_len(&values[2], STATUS, sizeof(STATUS));
	avro_value_set_bytes(&values[3], (void *) row->amount, row->amount_bytes);
	avro_value_set_long(&values[4], row->created_at_us + KS_1970_TO_2000_US);
	avro_value_set_string_len(&values[5], row->note, sizeof(row->note));

	ks_buffer_append(&contestant->out, (char[FRAME_BYTES]){0}, FRAME_BYTES);
	avro_writer_memory_set_dest(avro_writer, ks_buffer_reserve(&contestant->out, ROW_ROOM_BYTES),
								ROW_ROOM_BYTES);
	require(avro_value_write(avro_writer, &avro_row) == 0, "write with avro-c");
	contestant->out.length += avro_writer_tell(avro_writer);
}

static void
set_up(Contestant *contestant, long rounds)
{
	KsError err;

	ks_buffer_init(&contestant->out);
	contestant->batch_ns = ks_alloc(rounds * sizeof(double));
	if (contestant->encode != encode_ours)
		return;
	if (contestant->workload == NULL)
		contestant->workload = &standard;
	contestant->options.json_include_nulls = true;
	contestant->envelope =
		ks_envelope_open(&contestant->workload->schema, &contestant->options, &err);
	require(contestant->envelope != NULL, "open an envelope");
}

static void
set_up_avro_c(const Contestant *ours)
{
	const char *text = ks_envelope_wire_schema(ours->envelope, KS_PART_VALUE)->text;
	avro_schema_t parsed;

	require(avro_schema_from_json_length(text, strlen(text), &parsed) == 0, "parse our schema");
	avro_generic_value_new(avro_generic_class_from_schema(parsed), &avro_row);
	avro_writer = avro_writer_memory(NULL, 0);
}

static KsBytes
encode_alone(Contestant *contestant, int row)
{
	contestant->out.length = 0;
	contestant->encode(contestant, row);
	return ks_buffer_bytes(&contestant->out);
}

static bool
same_json(KsBytes a, KsBytes b)
{
	json_t *first = json_loadb(a.data, a.length, 0, NULL);
	json_t *second = json_loadb(b.data, b.length, 0, NULL);
	bool same = json_equal(first, second);

	json_decref(first);
	json_decref(second);
	return same;
}

static double
cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double) now.tv_sec * 1e9 + (double) now.tv_nsec;
}

static double
time_batch(Contestant *contestant)
{
	double start_ns = cpu_ns();

	contestant->out.length = 0;
	for (int row = 0; row < ROWS; row++)
		contestant->encode(contestant, row);
	return cpu_ns() - start_ns;
}

static int
compare_times(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
		   (*(const double *) a < *(const double *) b);
}

static double
median(double *times, long count)
{
	qsort(times, count, sizeof(double), compare_times);
	return times[count / 2];
}

int
main(int argc, char **argv)
{
	static Contestant all[] = {
		{.name = "JSON", .encode = encode_ours, .options.format = KS_FORMAT_JSON},
		{.name = "jansson", .encode = encode_with_jansson},
		{.name = "Avro", .encode = encode_ours, .options.format = KS_FORMAT_AVRO},
		{.name = "avro-c", .encode = encode_with_avro_c},
		{.name = "Protobuf", .encode = encode_ours, .options.format = KS_FORMAT_PROTOBUF},
		{.name = "Debezium", .encode = encode_ours, .options = DEBEZIUM},
		{.name = "Debezium, one-row transactions",
		 .encode = encode_ours,
		 .options = DEBEZIUM,
		 .workload = &single},
		{.name = "JSON, wide row",
		 .encode = encode_ours,
		 .options.format = KS_FORMAT_JSON,
		 .workload = &wide},
		{.name = "Debezium, wide row",
		 .encode = encode_ours,
		 .options = DEBEZIUM,
		 .workload = &wide},
	};
	const size_t count = KS_LENGTHOF(all);
	long rounds = argc == 2 ? strtol(argv[1], NULL, 10) : 0;

	require(rounds > 0, "find the number of rounds, which is the only argument");
	for (int i = 0; i < ROWS; i++)
		make_row(&rows[i], i);
	make_batch(&standard);
	make_batch(&single);
	make_batch(&wide);
	for (size_t i = 0; i < count; i++)
		set_up(&all[i], rounds);
	set_up_avro_c(&all[2]);
	for (int row = 0; row < ROWS; row++)
		require(same_json(encode_alone(&all[0], row), encode_alone(&all[1], row)) &&
					ks_bytes_equal(encode_alone(&all[2], row), encode_alone(&all[3], row)),
				"get the same messages from the libraries");

	for (long round = 0; round < rounds; round++)
	{
		for (size_t i = 0; i < count; i++)
			all[i].batch_ns[round] = time_batch(&all[i]);
	}
	for (size_t i = 0; i < count; i++)
		printf("%s %.1f\n", all[i].name, median(all[i].batch_ns, rounds) / ROWS);
	return 0;
}
