/*
 * times.c
 *		Dates, times and intervals, as Debezium's default "time.precision.mode" has them.
 */
#include <stdlib.h>

#include "writer/envelope/debezium/convert.h"
#include "writer/format/scalar.h"

#define SECOND_US 1000000
#define MICROSECOND_DIGITS 6

/* What Debezium has for the infinities.  No finite value comes to any of them. */
#define INFINITE_DAYS 2146033979
#define MINUS_INFINITE_DAYS (-2147472691)
#define INFINITE_MS INT64_C(9223372036825200000)
#define MINUS_INFINITE_MS INT64_C(-9223372036832400000)

/* A twelfth of 365.25 days. */
#define MONTH_SECONDS 2629800

/* Holds any time with a zone, and any interval. */
#define SHORT_TEXT_BYTES 96

/* Its hours and minutes are among the seconds. */
typedef struct Interval
{
	int64_t seconds;
	int64_t last_us; /* its own field of seconds */
} Interval;

KsValueFault
ks_convert_date(const KsWire *wire, const KsConnectNode *node, const KsColumn *column, uint32_t row)
{
	int64_t days;

	if (!ks_epoch_days(column, row, &days))
		return KS_VALUE_TIME_OUT_OF_RANGE;
	return ks_wire_integer(wire, days == INT32_MAX	 ? INFINITE_DAYS
								 : days == INT32_MIN ? MINUS_INFINITE_DAYS
													 : days);
}

KsValueFault
ks_convert_time_ms(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				   uint32_t row)
{
	return ks_wire_integer(wire, KS_COLUMN_VALUE(column, int64_t, row) / 1000);
}

KsValueFault
ks_convert_time_us(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
				   uint32_t row)
{
	return ks_wire_integer(wire, KS_COLUMN_VALUE(column, int64_t, row));
}

KsValueFault
ks_convert_timestamp_ms(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
						uint32_t row)
{
	int64_t ms = ks_epoch_ms(column, row);

	return ks_wire_integer(wire, ms == INT64_MAX   ? INFINITE_MS
								 : ms == INT64_MIN ? MINUS_INFINITE_MS
												   : ms);
}

KsValueFault
ks_convert_timestamp_us(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
						uint32_t row)
{
	int64_t us;

	return ks_epoch_us(column, row, &us) ? ks_wire_integer(wire, us) : KS_VALUE_TIME_OUT_OF_RANGE;
}

KsValueFault
ks_convert_zoned_timestamp(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
						   uint32_t row)
{
	uint32_t typmod = (uint32_t) node->field->typmod;
	size_t start = ks_wire_begin_raw(wire);
	char *end = ks_print_instant(ks_buffer_reserve(wire->out, KS_PRINT_BYTES),
								 KS_COLUMN_VALUE(column, int64_t, row),
								 typmod < MICROSECOND_DIGITS ? typmod : MICROSECOND_DIGITS);

	wire->out->length = end - wire->out->data;
	return ks_wire_end_ascii(wire, start);
}

/* Read digits, and move past them.  The bound keeps arithmetic on any text from overflowing. */
static int64_t
take_number(const char **text)
{
	int64_t number = 0;

	for (; **text >= '0' && **text <= '9' && number <= UINT32_MAX; (*text)++)
		number = number * 10 + (**text - '0');
	return number;
}

/* A fraction of a second, if one comes next. */
static int64_t
take_fraction_us(const char **text)
{
	int64_t us = 0;

	if (**text != '.')
		return 0;
	(*text)++;
	for (int64_t unit = SECOND_US / 10; **text >= '0' && **text <= '9'; unit /= 10)
		us += unit * (*(*text)++ - '0');
	return us;
}

/* hh[:mm[:ss[.ffffff]]] */
static int64_t
take_clock_us(const char **text)
{
	int64_t seconds = take_number(text) % 100 * 3600;

	for (int64_t unit = 60; unit > 0 && **text == ':'; unit /= 60)
	{
		(*text)++;
		seconds += take_number(text) % 100 * unit;
	}
	return seconds * SECOND_US + take_fraction_us(text);
}

