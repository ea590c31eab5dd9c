/*
 * avro_map.c
 *		A map is one block of entries, and then the empty block that ends it.
 */
#include "writer/format/avro_map.h"

#include "writer/format/binary.h"
#include "writer/format/scalar.h"

/* In the order of KS_AVRO_SCALARS. */
typedef enum Branch
{
	BRANCH_NULL,
	BRANCH_STRING,
	BRANCH_LONG,
	BRANCH_DOUBLE,
	BRANCH_BOOLEAN,
} Branch;

static void
append_long(KsBuffer *out, int64_t value)
{
	ks_append_varint(out, ks_zigzag(value));
}

static KsValueFault
append_number(KsBuffer *out, int64_t value)
{
	append_long(out, BRANCH_LONG);
	append_long(out, value);
	return KS_VALUE_OK;
}

static void
append_widened(KsBuffer *out, const KsColumn *column, uint32_t row)
{
	float single;
	uint64_t bits;

	memcpy(&single, ks_column_bytes(column, row).data, sizeof(single));
	memcpy(&bits, &(double){single}, sizeof(bits));
	ks_buffer_append(out, &(uint64_t){htole64(bits)}, sizeof(bits));
}

static KsValueFault
append_text(const KsEncoder *json, const KsNode *member, const KsRecord *source, KsBuffer *out)
{
	size_t start = ks_begin_counted(out);
	KsValueFault fault =
		ks_json_append_text(json, member, &source->columns[member->column], source->row, out);

	ks_end_counted(out, start, 2 * (out->length - start));
	return fault;
}

static KsValueFault
append_scalar(const KsEncoder *json, const KsNode *member, const KsRecord *source, KsBuffer *out)
{
	const KsColumn *column = &source->columns[member->column];
	uint32_t row = source->row;

	switch (member->field.kind)
	{
		case KS_KIND_BOOL:
			append_long(out, BRANCH_BOOLEAN);
			ks_buffer_append_char(out, (char) (KS_COLUMN_VALUE(column, uint8_t, row) != 0));
			return KS_VALUE_OK;
		case KS_KIND_INT16:
			return append_number(out, KS_COLUMN_VALUE(column, int16_t, row));
		case KS_KIND_INT32:
			return append_number(out, KS_COLUMN_VALUE(column, int32_t, row));
		case KS_KIND_INT64:
			return append_number(out, KS_COLUMN_VALUE(column, int64_t, row));
		case KS_KIND_OID:
			return append_number(out, KS_COLUMN_VALUE(column, uint32_t, row));
		case KS_KIND_TIMESTAMP:
		case KS_KIND_TIMESTAMPTZ:
			return append_number(out, ks_epoch_ms(column, row));
		case KS_KIND_FLOAT32:
			append_long(out, BRANCH_DOUBLE);
			append_widened(out, column, row);
			return KS_VALUE_OK;
		case KS_KIND_FLOAT64:
			append_long(out, BRANCH_DOUBLE);
			ks_append_float64(out, column, row);
			return KS_VALUE_OK;
		default:
			append_long(out, BRANCH_STRING);
			return append_text(json, member, source, out);
	}
}

static KsValueFault
append_entry(const KsEncoder *json, const KsNode *map, const KsNode *member, const KsRecord *rows,
			 KsBuffer *out)
{
	size_t label_bytes = strlen(member->field.label);

	append_long(out, (int64_t) label_bytes);
	ks_buffer_append(out, member->field.label, label_bytes);
	if (map->map == KS_MAP_OF_STRINGS)
		return ks_member_is_null(member, rows)
				   ? KS_VALUE_NULL
				   : append_text(json, member, &rows[member->source], out);
	if (!ks_member_is_null(member, rows))
		return append_scalar(json, member, &rows[member->source], out);
	append_long(out, BRANCH_NULL);
	return KS_VALUE_OK;
}

KsValueFault
ks_avro_append_map(KsEncoder *encoder, const KsEncoder *json, const KsNode *map,
				   const KsRecord *rows, KsBuffer *out)
{
	size_t start = ks_begin_counted(out);
	int64_t count = 0;

	KS_FOR_MEMBERS(member, map)
	{
		KsValueFault fault;

		if (ks_member_is_null(member, rows) && ks_null_is_omitted(member, rows))
			continue;
		if ((fault = append_entry(json, map, member, rows, out)) != KS_VALUE_OK)
			return ks_blame(encoder, member, fault);
		count++;
	}
	ks_end_counted(out, start, ks_zigzag(count));
	if (count > 0)
		append_long(out, 0);
	return KS_VALUE_OK;
}
