/*
 * describe.c
 *		Names a row by its key, in the manner of the server's constraint violations.
 *
 * This runs only once something has failed, perhaps the key itself, so it cannot
 * fail in turn and need not be fast.
 */
#include "writer/envelope/describe.h"

#include <stdio.h>

#include "writer/format/unicode.h"

#define SHOWN_VALUE_BYTES 64

/* Control characters, and bytes that are not UTF-8, are shown in hex. */
static void
append_shown(KsBuffer *out, KsBytes value)
{
	size_t limit = out->length + SHOWN_VALUE_BYTES;

	while (value.length > 0 && out->length < limit)
	{
		size_t bytes = ks_utf8_character_bytes(value);
		uint8_t first = (uint8_t) value.data[0];

		if (bytes == 0 || first < ' ')
		{
			char hex[sizeof("\\xff")];

			snprintf(hex, sizeof(hex), "\\x%02x", first);
			ks_buffer_append_string(out, hex);
			bytes = 1;
		}
		else
			ks_buffer_append(out, value.data, bytes);
		value = (KsBytes){value.data + bytes, value.length - bytes};
	}
	if (value.length > 0)
		ks_buffer_append_string(out, "...");
}

static void
append_encoded(KsBuffer *out, const KsSchema *schema, uint32_t field, const KsRecord *record)
{
	KsTree tree = {0};
	KsEncoder *encoder;
	KsError ignored;
	KsBuffer text;

	ks_tree_begin_record(&tree, "", "", 0);
	ks_tree_add_column(&tree, schema->fields, 0, field);
	ks_tree_end_record(&tree, 0);
	encoder = ks_encoder_open(&ks_format_text, &tree, &ignored);

	ks_buffer_init(&text);
	if (encoder != NULL && ks_encode(encoder, record, &text, &ignored))
		append_shown(out, ks_buffer_bytes(&text));
	else
		ks_buffer_append_char(out, '?');
	ks_buffer_free(&text);
	ks_encoder_close(encoder);
	ks_tree_free(&tree);
}

static void
append_key_value(KsBuffer *out, const KsSchema *schema, uint32_t field, const KsRecord *record)
{
	const KsColumn *column = &record->columns[field];

	if (schema->fields[field].kind == KS_KIND_TEXT && !ks_column_is_null(column, record->row))
	{
		KsBytes text = ks_column_bytes(column, record->row);
		size_t skip = text.length > 0 && text.data[0] == KS_NOT_UTF8;

		append_shown(out, (KsBytes){text.data + skip, text.length - skip});
	}
	else
		append_encoded(out, schema, field, record);
}

static void
append_key(KsBuffer *out, const KsSchema *schema, const KsProjection *key, const KsRecord *record)
{
	for (uint32_t i = 0; i < key->count; i++)
	{
		ks_buffer_append_string(out, i == 0 ? "(" : ", ");
		ks_buffer_append_string(out, schema->fields[key->fields[i]].label);
	}
	for (uint32_t i = 0; i < key->count; i++)
	{
		ks_buffer_append_string(out, i == 0 ? ")=(" : ", ");
		append_key_value(out, schema, key->fields[i], record);
	}
	ks_buffer_append_char(out, ')');
}

static void
copy_whole_characters(char *text, size_t text_bytes, KsBytes source)
{
	size_t length = source.length;

	if (text_bytes == 0)
		return;
	if (length >= text_bytes)
	{
		length = text_bytes - 1;
		while (length > 0 && (source.data[length] & 0xC0) == 0x80)
			length--;
	}
	memcpy(text, source.data, length);
	text[length] = '\0';
}

void
ks_describe_row(const KsSchema *schema, const KsProjection *key, const KsRecord *record, char *text,
				size_t text_bytes)
{
	KsBuffer out;

	ks_buffer_init(&out);
	ks_buffer_append_string(&out, key != NULL ? "row" : "truncation");
	if (key != NULL && key->count > 0)
	{
		ks_buffer_append_string(&out, " with key ");
		append_key(&out, schema, key, record);
	}
	ks_buffer_append_string(&out, " of table \"");
	ks_buffer_append_string(&out, schema->namespace_name);
	ks_buffer_append_char(&out, '.');
	ks_buffer_append_string(&out, schema->table);
	ks_buffer_append_char(&out, '"');

	copy_whole_characters(text, text_bytes, ks_buffer_bytes(&out));
	ks_buffer_free(&out);
}

/* What the rows from "first" up to "end" take in the batch, nested values included. */
static uint64_t
value_bytes(const KsField *field, const KsColumn *column, uint32_t first, uint32_t end)
{
	uint64_t bytes = 0;

	if (field->kind == KS_KIND_ARRAY)
		return value_bytes(field + 1, column + 1, column->offsets[first], column->offsets[end]);
	if (ks_kind_has_offsets(field->kind))
		return column->offsets[end] - column->offsets[first];
	for (uint32_t i = 1; i < field->span; i += field[i].span)
		bytes += value_bytes(&field[i], &column[i], first, end);
	return bytes + (uint64_t) (end - first) * ks_kind_width(field->kind);
}

const char *
ks_largest_column(const KsSchema *schema, const KsRecord *record)
{
	const char *largest = "";
	uint64_t most = 0;

	for (uint32_t i = 0; i < schema->nfields; i += schema->fields[i].span)
	{
		uint64_t bytes =
			value_bytes(&schema->fields[i], &record->columns[i], record->row, record->row + 1);

		if (i == 0 || bytes > most)
		{
			largest = schema->fields[i].label;
			most = bytes;
		}
	}
	return largest;
}
