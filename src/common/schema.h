/*
 * schema.h
 *		Describes one source table to the writer: its names, its options and its columns' types.
 *
 * All text is UTF-8.
 */
#ifndef KS_SCHEMA_H
#define KS_SCHEMA_H

#include "common/options.h"

typedef struct KsField KsField;

typedef struct KsSchema
{
	uint32_t id; /* small and dense; one for each source table */
	const char *database;
	const char *namespace_name; /* as when the rows were written */
	const char *table;
	const char *topic;
	KsOptionList options; /* the sink's, overridden by the table's */

	/* The columns and the types nested in them, depth first. */
	KsField *fields;
	uint32_t nfields;
} KsSchema;

extern void ks_schema_encode(KsBuffer *out, const KsSchema *schema);

/* The result keeps its own copy of the payload.  NULL if that is malformed. */
extern KsSchema *ks_schema_decode(KsBytes payload, KsError *err);
extern void ks_schema_free(KsSchema *schema);

#endif
