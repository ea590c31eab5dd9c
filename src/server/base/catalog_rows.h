/*
 * catalog_rows.h
 *		Reads rows of a system catalog past the caches.
 */
#ifndef KS_BASE_CATALOG_ROWS_H
#define KS_BASE_CATALOG_ROWS_H

#include "access/attnum.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/*
 * Copies of the rows, as HeapTuples and in the index's order, that have this OID in the index's
 * first column.  A NULL snapshot stands for the one that the caches use.
 */
extern List *ks_catalog_rows(Oid catalog_id, Oid index_id, AttrNumber column, Oid value,
							 Snapshot snapshot);

#endif
