/*
 * json_output.c
 *		Prints values as the JSON format does, so that a topic reads the same in every format.
 */
#include "writer/readback/json_output.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/print.h"
#include "writer/format/scalar.h"

/*
 * The budget must allow for field names: a null takes one byte in Avro and none in Protobuf, and
 * yet its name is printed.
 */
#define BUDGET_PER_BYTE 512
#define BUDGET_BASE_BYTES ((size_t) 4 << 20)
#define BUDGET_MOST_BYTES ((size_t) 256 << 20)

#define MAX_DECIMAL_BYTES 1024
#define MAX_DECIMAL_DIGITS (3 * MAX_DECIMAL_BYTES)
#define BILLION 1000000000
#define BILLION_DIGITS 9

KsJsonOutput
ks_json_output_begin(KsBytes payload, KsBuffer *out)
{
	size_t budget = payload.length < BUDGET_MOST_BYTES / BUDGET_PER_BYTE
						? payload.length * BUDGET_PER_BYTE
						: BUDGET_MOST_BYTES;

	return (KsJsonOutput){out, out->length + BUDGET_BASE_BYTES + budget};
}

bool
ks_json_output_spend(KsJsonOutput *json, uint64_t bytes)
{
	json->limit_bytes = bytes < json->limit_bytes ? json->limit_bytes - bytes : 0;
	return json->out->length < json->limit_bytes;
}

void
ks_json_output_next(KsBuffer *out, const char *ascii_name)
{
	KS_ASSERT(out->length > 0);
	if (out->data[out->length - 1] != '[' && out->data[out->length - 1] != '{')
		ks_buffer_append_char(out, ',');
	if (ascii_name == NULL)
		return;
	ks_json_output_quoted(out, ascii_name);
	ks_buffer_append_char(out, ':');
}

void
ks_json_output_quoted(KsBuffer *out, const char *ascii)
{
	ks_buffer_append_char(out, '"');
	ks_buffer_append_string(out, ascii);
	ks_buffer_append_char(out, '"');
}

void
ks_json_output_integer(KsBuffer *out, int64_t value)
{
	char text[KS_PRINT_BYTES];

	ks_buffer_append(out, text, ks_print_integer(text, value) - text);
}

void
ks_json_output_float(KsBuffer *out, double value, bool is_single)
{
	char text[KS_PRINT_BYTES];

	if (!isfinite(value))
	{
		ks_json_output_quoted(out, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
		return;
	}

	/* Begin with as many digits as the type always keeps, and add more until it reads back. */
	for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++)
	{
		snprintf(text, sizeof(text), "%.*g", digits, value);
		if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == value)
			break;
	}
	ks_buffer_append_string(out, text);
}

void
ks_json_output_base64(KsBuffer *out, KsBytes bytes)
{
	ks_buffer_append_char(out, '"');
	if (bytes.length > 0)
		ks_append_base64(out, bytes);
	ks_buffer_append_char(out, '"');
}

void
ks_json_output_date(KsBuffer *out, int32_t days)
{
	bool is_infinite = days == INT32_MIN || days == INT32_MAX;
	char text[KS_PRINT_BYTES + 1];

	if (!is_infinite && days <= INT32_MIN + KS_1970_TO_2000_DAYS)
	{
		ks_json_output_integer(out, days);
		return;
	}
	*ks_print_date(text, is_infinite ? days : days - KS_1970_TO_2000_DAYS) = '\0';
	ks_json_output_quoted(out, text);
}

void
ks_json_output_time(KsBuffer *out, int64_t units, int64_t unit_us)
{
	char text[KS_PRINT_BYTES + 1];

	if (units < 0 || units > KS_DAY_US / unit_us)
	{
		ks_json_output_integer(out, units);
		return;
	}
	*ks_print_time(text, units * unit_us) = '\0';
	ks_json_output_quoted(out, text);
}

void
ks_json_output_timestamp(KsBuffer *out, int64_t units, int64_t unit_us, bool with_zone)
{
	char text[KS_PRINT_BYTES + 1];
	int64_t us = units;

	if (units != INT64_MIN && units != INT64_MAX &&
		(__builtin_mul_overflow(units, unit_us, &us) ||
		 __builtin_sub_overflow(us, KS_1970_TO_2000_US, &us) || us == INT64_MIN))
	{
		ks_json_output_integer(out, units);
		return;
	}
	*ks_print_timestamp(text, us, with_zone) = '\0';
	ks_json_output_quoted(out, text);
}

/*
 * Write the digits of a big-endian number backwards from "end", and return the first.  It divides
 * the number in place, by a billion at a time, and so leaves it zero.
 */
static char *
print_magnitude(char *end, uint8_t *number, size_t length)
{
	for (size_t first = 0; first < length;)
	{
		uint64_t rest = 0;

		for (size_t i = first; i < length; i++)
		{
			rest = rest << 8 | number[i];
			number[i] = (uint8_t) (rest / BILLION);
			rest %= BILLION;
		}
		while (first < length && number[first] == 0)
			first++;
		for (int i = 0; i < BILLION_DIGITS && (rest != 0 || first < length); i++, rest /= 10)
			*--end = (char) ('0' + rest % 10);
	}
	return end;
}

void
ks_json_output_decimal(KsBuffer *out, KsBytes unscaled, int64_t scale)
{
	bool negative = unscaled.length > 0 && (unscaled.data[0] & 0x80) != 0;
	unsigned carry = negative;
	uint8_t magnitude[MAX_DECIMAL_BYTES];
	char digits[MAX_DECIMAL_DIGITS];
	char *end = digits + sizeof(digits);
	char *first;

	if (unscaled.length > MAX_DECIMAL_BYTES || scale < 0 || scale >= (int64_t) sizeof(digits))
	{
		ks_json_output_base64(out, unscaled);
		return;
	}

	/* To negate a number, invert it and add one. */
	for (size_t i = unscaled.length; i-- > 0; carry >>= 8)
	{
		carry += (uint8_t) (negative ? ~unscaled.data[i] : unscaled.data[i]);
		magnitude[i] = (uint8_t) carry;
	}
	first = print_magnitude(end, magnitude, unscaled.length);
	while (end - first <= scale)
		*--first = '0';
	ks_buffer_append(out, "-", negative);
	ks_buffer_append(out, first, end - scale - first);
	ks_buffer_append(out, ".", scale > 0);
	ks_buffer_append(out, end - scale, scale);
}
