/*
 * field.h
 *		Decides in which form each type travels to the writer, and how to read its datums.
 *
 * A "field" is a column, or something nested in one: an attribute of a composite type, or the
 * element of an array.  Each field is one column of a batch.
 */
#ifndef KS_ROWS_FIELD_H
#define KS_ROWS_FIELD_H

#include "access/tupdesc.h"
#include "fmgr.h"
#include "nodes/pg_list.h"

#include "common/batch/schema.h"
#include "server/catalog/type_walk.h"

/* Where the text of a TEXT or JSON field comes from. */
typedef enum KsTextSource
{
	KS_TEXT_STORED, /* the datum is the text */
	KS_TEXT_OUTPUT, /* the type's output function */
	KS_TEXT_HSTORE, /* the same, rewritten as a JSON object */
	KS_TEXT_JSONB,	/* see jsonb_text.h */
} KsTextSource;

/* What only the server needs to know of a KsField.  Those nested in it follow it in memory. */
typedef struct KsFieldReader
{
	KsKind kind;
	uint32 span; /* it and all that is nested in it */
	AttrNumber attnum;

	/* The type as declared, which may be a domain. */
	Oid type;
	int16 typlen;
	bool typbyval;
	char typalign;

	/* What each array element of this type, even a null, counts towards "row.max.bytes". */
	uint32 element_bytes;

	bool is_verbatim; /* a varlena whose detoasted bytes travel as they are */
	KsTextSource text_source;
	FmgrInfo *output;
	Oid conversion; /* to UTF-8; invalid if there is none, or none is needed */

	/* A struct's attributes, and room to take one value apart.  No type contains itself. */
	TupleDesc attributes;
	Datum *values;
	bool *nulls;
} KsFieldReader;

/* A table's fields, depth first, in two arrays that run in step.  Starts zeroed. */
typedef struct KsFieldTree
{
	KsField *fields;
	KsFieldReader *readers;
	uint32 count;
	uint32 capacity;
	List *composites; /* the relation OIDs of the composite types */
} KsFieldTree;

/*
 * Add a table's column, and all that is nested in it.  With "as_text" it is one TEXT field,
 * whatever its type.  Returns the column's own field, which is good until the next call.
 */
extern KsField *ks_field_add_column(KsFieldTree *tree, const KsTypeNode *column, bool as_text);

/* Can the writer make COPY's text from the form in which this column usually travels? */
extern bool ks_field_prints_as_copy(const KsTypeNode *column);

#endif
