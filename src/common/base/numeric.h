/*
 * numeric.h
 *		Reads a numeric in the form in which the server stores it, less the length word.
 *
 * pg_upgrade depends on that form, so it is the same in every version.  It is
 * made of 16-bit words, which need not be aligned: a header, in the long form
 * a weight, and then digits in base 10000, the most significant first.
 */
#ifndef KS_BASE_NUMERIC_H
#define KS_BASE_NUMERIC_H

#include "common/base/buffer.h"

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

/* With this bit clear, the form is the long one. */
#define KS_NUMERIC_NOT_LONG 0x8000
#define KS_NUMERIC_LONG_NEGATIVE 0x4000
#define KS_NUMERIC_LONG_SCALE 0x3FFF

#define KS_NUMERIC_SPECIAL 0xC000
#define KS_NUMERIC_SPECIAL_NEGATIVE 0x2000
#define KS_NUMERIC_SPECIAL_INFINITE 0x1000

#define KS_NUMERIC_SHORT_NEGATIVE 0x2000
#define KS_NUMERIC_SHORT_SCALE 0x1F80
#define KS_NUMERIC_SHORT_SCALE_SHIFT 7
#define KS_NUMERIC_SHORT_WEIGHT_SIGN 0x0040
#define KS_NUMERIC_SHORT_WEIGHT 0x003F

/* One of the 16-bit words, which must be there. */
static inline uint16_t
ks_numeric_word(KsBytes packed, size_t index)
{
	uint16_t word;

	memcpy(&word, packed.data + index * sizeof(uint16_t), sizeof(uint16_t));
	return word;
}

/* How many words come before the digits. */
static inline size_t
ks_numeric_header_words(uint16_t header)
{
	return (header & KS_NUMERIC_NOT_LONG) ? 1 : 2;
}

/* Is the header whole, and each digit below the base? */
static inline bool
ks_numeric_is_valid(KsBytes packed)
{
	size_t nwords = packed.length / sizeof(uint16_t);
	size_t first_digit;

	if (nwords == 0 || packed.length % sizeof(uint16_t) != 0)
		return false;
	first_digit = ks_numeric_header_words(ks_numeric_word(packed, 0));
	for (size_t i = first_digit; i < nwords; i++)
	{
		if (ks_numeric_word(packed, i) >= KS_NUMERIC_BASE)
			return false;
	}
	return nwords >= first_digit;
}

/* "packed" must be valid, as all in an open batch are. */
static inline KsNumeric
ks_numeric_unpack(KsBytes packed)
{
	uint16_t header = ks_numeric_word(packed, 0);
	KsNumeric numeric = {
		.class = KS_NUMERIC_FINITE,
		.digits = packed.data + ks_numeric_header_words(header) * sizeof(uint16_t),
		.ndigits = packed.length / sizeof(uint16_t) - ks_numeric_header_words(header),
	};

	if ((header & KS_NUMERIC_SPECIAL) == KS_NUMERIC_SPECIAL)
	{
		numeric.class =
			(header & KS_NUMERIC_SPECIAL_INFINITE) ? KS_NUMERIC_INFINITE : KS_NUMERIC_NAN;
		numeric.negative = header & KS_NUMERIC_SPECIAL_NEGATIVE;
	}
	else if (header & KS_NUMERIC_NOT_LONG)
	{
		numeric.negative = header & KS_NUMERIC_SHORT_NEGATIVE;
		numeric.scale = (header & KS_NUMERIC_SHORT_SCALE) >> KS_NUMERIC_SHORT_SCALE_SHIFT;
		numeric.weight =
			(header & KS_NUMERIC_SHORT_WEIGHT) - (header & KS_NUMERIC_SHORT_WEIGHT_SIGN);
	}
	else
	{
		numeric.negative = header & KS_NUMERIC_LONG_NEGATIVE;
		numeric.scale = header & KS_NUMERIC_LONG_SCALE;
		numeric.weight = (int16_t) ks_numeric_word(packed, 1);
	}
	return numeric;
}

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
