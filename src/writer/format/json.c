/*
 * json.c
 *		Rows as JSON, and keys as text, which is defined by way of JSON.
 *
 * The output is that of the server's to_json(), but for bytea, money and types
 * that have a cast to json.  A node, a field and a column describe the same thing
 * and are laid out alike, so one index steps to a nested one in all three.
 */
#include "common/alloc.h"
#include "writer/format/format.h"
#include "writer/format/print.h"
#include "writer/format/unicode.h"

/* A label is copied in pieces of this size, which is much faster than an exact memcpy(). */
#define LABEL_STEP_BYTES 16

typedef struct JsonNode
{
	KsKind kind;
	uint32_t span;
	uint32_t scale;
	size_t label_at; /* of "name": in the encoder's labels */
	size_t label_bytes;
} JsonNode;

typedef struct JsonEncoder
{
	KsEncoder base;
	const KsSchema *schema;
	const KsProjection *columns;
	JsonNode *nodes;
	KsBuffer labels;
} JsonEncoder;

static bool append_value(const JsonEncoder *json, const JsonNode *node, const KsColumn *column,
						 uint32_t row, KsBuffer *out);

static inline void
append_label(const JsonEncoder *json, const JsonNode *node, KsBuffer *out)
{
	const char *label = json->labels.data + node->label_at;
	size_t bytes = node->label_bytes;
	char *at = ks_buffer_reserve(out, bytes + LABEL_STEP_BYTES);

	for (size_t i = 0; i < bytes; i += LABEL_STEP_BYTES)
		memcpy(at + i, label + i, LABEL_STEP_BYTES);
	out->length += bytes;
}

/* Each member or element is followed by a comma; the bracket takes the place of the last. */
static inline void
close_bracket(KsBuffer *out, char bracket)
{
	if (out->data[out->length - 1] == ',')
		out->length--;
	ks_buffer_append_char(out, bracket);
}

static inline bool
append_member(const JsonEncoder *json, const JsonNode *node, const KsColumn *column, uint32_t row,
			  KsBuffer *out)
{
	append_label(json, node, out);
	if (!append_value(json, node, column, row, out))
		return false;
	ks_buffer_append_char(out, ',');
	return true;
}

static bool
append_struct(const JsonEncoder *json, const JsonNode *node, const KsColumn *column, uint32_t row,
			  KsBuffer *out)
{
	ks_buffer_append_char(out, '{');
	for (uint32_t i = 1; i < node->span; i += node[i].span)
	{
		if (!append_member(json, &node[i], &column[i], row, out))
			return false;
	}
	close_bracket(out, '}');
	return true;
}

/* Append the elements from "*next" on, nested in "ndimensions" levels of brackets. */
static bool
append_elements(const JsonEncoder *json, const JsonNode *node, const KsColumn *column,
				uint32_t *next, const uint32_t *lengths, uint32_t ndimensions, KsBuffer *out)
{
	ks_buffer_append_char(out, '[');
	for (uint32_t i = 0; i < lengths[0]; i++)
	{
		if (ndimensions > 1
				? !append_elements(json, node, column, next, lengths + 1, ndimensions - 1, out)
				: !append_value(json, node, column, (*next)++, out))
			return false;
		ks_buffer_append_char(out, ',');
	}
	close_bracket(out, ']');
	return true;
}

static bool
append_array(const JsonEncoder *json, const JsonNode *node, const KsColumn *column, uint32_t row,
			 KsBuffer *out)
{
	const KsDimensions *dimensions = ks_column_dimensions(column, row);
	uint32_t next = column->offsets[row];
	uint32_t length = column->offsets[row + 1] - next;

	if (dimensions == NULL)
		return append_elements(json, node + 1, column + 1, &next, &length, 1, out);
	return append_elements(json, node + 1, column + 1, &next, dimensions->lengths,
						   dimensions->count, out);
}

/* JSON has no NaN or infinities, so here and in floats they are strings. */
static void
append_numeric(KsBuffer *out, KsBytes packed)
{
	KsNumeric numeric = ks_numeric_unpack(packed);

	if (numeric.class != KS_NUMERIC_FINITE)
		ks_buffer_append_char(out, '"');
	ks_append_numeric(out, &numeric);
	if (numeric.class != KS_NUMERIC_FINITE)
		ks_buffer_append_char(out, '"');
}

