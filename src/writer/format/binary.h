/*
 * binary.h
 *		What Avro and Protobuf write alike: Confluent's framing, varints, lengths and floats.
 */
#ifndef KS_BINARY_H
#define KS_BINARY_H

#include <endian.h>

#include "writer/format/format.h"

#define KS_VARINT_BYTES 10

static KS_ALWAYS_INLINE uint64_t
ks_zigzag(int64_t value)
{
	return ((uint64_t) value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

extern char *ks_put_long_varint(char *at, uint64_t value);

/* Needs KS_VARINT_BYTES at "at", however short the varint is. */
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

static inline void
ks_append_varint(KsBuffer *out, uint64_t value)
{
	char *end = ks_put_varint(ks_buffer_reserve(out, KS_VARINT_BYTES), value);

	out->length = end - out->data;
}

/*
 * For a length that is known only once what it counts is written.  Leave one byte, which is
 * nearly always enough, and later replace it with a varint.
 */
static inline size_t
ks_begin_counted(KsBuffer *out)
{
	ks_buffer_append_char(out, 0);
	return out->length;
}

extern void ks_insert_count(KsBuffer *out, size_t start, uint64_t varint);

static inline void
ks_end_counted(KsBuffer *out, size_t start, uint64_t varint)
{
	if (varint < 0x80)
		out->data[start - 1] = (char) varint;
	else
		ks_insert_count(out, start, varint);
}

static inline void
ks_append_bits32(KsBuffer *out, const void *value)
{
	uint32_t bits;

	memcpy(&bits, value, sizeof(bits));
	ks_buffer_append(out, &(uint32_t){htole32(bits)}, sizeof(bits));
}

static inline void
ks_append_bits64(KsBuffer *out, const void *value)
{
	uint64_t bits;

	memcpy(&bits, value, sizeof(bits));
	ks_buffer_append(out, &(uint64_t){htole64(bits)}, sizeof(bits));
}

static inline void
ks_append_float32(KsBuffer *out, const KsColumn *column, uint32_t row)
{
	ks_append_bits32(out, ks_column_bytes(column, row).data);
}

static inline void
ks_append_float64(KsBuffer *out, const KsColumn *column, uint32_t row)
{
	ks_append_bits64(out, ks_column_bytes(column, row).data);
}

/* A zero byte, and the schema's id. */
static inline void
ks_append_frame(KsBuffer *out, const KsEncoder *encoder)
{
	uint32_t id = htobe32(encoder->registry_id);
	char *at = ks_buffer_reserve(out, 1 + sizeof(id));

	out->length += 1 + sizeof(id);
	memcpy(at + 1, &id, sizeof(id));
	*at = 0;
}

#endif
