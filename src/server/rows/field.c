/*
 * field.c
 *		Flattens a column's type into fields, depth first.
 *
 * Types are told apart as to_json() does it, since that defines our JSON.  All lookups go through
 * the catalogs, so they work while decoding.  The arrays move as they grow: across a nested call,
 * hold an index, not a pointer.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "server/base/text.h"
#include "server/rows/field.h"

#define DEFAULT_MONEY_SCALE 2
#define MAX_DOC_BYTES 8192

/* The types whose datums we read ourselves. */
static const struct
{
	Oid type;
	KsKind kind;
} builtin_kinds[] = {
	{BOOLOID, KS_KIND_BOOL},
	{INT2OID, KS_KIND_INT16},
	{INT4OID, KS_KIND_INT32},
	{INT8OID, KS_KIND_INT64},
	{OIDOID, KS_KIND_OID},
	{MONEYOID, KS_KIND_MONEY},
	{UUIDOID, KS_KIND_UUID},
	{DATEOID, KS_KIND_DATE},
	{TIMEOID, KS_KIND_TIME},
	{TIMESTAMPOID, KS_KIND_TIMESTAMP},
	{TIMESTAMPTZOID, KS_KIND_TIMESTAMPTZ},
	{FLOAT4OID, KS_KIND_FLOAT32},
	{FLOAT8OID, KS_KIND_FLOAT64},
	{NUMERICOID, KS_KIND_NUMERIC},
	{BYTEAOID, KS_KIND_BYTES},
	{TEXTOID, KS_KIND_TEXT},
	{VARCHAROID, KS_KIND_TEXT},
	{BPCHAROID, KS_KIND_TEXT},
	{JSONOID, KS_KIND_JSON},
};

/* An extension's type has no fixed OID, and any type may be called hstore: go by its code. */
static bool
is_hstore_output(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Datum symbol;
	bool isnull;
	bool result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	symbol = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull);
	result = ((Form_pg_proc) GETSTRUCT(tuple))->prolang == ClanguageId && !isnull &&
			 strcmp(TextDatumGetCString(symbol), "hstore_out") == 0;
	ReleaseSysCache(tuple);
	return result;
}

static KsKind
choose_kind(const KsTypeNode *node, KsTextSource *text_source)
{
	Oid output;
	bool is_varlena;

	*text_source = KS_TEXT_STORED;
	for (size_t i = 0; i < lengthof(builtin_kinds); i++)
	{
		if (builtin_kinds[i].type == node->type)
			return builtin_kinds[i].kind;
	}
	if (OidIsValid(node->element_type))
		return KS_KIND_ARRAY;
	if (OidIsValid(node->relation))
		return KS_KIND_STRUCT;
	if (node->type == JSONBOID)
	{
		*text_source = KS_TEXT_JSONB;
		return KS_KIND_JSON;
	}

	getTypeOutputInfo(node->type, &output, &is_varlena);
	*text_source = is_hstore_output(output) ? KS_TEXT_HSTORE : KS_TEXT_OUTPUT;
	return *text_source == KS_TEXT_HSTORE ? KS_KIND_JSON : KS_KIND_TEXT;
}

bool
ks_field_prints_as_copy(const KsTypeNode *column)
{
	KsTextSource text_source;

	return ks_kind_prints_as_copy(choose_kind(column, &text_source)) &&
		   text_source != KS_TEXT_HSTORE;
}

/* As the money type has it: the C locale's answer is out of range. */
static uint32
money_scale(void)
{
	unsigned char scale = (unsigned char) PGLC_localeconv()->frac_digits;

	return scale <= KS_MAX_MONEY_SCALE ? scale : DEFAULT_MONEY_SCALE;
}

