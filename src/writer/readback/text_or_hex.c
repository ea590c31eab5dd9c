/*
 * text_or_hex.c
 *		Prints bytes as they are if they are text, and otherwise in hex.
 *
 * Anyone may have written to a topic, so whatever goes in, valid UTF-8 comes out.
 */
#include "writer/readback/text_or_hex.h"

#include "common/base/unicode.h"

/* PostgreSQL's text cannot hold a zero byte. */
static bool
is_text(KsBytes bytes)
{
	return bytes.length == 0 ||
		   (memchr(bytes.data, '\0', bytes.length) == NULL && ks_is_utf8(bytes));
}

static void
append_hex(KsBuffer *out, const char *prefix, KsBytes bytes)
{
	static const char digits[] = "0123456789abcdef";

	ks_buffer_append_string(out, prefix);
	for (size_t i = 0; i < bytes.length; i++)
	{
		ks_buffer_append_char(out, digits[(unsigned char) bytes.data[i] >> 4]);
		ks_buffer_append_char(out, digits[bytes.data[i] & 0xF]);
	}
}

void
ks_text_or_hex_append(KsBuffer *out, KsBytes bytes)
{
	if (!is_text(bytes))
		append_hex(out, "\\x", bytes);
	else if (bytes.length > 0)
		ks_buffer_append(out, bytes.data, bytes.length);
}

/* Unlike ks_append_json_string(), this spells every control character as \u00XX. */
static void
append_escaped(KsBuffer *out, KsBytes text)
{
	for (const char *c = text.data; c < text.data + text.length; c++)
	{
		if (*c == '"' || *c == '\\')
			ks_buffer_append_char(out, '\\');
		if ((unsigned char) *c < ' ')
			append_hex(out, "\\u00", (KsBytes){c, 1});
		else
			ks_buffer_append_char(out, *c);
	}
}

void
ks_text_or_hex_append_json(KsBuffer *out, KsBytes bytes)
{
	if (bytes.data == NULL)
	{
		ks_buffer_append_string(out, "null");
		return;
	}
	ks_buffer_append_char(out, '"');
	if (is_text(bytes))
		append_escaped(out, bytes);
	else
		append_hex(out, "\\\\x", bytes);
	ks_buffer_append_char(out, '"');
}

void
ks_text_or_hex_add_member(KsBuffer *object, KsBytes name, KsBytes value)
{
	if (object->length == 0)
		ks_buffer_append_char(object, '{');
	else
		object->data[object->length - 1] = ',';
	ks_text_or_hex_append_json(object, name);
	ks_buffer_append_char(object, ':');
	ks_text_or_hex_append_json(object, value);
	ks_buffer_append_char(object, '}');
}
