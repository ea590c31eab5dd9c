/*
 * dead_letter.c
 *		Encodes and decodes dead letters.
 */
#include "common/ipc/dead_letter.h"

#define FORMAT_VERSION 1

/*
 * A row holds 1 GB before it is compressed, and a dead letter that cannot be stored stops its sink.
 */
#define MAX_DEAD_LETTER_BYTES ((size_t) 900 << 20)

const char *const ks_error_type_names[] = {
	"SCHEMA_MISMATCH",
	"TYPE_CONVERSION_ERROR",
	"CONSTRAINT_VIOLATION",
	"NETWORK_TIMEOUT",
	"UNKNOWN",
	NULL,
};

void
ks_dead_letter_cut_to_fit(KsDeadLetter *dead_letter)
{
	if (dead_letter->key.length + dead_letter->value.length + dead_letter->headers.length +
			dead_letter->row.length + dead_letter->old_row.length <=
		MAX_DEAD_LETTER_BYTES)
		return;
	dead_letter->headers = dead_letter->row = dead_letter->old_row = (KsBytes){0};
	if (dead_letter->key.length > MAX_DEAD_LETTER_BYTES)
		dead_letter->key.length = MAX_DEAD_LETTER_BYTES;
	if (dead_letter->value.length > MAX_DEAD_LETTER_BYTES - dead_letter->key.length)
		dead_letter->value.length = MAX_DEAD_LETTER_BYTES - dead_letter->key.length;
}

void
ks_encode_dead_letter(KsBuffer *frame, KsDeadLetterInsert *inserts, const KsDeadLetter *dead_letter)
{
	KsBytes bulk[KS_DEAD_LETTER_INSERTS] = {dead_letter->key, dead_letter->value,
											dead_letter->headers, dead_letter->row,
											dead_letter->old_row};

	ks_put_u32(frame, FORMAT_VERSION);
	ks_put_u64(frame, dead_letter->change_id.lsn_or_scan);
	ks_put_u64(frame, dead_letter->change_id.ordinal);
	ks_put_string(frame, dead_letter->event_id);
	ks_put_u32(frame, dead_letter->table_oid);
	ks_put_u32(frame, dead_letter->operation);
	ks_put_string(frame, dead_letter->topic);
	ks_put_u32(frame, dead_letter->is_compacted);
	for (int i = 0; i < KS_DEAD_LETTER_INSERTS; i++)
	{
		ks_put_length(frame, bulk[i]);
		inserts[i] = (KsDeadLetterInsert){frame->length, bulk[i]};
	}
	ks_put_u32(frame, dead_letter->error_type);
	ks_put_string(frame, dead_letter->error);
	ks_put_u64(frame, dead_letter->failed_us);
	ks_put_replay(frame, &dead_letter->replay);
}

bool
ks_decode_dead_letter(KsBytes payload, KsDeadLetter *dead_letter)
{
	KsReader in = ks_reader(payload);
	uint32_t version = ks_get_u32(&in);

	dead_letter->change_id.lsn_or_scan = ks_get_u64(&in);
	dead_letter->change_id.ordinal = ks_get_u64(&in);
	dead_letter->event_id = ks_get_string(&in);
	dead_letter->table_oid = ks_get_u32(&in);
	dead_letter->operation = ks_get_bounded(&in, KS_OP_MAX);
	dead_letter->topic = ks_get_string(&in);
	dead_letter->is_compacted = ks_get_bounded(&in, 1);
	dead_letter->key = ks_get_bytes(&in);
	dead_letter->value = ks_get_bytes(&in);
	dead_letter->headers = ks_get_bytes(&in);
	dead_letter->row = ks_get_bytes(&in);
	dead_letter->old_row = ks_get_bytes(&in);
	dead_letter->error_type = ks_get_bounded(&in, KS_TABLE_STOPPED);
	dead_letter->error = ks_get_string(&in);
	dead_letter->failed_us = (int64_t) ks_get_u64(&in);
	dead_letter->replay = ks_get_replay(&in);
	return ks_reader_done(&in) && version == FORMAT_VERSION;
}
