/*
 * varint.h
 *		Base-128 integers, as Kafka's records, Avro and Protobuf all write them.
 */
#ifndef KS_BASE_VARINT_H
#define KS_BASE_VARINT_H

#include <endian.h>

#include "common/base/buffer.h"

/* The most that one takes. */
#define KS_VARINT_BYTES 10

/* Map a signed number to an unsigned one, so that small numbers of either sign stay short. */
static KS_ALWAYS_INLINE uint64_t
ks_zigzag(int64_t value)
{
	return ((uint64_t) value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

/* The reverse of ks_zigzag(). */
static inline int64_t
ks_unzigzag(uint64_t value)
{
	return (int64_t) ((value >> 1) ^ -(value & 1));
}

/* How many bytes ks_put_varint() makes of this value. */
static inline int
ks_varint_bytes(uint64_t value)
{
	return (63 ^ __builtin_clzll(value | 1)) / 7 + 1;
}

/* The part of ks_put_varint() for values that take more than eight bytes. */
extern char *ks_put_long_varint(char *at, uint64_t value);

/*
 * Write the shortest form and return its end.  Needs KS_VARINT_BYTES at "at", however short it is.
 */
static KS_ALWAYS_INLINE char *
ks_put_varint(char *at, uint64_t value)
{
	static const uint64_t continuations[] = {
		0, 0, 0x80, 0x8080, 0x808080, 0x80808080, 0x8080808080, 0x808080808080, 0x80808080808080};
	uint64_t word = value;
	size_t bytes;

	if (value < 0x80)
	{
		*at = (char) value;
		return at + 1;
	}
	if (__builtin_expect(value >> 56 != 0, 0))
		return ks_put_long_varint(at, value);

	/* With no branch: move the upper halves of the bits up by four, then by two, then by one. */
	word += (word & 0x00FFFFFFF0000000) * 15;
	word += (word & 0x0FFFC0000FFFC000) * 3;
	word += word & 0x3F803F803F803F80;
	bytes = (63 ^ (unsigned) __builtin_clzll(word)) / 8 + 1;
	word = htole64(word | continuations[bytes]);
	memcpy(at, &word, sizeof(word));
	return at + bytes;
}

/* Add the shortest form to a buffer. */
static inline void
ks_append_varint(KsBuffer *out, uint64_t value)
{
	char *end = ks_put_varint(ks_buffer_reserve(out, KS_VARINT_BYTES), value);

	out->length = end - out->data;
}

/* Take one from the front of "in".  False, with "in" as it was, if it is cut short or too large. */
static inline bool
ks_take_varint(KsBytes *in, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < in->length && i < KS_VARINT_BYTES; i++)
	{
		uint8_t byte = (uint8_t) in->data[i];

		if (i == KS_VARINT_BYTES - 1 && byte > 1)
			break;
		*value |= (uint64_t) (byte & 0x7F) << 7 * i;
		if (byte < 0x80)
		{
			*in = (KsBytes){in->data + i + 1, in->length - i - 1};
			return true;
		}
	}
	return false;
}

#endif
