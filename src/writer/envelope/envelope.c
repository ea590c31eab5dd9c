/*
 * envelope.c
 *		The "append" envelope: one message for each new row, whose value is the row.
 *
 * Options are as of now and a schema is as of its rows, so options find their
 * columns by the fields' option names, while messages show the labels.
 */
#include "writer/envelope/envelope.h"

#include <inttypes.h>

#include "common/alloc.h"
#include "writer/envelope/describe.h"
#include "writer/format/format.h"

#define NO_FIELD UINT32_MAX

/* Leaves room in an error message for what is wrong with the row. */
#define ROW_DESCRIPTION_BYTES 512

struct KsEnvelope
{
	const KsSchema *schema;
	KsProjection value_columns;
	KsProjection key_columns;
	KsProjection primary_key;
	KsEncoder *value;
	KsEncoder *key; /* NULL if messages have none */
	uint32_t partition_field;
};

static KsProjection
all_columns(const KsSchema *schema)
{
	KsProjection columns = {.fields = ks_alloc(schema->nfields * sizeof(uint32_t))};

	for (uint32_t i = 0; i < schema->nfields; i += schema->fields[i].span)
		columns.fields[columns.count++] = i;
	return columns;
}

static uint32_t
find_key_position(const KsSchema *schema, uint32_t position)
{
	for (uint32_t i = 0; i < schema->nfields; i += schema->fields[i].span)
	{
		if (schema->fields[i].key_position == position)
			return i;
	}
	return NO_FIELD;
}

static KsProjection
primary_key_columns(const KsSchema *schema)
{
	KsProjection key = {.fields = ks_alloc(schema->nfields * sizeof(uint32_t))};
	uint32_t field;

	while ((field = find_key_position(schema, key.count + 1)) != NO_FIELD)
		key.fields[key.count++] = field;
	return key;
}

static bool
find_column(const KsSchema *schema, const char *option, const char *name, uint32_t *field,
			KsError *err)
{
	for (uint32_t i = 0; i < schema->nfields; i += schema->fields[i].span)
	{
		if (name[0] != '\0' && strcmp(schema->fields[i].option_name, name) == 0)
		{
			*field = i;
			return true;
		}
	}
	ks_fail(err, KS_ERROR_PERMANENT,
			"rows of table \"%s.%s\" lack column \"%s\", which option \"%s\" names",
			schema->namespace_name, schema->table, name, option);
	ks_detail(err, "Rows that were written before a column was added do not have it.");
	return ks_hint(err, "Change the option with kafka_sink.alter_sink() until these rows are "
						"delivered, and resume the sink.");
}

static bool
open_key(KsEnvelope *envelope, const KsNameList *names, KsError *err)
{
	KsProjection *key = &envelope->key_columns;

	if (names->count == 0)
		return true;
	key->count = names->count;
	key->fields = ks_alloc(key->count * sizeof(uint32_t));
	for (uint32_t i = 0; i < key->count; i++)
	{
		if (!find_column(envelope->schema, "key.column", names->names[i], &key->fields[i], err))
			return false;
	}
	envelope->key = ks_format_text.open(envelope->schema, key, err);
	return envelope->key != NULL;
}

static bool
open_partition(KsEnvelope *envelope, const KsOptions *options, KsError *err)
{
	const KsSchema *schema = envelope->schema;
	const KsField *field;

	if (options->partitioner != KS_PARTITIONER_EXPLICIT || options->partition_column == NULL)
		return true;
	if (!find_column(schema, "partition.column", options->partition_column,
					 &envelope->partition_field, err))
		return false;

	field = &schema->fields[envelope->partition_field];
	if (field->kind == KS_KIND_INT16 || field->kind == KS_KIND_INT32 ||
		field->kind == KS_KIND_INT64)
		return true;
	ks_fail(err, KS_ERROR_PERMANENT,
			"partition column \"%s\" of table \"%s.%s\" is of type %s, not an integer",
			field->label, schema->namespace_name, schema->table, field->type_name);
	return ks_hint(err, "Change option \"partition.column\" or \"partitioner\" with "
						"kafka_sink.alter_sink(), and resume the sink.");
}

KsEnvelope *
ks_envelope_open(const KsSchema *schema, const KsOptions *options, KsError *err)
{
	KsEnvelope *envelope = ks_alloc(sizeof(KsEnvelope));

	envelope->schema = schema;
	envelope->value_columns = all_columns(schema);
	envelope->primary_key = primary_key_columns(schema);
	envelope->partition_field = NO_FIELD;
	envelope->value = ks_format_by_id(options->format)->open(schema, &envelope->value_columns, err);
	if (envelope->value != NULL && open_key(envelope, &options->key_columns, err) &&
		open_partition(envelope, options, err))
		return envelope;

	ks_envelope_close(envelope);
	return NULL;
}

