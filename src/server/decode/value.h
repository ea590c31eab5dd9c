/*
 * value.h
 *		Appends one datum to a column of a batch.
 */
#ifndef KS_VALUE_H
#define KS_VALUE_H

#include "common/chunk_builder.h"
#include "server/decode/field.h"

/* May leak into the current memory context.  An error leaves the column half written. */
extern void ks_value_append(const KsFieldReader *reader, KsColumnBuilder *column, Datum value,
							bool isnull);

#endif
