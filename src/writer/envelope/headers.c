/*
 * headers.c
 *		Writes a message's headers.  Lengths are zigzag varints, as in Avro.
 */
#include "writer/envelope/headers.h"

#include "common/base/print.h"
#include "writer/format/binary.h"

size_t
ks_header_begin(KsHeaderWriter *headers, const char *name)
{
	size_t name_bytes = strlen(name);

	if (headers->count++ == 0)
		headers->start = ks_begin_counted(headers->out);
	ks_append_varint(headers->out, 2 * name_bytes);
	ks_buffer_append(headers->out, name, name_bytes);
	return ks_begin_counted(headers->out);
}

void
ks_header_end(KsHeaderWriter *headers, size_t at)
{
	ks_end_counted(headers->out, at, 2 * (headers->out->length - at));
}

void
ks_header_add(KsHeaderWriter *headers, const char *name, KsBytes value)
{
	size_t at = ks_header_begin(headers, name);

	ks_buffer_append(headers->out, value.data, value.length);
	ks_header_end(headers, at);
}

void
ks_header_add_integer(KsHeaderWriter *headers, const char *name, int64_t value)
{
	char text[KS_PRINT_BYTES];

	ks_header_add(headers, name, (KsBytes){text, ks_print_integer(text, value) - text});
}

void
ks_headers_add_list(KsHeaderWriter *headers, KsBytes list)
{
	uint32_t count = ks_headers_take_count(&list);

	if (count == 0)
		return;
	if (headers->count == 0)
		headers->start = ks_begin_counted(headers->out);
	headers->count += count;
	ks_buffer_append(headers->out, list.data, list.length);
}

size_t
ks_headers_finish(KsHeaderWriter *headers)
{
	if (headers->count == 0)
		return 0;
	ks_end_counted(headers->out, headers->start, 2 * (uint64_t) headers->count);
	return headers->out->length - headers->start + 1;
}
