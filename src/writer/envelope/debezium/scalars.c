/*
 * scalars.c
 *		Booleans, integers, floats, text, bytes and bit strings.
 */
#include "writer/envelope/debezium/convert.h"
#include "writer/format/scalar.h"

KsValueFault
ks_convert_boolean(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				   uint32_t row)
{
	return ks_wire_boolean(wire, KS_COLUMN_VALUE(column, uint8_t, row) != 0);
}

KsValueFault
ks_convert_integer(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				   uint32_t row)
{
	KsKind kind = node->field->kind;

	return ks_wire_integer(wire, kind == KS_KIND_INT64	 ? KS_COLUMN_VALUE(column, int64_t, row)
								 : kind == KS_KIND_INT32 ? KS_COLUMN_VALUE(column, int32_t, row)
								 : kind == KS_KIND_INT16
									 ? KS_COLUMN_VALUE(column, int16_t, row)
									 : (int64_t) KS_COLUMN_VALUE(column, uint32_t, row));
}

KsValueFault
ks_convert_float(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				 uint32_t row)
{
	const char *bits = ks_column_bytes(column, row).data;
	KsBytes text = ks_float_text(node->field->kind, column, row);
	float narrow;
	double wide;

	if (node->field->kind == KS_KIND_FLOAT32)
	{
		memcpy(&narrow, bits, sizeof(narrow));
		return ks_wire_float(wire, narrow, text);
	}
	memcpy(&wide, bits, sizeof(wide));
	return ks_wire_double(wire, wide, text);
}

KsValueFault
ks_convert_text(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	return ks_wire_string(wire, ks_column_bytes(column, row));
}

KsValueFault
ks_convert_uuid(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	size_t start = ks_wire_begin_raw(wire);

	ks_append_plain(wire->out, node->field, column, row);
	return ks_wire_end_ascii(wire, start);
}

KsValueFault
ks_convert_bytes(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				 uint32_t row)
{
	return ks_wire_bytes(wire, ks_column_bytes(column, row));
}

/* A bit(1), or a varbit(1), which can also be empty. */
KsValueFault
ks_convert_bit(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	KsBytes digits = ks_column_bytes(column, row);

	return digits.length == 1 ? ks_wire_boolean(wire, digits.data[0] == '1') : KS_VALUE_BIT_LENGTH;
}

/*
 * The number that the bits spell, least significant byte first and in as few bytes as it takes.
 * That loses leading zeros, unless the type says how many bits there are.
 */
KsValueFault
ks_convert_bits(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	KsBytes digits = ks_column_bytes(column, row);
	bool has_fixed_length = node->field->type_oid == KS_OID_BIT && node->field->typmod > 0;
	size_t zeros = 0;
	size_t start;

	while (zeros < digits.length && digits.data[zeros] == '0')
		zeros++;
	if (zeros > 0 && !has_fixed_length)
		return KS_VALUE_BIT_LENGTH;

	start = ks_wire_begin_raw(wire);
	for (size_t left = digits.length; left > zeros;)
	{
		unsigned byte = 0;

		for (int bit = 0; bit < 8 && left > zeros; bit++)
			byte |= (unsigned) (digits.data[--left] == '1') << bit;
		ks_buffer_append_char(wire->out, (char) byte);
	}
	return ks_wire_end_bytes(wire, start);
}
