/*
 * value.c
 *		Copies datums into columns, doing as little as the writer cannot do for itself.
 *
 * A datum is read only as the type that its reader was made for.  Where a value
 * says what it is, as arrays and composites do, we check rather than trust that
 * the reader is up to date.  Nothing that a user can store in a text column
 * raises an error here: text with no UTF-8 form is left for the writer to refuse.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/arrayaccess.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/uuid.h"

#include "server/compat.h"
#include "server/decode/value.h"

/* Text is converted in pieces, so that room for the worst case is never much. */
#define CONVERSION_STEP_BYTES 8192

StaticAssertDecl(MAXDIM <= KS_MAX_DIMENSIONS, "a batch must hold any array's dimensions");

#define APPEND_FIXED(column, type, value) \
	ks_column_append_fixed(column, &(type){value}, sizeof(type))

static void
report_too_large(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("value is too large for a sink"),
			 errdetail("A value must take less than 4 GB once it is converted.")));
}

static inline void
end_bytes(KsColumnBuilder *column)
{
	if (unlikely(!ks_column_end_bytes(column)))
		report_too_large();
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
is_ascii(const char *text, size_t length)
{
	unsigned char bits = 0;

	for (size_t i = 0; i < length; i++)
		bits |= (unsigned char) text[i];
	return !IS_HIGHBIT_SET(bits);
}

static bool
is_utf8_already(const char *text, size_t length)
{
	int encoding = GetDatabaseEncoding();

	if (encoding == PG_SQL_ASCII)
		return pg_encoding_verifymbstr(PG_UTF8, text, (int) length) == (int) length;
	return encoding == PG_UTF8 || is_ascii(text, length);
}

static void
append_text(const KsFieldReader *reader, KsColumnBuilder *column, const char *text, size_t length)
{
	KsBuffer *out = &column->values;
	size_t start = out->length;

	if (is_utf8_already(text, length))
		ks_buffer_append(out, text, length);
	else if (!OidIsValid(reader->conversion) ||
			 !convert_to_utf8(out, reader->conversion, text, length))
	{
		out->length = start;
		ks_buffer_append_char(out, KS_NOT_UTF8);
		ks_buffer_append(out, text, length);
	}
	end_bytes(column);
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

/* Output functions leave kilobytes behind, and one array may call for millions of them. */
static void
append_output(const KsFieldReader *reader, KsColumnBuilder *column, Datum value)
{
	static MemoryContext output_context;
	MemoryContext caller;
	char *text;

	if (output_context == NULL)
		output_context =
			AllocSetContextCreate(TopMemoryContext, "kafka_sink output", ALLOCSET_DEFAULT_SIZES);

	caller = MemoryContextSwitchTo(output_context);
	text = OutputFunctionCall(reader->output, value);
	if (reader->text_source == KS_TEXT_HSTORE)
		text = hstore_text_to_json(text);
	append_text(reader, column, text, strlen(text));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output_context);
}

/* For the kinds whose stored bytes are what travels. */
static void
append_stored(const KsFieldReader *reader, KsColumnBuilder *column, Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);
	struct varlena *plain = stored;

	if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored))
		plain = pg_detoast_datum_packed(stored);

	if (reader->kind == KS_KIND_TEXT || reader->kind == KS_KIND_JSON)
		append_text(reader, column, VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));
	else
	{
		ks_buffer_append(&column->values, VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));
		end_bytes(column);
	}
	if (plain != stored)
		pfree(plain);
}

static void
append_float4(KsColumnBuilder *column, float4 value)
{
	KsBuffer *out = &column->values;
	char *text;

	ks_buffer_append(out, &value, sizeof(value));
	text = ks_buffer_reserve(out, FLOAT_SHORTEST_DECIMAL_LEN);
	out->length += float_to_shortest_decimal_bufn(value, text);
	end_bytes(column);
}

static void
append_float8(KsColumnBuilder *column, float8 value)
{
	KsBuffer *out = &column->values;
	char *text;

	ks_buffer_append(out, &value, sizeof(value));
	text = ks_buffer_reserve(out, DOUBLE_SHORTEST_DECIMAL_LEN);
	out->length += double_to_shortest_decimal_bufn(value, text);
	end_bytes(column);
}

