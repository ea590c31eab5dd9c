/*
 * print.c
 *		Prints the common types without printf() and without the server.
 *
 * The tests compare the text with the server's own, and with Java's where that is the model.
 */
#include "common/base/print.h"

#include <endian.h>
#include <float.h>
#include <math.h>

#include "common/base/unix_time.h"

#define SECOND_US 1000000
#define EIGHT_DIGITS 100000000

/* The Gregorian calendar repeats every 400 years.  These count from the first of March. */
#define CYCLE_DAYS 146097
#define FOUR_YEAR_DAYS 1461
#define JANUARY_TO_MARCH_2000_DAYS 60
#define MARCH_TO_JANUARY_DAYS 306

/* Counted from this many cycles before 2000, no date is negative. */
#define EARLIER_CYCLES INT64_C(15000)

/* Java writes a float with no exponent from 0.001 up to 9999999.x. */
#define LEAST_PLAIN_EXPONENT (-3)
#define MOST_PLAIN_EXPONENT 6

/* No float's shortest form is as long as this. */
#define FLOAT_TEXT_BYTES 32

/* clang-format off */
#define PAIRS_FROM(tens) \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static const char digit_pairs[] =
	PAIRS_FROM("0") PAIRS_FROM("1") PAIRS_FROM("2") PAIRS_FROM("3") PAIRS_FROM("4")
	PAIRS_FROM("5") PAIRS_FROM("6") PAIRS_FROM("7") PAIRS_FROM("8") PAIRS_FROM("9");
/* clang-format on */

#define PRINT_LITERAL(at, text) print_bytes(at, text, sizeof(text) - 1)

static inline char *
print_bytes(char *at, const char *bytes, size_t length)
{
	memcpy(at, bytes, length);
	return at + length;
}

static inline char *
print_two(char *at, size_t value)
{
	return print_bytes(at, &digit_pairs[value * 2], 2);
}

static inline char *
print_four(char *at, uint32_t value)
{
	return print_two(print_two(at, value / 100), value % 100);
}

/*
 * The eight digits of a number below 10^8, one in each byte and the first in the lowest.  Each step
 * splits all the parts at once: 10486 / 2^20 divides by 100, and 103 / 2^10 by 10.
 */
static inline uint64_t
split_digits(uint32_t value)
{
	uint64_t parts = value / 10000 | (uint64_t) (value % 10000) << 32;
	uint64_t high = (parts * 10486 >> 20) & 0x0000007F0000007F;

	parts = high | (parts - 100 * high) << 16;
	high = (parts * 103 >> 10) & 0x000F000F000F000F;
	return high | (parts - 10 * high) << 8;
}

/* Print such digits, less the first "skipped".  Always writes eight bytes. */
static inline char *
print_split(char *at, uint64_t digits, unsigned skipped)
{
	uint64_t word = htole64((digits | 0x3030303030303030) >> 8 * skipped);

	return print_bytes(at, (const char *) &word, sizeof(word)) - skipped;
}

/* A number below 10^8, with no leading zeros. */
static inline char *
print_short(char *at, uint32_t value)
{
	uint64_t digits = split_digits(value);

	return print_split(at, digits, (unsigned) __builtin_ctzll(digits | UINT64_C(1) << 56) / 8);
}

/* May write up to seven bytes beyond the end that it returns. */
static KS_ALWAYS_INLINE char *
print_unsigned(char *at, uint64_t value)
{
	uint64_t upper = value / EIGHT_DIGITS;

	if (upper == 0)
		return print_short(at, (uint32_t) value);
	if (upper < EIGHT_DIGITS)
		at = print_short(at, (uint32_t) upper);
	else
		at = print_split(print_short(at, (uint32_t) (upper / EIGHT_DIGITS)),
						 split_digits(upper % EIGHT_DIGITS), 0);
	return print_split(at, split_digits(value % EIGHT_DIGITS), 0);
}

static inline uint64_t
magnitude(int64_t value)
{
	return value < 0 ? -(uint64_t) value : (uint64_t) value;
}

char *
ks_print_integer(char *at, int64_t value)
{
	if (value < 0)
		*at++ = '-';
	return print_unsigned(at, magnitude(value));
}

char *
ks_print_hex(char *at, uint64_t value, int digits)
{
	for (int i = digits; i-- > 0; value >>= 4)
		at[i] = "0123456789abcdef"[value & 0xF];
	return at + digits;
}

char *
ks_print_scaled(char *at, int64_t units, uint32_t scale)
{
	uint64_t rest = magnitude(units);
	char fraction[KS_PRINT_BYTES];

	for (uint32_t i = scale; i-- > 0; rest /= 10)
		fraction[i] = (char) ('0' + rest % 10);
	if (units < 0)
		*at++ = '-';
	at = print_unsigned(at, rest);
	if (scale > 0)
		*at++ = '.';
	return print_bytes(at, fraction, scale);
}

