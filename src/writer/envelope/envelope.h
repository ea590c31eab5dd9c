/*
 * envelope.h
 *		Turns a table's changes into Kafka messages.  Does no I/O and keeps no globals.
 *
 * This is for those who encode.  To write an envelope, see envelope_type.h.
 */
#ifndef KS_ENVELOPE_H
#define KS_ENVELOPE_H

#include "writer/envelope/part.h"
#include "writer/envelope/routing.h"

/* The most that one change can make: a delete, its tombstone, and a create. */
#define KS_MAX_MESSAGES_PER_CHANGE 3

typedef struct KsEnvelope KsEnvelope;

/* Make all per-table decisions once.  Borrows its arguments until ks_envelope_close(). */
extern KsEnvelope *ks_envelope_open(const KsSchema *schema, const KsTableOptions *options,
									KsError *err);

/* Accepts NULL. */
extern void ks_envelope_close(KsEnvelope *envelope);

/* The schema that a registry must hold for this part, or NULL.  Valid until the close. */
extern const KsWireSchema *ks_envelope_wire_schema(const KsEnvelope *envelope, KsMessagePart part);

/* What a part that has such a schema is made of.  Valid until the close. */
extern const KsTree *ks_envelope_tree(const KsEnvelope *envelope, KsMessagePart part);

/* Set the registry's id for that schema, which each later message carries.  At first it is 0. */
extern void ks_envelope_set_registry_id(KsEnvelope *envelope, KsMessagePart part, uint32_t id);

/*
 * Append the change's keys and values to "out", describe them in "messages" and return how many
 * there are, which may be none.  For a bad record, returns -1 and leaves "out" as it was; the
 * error names the table, the key and the column.
 */
extern int ks_envelope_encode(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
							  KsBuffer *out, KsMessage *messages, KsError *err);

/*
 * False, with an error that names the row, if the worker marked this change as a bad record.  Ask
 * before encoding it: its row may lack values.
 */
extern bool ks_envelope_check_change(KsEnvelope *envelope, const KsBatch *batch,
									 const KsChange *change, KsError *err);

/*
 * False, with an error that names the row, if the change must be a dead letter because it has an
 * unavailable value that its message would pass off as a null.  ks_envelope_encode() then makes
 * only the messages that delete its old key, if that has changed.
 */
extern bool ks_envelope_check_values(KsEnvelope *envelope, const KsBatch *batch,
									 const KsChange *change, KsError *err);

/*
 * With "topic.column": the row's topic, unchecked and valid until the next call.  Sets in
 * *new_topic what the row says about creating it.
 */
extern bool ks_envelope_topic(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
							  const char **topic, KsNewTopic *new_topic, KsError *err);

/* For a bad record: append its key alone.  That is null if it cannot be encoded either. */
extern KsSpan ks_envelope_encode_key(KsEnvelope *envelope, const KsBatch *batch,
									 const KsChange *change, KsBuffer *out);

/*
 * Some changes make any number of messages, which we call a series: a TRUNCATE may make one for
 * each of the topic's partitions, and a new table version makes a schema change for each thing that
 * differs.  Returns their number, or -1 for a change that ks_envelope_encode() is to encode.
 */
extern int64_t ks_envelope_series_length(const KsEnvelope *envelope, const KsBatch *batch,
										 const KsChange *change, int32_t partitions);

/* Encode one message of a series.  Fails as ks_envelope_encode() does. */
extern bool ks_envelope_encode_in_series(KsEnvelope *envelope, const KsBatch *batch,
										 const KsChange *change, uint32_t index, KsBuffer *out,
										 KsMessage *message, KsError *err);

/*
 * For errors found after encoding: name the row, as in
 * 'row with key (id)=(5) of table "public.orders"', by its key columns, else its primary key.
 */
extern void ks_envelope_describe_row(KsEnvelope *envelope, const KsBatch *batch,
									 const KsChange *change, char *text, size_t text_bytes);

/*
 * For verify: take a value that was read from a topic and shown as JSON.  If it holds a row,
 * narrow "json" to the object that has the columns.
 */
extern KsValueHolds ks_envelope_find_row(const KsEnvelope *envelope, KsBytes *json);

/* The name of the column that takes most bytes in this row. */
extern const char *ks_envelope_largest_column(KsEnvelope *envelope, const KsBatch *batch,
											  const KsChange *change);

#endif
