/*
 * envelope.c
 *		Turns a change into its messages, whatever the envelope.
 *
 * An update that moves a row to another key, or to another partition, becomes a delete followed by
 * a create.  Otherwise the row would live on where it was.
 */
#include "writer/envelope/envelope.h"

#include "common/base/alloc.h"
#include "writer/envelope/describe_row.h"
#include "writer/envelope/envelope_type.h"

/* Leaves room in an error message for what is wrong with the row. */
#define ROW_DESCRIPTION_BYTES 512

/* A message keeps its number whether or not those before it are sent. */
#define TOMBSTONE_NUMBER 1
#define NEW_KEY_NUMBER 2

/* The encoding of one change. */
typedef struct Job
{
	KsEnvelope *envelope;
	KsBuffer *out;
	KsMessage *next; /* the first that is not filled in */
	KsError *err;
} Job;

/* Where a row's messages go. */
typedef struct Address
{
	KsSpan key;
	int32_t partition;
} Address;

static const KsEnvelopeType *const types[] = {
#define KS_ENVELOPE(id, name, is_choice, type, ...) [id] = &(type),
#include "common/options/envelope_list.h"
#undef KS_ENVELOPE
};

KsEnvelope *
ks_envelope_open(const KsSchema *schema, const KsTableOptions *options, KsError *err)
{
	const KsEnvelopeType *type = types[options->envelope];
	KsEnvelope *envelope = ks_alloc(type->envelope_bytes);
	bool has_key_columns = options->key_columns.count > 0;

	envelope->type = type;
	envelope->schema = schema;
	envelope->options = options;
	envelope->fixed_partition = -1;
	envelope->always_has_extras =
		(type->add_headers != NULL && !type->has_headers_only_for_key_change) ||
		options->metadata_headers || options->headers_column != NULL ||
		options->timestamp_column != NULL;
	if (!has_key_columns && ks_envelope_of(options)->is_keyed)
		envelope->key.columns = ks_primary_key_columns(schema);
	if ((!has_key_columns || ks_find_columns(schema, "key.column", &options->key_columns,
											 &envelope->key.columns, err)) &&
		type->open(envelope, err) && ks_routing_open(&envelope->routing, schema, options, err))
		return envelope;

	ks_envelope_close(envelope);
	return NULL;
}

void
ks_envelope_close(KsEnvelope *envelope)
{
	if (envelope == NULL)
		return;
	if (envelope->type->close != NULL)
		envelope->type->close(envelope);
	ks_part_close(&envelope->key);
	ks_part_close(&envelope->value);
	ks_routing_close(&envelope->routing);
	ks_free(envelope);
}

static KsEncoder *
encoder_of(const KsEnvelope *envelope, KsMessagePart part)
{
	return part == KS_PART_KEY ? envelope->key.encoder : envelope->value.encoder;
}

const KsWireSchema *
ks_envelope_wire_schema(const KsEnvelope *envelope, KsMessagePart part)
{
	const KsEncoder *encoder = encoder_of(envelope, part);

	return encoder != NULL && encoder->wire_schema.text != NULL ? &encoder->wire_schema : NULL;
}

const KsTree *
ks_envelope_tree(const KsEnvelope *envelope, KsMessagePart part)
{
	return encoder_of(envelope, part)->tree;
}

void
ks_envelope_set_registry_id(KsEnvelope *envelope, KsMessagePart part, uint32_t id)
{
	KS_ASSERT(ks_envelope_wire_schema(envelope, part) != NULL);
	encoder_of(envelope, part)->registry_id = id;
}

/* The change's own row: the old one of a delete, and else the new one. */
static inline KsInputRow
row_of(const KsBatch *batch, const KsChange *change)
{
	return (KsInputRow){.columns = batch->chunks[change->chunk].columns,
						.row = change->row,
						.nunavailable = change->nunavailable,
						.unavailable = batch->unavailable + change->first_unavailable};
}

static KS_ALWAYS_INLINE bool
encode_key(KsEnvelope *envelope, const KsInputRow *row, KsBuffer *out, KsSpan *key, KsError *err)
{
	if (envelope->type->encode_key != NULL)
		return envelope->type->encode_key(envelope, row, out, key, err);
	return ks_part_encode(&envelope->key, row, out, key, err);
}

