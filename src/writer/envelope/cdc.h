/*
 * cdc.h
 *		What "change-event" and "flat" have in common: their key and their headers.
 */
#ifndef KS_CDC_H
#define KS_CDC_H

#include "writer/envelope/own_row.h"
#include "writer/envelope/type.h"

#define KS_CDC_NAMESPACE "com.cdc.kafka"

/* The state of both envelopes begins with this. */
typedef struct KsCdcEnvelope
{
	KsEnvelope base;
	KsPart key_object; /* the key columns as JSON; not open if the key is a plain one */
	KsBuffer key_text;
	KsOwnRow key_row;
} KsCdcEnvelope;

/* Methods of a KsEnvelopeType, but for the first, which open() calls. */
extern bool ks_cdc_open_key(KsEnvelope *envelope, KsError *err);
extern bool ks_cdc_encode_key(KsEnvelope *envelope, const KsRecord *row, KsBuffer *out, KsSpan *key,
							  KsError *err);
extern bool ks_cdc_add_headers(KsEnvelope *envelope, const KsEvent *event, KsHeaderWriter *headers,
							   KsError *err);
extern void ks_cdc_close(KsEnvelope *envelope);

#endif
