/*
 * envelope_type.h
 *		What an envelope must define, and the pieces that it may use.
 *
 * An envelope is one file that defines a KsEnvelopeType, and a row in
 * common/options/envelope_list.h.  envelope.c turns a change into events, one for each message, and
 * does all that envelopes have in common: changes of key, tombstones, partitions, and the headers
 * that any of them may have.  What is left to an envelope is to build the trees of its key and its
 * value, and to say for each event which rows go into them.
 */
#ifndef KS_ENVELOPE_TYPE_H
#define KS_ENVELOPE_TYPE_H

#include "writer/envelope/event_id.h"
#include "writer/envelope/part.h"
#include "writer/envelope/routing.h"

/* What one message is about. */
typedef struct KsEvent
{
	const KsChange *change;
	const KsTransaction *transaction;
	const KsBatch *batch;  /* that holds those two */
	KsOperation operation; /* a change of key is a DELETE, and then an INSERT */
	bool is_tombstone;	   /* the one that follows a DELETE's own message */
	uint32_t number;	   /* tells apart the messages of one change, in their order */

	/*
	 * "columns" is NULL where there is no such row.  An UPDATE has a "before" only if that is
	 * whole.  A DELETE always has one, which may be partial.
	 */
	KsInputRow before;
	KsInputRow after;

	/* In a change of key, the row that has the other key.  Else "columns" is NULL. */
	KsInputRow other;
} KsEvent;

/* The one letter by which messages name an operation. */
static inline KsBytes
ks_operation_letter(KsOperation operation)
{
	return (KsBytes){&"rcudt"[operation], 1};
}

/* The UUID of the event's id.  The result points into "text". */
static inline KsBytes
ks_event_print_uuid(char text[KS_PRINT_BYTES], const KsEvent *event)
{
	char id[KS_EVENT_ID_BYTES];

	return ks_event_uuid(text, ks_event_id(id, event->transaction, event->change, event->number));
}

/* Each envelope's own state begins with this. */
typedef struct KsEnvelope
{
	const struct KsEnvelopeType *type;
	const KsSchema *schema;
	const KsTableOptions *options;
	KsPart key; /* its "columns" are chosen before open(), and may be none */
	KsPart value;
	bool follows_delete_with_tombstone; /* for open() to set */
	int32_t fixed_partition; /* likewise: that of rows that choose none; -1 for the partitioner's */

	KsRoutingColumns routing;
	bool always_has_extras; /* headers, or a timestamp from the row */
} KsEnvelope;

/* No method does I/O.  One that fails may leave anything at the end of "out". */
typedef struct KsEnvelopeType
{
	size_t envelope_bytes;

	/* Open the key and the value.  The envelope starts zeroed, but for its base. */
	bool (*open)(KsEnvelope *envelope, KsError *err);

	/* Append a row's key.  NULL if the row is the only input of the key's tree. */
	bool (*encode_key)(KsEnvelope *envelope, const KsInputRow *row, KsBuffer *out, KsSpan *key,
					   KsError *err);

	/* Append the value.  "value" is null, and at the end of "out", until this sets it. */
	bool (*encode_value)(KsEnvelope *envelope, const KsEvent *event, KsBuffer *out, KsSpan *value,
						 KsError *err);

	/* Add the envelope's own headers, if this message has any.  May be NULL. */
	bool (*add_headers)(KsEnvelope *envelope, const KsEvent *event, KsHeaderWriter *headers,
						KsError *err);

	/* For an envelope that makes several messages of each row: how many.  Else NULL. */
	uint32_t (*count_series)(const KsInputRow *row);

	/*
	 * Can a message tell a consumer that this column's value is unavailable, in a way that no null
	 * and no other value looks like?  NULL if such a row is left to the worker, which sends it
	 * again or makes a dead letter of it.
	 */
	bool (*can_mark_unavailable)(const KsEnvelope *envelope, uint32_t column);

	/* For verify: see ks_envelope_find_row().  NULL if the whole value is the row. */
	KsValueHolds (*find_row)(const KsEnvelope *envelope, KsBytes *json);

	/* Free what open() made beside the key and the value, even if that failed.  May be NULL. */
	void (*close)(KsEnvelope *envelope);

	bool has_headers_only_for_key_change; /* so add_headers() need not be called for others */
	bool truncates_every_partition; /* else a TRUNCATE is one message; either way with no key */
} KsEnvelopeType;

#define KS_ENVELOPE(id, name, is_choice, type, ...) extern const KsEnvelopeType type;
#include "common/options/envelope_list.h"
#undef KS_ENVELOPE

/* For open(): fail unless there are key columns. */
extern bool ks_envelope_require_key(const KsEnvelope *envelope, KsError *err);

/* For open(): make the key a record of its columns, which is null if any of them is. */
extern bool ks_envelope_open_plain_key(KsEnvelope *envelope, KsError *err);

/* The find_row() of an envelope whose row is its field "after". */
extern KsValueHolds ks_envelope_find_after(const KsEnvelope *envelope, KsBytes *json);

#endif
