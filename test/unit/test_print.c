/*
 * test_print.c
 *		The specialised printers agree with libc's general ones, and with published examples.
 */
#include <iconv.h>
#include <inttypes.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/print.h"
#include "common/base/unicode.h"
#include "table_fixture.h"
#include "tap.h"

#define DAY_S 86400
#define FROM_1970_TO_2000_S INT64_C(946684800)

/* No larger than promised, so that ASan sees a printer that needs more. */
static char text[KS_PRINT_BYTES];
static KsBuffer out;

static bool
printed(const char *end, const char *expected)
{
	return ks_bytes_equal((KsBytes){text, end - text}, (KsBytes){expected, strlen(expected)});
}

/* Also shrinks the buffer, so that each caller has to reserve what it needs. */
static bool
appended(const char *expected)
{
	bool equal = ks_bytes_equal(ks_buffer_bytes(&out), (KsBytes){expected, strlen(expected)});

	ks_buffer_reset(&out, 0);
	return equal;
}

static void
check_integer(int64_t value)
{
	char expected[32];

	snprintf(expected, sizeof(expected), "%" PRId64, value);
	CHECK(printed(ks_print_integer(text, value), expected));
}

static void
integers_print_as_printf_does(void)
{
	uint64_t seed = 1;

	check_integer(INT64_MIN);
	check_integer(INT64_MAX);
	for (uint64_t power = 1; power <= INT64_MAX; power *= 10)
	{
		check_integer((int64_t) power);
		check_integer((int64_t) power - 1);
		check_integer(-(int64_t) power);
	}
	for (int i = 0; i < 100000; i++)
		check_integer((int64_t) tap_random(&seed) >> (i % 64));
}

static void
money_keeps_its_scale(void)
{
	CHECK(printed(ks_print_scaled(text, -432109, 2), "-4321.09"));
	CHECK(printed(ks_print_scaled(text, INT64_MIN, 2), "-92233720368547758.08"));
	CHECK(printed(ks_print_scaled(text, -5, 3), "-0.005"));
	CHECK(printed(ks_print_scaled(text, 0, 2), "0.00"));
	CHECK(printed(ks_print_scaled(text, 120, 0), "120"));
}

/* Where "clock" is not NULL, it is followed by the time of day and then by "clock". */
static const char *
by_gmtime(int64_t since_2000_s, const char *clock)
{
	static char expected[128];
	time_t instant = since_2000_s + FROM_1970_TO_2000_S;
	char time_of_day[64] = "";
	struct tm tm;
	int year;

	gmtime_r(&instant, &tm);
	year = tm.tm_year + 1900;
	if (clock != NULL)
		snprintf(time_of_day, sizeof(time_of_day), "T%02d:%02d:%02d%s", tm.tm_hour, tm.tm_min,
				 tm.tm_sec, clock);
	snprintf(expected, sizeof(expected), "%04d-%02d-%02d%s%s", year > 0 ? year : 1 - year,
			 tm.tm_mon + 1, tm.tm_mday, time_of_day, year > 0 ? "" : " BC");
	return expected;
}

static void
dates_and_timestamps_agree_with_gmtime(void)
{
	uint64_t seed = 2;

	/* Every day of one cycle of the calendar, which includes the year before 1. */
	for (int32_t days = -800000; days < -650000; days++)
		CHECK(printed(ks_print_date(text, days), by_gmtime((int64_t) days * DAY_S, NULL)));
	for (int i = 0; i < 50000; i++)
	{
		int32_t days = (int32_t) tap_random(&seed) >> (i % 20);
		int64_t seconds = ((int64_t) tap_random(&seed) >> (i % 30)) / 2000000;

		CHECK(printed(ks_print_date(text, days), by_gmtime((int64_t) days * DAY_S, NULL)));
		CHECK(printed(ks_print_timestamp(text, seconds * 1000000, false), by_gmtime(seconds, "")));
		CHECK(printed(ks_print_timestamp(text, seconds * 1000000 + 10, true),
					  by_gmtime(seconds, ".00001+00:00")));
	}
}

