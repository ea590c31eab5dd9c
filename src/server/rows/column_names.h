/*
 * column_names.h
 *		Works out which columns a table's options mean, and which columns are hidden.
 *
 * A name in an option means the column that has it.  While no column has it, it stands for the name
 * that its last column was given instead.  An exclusion holds for every column that has ever had a
 * name which it matches, and from then on for that column's later names too.
 *
 * A "resolved" definition is one whose options have been restated in the names that the columns
 * have at one point in time.  All code that matches options with columns needs such a one.  Names
 * are in UTF-8.
 */
#ifndef KS_ROWS_COLUMN_NAMES_H
#define KS_ROWS_COLUMN_NAMES_H

#include "server/catalog/definition.h"

/* Does this item of "columns.exclude" match the name?  One with a "*" ignores letter case. */
extern bool ks_column_names_match_one(const char *exclusion, const char *name);

/* Does any of them? */
extern bool ks_column_names_match(const KsNameList *exclusions, const char *name);

/* Is the column of this name left out of a message's value by "columns" or "columns.exclude"? */
extern bool ks_column_names_hide(const KsTableOptions *options, const char *name);

/* The names of a relation's columns as the caller sees the catalogs; "" for a dropped one. */
extern KsNameList ks_column_names_of(Oid relid);

/*
 * Resolve a definition as the caller sees the catalogs: as of the change at "lsn", or with KS_NOW
 * as they are.  It hides what must be hidden from a row that was written at "written_at".  The
 * result borrows from "table".
 */
extern const KsTableDef *ks_column_names_resolve_at(const KsTableDef *table, XLogRecPtr lsn,
													XLogRecPtr written_at);

/* The same for the present.  A definition that is resolved already is returned as it is. */
extern const KsTableDef *ks_column_names_resolve(const KsTableDef *table);

/* The same by the names that are stored, so also for a table that is gone. */
extern const KsTableDef *ks_column_names_resolve_stored(const KsTableDef *table);

/* The columns of a resolved table that it hides, or without "are_hidden" the others. */
extern KsNameList ks_column_names_list(const KsTableDef *table, bool are_hidden);

/* The attribute numbers of the dropped columns that the options hide, or may have hidden. */
extern List *ks_column_names_hidden_and_dropped(const KsTableDef *table);

/* The own options with which a table that has no history would be sent as this one is now. */
extern KsOptionList ks_column_names_restate(const KsTableDef *table);

#endif