static void
append_array(const KsFieldReader *reader, KsColumnBuilder *column, Datum value)
{
	const KsFieldReader *element = reader + 1;
	ArrayType *array = DatumGetArrayTypeP(value);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	array_iter iterator;

	if (ARR_ELEMTYPE(array) != element->type || ARR_NDIM(array) > MAXDIM)
		elog(ERROR, "found an array of type %u with %d dimensions where one of type %u belongs",
			 ARR_ELEMTYPE(array), ARR_NDIM(array), element->type);
	if ((uint64) column[1].nrows + count > PG_UINT32_MAX)
		report_too_large();

	array_iter_setup(&iterator, (AnyArrayType *) array);
	for (int i = 0; i < count; i++)
	{
		bool isnull;
		Datum item = array_iter_next(&iterator, &isnull, i, element->typlen, element->typbyval,
									 element->typalign);

		CHECK_FOR_INTERRUPTS();
		ks_value_append(element, column + 1, item, isnull);
	}
	ks_column_end_array(column, count > 0 ? ARR_NDIM(array) : 0, ARR_DIMS(array));
	if ((Pointer) array != DatumGetPointer(value))
		pfree(array);
}

/* A value stored before an attribute was added lacks it, which deforming turns into a null. */
static void
append_struct(const KsFieldReader *reader, KsColumnBuilder *column, Datum value)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};

	if ((int) HeapTupleHeaderGetNatts(header) > reader->attributes->natts)
		elog(ERROR, "value of composite type %u has more attributes than the type", reader->type);

	heap_deform_tuple(&tuple, reader->attributes, reader->values, reader->nulls);
	for (uint32 i = 1; i < reader->span; i += reader[i].span)
	{
		int at = reader[i].attnum - 1;

		ks_value_append(&reader[i], &column[i], reader->values[at], reader->nulls[at]);
	}
	ks_column_end_struct(column);
	if ((Pointer) header != DatumGetPointer(value))
		pfree(header);
}

/*
 * Decoding hands us the out-of-line values that a change wrote.  One that is still a pointer to
 * disk may lead nowhere by now, or to another row's value.
 */
static inline void
check_reachable(const KsFieldReader *reader, Datum value)
{
	if (reader->typlen == -1 && unlikely(VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value))) &&
		HistoricSnapshotActive())
		elog(ERROR, "out-of-line value is missing from a decoded change");
}

void
ks_value_append(const KsFieldReader *reader, KsColumnBuilder *column, Datum value, bool isnull)
{
	if (isnull)
	{
		ks_column_append_null(column);
		return;
	}
	check_reachable(reader, value);

	switch (reader->kind)
	{
		case KS_KIND_BOOL:
			APPEND_FIXED(column, uint8, DatumGetBool(value));
			break;
		case KS_KIND_INT16:
			APPEND_FIXED(column, int16, DatumGetInt16(value));
			break;
		case KS_KIND_INT32:
		case KS_KIND_OID:
		case KS_KIND_DATE:
			APPEND_FIXED(column, int32, DatumGetInt32(value));
			break;
		case KS_KIND_INT64:
		case KS_KIND_MONEY:
		case KS_KIND_TIME:
		case KS_KIND_TIMESTAMP:
		case KS_KIND_TIMESTAMPTZ:
			APPEND_FIXED(column, int64, DatumGetInt64(value));
			break;
		case KS_KIND_UUID:
			ks_column_append_fixed(column, DatumGetUUIDP(value)->data, UUID_LEN);
			break;
		case KS_KIND_FLOAT32:
			append_float4(column, DatumGetFloat4(value));
			break;
		case KS_KIND_FLOAT64:
			append_float8(column, DatumGetFloat8(value));
			break;
		case KS_KIND_NUMERIC:
		case KS_KIND_BYTES:
		case KS_KIND_TEXT:
		case KS_KIND_JSON:
			if (reader->text_source == KS_TEXT_STORED)
				append_stored(reader, column, value);
			else
				append_output(reader, column, value);
			break;
		case KS_KIND_ARRAY:
			append_array(reader, column, value);
			break;
		case KS_KIND_STRUCT:
			append_struct(reader, column, value);
			break;
	}
}
