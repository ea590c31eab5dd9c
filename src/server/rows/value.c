/*
 * value.c
 *		Copies datums into columns, doing as little as the writer cannot do for itself.
 *
 * A datum is read only as the type that its reader was made for.  Where a value
 * says what it is, as arrays and composites do, we check rather than trust that
 * the reader is up to date.  Nothing that a user can store in a text column
 * raises an error here: text with no UTF-8 form is left for the writer to refuse.
 *
 * A value is measured before each step that could multiply the memory it takes: detoasting,
 * printing, and spreading an array over columns.  Where the writer does the multiplying, as with a
 * numeric's digits or the names in an array of composites, that is counted too.  Only jsonb is
 * measured while it is printed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/arrayaccess.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"
#include "utils/varbit.h"

#include "common/base/numeric.h"
#include "server/base/compat.h"
#include "server/base/text.h"
#include "server/base/trial.h"
#include "server/rows/jsonb_text.h"
#include "server/rows/value.h"

/* Text is converted in pieces, so that room for the worst case is never much. */
#define CONVERSION_STEP_BYTES 8192

/* Below this, even a value that is all huge numerics prints as no more than 100 MB. */
#define CAREFUL_OUTPUT_BYTES 8192

StaticAssertDecl(MAXDIM <= KS_MAX_DIMENSIONS, "a batch must hold any array's dimensions");

/* One call of an output function. */
typedef struct Output
{
	const KsFieldReader *reader;
	Datum value;
	MemoryContext context;
	char *text; /* NULL until it has succeeded */
} Output;

/* The digits in the text of a numeric, which is given without its length word. */
static inline int64
numeric_text_bytes(KsBytes packed)
{
	KsNumeric numeric = ks_numeric_unpack(packed);

	return Max(numeric.weight, 0) * KS_NUMERIC_BASE_DIGITS + 1 + numeric.scale;
}

static int64
jsonb_text_bytes(Jsonb *jsonb)
{
	JsonbIterator *iterator = JsonbIteratorInit(&jsonb->root);
	JsonbIteratorToken token;
	JsonbValue item;
	int64 bytes = 0;

	while ((token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		if (token != WJB_KEY && token != WJB_VALUE && token != WJB_ELEM)
			continue;
		if (item.type == jbvNumeric)
			bytes += numeric_text_bytes(ks_bytea_bytes((bytea *) item.val.numeric));
		else if (item.type == jbvString)
			bytes += item.val.string.len;
	}
	return bytes;
}

/* An element takes at least its delimiter, even a null, which is stored as one bit. */
static int64
array_text_bytes(ArrayType *array)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	bool is_varlena = get_typlen(ARR_ELEMTYPE(array)) == -1;
	int64 bytes = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	Datum element;
	bool is_null;

	while (is_varlena && array_iterate(iterator, &element, &is_null))
		bytes += is_null ? 0 : ks_value_least_text_bytes(ARR_ELEMTYPE(array), element);
	array_free_iterator(iterator);
	return bytes;
}

static int64
record_text_bytes(Oid type, HeapTupleHeader header)
{
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc attributes = lookup_rowtype_tupdesc(type, -1);
	int64 bytes = 0;

	for (int i = 0; i < attributes->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(attributes, i);
		bool is_null;
		Datum value;

		if (attribute->attisdropped || attribute->attlen != -1)
			continue;
		value = heap_getattr(&tuple, i + 1, attributes, &is_null);
		bytes += is_null ? 0 : ks_value_least_text_bytes(attribute->atttypid, value);
	}
	ReleaseTupleDesc(attributes);
	return bytes;
}

/*
 * The numeric 1e131071 is stored in six bytes, so 100 kB of jsonb or of an array can print as a
 * gigabyte.  Quotes and escapes are not counted: they make a text only a few times longer.
 *
 * This walks a value, and looks up only the types that it finds there.  A column that travels as
 * text has no nested fields to go by.
 */
int64
ks_value_least_text_bytes(Oid type, Datum value)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	type = getBaseType(type);
	if (type == NUMERICOID)
		return numeric_text_bytes(ks_bytea_bytes(DatumGetByteaPP(value)));
	if (type == JSONBOID)
		return jsonb_text_bytes(DatumGetJsonbP(value));
	if (type == BITOID || type == VARBITOID)
		return VARBITLEN(DatumGetVarBitP(value));
	if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == BYTEAOID)
		return ks_value_detoasted_bytes(value);
	if (type_is_array(type))
		return array_text_bytes(DatumGetArrayTypeP(value));
	return type_is_rowtype(type) ? record_text_bytes(type, DatumGetHeapTupleHeader(value)) : 0;
}

