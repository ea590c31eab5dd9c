/*
 * sort.h
 *		Sorts records by their bytes, in bounded memory and within one transaction.
 */
#ifndef KS_REPAIR_SORT_H
#define KS_REPAIR_SORT_H

#include "common/base/buffer.h"

typedef struct KsSort KsSort;

/* An empty sort in the current memory context.  Only this function reads the catalogs. */
extern KsSort *ks_sort_begin(int memory_kb);

/* Add a copy of a record.  Not after ks_sort_next(). */
extern void ks_sort_add(KsSort *sort, KsBytes record);

/* Take the next record, which is valid until the next call.  After the last, frees the sort. */
extern bool ks_sort_next(KsSort *sort, KsBytes *record);

#endif