char *
ks_print_uuid(char *at, const uint8_t *bytes)
{
	static const char hex[] = "0123456789abcdef";

#pragma GCC unroll 16
	for (int i = 0; i < 16; i++)
	{
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*at++ = '-';
		*at++ = hex[bytes[i] >> 4];
		*at++ = hex[bytes[i] & 0xF];
	}
	return at;
}

typedef struct Date
{
	int64_t year; /* 0 is 1 BC */
	uint32_t month;
	uint32_t day;
} Date;

/* Divide, rounding down, so that the remainder is not negative. */
static inline int64_t
divide_down(int64_t value, int64_t divisor, int64_t *remainder)
{
	bool borrow = value % divisor < 0;

	*remainder = value % divisor + (borrow ? divisor : 0);
	return value / divisor - borrow;
}

/*
 * Neri and Schneider's method, which has no branches.  In years that begin in March, a leap day
 * comes last.  In quarters of a day, all centuries are then equally long, and so are the years of
 * one. A month has about 2^16 / 2141 days, and the offset makes March month 3.
 */
static KS_ALWAYS_INLINE Date
date_of(int64_t since_2000_days)
{
	uint64_t days = since_2000_days - JANUARY_TO_MARCH_2000_DAYS + EARLIER_CYCLES * CYCLE_DAYS;
	uint64_t quarters = 4 * days + 3;
	uint32_t in_century = (uint32_t) (quarters % CYCLE_DAYS) | 3;
	uint32_t day_of_year = in_century % FOUR_YEAR_DAYS / 4;
	uint32_t months = 2141 * day_of_year + 197913;
	bool is_next_year = day_of_year >= MARCH_TO_JANUARY_DAYS;

	return (Date){
		.year = 2000 - 400 * EARLIER_CYCLES + 100 * (int64_t) (quarters / CYCLE_DAYS) +
				in_century / FOUR_YEAR_DAYS + is_next_year,
		.month = (months >> 16) - 12 * is_next_year,
		.day = (months & 0xFFFF) / 2141 + 1,
	};
}

static inline char *
print_with_year(char *at, const Date *date, uint64_t year)
{
	at = year < 10000 ? print_four(at, (uint32_t) year) : ks_print_integer(at, (int64_t) year);
	*at++ = '-';
	at = print_two(at, date->month);
	*at++ = '-';
	return print_two(at, date->day);
}

static inline char *
print_year_month_day(char *at, const Date *date)
{
	return print_with_year(at, date, date->year > 0 ? date->year : 1 - date->year);
}

static inline char *
print_era(char *at, const Date *date)
{
	return date->year > 0 ? at : PRINT_LITERAL(at, " BC");
}

static char *
print_infinity(char *at, bool negative)
{
	if (negative)
		*at++ = '-';
	return PRINT_LITERAL(at, "infinity");
}

char *
ks_print_date(char *at, int32_t days)
{
	Date date;

	if (days == INT32_MIN || days == INT32_MAX)
		return print_infinity(at, days < 0);
	date = date_of(days);
	return print_era(print_year_month_day(at, &date), &date);
}

/* hh:mm:ss, and then a point and six digits, which lie beyond the end that this returns. */
static KS_ALWAYS_INLINE char *
print_clock(char *at, uint64_t since_midnight_us)
{
	uint32_t seconds = (uint32_t) (since_midnight_us / SECOND_US);

	at = print_two(at, seconds / 3600 % 100);
	*at++ = ':';
	at = print_two(at, seconds / 60 % 60);
	*at++ = ':';
	at = print_two(at, seconds % 60);
	*at = '.';
	print_split(at + 1, split_digits(since_midnight_us % SECOND_US), 2);
	return at;
}

char *
ks_print_time(char *at, int64_t since_midnight_us)
{
	uint64_t digits = split_digits((uint64_t) since_midnight_us % SECOND_US);

	/* The last digit is the highest byte, so leading zero bits are trailing zeros. */
	at = print_clock(at, since_midnight_us);
	return digits == 0 ? at : at + strlen(".123456") - __builtin_clzll(digits) / 8;
}

char *
ks_print_timestamp(char *at, int64_t since_2000_us, bool with_zone)
{
	int64_t since_midnight_us;
	Date date;

	if (since_2000_us == INT64_MIN || since_2000_us == INT64_MAX)
		return print_infinity(at, since_2000_us < 0);

	date = date_of(divide_down(since_2000_us, KS_DAY_US, &since_midnight_us));
	at = print_year_month_day(at, &date);
	*at++ = 'T';
	at = ks_print_time(at, since_midnight_us);
	if (with_zone)
		at = PRINT_LITERAL(at, "+00:00");
	return print_era(at, &date);
}

char *
ks_print_instant(char *at, int64_t since_2000_us, uint32_t digits)
{
	int64_t since_midnight_us;
	Date date;

	if (since_2000_us == INT64_MIN || since_2000_us == INT64_MAX)
		return print_infinity(at, since_2000_us < 0);

	date = date_of(divide_down(since_2000_us, KS_DAY_US, &since_midnight_us));
	if (date.year < 0 || date.year > 9999)
		*at++ = date.year < 0 ? '-' : '+';
	at = print_with_year(at, &date, magnitude(date.year));
	*at++ = 'T';
	at = print_clock(at, since_midnight_us) + (digits > 0) + digits;
	*at = 'Z';
	return at + 1;
}