static inline bool
take_room(int64 *room_bytes, int64 bytes)
{
	return (*room_bytes -= bytes) >= 0;
}

/* Returns false, perhaps after appending a part, if some character has no UTF-8 form. */
static bool
convert_to_utf8(KsBuffer *out, Oid conversion, const char *text, size_t length)
{
	while (length > 0)
	{
		int step = (int) Min(length, CONVERSION_STEP_BYTES);
		int room = step * MAX_CONVERSION_GROWTH + 1;
		char *target = ks_buffer_reserve(out, room);

		/* This stops before a character that the step cuts short, as before a bad one. */
		int done = pg_do_encoding_conversion_buf(conversion, GetDatabaseEncoding(), PG_UTF8,
												 (unsigned char *) unconstify(char *, text), step,
												 (unsigned char *) target, room, true);

		if (done == 0)
			return false;
		out->length += strlen(target);
		text += done;
		length -= done;
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

static bool
is_utf8_already(const char *text, size_t length)
{
	int encoding = GetDatabaseEncoding();
	unsigned char bits = 0;

	if (encoding == PG_UTF8)
		return true;
	if (encoding == PG_SQL_ASCII)
		return pg_encoding_verifymbstr(PG_UTF8, text, (int) length) == (int) length;
	for (size_t i = 0; i < length; i++)
		bits |= (unsigned char) text[i];
	return !IS_HIGHBIT_SET(bits);
}

/*
 * Text with no UTF-8 form travels as it is, behind a marker, and the writer makes a bad record of
 * it.
 */
static bool
append_text(const KsFieldReader *reader, KsColumnBuilder *column, const char *text, size_t length,
			int64 *room_bytes)
{
	KsBuffer *out = &column->values;
	size_t start = out->length;

	if (!take_room(room_bytes, (int64) length))
		return false;
	if (is_utf8_already(text, length))
		ks_buffer_append(out, text, length);
	else if (!OidIsValid(reader->conversion) ||
			 !convert_to_utf8(out, reader->conversion, text, length))
	{
		out->length = start;
		ks_buffer_append_char(out, KS_NOT_UTF8);
		ks_buffer_append(out, text, length);
	}
	return ks_column_end_bytes(column);
}

/* Turn the quoted string at "text" into a JSON string, and return what follows it. */
static const char *
rewrite_hstore_string(StringInfo json, StringInfo scratch, const char *text)
{
	resetStringInfo(scratch);
	for (text++; *text != '"'; text++)
	{
		if (*text == '\\')
			text++;
		if (*text == '\0')
			elog(ERROR, "unexpected end of hstore output");
		appendStringInfoCharMacro(scratch, *text);
	}
	escape_json(json, scratch->data);
	return text + 1;
}

/* "a"=>"1", "b"=>NULL becomes {"a":"1","b":null}. */
static char *
hstore_text_to_json(const char *text)
{
	StringInfoData json;
	StringInfoData scratch;

	initStringInfo(&json);
	initStringInfo(&scratch);
	appendStringInfoChar(&json, '{');
	while (*text != '\0')
	{
		if (*text == '"')
		{
			text = rewrite_hstore_string(&json, &scratch, text);
			continue;
		}

		/* Outside quotes, the first character of a token tells which it is. */
		if (*text == '=')
			appendStringInfoChar(&json, ':');
		else if (*text == ',')
			appendStringInfoChar(&json, ',');
		else if (*text == 'N')
			appendStringInfoString(&json, "null");
		text++;
	}
	appendStringInfoChar(&json, '}');
	return json.data;
}

/* Decoding hands us a large value as a pointer to memory, which detoasting would copy. */
static inline struct varlena *
stored_form(Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);
	struct varatt_indirect indirect;

	if (!VARATT_IS_EXTERNAL_INDIRECT(stored))
		return stored;
	VARATT_EXTERNAL_GET_POINTER(indirect, stored);
	return indirect.pointer;
}

static void
call_output(void *argument)
{
	Output *output = argument;
	char *text;

	MemoryContextSwitchTo(output->context);
	text = OutputFunctionCall(output->reader->output, output->value);
	output->text = output->reader->text_source == KS_TEXT_HSTORE ? hstore_text_to_json(text) : text;
}

/* The server has two ways to say that a string would pass 1 GB, and one has no code of its own. */
static bool
says_too_long(const ErrorData *error)
{
	static const char refusal[] = "invalid memory alloc request size";

	return error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   (error->message_id != NULL && strncmp(error->message_id, refusal, strlen(refusal)) == 0);
}

/* Leaves no text if it is known to be longer than "room_bytes", or is more than a string holds. */
static void
call_output_carefully(Output *output, int64 room_bytes)
{
	ErrorData *error;

	output->value = PointerGetDatum(pg_detoast_datum(stored_form(output->value)));
	if (ks_value_least_text_bytes(output->reader->type, output->value) > room_bytes)
		return;
	if ((error = ks_trial(call_output, output)) != NULL && !says_too_long(error))
		ReThrowError(error);
}

/* Output functions leave kilobytes behind, and one array may call for millions of them. */
static bool
append_output(const KsFieldReader *reader, KsColumnBuilder *column, Datum value, int64 *room_bytes)
{
	static MemoryContext output_context;
	Output output = {.reader = reader, .value = value};
	MemoryContext caller;
	bool fits;

	if (output_context == NULL)
		output_context =
			AllocSetContextCreate(TopMemoryContext, "kafka_sink output", ALLOCSET_DEFAULT_SIZES);

	output.context = output_context;
	caller = MemoryContextSwitchTo(output_context);
	if (reader->typlen == -1 && ks_value_detoasted_bytes(value) >= CAREFUL_OUTPUT_BYTES)
		call_output_carefully(&output, *room_bytes);
	else
		call_output(&output);
	fits = output.text != NULL &&
		   append_text(reader, column, output.text, strlen(output.text), room_bytes);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output_context);
	return fits;
}

