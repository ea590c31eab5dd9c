/*
 * schema_text.h
 *		The schemas of Avro and Protobuf.  The same tree always gives the same bytes.
 */
#ifndef KS_SCHEMA_TEXT_H
#define KS_SCHEMA_TEXT_H

#include "writer/format/format.h"

/* These fill in a zeroed "schema", whose strings the caller frees even after a failure. */
extern bool ks_avro_schema(const KsTree *tree, KsWireSchema *schema, KsError *err);
extern bool ks_protobuf_schema(const KsTree *tree, KsWireSchema *schema, KsError *err);

#endif
