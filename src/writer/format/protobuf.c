/*
 * protobuf.c
 *		Protobuf's binary encoding, straight from the columns.
 *
 * What is written here must agree with the types in protobuf_schema.c.  A null is a field that is
 * left out.  Within a column, nodes and columns are laid out alike, so one index serves for both.
 */
#include "writer/format/binary.h"
#include "writer/format/protobuf_wire.h"
#include "writer/format/scalar.h"
#include "writer/format/schema_text.h"

#define ITEMS_FIELD 1
#define SECONDS_FIELD 1
#define NANOS_FIELD 2

static const uint8_t wire_types[KS_KIND_MAX + 1] = {
	[KS_KIND_FLOAT32] = WIRE_32_BITS,	[KS_KIND_FLOAT64] = WIRE_64_BITS,
	[KS_KIND_MONEY] = WIRE_COUNTED,		[KS_KIND_UUID] = WIRE_COUNTED,
	[KS_KIND_TIMESTAMP] = WIRE_COUNTED, [KS_KIND_TIMESTAMPTZ] = WIRE_COUNTED,
	[KS_KIND_NUMERIC] = WIRE_COUNTED,	[KS_KIND_BYTES] = WIRE_COUNTED,
	[KS_KIND_TEXT] = WIRE_COUNTED,		[KS_KIND_JSON] = WIRE_COUNTED,
	[KS_KIND_ARRAY] = WIRE_COUNTED,		[KS_KIND_STRUCT] = WIRE_COUNTED,
};

static KsValueFault append_value(const KsNode *node, const KsColumn *column, uint32_t row,
								 KsBuffer *out);

static inline WireType
wire_type_of(const KsNode *node)
{
	return node->encoding == KS_AS_EPOCH_MILLIS ? WIRE_VARINT : wire_types[node->field.kind];
}

static inline void
append_tag(KsBuffer *out, uint32_t number, WireType type)
{
	ks_append_varint(out, (uint64_t) number << 3 | type);
}

static inline KsValueFault
append_integer(KsBuffer *out, int64_t value)
{
	ks_append_varint(out, (uint64_t) value);
	return KS_VALUE_OK;
}

static inline KsValueFault
end_counted(KsBuffer *out, size_t start, KsValueFault fault)
{
	ks_end_counted(out, start, out->length - start);
	return fault;
}

/* Zeros are left out, as in every other encoder of a Timestamp. */
static inline KsValueFault
append_instant(KsBuffer *out, int64_t seconds, int64_t nanos)
{
	if (seconds != 0)
	{
		append_tag(out, SECONDS_FIELD, WIRE_VARINT);
		append_integer(out, seconds);
	}
	if (nanos != 0)
	{
		append_tag(out, NANOS_FIELD, WIRE_VARINT);
		append_integer(out, nanos);
	}
	return KS_VALUE_OK;
}

static KsValueFault
append_timestamp(const KsColumn *column, uint32_t row, KsBuffer *out)
{
	int64_t seconds;
	int64_t us;

	if (!ks_epoch_us(column, row, &us))
		return KS_VALUE_TIME_OUT_OF_RANGE;
	if (us == INT64_MIN)
		return append_instant(out, FIRST_SECOND, 0);
	if (us == INT64_MAX)
		return append_instant(out, LAST_SECOND, LAST_NANOS);

	seconds = ks_divide_down(us, SECOND_US);
	if (us <= FIRST_SECOND * SECOND_US || seconds > LAST_SECOND)
		return KS_VALUE_TIME_OUT_OF_RANGE;
	return append_instant(out, seconds, (us - seconds * SECOND_US) * 1000);
}

static KsValueFault
append_items(const KsNode *item, const KsColumn *column, uint32_t first, uint32_t end,
			 KsBuffer *out)
{
	KsValueFault fault = KS_VALUE_OK;

	for (uint32_t i = first; i < end && fault == KS_VALUE_OK; i++)
	{
		if (wire_type_of(item) == WIRE_COUNTED)
			append_tag(out, ITEMS_FIELD, WIRE_COUNTED);
		fault = ks_column_is_null(column, i) ? KS_VALUE_NULL_ELEMENT
											 : append_value(item, column, i, out);
	}
	return fault;
}

