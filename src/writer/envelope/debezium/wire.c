/*
 * wire.c
 *		Scalars as Connect's converters write them.  In text, that is as Java prints them.
 */
#include "writer/envelope/debezium/wire.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "writer/format/unicode.h"

/* Java writes a float with no exponent from 0.001 up to 9999999.x. */
#define LEAST_PLAIN_EXPONENT (-3)
#define MOST_PLAIN_EXPONENT 6

/* No shortest form is as long as this. */
#define FLOAT_TEXT_BYTES 32

/* The value is d.ddd times ten to the exponent.  Unless it is zero, neither end is a zero. */
typedef struct Digits
{
	char digits[FLOAT_TEXT_BYTES];
	int count;
	int exponent;
} Digits;

KsValueFault
ks_wire_boolean(const KsWire *wire, bool value)
{
	if (ks_wire_is_text(wire))
		ks_buffer_append_string(wire->out, value ? "true" : "false");
	else
		ks_buffer_append_char(wire->out, (char) value);
	return KS_VALUE_OK;
}

/* Control characters stay as they are.  The same text is in the key, which checks its UTF-8. */
static void
append_header_string(KsBuffer *out, KsBytes text)
{
	ks_buffer_append_char(out, '"');
	for (size_t i = 0; i < text.length; i++)
	{
		if (text.data[i] == '"' || text.data[i] == '\\')
			ks_buffer_append_char(out, '\\');
		ks_buffer_append_char(out, text.data[i]);
	}
	ks_buffer_append_char(out, '"');
}

KsValueFault
ks_wire_string(const KsWire *wire, KsBytes text)
{
	if (wire->dialect == KS_DIALECT_JSON)
		return ks_append_jackson_string(wire->out, text) ? KS_VALUE_OK : KS_VALUE_NOT_UTF8;
	if (wire->dialect == KS_DIALECT_HEADER)
	{
		append_header_string(wire->out, text);
		return KS_VALUE_OK;
	}
	ks_wire_integer(wire, (int64_t) text.length);
	return ks_append_utf8(wire->out, text) ? KS_VALUE_OK : KS_VALUE_NOT_UTF8;
}

KsValueFault
ks_wire_bytes(const KsWire *wire, KsBytes bytes)
{
	size_t start = ks_wire_begin_raw(wire);

	if (ks_wire_is_text(wire))
		ks_append_base64(wire->out, bytes);
	else
		ks_buffer_append(wire->out, bytes.data, bytes.length);
	return ks_wire_end_ascii(wire, start);
}

/* The base64 is made after the bytes, and then takes their place. */
KsValueFault
ks_wire_end_bytes(const KsWire *wire, size_t start)
{
	KsBuffer *out = wire->out;
	size_t end = out->length;

	if (ks_wire_is_text(wire))
	{
		ks_buffer_reserve(out, ((end - start) / 3 + 1) * 4);
		ks_append_base64(out, (KsBytes){out->data + start, end - start});
		memmove(out->data + start, out->data + end, out->length - end);
		out->length -= end - start;
	}
	return ks_wire_end_ascii(wire, start);
}

/* "text" is finite, and shorter than FLOAT_TEXT_BYTES. */
static Digits
find_digits(const char *text)
{
	Digits number = {.exponent = -1};
	bool in_fraction = false;

	for (; *text != '\0' && *text != 'e'; text++)
	{
		in_fraction |= *text == '.';
		if (*text < '0' || *text > '9')
			continue;
		if (*text == '0' && number.count == 0)
			number.exponent -= in_fraction;
		else
		{
			number.digits[number.count++] = *text;
			number.exponent += !in_fraction;
		}
	}
	if (*text == 'e')
		number.exponent += (int16_t) strtol(text + 1, NULL, 10);
	while (number.count > 0 && number.digits[number.count - 1] == '0')
		number.count--;
	return number.count > 0 ? number : (Digits){0};
}

/* With at least one digit on either side of the point, which follows digit "units". */
static void
append_digits(KsBuffer *out, const Digits *number, int units)
{
	int last = number->count - 1 > units ? number->count - 1 : units + 1;

	for (int i = units < 0 ? units : 0; i <= last; i++)
	{
		ks_buffer_append_char(out, (char) (i >= 0 && i < number->count ? number->digits[i] : '0'));
		if (i == units)
			ks_buffer_append_char(out, '.');
	}
}