static void
describe_type(KsField *field, KsFieldReader *reader, const KsTypeNode *node, bool as_text)
{
	HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(node->type));
	Form_pg_type type;
	KsKind kind;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for type %u", node->type);
	type = (Form_pg_type) GETSTRUCT(tuple);
	kind = choose_kind(node, &reader->text_source);
	if (as_text)
	{
		/* Only a type that travels as its own text anyway can do without its output function. */
		if (reader->text_source == KS_TEXT_HSTORE || (kind != KS_KIND_TEXT && kind != KS_KIND_JSON))
			reader->text_source = KS_TEXT_OUTPUT;
		kind = KS_KIND_TEXT;
	}

	field->kind = reader->kind = kind;
	field->type_name = ks_to_utf8(pstrdup(NameStr(type->typname)));
	field->type_oid = node->type;
	field->typmod = node->typmod;
	field->scale = kind == KS_KIND_MONEY ? money_scale() : 0;

	reader->type = node->declared_type;
	reader->typlen = type->typlen;
	reader->typbyval = type->typbyval;
	reader->typalign = type->typalign;
	reader->element_bytes = Max(ks_kind_width(kind), sizeof(uint32));
	reader->is_verbatim =
		kind == KS_KIND_NUMERIC || kind == KS_KIND_BYTES ||
		((kind == KS_KIND_TEXT || kind == KS_KIND_JSON) && reader->text_source == KS_TEXT_STORED &&
		 GetDatabaseEncoding() == PG_UTF8);
	if (GetDatabaseEncoding() != PG_UTF8)
		reader->conversion =
			FindDefaultConversion(PG_CATALOG_NAMESPACE, GetDatabaseEncoding(), PG_UTF8);
	if (reader->text_source == KS_TEXT_OUTPUT || reader->text_source == KS_TEXT_HSTORE)
	{
		reader->output = palloc(sizeof(FmgrInfo));
		fmgr_info(type->typoutput, reader->output);
	}
	ReleaseSysCache(tuple);
}

/* Append a field, with nothing that is nested in it, and return its index. */
static uint32
add_field(KsFieldTree *tree, const KsTypeNode *node, bool as_text)
{
	KsField *field;
	KsFieldReader *reader;

	if (node->depth > KS_MAX_TYPE_DEPTH)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("type is nested too deeply for a sink"),
						errdetail("The limit is %d levels, counting arrays and composite types.",
								  KS_MAX_TYPE_DEPTH)));
	if (tree->count == KS_MAX_FIELDS)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("table has too many nested attributes for a sink"),
				 errdetail("The limit is %d, counting columns and all that is nested in them.",
						   KS_MAX_FIELDS)));

	if (tree->capacity == 0)
	{
		tree->capacity = 8;
		tree->fields = palloc(tree->capacity * sizeof(KsField));
		tree->readers = palloc(tree->capacity * sizeof(KsFieldReader));
	}
	else if (tree->count == tree->capacity)
	{
		tree->capacity *= 2;
		tree->fields = repalloc(tree->fields, tree->capacity * sizeof(KsField));
		tree->readers = repalloc(tree->readers, tree->capacity * sizeof(KsFieldReader));
	}
	field = &tree->fields[tree->count];
	reader = &tree->readers[tree->count];
	*field = (KsField){.span = 1, .label = "", .option_name = "", .doc = ""};
	*reader = (KsFieldReader){.span = 1};
	describe_type(field, reader, node, as_text);

	if (node->attribute != NULL)
	{
		int doc_bytes = pg_mbcliplen(node->comment, (int) strlen(node->comment), MAX_DOC_BYTES);

		field->label = ks_to_utf8(pstrdup(NameStr(node->attribute->attname)));
		field->attnum = reader->attnum = node->attribute->attnum;
		field->number = node->number;
		field->not_null = node->not_null;

		/* The past cannot be mended, so no comment may stop a sink, by its length or its bytes. */
		if (doc_bytes > 0)
			field->doc = ks_to_utf8_lossy(pnstrdup(node->comment, doc_bytes));
	}
	return tree->count++;
}

/* A KsTypeVisitor: append a field and all that is nested in it. */
static void
add_nested_fields(const KsTypeNode *node, void *context)
{
	KsFieldTree *tree = context;
	uint32 index = add_field(tree, node, false);
	TupleDesc attributes = NULL;
	KsFieldReader *reader;

	if (OidIsValid(node->relation))
		attributes = lookup_rowtype_tupdesc_copy(node->type, -1);
	ks_type_walk_children(node, attributes, add_nested_fields, tree);

	reader = &tree->readers[index];
	tree->fields[index].span = reader->span = tree->count - index;
	if (attributes == NULL)
		return;
	reader->attributes = attributes;
	reader->values = palloc(attributes->natts * sizeof(Datum));
	reader->nulls = palloc(attributes->natts * sizeof(bool));
	tree->composites = list_append_unique_oid(tree->composites, node->relation);

	/* In an array of composites, a message may repeat the attributes' names for each element. */
	for (uint32 i = 1; i < reader->span; i += reader[i].span)
		reader->element_bytes += reader[i].element_bytes + strlen(tree->fields[index + i].label);
}

KsField *
ks_field_add_column(KsFieldTree *tree, const KsTypeNode *column, bool as_text)
{
	uint32 index = tree->count;

	if (as_text)
		(void) add_field(tree, column, true);
	else
		add_nested_fields(column, tree);
	return &tree->fields[index];
}
