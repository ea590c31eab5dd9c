/*
 * column_history.h
 *		What a sink remembers of a table's columns, besides the names that they have now.
 *
 * Options are stored as the user wrote them, and no DDL changes them.  rows/column_names.h works
 * out from this history which columns they mean.  Names are in UTF-8.
 */
#ifndef KS_CATALOG_COLUMN_HISTORY_H
#define KS_CATALOG_COLUMN_HISTORY_H

#include "access/xlogdefs.h"

#include "common/options/option_list.h"
#include "server/catalog/store.h"

/* In place of an LSN: later than any change. */
#define KS_NOW ((XLogRecPtr) PG_UINT64_MAX)

/* Likewise: earlier than any change. */
#define KS_LONG_AGO ((XLogRecPtr) 1)

/* For a query's select list: the stored columns of a history in which nothing has happened. */
#define KS_NO_COLUMN_HISTORY \
	"'{}'::text[] AS former_names, '{}'::int[] AS former_columns, '{}'::pg_lsn[] AS former_until," \
	" '{}'::pg_lsn[] AS hidden_until, '{}'::text[] AS inherited_exclusions"

/* A column gave up this name, by a rename or a drop. */
typedef struct KsFormerName
{
	const char *name;

	/*
	 * If the column was gone before this table took another's place, or was restored from a dump:
	 * 0, or a number that no column can have, which the column's other names share.
	 */
	AttrNumber attnum;
	XLogRecPtr until;
} KsFormerName;

typedef struct KsColumnHistory
{
	List *former_names; /* of KsFormerName, oldest first */

	/* By attribute number less one: a change that was written before this LSN goes without it. */
	XLogRecPtr *hidden_until;
	int nhidden;

	/* What the sink's other tables excluded when this one joined by itself.  Patterns. */
	KsNameList inherited_exclusions;
} KsColumnHistory;

/* Copy the history in a row of the last result. */
extern KsColumnHistory ks_column_history_read(uint64 row);

/* The assignments that store it. */
extern const KsColumnValue *ks_column_history_values(const KsColumnHistory *history);

/* Add the latest former name.  This borrows "name". */
extern void ks_column_history_add_name(KsColumnHistory *history, const char *name,
									   AttrNumber attnum, XLogRecPtr until);

/* Hide the column from the changes that are written before this LSN. */
extern void ks_column_history_hide(KsColumnHistory *history, AttrNumber attnum, XLogRecPtr until);

/*
 * The former names of a table that had these columns, for another table that is to take its place.
 * Columns are matched by name.  One that "relid" lacks counts as dropped.
 */
extern List *ks_column_history_carry_over(const List *former_names, const KsNameList *columns,
										  Oid relid);

/* Add to "history" the former names that a table's own columns have in "earlier". */
extern void ks_column_history_add_own(KsColumnHistory *history, const KsColumnHistory *earlier);

/* Has a column other than this one had the name? */
extern bool ks_column_history_is_reused(const KsColumnHistory *history, const char *name,
										AttrNumber attnum);

#endif
