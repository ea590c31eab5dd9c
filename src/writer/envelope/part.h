/*
 * part.h
 *		The key or the value of a table's messages: a tree, and its encoder.
 */
#ifndef KS_PART_H
#define KS_PART_H

#include "writer/envelope/columns.h"
#include "writer/envelope/envelope.h"

/* Starts zeroed.  The close frees all of it. */
typedef struct KsPart
{
	KsProjection columns; /* those of the table that go into it */
	char *namespace_name;
	char *record_name;
	KsTree tree;
	KsEncoder *encoder; /* NULL if messages have no such part */
	bool nullable;		/* a null in any of the columns of source 0 makes the part null */
} KsPart;

/* Begin the outermost record: under these identifiers, or named after a table. */
extern void ks_part_begin(KsPart *part, const char *namespace_name, const char *record_name);
extern void ks_part_begin_for_table(KsPart *part, const KsSchema *schema, const char *suffix);

/* End that record, and make the encoder. */
extern bool ks_part_open(KsPart *part, KsFormatId format, KsError *err);
extern void ks_part_close(KsPart *part);

static inline bool
ks_part_is_null(const KsPart *part, const KsRecord *row)
{
	for (uint32_t i = 0; part->nullable && i < part->columns.count; i++)
	{
		if (ks_column_is_null(&row->columns[part->columns.fields[i]], row->row))
			return true;
	}
	return part->encoder == NULL;
}

/* "rows" is indexed by source. */
static inline bool
ks_part_encode(const KsPart *part, const KsRecord *rows, KsBuffer *out, KsSpan *span, KsError *err)
{
	*span = (KsSpan){out->length, -1};
	if (ks_part_is_null(part, rows))
		return true;
	if (!ks_encode(part->encoder, rows, out, err))
		return false;
	span->length = (int64_t) (out->length - span->at);
	return true;
}

#endif
