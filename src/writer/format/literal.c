/*
 * literal.c
 *		Writes values in the input syntax of their types, such as arrays, composites and hstore.
 *
 * An element is written first and quoted afterwards, so nesting needs no care.
 */
#include "writer/format/literal.h"

#include "common/base/json_scan.h"
#include "common/base/print.h"
#include "common/ipc/dead_letter.h"
#include "writer/format/scalar.h"

/* The "C" locale's, under which money is read back. */
#define MONEY_SCALE 2

static bool append_value(KsBuffer *out, const KsField *field, const KsColumn *column, uint32_t row);

/* An element of an array or a composite, in quotes.  "null" is how that syntax spells one. */
static bool
append_element(KsBuffer *out, const KsField *field, const KsColumn *column, uint32_t row,
			   const char *null)
{
	size_t start = out->length;

	if (ks_column_is_null(column, row))
		ks_buffer_append_string(out, null);
	else if (append_value(out, field, column, row))
		ks_quote_from(out, start, '\\');
	else
		return false;
	return true;
}

/* Append items in "depth" levels of braces, from row "*next" on, and advance that. */
static bool
append_dimension(KsBuffer *out, const KsField *item, const KsColumn *items, uint32_t *next,
				 const uint32_t *lengths, uint32_t depth)
{
	bool ok = true;

	ks_buffer_append_char(out, '{');
	for (uint32_t i = 0; ok && i < lengths[0]; i++)
	{
		/* Alone among the built-in types, a box has commas of its own. */
		if (i > 0)
			ks_buffer_append_char(out, strcmp(item->type_name, "box") == 0 ? ';' : ',');
		ok = depth > 1 ? append_dimension(out, item, items, next, lengths + 1, depth - 1)
					   : append_element(out, item, items, (*next)++, "NULL");
	}
	ks_buffer_append_char(out, '}');
	return ok;
}

static bool
append_struct(KsBuffer *out, const KsField *field, const KsColumn *column, uint32_t row)
{
	bool ok = true;

	ks_buffer_append_char(out, '(');
	for (uint32_t i = 1; ok && i < field->span; i += field[i].span)
	{
		if (i > 1)
			ks_buffer_append_char(out, ',');
		ok = append_element(out, field + i, column + i, row, "");
	}
	ks_buffer_append_char(out, ')');
	return ok;
}

static bool
append_hstore_text(KsBuffer *out, KsBytes json, const char *after)
{
	size_t start = out->length;

	if (ks_json_is(json, "null"))
		ks_buffer_append_string(out, "NULL");
	else if (ks_json_unquote(out, json))
		ks_quote_from(out, start, '\\');
	else
		return false;
	ks_buffer_append_string(out, after);
	return true;
}

/* An hstore travels as a JSON object. */
static bool
append_hstore(KsBuffer *out, KsBytes json)
{
	bool ok = ks_is_utf8(json) && ks_json_enter(&json, '{');
	KsBytes name;
	KsBytes value;

	while (ok && ks_json_next_member(&json, &name, &value))
		ok = append_hstore_text(out, name, "=>") && append_hstore_text(out, value, ",");
	return ok;
}

static bool
append_value(KsBuffer *out, const KsField *field, const KsColumn *column, uint32_t row)
{
	KsField plain = *field;

	if (field->kind == KS_KIND_ARRAY)
	{
		const KsDimensions *dimensions = ks_column_dimensions(column, row);
		uint32_t next = column->offsets[row];
		uint32_t count = column->offsets[row + 1] - next;

		return append_dimension(out, field + 1, column + 1, &next,
								dimensions ? dimensions->lengths : &count,
								dimensions ? dimensions->count : 1);
	}
	if (field->kind == KS_KIND_STRUCT)
		return append_struct(out, field, column, row);
	if (field->kind == KS_KIND_JSON && strcmp(field->type_name, "hstore") == 0)
		return append_hstore(out, ks_column_bytes(column, row));
	if (field->kind == KS_KIND_BYTES)
	{
		KsBytes bytes = ks_column_bytes(column, row);
		char digits[2];

		ks_buffer_append_string(out, "\\x");
		for (size_t i = 0; i < bytes.length; i++)
			ks_buffer_append(out, digits,
							 ks_print_hex(digits, (uint8_t) bytes.data[i], 2) - digits);
		return true;
	}
	plain.scale = MONEY_SCALE;
	return ks_append_plain(out, &plain, column, row) == NULL;
}

/* Write the value's text in place, and then the length that ks_put_bytes() would put before it. */
static bool
put_value(KsBuffer *out, const KsField *field, const KsColumn *column, uint32_t row)
{
	size_t length_at = out->length;
	size_t start;
	size_t end;

	ks_put_length(out, (KsBytes){0});
	if (ks_column_is_null(column, row))
		return true;
	start = out->length;
	if (!append_value(out, field, column, row))
		return false;
	end = out->length;
	out->length = length_at;
	ks_put_length(out, (KsBytes){out->data + start, end - start});
	out->length = end;
	return true;
}

bool
ks_append_literal_row(KsBuffer *out, const KsSchema *schema, const KsInputRow *row)
{
	for (uint32_t i = 0; i < schema->nfields; i += schema->fields[i].span)
	{
		const KsField *field = &schema->fields[i];
		KsSpelling spelling =
			field->kind == KS_KIND_TEXT ? KS_SPELT_IN_OWN_LOCALE : KS_SPELT_IN_C_LOCALE;

		ks_put_u32(out, field->number);
		ks_put_u32(out, ks_is_unavailable(row, i) ? KS_NOT_SPELT : spelling);
		if (!put_value(out, field, &row->columns[i], row->row))
			return false;
	}
	return true;
}
