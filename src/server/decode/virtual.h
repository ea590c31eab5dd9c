/*
 * virtual.h
 *		Computes virtual generated columns, which are neither in the heap nor in the WAL.
 */
#ifndef KS_VIRTUAL_H
#define KS_VIRTUAL_H

#include "utils/rel.h"

typedef struct KsVirtualColumns KsVirtualColumns;

/* NULL if the table has none.  Keeps no hold on "source". */
extern KsVirtualColumns *ks_virtual_columns_prepare(Relation source);

/* "values" and "nulls" are a row of partition "leaf", in the order of the source's attributes. */
extern void ks_virtual_columns_set_row(KsVirtualColumns *columns, Oid leaf, const Datum *values,
									   const bool *nulls);

/* The result lasts until the next row is set. */
extern Datum ks_virtual_column_compute(KsVirtualColumns *columns, AttrNumber attnum, bool *isnull);

#endif