static void
fractions_of_a_second_agree_with_printf(void)
{
	uint64_t seed = 3;

	for (int i = 0; i < 7000; i++)
	{
		static const int units_us[] = {1000000, 100000, 10000, 1000, 100, 10, 1};
		int digits = i % 7;
		int us = (int) (tap_random(&seed) % 1000000);
		char fraction[16];
		char expected[64];
		int length = snprintf(fraction, sizeof(fraction), ".%06d", us);

		snprintf(expected, sizeof(expected), "2000-01-01T00:00:00%.*sZ", digits + (digits > 0),
				 fraction);
		CHECK(printed(ks_print_instant(text, us, digits), expected));

		us -= us % units_us[digits];
		snprintf(fraction, sizeof(fraction), ".%06d", us);
		while (length > 0 && strchr("0.", fraction[length - 1]) != NULL)
			length--;
		snprintf(expected, sizeof(expected), "00:00:00%.*s", length, fraction);
		CHECK(printed(ks_print_time(text, us), expected));
	}
}

static void
the_ends_of_time_have_their_own_spelling(void)
{
	CHECK(printed(ks_print_date(text, INT32_MAX), "infinity"));
	CHECK(printed(ks_print_date(text, INT32_MIN), "-infinity"));
	CHECK(printed(ks_print_timestamp(text, INT64_MAX, true), "infinity"));
	CHECK(printed(ks_print_timestamp(text, INT64_MIN, false), "-infinity"));
	CHECK(printed(ks_print_timestamp(text, INT64_MIN + 1, true),
				  "290279-12-22T19:59:05.224193+00:00 BC"));
	CHECK(printed(ks_print_time(text, KS_DAY_US), "24:00:00"));
	CHECK(printed(ks_print_time(text, 1), "00:00:00.000001"));
}

static bool
numeric_is(const char *expected, const uint16_t *words, size_t bytes)
{
	KsBytes packed = {(const char *) words, bytes};
	KsNumeric numeric;

	if (!ks_numeric_is_valid(packed))
		return false;
	numeric = ks_numeric_unpack(packed);
	ks_append_numeric(&out, &numeric);
	return appended(expected);
}

#define NUMERIC_IS(expected, ...) \
	numeric_is(expected, (uint16_t[]){__VA_ARGS__}, sizeof((uint16_t[]){__VA_ARGS__}))

static void
numerics_keep_every_digit_and_their_scale(void)
{
	CHECK(NUMERIC_IS("0", 0x8000));
	CHECK(NUMERIC_IS("0.00", 0x8100));
	CHECK(NUMERIC_IS("1.50", 0x8100, 1, 5000));
	CHECK(NUMERIC_IS("-128", 0xA000, 128));
	CHECK(NUMERIC_IS("1200000000", 0x8002, 12));
	CHECK(NUMERIC_IS("0.00001", 0x82FE, 1000));
	CHECK(NUMERIC_IS("-10002.0003000", 0x4007, 1, 1, 2, 3));
	CHECK(NUMERIC_IS("0.000000000007", 0x000C, 0xFFFD, 7));
	CHECK(NUMERIC_IS("NaN", 0xC000));
	CHECK(NUMERIC_IS("Infinity", 0xD000));
	CHECK(NUMERIC_IS("-Infinity", 0xF000));

	CHECK(!ks_numeric_is_valid((KsBytes){(char *) (uint16_t[]){0x8000, 10000}, 4}));
	CHECK(!ks_numeric_is_valid((KsBytes){(char *) (uint16_t[]){0x0000}, 2}));
	CHECK(!ks_numeric_is_valid((KsBytes){(char *) (uint16_t[]){0x8000, 1}, 3}));
}

