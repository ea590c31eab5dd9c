/*
 * numeric.c
 *		The bits of a stored numeric's header.
 */
#include "common/numeric.h"

#define WORD_BYTES sizeof(uint16_t)

/* With this bit clear, the form is the long one. */
#define NOT_LONG 0x8000
#define LONG_NEGATIVE 0x4000
#define LONG_SCALE 0x3FFF

#define SPECIAL 0xC000
#define SPECIAL_NEGATIVE 0x2000
#define SPECIAL_INFINITE 0x1000

#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE 0x1F80
#define SHORT_SCALE_SHIFT 7
#define SHORT_WEIGHT_SIGN 0x0040
#define SHORT_WEIGHT 0x003F

static uint16_t
word_at(KsBytes packed, size_t index)
{
	uint16_t word;

	memcpy(&word, packed.data + index * WORD_BYTES, WORD_BYTES);
	return word;
}

static size_t
header_words(uint16_t header)
{
	return (header & NOT_LONG) ? 1 : 2;
}

bool
ks_numeric_is_valid(KsBytes packed)
{
	size_t nwords = packed.length / WORD_BYTES;
	size_t first_digit;

	if (nwords == 0 || packed.length % WORD_BYTES != 0)
		return false;
	first_digit = header_words(word_at(packed, 0));
	for (size_t i = first_digit; i < nwords; i++)
	{
		if (word_at(packed, i) >= KS_NUMERIC_BASE)
			return false;
	}
	return nwords >= first_digit;
}

KsNumeric
ks_numeric_unpack(KsBytes packed)
{
	uint16_t header = word_at(packed, 0);
	KsNumeric numeric = {
		.class = KS_NUMERIC_FINITE,
		.digits = packed.data + header_words(header) * WORD_BYTES,
		.ndigits = packed.length / WORD_BYTES - header_words(header),
	};

	if ((header & SPECIAL) == SPECIAL)
	{
		numeric.class = (header & SPECIAL_INFINITE) ? KS_NUMERIC_INFINITE : KS_NUMERIC_NAN;
		numeric.negative = header & SPECIAL_NEGATIVE;
	}
	else if (header & NOT_LONG)
	{
		numeric.negative = header & SHORT_NEGATIVE;
		numeric.scale = (header & SHORT_SCALE) >> SHORT_SCALE_SHIFT;
		numeric.weight = (header & SHORT_WEIGHT) - (header & SHORT_WEIGHT_SIGN);
	}
	else
	{
		numeric.negative = header & LONG_NEGATIVE;
		numeric.scale = header & LONG_SCALE;
		numeric.weight = (int16_t) word_at(packed, 1);
	}
	return numeric;
}
