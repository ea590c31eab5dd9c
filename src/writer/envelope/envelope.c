/*
 * envelope.c
 *		The "append" envelope: one message for each new row, whose value is the row.
 */
#include "writer/envelope/envelope.h"

#include <inttypes.h>

#include "common/alloc.h"
#include "writer/envelope/describe.h"
#include "writer/format/name.h"

#define NO_FIELD UINT32_MAX

/* Leaves room in an error message for what is wrong with the row. */
#define ROW_DESCRIPTION_BYTES 512

/* The only source of a message's columns. */
#define NEW_ROW 0

#define KEY_SUFFIX "_key"

typedef struct Part
{
	KsProjection columns;
	char *record_name;
	KsTree tree;
	KsEncoder *encoder; /* NULL if messages have no such part */
	bool nullable;		/* a null in any of the columns makes the part null */
} Part;

struct KsEnvelope
{
	const KsSchema *schema;
	char *namespace_name;
	KsProjection primary_key;
	Part key;
	Part value;
	uint32_t partition_field;
};

/* Records are named after the table. */
static void
begin_tree(const KsEnvelope *envelope, Part *part, const char *suffix)
{
	KsBuffer name;

	ks_buffer_init(&name);
	ks_append_identifier(&name, envelope->schema->first_table, KS_NAME_TYPE);
	ks_buffer_append(&name, suffix, strlen(suffix) + 1);
	part->record_name = name.data;
	part->tree.namespace_name = envelope->namespace_name;
	ks_tree_begin_record(&part->tree, "", part->record_name, NEW_ROW);
}

static bool
open_encoder(Part *part, KsFormatId format, KsError *err)
{
	ks_tree_end_record(&part->tree, 0);
	part->encoder = ks_encoder_open(ks_format_by_id(format), &part->tree, err);
	return part->encoder != NULL;
}

static void
close_part(Part *part)
{
	ks_encoder_close(part->encoder);
	ks_tree_free(&part->tree);
	ks_free(part->record_name);
	ks_free(part->columns.fields);
}

static bool
open_key(KsEnvelope *envelope, const KsOptions *options, KsError *err)
{
	Part *key = &envelope->key;

	if (options->key_columns.count == 0)
		return true;
	if (!ks_find_columns(envelope->schema, "key.column", &options->key_columns, &key->columns, err))
		return false;
	key->nullable = true;
	begin_tree(envelope, key, KEY_SUFFIX);
	ks_add_key_columns(&key->tree, envelope->schema, &key->columns, NEW_ROW);
	return open_encoder(key, ks_options_key_format(options), err);
}

static bool
choose_value_columns(KsEnvelope *envelope, const KsOptions *options, KsError *err)
{
	const KsSchema *schema = envelope->schema;
	KsProjection *columns = &envelope->value.columns;

	if (options->value_column != NULL)
		return ks_find_columns(schema, "value.column",
							   &(KsNameList){(char **) &options->value_column, 1}, columns, err);
	*columns = ks_value_columns(schema);
	if (options->format != KS_FORMAT_RAW || columns->count == 1)
		return true;
	ks_fail(err, KS_ERROR_PERMANENT,
			"format \"raw\" needs one column, but rows of table \"%s.%s\" have %u",
			schema->namespace_name, schema->table, columns->count);
	return ks_hint(err, "Set option \"value.column\" with kafka_sink.alter_sink(), and resume the "
						"sink.");
}

static bool
open_value(KsEnvelope *envelope, const KsOptions *options, KsError *err)
{
	Part *value = &envelope->value;
	KsFormatId format = options->value_column != NULL ? KS_FORMAT_RAW : options->format;

	if (!choose_value_columns(envelope, options, err))
		return false;
	value->nullable = format == KS_FORMAT_RAW;
	begin_tree(envelope, value, "");
	ks_add_value_columns(&value->tree, envelope->schema, &value->columns, NEW_ROW, options);
	return open_encoder(value, format, err);
}

static bool
open_partition(KsEnvelope *envelope, const KsOptions *options, KsError *err)
{
	const KsSchema *schema = envelope->schema;
	const KsField *field;

	if (options->partitioner != KS_PARTITIONER_EXPLICIT || options->partition_column == NULL)
		return true;
	if (!ks_find_column(schema, "partition.column", options->partition_column,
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
	envelope->namespace_name = ks_identifier(schema->first_namespace, KS_NAME_FIELD);
	envelope->primary_key = ks_primary_key_columns(schema);
	envelope->partition_field = NO_FIELD;
	if (open_value(envelope, options, err) && open_key(envelope, options, err) &&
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
	close_part(&envelope->key);
	close_part(&envelope->value);
	ks_free(envelope->namespace_name);
	ks_free(envelope->primary_key.fields);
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
	encoder_of(envelope, part)->registry_id = id;
}

static inline KsRecord
record_of(const KsBatch *batch, const KsChange *change)
{
	return (KsRecord){batch->chunks[change->chunk].columns, change->row};
}

static inline bool
is_null(const Part *part, const KsRecord *record)
{
	for (uint32_t i = 0; part->nullable && i < part->columns.count; i++)
	{
		if (ks_column_is_null(&record->columns[part->columns.fields[i]], record->row))
			return true;
	}
	return part->encoder == NULL;
}

static inline bool
encode_part(const Part *part, const KsRecord *record, KsBuffer *out, KsSpan *span, KsError *err)
{
	*span = (KsSpan){out->length, -1};
	if (is_null(part, record))
		return true;
	if (!ks_encode(part->encoder, record, out, err))
		return false;
	span->length = (int64_t) (out->length - span->at);
	return true;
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

static __attribute__((noinline)) void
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

	message->partition = -1;
	message->timestamp_ms = batch->transactions[change->transaction].commit_time_us / 1000;

	if ((envelope->partition_field == NO_FIELD ||
		 read_partition(envelope, &record, &message->partition, err)) &&
		encode_part(&envelope->key, &record, out, &message->key, err) &&
		encode_part(&envelope->value, &record, out, &message->value, err))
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
	const KsProjection *key =
		envelope->key.encoder ? &envelope->key.columns : &envelope->primary_key;

	ks_describe_row(envelope->schema, key, &record, text, text_bytes);
}

const char *
ks_envelope_largest_column(KsEnvelope *envelope, const KsBatch *batch, const KsChange *change)
{
	KsRecord record = record_of(batch, change);

	return ks_largest_column(envelope->schema, &record);
}
