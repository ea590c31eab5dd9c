/*
 * protocol.c
 *		Encodes and decodes the payloads of protocol.h.
 *
 * A decoder accepts exactly what its encoder can write, and reads nothing
 * outside the payload whatever that holds.
 */
#include "common/ipc/protocol.h"

void
ks_encode_configure(KsBuffer *out, const KsConfigure *message)
{
	ks_put_string(out, message->sink_name);
	ks_put_string(out, message->sink_literal);
	ks_put_option_list(out, &message->options);
	ks_put_nullable_string(out, message->directory);
}

bool
ks_decode_configure(KsBytes payload, KsConfigure *message)
{
	KsReader in = ks_reader(payload);

	message->sink_name = ks_get_string(&in);
	message->sink_literal = ks_get_string(&in);
	message->options = ks_get_option_list(&in);
	message->directory = ks_get_nullable_string(&in);
	if (ks_reader_done(&in))
		return true;
	ks_option_list_free(&message->options);
	return false;
}

static void
put_position(KsBuffer *out, const KsPosition *position)
{
	ks_put_u64(out, position->commit_lsn);
	ks_put_u64(out, position->commit_ordinal);
	ks_put_u32(out, position->commit_crc);
	ks_put_u32(out, position->scan_number);
	ks_put_u64(out, position->scan_ordinal);
	ks_put_u64(out, position->scan_rows);
}

static void
get_position(KsReader *in, KsPosition *position)
{
	position->commit_lsn = ks_get_u64(in);
	position->commit_ordinal = ks_get_u64(in);
	position->commit_crc = ks_get_u32(in);
	position->scan_number = ks_get_u32(in);
	position->scan_ordinal = ks_get_u64(in);
	position->scan_rows = ks_get_u64(in);
}

void
ks_encode_start(KsBuffer *out, const KsStart *message)
{
	put_position(out, &message->position);
	ks_put_u32(out, message->timeout_ms);
	ks_put_u32(out, message->keeps_timing_out);
	ks_put_u32(out, message->owns_progress_topic);
	ks_put_u32(out, message->has_progress_problem);
	ks_encode_progress_record(out, &message->progress);
}

bool
ks_decode_start(KsBytes payload, KsStart *message)
{
	KsReader in = ks_reader(payload);

	get_position(&in, &message->position);
	message->timeout_ms = ks_get_u32(&in);
	message->keeps_timing_out = ks_get_bounded(&in, 1);
	message->owns_progress_topic = ks_get_bounded(&in, 1);
	message->has_progress_problem = ks_get_bounded(&in, 1);
	return !in.failed && ks_decode_progress_record(in.rest, &message->progress);
}

void
ks_encode_needs(KsBuffer *out, const KsNeeds *message)
{
	ks_put_u64(out, message->needed_lsn);
	ks_put_u64(out, message->scan_needed_lsn);
	ks_put_u32(out, message->records_first);
}

bool
ks_decode_needs(KsBytes payload, KsNeeds *message)
{
	KsReader in = ks_reader(payload);

	message->needed_lsn = ks_get_u64(&in);
	message->scan_needed_lsn = ks_get_u64(&in);
	message->records_first = ks_get_bounded(&in, 1);
	return ks_reader_done(&in);
}

void
ks_encode_end_epoch(KsBuffer *out, const KsEndEpoch *message)
{
	put_position(out, &message->position);
	ks_put_u32(out, message->always_commits);
	ks_put_u64(out, message->flush_number);
}

bool
ks_decode_end_epoch(KsBytes payload, KsEndEpoch *message)
{
	KsReader in = ks_reader(payload);

	get_position(&in, &message->position);
	message->always_commits = ks_get_bounded(&in, 1);
	message->flush_number = ks_get_u64(&in);
	return ks_reader_done(&in);
}

void
ks_encode_epoch_done(KsBuffer *out, const KsEpochDone *message)
{
	ks_put_u64(out, message->epoch);
	ks_put_u32(out, message->ended_early);
	put_position(out, &message->position);
	ks_put_u64(out, message->changes);
	ks_put_u64(out, message->records);
	ks_put_u64(out, message->bytes);
	ks_put_u64(out, message->commit_us);
	ks_put_u64(out, message->dead_letters);
	ks_put_u64(out, message->waiting);
	ks_put_u64(out, message->flush_number);
}

