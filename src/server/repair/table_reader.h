/*
 * table_reader.h
 *		Reads all of a table's rows into batches, in slices between which it holds nothing.
 *
 * A row that stays as it is from the first slice to the last is read exactly once.  One that is
 * changed meanwhile may be read twice or not at all, unless all the slices have one snapshot.
 */
#ifndef KS_REPAIR_TABLE_READER_H
#define KS_REPAIR_TABLE_READER_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

#include "server/catalog/wal_request.h"
#include "server/rows/shape.h"

typedef enum KsSliceEnd
{
	KS_SLICE_MORE,
	KS_SLICE_LAST,
	KS_SLICE_LOCKED,	/* DDL has a leaf, or waits for it: try again soon */
	KS_SLICE_REWRITTEN, /* the rows are no longer where they were: start again */
} KsSliceEnd;

/* What ends a slice, besides the size of its batches. */
typedef struct KsSliceLimits
{
	TimestampTz deadline;
	int64 rows; /* is counted down */
} KsSliceLimits;

/* The bytes of batches after which a slice ends, unless it cannot end there. */
#define KS_SLICE_BYTES ((size_t) 2 << 20)

/* Takes a batch of rows of the leaf with this number, and must pfree() it. */
typedef void (*KsBatchCallback)(KsBytes batch, uint32 leaf, void *context);

typedef struct KsTableReader KsTableReader;

/* A reader at the start.  It and its batches are in the current memory context. */
extern KsTableReader *ks_table_reader_create(KsBatchCallback callback, void *context);

/*
 * Read on as the current user, under this snapshot, or with NULL under the latest.  The caller has
 * locked the shape's table.  Each row's ordinal is its address in its leaf.  Never waits for a
 * lock.
 */
extern KsSliceEnd ks_table_reader_slice(KsTableReader *reader, KsShape *shape, Snapshot snapshot,
										KsSliceLimits *limits);

/* Where the worker can find a row that was read.  An error if it was read in compressed form. */
extern KsRowAddress ks_table_reader_locate(const KsTableReader *reader, uint32 leaf,
										   uint64 address);

#endif
