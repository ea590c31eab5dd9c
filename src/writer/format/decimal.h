/*
 * decimal.h
 *		Numbers as Avro's decimals: a count of units, in the fewest bytes of big-endian two's
 *		complement.
 */
#ifndef KS_DECIMAL_H
#define KS_DECIMAL_H

#include "common/numeric.h"
#include "writer/format/format.h"

/* The scale is never more than the precision. */
typedef struct KsDecimalType
{
	int precision; /* 0 for a field that is not a decimal */
	int scale;
} KsDecimalType;

/* The least that holds every value of a MONEY, or of a NUMERIC that declares its precision. */
extern KsDecimalType ks_decimal_type(const KsField *field);

extern void ks_append_decimal_units(KsBuffer *out, int64_t units);

/* "type" must come from ks_decimal_type().  Never rounds. */
extern KsValueFault ks_append_decimal(KsBuffer *out, const KsNumeric *numeric, KsDecimalType type);

#endif
