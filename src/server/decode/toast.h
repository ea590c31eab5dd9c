/*
 * toast.h
 *		Recovers the out-of-line values that an update left alone, and so did not write to the WAL.
 */
#ifndef KS_DECODE_TOAST_H
#define KS_DECODE_TOAST_H

#include "server/base/compat.h"
#include "server/decode/feed.h"
#include "server/rows/row.h"

/*
 * Is the value at index "at" of a decoded row such a one?  Decoding has put the values that the
 * change did write in the place of their pointers to disk.
 */
static inline bool
ks_toast_is_missing(const KsShapeColumn *column, const KsRow *row, int at)
{
	return column->is_varlena && !row->nulls[at] &&
		   VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->values[at]));
}

/*
 * While decoding an update: fill in the values that its new row is missing, from the TOAST table.
 * This waits for DDL that has locked that.  A value that is gone becomes a null, and the result
 * lists the indexes of the fields that are unknown for it.  The row is then read again after the
 * commit, unless a later change of it is sure to be sent.
 */
extern List *ks_toast_complete_row(KsFeed *feed, KsColumnMap *map, KsRow *row);

/*
 * Likewise, replace one pointer to disk by its value.  False if that is gone, and then *is_replaced
 * says whether a later change of the row is sure to be in the WAL.
 */
extern bool ks_toast_recover(KsFeed *feed, Datum *value, bool *is_replaced);

/* Append the indexes of a column's fields to a list of those that are unknown. */
extern List *ks_toast_add_fields(List *fields, const KsShape *shape, const KsShapeColumn *column);

#endif
