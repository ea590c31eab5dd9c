/*
 * key.h
 *		Finds a table's key, and the columns that the WAL holds of a row that is gone.
 *
 * These open no index and take no lock, and see the catalogs as the caller does.
 */
#ifndef KS_ROWS_KEY_H
#define KS_ROWS_KEY_H

#include "nodes/pg_list.h"

/*
 * The columns of the primary key, else of the replica identity index, else of a unique index on
 * NOT NULL columns, in order; NIL if there is none of these.  A list of attribute numbers.
 */
extern List *ks_key_default(Oid relid);

/*
 * Under this replica identity, does the WAL hold this column of the old row when the relation
 * deletes a row, or changes that column?
 */
extern bool ks_key_is_logged(Oid leaf, char identity, const char *column);

/* The name of a deferrable unique index on exactly these attribute numbers, or NULL. */
extern char *ks_key_deferrable_index(Oid relid, const List *attnums);

/* Does an index ensure that no two rows have the same values, nulls aside, in these columns? */
extern bool ks_key_is_unique(Oid relid, const List *attnums);

#endif
