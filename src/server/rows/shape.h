/*
 * shape.h
 *		A table's columns, as the worker reads them and as the writer is told of them.
 *
 * A shape makes every decision about a column once, so that rows need make none.  It is built from
 * the catalogs as the caller sees them: as of the change while decoding, and as of now otherwise.
 */
#ifndef KS_ROWS_SHAPE_H
#define KS_ROWS_SHAPE_H

#include "nodes/execnodes.h"
#include "utils/rel.h"

#include "common/batch/batch_builder.h"
#include "server/catalog/definition.h"
#include "server/rows/field.h"

typedef struct KsShapeColumn
{
	const char *name; /* in the database's encoding */

	/* Its fields: none if nothing needs it, and those of two copies if it travels in two forms. */
	uint32 first_field;
	uint32 end_field; /* not included */

	AttrNumber attnum; /* in the table itself, not in a partition or child */
	Oid type;
	bool is_varlena;
	bool is_key;
	ExprState *generation; /* if it is virtual, and needed */
} KsShapeColumn;

typedef struct KsShape
{
	const KsTableDef *table; /* resolved */
	const char *name;		 /* qualified, for errors */
	KsShapeColumn *columns;
	int ncolumns;
	KsFieldTree tree;

	ExprContext *expressions; /* for the filter and the virtual columns; NULL if there are none */
	ExprState *filter;
	bool has_virtual_columns;

	KsSchema schema;
	KsBuffer payload;			 /* the schema, encoded */
	KsChunkBuilder chunk;		 /* the table's rows in the batch that is being filled */
	MemoryContext chunk_context; /* for its buffers */
	MemoryContextCallback release;

	const KsShapeColumn *current; /* the column being worked on, for errors */
} KsShape;

/*
 * Set what the text of values depends on (time zone, date style, search path and so on) as the
 * message formats define it: for good in a worker, else until the GUC nest level is left.
 */
extern void ks_shape_fix_settings(const char *lc_monetary, bool for_good);

/*
 * Borrows "given", whose own relation this is, and resolves it for the present unless it is
 * resolved.  All else goes into the current memory context; delete that to free it.
 */
extern KsShape *ks_shape_build(Relation relation, const KsTableDef *given, uint32 schema_id);

/* The payload of the shape's SCHEMA message. */
extern KsBytes ks_shape_schema(const KsShape *shape);

/* Plan a filter, or a virtual column's expression.  That evaluates its constant parts. */
extern ExprState *ks_shape_compile(Expr *expression);

/* An error context callback for a KsShape, which names its table and its current column. */
extern void ks_shape_name_in_error(void *shape);

#endif
