/*
 * binary.c
 *		The rare cases of varints and lengths.
 */
#include "writer/format/binary.h"

char *
ks_put_long_varint(char *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (char) (value | 0x80);
	*at++ = (char) value;
	return at;
}

void
ks_insert_count(KsBuffer *out, size_t start, uint64_t varint)
{
	char bytes[KS_VARINT_BYTES];
	size_t extra = ks_put_varint(bytes, varint) - bytes - 1;

	ks_buffer_reserve(out, extra);
	memmove(out->data + start + extra, out->data + start, out->length - start);
	memcpy(out->data + start - 1, bytes, extra + 1);
	out->length += extra;
}
