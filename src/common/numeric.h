/*
 * numeric.h
 *		Reads a numeric in the form in which the server stores it, less the length word.
 *
 * pg_upgrade depends on that form, so it is the same in every version.  It is
 * made of 16-bit words, which need not be aligned: a header, in the long form
 * a weight, and then digits in base 10000, the most significant first.
 */
#ifndef KS_NUMERIC_H
#define KS_NUMERIC_H

#include "common/buffer.h"

#define KS_NUMERIC_BASE 10000
#define KS_NUMERIC_BASE_DIGITS 4

typedef enum KsNumericClass
{
	KS_NUMERIC_FINITE,
	KS_NUMERIC_NAN,
	KS_NUMERIC_INFINITE,
} KsNumericClass;

typedef struct KsNumeric
{
	KsNumericClass class;
	bool negative;
	int weight; /* the power of the base that the first digit stands for */
	int scale;	/* decimal places to show */
	const char *digits;
	size_t ndigits;
} KsNumeric;

extern bool ks_numeric_is_valid(KsBytes packed);

/* "packed" must be valid, as all in an open batch are. */
extern KsNumeric ks_numeric_unpack(KsBytes packed);

/* Zeros at either end are not stored, so any index will do. */
static inline unsigned
ks_numeric_digit(const KsNumeric *numeric, int index)
{
	uint16_t digit = 0;

	if (index >= 0 && (size_t) index < numeric->ndigits)
		memcpy(&digit, numeric->digits + index * sizeof(digit), sizeof(digit));
	return digit;
}

#endif
