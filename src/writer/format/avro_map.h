/*
 * avro_map.h
 *		Writes a record's members as the entries of an Avro map.
 */
#ifndef KS_AVRO_MAP_H
#define KS_AVRO_MAP_H

#include "writer/format/format.h"

/* The type of the values of a KS_MAP_OF_SCALARS. */
#define KS_AVRO_SCALARS "[\"null\",\"string\",\"long\",\"double\",\"boolean\"]"

/* "json" is a JSON encoder of the same tree, which supplies the text of values. */
extern KsValueFault ks_avro_append_map(KsEncoder *encoder, const KsEncoder *json, const KsNode *map,
									   const KsRecord *rows, KsBuffer *out);

#endif