/*
 * Print a jsonb value, unless its text is longer than "room_bytes".  To measure it first would take
 * longer than to print it, so that is done only once the text has far outgrown the stored form.
 */
static bool
print_jsonb(KsBuffer *out, Jsonb *jsonb, int64 room_bytes)
{
	int64 usual_bytes = 2 * (int64) VARSIZE(jsonb) + CAREFUL_OUTPUT_BYTES;
	size_t start = out->length;

	if (usual_bytes < room_bytes)
	{
		if (ks_jsonb_append_text(out, jsonb, usual_bytes))
			return true;
		out->length = start;
		if (jsonb_text_bytes(jsonb) > room_bytes)
			return false;
	}
	return ks_jsonb_append_text(out, jsonb, room_bytes);
}

/* The text goes straight into the column, and is taken out again if it needs converting. */
static bool
append_jsonb(const KsFieldReader *reader, KsColumnBuilder *column, Datum value, int64 *room_bytes)
{
	struct varlena *stored = stored_form(value);
	struct varlena *plain = pg_detoast_datum(stored);
	KsBuffer *out = &column->values;
	size_t start = out->length;
	bool fits = print_jsonb(out, (Jsonb *) plain, *room_bytes);
	KsBytes text = {out->data + start, out->length - start};
	char *copy;

	if (plain != stored)
		pfree(plain);
	if (!fits)
		return false;
	if (is_utf8_already(text.data, text.length))
		return take_room(room_bytes, (int64) text.length) && ks_column_end_bytes(column);

	copy = ks_bytes_to_string(text);
	out->length = start;
	fits = append_text(reader, column, copy, text.length, room_bytes);
	pfree(copy);
	return fits;
}

/* For a detoasted value whose bytes need no converting. */
static pg_attribute_always_inline bool
append_verbatim(const KsFieldReader *reader, KsColumnBuilder *column, struct varlena *plain,
				int64 *room_bytes)
{
	KsBytes bytes = {VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain)};

	if ((int64) bytes.length > *room_bytes ||
		!take_room(room_bytes, reader->kind == KS_KIND_NUMERIC ? numeric_text_bytes(bytes)
															   : (int64) bytes.length))
		return false;
	ks_buffer_append(&column->values, bytes.data, bytes.length);
	return ks_column_end_bytes(column);
}

/* For the kinds whose stored bytes are what travels, once text is in UTF-8. */
static bool
append_stored(const KsFieldReader *reader, KsColumnBuilder *column, Datum value, int64 *room_bytes)
{
	struct varlena *stored = stored_form(value);
	struct varlena *plain = pg_detoast_datum_packed(stored);
	bool fits = reader->is_verbatim ? append_verbatim(reader, column, plain, room_bytes)
									: append_text(reader, column, VARDATA_ANY(plain),
												  VARSIZE_ANY_EXHDR(plain), room_bytes);

	if (plain != stored)
		pfree(plain);
	return fits;
}