static void
print_shortest(char *text, double value)
{
	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++)
	{
		snprintf(text, FLOAT_TEXT_BYTES, "%.*g", digits, value);
		if (strtod(text, NULL) == value)
			return;
	}
}

static void
append_finite(const KsWire *wire, double value, KsBytes shortest)
{
	char text[FLOAT_TEXT_BYTES] = {0};
	Digits number;

	if (shortest.data != NULL && shortest.length < sizeof(text))
		memcpy(text, shortest.data, shortest.length);
	else
		print_shortest(text, value);
	number = find_digits(text);

	if (signbit(value))
		ks_buffer_append_char(wire->out, '-');
	if (number.exponent >= LEAST_PLAIN_EXPONENT && number.exponent <= MOST_PLAIN_EXPONENT)
	{
		append_digits(wire->out, &number, number.exponent);
		return;
	}
	append_digits(wire->out, &number, 0);
	ks_buffer_append_char(wire->out, 'E');
	ks_wire_integer(wire, number.exponent);
}

static KsValueFault
append_float_text(const KsWire *wire, double value, KsBytes shortest)
{
	const char *special = isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";

	if (isfinite(value))
		append_finite(wire, value, shortest);
	else if (wire->dialect == KS_DIALECT_HEADER)
		ks_buffer_append_string(wire->out, special);
	else
		return ks_wire_string(wire, ks_string_bytes(special));
	return KS_VALUE_OK;
}

KsValueFault
ks_wire_float(const KsWire *wire, float value, KsBytes text)
{
	if (ks_wire_is_text(wire))
		return append_float_text(wire, value, text);
	ks_append_bits32(wire->out, &value);
	return KS_VALUE_OK;
}

KsValueFault
ks_wire_double(const KsWire *wire, double value, KsBytes text)
{
	if (ks_wire_is_text(wire))
		return append_float_text(wire, value, text);
	ks_append_bits64(wire->out, &value);
	return KS_VALUE_OK;
}

KsValueFault
ks_wire_string_member(const KsWire *wire, const KsConnectNode *node, const char *text)
{
	KsValueFault fault;

	ks_wire_begin_member(wire, node);
	fault = ks_wire_string(wire, ks_string_bytes(text));
	ks_wire_end_member(wire);
	return fault;
}

static void
append_empty_nested(const KsWire *wire, const KsConnectNode *node)
{
	size_t start;

	if (node->empty_value != NULL)
	{
		uint32_t offsets[] = {0, (uint32_t) strlen(node->empty_value)};

		node->convert(wire, node, &(KsColumn){NULL, offsets, node->empty_value, offsets[1], 1}, 0);
		return;
	}
	start = ks_wire_open(wire, node->type, 0);
	if (node->type == KS_CONNECT_STRUCT)
	{
		KS_CONNECT_FOR_MEMBERS(member, node)
		ks_wire_blank_member(wire, member);
	}
	ks_wire_close(wire, node->type, start);
}

static void
append_empty(const KsWire *wire, const KsConnectNode *node)
{
	const char *text = node->empty_value != NULL ? node->empty_value : "";

	switch (node->type)
	{
		case KS_CONNECT_BOOLEAN:
			ks_wire_boolean(wire, false);
			break;
		case KS_CONNECT_INT16:
		case KS_CONNECT_INT32:
		case KS_CONNECT_INT64:
			ks_wire_integer(wire, 0);
			break;
		case KS_CONNECT_FLOAT:
			ks_wire_float(wire, 0, ks_string_bytes("0"));
			break;
		case KS_CONNECT_DOUBLE:
			ks_wire_double(wire, 0, ks_string_bytes("0"));
			break;
		case KS_CONNECT_STRING:
			ks_wire_string(wire, ks_string_bytes(text));
			break;
		case KS_CONNECT_BYTES:
			/* A decimal's zero is one zero byte. */
			ks_wire_bytes(wire, (KsBytes){"", node->decimal.precision > 0});
			break;
		default:
			append_empty_nested(wire, node);
	}
}

void
ks_wire_blank_member(const KsWire *wire, const KsConnectNode *node)
{
	if (!node->is_never_null && ks_wire_null_member(wire, node) == KS_VALUE_OK)
		return;
	ks_wire_begin_member(wire, node);
	if (node->default_value.data != NULL)
		ks_wire_copy(wire, node->default_value);
	else
		append_empty(wire, node);
	ks_wire_end_member(wire);
}