/* Numbers are packed: they share one tag and one length. */
static KsValueFault
append_array(const KsNode *node, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	uint32_t first = column->offsets[row];
	uint32_t end = column->offsets[row + 1];
	size_t start;

	if (ks_column_dimensions(column, row) != NULL)
		return KS_VALUE_DIMENSIONS;
	if (first == end || wire_type_of(&node[1]) == WIRE_COUNTED)
		return append_items(node + 1, column + 1, first, end, out);

	append_tag(out, ITEMS_FIELD, WIRE_COUNTED);
	start = ks_begin_counted(out);
	return end_counted(out, start, append_items(node + 1, column + 1, first, end, out));
}

static KsValueFault
append_struct(const KsNode *node, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	KsValueFault fault = KS_VALUE_OK;

	for (uint32_t i = 1; i < node->field.span && fault == KS_VALUE_OK; i += node[i].field.span)
	{
		if (ks_column_is_null(&column[i], row))
			continue;
		append_tag(out, node[i].field.number, wire_type_of(&node[i]));
		fault = append_value(&node[i], &column[i], row, out);
	}
	return fault;
}

/* Messages, and strings that have yet to be printed. */
static inline KsValueFault
append_converted(const KsNode *node, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	size_t start = ks_begin_counted(out);
	KsKind kind = node->field.kind;

	if (kind == KS_KIND_TIMESTAMP || kind == KS_KIND_TIMESTAMPTZ)
		return end_counted(out, start, append_timestamp(column, row, out));
	if (kind == KS_KIND_ARRAY)
		return end_counted(out, start, append_array(node, column, row, out));
	if (kind == KS_KIND_STRUCT)
		return end_counted(out, start, append_struct(node, column, row, out));
	return end_counted(out, start, ks_append_plain(out, &node->field, column, row));
}

/* All that follows the tag.  The value is not null. */
static KsValueFault
append_value(const KsNode *node, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	int64_t days;

	switch (node->field.kind)
	{
		case KS_KIND_BOOL:
			return append_integer(out, KS_COLUMN_VALUE(column, uint8_t, row) != 0);
		case KS_KIND_INT16:
			return append_integer(out, KS_COLUMN_VALUE(column, int16_t, row));
		case KS_KIND_INT32:
			return append_integer(out, KS_COLUMN_VALUE(column, int32_t, row));
		case KS_KIND_INT64:
		case KS_KIND_TIME:
			return append_integer(out, KS_COLUMN_VALUE(column, int64_t, row));
		case KS_KIND_OID:
			return append_integer(out, KS_COLUMN_VALUE(column, uint32_t, row));
		case KS_KIND_DATE:
			return ks_epoch_days(column, row, &days) ? append_integer(out, days)
													 : KS_VALUE_TIME_OUT_OF_RANGE;
		case KS_KIND_FLOAT32:
			ks_append_float32(out, column, row);
			return KS_VALUE_OK;
		case KS_KIND_FLOAT64:
			ks_append_float64(out, column, row);
			return KS_VALUE_OK;
		case KS_KIND_BYTES:
		case KS_KIND_TEXT:
		case KS_KIND_JSON:
			ks_append_varint(out, ks_column_bytes(column, row).length);
			return ks_append_stored(out, node->field.kind, column, row);
		default:
			if (node->encoding == KS_AS_EPOCH_MILLIS)
				return append_integer(out, ks_epoch_ms(column, row));
			return append_converted(node, column, row, out);
	}
}

static KsValueFault
append_record(KsEncoder *encoder, const KsNode *record, const KsRecord *rows, KsBuffer *out)
{
	KS_FOR_MEMBERS(member, record)
	{
		const KsRecord *source = &rows[member->source];
		KsValueFault fault;

		if (ks_member_is_null(member, rows))
			continue;
		append_tag(out, member->field.number, wire_type_of(member));
		if (member->encoding == KS_AS_RECORD)
		{
			size_t start = ks_begin_counted(out);

			fault = end_counted(out, start, append_record(encoder, member, rows, out));
		}
		else
			fault = append_value(member, &source->columns[member->column], source->row, out);
		if (fault != KS_VALUE_OK)
			return ks_blame(encoder, member, fault);
	}
	return KS_VALUE_OK;
}

static KsValueFault
protobuf_encode(KsEncoder *encoder, const KsRecord *rows, KsBuffer *out)
{
	ks_append_frame(out, encoder);

	/* The message index: a lone zero stands for the file's first message. */
	ks_buffer_append_char(out, 0);
	return append_record(encoder, encoder->tree->nodes, rows, out);
}

static bool
protobuf_open(KsEncoder *encoder, KsError *err)
{
	return ks_protobuf_schema(encoder->tree, &encoder->wire_schema, err);
}

const KsFormat ks_format_protobuf = {sizeof(KsEncoder), protobuf_open, protobuf_encode, NULL};
