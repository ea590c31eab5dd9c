/*
 * test_protocol.c
 *		Each message survives a round trip, and no damaged one makes its decoder misbehave.
 */
#include "common/base/alloc.h"
#include "common/ipc/protocol.h"
#include "common/ipc/topic_record.h"
#include "tap.h"

/* Decode a payload, and if that works, encode the result again. */
typedef bool (*Recode)(KsBytes payload, KsBuffer *out);

#define DEFINE_RECODE(name, Type) \
	static bool recode_##name(KsBytes payload, KsBuffer *out) \
	{ \
		Type message; \
		if (!ks_decode_##name(payload, &message)) \
			return false; \
		ks_encode_##name(out, &message); \
		return true; \
	}

DEFINE_RECODE(end_epoch, KsEndEpoch)
DEFINE_RECODE(needs, KsNeeds)
DEFINE_RECODE(epoch_done, KsEpochDone)
DEFINE_RECODE(progress_reply, KsProgressReply)
DEFINE_RECODE(writer_status, KsWriterStatus)
DEFINE_RECODE(error, KsError)
DEFINE_RECODE(peek, KsPeek)
DEFINE_RECODE(peeked_message, KsPeekedMessage)
DEFINE_RECODE(finding, KsFinding)

static KsBuffer encoded;

static bool
recode_configure(KsBytes payload, KsBuffer *out)
{
	KsConfigure message;

	if (!ks_decode_configure(payload, &message))
		return false;
	ks_encode_configure(out, &message);
	ks_option_list_free(&message.options);
	return true;
}

static bool
recode_topic_record(KsBytes payload, KsBuffer *out)
{
	KsReader in = ks_reader(payload);
	KsTopicRecord record = ks_get_topic_record(&in);

	ks_put_topic_record(out, &record);
	ks_free(record.partitions);
	return ks_reader_done(&in);
}

/* On a copy of exactly that length, so that ASan sees any overrun.  Flips bits in one byte. */
static bool
is_accepted(Recode recode, size_t length, size_t at, int flipped)
{
	char *copy = ks_alloc(length);
	KsBuffer again;
	bool accepted;

	memcpy(copy, encoded.data, length < encoded.length ? length : encoded.length);
	if (flipped != 0)
		copy[at] = (char) (copy[at] ^ flipped);
	ks_buffer_init(&again);
	accepted = recode((KsBytes){copy, length}, &again);
	CHECK(!accepted || ks_bytes_equal(ks_buffer_bytes(&again), (KsBytes){copy, length}));
	ks_buffer_free(&again);
	ks_free(copy);
	return accepted;
}

static void
check_encoded(Recode recode)
{
	for (size_t length = 0; length <= encoded.length + 1; length++)
		CHECK(is_accepted(recode, length, 0, 0) == (length == encoded.length));
	for (size_t at = 0; at < encoded.length; at++)
	{
		for (int flipped = 1; flipped < 256; flipped++)
			is_accepted(recode, encoded.length, at, flipped);
	}
	encoded.length = 0;
}

static void
commands_are_decoded_exactly_or_refused(void)
{
	KsOption options[] = {{"topic", "orders"}, {"client.id", ""}};

	ks_encode_configure(&encoded, &(KsConfigure){"it's", "'it''s'", {options, 2}, NULL});
	check_encoded(recode_configure);
	ks_encode_end_epoch(&encoded, &(KsEndEpoch){{UINT64_MAX, 2, 3, 4, 5, 6}, true, 7});
	check_encoded(recode_end_epoch);
	ks_encode_needs(&encoded, &(KsNeeds){UINT64_MAX, 2, true});
	check_encoded(recode_needs);
	ks_encode_peek(&encoded, &(KsPeek){"orders", 10, {"tables", 6}});
	check_encoded(recode_peek);
}

static void
replies_are_decoded_exactly_or_refused(void)
{
	KsError error = {
		.kind = KS_ERROR_FENCED, .message = "message", .detail = "Detail.", .hint = "Hint."};

	ks_encode_epoch_done(&encoded,
						 &(KsEpochDone){1, true, {2, 3, 4, 5, 6, 7}, 8, 9, 10, 11, 12, 13, 14});
	check_encoded(recode_epoch_done);
	ks_encode_progress_reply(&encoded, &(KsProgressReply){.topic_exists = true,
														  .progress = {"abc", 3},
														  .written_ms = 1,
														  .is_hanging = true});
	check_encoded(recode_progress_reply);
	ks_encode_error(&encoded, &error);
	check_encoded(recode_error);
	ks_encode_writer_status(&encoded, &(KsWriterStatus){1, 2, 3, 4, true, error});
	check_encoded(recode_writer_status);
	ks_encode_peeked_message(
		&encoded, &(KsPeekedMessage){"t", 1, 2, -1, {0}, {"v", 1}, {"", 0}, {"w", 1}, {"{}", 2}});
	check_encoded(recode_peeked_message);
	ks_encode_finding(&encoded, &(KsFinding){true, "object", "problem", "fix"});
	check_encoded(recode_finding);
	ks_put_topic_record(&encoded,
						&(KsTopicRecord){"orders", 1, KS_COMPACTION_ON, 2,
										 (KsPartitionRecord[]){{1, 2, 3, 4}, {5, 6, 7, 8}},
										 KS_WATCH_ALWAYS, true, KS_LOSS_DELETED});
	check_encoded(recode_topic_record);
}

/* As version 0.1.0 wrote it, but for the closing brace. */
#define RELEASED_RECORD \
	"{\"version\":1,\"system_identifier\":\"7587771234567890123\",\"database_oid\":16384," \
	"\"slot\":\"kafka_sink_16384_104b\",\"timeline\":1,\"token\":\"2a41c07e3\",\"epoch\":42," \
	"\"commit_lsn\":\"1/3037618\",\"commit_crc\":2871519046,\"ordinal\":\"1000\"," \
	"\"scan\":2,\"scan_ordinal\":65537,\"scan_rows\":7"

static bool
decode_record(const char *text, KsProgressRecord *record)
{
	return ks_decode_progress_record((KsBytes){text, strlen(text)}, record);
}

static void
progress_records_keep_their_format(void)
{
	const char *marked =
		RELEASED_RECORD ",\"last_letter\":\"1/20:3\",\"last_split\":\"1/3037618:1000\"}";
	KsProgressRecord record;

	CHECK(decode_record(RELEASED_RECORD "}", &record));
	CHECK(record.system_identifier == 7587771234567890123 && record.token == 0x2a41c07e3);
	CHECK(record.position.commit_lsn == 0x103037618 && record.position.scan_rows == 7);
	CHECK(record.marks[KS_LAST_DEAD_LETTER].lsn_or_scan == 0 &&
		  record.marks[KS_LAST_SPLIT].ordinal == 1000);

	CHECK(decode_record(marked, &record) &&
		  record.marks[KS_LAST_DEAD_LETTER].lsn_or_scan == 0x100000020);
	ks_encode_progress_record(&encoded, &record);
	CHECK(ks_bytes_equal(ks_buffer_bytes(&encoded), (KsBytes){marked, strlen(marked)}));
	encoded.length = 0;

	CHECK(!decode_record("{\"version\":2}", &record));
	CHECK(!decode_record(RELEASED_RECORD ",\"last_letter\":\"x\"}", &record));
}

static void
progress_records_say_what_wal_they_need(void)
{
	const char *text = RELEASED_RECORD
		",\"last_split\":\"1/3037618:1000\",\"needed_lsn\":\"2/10\",\"scan_needed_lsn\":\"0/8\"}";
	KsProgressRecord record;

	CHECK(decode_record(RELEASED_RECORD "}", &record) && record.needed_lsn == 0);
	CHECK(ks_progress_record_needed_lsn(&record) == 0x103037619);

	CHECK(decode_record(text, &record) && record.scan_needed_lsn == 8);
	CHECK(ks_progress_record_needed_lsn(&record) == 0x200000010);
	ks_encode_progress_record(&encoded, &record);
	CHECK(ks_bytes_equal(ks_buffer_bytes(&encoded), (KsBytes){text, strlen(text)}));
	encoded.length = 0;

	CHECK(!decode_record(RELEASED_RECORD ",\"needed_lsn\":\"x\"}", &record));
}

static bool
error_is_accepted(KsErrorKind kind, size_t text_length)
{
	char text[KS_ERROR_TEXT_BYTES + 1] = "";
	KsError error;

	memset(text, 'x', text_length);
	encoded.length = 0;
	ks_put_u32(&encoded, kind);
	for (int i = 0; i < 3; i++)
		ks_put_string(&encoded, text);
	return ks_decode_error(ks_buffer_bytes(&encoded), &error);
}

static void
an_error_needs_a_kind_and_texts_that_fit(void)
{
	CHECK(error_is_accepted(KS_ERROR_TRANSIENT, KS_ERROR_TEXT_BYTES - 1));
	CHECK(!error_is_accepted(KS_ERROR_TRANSIENT, KS_ERROR_TEXT_BYTES));
	CHECK(!error_is_accepted(KS_ERROR_NONE, 1));
}

int
main(void)
{
	ks_buffer_init(&encoded);
	RUN(commands_are_decoded_exactly_or_refused);
	RUN(replies_are_decoded_exactly_or_refused);
	RUN(progress_records_keep_their_format);
	RUN(progress_records_say_what_wal_they_need);
	RUN(an_error_needs_a_kind_and_texts_that_fit);
	ks_buffer_free(&encoded);
	return tap_exit_status();
}