bool
ks_decode_epoch_done(KsBytes payload, KsEpochDone *message)
{
	KsReader in = ks_reader(payload);

	message->epoch = ks_get_u64(&in);
	message->ended_early = ks_get_bounded(&in, 1);
	get_position(&in, &message->position);
	message->changes = ks_get_u64(&in);
	message->records = ks_get_u64(&in);
	message->bytes = ks_get_u64(&in);
	message->commit_us = ks_get_u64(&in);
	message->dead_letters = ks_get_u64(&in);
	message->waiting = ks_get_u64(&in);
	message->flush_number = ks_get_u64(&in);
	return ks_reader_done(&in);
}

void
ks_encode_progress_reply(KsBuffer *out, const KsProgressReply *message)
{
	ks_put_u32(out, message->topic_exists);
	ks_put_bytes(out, message->progress);
	ks_put_u64(out, (uint64_t) message->written_ms);
	ks_put_u32(out, message->is_hanging);
	ks_put_u32(out, message->is_contested);
	ks_put_u32(out, message->is_denied);
}

bool
ks_decode_progress_reply(KsBytes payload, KsProgressReply *message)
{
	KsReader in = ks_reader(payload);

	message->topic_exists = ks_get_bounded(&in, 1);
	message->progress = ks_get_bytes(&in);
	message->written_ms = (int64_t) ks_get_u64(&in);
	message->is_hanging = ks_get_bounded(&in, 1);
	message->is_contested = ks_get_bounded(&in, 1);
	message->is_denied = ks_get_bounded(&in, 1);
	return ks_reader_done(&in);
}

void
ks_encode_error(KsBuffer *out, const KsError *message)
{
	ks_put_u32(out, message->kind);
	ks_put_string(out, message->message);
	ks_put_string(out, message->detail);
	ks_put_string(out, message->hint);
}

static void
get_error_text(KsReader *in, char *text)
{
	const char *string = ks_get_string(in);
	size_t length = strlen(string);

	text[0] = '\0';
	if (length < KS_ERROR_TEXT_BYTES)
		memcpy(text, string, length + 1);
	else
		in->failed = true;
}

static void
get_error(KsReader *in, KsError *error)
{
	*error = (KsError){.kind = (KsErrorKind) ks_get_bounded(in, KS_ERROR_KIND_MAX)};
	get_error_text(in, error->message);
	get_error_text(in, error->detail);
	get_error_text(in, error->hint);
}

bool
ks_decode_error(KsBytes payload, KsError *message)
{
	KsReader in = ks_reader(payload);

	get_error(&in, message);
	return ks_reader_done(&in) && message->kind != KS_ERROR_NONE;
}

void
ks_encode_writer_status(KsBuffer *out, const KsWriterStatus *message)
{
	ks_put_u32(out, message->brokers_up);
	ks_put_u64(out, message->acknowledged);
	ks_put_u64(out, message->avg_latency_us);
	ks_put_u64(out, message->p99_latency_us);
	ks_put_u32(out, message->is_throttled);
	ks_encode_error(out, &message->problem);
}

bool
ks_decode_writer_status(KsBytes payload, KsWriterStatus *message)
{
	KsReader in = ks_reader(payload);

	message->brokers_up = ks_get_bounded(&in, INT32_MAX);
	message->acknowledged = ks_get_u64(&in);
	message->avg_latency_us = ks_get_u64(&in);
	message->p99_latency_us = ks_get_u64(&in);
	message->is_throttled = ks_get_bounded(&in, 1);
	get_error(&in, &message->problem);
	return ks_reader_done(&in);
}

void
ks_encode_registered(KsBuffer *out, const KsRegistered *message)
{
	ks_put_u32(out, message->table_oid);
	ks_put_u32(out, message->version);
	ks_put_u32(out, message->is_key);
	ks_put_u32(out, message->registry_id);
	ks_put_string(out, message->subject);
	ks_put_string(out, message->definition);
}

bool
ks_decode_registered(KsBytes payload, KsRegistered *message)
{
	KsReader in = ks_reader(payload);

	message->table_oid = ks_get_u32(&in);
	message->version = ks_get_bounded(&in, INT32_MAX);
	message->is_key = ks_get_bounded(&in, 1);
	message->registry_id = ks_get_bounded(&in, INT32_MAX);
	message->subject = ks_get_string(&in);
	message->definition = ks_get_string(&in);
	return ks_reader_done(&in);
}

void
ks_encode_peek(KsBuffer *out, const KsPeek *message)
{
	ks_put_string(out, message->topic);
	ks_put_u32(out, message->row_limit);
	ks_put_bytes(out, message->tables);
}

bool
ks_decode_peek(KsBytes payload, KsPeek *message)
{
	KsReader in = ks_reader(payload);

	message->topic = ks_get_string(&in);
	message->row_limit = ks_get_u32(&in);
	message->tables = ks_get_bytes(&in);
	return ks_reader_done(&in);
}

