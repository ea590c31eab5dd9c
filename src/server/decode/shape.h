/*
 * shape.h
 *		Turns a table's tuples into columns of a batch.
 *
 * A shape makes every per-column decision once, from the catalogs as the caller
 * sees them: as of the WAL position while decoding, as of now in a scan.
 */
#ifndef KS_SHAPE_H
#define KS_SHAPE_H

#include "utils/rel.h"

#include "common/batch_builder.h"
#include "server/catalog/definition.h"

typedef struct KsShape KsShape;

/* How the tuples of the table itself, or of one of its partitions, fill a shape. */
typedef struct KsRowLayout KsRowLayout;

/*
 * Set what the text of values depends on (time zone, date style, search path and so on) as the
 * message formats define it: for good in a worker, else until the GUC nest level is left.
 */
extern void ks_shape_fix_settings(const char *lc_monetary, bool for_good);

/* Everything goes into the current memory context; delete that to free the shape. */
extern KsShape *ks_shape_build(Relation source, const KsTableDef *table, uint32 schema_id);

/* The payload of the shape's SCHEMA message. */
extern KsBytes ks_shape_schema(const KsShape *shape);

/* Is "relid" the source, or a composite type in it, so that its invalidation outdates the shape? */
extern bool ks_shape_depends_on(const KsShape *shape, Oid relid);

/* Matches columns by name.  Allocates in the current memory context; keeps no hold on "leaf". */
extern KsRowLayout *ks_row_layout_build(KsShape *shape, Relation leaf);

/*
 * Append a tuple of "leaf" to the shape's chunk, and return that for ks_batch_builder_add().
 * May leak into the current memory context.  After an error the batch must not be sent.
 */
extern KsChunkBuilder *ks_row_append(KsRowLayout *layout, Relation leaf, HeapTuple tuple);

#endif
