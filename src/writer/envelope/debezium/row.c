/*
 * row.c
 *		Walks a row, its arrays and its composites, and stands in for the values that it lacks.
 *
 * A node's "column" counts from the table's first, so nested columns are found by the difference.
 */
#include "writer/envelope/debezium/convert.h"

/* Debezium's "unavailable.value.placeholder", as it is by default. */
#define PLACEHOLDER "__debezium_unavailable_value"
#define PLACEHOLDER_UUID "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
#define PLACEHOLDER_HSTORE "{\"" PLACEHOLDER "\":\"" PLACEHOLDER "\"}"

static KS_ALWAYS_INLINE KsValueFault
write_member(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	KsValueFault fault;

	if (ks_column_is_null(column, row))
		return ks_wire_null_member(wire, node);
	ks_wire_begin_member(wire, node);
	fault = node->convert(wire, node, column, row);
	ks_wire_end_member(wire);
	return fault;
}

KsValueFault
ks_convert_array(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				 uint32_t row)
{
	uint32_t end = column->offsets[row + 1];
	size_t start = ks_wire_open(wire, KS_CONNECT_ARRAY, end - column->offsets[row]);
	KsValueFault fault = ks_column_dimensions(column, row) ? KS_VALUE_DIMENSIONS : KS_VALUE_OK;

	for (uint32_t i = column->offsets[row]; i < end && fault == KS_VALUE_OK; i++)
		fault = write_member(wire, node + 1, column + 1, i);
	ks_wire_close(wire, KS_CONNECT_ARRAY, start);
	return fault;
}

KsValueFault
ks_convert_composite(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
					 uint32_t row)
{
	size_t start = ks_wire_open(wire, KS_CONNECT_STRUCT, 0);

	KS_CONNECT_FOR_MEMBERS(member, node)
	{
		KsValueFault fault =
			write_member(wire, member, column + (member->column - node->column), row);

		if (fault != KS_VALUE_OK)
			return fault;
	}
	ks_wire_close(wire, KS_CONNECT_STRUCT, start);
	return KS_VALUE_OK;
}

/* The placeholder in place of a string or a bytea; NULL for other types. */
static const char *
placeholder_text(const KsConnectNode *node)
{
	if (node->field->kind == KS_KIND_UUID)
		return PLACEHOLDER_UUID;
	if (ks_is_hstore(node->field))
		return PLACEHOLDER_HSTORE;
	return node->type == KS_CONNECT_STRING || node->field->kind == KS_KIND_BYTES ? PLACEHOLDER
																				 : NULL;
}

static void
write_placeholder_text(const KsWire *wire, const KsConnectNode *node)
{
	KsBytes text = ks_string_bytes(placeholder_text(node));

	ks_wire_begin_member(wire, node);
	if (node->type == KS_CONNECT_BYTES)
		ks_wire_bytes(wire, text);
	else
		ks_wire_string(wire, text);
	ks_wire_end_member(wire);
}

/* An array of integers has the placeholder's characters; any other, the placeholder. */
static bool
spells_out_placeholder(const KsConnectNode *item)
{
	return item->type == KS_CONNECT_INT32 || item->type == KS_CONNECT_INT64;
}

bool
ks_debezium_has_placeholder(const KsConnectNode *node)
{
	if (node->type == KS_CONNECT_ARRAY)
		return spells_out_placeholder(node + 1) || placeholder_text(node + 1) != NULL;
	return placeholder_text(node) != NULL;
}

static void
write_unavailable_array(const KsWire *wire, const KsConnectNode *node)
{
	const KsConnectNode *item = node + 1;
	bool spelt_out = spells_out_placeholder(item);
	size_t start;

	ks_wire_begin_member(wire, node);
	start = ks_wire_open(wire, KS_CONNECT_ARRAY, spelt_out ? strlen(PLACEHOLDER) : 1);
	for (const char *c = PLACEHOLDER; spelt_out && *c != '\0'; c++)
		ks_wire_integer_member(wire, item, *c);
	if (!spelt_out)
		write_placeholder_text(wire, item);
	ks_wire_close(wire, KS_CONNECT_ARRAY, start);
	ks_wire_end_member(wire);
}

/* No row gets here with an unavailable column that has no placeholder. */
static KsValueFault
write_unavailable(const KsWire *wire, const KsConnectNode *node)
{
	if (node->type == KS_CONNECT_ARRAY)
		write_unavailable_array(wire, node);
	else
		write_placeholder_text(wire, node);
	return KS_VALUE_OK;
}

static KsValueFault
write_lacking(const KsWire *wire, const KsConnectNode *node, const KsRecord *row)
{
	if (ks_is_unavailable(row, node->column))
		return write_unavailable(wire, node);
	if (!row->is_partial || wire->is_key)
		return ks_wire_null_member(wire, node);
	ks_wire_blank_member(wire, node);
	return KS_VALUE_OK;
}

bool
ks_debezium_write_row(const KsWire *wire, const KsConnectNode *node, const KsRecord *row,
					  KsError *err)
{
	KS_CONNECT_FOR_MEMBERS(member, node)
	{
		const KsColumn *column = &row->columns[member->column];
		KsValueFault fault = ks_column_is_null(column, row->row)
								 ? write_lacking(wire, member, row)
								 : write_member(wire, member, column, row->row);

		if (fault != KS_VALUE_OK)
			return ks_explain_fault(member->label, fault, err);
	}
	return true;
}
