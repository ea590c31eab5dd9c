/*
 * envelope.h
 *		Turns a table's changes into Kafka messages.  Does no I/O and keeps no globals.
 */
#ifndef KS_ENVELOPE_H
#define KS_ENVELOPE_H

#include "writer/format/format.h"

/* A part of the caller's buffer, which may move.  A length of -1 is Kafka's null. */
typedef struct KsSpan
{
	size_t at;
	int64_t length;
} KsSpan;

typedef struct KsMessage
{
	KsSpan key;
	KsSpan value;
	int64_t timestamp_ms;
	int32_t partition;	   /* from "partition.column" and not negative, else -1 */
	uint32_t header_bytes; /* 0 if it has none; they follow the value */
} KsMessage;

/* The most that one change can make: a delete, its tombstone, and a create. */
#define KS_MAX_MESSAGES_PER_CHANGE 3

/* As headers.h lays them out. */
static inline KsBytes
ks_message_headers(const KsMessage *message, const KsBuffer *out)
{
	size_t at = message->value.at + (message->value.length > 0 ? message->value.length : 0);

	return (KsBytes){out->data + at, message->header_bytes};
}

typedef enum KsMessagePart
{
	KS_PART_KEY,
	KS_PART_VALUE,
} KsMessagePart;

#define KS_MESSAGE_PARTS 2

typedef struct KsEnvelope KsEnvelope;

/* Make all per-table decisions once.  Borrows its arguments until ks_envelope_close(). */
extern KsEnvelope *ks_envelope_open(const KsSchema *schema, const KsOptions *options, KsError *err);
extern void ks_envelope_close(KsEnvelope *envelope);

/* The schema that a registry must hold for this part, or NULL.  Valid until the close. */
extern const KsWireSchema *ks_envelope_wire_schema(const KsEnvelope *envelope, KsMessagePart part);

/* What a part that has such a schema is made of.  Likewise. */
extern const KsTree *ks_envelope_tree(const KsEnvelope *envelope, KsMessagePart part);

/* The registry's id for that schema, with which the part begins from now on.  At first it is 0. */
extern void ks_envelope_set_registry_id(KsEnvelope *envelope, KsMessagePart part, uint32_t id);

/*
 * Append the change's keys and values to "out", describe them in "messages" and return how many
 * there are, which may be none.  For a bad record, returns -1 and leaves "out" as it was; the
 * error names the table, the key and the column.
 */
extern int ks_envelope_encode(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
							  KsBuffer *out, KsMessage *messages, KsError *err);

/* If this is so, call the second function for each partition, in place of ks_envelope_encode(). */
extern bool ks_envelope_goes_to_every_partition(const KsEnvelope *envelope, const KsChange *change);
extern bool ks_envelope_encode_for_partition(KsEnvelope *envelope, const KsBatch *batch,
											 const KsChange *change, int32_t partition,
											 KsBuffer *out, KsMessage *message, KsError *err);

/*
 * For errors found after encoding: name the row, as in
 * 'row with key (id)=(5) of table "public.orders"', by its key columns, else its primary key.
 */
extern void ks_envelope_describe_row(KsEnvelope *envelope, const KsBatch *batch,
									 const KsChange *change, char *text, size_t text_bytes);

/* The name of the column that takes most bytes in this row. */
extern const char *ks_envelope_largest_column(KsEnvelope *envelope, const KsBatch *batch,
											  const KsChange *change);

#endif
