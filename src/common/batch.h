/*
 * batch.h
 *		A read-only view of a batch: one flat range of bytes in Arrow's column layout.
 */
#ifndef KS_BATCH_H
#define KS_BATCH_H

#include "common/change.h"
#include "common/schema.h"

typedef struct KsColumn KsColumn;

/* The rows of one table. */
typedef struct KsChunk
{
	uint32_t schema_id;
	uint32_t nrows;
	const KsColumn *columns; /* one for each of the schema's fields */
} KsChunk;

/* Starts zeroed, and keeps its memory from one batch to the next. */
typedef struct KsBatch
{
	const KsChange *changes; /* in the order in which they are to be sent */
	uint32_t nchanges;
	const KsTransaction *transactions;
	uint32_t ntransactions;
	const KsChunk *chunks;
	uint32_t nchunks;
} KsBatch;

/*
 * Check "bytes", which must be aligned to eight, so that readers need not, and point the view
 * into them.  "schemas" is indexed by id and may hold NULLs.
 */
extern bool ks_batch_open(KsBatch *batch, KsBytes bytes, KsSchema *const *schemas,
						  uint32_t nschemas, KsError *err);
extern void ks_batch_free(KsBatch *batch);

#endif
