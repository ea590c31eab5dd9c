/*
 * cdc_key_headers.h
 *		What "change-event" and "flat" have in common: their key and their headers.
 */
#ifndef KS_ENVELOPE_CDC_KEY_HEADERS_H
#define KS_ENVELOPE_CDC_KEY_HEADERS_H

#include "writer/envelope/envelope_type.h"

/* Of the records of these two envelopes, of schema changes and of dead letters. */
#define KS_CDC_NAMESPACE "com.cdc.kafka"

/* The state of both envelopes begins with this. */
typedef struct KsCdcEnvelope
{
	KsEnvelope base;
	KsPart key_object; /* the key columns as JSON; not open if the key is a plain one */
	KsBuffer key_text;
	KsOwnRow key_row;
	KsOwnRow own; /* what the envelope adds to the value */
} KsCdcEnvelope;

/* For open(): make the key, which is null if the table has none. */
extern bool ks_cdc_open_key(KsEnvelope *envelope, KsError *err);

/* The encode_key() of both envelopes. */
extern bool ks_cdc_encode_key(KsEnvelope *envelope, const KsInputRow *row, KsBuffer *out,
							  KsSpan *key, KsError *err);

/* Their add_headers(): "schema_version", "trace_id" and "source_timestamp_micros". */
extern bool ks_cdc_add_headers(KsEnvelope *envelope, const KsEvent *event, KsHeaderWriter *headers,
							   KsError *err);

/* Their close(). */
extern void ks_cdc_close(KsEnvelope *envelope);

#endif
