/*
 * geometry.c
 *		The built-in geometric types: from their text, to structs and Well-Known Binary.
 *
 * The members are written in the order of the structs in types.c.
 */
#include <stdlib.h>

#include "writer/envelope/debezium/convert.h"

#define PUNCTUATION "(){}[]<>,"
#define NUMBER_BYTES 32

#define WKB_LITTLE_ENDIAN 1
#define WKB_POINT 1
#define WKB_LINE_STRING 2
#define WKB_POLYGON 3

typedef struct Number
{
	double value;
	KsBytes text;
} Number;

typedef struct Point
{
	double x;
	double y;
} Point;

static bool
is_punctuation(char c)
{
	return c != '\0' && strchr(PUNCTUATION, c) != NULL;
}

/* Take the next number off the front of "rest".  False if there is none. */
static bool
take_number(KsBytes *rest, Number *number)
{
	const char *end = rest->data + rest->length;
	const char *first = rest->data;
	char copy[NUMBER_BYTES];

	while (first < end && is_punctuation(*first))
		first++;
	for (rest->data = first; rest->data < end && !is_punctuation(*rest->data);)
		rest->data++;
	rest->length = end - rest->data;

	number->text = (KsBytes){first, rest->data - first};
	if (number->text.length == 0 || !ks_copy_short_text(copy, sizeof(copy), number->text))
		return false;
	number->value = strtod(copy, NULL);
	return true;
}

static bool
read_numbers(const KsColumn *column, uint32_t row, Number *numbers, int count)
{
	KsBytes rest = ks_column_bytes(column, row);

	for (int i = 0; i < count; i++)
	{
		if (!take_number(&rest, &numbers[i]))
			return false;
	}
	return true;
}

static void
write_number(const KsWire *wire, const KsConnectNode *node, Number number)
{
	ks_wire_begin_member(wire, node);
	ks_wire_double(wire, number.value, number.text);
	ks_wire_end_member(wire);
}

static void
append_count(KsBuffer *out, uint32_t count)
{
	ks_append_bits32(out, &count);
}

static void
append_point(KsBuffer *out, Point point)
{
	ks_append_bits64(out, &point.x);
	ks_append_bits64(out, &point.y);
}

static size_t
begin_wkb(const KsWire *wire, const KsConnectNode *node, uint32_t type)
{
	size_t start;

	ks_wire_begin_member(wire, node);
	start = ks_wire_begin_raw(wire);
	ks_buffer_append_char(wire->out, WKB_LITTLE_ENDIAN);
	append_count(wire->out, type);
	if (type == WKB_POLYGON)
		append_count(wire->out, 1); /* ring */
	return start;
}

/* Also writes the SRID that follows, which these types lack. */
static void
end_wkb(const KsWire *wire, const KsConnectNode *node, size_t start)
{
	ks_wire_end_bytes(wire, start);
	ks_wire_end_member(wire);
	ks_wire_null_member(wire, node + 1);
}

static void
write_point(const KsWire *wire, const KsConnectNode *node, const Number *numbers)
{
	size_t members = ks_wire_open(wire, KS_CONNECT_STRUCT, 0);
	size_t start;

	write_number(wire, node + 1, numbers[0]);
	write_number(wire, node + 2, numbers[1]);
	start = begin_wkb(wire, node + 3, WKB_POINT);
	append_point(wire->out, (Point){numbers[0].value, numbers[1].value});
	end_wkb(wire, node + 3, start);
	ks_wire_close(wire, KS_CONNECT_STRUCT, members);
}

KsValueFault
ks_convert_point(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				 uint32_t row)
{
	Number numbers[2];

	if (!read_numbers(column, row, numbers, 2))
		return KS_VALUE_MALFORMED;
	write_point(wire, node, numbers);
	return KS_VALUE_OK;
}

KsValueFault
ks_convert_line(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	size_t members = ks_wire_open(wire, KS_CONNECT_STRUCT, 0);
	Number numbers[3];

	if (!read_numbers(column, row, numbers, 3))
		return KS_VALUE_MALFORMED;
	for (int i = 0; i < 3; i++)
		write_number(wire, node + 1 + i, numbers[i]);
	ks_wire_close(wire, KS_CONNECT_STRUCT, members);
	return KS_VALUE_OK;
}