static void
base64_and_uuids_match_their_rfcs(void)
{
	static const char *const encoded[] = {"",		  "Zg==",	  "Zm8=",	 "Zm9v",
										  "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
	static const uint8_t uuid[] = {0xf8, 0x1d, 0x4f, 0xae, 0x7d, 0xec, 0x11, 0xd0,
								   0xa7, 0x65, 0x00, 0xa0, 0xc9, 0x1e, 0x6b, 0xf6};

	for (size_t length = 0; length < KS_LENGTHOF(encoded); length++)
	{
		ks_append_base64(&out, (KsBytes){"foobar", length});
		CHECK(appended(encoded[length]));
	}
	ks_append_base64(&out, (KsBytes){"\xfb\xff\xfe", 3});
	CHECK(appended("+//+"));
	CHECK(printed(ks_print_uuid(text, uuid), "f81d4fae-7dec-11d0-a765-00a0c91e6bf6"));
}

static const char *
escape_of(int byte)
{
	static const char named[] = "\"\\\b\f\n\r\t";
	static char escape[16];
	const char *found = byte != 0 ? strchr(named, byte) : NULL;

	if (found != NULL)
		snprintf(escape, sizeof(escape), "\\%c", "\"\\bfnrt"[found - named]);
	else if (byte < ' ')
		snprintf(escape, sizeof(escape), "\\u%04x", byte);
	else
		snprintf(escape, sizeof(escape), "%c", byte);
	return escape;
}

static void
each_byte_is_escaped_wherever_it_stands(void)
{
	static const char filler[] = "!#[] ~abcdefghijklm";

	for (int byte = 0; byte < 0x100; byte++)
	{
		for (int at = 0; filler[at] != '\0'; at++)
		{
			char input[sizeof(filler) - 1];
			char expected[64];
			bool valid;

			memcpy(input, filler, sizeof(input));
			input[at] = (char) byte;
			snprintf(expected, sizeof(expected), "\"%.*s%s%s\"", at, filler, escape_of(byte),
					 filler + at + 1);
			valid = ks_append_json_string(&out, (KsBytes){input, sizeof(input)});
			CHECK(valid == (byte < 0x80));
			CHECK(appended(expected) || !valid);
		}
	}
}

/* With room in the buffer, text is scanned in pieces whose size depends on its length. */
static void
no_length_hides_a_byte_that_needs_attention(void)
{
	static const char special[] = {'\0', '\x1F', '"', '\\', '\x80', '\xFF'};
	char input[50];

	memset(input, 'a', sizeof(input));
	ks_buffer_reserve(&out, 2 * sizeof(input));
	for (size_t length = 0; length <= sizeof(input); length++)
	{
		out.length = 0;
		CHECK(ks_append_json_string(&out, (KsBytes){input, length}) && out.length == length + 2 &&
			  memcmp(out.data + 1, input, length) == 0);
		for (size_t i = 0; i < length * sizeof(special); i++)
		{
			input[i % length] = special[i / length];
			out.length = 0;
			CHECK(!ks_append_json_string(&out, (KsBytes){input, length}) ||
				  out.length > length + 2);
			input[i % length] = 'a';
		}
	}
	out.length = 0;
}

/* Append a random character to "input", and its spelling in the style to "expected". */
static void
add_character(KsBuffer *input, KsBuffer *expected, KsJsonStyle style, uint64_t *seed)
{
	static const char *const wide[] = {"é", "数", "😀"};
	uint64_t choice = tap_random(seed) % 80;
	int byte = choice < ' ' ? (int) choice : choice % 2 == 0 ? '"' : '\\';

	if (choice >= 68)
	{
		const char *character = wide[choice % 3];
		bool is_pair = style == KS_JSON_AS_CONNECT && strlen(character) == 4;

		ks_buffer_append_string(input, character);
		ks_buffer_append_string(expected, is_pair ? "\\uD83D\\uDE00" : character);
		return;
	}
	ks_buffer_append_char(input, (char) byte);
	if (byte < ' ' && style == KS_JSON_AS_CONNECT_TEXT)
		ks_buffer_append_char(expected, (char) byte);
	else if (style == KS_JSON_AS_CONNECT && escape_of(byte)[1] == 'u')
		ks_append_printf(expected, "\\u%04X", byte);
	else
		ks_buffer_append_string(expected, escape_of(byte));
}

/* Long text is escaped in windows.  The buffers have no room to spare, so ASan sees an overrun. */
static void
random_text_is_escaped_as_one_character_at_a_time(void)
{
	uint64_t seed = 1;

	for (int round = 0; round < 6000; round++)
	{
		KsJsonStyle style = round % 3;
		uint64_t rarity = 1 << tap_random(&seed) % 8;
		KsBuffer input;
		KsBuffer expected;
		KsBuffer actual;

		ks_buffer_init(&input);
		ks_buffer_init(&expected);
		ks_buffer_init(&actual);
		ks_buffer_append_char(&expected, '"');
		for (uint64_t left = 1 + tap_random(&seed) % 200; left > 0; left--)
		{
			char plain = "!#[] ~a\x7F"[left % 8];

			if (tap_random(&seed) % rarity == 0)
				add_character(&input, &expected, style, &seed);
			else
			{
				ks_buffer_append_char(&input, plain);
				ks_buffer_append_char(&expected, plain);
			}
		}
		ks_buffer_append_char(&expected, '"');
		input.data = ks_realloc(input.data, input.length);

		CHECK(ks_append_styled_string(&actual, ks_buffer_bytes(&input), style));
		CHECK(ks_bytes_equal(ks_buffer_bytes(&actual), ks_buffer_bytes(&expected)));
		input.data[tap_random(&seed) % input.length] = '\xFF';
		CHECK(!ks_append_styled_string(&actual, ks_buffer_bytes(&input), style));
		CHECK(!ks_is_utf8(ks_buffer_bytes(&input)));
		ks_buffer_free(&input);
		ks_buffer_free(&expected);
		ks_buffer_free(&actual);
	}
}

static bool
java_prints(double value, const char *shortest, const char *expected)
{
	ks_append_java_float(&out, value, (KsBytes){shortest, strlen(shortest)});
	return appended(expected);
}

static void
floats_print_as_in_java(void)
{
	CHECK(java_prints(-0.0, "-0", "-0.0"));
	CHECK(java_prints(0.001, "0.001", "0.001"));
	CHECK(java_prints(0.0001, "0.0001", "1.0E-4"));
	CHECK(java_prints(9999999, "9999999", "9999999.0"));
	CHECK(java_prints(1e7, "10000000", "1.0E7"));
	CHECK(java_prints(-1.25e300, "-1.25e+300", "-1.25E300"));
	CHECK(java_prints(0.1 + 0.2, "", "0.30000000000000004"));
}

static bool
iconv_accepts(iconv_t converter, char *input, size_t length)
{
	char converted[64];
	char *target = converted;
	size_t room = sizeof(converted);

	return iconv(converter, &input, &length, &target, &room) != (size_t) -1;
}

static void
utf8_is_judged_as_iconv_does(void)
{
	static const uint8_t edges[] = {'a',  0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1,
									0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5, 0xF8, 0xFF};
	iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
	size_t count = KS_LENGTHOF(edges);

	for (size_t choice = 0; choice < count * count * count * count; choice++)
	{
		char input[12] = "abcdefgh";
		size_t at = choice % 9;
		bool valid;

		for (size_t i = 0, rest = choice; i < 4; i++, rest /= count)
			input[at + i] = (char) edges[rest % count];
		valid = iconv_accepts(converter, input, at + 4);
		CHECK(ks_append_utf8(&out, (KsBytes){input, at + 4}) == valid);
		CHECK(ks_append_json_string(&out, (KsBytes){input, at + 4}) == valid);
		out.length = 0;
	}
	iconv_close(converter);
}

int
main(void)
{
	ks_buffer_init(&out);
	RUN(integers_print_as_printf_does);
	RUN(money_keeps_its_scale);
	RUN(dates_and_timestamps_agree_with_gmtime);
	RUN(fractions_of_a_second_agree_with_printf);
	RUN(the_ends_of_time_have_their_own_spelling);
	RUN(numerics_keep_every_digit_and_their_scale);
	RUN(base64_and_uuids_match_their_rfcs);
	RUN(each_byte_is_escaped_wherever_it_stands);
	RUN(no_length_hides_a_byte_that_needs_attention);
	RUN(random_text_is_escaped_as_one_character_at_a_time);
	RUN(floats_print_as_in_java);
	RUN(utf8_is_judged_as_iconv_does);
	ks_buffer_free(&out);
	return tap_exit_status();
}
