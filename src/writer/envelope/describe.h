/*
 * describe.h
 *		Tells a person which row, and which of its columns, an error is about.
 */
#ifndef KS_DESCRIBE_H
#define KS_DESCRIBE_H

#include "writer/envelope/columns.h"

/*
 * Always UTF-8.  Long values are cut short, and so is the whole if it does not fit.  A NULL "key"
 * stands for a truncation, which has no row.
 */
extern void ks_describe_row(const KsSchema *schema, const KsProjection *key, const KsRecord *record,
							char *text, size_t text_bytes);

/* "" if the table has no columns. */
extern const char *ks_largest_column(const KsSchema *schema, const KsRecord *record);

#endif
