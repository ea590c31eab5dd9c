/*
 * wire.h
 *		Writes the values of Connect's types, in any dialect.
 *
 * In the text dialects each member or item is followed by a comma, and the closing bracket takes
 * the place of the last.  So in every dialect, members can be prepared apart and copied together.
 */
#ifndef KS_DEBEZIUM_WIRE_H
#define KS_DEBEZIUM_WIRE_H

#include "writer/envelope/debezium/connect.h"
#include "writer/format/binary.h"
#include "writer/format/print.h"

#define KS_WIRE_STEP_BYTES 32

static inline KsBytes
ks_string_bytes(const char *string)
{
	return (KsBytes){string, strlen(string)};
}

static inline bool
ks_wire_is_text(const KsWire *wire)
{
	return wire->dialect <= KS_DIALECT_HEADER;
}

/* Much faster than an exact memcpy(), but reads up to a step beyond "bytes". */
static KS_ALWAYS_INLINE void
ks_wire_copy(const KsWire *wire, KsBytes bytes)
{
	char *at = ks_buffer_reserve(wire->out, bytes.length + KS_WIRE_STEP_BYTES);

	for (size_t i = 0; i < bytes.length; i += KS_WIRE_STEP_BYTES)
		memcpy(at + i, bytes.data + i, KS_WIRE_STEP_BYTES);
	wire->out->length += bytes.length;
}

/* Around the value of each member or item. */
static KS_ALWAYS_INLINE void
ks_wire_begin_member(const KsWire *wire, const KsConnectNode *node)
{
	ks_wire_copy(wire, node->lead);
}

static KS_ALWAYS_INLINE void
ks_wire_end_member(const KsWire *wire)
{
	if (ks_wire_is_text(wire))
		ks_buffer_append_char(wire->out, ',');
}

static KS_ALWAYS_INLINE KsValueFault
ks_wire_null_member(const KsWire *wire, const KsConnectNode *node)
{
	if (node->absent.data == NULL)
		return node->optional ? KS_VALUE_NULL_ELEMENT : KS_VALUE_NULL;
	ks_wire_copy(wire, node->absent);
	return KS_VALUE_OK;
}

/* Around the members of a struct or a map, or "count" items.  The first's result is "start". */
static KS_ALWAYS_INLINE size_t
ks_wire_open(const KsWire *wire, KsConnectType type, uint32_t count)
{
	if (ks_wire_is_text(wire))
		ks_buffer_append_char(wire->out, type == KS_CONNECT_ARRAY ? '[' : '{');
	else if (wire->dialect == KS_DIALECT_PROTOBUF)
		return ks_begin_counted(wire->out);
	else if (type == KS_CONNECT_ARRAY && count > 0)
		ks_append_varint(wire->out, 2 * (uint64_t) count);
	return 0;
}

static KS_ALWAYS_INLINE void
ks_wire_close(const KsWire *wire, KsConnectType type, size_t start)
{
	KsBuffer *out = wire->out;

	if (ks_wire_is_text(wire))
	{
		out->length -= out->data[out->length - 1] == ',';
		ks_buffer_append_char(out, type == KS_CONNECT_ARRAY ? ']' : '}');
	}
	else if (wire->dialect == KS_DIALECT_PROTOBUF)
		ks_end_counted(out, start, out->length - start);
	else if (type != KS_CONNECT_STRUCT)
		ks_buffer_append_char(out, 0);
}

static KS_ALWAYS_INLINE KsValueFault
ks_wire_integer(const KsWire *wire, int64_t value)
{
	KsBuffer *out = wire->out;

	if (ks_wire_is_text(wire))
	{
		char *end = ks_print_integer(ks_buffer_reserve(out, KS_PRINT_BYTES), value);

		out->length = end - out->data;
	}
	else if (wire->dialect == KS_DIALECT_AVRO)
		ks_append_varint(out, ((uint64_t) value << 1) ^ (value < 0 ? UINT64_MAX : 0));
	else
		ks_append_varint(out, (uint64_t) value);
	return KS_VALUE_OK;
}

extern KsValueFault ks_wire_boolean(const KsWire *wire, bool value);
extern KsValueFault ks_wire_string(const KsWire *wire, KsBytes text);
extern KsValueFault ks_wire_bytes(const KsWire *wire, KsBytes bytes);

/* "text" is the value's shortest decimal form.  For a double it may be absent. */
extern KsValueFault ks_wire_float(const KsWire *wire, float value, KsBytes text);
extern KsValueFault ks_wire_double(const KsWire *wire, double value, KsBytes text);

/*
 * Between this and one of the next two, append to the wire's buffer either bytes, or ASCII that
 * needs no escapes.  The result is "start".
 */
static KS_ALWAYS_INLINE size_t
ks_wire_begin_raw(const KsWire *wire)
{
	ks_buffer_append_char(wire->out, '"'); /* in the binary dialects, room for the length */
	return wire->out->length;
}

static KS_ALWAYS_INLINE KsValueFault
ks_wire_end_ascii(const KsWire *wire, size_t start)
{
	size_t length = wire->out->length - start;

	if (ks_wire_is_text(wire))
		ks_buffer_append_char(wire->out, '"');
	else
		ks_end_counted(wire->out, start, wire->dialect == KS_DIALECT_AVRO ? 2 * length : length);
	return KS_VALUE_OK;
}

extern KsValueFault ks_wire_end_bytes(const KsWire *wire, size_t start);

/* Whole members. */
static inline void
ks_wire_integer_member(const KsWire *wire, const KsConnectNode *node, int64_t value)
{
	ks_wire_begin_member(wire, node);
	ks_wire_integer(wire, value);
	ks_wire_end_member(wire);
}

extern KsValueFault ks_wire_string_member(const KsWire *wire, const KsConnectNode *node,
										  const char *text);

/* A member that has no value to give: null, or if it must not be, its default, or else empty. */
extern void ks_wire_blank_member(const KsWire *wire, const KsConnectNode *node);

#endif
