/*
 * avro.c
 *		Avro's binary encoding, straight from the columns.
 *
 * What is written here must agree with the types in avro_schema.c.  A node that is not required
 * is the union of null and its type, in that order.
 */
#include "common/alloc.h"
#include "writer/format/binary.h"
#include "writer/format/decimal.h"
#include "writer/format/scalar.h"
#include "writer/format/schema_text.h"

/* A union's branches, as the longs 0 and 1. */
#define BRANCH_NULL 0
#define BRANCH_VALUE 2

typedef struct Step
{
	KsNode node;
	KsDecimalType decimal;
} Step;

typedef struct AvroEncoder
{
	KsEncoder base;
	Step *steps; /* one for each node */
} AvroEncoder;

static KsValueFault append_nullable(const Step *step, const KsColumn *column, uint32_t row,
									KsBuffer *out);

static KS_ALWAYS_INLINE KsValueFault
append_long(KsBuffer *out, int64_t value)
{
	ks_append_varint(out, ((uint64_t) value << 1) ^ (value < 0 ? UINT64_MAX : 0));
	return KS_VALUE_OK;
}

/* Decimals, and strings that have yet to be printed. */
static KS_ALWAYS_INLINE KsValueFault
append_converted(const Step *step, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	size_t start = ks_begin_counted(out);
	KsValueFault fault = KS_VALUE_OK;

	if (step->decimal.precision == 0)
		fault = ks_append_plain(out, &step->node.field, column, row);
	else if (step->node.field.kind == KS_KIND_MONEY)
		ks_append_decimal_units(out, KS_COLUMN_VALUE(column, int64_t, row));
	else
	{
		KsNumeric numeric = ks_numeric_unpack(ks_column_bytes(column, row));

		fault = ks_append_decimal(out, &numeric, step->decimal);
	}
	ks_end_counted(out, start, 2 * (out->length - start));
	return fault;
}

/* One block of items, and then the empty one that ends an array. */
static KsValueFault
append_array(const Step *step, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	uint32_t first = column->offsets[row];
	uint32_t end = column->offsets[row + 1];
	KsValueFault fault = ks_column_dimensions(column, row) ? KS_VALUE_DIMENSIONS : KS_VALUE_OK;

	if (end > first)
		append_long(out, end - first);
	for (uint32_t i = first; i < end && fault == KS_VALUE_OK; i++)
		fault = append_nullable(step + 1, column + 1, i, out);
	append_long(out, 0);
	return fault;
}

static KsValueFault
append_struct(const Step *step, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	KsValueFault fault = KS_VALUE_OK;

	for (uint32_t i = 1; i < step->node.field.span && fault == KS_VALUE_OK;
		 i += step[i].node.field.span)
		fault = append_nullable(&step[i], &column[i], row, out);
	return fault;
}

static KS_ALWAYS_INLINE KsValueFault
append_value(const Step *step, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	int64_t count;

	switch (step->node.field.kind)
	{
		case KS_KIND_BOOL:
			ks_buffer_append_char(out, (char) (KS_COLUMN_VALUE(column, uint8_t, row) != 0));
			return KS_VALUE_OK;
		case KS_KIND_INT16:
			return append_long(out, KS_COLUMN_VALUE(column, int16_t, row));
		case KS_KIND_INT32:
			return append_long(out, KS_COLUMN_VALUE(column, int32_t, row));
		case KS_KIND_INT64:
		case KS_KIND_TIME:
			return append_long(out, KS_COLUMN_VALUE(column, int64_t, row));
		case KS_KIND_OID:
			return append_long(out, KS_COLUMN_VALUE(column, uint32_t, row));
		case KS_KIND_DATE:
			return ks_epoch_days(column, row, &count) ? append_long(out, count)
													  : KS_VALUE_TIME_OUT_OF_RANGE;
		case KS_KIND_TIMESTAMP:
		case KS_KIND_TIMESTAMPTZ:
			return ks_epoch_us(column, row, &count) ? append_long(out, count)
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
			append_long(out, (int64_t) ks_column_bytes(column, row).length);
			return ks_append_stored(out, step->node.field.kind, column, row);
		case KS_KIND_ARRAY:
			return append_array(step, column, row, out);
		case KS_KIND_STRUCT:
			return append_struct(step, column, row, out);
		default:
			return append_converted(step, column, row, out);
	}
}

static KS_ALWAYS_INLINE KsValueFault
append_branch(const Step *step, bool is_null, KsBuffer *out)
{
	if (step->node.required)
		return is_null ? KS_VALUE_NULL : KS_VALUE_OK;
	ks_buffer_append_char(out, is_null ? BRANCH_NULL : BRANCH_VALUE);
	return KS_VALUE_OK;
}

static KsValueFault
append_nullable(const Step *step, const KsColumn *column, uint32_t row, KsBuffer *out)
{
	bool is_null = ks_column_is_null(column, row);
	KsValueFault fault = append_branch(step, is_null, out);

	return is_null ? fault : append_value(step, column, row, out);
}

static KsValueFault
append_record(KsEncoder *encoder, const Step *record, const KsRecord *rows, KsBuffer *out)
{
	const Step *end = record + record->node.field.span;

	for (const Step *step = record + 1; step < end; step += step->node.field.span)
	{
		const KsRecord *source = &rows[step->node.source];
		bool is_null = ks_member_is_null(&step->node, rows);
		KsValueFault fault = append_branch(step, is_null, out);

		if (!is_null)
			fault = step->node.encoding == KS_AS_RECORD
						? append_record(encoder, step, rows, out)
						: append_value(step, &source->columns[step->node.column], source->row, out);
		if (fault != KS_VALUE_OK)
			return ks_blame(encoder, &step->node, fault);
	}
	return KS_VALUE_OK;
}

static KsValueFault
avro_encode(KsEncoder *encoder, const KsRecord *rows, KsBuffer *out)
{
	ks_append_frame(out, encoder);
	return append_record(encoder, ((AvroEncoder *) encoder)->steps, rows, out);
}

static bool
avro_open(KsEncoder *encoder, KsError *err)
{
	const KsTree *tree = encoder->tree;
	Step *steps = ks_alloc(tree->count * sizeof(Step));

	for (uint32_t i = 0; i < tree->count; i++)
		steps[i] = (Step){tree->nodes[i], ks_decimal_type(&tree->nodes[i].field)};
	((AvroEncoder *) encoder)->steps = steps;
	return ks_avro_schema(tree, &encoder->wire_schema, err);
}

static void
avro_close(KsEncoder *encoder)
{
	ks_free(((AvroEncoder *) encoder)->steps);
}

const KsFormat ks_format_avro = {sizeof(AvroEncoder), avro_open, avro_encode, avro_close};
