/*
 * binary.h
 *		What Avro and Protobuf write alike: Confluent's framing, varints, lengths and floats.
 */
#ifndef KS_BINARY_H
#define KS_BINARY_H

#include <endian.h>

#include "writer/format/format.h"

#define KS_VARINT_BYTES 10

static inline char *
ks_put_varint(char *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (char) (value | 0x80);
	*at++ = (char) value;
	return at;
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

static inline void
ks_end_counted(KsBuffer *out, size_t start, uint64_t varint)
{
	char bytes[KS_VARINT_BYTES];
	size_t extra = ks_put_varint(bytes, varint) - bytes - 1;

	out->data[start - 1] = bytes[0];
	if (extra == 0)
		return;
	ks_buffer_reserve(out, extra);
	memmove(out->data + start + extra, out->data + start, out->length - start);
	memcpy(out->data + start, bytes + 1, extra);
	out->length += extra;
}

static inline void
ks_append_float32(KsBuffer *out, const KsColumn *column, uint32_t row)
{
	uint32_t bits;

	memcpy(&bits, ks_column_bytes(column, row).data, sizeof(bits));
	ks_buffer_append(out, &(uint32_t){htole32(bits)}, sizeof(bits));
}

static inline void
ks_append_float64(KsBuffer *out, const KsColumn *column, uint32_t row)
{
	uint64_t bits;

	memcpy(&bits, ks_column_bytes(column, row).data, sizeof(bits));
	ks_buffer_append(out, &(uint64_t){htole64(bits)}, sizeof(bits));
}

/* A zero byte, and the schema's id. */
static inline void
ks_append_frame(KsBuffer *out, const KsEncoder *encoder)
{
	ks_buffer_append_char(out, 0);
	ks_buffer_append(out, &(uint32_t){htobe32(encoder->registry_id)}, sizeof(uint32_t));
}

#endif