/* May write up to seven bytes beyond the end that it returns. */
static char *
print_finite(char *at, const KsNumeric *numeric)
{
	int index = numeric->weight + 1;

	at = print_short(at, numeric->weight < 0 ? 0 : ks_numeric_digit(numeric, 0));
	for (int i = 1; i <= numeric->weight; i++)
		at = print_four(at, ks_numeric_digit(numeric, i));
	if (numeric->scale > 0)
		*at++ = '.';
	for (int place = 0; place < numeric->scale; place += KS_NUMERIC_BASE_DIGITS)
		print_four(at + place, ks_numeric_digit(numeric, index++));
	return at + numeric->scale;
}

void
ks_append_numeric(KsBuffer *out, const KsNumeric *numeric)
{
	size_t whole_digits =
		numeric->weight > 0 ? (size_t) numeric->weight * KS_NUMERIC_BASE_DIGITS : 0;
	char *at = ks_buffer_reserve(out, KS_PRINT_BYTES + whole_digits + numeric->scale);

	if (numeric->negative)
		*at++ = '-';
	if (numeric->class == KS_NUMERIC_FINITE)
		at = print_finite(at, numeric);
	else if (numeric->class == KS_NUMERIC_INFINITE)
		at = PRINT_LITERAL(at, "Infinity");
	else
		at = PRINT_LITERAL(at, "NaN");
	out->length = at - out->data;
}

/* A float as d.ddd times ten to the exponent.  Unless it is zero, neither end is a zero. */
typedef struct Digits
{
	char digits[FLOAT_TEXT_BYTES];
	int count;
	int exponent;
} Digits;

/* "text" is a finite number in any notation, and shorter than FLOAT_TEXT_BYTES. */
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

void
ks_append_java_float(KsBuffer *out, double value, KsBytes shortest)
{
	char text[FLOAT_TEXT_BYTES] = {0};
	Digits number;
	int units; /* the digit that the point follows */
	int last;
	char *at;

	if (!isfinite(value))
	{
		ks_buffer_append_string(out, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
		return;
	}
	if (shortest.length > 0 && shortest.length < sizeof(text))
		memcpy(text, shortest.data, shortest.length);
	else
	{
		for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++)
		{
			snprintf(text, sizeof(text), "%.*g", digits, value);
			if (strtod(text, NULL) == value)
				break;
		}
	}
	number = find_digits(text);

	/* There is at least one digit on either side of the point. */
	units = number.exponent >= LEAST_PLAIN_EXPONENT && number.exponent <= MOST_PLAIN_EXPONENT
				? number.exponent
				: 0;
	last = number.count - 1 > units ? number.count - 1 : units + 1;
	at = ks_buffer_reserve(out, FLOAT_TEXT_BYTES + KS_PRINT_BYTES);
	if (signbit(value))
		*at++ = '-';
	for (int i = units < 0 ? units : 0; i <= last; i++)
	{
		*at++ = (char) (i >= 0 && i < number.count ? number.digits[i] : '0');
		if (i == units)
			*at++ = '.';
	}
	if (units != number.exponent)
		at = ks_print_integer(PRINT_LITERAL(at, "E"), number.exponent);
	out->length = at - out->data;
}

static inline char *
print_base64_group(char *at, const uint8_t *group)
{
	static const char alphabet[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint32_t bits = (uint32_t) group[0] << 16 | (uint32_t) group[1] << 8 | group[2];

#pragma GCC unroll 4
	for (int shift = 18; shift >= 0; shift -= 6)
		*at++ = alphabet[(bits >> shift) & 0x3F];
	return at;
}

void
ks_append_base64(KsBuffer *out, KsBytes bytes)
{
	size_t rest = bytes.length % 3;
	size_t whole = bytes.length - rest;
	char *at = ks_buffer_reserve(out, (whole / 3 + 1) * 4);

	for (size_t i = 0; i < whole; i += 3)
		at = print_base64_group(at, (const uint8_t *) bytes.data + i);
	if (rest > 0)
	{
		uint8_t last[3] = {0};

		memcpy(last, bytes.data + whole, rest);
		at = print_base64_group(at, last);
		memset(at - (3 - rest), '=', 3 - rest);
	}
	out->length = at - out->data;
}

void
ks_append_vprintf(KsBuffer *out, const char *format, va_list arguments)
{
	va_list copy;
	size_t length;

	va_copy(copy, arguments);
	length = (size_t) vsnprintf(NULL, 0, format, copy);
	va_end(copy);
	vsnprintf(ks_buffer_reserve(out, length + 1), length + 1, format, arguments);
	out->length += length;
}

void
ks_append_printf(KsBuffer *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	ks_append_vprintf(out, format, arguments);
	va_end(arguments);
}