static char *
print_offset(char *at, int64_t offset_us)
{
	*at++ = offset_us < 0 ? '-' : '+';
	at = ks_print_time(at, llabs(offset_us));
	return offset_us / SECOND_US % 60 == 0 ? at - strlen(":00") : at;
}

/* Debezium moves every time to UTC.  A value keeps its offset, which that would lose. */
KsValueFault
ks_convert_zoned_time(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
					  uint32_t row)
{
	char text[SHORT_TEXT_BYTES];
	const char *rest = text;
	int64_t us;
	int64_t offset_us;
	char *at;

	if (!ks_copy_short_text(text, sizeof(text), ks_column_bytes(column, row)))
		return KS_VALUE_MALFORMED;
	us = take_clock_us(&rest);
	if (*rest != '+' && *rest != '-')
		return KS_VALUE_MALFORMED;
	offset_us = *rest++ == '-' ? -1 : 1;
	offset_us *= take_clock_us(&rest);

	if (wire->is_key && offset_us != 0)
	{
		us = (us - offset_us + KS_DAY_US) % KS_DAY_US;
		offset_us = 0;
	}
	at = ks_print_time(text, us);
	at = offset_us == 0 ? stpcpy(at, "Z") : print_offset(at, offset_us);
	return ks_wire_string(wire, (KsBytes){text, at - text});
}

/* 0 for a letter that is no unit. */
static int64_t
unit_seconds(char letter, bool in_time)
{
	if (in_time)
		return letter == 'H' ? 3600 : letter == 'M' ? 60 : 0;
	return letter == 'Y'   ? 12 * MONTH_SECONDS
		   : letter == 'M' ? MONTH_SECONDS
		   : letter == 'D' ? 86400
						   : 0;
}

/* ISO 8601, with a sign for each field. */
static bool
parse_interval(const char *text, Interval *interval)
{
	bool in_time = false;

	if (*text++ != 'P')
		return false;
	while (*text != '\0')
	{
		int64_t sign;
		int64_t number;

		in_time |= *text == 'T';
		text += *text == 'T';
		sign = *text == '-' ? -1 : 1;
		text += *text == '-';
		number = take_number(&text);
		if (*text == '.' || *text == 'S')
		{
			interval->last_us = sign * (number * SECOND_US + take_fraction_us(&text));
			return strcmp(text, "S") == 0;
		}
		if (unit_seconds(*text, in_time) == 0 ||
			__builtin_add_overflow(interval->seconds, sign * number * unit_seconds(*text, in_time),
								   &interval->seconds))
			return false;
		text++;
	}
	return true;
}

/* Debezium's arithmetic is in doubles, and can be off by microseconds. */
static int64_t
round_as_debezium(Interval interval, int64_t exact_us)
{
	int64_t whole = interval.last_us / SECOND_US;
	double last = (double) whole + (double) (interval.last_us % SECOND_US) / SECOND_US;
	double us = ((double) interval.seconds + last) * SECOND_US;

	return us > (double) INT64_MIN && us < (double) INT64_MAX ? (int64_t) us : exact_us;
}

KsValueFault
ks_convert_interval(const KsWire *wire, const KsConnectNode *node, const KsColumn *column,
					uint32_t row)
{
	char text[SHORT_TEXT_BYTES];
	Interval interval = {0};
	int64_t us;

	if (!ks_copy_short_text(text, sizeof(text), ks_column_bytes(column, row)))
		return KS_VALUE_MALFORMED;
	if (strcmp(text + (text[0] == '-'), "infinity") == 0)
		return ks_wire_integer(wire, text[0] == '-' ? INT64_MIN : INT64_MAX);
	if (!parse_interval(text, &interval))
		return KS_VALUE_MALFORMED;

	if (__builtin_mul_overflow(interval.seconds, SECOND_US, &us) ||
		__builtin_add_overflow(us, interval.last_us, &us) || us == INT64_MIN || us == INT64_MAX)
		return KS_VALUE_INTERVAL_OUT_OF_RANGE;
	return ks_wire_integer(wire, wire->is_key ? round_as_debezium(interval, us) : us);
}
