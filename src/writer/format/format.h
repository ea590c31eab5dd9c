/*
 * format.h
 *		Turns a row into the bytes of a key or a value.  Does no I/O and keeps no globals.
 */
#ifndef KS_FORMAT_H
#define KS_FORMAT_H

#include "common/batch.h"

/* Some of a table's columns, in the order in which to write them. */
typedef struct KsProjection
{
	uint32_t *fields; /* indexes into the schema's fields */
	uint32_t count;
} KsProjection;

/* A row of an open batch. */
typedef struct KsRecord
{
	const KsColumn *columns;
	uint32_t row;
} KsRecord;

/* What a consumer needs from a registry in order to read a key or a value. */
typedef struct KsWireSchema
{
	KsFormatId format; /* KS_FORMAT_AVRO or KS_FORMAT_PROTOBUF */
	const char *name;  /* of the outermost record, with its namespace */
	const char *text;  /* the same bytes for the same table and options */
} KsWireSchema;

/* Each format's own state begins with this. */
typedef struct KsEncoder
{
	const struct KsFormat *format;
	KsWireSchema wire_schema; /* zeroed if the format has none */
	uint32_t registry_id;	  /* of that schema; the encoder's owner sets it */
} KsEncoder;

/* A wire format.  Failures are described in *err. */
typedef struct KsFormat
{
	/* Make all per-column decisions once.  Borrows "schema" and "columns" until close(). */
	KsEncoder *(*open)(const KsSchema *schema, const KsProjection *columns, KsError *err);

	/*
	 * Append one record to "out".  On failure "out" is left as it was, and the message names the
	 * column, so that the caller need only add which row it was.
	 */
	bool (*encode)(KsEncoder *encoder, const KsRecord *record, KsBuffer *out, KsError *err);

	void (*close)(KsEncoder *encoder);
} KsFormat;

/* An object with a member for each column. */
extern const KsFormat ks_format_json;

/* For keys: one column's JSON value, without the quotes and escapes of a string.  Else as JSON. */
extern const KsFormat ks_format_text;

/* The format that the "format" option names. */
extern const KsFormat *ks_format_by_id(KsFormatId id);

#endif
