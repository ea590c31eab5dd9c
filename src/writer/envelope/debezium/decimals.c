/*
 * decimals.c
 *		numeric and money, in each of the ways of "decimal.handling.mode".
 */
#include <errno.h>
#include <float.h>
#include <stdlib.h>

#include "writer/envelope/debezium/convert.h"
#include "writer/format/scalar.h"

/* Below this, Java's BigDecimal prints itself with an exponent. */
#define LEAST_PLAIN_EXPONENT (-6)

/* A default has the scale of its literal, and every stored value that of its type. */
static KsNumeric
read_numeric(const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	KsNumeric numeric = ks_numeric_unpack(ks_column_bytes(column, row));

	if (node->decimal.precision > 0 && numeric.scale < node->decimal.scale)
		numeric.scale = node->decimal.scale;
	return numeric;
}

static void
append_plain(KsBuffer *out, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	KsNumeric numeric;

	if (node->field->kind == KS_KIND_MONEY)
	{
		ks_append_plain(out, node->field, column, row);
		return;
	}
	numeric = read_numeric(node, column, row);
	ks_append_numeric(out, &numeric);
}

/* Rewrite the plain number that ends "out" and begins at "start", as BigDecimal prints it. */
static void
use_exponent_if_small(const KsWire *wire, size_t start)
{
	KsBuffer *out = wire->out;
	char *text = out->data + start + (out->data[start] == '-');
	size_t length = out->data + out->length - text;
	size_t first = 2; /* the first digit that counts, after "0." */

	if (text[0] != '0' || length <= first)
		return;
	while (first < length - 1 && text[first] == '0')
		first++;
	if (1 - (int64_t) first >= LEAST_PLAIN_EXPONENT)
		return;

	text[0] = text[first];
	memmove(text + 2, text + first + 1, length - first - 1);
	out->length -= first - 1 + (first == length - 1);
	ks_buffer_append_char(out, 'E');
	ks_wire_integer(wire, 1 - (int64_t) first);
}

static KS_ALWAYS_INLINE KsValueFault
write_units(const KsWire *wire, int64_t units)
{
	char bytes[sizeof(units)];

	return ks_wire_bytes(wire, (KsBytes){bytes, ks_put_decimal_units(bytes, units) - bytes});
}

static KS_ALWAYS_INLINE KsValueFault
write_unscaled(const KsWire *wire, KsBytes packed, KsDecimalType type)
{
	KsValueFault fault;
	size_t start;

	if (type.precision <= KS_SMALL_DECIMAL_DIGITS)
	{
		KsSmallDecimal small = ks_small_decimal(packed, type);

		return small.fault != KS_VALUE_OK ? small.fault : write_units(wire, small.units);
	}
	start = ks_wire_begin_raw(wire);
	fault = ks_append_decimal(wire->out, packed, type);
	ks_wire_end_bytes(wire, start);
	return fault;
}

KsValueFault
ks_convert_decimal(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				   uint32_t row)
{
	size_t start = wire->out->length;

	if (wire->dialect == KS_DIALECT_HEADER)
	{
		append_plain(wire->out, node, column, row);
		use_exponent_if_small(wire, start);
		return KS_VALUE_OK;
	}
	if (node->field->kind == KS_KIND_MONEY)
		return write_units(wire, KS_COLUMN_VALUE(column, int64_t, row));
	return write_unscaled(wire, ks_column_bytes(column, row), node->decimal);
}

/* The fewest decimal places that hold the number. */
static int
least_scale(const KsNumeric *numeric)
{
	int scale = ((int) numeric->ndigits - numeric->weight - 1) * KS_NUMERIC_BASE_DIGITS;
	unsigned last = ks_numeric_digit(numeric, (int) numeric->ndigits - 1);

	for (; last != 0 && last % 10 == 0; last /= 10)
		scale--;
	return scale < 0 || last == 0 ? 0 : scale < numeric->scale ? scale : numeric->scale;
}

/* Debezium drops a fraction's trailing zeros.  A value keeps them. */
KsValueFault
ks_convert_variable_decimal(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
							uint32_t row)
{
	KsNumeric numeric = read_numeric(node, column, row);
	int scale = wire->is_key ? least_scale(&numeric) : numeric.scale;
	int whole_digits = numeric.weight < 0 ? 0 : (numeric.weight + 1) * KS_NUMERIC_BASE_DIGITS;
	size_t members = ks_wire_open(wire, KS_CONNECT_STRUCT, 0);
	KsValueFault fault;

	ks_wire_integer_member(wire, node + 1, scale);
	ks_wire_begin_member(wire, node + 2);
	fault = write_unscaled(wire, ks_column_bytes(column, row),
						   (KsDecimalType){whole_digits + scale, scale});
	ks_wire_end_member(wire);
	ks_wire_close(wire, KS_CONNECT_STRUCT, members);
	return fault;
}

KsValueFault
ks_convert_decimal_to_string(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
							 uint32_t row)
{
	size_t start = ks_wire_begin_raw(wire);
	KsNumeric numeric = {.class = KS_NUMERIC_FINITE};

	if (node->field->kind == KS_KIND_NUMERIC)
		numeric = read_numeric(node, column, row);

	if (numeric.class == KS_NUMERIC_FINITE)
		append_plain(wire->out, node, column, row);
	else if (numeric.class == KS_NUMERIC_NAN)
		ks_buffer_append_string(wire->out, "NAN");
	else
		ks_buffer_append_string(wire->out,
								numeric.negative ? "NEGATIVE_INFINITY" : "POSITIVE_INFINITY");
	return ks_wire_end_ascii(wire, start);
}

/* Up to DBL_DIG digits, a number is its double's shortest form. */
KsValueFault
ks_convert_decimal_to_double(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
							 uint32_t row)
{
	KsBuffer *out = wire->out;
	size_t start = out->length;
	char shortest[DBL_DIG + 1];
	KsBytes text;
	double value;

	append_plain(out, node, column, row);
	ks_buffer_append_char(out, '\0');
	text = (KsBytes){out->data + start, out->length - start - 1};
	errno = 0;
	value = strtod(text.data, NULL);
	if (errno == ERANGE)
		return KS_VALUE_DOUBLE_OUT_OF_RANGE;

	text.data = ks_copy_short_text(shortest, sizeof(shortest), text) ? shortest : NULL;
	out->length = start;
	return ks_wire_double(wire, value, text);
}
