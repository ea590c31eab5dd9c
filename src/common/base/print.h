/*
 * print.h
 *		The text of numbers, times and bytes, with no quotes.
 *
 * Unless a function says otherwise, its text is that of the server's to_json().  Each takes any
 * value of its C type, so that no batch can make it overrun.  Those named ks_print_*() need
 * KS_PRINT_BYTES of room at "at", and return the end of their text, which has no terminator.
 */
#ifndef KS_BASE_PRINT_H
#define KS_BASE_PRINT_H

#include <stdarg.h>

#include "common/base/numeric.h"

#define KS_PRINT_BYTES 48

/* In decimal. */
extern char *ks_print_integer(char *at, int64_t value);

/* The low "digits" hexadecimal digits of a number, in lower case.  Needs room only for those. */
extern char *ks_print_hex(char *at, uint64_t value, int digits);

/* "units" of 10 to the power of minus "scale", which is at most 18. */
extern char *ks_print_scaled(char *at, int64_t units, uint32_t scale);

/* Of 16 bytes, in lower case and with hyphens. */
extern char *ks_print_uuid(char *at, const uint8_t *bytes);

/* "days" count from 2000, and their extremes are the infinities. */
extern char *ks_print_date(char *at, int32_t days);

/* Midnight at the end of the day is 24:00:00. */
extern char *ks_print_time(char *at, int64_t since_midnight_us);

/* The extremes are the infinities.  The zone, if it is printed, is UTC. */
extern char *ks_print_timestamp(char *at, int64_t since_2000_us, bool with_zone);

/* ISO 8601 as Java has it: in UTC, with "digits" of a second, up to 6. */
extern char *ks_print_instant(char *at, int64_t since_2000_us, uint32_t digits);

/* All its digits, with no exponent. */
extern void ks_append_numeric(KsBuffer *out, const KsNumeric *numeric);

/*
 * As Java's toString() has it, such as 1.0E10.  "shortest" is the value's shortest decimal form in
 * any notation.  For a double it may be empty, but finding it is slow.
 */
extern void ks_append_java_float(KsBuffer *out, double value, KsBytes shortest);

/* With padding, and no line breaks. */
extern void ks_append_base64(KsBuffer *out, KsBytes bytes);

/* For text that is made once, such as a schema.  A terminator follows it, and is not counted. */
extern void ks_append_printf(KsBuffer *out, const char *format, ...) KS_PRINTF(2);

/* The same with a va_list, which it uses up. */
extern void ks_append_vprintf(KsBuffer *out, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

#endif
