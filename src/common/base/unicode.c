/*
 * unicode.c
 *		Checks and escapes text, many bytes at a time for as long as it is plain ASCII.
 */
#include "common/base/unicode.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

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

bool
ks_is_utf8(KsBytes text)
{
	size_t step;

	for (size_t at = 0; at < text.length; at += step)
	{
		step = sizeof(uint64_t);
		if (text.length - at < step || (load_word(text.data + at) & EACH_BYTE(0x80)))
			step = ks_utf8_character_bytes(from(text, at));
		if (step == 0)
			return false;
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

static inline bool
byte_is_plain(uint8_t byte)
{
	return (int8_t) byte >= ' ' && byte != '"' && byte != '\\';
}

/* Among ASCII bytes, a subtraction sets a top bit only if one of them is too small for it. */
static inline bool
word_is_plain(uint64_t word)
{
	uint64_t control = word - EACH_BYTE(' ');
	uint64_t quote = (word ^ EACH_BYTE('"')) - EACH_BYTE(1);
	uint64_t backslash = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);

	return ((word | control | quote | backslash) & EACH_BYTE(0x80)) == 0;
}

/* The first byte from "at" on that is not ASCII or needs an escape, else the end. */
static inline size_t
skip_plain(KsBytes text, size_t at)
{
	while (text.length - at >= sizeof(uint64_t) && word_is_plain(load_word(text.data + at)))
		at += sizeof(uint64_t);
	while (at < text.length && byte_is_plain((uint8_t) text.data[at]))
		at++;
	return at;
}

static void
append_code_unit(KsBuffer *out, uint32_t unit, KsJsonStyle style)
{
	const char *hex = style == KS_JSON_AS_CONNECT ? "0123456789ABCDEF" : "0123456789abcdef";

	ks_buffer_append_string(out, "\\u");
	for (int shift = 12; shift >= 0; shift -= 4)
		ks_buffer_append_char(out, hex[(unit >> shift) & 0xF]);
}

/* Append the escape for a character of one byte, or the two for a character of four. */
static void
append_escape(KsBuffer *out, const char *character, size_t bytes, KsJsonStyle style)
{
	static const char letters[0x80] = {
		['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
		['\n'] = 'n', ['\r'] = 'r',	 ['\t'] = 't',
	};
	uint32_t code = (uint8_t) character[0];

	if (bytes == 4)
	{
		code &= 0x07;
		for (int i = 1; i < 4; i++)
			code = code << 6 | (character[i] & 0x3F);
		append_code_unit(out, 0xD800 + ((code - 0x10000) >> 10), style);
		append_code_unit(out, 0xDC00 + (code & 0x3FF), style);
	}
	else if (code < ' ' && style == KS_JSON_AS_CONNECT_TEXT)
		ks_buffer_append_char(out, character[0]);
	else if (letters[code] != '\0')
		ks_buffer_append(out, (char[]){'\\', letters[code]}, 2);
	else
		append_code_unit(out, code, style);
}

/* The slow way, for text that is not all plain ASCII. */
static __attribute__((noinline)) bool
append_escaped(KsBuffer *out, KsBytes text, KsJsonStyle style)
{
	size_t copied = 0;

	ks_buffer_reserve(out, text.length + 2);
	ks_buffer_append_char(out, '"');
	for (size_t at = skip_plain(text, 0); at < text.length; at = skip_plain(text, at))
	{
		size_t bytes = (uint8_t) text.data[at] < 0x80 ? 1 : ks_utf8_character_bytes(from(text, at));

		if (bytes == 0)
			return false;
		if (bytes == 1 || (bytes == 4 && style == KS_JSON_AS_CONNECT))
		{
			ks_buffer_append(out, text.data + copied, at - copied);
			append_escape(out, text.data + at, bytes, style);
			copied = at + bytes;
		}
		at += bytes;
	}
	ks_buffer_append(out, text.data + copied, text.length - copied);
	ks_buffer_append_char(out, '"');
	return true;
}

/* The compiler makes vector instructions of what is done with these, where the machine has them. */
typedef int8_t Block __attribute__((vector_size(16)));
typedef uint64_t BlockWords __attribute__((vector_size(16)));

/* Copy a block, and return whether all its bytes are plain.  Those beyond ASCII are negative. */
static KS_ALWAYS_INLINE bool
copy_plain_block(char *target, const char *source)
{
	BlockWords special;
	Block block;

	memcpy(&block, source, sizeof(block));
	memcpy(target, &block, sizeof(block));
	special = (BlockWords) ((block < ' ') | (block == '"') | (block == '\\'));
	return (special[0] | special[1]) == 0;
}

/* Copy the text if no byte of it needs attention.  Otherwise what is at "target" means nothing. */
static KS_ALWAYS_INLINE bool
copy_plain(char *target, KsBytes text)
{
	const size_t word = sizeof(uint64_t);

	/* The last piece may overlap the one before it. */
	if (text.length >= sizeof(Block))
	{
		size_t last = text.length - sizeof(Block);

		for (size_t at = 0; at < last; at += sizeof(Block))
		{
			if (!copy_plain_block(target + at, text.data + at))
				return false;
		}
		return copy_plain_block(target + last, text.data + last);
	}
	if (text.length >= word)
		return word_is_plain(ks_copy_word(target, text.data)) &&
			   word_is_plain(
				   ks_copy_word(target + text.length - word, text.data + text.length - word));
	for (size_t at = 0; at < text.length; at++)
	{
		if (!byte_is_plain((uint8_t) text.data[at]))
			return false;
		target[at] = text.data[at];
	}
	return true;
}

bool
ks_append_styled_string(KsBuffer *out, KsBytes text, KsJsonStyle style)
{
	char *at = out->data + out->length;

	/* The slow way also grows the buffer, so that this one needs no stack frame. */
	if (out->capacity - out->length < text.length + 2 || !copy_plain(at + 1, text))
		return append_escaped(out, text, style);
	at[0] = at[text.length + 1] = '"';
	out->length += text.length + 2;
	return true;
}