static bool
append_float(KsBuffer *out, KsBytes value, size_t width)
{
	KsBytes text = {value.data + width, value.length - width};
	char last = text.data[text.length - 1];

	return last >= '0' && last <= '9' ? ks_append_utf8(out, text)
									  : ks_append_json_string(out, text);
}

/* The kinds of a fixed size that JSON has as strings. */
static inline char *
print_quoted(char *at, KsKind kind, const KsColumn *column, uint32_t row)
{
	*at++ = '"';
	if (kind == KS_KIND_TIMESTAMPTZ || kind == KS_KIND_TIMESTAMP)
		at = ks_print_timestamp(at, KS_COLUMN_VALUE(column, int64_t, row),
								kind == KS_KIND_TIMESTAMPTZ);
	else if (kind == KS_KIND_DATE)
		at = ks_print_date(at, KS_COLUMN_VALUE(column, int32_t, row));
	else if (kind == KS_KIND_TIME)
		at = ks_print_time(at, KS_COLUMN_VALUE(column, int64_t, row));
	else if (kind == KS_KIND_UUID)
		at = ks_print_uuid(at,
						   (const uint8_t *) column->values + (size_t) row * ks_kind_width(kind));
	else
		at = ks_print_integer(at, KS_COLUMN_VALUE(column, uint32_t, row));
	*at++ = '"';
	return at;
}

static inline void
append_fixed(const JsonNode *node, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	char *at = ks_buffer_reserve(out, KS_PRINT_BYTES + 2);

	if (node->kind == KS_KIND_INT64)
		at = ks_print_integer(at, KS_COLUMN_VALUE(column, int64_t, row));
	else if (node->kind == KS_KIND_INT32)
		at = ks_print_integer(at, KS_COLUMN_VALUE(column, int32_t, row));
	else if (node->kind == KS_KIND_INT16)
		at = ks_print_integer(at, KS_COLUMN_VALUE(column, int16_t, row));
	else if (node->kind == KS_KIND_MONEY)
		at = ks_print_scaled(at, KS_COLUMN_VALUE(column, int64_t, row), node->scale);
	else if (node->kind == KS_KIND_BOOL)
		at = KS_COLUMN_VALUE(column, uint8_t, row) ? stpcpy(at, "true") : stpcpy(at, "false");
	else
		at = print_quoted(at, node->kind, column, row);
	out->length = at - out->data;
}

/* Fails only for text that is not UTF-8. */
static bool
append_value(const JsonEncoder *json, const JsonNode *node, const KsColumn *column, uint32_t row,
			 KsBuffer *out)
{
	if (ks_column_is_null(column, row))
	{
		ks_buffer_append_string(out, "null");
		return true;
	}
	switch (node->kind)
	{
		case KS_KIND_TEXT:
			return ks_append_json_string(out, ks_column_bytes(column, row));
		case KS_KIND_JSON:
			return ks_append_utf8(out, ks_column_bytes(column, row));
		case KS_KIND_FLOAT32:
			return append_float(out, ks_column_bytes(column, row), sizeof(float));
		case KS_KIND_FLOAT64:
			return append_float(out, ks_column_bytes(column, row), sizeof(double));
		case KS_KIND_ARRAY:
			return append_array(json, node, column, row, out);
		case KS_KIND_STRUCT:
			return append_struct(json, node, column, row, out);
		case KS_KIND_NUMERIC:
			append_numeric(out, ks_column_bytes(column, row));
			return true;
		case KS_KIND_BYTES:
			ks_buffer_append_char(out, '"');
			ks_append_base64(out, ks_column_bytes(column, row));
			ks_buffer_append_char(out, '"');
			return true;
		default:
			append_fixed(node, column, row, out);
			return true;
	}
}

