/*
 * cdc_key_headers.c
 *		The key and the headers of "change-event" and "flat".
 *
 * The key is a ChangeEventKey, whose schema is the same for every table: its one field is a string
 * that holds the key columns as JSON.  In a format that has no fields, such as text, the key is a
 * plain one, as in "upsert".
 */
#include "writer/envelope/cdc_key_headers.h"

#define HALF_TRACE_DIGITS 16

bool
ks_cdc_open_key(KsEnvelope *envelope, KsError *err)
{
	KsCdcEnvelope *cdc = (KsCdcEnvelope *) envelope;
	KsFormatId format = ks_options_key_format(envelope->options);
	KsPart *key = &envelope->key;

	/*
	 * Without a key, a table's changes stay in order only if they all share a partition.  The first
	 * is the one that does not change when the topic gets more.
	 */
	if (key->columns.count == 0)
	{
		envelope->fixed_partition = 0;
		return true;
	}
	if (!ks_format_traits[format].has_fields)
		return ks_envelope_open_plain_key(envelope, err);

	ks_buffer_init(&cdc->key_text);
	ks_part_begin(&cdc->key_object, "", "");
	ks_add_key_columns(&cdc->key_object.tree, envelope->schema, &key->columns, 0);

	/* Unlike a plain key, this one can hold a null. */
	for (uint32_t i = 0; i < cdc->key_object.tree.count; i++)
		cdc->key_object.tree.nodes[i].required = false;
	ks_part_begin(key, KS_CDC_NAMESPACE, "ChangeEventKey");
	ks_tree_add_scalar(&key->tree, 0, 0, "partition_key", KS_KIND_TEXT, true)->field.number = 1;
	return ks_part_open(&cdc->key_object, KS_FORMAT_JSON, err) && ks_part_open(key, format, err);
}

bool
ks_cdc_encode_key(KsEnvelope *envelope, const KsInputRow *row, KsBuffer *out, KsSpan *key,
				  KsError *err)
{
	KsCdcEnvelope *cdc = (KsCdcEnvelope *) envelope;
	KsInputRow own = {.columns = cdc->key_row.columns};

	if (cdc->key_object.encoder == NULL)
		return ks_part_encode(&envelope->key, row, out, key, err);
	cdc->key_text.length = 0;
	if (!ks_encode(cdc->key_object.encoder, row, &cdc->key_text, err))
		return false;
	ks_own_set_bytes(&cdc->key_row, 0, ks_buffer_bytes(&cdc->key_text));
	return ks_part_encode(&envelope->key, &own, out, key, err);
}

/* A trace id is the commit's time and LSN, which no two transactions share. */
bool
ks_cdc_add_headers(KsEnvelope *envelope, const KsEvent *event, KsHeaderWriter *headers,
				   KsError *err)
{
	const KsEncoder *value = envelope->value.encoder;
	const KsTransaction *transaction = event->transaction;
	char trace[2 * HALF_TRACE_DIGITS];

	ks_print_hex(trace, (uint64_t) transaction->commit_time_us, HALF_TRACE_DIGITS);
	ks_print_hex(trace + HALF_TRACE_DIGITS, transaction->commit_lsn, HALF_TRACE_DIGITS);
	ks_header_add_integer(headers, "schema_version",
						  value->wire_schema.text != NULL ? value->registry_id
														  : envelope->schema->version);
	ks_header_add(headers, "trace_id", (KsBytes){trace, sizeof(trace)});
	ks_header_add_integer(headers, "source_timestamp_micros", transaction->commit_time_us);
	return true;
}

void
ks_cdc_close(KsEnvelope *envelope)
{
	KsCdcEnvelope *cdc = (KsCdcEnvelope *) envelope;

	ks_part_close(&cdc->key_object);
	ks_buffer_free(&cdc->key_text);
}