/* Append the row's key, and find its partition if that does not depend on the key. */
static KS_ALWAYS_INLINE bool
find_address(const Job *job, const KsInputRow *row, Address *address)
{
	KsEnvelope *envelope = job->envelope;

	/* A null in a key is never left out, or a delete's key would differ from its row's. */
	KsInputRow whole = {.columns = row->columns, .row = row->row};

	address->partition = envelope->fixed_partition;
	if (envelope->routing.partition != KS_NO_FIELD &&
		!ks_routing_partition(&envelope->routing, row, &address->partition, job->err))
		return false;
	return encode_key(envelope, &whole, job->out, &address->key, job->err);
}

/* A key with a null in place of an unavailable value would be that of another row, or of none. */
static bool
check_key_is_whole(const KsEnvelope *envelope, const KsInputRow *row, KsError *err)
{
	const KsProjection *key = &envelope->key.columns;

	for (uint32_t i = 0; i < key->count; i++)
	{
		if (ks_is_unavailable(row, key->fields[i]))
			return ks_fail(err, KS_ERROR_BAD_RECORD,
						   "the out-of-line value of key column \"%s\" is no longer available",
						   envelope->schema->fields[key->fields[i]].label);
	}
	return true;
}

/*
 * Find an unavailable column of this row that its message would pass off as a null, or return NULL.
 * A column that gives the message its partition, timestamp or headers is always such a one.
 */
static const KsField *
find_unmarkable(const KsEnvelope *envelope, const KsInputRow *row)
{
	for (uint32_t i = 0; i < row->nunavailable; i++)
	{
		const KsField *field = &envelope->schema->fields[row->unavailable[i]];

		if (envelope->type->can_mark_unavailable == NULL ||
			ks_options_route_by(envelope->options, field->option_name) ||
			!envelope->type->can_mark_unavailable(envelope, row->unavailable[i]))
			return field;
	}
	return NULL;
}

static void
add_unavailable_header(const KsSchema *schema, const KsInputRow *row, KsHeaderWriter *headers)
{
	size_t at = ks_header_begin(headers, "__unavailable");

	for (uint32_t i = 0; i < row->nunavailable; i++)
	{
		const char *label = schema->fields[row->unavailable[i]].label;

		ks_buffer_append_char(headers->out, i == 0 ? '[' : ',');
		ks_append_json_string(headers->out, (KsBytes){label, strlen(label)});
	}
	ks_buffer_append_char(headers->out, ']');
	ks_header_end(headers, at);
}

static void
add_metadata_headers(const KsSchema *schema, const KsEvent *event, KsHeaderWriter *headers)
{
	char id[KS_EVENT_ID_BYTES];
	size_t at;

	ks_header_add(headers, "__event_id",
				  ks_event_id(id, event->transaction, event->change, event->number));
	at = ks_header_begin(headers, "__table");
	ks_buffer_append_string(headers->out, schema->namespace_name);
	ks_buffer_append_char(headers->out, '.');
	ks_buffer_append_string(headers->out, schema->table);
	ks_header_end(headers, at);
	ks_header_add(headers, "__op", ks_operation_letter(event->operation));
	ks_header_add_integer(headers, "__xid", event->transaction->xid);
	ks_header_add_integer(headers, "__epoch", (int64_t) event->batch->epoch);
}

/* Add the headers, which follow the value, and take the timestamp from the row if it has one. */
static bool
add_extras(KsEnvelope *envelope, const KsEvent *event, KsBuffer *out, KsMessage *message,
		   KsError *err)
{
	const KsInputRow *row = event->after.columns != NULL ? &event->after : &event->before;
	KsHeaderWriter headers = {.out = out};

	if (row->columns != NULL &&
		(!ks_routing_timestamp(&envelope->routing, row, &message->timestamp_ms, err) ||
		 !ks_routing_add_headers(&envelope->routing, row, &headers, err)))
		return false;
	if (envelope->type->add_headers != NULL &&
		!envelope->type->add_headers(envelope, event, &headers, err))
		return false;
	if (envelope->options->metadata_headers)
		add_metadata_headers(envelope->schema, event, &headers);
	if (event->after.nunavailable > 0)
		add_unavailable_header(envelope->schema, &event->after, &headers);
	message->header_bytes = (uint32_t) ks_headers_finish(&headers);
	return true;
}

