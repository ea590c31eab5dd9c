/*
 * details.h
 *		What Debezium's schemas say of a column beyond its type: its default, and an enum's labels.
 */
#ifndef KS_DETAILS_H
#define KS_DETAILS_H

#include "server/decode/field.h"

/* "columns" is the table's descriptor, with its constraints. */
extern void ks_add_column_details(KsFieldTree *tree, TupleDesc columns, const KsOptions *options);

#endif
