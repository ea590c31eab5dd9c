/*
 * wire.c
 *		Varints, and the writing of primitive types.
 */
#include "broker/codec/wire.h"

#define MAX_VARINT_BYTES 10

static inline uint64_t
read_base128(KbReader *reader, int bits)
{
	uint64_t value = 0;

	for (int shift = 0; shift < bits; shift += 7)
	{
		uint64_t byte = kb_read_unsigned(reader, 1);

		if (bits - shift < 7 && byte >> (bits - shift) != 0)
			break;
		value |= (byte & 0x7F) << shift;
		if (byte < 0x80)
			return value;
	}
	kb_reader_fail(reader);
	return 0;
}

static inline int64_t
from_zigzag(uint64_t value)
{
	return (int64_t) ((value >> 1) ^ -(value & 1));
}

static inline uint64_t
to_zigzag(int64_t value)
{
	return ((uint64_t) value << 1) ^ (value < 0 ? UINT64_MAX : 0);
}

uint32_t
kb_read_uvarint(KbReader *reader)
{
	return (uint32_t) read_base128(reader, 32);
}

int32_t
kb_read_varint(KbReader *reader)
{
	return (int32_t) from_zigzag(read_base128(reader, 32));
}

int64_t
kb_read_varlong(KbReader *reader)
{
	return from_zigzag(read_base128(reader, 64));
}

void
kb_patch(KsBuffer *out, size_t position, uint64_t value, int width)
{
	for (int i = width - 1; i >= 0; i--, value >>= 8)
		out->data[position + i] = (char) value;
}

static void
write_fixed(KsBuffer *out, int64_t value, int width)
{
	ks_buffer_reserve(out, width);
	kb_patch(out, out->length, (uint64_t) value, width);
	out->length += width;
}

void
kb_write_int8(KsBuffer *out, int value)
{
	write_fixed(out, value, 1);
}

void
kb_write_int16(KsBuffer *out, int value)
{
	write_fixed(out, value, 2);
}

void
kb_write_int32(KsBuffer *out, int32_t value)
{
	write_fixed(out, value, 4);
}

void
kb_write_int64(KsBuffer *out, int64_t value)
{
	write_fixed(out, value, 8);
}

void
kb_write_uvarint(KsBuffer *out, uint64_t value)
{
	char *start = ks_buffer_reserve(out, MAX_VARINT_BYTES);
	char *next = start;

	for (; value >= 0x80; value >>= 7)
		*next++ = (char) (value | 0x80);
	*next++ = (char) value;
	out->length += next - start;
}

void
kb_write_varint(KsBuffer *out, int64_t value)
{
	kb_write_uvarint(out, to_zigzag(value));
}

size_t
kb_varint_size(int64_t value)
{
	size_t size = 1;

	for (uint64_t rest = to_zigzag(value); rest >= 0x80; rest >>= 7)
		size++;
	return size;
}

static void
append(KsBuffer *out, KsBytes bytes)
{
	if (bytes.length > 0)
		ks_buffer_append(out, bytes.data, bytes.length);
}

static int64_t
length_or_null(KsBytes bytes)
{
	return bytes.data ? (int64_t) bytes.length : -1;
}

void
kb_write_string(KsBuffer *out, KsBytes string)
{
	write_fixed(out, (int64_t) string.length, 2);
	append(out, string);
}

void
kb_write_compact_string(KsBuffer *out, KsBytes string)
{
	kb_write_uvarint(out, string.length + 1);
	append(out, string);
}

void
kb_write_bytes(KsBuffer *out, KsBytes bytes)
{
	write_fixed(out, (int64_t) bytes.length, 4);
	append(out, bytes);
}

void
kb_write_nullable_string(KsBuffer *out, KsBytes string)
{
	write_fixed(out, length_or_null(string), 2);
	append(out, string);
}

void
kb_write_varbytes(KsBuffer *out, KsBytes bytes)
{
	kb_write_varint(out, length_or_null(bytes));
	append(out, bytes);
}

size_t
kb_varbytes_size(KsBytes bytes)
{
	return kb_varint_size(length_or_null(bytes)) + bytes.length;
}