/* Fill in the next message.  Its key has been appended already. */
static KS_ALWAYS_INLINE bool
add_message(Job *job, const KsEvent *event, Address address)
{
	KsEnvelope *envelope = job->envelope;
	KsMessage *message = job->next++;

	*message = (KsMessage){
		.key = address.key,
		.value = {job->out->length, -1},
		.timestamp_ms = event->transaction->commit_time_us / 1000,
		.partition = address.partition,
	};
	if (!event->is_tombstone &&
		!envelope->type->encode_value(envelope, event, job->out, &message->value, job->err))
		return false;
	return (!envelope->always_has_extras && event->after.nunavailable == 0 &&
			event->other.columns == NULL) ||
		   add_extras(envelope, event, job->out, message, job->err);
}

/* Add a delete of the event's "before", and its tombstone if the envelope has one. */
static bool
add_delete(Job *job, KsEvent event, Address address)
{
	/* A mirror's topic has taken no row whose key was null, and would not take its tombstone. */
	if (address.key.length < 0 && ks_envelope_of(job->envelope->options)->mirrors_table)
		return true;

	event.operation = KS_OP_DELETE;
	event.after = (KsInputRow){0};
	if (!add_message(job, &event, address))
		return false;
	event.is_tombstone = true;
	event.number = TOMBSTONE_NUMBER;
	return !job->envelope->follows_delete_with_tombstone || add_message(job, &event, address);
}

/*
 * Add the messages for an event that has an "after", and a "before" if the WAL has the old row.
 * The new row gets none if it has an unavailable value that cannot be marked.
 */
static bool
add_changed_row(Job *job, KsEvent *event)
{
	const KsTableOptions *options = job->envelope->options;
	Address old;
	Address new;

	if (!check_key_is_whole(job->envelope, &event->after, job->err) ||
		!find_address(job, &event->after, &new))
		return false;
	old = new;
	if (event->before.columns != NULL && !find_address(job, &event->before, &old))
		return false;

	if (old.partition != new.partition || old.key.length != new.key.length ||
		!ks_bytes_equal(ks_span_bytes(job->out, old.key), ks_span_bytes(job->out, new.key)))
	{
		event->other = event->after;
		if (ks_options_send(options, KS_OP_DELETE) && !add_delete(job, *event, old))
			return false;
		if (!ks_options_send(options, KS_OP_INSERT))
			return true;
		event->operation = KS_OP_INSERT;
		event->number = NEW_KEY_NUMBER;
		event->other = event->before;
	}
	if (event->operation == KS_OP_INSERT || event->before.is_partial)
		event->before = (KsInputRow){0};
	return find_unmarkable(job->envelope, &event->after) != NULL || add_message(job, event, new);
}

/* Field by field, because gcc clears a struct of this size with "rep stos", which takes 25 ns. */
static KS_ALWAYS_INLINE void
init_event(KsEvent *event, const KsBatch *batch, const KsChange *change)
{
	event->change = change;
	event->batch = batch;
	event->transaction = &batch->transactions[change->transaction];
	event->operation = change->operation;
	event->is_tombstone = false;
	event->number = 0;
	event->before = event->after = event->other = (KsInputRow){0};
}

/* Every change but a new row with all its values.  Kept apart so that that case stays lean. */
static __attribute__((noinline)) bool
add_other_messages(Job *job, const KsBatch *batch, const KsChange *change)
{
	const KsColumn *columns = batch->chunks[change->chunk].columns;
	KsInputRow old = {columns, change->old_row, .is_partial = change->old_is_partial};
	Address address = {{job->out->length, -1}, -1};
	KsEvent event;

	init_event(&event, batch, change);
	if (change->operation == KS_OP_TRUNCATE)
		return add_message(job, &event, address);
	if (change->operation == KS_OP_DELETE)
	{
		event.before = old;
		event.before.row = change->row;
		return find_address(job, &event.before, &address) && add_delete(job, event, address);
	}
	event.after = row_of(batch, change);
	if (change->operation == KS_OP_UPDATE && change->old_row != KS_NO_ROW)
		event.before = old;
	return add_changed_row(job, &event);
}

static __attribute__((noinline)) void
name_row_in_error(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change, KsError *err)
{
	char row[ROW_DESCRIPTION_BYTES];

	ks_envelope_describe_row(envelope, batch, change, row, sizeof(row));
	ks_prefix(err, "could not encode %s", row);
}

