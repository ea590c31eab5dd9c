/*
 * unicode.h
 *		Checks UTF-8, and writes it as a JSON string.
 */
#ifndef KS_BASE_UNICODE_H
#define KS_BASE_UNICODE_H

#include "common/base/plain_text.h"

/* The length of the character that begins "text", which is not empty; 0 if it is not UTF-8. */
extern size_t ks_utf8_character_bytes(KsBytes text);

/* Is all of it well-formed UTF-8? */
extern bool ks_is_utf8(KsBytes text);

/* Append the text as it is.  Returns whether it is UTF-8. */
extern bool ks_append_utf8(KsBuffer *out, KsBytes text);

/*
 * Whose spelling of strings and floats JSON follows.  Those of Kafka Connect print floats as Java.
 */
typedef enum KsJsonStyle
{
	KS_JSON_AS_POSTGRES,

	/* Connect's JsonConverter: hex in upper case, and escapes for all beyond U+FFFF. */
	KS_JSON_AS_CONNECT,

	/*
	 * Connect's Values.convertToString(), for headers, which is only nearly JSON: it escapes
	 * nothing but quotes and backslashes, and puts no quotes around NaN and the infinities.
	 */
	KS_JSON_AS_CONNECT_TEXT,
} KsJsonStyle;

/*
 * Append text with its quotes, backslashes and control characters escaped, and no quotes around it.
 * Bytes beyond ASCII are copied unchecked, so it may be any piece of text in any server encoding.
 */
extern void ks_append_escaped(KsBuffer *out, KsBytes text, KsJsonStyle style);

/* Append a JSON string.  If the text is not UTF-8, returns false and may have appended a part. */
extern bool ks_append_styled_string(KsBuffer *out, KsBytes text, KsJsonStyle style);

/* The same, as the server's to_json() spells it. */
static inline bool
ks_append_json_string(KsBuffer *out, KsBytes text)
{
	return ks_append_styled_string(out, text, KS_JSON_AS_POSTGRES);
}

/* Copy 16 bytes, and return the bitwise OR of their two halves. */
static inline uint64_t
ks_copy_pair(char *target, const char *source)
{
	uint64_t words[2];

	memcpy(words, source, sizeof(words));
	memcpy(target, words, sizeof(words));
	return words[0] | words[1];
}

/*
 * Copy the text and return whether it is UTF-8, in one pass if it is ASCII.  The last piece that is
 * copied may overlap the one before it, which saves a loop over the odd bytes.
 */
static inline bool
ks_copy_utf8(char *target, KsBytes text)
{
	const size_t word = sizeof(uint64_t);
	uint64_t bits = 0;

	if (text.length >= 2 * word)
	{
		size_t last = text.length - 2 * word;

		for (size_t at = 0; at < last; at += 2 * word)
			bits |= ks_copy_pair(target + at, text.data + at);
		bits |= ks_copy_pair(target + last, text.data + last);
	}
	else if (text.length >= word)
		bits = ks_copy_word(target, text.data) |
			   ks_copy_word(target + text.length - word, text.data + text.length - word);
	else
	{
		for (size_t at = 0; at < text.length; at++)
			bits |= (uint8_t) (target[at] = text.data[at]);
	}
	return (bits & KS_EACH_BYTE(0x80)) == 0 || ks_is_utf8(text);
}

#endif
