/*
 * rows.h
 *		Returns rows from a set-returning function, a column at a time.
 */
#ifndef KS_ROWS_H
#define KS_ROWS_H

#include "datatype/timestamp.h"
#include "fmgr.h"

typedef struct KsRows KsRows;

extern KsRows *ks_rows_begin(FunctionCallInfo fcinfo);

/*
 * Each fills the next column, and the last column completes the row.  It is an error if the
 * function's declaration gives that column another type.
 */
extern void ks_rows_put(KsRows *rows, Oid type, Datum value, bool is_null);
extern void ks_rows_bool(KsRows *rows, bool value);
extern void ks_rows_int4(KsRows *rows, int32 value);
extern void ks_rows_int8(KsRows *rows, uint64 value);
extern void ks_rows_float8(KsRows *rows, double value);

/* For these, NULL or zero gives a null. */
extern void ks_rows_text(KsRows *rows, const char *text);
extern void ks_rows_time(KsRows *rows, TimestampTz time);

#endif
