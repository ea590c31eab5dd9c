/*
 * test_broker_codec.c
 *		The companion broker's codec at its edges.  The integration tests hold it against Kafka.
 */
#include <stdlib.h>
#include <zstd.h>

#include "broker/codec/compression.h"
#include "broker/codec/records.h"
#include "tap.h"

#define LITERAL(text) ((KsBytes){text, sizeof(text) - 1})

uint32_t
kb_crc32c(KsBytes bytes)
{
	uint32_t crc = UINT32_MAX;

	for (size_t i = 0; i < bytes.length; i++)
	{
		crc ^= (uint8_t) bytes.data[i];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
	}
	return ~crc;
}

static void
varints_are_zigzag_base_128(void)
{
	const struct
	{
		int64_t value;
		KsBytes bytes;
	} cases[] = {
		{0, LITERAL("\0")},
		{-1, LITERAL("\1")},
		{63, LITERAL("\x7e")},
		{64, LITERAL("\x80\1")},
		{INT32_MIN, LITERAL("\xff\xff\xff\xff\x0f")},
		{INT64_MAX, LITERAL("\xfe\xff\xff\xff\xff\xff\xff\xff\xff\1")},
		{INT64_MIN, LITERAL("\xff\xff\xff\xff\xff\xff\xff\xff\xff\1")},
	};
	KsBuffer out;

	ks_buffer_init(&out);
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
	{
		KbReader in = kb_reader(cases[i].bytes);

		out.length = 0;
		kb_write_varint(&out, cases[i].value);
		CHECK(ks_bytes_equal(ks_buffer_bytes(&out), cases[i].bytes));
		CHECK(kb_varint_size(cases[i].value) == out.length);
		CHECK(kb_read_varlong(&in) == cases[i].value && kb_reader_done(&in));
	}
	ks_buffer_free(&out);
}

static void
a_reader_that_has_failed_stays_so(void)
{
	KbReader too_wide = kb_reader(LITERAL("\xff\xff\xff\xff\x1f\1"));
	KbReader too_long = kb_reader(LITERAL("\0\3ab"));
	KbReader negative = kb_reader(LITERAL("\xff\xfe"));

	CHECK(kb_read_varint(&too_wide) == 0 && kb_read_int8(&too_wide) == 0 && too_wide.failed);
	CHECK(kb_read_string(&too_long).length == 0 && !kb_reader_done(&too_long));
	CHECK(kb_read_nullable_string(&negative).length == 0 && negative.failed);
}

/* Each prefix is copied, so that ASan sees a read beyond it. */
static void
every_prefix_of_a_request_is_refused(void)
{
	const KsBytes join = LITERAL("\0\13\0\4\0\0\0\7\0\1c"
								 "\0\1g\0\0\x17\x70\0\0\0\5\0\1m\0\1t\0\0\0\1\0\1p\0\0\0\2hi");

	for (size_t length = 1; length <= join.length; length++)
	{
		char *copy = memcpy(malloc(length), join.data, length);
		KbRequest request;
		const char *problem = kb_request_parse((KsBytes){copy, length}, &request);

		CHECK((problem == NULL) == (length == join.length));
		if (problem == NULL)
			CHECK(request.session_timeout_ms == 6000 && kb_is(request.pairs[0].value, "hi"));
		kb_request_free(&request);
		free(copy);
	}
}

static void
a_batch_keeps_to_its_limit_exactly(void)
{
	const KbRecord record = {5, kb_text("key"), kb_text("value"), {NULL, 0}};
	KsBuffer out;
	KbBatchWriter writer = {.out = &out};

	/* The header has 61 bytes, and such a record 15. */
	ks_buffer_init(&out);
	CHECK(!kb_batch_add(&writer, 10, &record, 75) && out.length == 0);
	CHECK(kb_batch_add(&writer, 10, &record, 76));
	CHECK(!kb_batch_add(&writer, 11, &record, 90));
	CHECK(!kb_batch_add(&writer, 11 + (int64_t) INT32_MAX, &record, SIZE_MAX));
	CHECK(kb_batch_add(&writer, 11, &record, 91));
	kb_batch_finish(&writer);
	CHECK(out.length == 91);
	ks_buffer_free(&out);
}

static void
any_changed_bit_under_the_checksum_is_noticed(void)
{
	const KbRecord record = {5, {NULL, 0}, kb_text("value"), LITERAL("\2\2a\1")};
	KbAllowance allowance = {0, 1};
	KsBuffer out;
	KbBatchWriter writer = {.out = &out};
	KbBatch batch;

	ks_buffer_init(&out);
	kb_batch_add(&writer, 0, &record, SIZE_MAX);
	kb_batch_finish(&writer);
	for (size_t i = 17; i < out.length; i++)
	{
		out.data[i] ^= 1;
		CHECK(kb_batch_open(&batch, ks_buffer_bytes(&out), &allowance, NULL) == KB_CORRUPT_MESSAGE);
		out.data[i] ^= 1;
	}
	CHECK(kb_batch_open(&batch, ks_buffer_bytes(&out), &allowance, NULL) == KB_OK);
	CHECK(kb_batch_open(&batch, ks_buffer_bytes(&out), &allowance, NULL) == KB_MESSAGE_TOO_LARGE);
	ks_buffer_free(&out);
}

static void
decompression_stops_at_its_limit(void)
{
	static const char zeros[1 << 20];
	char packed[1024];
	size_t bytes = ZSTD_compress(packed, sizeof(packed), zeros, sizeof(zeros), 1);
	KsBuffer out;

	ks_buffer_init(&out);
	CHECK(kb_decompress(KB_SNAPPY, LITERAL("\xff\xff\xff\x7f"), 1000, &out) ==
		  KB_MESSAGE_TOO_LARGE);
	CHECK(kb_decompress(KB_ZSTD, (KsBytes){packed, bytes}, 1000, &out) == KB_MESSAGE_TOO_LARGE);
	CHECK(out.capacity < sizeof(zeros) / 8);
	CHECK(kb_decompress(KB_ZSTD, (KsBytes){packed, bytes - 1}, SIZE_MAX, &out) ==
		  KB_CORRUPT_MESSAGE);
	CHECK(kb_decompress(KB_ZSTD, (KsBytes){packed, bytes}, sizeof(zeros), &out) == KB_OK);
	CHECK(out.length == sizeof(zeros));
	ks_buffer_free(&out);
}

int
main(void)
{
	RUN(varints_are_zigzag_base_128);
	RUN(a_reader_that_has_failed_stays_so);
	RUN(every_prefix_of_a_request_is_refused);
	RUN(a_batch_keeps_to_its_limit_exactly);
	RUN(any_changed_bit_under_the_checksum_is_noticed);
	RUN(decompression_stops_at_its_limit);
	return tap_exit_status();
}
