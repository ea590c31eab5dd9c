/*
 * decimal.c
 *		Turns digits in base 10000 into a binary integer.
 */
#include "writer/format/decimal.h"

#include "common/base/numeric.h"

/* A numeric's type modifier is this, plus 16 bits of precision over a signed scale of 11 bits. */
#define TYPMOD_OFFSET 4
#define TYPMOD_SCALE_SIGN 0x400
#define MAX_DECLARED_PRECISION 1000

#define MONEY_PRECISION 19

/* Of any stored number: its weight and its scale are of 16 bits. */
#define MAX_DIGITS ((INT16_MAX + 1) * KS_NUMERIC_BASE_DIGITS + UINT16_MAX)

/* Nine digits fit in a limb, and one limb is for the sign. */
#define MAX_LIMBS (MAX_DIGITS / 9 + 2)

static const unsigned powers_of_ten[] = {1, 10, 100, 1000, KS_NUMERIC_BASE};

/* The least significant limb comes first. */
typedef struct BigInteger
{
	uint32_t limbs[MAX_LIMBS];
	size_t count;
} BigInteger;

/* A count of units has a number's first "count" digits, and then "tail" in base "tail_base". */
typedef struct Units
{
	int count;
	unsigned tail;
	unsigned tail_base;
} Units;

KsDecimalType
ks_decimal_type(const KsField *field)
{
	uint32_t bits = (uint32_t) field->typmod - TYPMOD_OFFSET;
	int precision = (int) (bits >> 16);
	int scale = (int) (bits & (TYPMOD_SCALE_SIGN - 1)) - (int) (bits & TYPMOD_SCALE_SIGN);

	if (field->kind == KS_KIND_MONEY)
		return (KsDecimalType){MONEY_PRECISION, (int) field->scale};
	if (field->kind != KS_KIND_NUMERIC || precision == 0 || precision > MAX_DECLARED_PRECISION)
		return (KsDecimalType){0};
	if (scale < 0)
		return (KsDecimalType){precision - scale, 0};
	return (KsDecimalType){scale > precision ? scale : precision, scale};
}

static void
multiply_add(BigInteger *number, uint32_t factor, uint64_t carry)
{
	for (size_t i = 0; i < number->count; i++)
	{
		carry += (uint64_t) number->limbs[i] * factor;
		number->limbs[i] = (uint32_t) carry;
		carry >>= 32;
	}
	if (carry != 0)
		number->limbs[number->count++] = (uint32_t) carry;
}

static void
negate(BigInteger *number)
{
	bool carry = true;

	for (size_t i = 0; i < number->count; i++)
	{
		number->limbs[i] = ~number->limbs[i] + carry;
		carry = carry && number->limbs[i] == 0;
	}
}

static int8_t
byte_at(const BigInteger *number, size_t index)
{
	return (int8_t) (number->limbs[index / 4] >> (8 * (index % 4)));
}

/* Append the units, however many digits they have. */
static void
append_big(KsBuffer *out, const KsNumeric *numeric, Units units)
{
	BigInteger number;
	size_t top;

	number.count = 0;
	for (int i = 0; i < units.count; i++)
		multiply_add(&number, KS_NUMERIC_BASE, ks_numeric_digit(numeric, i));
	multiply_add(&number, units.tail_base, units.tail);
	number.limbs[number.count++] = 0;
	if (numeric->negative)
		negate(&number);

	/* Leave out the bytes that only repeat the sign. */
	top = 4 * number.count - 1;
	while (top > 0 && byte_at(&number, top) == (byte_at(&number, top - 1) < 0 ? -1 : 0))
		top--;
	for (size_t i = 0; i <= top; i++)
		ks_buffer_append_char(out, (char) byte_at(&number, top - i));
}

static inline bool
whole_part_fits(const KsNumeric *numeric, int most_digits)
{
	int left = most_digits - numeric->weight * KS_NUMERIC_BASE_DIGITS;

	return left >= KS_NUMERIC_BASE_DIGITS ||
		   (left >= 0 && ks_numeric_digit(numeric, 0) < powers_of_ten[left]);
}

/* Find where the type's last decimal place falls among the digits, and check that they fit. */
static KS_ALWAYS_INLINE const KsFault *
find_units(const KsNumeric *numeric, KsDecimalType type, Units *units)
{
	unsigned places = (unsigned) type.scale % KS_NUMERIC_BASE_DIGITS;
	int count = numeric->weight + 1 + (int) ((unsigned) type.scale / KS_NUMERIC_BASE_DIGITS);
	unsigned last = ks_numeric_digit(numeric, count) * powers_of_ten[places];

	*units = (Units){count, last / KS_NUMERIC_BASE, powers_of_ten[places]};
	if (numeric->class != KS_NUMERIC_FINITE)
		return &ks_fault_not_finite;
	if (!whole_part_fits(numeric, type.precision - type.scale) || last % KS_NUMERIC_BASE != 0 ||
		(int64_t) numeric->ndigits > count + 1)
		return &ks_fault_too_many_digits;
	return NULL;
}

const KsFault *
ks_append_decimal(KsBuffer *out, KsBytes packed, KsDecimalType type)
{
	KsNumeric numeric = ks_numeric_unpack(packed);
	Units units;
	const KsFault *fault = find_units(&numeric, type, &units);

	if (fault == NULL)
		append_big(out, &numeric, units);
	return fault;
}

KsSmallDecimal
ks_small_decimal(KsBytes packed, KsDecimalType type)
{
	KsNumeric numeric = ks_numeric_unpack(packed);
	Units units;
	const KsFault *fault = find_units(&numeric, type, &units);
	int64_t sum = 0;

	if (fault != NULL)
		return (KsSmallDecimal){fault, 0};
	for (int i = 0; i < units.count; i++)
		sum = sum * KS_NUMERIC_BASE + ks_numeric_digit(&numeric, i);
	sum = sum * units.tail_base + units.tail;
	return (KsSmallDecimal){NULL, numeric.negative ? -sum : sum};
}
