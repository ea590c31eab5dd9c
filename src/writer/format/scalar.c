/*
 * scalar.c
 *		The plain text of a value.
 */
#include "writer/format/scalar.h"

#include "common/base/print.h"

const KsFault *
ks_append_plain(KsBuffer *out, const KsField *field, const KsColumn *column, uint32_t row)
{
	char *at = ks_buffer_reserve(out, KS_PRINT_BYTES);
	KsKind kind = field->kind;
	KsNumeric numeric;
	KsBytes text;

	switch (kind)
	{
		case KS_KIND_BOOL:
			at = KS_COLUMN_VALUE(column, uint8_t, row) ? stpcpy(at, "true") : stpcpy(at, "false");
			break;
		case KS_KIND_INT16:
		case KS_KIND_INT32:
		case KS_KIND_INT64:
		case KS_KIND_OID:
			at = ks_print_integer(at, ks_integer_value(kind, column, row));
			break;
		case KS_KIND_MONEY:
			at = ks_print_scaled(at, KS_COLUMN_VALUE(column, int64_t, row), field->scale);
			break;
		case KS_KIND_UUID:
			at = ks_print_uuid(at, (const uint8_t *) column->values +
									   (size_t) row * ks_kind_width(KS_KIND_UUID));
			break;
		case KS_KIND_DATE:
			at = ks_print_date(at, KS_COLUMN_VALUE(column, int32_t, row));
			break;
		case KS_KIND_TIME:
			at = ks_print_time(at, KS_COLUMN_VALUE(column, int64_t, row));
			break;
		case KS_KIND_TIMESTAMP:
		case KS_KIND_TIMESTAMPTZ:
			at = ks_print_timestamp(at, KS_COLUMN_VALUE(column, int64_t, row),
									kind == KS_KIND_TIMESTAMPTZ);
			break;
		case KS_KIND_FLOAT32:
		case KS_KIND_FLOAT64:
			if ((text = ks_float_text(kind, column, row)).length > 0)
				return ks_append_utf8(out, text) ? NULL : &ks_fault_not_utf8;
			ks_append_java_float(out, ks_float_value(kind, column, row), text);
			return NULL;
		case KS_KIND_NUMERIC:
			numeric = ks_numeric_unpack(ks_column_bytes(column, row));
			ks_append_numeric(out, &numeric);
			return NULL;
		case KS_KIND_BYTES:
			ks_append_base64(out, ks_column_bytes(column, row));
			return NULL;
		default:
			KS_ASSERT(kind == KS_KIND_TEXT || kind == KS_KIND_JSON);
			return ks_append_utf8(out, ks_column_bytes(column, row)) ? NULL : &ks_fault_not_utf8;
	}
	out->length = at - out->data;
	return NULL;
}

/* Works backwards, so that it can be done in place. */
void
ks_quote_from(KsBuffer *out, size_t start, char escape)
{
	size_t added = 2;
	const char *from;
	char *to;

	for (size_t i = start; i < out->length; i++)
		added += out->data[i] == '"' || out->data[i] == escape;
	from = ks_buffer_reserve(out, added);
	out->length += added;
	to = out->data + out->length;

	*--to = '"';
	while (from > out->data + start)
	{
		*--to = *--from;
		if (*to == '"' || *to == escape)
			*--to = escape;
	}
	*--to = '"';
}
