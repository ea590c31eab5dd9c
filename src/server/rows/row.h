/*
 * row.h
 *		Takes a tuple apart, tests it against the filter, and appends it to its shape's chunk.
 *
 * These may leak into the current memory context.  After an error the batch must not be sent.
 */
#ifndef KS_ROWS_ROW_H
#define KS_ROWS_ROW_H

#include "server/rows/shape.h"

/* A tuple's values, in the order of its own attributes.  They point into the tuple. */
typedef struct KsRow
{
	Datum *values;
	bool *nulls;
	bool is_partial; /* some are null only because we do not have them */
} KsRow;

/*
 * Where a shape's columns are in the tuples of one leaf: the table itself, a partition or a child
 * table.  Each may have its columns in another order.
 */
typedef struct KsColumnMap
{
	KsShape *shape;
	Oid leaf;
	int natts;	  /* of the leaf */
	int *indexes; /* for each of the shape's columns, its index in the leaf's tuples */

	/* Room to take the leaf's tuples apart. */
	KsRow row;
	KsRow old_row;

	/* Can its updates and deletes be sent?  They need the old values of the key and the filter. */
	bool can_follow_keys;
} KsColumnMap;

/* Matches columns by name.  Allocates in the current memory context; keeps no hold on "leaf". */
extern KsColumnMap *ks_row_map_columns(KsShape *shape, Relation leaf);

/* Fill "row", which is one of the map's two, from a tuple of the leaf. */
extern void ks_row_read(KsColumnMap *map, KsRow *row, Relation leaf, HeapTuple tuple);

/* Make "row" one of which no value is known. */
extern void ks_row_clear(const KsColumnMap *map, KsRow *row);

/* True too if the table has no filter. */
extern bool ks_row_passes_filter(KsColumnMap *map, const KsRow *row);

/*
 * Append the row to its shape's chunk, and return that for ks_batch_builder_add().  A row past
 * "row.max.bytes" becomes a bad record.
 */
extern KsChunkBuilder *ks_row_write(KsColumnMap *map, KsRow *row);

/* The same into an empty chunk of the caller's, which has the shape's schema and is in no batch. */
extern void ks_row_write_to(KsColumnMap *map, KsRow *row, KsChunkBuilder *chunk);

/* Read a whole tuple and write it.  NULL if the filter leaves it out. */
extern KsChunkBuilder *ks_row_append(KsColumnMap *map, Relation leaf, HeapTuple tuple);

#endif
