/*
 * literal_row.h
 *		Reads the rows of a dead letter into the types that their table's columns have now.
 *
 * common/ipc/dead_letter.h describes how they are stored.
 */
#ifndef KS_ROWS_LITERAL_ROW_H
#define KS_ROWS_LITERAL_ROW_H

#include "utils/rel.h"

#include "common/ipc/dead_letter.h"
#include "server/catalog/definition.h"

/* The arrays go by attribute number less one.  A column with no value is null. */
typedef struct KsLiteralRow
{
	Datum *values;
	bool *nulls;
	bool *is_known;	   /* the dead letter has its value */
	bool *is_lacking;  /* the row had the column, but its value could not be kept */
	const char *lacks; /* one of those that is sent, or that routes the message */
} KsLiteralRow;

/*
 * Read the row and the old row into the current memory context.  "table" is resolved, and
 * "relation" is its own.  Returns the error if a column's type refuses its value, or else NULL.
 */
extern const ErrorData *ks_literal_row_read(const KsSinkDef *sink, const KsTableDef *table,
											Relation relation, const KsDeadLetter *dead_letter,
											KsLiteralRow *row, KsLiteralRow *old_row);

#endif
