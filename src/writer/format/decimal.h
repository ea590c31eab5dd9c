/*
 * decimal.h
 *		Numbers as Avro's decimals: a count of units, in the fewest bytes of big-endian two's
 *		complement.
 */
#ifndef KS_FORMAT_DECIMAL_H
#define KS_FORMAT_DECIMAL_H

#include <endian.h>

#include "common/batch/schema.h"
#include "writer/format/fault.h"

/* The scale is never more than the precision. */
typedef struct KsDecimalType
{
	int precision; /* 0 for a field that is not a decimal */
	int scale;
} KsDecimalType;

/*
 * The smallest type that holds every value of a MONEY, or of a NUMERIC that declares its precision.
 */
extern KsDecimalType ks_decimal_type(const KsField *field);

/* Up to this precision, the units fit in an int64_t. */
#define KS_SMALL_DECIMAL_DIGITS 18

typedef struct KsSmallDecimal
{
	const KsFault *fault;
	int64_t units;
} KsSmallDecimal;

/* Append the units of a stored numeric.  A number that "type" cannot hold is never rounded. */
extern const KsFault *ks_append_decimal(KsBuffer *out, KsBytes packed, KsDecimalType type);

/* The same units as a number, for a type of at most KS_SMALL_DECIMAL_DIGITS. */
extern KsSmallDecimal ks_small_decimal(KsBytes packed, KsDecimalType type);

/* Write such a number as ks_append_decimal() would.  Needs eight bytes, and returns the end. */
static inline char *
ks_put_decimal_units(char *at, int64_t units)
{
	size_t bytes = (size_t) (63 - __builtin_clrsbll(units)) / 8 + 1;
	uint64_t word = htobe64((uint64_t) units << (64 - 8 * bytes));

	memcpy(at, &word, sizeof(word));
	return at + bytes;
}

#endif
