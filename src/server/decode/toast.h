/*
 * toast.h
 *		Recovers an out-of-line value that an update left alone, and so did not write to the WAL.
 */
#ifndef KS_TOAST_H
#define KS_TOAST_H

typedef enum KsToastResult
{
	KS_TOAST_FOUND,
	KS_TOAST_REPLACED, /* it is gone, so a later change of the row is in the WAL */
	KS_TOAST_UNKNOWN,  /* it may have gone with its table or its column, or be another value */
} KsToastResult;

/*
 * Call while decoding, with a pointer to disk in *value.  If the value is found, *value becomes a
 * copy of it.  Waits for DDL that has locked the table, and calls "attend" meanwhile.
 */
extern KsToastResult ks_toast_recover(Datum *value, void (*attend)(void));

#endif
