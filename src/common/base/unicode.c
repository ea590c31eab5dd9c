/*
 * unicode.c
 *		Checks and escapes text, many bytes at a time.
 *
 * Most text is plain ASCII, and is only copied.  But JSON inside a string has a quote every few
 * bytes, so the way for text with escapes must be fast too.
 */
#include "common/base/unicode.h"

/* That of a control character, or of a UTF-16 code unit. */
#define LONGEST_ESCAPE_BYTES 6

/* Text with escapes is searched in windows of this size, with a bit of a mask for each byte. */
#define WINDOW_BYTES ((size_t) 32)

/* Refuses overlong forms, surrogates, and all beyond U+10FFFF. */
size_t
ks_utf8_character_bytes(KsBytes text)
{
	static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	const uint8_t *bytes = (const uint8_t *) text.data;
	size_t length;
	uint32_t code;

	if (bytes[0] < 0x80)
		return 1;
	length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
	if (bytes[0] < 0xC0 || bytes[0] >= 0xF8 || length > text.length)
		return 0;

	code = bytes[0] & (0x7F >> length);
	for (size_t i = 1; i < length; i++)
	{
		if ((bytes[i] & 0xC0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3F);
	}
	if (code < least[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF))
		return 0;
	return length;
}

static inline uint64_t
load_word(const char *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static inline KsBytes
from(KsBytes text, size_t at)
{
	return (KsBytes){text.data + at, text.length - at};
}

/* The first byte from "at" on that is not ASCII, else the end. */
static inline size_t
skip_ascii(KsBytes text, size_t at)
{
	const size_t word = sizeof(uint64_t);

	while (text.length - at >= 2 * word &&
		   ((load_word(text.data + at) | load_word(text.data + at + word)) & KS_EACH_BYTE(0x80)) ==
			   0)
		at += 2 * word;
	while (at < text.length && (uint8_t) text.data[at] < 0x80)
		at++;
	return at;
}

bool
ks_is_utf8(KsBytes text)
{
	for (size_t at = skip_ascii(text, 0); at < text.length; at = skip_ascii(text, at))
	{
		size_t bytes = ks_utf8_character_bytes(from(text, at));

		if (bytes == 0)
			return false;
		at += bytes;
	}
	return true;
}

bool
ks_append_utf8(KsBuffer *out, KsBytes text)
{
	char *at = ks_buffer_reserve(out, text.length);

	out->length += text.length;
	return ks_copy_utf8(at, text);
}

static char *
print_code_unit(char *at, uint32_t unit, KsJsonStyle style)
{
	const char *hex = style == KS_JSON_AS_CONNECT ? "0123456789ABCDEF" : "0123456789abcdef";

	*at++ = '\\';
	*at++ = 'u';
	for (int shift = 12; shift >= 0; shift -= 4)
		*at++ = hex[(unit >> shift) & 0xF];
	return at;
}

/* Print a byte that needs an escape, and return the end. */
static KS_ALWAYS_INLINE char *
print_escape(char *at, uint8_t byte, KsJsonStyle style)
{
	static const char letters[' '] = {
		['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't',
	};

	if (__builtin_expect(byte < ' ', 0))
	{
		if (style == KS_JSON_AS_CONNECT_TEXT)
		{
			*at = (char) byte;
			return at + 1;
		}
		if (letters[byte] == '\0')
			return print_code_unit(at, byte, style);
		byte = (uint8_t) letters[byte];
	}
	at[0] = '\\';
	at[1] = (char) byte;
	return at + 2;
}

/* A bit for each byte of a block that needs an escape.  The multiplications add up eight bytes. */
static KS_ALWAYS_INLINE uint32_t
find_escapes(const char *source)
{
	const KsBlock bits = {1, 2, 4, 8, 16, 32, 64, INT8_MIN, 1, 2, 4, 8, 16, 32, 64, INT8_MIN};
	KsBlockWords found;
	KsBlock block;

	memcpy(&block, source, sizeof(block));
	found = (KsBlockWords) ((((block & ~0x1F) == 0) | (block == '"') | (block == '\\')) & bits);
	return (uint32_t) (found[0] * KS_EACH_BYTE(1) >> 56 | (found[1] * KS_EACH_BYTE(1) >> 56) << 8);
}

/*
 * Escape the text, but for less than two windows at its end, which are returned.  To copy what lies
 * between two escapes, this copies a whole window, and then writes over the excess.
 */
static __attribute__((noinline)) KsBytes
escape_windows(KsBuffer *out, KsBytes text, KsJsonStyle style)
{
	for (; text.length >= 2 * WINDOW_BYTES; text = from(text, WINDOW_BYTES))
	{
		char *at = ks_buffer_reserve(out, WINDOW_BYTES * (LONGEST_ESCAPE_BYTES + 1));
		uint32_t escapes = find_escapes(text.data) | find_escapes(text.data + sizeof(KsBlock))
														 << 16;
		size_t done = 0;

		memcpy(at, text.data, WINDOW_BYTES);
		for (; escapes != 0; escapes &= escapes - 1)
		{
			size_t next = (size_t) __builtin_ctz(escapes);

			at = print_escape(at + (next - done), (uint8_t) text.data[next], style);
			done = next + 1;
			memcpy(at, text.data + done, WINDOW_BYTES);
		}
		out->length = at + (WINDOW_BYTES - done) - out->data;
	}
	return text;
}

void
ks_append_escaped(KsBuffer *out, KsBytes text, KsJsonStyle style)
{
	char *at;

	if (text.length >= 2 * WINDOW_BYTES)
		text = escape_windows(out, text, style);
	at = ks_buffer_reserve(out, text.length * LONGEST_ESCAPE_BYTES);
	if (ks_copy_plain(at, text))
	{
		out->length += text.length;
		return;
	}
	for (size_t i = 0; i < text.length; i++)
	{
		if (ks_needs_escape((uint8_t) text.data[i]))
			at = print_escape(at, (uint8_t) text.data[i], style);
		else
			*at++ = text.data[i];
	}
	out->length = at - out->data;
}

/* Append the two escapes for a character of four bytes. */
static void
append_surrogates(KsBuffer *out, const char *character, KsJsonStyle style)
{
	char *at = ks_buffer_reserve(out, (size_t) 2 * LONGEST_ESCAPE_BYTES);
	uint32_t code = character[0] & 0x07;

	for (int i = 1; i < 4; i++)
		code = code << 6 | (character[i] & 0x3F);
	at = print_code_unit(at, 0xD800 + ((code - 0x10000) >> 10), style);
	at = print_code_unit(at, 0xDC00 + (code & 0x3FF), style);
	out->length = at - out->data;
}

/* The slow way, for text that is not all plain ASCII. */
static __attribute__((noinline)) bool
append_any_string(KsBuffer *out, KsBytes text, KsJsonStyle style)
{
	size_t done = 0;

	ks_buffer_reserve(out, text.length + 2);
	ks_buffer_append_char(out, '"');
	for (size_t at = skip_ascii(text, 0); at < text.length; at = skip_ascii(text, at))
	{
		size_t bytes = ks_utf8_character_bytes(from(text, at));

		if (bytes == 0)
			return false;
		if (bytes == 4 && style == KS_JSON_AS_CONNECT)
		{
			ks_append_escaped(out, (KsBytes){text.data + done, at - done}, style);
			append_surrogates(out, text.data + at, style);
			done = at + bytes;
		}
		at += bytes;
	}
	ks_append_escaped(out, from(text, done), style);
	ks_buffer_append_char(out, '"');
	return true;
}

bool
ks_append_styled_string(KsBuffer *out, KsBytes text, KsJsonStyle style)
{
	return ks_append_plain_string(out, text) || append_any_string(out, text, style);
}