/* A float travels as its bits and then its shortest text, which only the server can print. */
static bool
append_float4(KsColumnBuilder *column, float4 value)
{
	KsBuffer *out = &column->values;
	char *text;

	ks_buffer_append(out, &value, sizeof(value));
	text = ks_buffer_reserve(out, FLOAT_SHORTEST_DECIMAL_LEN);
	out->length += float_to_shortest_decimal_bufn(value, text);
	return ks_column_end_bytes(column);
}

static bool
append_float8(KsColumnBuilder *column, float8 value)
{
	KsBuffer *out = &column->values;
	char *text;

	ks_buffer_append(out, &value, sizeof(value));
	text = ks_buffer_reserve(out, DOUBLE_SHORTEST_DECIMAL_LEN);
	out->length += double_to_shortest_decimal_bufn(value, text);
	return ks_column_end_bytes(column);
}

static bool
append_array(const KsFieldReader *reader, KsColumnBuilder *column, Datum value, int64 *room_bytes)
{
	const KsFieldReader *element = reader + 1;
	ArrayType *array = DatumGetArrayTypeP(PointerGetDatum(stored_form(value)));
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	array_iter iterator;

	if (ARR_ELEMTYPE(array) != element->type || ARR_NDIM(array) > MAXDIM)
		elog(ERROR, "found an array of type %u with %d dimensions where one of type %u belongs",
			 ARR_ELEMTYPE(array), ARR_NDIM(array), element->type);
	if (!take_room(room_bytes, (int64) count * element->element_bytes))
		return false;

	array_iter_setup(&iterator, (AnyArrayType *) array);
	for (int i = 0; i < count; i++)
	{
		bool isnull;
		Datum item = array_iter_next(&iterator, &isnull, i, element->typlen, element->typbyval,
									 element->typalign);

		CHECK_FOR_INTERRUPTS();
		if (!ks_value_append(element, column + 1, item, isnull, room_bytes))
			return false;
	}
	ks_column_end_array(column, count > 0 ? ARR_NDIM(array) : 0, ARR_DIMS(array));
	if ((struct varlena *) array != stored_form(value))
		pfree(array);
	return true;
}

/* A value stored before an attribute was added lacks it, which deforming turns into a null. */
static bool
append_struct(const KsFieldReader *reader, KsColumnBuilder *column, Datum value, int64 *room_bytes)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};

	if ((int) HeapTupleHeaderGetNatts(header) > reader->attributes->natts)
		elog(ERROR, "value of composite type %u has more attributes than the type", reader->type);

	heap_deform_tuple(&tuple, reader->attributes, reader->values, reader->nulls);
	for (uint32 i = 1; i < reader->span; i += reader[i].span)
	{
		int at = reader[i].attnum - 1;

		if (!ks_value_append(&reader[i], &column[i], reader->values[at], reader->nulls[at],
							 room_bytes))
			return false;
	}
	ks_column_end_struct(column);
	if ((Pointer) header != DatumGetPointer(value))
		pfree(header);
	return true;
}

/* Any value of a kind with no fixed size, however it is stored. */
static pg_noinline bool
append_any(const KsFieldReader *reader, KsColumnBuilder *column, Datum value, int64 *room_bytes)
{
	if (reader->typlen == -1)
	{
		if (ks_value_detoasted_bytes(value) > *room_bytes)
			return false;

		/*
		 * Decoding hands us the out-of-line values that a change wrote.  One that is still a
		 * pointer to disk may lead nowhere by now, or to another row's value.
		 */
		if (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)) && HistoricSnapshotActive())
			elog(ERROR, "out-of-line value is missing from a decoded change");
	}

	if (reader->kind == KS_KIND_FLOAT32)
		return append_float4(column, DatumGetFloat4(value));
	if (reader->kind == KS_KIND_FLOAT64)
		return append_float8(column, DatumGetFloat8(value));
	if (reader->kind == KS_KIND_ARRAY)
		return append_array(reader, column, value, room_bytes);
	if (reader->kind == KS_KIND_STRUCT)
		return append_struct(reader, column, value, room_bytes);
	if (reader->text_source == KS_TEXT_STORED)
		return append_stored(reader, column, value, room_bytes);
	if (reader->text_source == KS_TEXT_JSONB)
		return append_jsonb(reader, column, value, room_bytes);
	return append_output(reader, column, value, room_bytes);
}

bool
ks_value_append_variable(const KsFieldReader *reader, KsColumnBuilder *column, Datum value,
						 int64 *room_bytes)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	/* Most values lie in the tuple as they are to travel. */
	if (reader->is_verbatim && !VARATT_IS_EXTERNAL(stored) && !VARATT_IS_COMPRESSED(stored))
		return append_verbatim(reader, column, stored, room_bytes);
	return append_any(reader, column, value, room_bytes);
}