void
ks_envelope_close(KsEnvelope *envelope)
{
	if (envelope == NULL)
		return;
	if (envelope->value != NULL)
		envelope->value->format->close(envelope->value);
	if (envelope->key != NULL)
		envelope->key->format->close(envelope->key);
	ks_free(envelope->value_columns.fields);
	ks_free(envelope->key_columns.fields);
	ks_free(envelope->primary_key.fields);
	ks_free(envelope);
}

static KsEncoder *
encoder_of(const KsEnvelope *envelope, KsMessagePart part)
{
	return part == KS_PART_KEY ? envelope->key : envelope->value;
}

const KsWireSchema *
ks_envelope_wire_schema(const KsEnvelope *envelope, KsMessagePart part)
{
	const KsEncoder *encoder = encoder_of(envelope, part);

	return encoder != NULL && encoder->wire_schema.text != NULL ? &encoder->wire_schema : NULL;
}

void
ks_envelope_set_registry_id(KsEnvelope *envelope, KsMessagePart part, uint32_t id)
{
	encoder_of(envelope, part)->registry_id = id;
}

static inline KsRecord
record_of(const KsBatch *batch, const KsChange *change)
{
	return (KsRecord){batch->chunks[change->chunk].columns, change->row};
}

static inline bool
encode_span(KsEncoder *encoder, const KsRecord *record, KsBuffer *out, KsSpan *span, KsError *err)
{
	span->at = out->length;
	if (!encoder->format->encode(encoder, record, out, err))
		return false;
	span->length = (int64_t) (out->length - span->at);
	return true;
}

static bool
has_key(const KsEnvelope *envelope, const KsRecord *record)
{
	for (uint32_t i = 0; i < envelope->key_columns.count; i++)
	{
		if (ks_column_is_null(&record->columns[envelope->key_columns.fields[i]], record->row))
			return false;
	}
	return envelope->key != NULL;
}

static bool
read_partition(const KsEnvelope *envelope, const KsRecord *record, int32_t *partition, KsError *err)
{
	const KsField *field = &envelope->schema->fields[envelope->partition_field];
	const KsColumn *column = &record->columns[envelope->partition_field];
	int64_t number;

	if (ks_column_is_null(column, record->row))
		return ks_fail(err, KS_ERROR_BAD_RECORD, "partition column \"%s\" is null", field->label);

	if (field->kind == KS_KIND_INT16)
		number = KS_COLUMN_VALUE(column, int16_t, record->row);
	else if (field->kind == KS_KIND_INT32)
		number = KS_COLUMN_VALUE(column, int32_t, record->row);
	else
		number = KS_COLUMN_VALUE(column, int64_t, record->row);

	if (number < 0 || number > INT32_MAX)
		return ks_fail(err, KS_ERROR_BAD_RECORD,
					   "partition column \"%s\" holds %" PRId64 ", which is not a partition number",
					   field->label, number);
	*partition = (int32_t) number;
	return true;
}

static void
name_row_in_error(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change, KsError *err)
{
	KsError cause = *err;
	char row[ROW_DESCRIPTION_BYTES];

	ks_envelope_describe_row(envelope, batch, change, row, sizeof(row));
	ks_fail(err, cause.kind, "could not encode %s: %s", row, cause.message);
	ks_detail(err, "%s", cause.detail);
	ks_hint(err, "%s", cause.hint);
}

int
ks_envelope_encode(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
				   KsBuffer *out, KsMessage *messages, KsError *err)
{
	KsRecord record = record_of(batch, change);
	KsMessage *message = &messages[0];
	size_t start = out->length;

	message->key = (KsSpan){start, -1};
	message->partition = -1;
	message->timestamp_ms = batch->transactions[change->transaction].commit_time_us / 1000;

	if ((envelope->partition_field == NO_FIELD ||
		 read_partition(envelope, &record, &message->partition, err)) &&
		(!has_key(envelope, &record) ||
		 encode_span(envelope->key, &record, out, &message->key, err)) &&
		encode_span(envelope->value, &record, out, &message->value, err))
		return 1;

	out->length = start;
	name_row_in_error(envelope, batch, change, err);
	return -1;
}

void
ks_envelope_describe_row(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change,
						 char *text, size_t text_bytes)
{
	KsRecord record = record_of(batch, change);
	const KsProjection *key = envelope->key ? &envelope->key_columns : &envelope->primary_key;

	ks_describe_row(envelope->schema, key, &record, text, text_bytes);
}

const char *
ks_envelope_largest_column(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change)
{
	KsRecord record = record_of(batch, change);

	return ks_largest_column(envelope->schema, &record);
}
