/*
 * plain_text.h
 *		Copies plain text: ASCII that needs no escapes in a JSON string.
 *
 * These are inline because most strings are short and plain, and a call costs as much as the copy.
 */
#ifndef KS_BASE_PLAIN_TEXT_H
#define KS_BASE_PLAIN_TEXT_H

#include "common/base/buffer.h"

#define KS_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The compiler makes vector instructions of what is done with these, where the machine has them. */
typedef int8_t KsBlock __attribute__((vector_size(16)));
typedef uint64_t KsBlockWords __attribute__((vector_size(16)));

/* In a JSON string. */
static inline bool
ks_needs_escape(uint8_t byte)
{
	return byte < ' ' || byte == '"' || byte == '\\';
}

/* Among ASCII bytes, a subtraction sets a top bit only if one of them is too small for it. */
static inline bool
ks_word_is_plain(uint64_t word)
{
	uint64_t control = word - KS_EACH_BYTE(' ');
	uint64_t quote = (word ^ KS_EACH_BYTE('"')) - KS_EACH_BYTE(1);
	uint64_t backslash = (word ^ KS_EACH_BYTE('\\')) - KS_EACH_BYTE(1);

	return ((word | control | quote | backslash) & KS_EACH_BYTE(0x80)) == 0;
}

/* Copy a block, and return whether all its bytes are plain.  Those beyond ASCII are negative. */
static KS_ALWAYS_INLINE bool
ks_copy_plain_block(char *target, const char *source)
{
	KsBlockWords special;
	KsBlock block;

	memcpy(&block, source, sizeof(block));
	memcpy(target, &block, sizeof(block));
	special = (KsBlockWords) ((block < ' ') | (block == '"') | (block == '\\'));
	return (special[0] | special[1]) == 0;
}

/* Copy eight bytes, and return them. */
static inline uint64_t
ks_copy_word(char *target, const char *source)
{
	uint64_t word;

	memcpy(&word, source, sizeof(word));
	memcpy(target, &word, sizeof(word));
	return word;
}

/* Copy four bytes, and return them. */
static inline uint64_t
ks_copy_half_word(char *target, const char *source)
{
	uint32_t half;

	memcpy(&half, source, sizeof(half));
	memcpy(target, &half, sizeof(half));
	return half;
}

/* Copy the text if no byte of it needs attention.  Otherwise what is at "target" means nothing. */
static KS_ALWAYS_INLINE bool
ks_copy_plain(char *target, KsBytes text)
{
	const size_t word = sizeof(uint64_t);
	const size_t half = sizeof(uint32_t);

	/* The last piece may overlap the one before it. */
	if (text.length >= sizeof(KsBlock))
	{
		size_t last = text.length - sizeof(KsBlock);

		for (size_t at = 0; at < last; at += sizeof(KsBlock))
		{
			if (!ks_copy_plain_block(target + at, text.data + at))
				return false;
		}
		return ks_copy_plain_block(target + last, text.data + last);
	}
	if (text.length >= word)
		return ks_word_is_plain(ks_copy_word(target, text.data)) &&
			   ks_word_is_plain(
				   ks_copy_word(target + text.length - word, text.data + text.length - word));
	if (text.length >= half)
		return ks_word_is_plain(
			ks_copy_half_word(target, text.data) << 32 |
			ks_copy_half_word(target + text.length - half, text.data + text.length - half));
	for (size_t at = 0; at < text.length; at++)
	{
		if ((uint8_t) text.data[at] >= 0x80 || ks_needs_escape((uint8_t) text.data[at]))
			return false;
		target[at] = text.data[at];
	}
	return true;
}

/*
 * Append the text as a JSON string, if it is plain and the buffer has room for it.  Else append
 * nothing.  To leave growing to the caller's slow way saves its fast one a stack frame.
 */
static KS_ALWAYS_INLINE bool
ks_append_plain_string(KsBuffer *out, KsBytes text)
{
	size_t length = out->length;
	char *at = out->data + length;

	if (out->capacity - length < text.length + 2 || !ks_copy_plain(at + 1, text))
		return false;
	at[0] = at[text.length + 1] = '"';
	out->length = length + text.length + 2;
	return true;
}

#endif
