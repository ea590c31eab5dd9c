/*
 * columns.h
 *		Which of a table's columns go into a key or a value, and how.  For every envelope.
 */
#ifndef KS_ENVELOPE_COLUMNS_H
#define KS_ENVELOPE_COLUMNS_H

#include "writer/format/tree.h"

/* Some of a table's columns, in the order in which to write them. */
typedef struct KsProjection
{
	uint32_t *fields; /* indexes into the schema's fields; from ks_alloc() */
	uint32_t count;
} KsProjection;

/* Those that the options send, in the table's order. */
extern KsProjection ks_value_columns(const KsSchema *schema);

/* Those of the primary key, or else of the replica identity index, in its order.  May be none. */
extern KsProjection ks_primary_key_columns(const KsSchema *schema);

/* Find the column that an option names.  "option" is for the error, which stops the sink. */
extern bool ks_find_column(const KsSchema *schema, const char *option, const char *name,
						   uint32_t *field, KsError *err);

/* The same for a list.  The caller frees "columns" even after a failure. */
extern bool ks_find_columns(const KsSchema *schema, const char *option, const KsNameList *names,
							KsProjection *columns, KsError *err);

/* Add columns to the tree's open record: nullable, and encoded as the json.* options say. */
extern void ks_add_value_columns(KsTree *tree, const KsSchema *schema, const KsProjection *columns,
								 uint32_t input, const KsTableOptions *options);

/*
 * Add them for a key: required, and with bytes that depend on no option, comment or other column.
 */
extern void ks_add_key_columns(KsTree *tree, const KsSchema *schema, const KsProjection *columns,
							   uint32_t input);

#endif