KsValueFault
ks_convert_circle(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				  uint32_t row)
{
	size_t members = ks_wire_open(wire, KS_CONNECT_STRUCT, 0);
	const KsConnectNode *center = node + 1;
	Number numbers[3];

	if (!read_numbers(column, row, numbers, 3))
		return KS_VALUE_MALFORMED;
	ks_wire_begin_member(wire, center);
	write_point(wire, center, numbers);
	ks_wire_end_member(wire);
	write_number(wire, center + center->span, numbers[2]);
	ks_wire_close(wire, KS_CONNECT_STRUCT, members);
	return KS_VALUE_OK;
}

/* How a type with any number of points goes into a Geometry. */
typedef struct Figure
{
	const char *name;
	uint32_t wkb_type;
	uint32_t (*append_points)(KsBuffer *out, KsBytes text); /* returns their count */
	bool may_be_open;
} Figure;

static bool
take_point(KsBytes *rest, Point *point)
{
	Number x;
	Number y;

	if (!take_number(rest, &x) || !take_number(rest, &y))
		return false;
	*point = (Point){x.value, y.value};
	return true;
}

static uint32_t
append_all(KsBuffer *out, KsBytes text)
{
	uint32_t count = 0;

	for (Point point; take_point(&text, &point); count++)
		append_point(out, point);
	return count;
}

/* A ring ends where it began. */
static uint32_t
append_ring(KsBuffer *out, KsBytes text)
{
	uint32_t count = 0;
	Point first = {0};
	Point last = {0};

	for (; take_point(&text, &last); count++)
	{
		first = count == 0 ? last : first;
		append_point(out, last);
	}
	if (count < 2 || (first.x == last.x && first.y == last.y))
		return count;
	append_point(out, first);
	return count + 1;
}

static uint32_t
append_corners(KsBuffer *out, KsBytes text)
{
	Point high;
	Point low;

	if (!take_point(&text, &high) || !take_point(&text, &low))
		return 0;
	append_point(out, high);
	append_point(out, (Point){high.x, low.y});
	append_point(out, low);
	append_point(out, (Point){low.x, high.y});
	append_point(out, high);
	return 5;
}

static void
write_extensions(const KsWire *wire, const KsConnectNode *map, const Figure *figure, KsBytes text)
{
	size_t start;

	ks_wire_begin_member(wire, map);
	start = ks_wire_open(wire, KS_CONNECT_MAP, 0);
	ks_wire_string_member(wire, map + 1, figure->name);
	if (figure->may_be_open && is_punctuation(text.data[0]))
		ks_wire_string_member(wire, map + 2, text.data[0] == '[' ? "false" : "true");
	ks_wire_close(wire, KS_CONNECT_MAP, start);
	ks_wire_end_member(wire);
}

static KsValueFault
write_figure(const KsWire *wire, const KsConnectNode *node, const Figure *figure, KsBytes text)
{
	size_t members = ks_wire_open(wire, KS_CONNECT_STRUCT, 0);
	size_t start = begin_wkb(wire, node + 1, figure->wkb_type);
	size_t count_at = wire->out->length;
	uint32_t count;

	append_count(wire->out, 0);
	count = figure->append_points(wire->out, text);
	if (count == 0)
		return KS_VALUE_MALFORMED;
	memcpy(wire->out->data + count_at, &(uint32_t){htole32(count)}, sizeof(count));
	end_wkb(wire, node + 1, start);
	write_extensions(wire, node + 3, figure, text);
	ks_wire_close(wire, KS_CONNECT_STRUCT, members);
	return KS_VALUE_OK;
}

KsValueFault
ks_convert_lseg(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	static const Figure lseg = {"lseg", WKB_LINE_STRING, append_all, false};

	return write_figure(wire, node, &lseg, ks_column_bytes(column, row));
}

KsValueFault
ks_convert_box(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	static const Figure box = {"box", WKB_POLYGON, append_corners, false};

	return write_figure(wire, node, &box, ks_column_bytes(column, row));
}

KsValueFault
ks_convert_path(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	static const Figure path = {"path", WKB_LINE_STRING, append_all, true};

	return write_figure(wire, node, &path, ks_column_bytes(column, row));
}

KsValueFault
ks_convert_polygon(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				   uint32_t row)
{
	static const Figure polygon = {"polygon", WKB_POLYGON, append_ring, false};

	return write_figure(wire, node, &polygon, ks_column_bytes(column, row));
}