void
ks_encode_preview_rows(KsBuffer *out, const KsPreviewRows *message)
{
	ks_put_bytes(out, message->schema);
	ks_put_bytes(out, message->batch);
}

bool
ks_decode_preview_rows(KsBytes payload, KsPreviewRows *message)
{
	KsReader in = ks_reader(payload);

	message->schema = ks_get_bytes(&in);
	message->batch = ks_get_bytes(&in);
	return ks_reader_done(&in);
}

void
ks_encode_peeked_message(KsBuffer *out, const KsPeekedMessage *message)
{
	ks_put_string(out, message->topic);
	ks_put_u32(out, (uint32_t) message->partition);
	ks_put_u64(out, (uint64_t) message->offset);
	ks_put_u64(out, (uint64_t) message->timestamp_ms);
	ks_put_bytes(out, message->key);
	ks_put_bytes(out, message->value);
	ks_put_bytes(out, message->key_text);
	ks_put_bytes(out, message->value_text);
	ks_put_bytes(out, message->headers_json);
}

bool
ks_decode_peeked_message(KsBytes payload, KsPeekedMessage *message)
{
	KsReader in = ks_reader(payload);

	message->topic = ks_get_string(&in);
	message->partition = (int32_t) ks_get_u32(&in);
	message->offset = (int64_t) ks_get_u64(&in);
	message->timestamp_ms = (int64_t) ks_get_u64(&in);
	message->key = ks_get_bytes(&in);
	message->value = ks_get_bytes(&in);
	message->key_text = ks_get_bytes(&in);
	message->value_text = ks_get_bytes(&in);
	message->headers_json = ks_get_bytes(&in);
	return ks_reader_done(&in) && message->partition >= -1;
}

void
ks_encode_finding(KsBuffer *out, const KsFinding *message)
{
	ks_put_u32(out, message->is_error);
	ks_put_string(out, message->object);
	ks_put_string(out, message->problem);
	ks_put_string(out, message->fix);
}

bool
ks_decode_finding(KsBytes payload, KsFinding *message)
{
	KsReader in = ks_reader(payload);

	message->is_error = ks_get_bounded(&in, 1);
	message->object = ks_get_string(&in);
	message->problem = ks_get_string(&in);
	message->fix = ks_get_string(&in);
	return ks_reader_done(&in);
}

void
ks_encode_watch(KsBuffer *out, const KsWatch *message)
{
	ks_put_string(out, message->topic);
	ks_put_u64(out, message->number);
}

bool
ks_decode_watch(KsBytes payload, KsWatch *message)
{
	KsReader in = ks_reader(payload);

	message->topic = ks_get_string(&in);
	message->number = ks_get_u64(&in);
	return ks_reader_done(&in);
}

void
ks_encode_bad_record(KsBuffer *out, const KsBadRecordReport *message)
{
	ks_put_u64(out, message->first.lsn_or_scan);
	ks_put_u64(out, message->first.ordinal);
	ks_put_u64(out, message->last.lsn_or_scan);
	ks_put_u64(out, message->last.ordinal);
	ks_put_string(out, message->topic);
	ks_put_string(out, message->event_id);
	ks_put_u32(out, message->rejection);
	ks_put_u32(out, message->is_skipped);
}

bool
ks_decode_bad_record(KsBytes payload, KsBadRecordReport *message)
{
	KsReader in = ks_reader(payload);

	message->first.lsn_or_scan = ks_get_u64(&in);
	message->first.ordinal = ks_get_u64(&in);
	message->last.lsn_or_scan = ks_get_u64(&in);
	message->last.ordinal = ks_get_u64(&in);
	message->topic = ks_get_string(&in);
	message->event_id = ks_get_string(&in);
	message->rejection = (int32_t) ks_get_bounded(&in, INT16_MAX);
	message->is_skipped = ks_get_bounded(&in, 1);
	return ks_reader_done(&in);
}

void
ks_put_digest(KsBuffer *out, const KsDigest *digest)
{
	ks_put_bytes(out, digest->key);
	ks_put_u64(out, digest->value);
	ks_put_u64(out, digest->position);
	ks_put_u32(out, digest->partition);
	ks_put_u32(out, digest->is_recent);
}

KsDigest
ks_get_digest(KsReader *in)
{
	KsDigest digest;

	digest.key = ks_get_bytes(in);
	digest.value = ks_get_u64(in);
	digest.position = ks_get_u64(in);
	digest.partition = ks_get_bounded(in, INT32_MAX);
	digest.is_recent = ks_get_bounded(in, 1);
	return digest;
}
