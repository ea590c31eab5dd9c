/*
 * scalar.c
 *		The plain text of a value.
 */
#include "writer/format/scalar.h"

#include "writer/format/print.h"

static char *
print_fixed(char *at, const KsField *field, const KsColumn *column, uint32_t row)
{
	switch (field->kind)
	{
		case KS_KIND_BOOL:
			return stpcpy(at, KS_COLUMN_VALUE(column, uint8_t, row) ? "true" : "false");
		case KS_KIND_INT16:
			return ks_print_integer(at, KS_COLUMN_VALUE(column, int16_t, row));
		case KS_KIND_INT32:
			return ks_print_integer(at, KS_COLUMN_VALUE(column, int32_t, row));
		case KS_KIND_INT64:
			return ks_print_integer(at, KS_COLUMN_VALUE(column, int64_t, row));
		case KS_KIND_OID:
			return ks_print_integer(at, KS_COLUMN_VALUE(column, uint32_t, row));
		case KS_KIND_MONEY:
			return ks_print_scaled(at, KS_COLUMN_VALUE(column, int64_t, row), field->scale);
		case KS_KIND_UUID:
			return ks_print_uuid(at, (const uint8_t *) column->values +
										 (size_t) row * ks_kind_width(KS_KIND_UUID));
		case KS_KIND_DATE:
			return ks_print_date(at, KS_COLUMN_VALUE(column, int32_t, row));
		case KS_KIND_TIME:
			return ks_print_time(at, KS_COLUMN_VALUE(column, int64_t, row));
		default:
			return ks_print_timestamp(at, KS_COLUMN_VALUE(column, int64_t, row),
									  field->kind == KS_KIND_TIMESTAMPTZ);
	}
}

KsValueFault
ks_append_plain(KsBuffer *out, const KsField *field, const KsColumn *column, uint32_t row)
{
	if (ks_kind_width(field->kind) > 0)
	{
		char *end = print_fixed(ks_buffer_reserve(out, KS_PRINT_BYTES), field, column, row);

		out->length = end - out->data;
	}
	else if (field->kind == KS_KIND_NUMERIC)
	{
		KsNumeric numeric = ks_numeric_unpack(ks_column_bytes(column, row));

		ks_append_numeric(out, &numeric);
	}
	else if (field->kind == KS_KIND_BYTES)
		ks_append_base64(out, ks_column_bytes(column, row));
	else if (!ks_append_utf8(out, field->kind == KS_KIND_FLOAT32 || field->kind == KS_KIND_FLOAT64
									  ? ks_float_text(field->kind, column, row)
									  : ks_column_bytes(column, row)))
		return KS_VALUE_NOT_UTF8;
	return KS_VALUE_OK;
}
