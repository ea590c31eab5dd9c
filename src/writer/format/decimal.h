/*
 * decimal.h
 *		Numbers as Avro's decimals: a count of units, in the fewest bytes of big-endian two's
 *		complement.
 */
#ifndef KS_DECIMAL_H
#define KS_DECIMAL_H

#include <endian.h>

#include "writer/format/format.h"

/* The scale is never more than the precision. */
typedef struct KsDecimalType
{
	int precision; /* 0 for a field that is not a decimal */
	int scale;
} KsDecimalType;

/* The least that holds every value of a MONEY, or of a NUMERIC that declares its precision. */
extern KsDecimalType ks_decimal_type(const KsField *field);

/* A type of no more precision has its units in an int64_t. */
#define KS_SMALL_DECIMAL_DIGITS 18

typedef struct KsSmallDecimal
{
	KsValueFault fault;
	int64_t units;
} KsSmallDecimal;

/* These take a stored numeric and a type: from ks_decimal_type(), or its own.  They never round. */
extern KsValueFault ks_append_decimal(KsBuffer *out, KsBytes packed, KsDecimalType type);
extern KsSmallDecimal ks_small_decimal(KsBytes packed, KsDecimalType type);

/* Needs eight bytes at "at".  Returns the end. */
static inline char *
ks_put_decimal_units(char *at, int64_t units)
{
	size_t bytes = (size_t) (63 - __builtin_clrsbll(units)) / 8 + 1;
	uint64_t word = htobe64((uint64_t) units << (64 - 8 * bytes));

	memcpy(at, &word, sizeof(word));
	return at + bytes;
}

#endif