static bool
fail_in_column(const JsonEncoder *json, uint32_t field, KsError *err)
{
	ks_fail(err, KS_ERROR_BAD_RECORD, "column \"%s\" holds text that has no UTF-8 form",
			json->schema->fields[field].label);
	return ks_detail(err, "Messages are in UTF-8, and the database's encoding does not say which "
						  "Unicode characters these bytes stand for.");
}

static bool
json_encode(KsEncoder *encoder, const KsRecord *record, KsBuffer *out, KsError *err)
{
	const JsonEncoder *json = (const JsonEncoder *) encoder;
	size_t start = out->length;

	ks_buffer_append_char(out, '{');
	for (uint32_t i = 0; i < json->columns->count; i++)
	{
		uint32_t field = json->columns->fields[i];

		if (!append_member(json, &json->nodes[field], &record->columns[field], record->row, out))
		{
			out->length = start;
			return fail_in_column(json, field, err);
		}
	}
	close_bracket(out, '}');
	return true;
}

static bool
append_bare(const JsonEncoder *json, const JsonNode *node, const KsColumn *column, uint32_t row,
			KsBuffer *out)
{
	size_t start = out->length;

	if (node->kind == KS_KIND_TEXT && !ks_column_is_null(column, row))
		return ks_append_utf8(out, ks_column_bytes(column, row));
	if (!append_value(json, node, column, row, out))
		return false;

	/* The quotes in a json column are part of its value.  The other kinds have no escapes. */
	if (node->kind != KS_KIND_JSON && out->data[start] == '"')
	{
		out->length -= 2;
		memmove(out->data + start, out->data + start + 1, out->length - start);
	}
	return true;
}

static bool
text_encode(KsEncoder *encoder, const KsRecord *record, KsBuffer *out, KsError *err)
{
	const JsonEncoder *json = (const JsonEncoder *) encoder;
	size_t start = out->length;
	uint32_t field;

	if (json->columns->count != 1)
		return json_encode(encoder, record, out, err);

	field = json->columns->fields[0];
	if (append_bare(json, &json->nodes[field], &record->columns[field], record->row, out))
		return true;
	out->length = start;
	return fail_in_column(json, field, err);
}

static void
json_close(KsEncoder *encoder)
{
	JsonEncoder *json = (JsonEncoder *) encoder;

	ks_buffer_free(&json->labels);
	ks_free(json->nodes);
	ks_free(json);
}

static bool
plan_node(JsonNode *node, const KsField *field, KsBuffer *labels)
{
	*node = (JsonNode){field->kind, field->span, field->scale, .label_at = labels->length};
	if (!ks_append_json_string(labels, (KsBytes){field->label, strlen(field->label)}))
		return false;
	ks_buffer_append_char(labels, ':');
	node->label_bytes = labels->length - node->label_at;
	return true;
}

static KsEncoder *
open_as(const KsFormat *format, const KsSchema *schema, const KsProjection *columns, KsError *err)
{
	JsonEncoder *json = ks_alloc(sizeof(JsonEncoder));

	*json = (JsonEncoder){.base = {format}, .schema = schema, .columns = columns};
	json->nodes = ks_alloc(schema->nfields * sizeof(JsonNode));
	ks_buffer_init(&json->labels);
	for (uint32_t i = 0; i < schema->nfields; i++)
	{
		if (!plan_node(&json->nodes[i], &schema->fields[i], &json->labels))
		{
			json_close(&json->base);
			ks_fail(err, KS_ERROR_INVALID, "malformed table schema: a name is not in UTF-8");
			return NULL;
		}
	}

	/* The last label's last piece may reach this far. */
	ks_buffer_append(&json->labels, (char[LABEL_STEP_BYTES]){0}, LABEL_STEP_BYTES);
	return &json->base;
}

static KsEncoder *
json_open(const KsSchema *schema, const KsProjection *columns, KsError *err)
{
	return open_as(&ks_format_json, schema, columns, err);
}

static KsEncoder *
text_open(const KsSchema *schema, const KsProjection *columns, KsError *err)
{
	return open_as(&ks_format_text, schema, columns, err);
}

const KsFormat ks_format_json = {.open = json_open, .encode = json_encode, .close = json_close};
const KsFormat ks_format_text = {.open = text_open, .encode = text_encode, .close = json_close};