int
ks_envelope_encode(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
				   KsBuffer *out, KsMessage *messages, KsError *err)
{
	Job job = {envelope, out, messages, err};
	bool is_new = change->operation == KS_OP_READ || change->operation == KS_OP_INSERT;
	size_t start = out->length;
	bool done;

	if (is_new && change->nunavailable == 0)
	{
		Address address;
		KsEvent event;

		init_event(&event, batch, change);
		event.after.columns = batch->chunks[change->chunk].columns;
		event.after.row = change->row;
		done = find_address(&job, &event.after, &address) && add_message(&job, &event, address);
	}
	else
		done = add_other_messages(&job, batch, change);
	KS_ASSERT(job.next - messages <= KS_MAX_MESSAGES_PER_CHANGE);
	if (done)
		return (int) (job.next - messages);

	out->length = start;
	name_row_in_error(envelope, batch, change, err);
	return -1;
}

bool
ks_envelope_check_change(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
						 KsError *err)
{
	const KsBadRecord *bad = ks_batch_bad_record(batch, change);
	char row[ROW_DESCRIPTION_BYTES];

	if (bad == NULL)
		return true;
	ks_envelope_describe_row(envelope, batch, change, row, sizeof(row));
	*err = bad->reason;
	return ks_prefix(err, "could not send %s", row);
}

bool
ks_envelope_check_values(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
						 KsError *err)
{
	KsInputRow row = row_of(batch, change);
	const KsField *field = find_unmarkable(envelope, &row);

	if (field == NULL || envelope->type->can_mark_unavailable == NULL)
		return true;
	ks_fail(err, KS_ERROR_BAD_RECORD,
			"the out-of-line value of column \"%s\" is no longer available", field->label);
	ks_detail(err, "The update left it alone, and its message could not tell that from a null.");
	name_row_in_error(envelope, batch, change, err);
	return false;
}

bool
ks_envelope_topic(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
				  const char **topic, KsNewTopic *new_topic, KsError *err)
{
	KsInputRow row = row_of(batch, change);

	if (ks_routing_topic(&envelope->routing, &row, topic, new_topic, err))
		return true;
	name_row_in_error(envelope, batch, change, err);
	return false;
}

KsSpan
ks_envelope_encode_key(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
					   KsBuffer *out)
{
	KsInputRow row = row_of(batch, change);
	KsError ignored;
	KsSpan key;

	if (change->operation != KS_OP_TRUNCATE && check_key_is_whole(envelope, &row, &ignored) &&
		encode_key(envelope, &row, out, &key, &ignored))
		return key;
	return (KsSpan){out->length, -1};
}

int64_t
ks_envelope_series_length(const KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
						  int32_t partitions)
{
	KsInputRow row = row_of(batch, change);

	if (envelope->type->count_series != NULL)
		return envelope->type->count_series(&row);
	return change->operation == KS_OP_TRUNCATE && envelope->type->truncates_every_partition
			   ? partitions
			   : -1;
}

bool
ks_envelope_encode_in_series(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
							 uint32_t index, KsBuffer *out, KsMessage *message, KsError *err)
{
	Job job = {envelope, out, message, err};
	size_t start = out->length;
	Address address = {{start, -1}, (int32_t) index};
	KsEvent event;

	init_event(&event, batch, change);
	KS_ASSERT(envelope->type->count_series != NULL || change->operation == KS_OP_TRUNCATE);
	event.number = index;
	if (envelope->type->count_series != NULL)
		event.after = row_of(batch, change);
	if ((event.after.columns == NULL || find_address(&job, &event.after, &address)) &&
		add_message(&job, &event, address))
		return true;
	out->length = start;
	name_row_in_error(envelope, batch, change, err);
	return false;
}

void
ks_envelope_describe_row(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
						 char *text, size_t text_bytes)
{
	KsProjection primary_key = ks_primary_key_columns(envelope->schema);
	const KsProjection *key =
		envelope->key.columns.count > 0 ? &envelope->key.columns : &primary_key;
	KsInputRow row = row_of(batch, change);

	ks_describe_row(envelope->schema, change->operation == KS_OP_TRUNCATE ? NULL : key, &row, text,
					text_bytes);
	ks_free(primary_key.fields);
}

const char *
ks_envelope_largest_column(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change)
{
	KsInputRow row = row_of(batch, change);

	return ks_describe_largest_column(envelope->schema, &row);
}

KsValueHolds
ks_envelope_find_row(const KsEnvelope *envelope, KsBytes *json)
{
	return envelope->type->find_row != NULL ? envelope->type->find_row(envelope, json)
											: KS_HOLDS_ROW;
}
