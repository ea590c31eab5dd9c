/*
 * avro_to_json.c
 *		Has avro-c decode a message, and prints its values by their logical types.
 *
 * avro-c believes every length and count that it reads, so a few bytes can make it allocate or
 * loop without end.  So measure() first checks the message against the schema and the budget.
 * avro-c never sees the schema's text, but a schema that is built from the types that measure()
 * uses, so that the two cannot read the message differently.
 */
#include "writer/readback/avro_to_json.h"

#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/unicode.h"
#include "common/base/varint.h"
#include "writer/readback/json_output.h"
#include "writer/registry/avro_parser.h"

#define MAX_HEIGHT 100

/* No less than avro-c sets aside for a value of any one type, apart from those in it. */
#define VALUE_BYTES 64
#define MAX_FOOTPRINT_BYTES ((uint64_t) 16 << 20)

/* A type as avro-c has it. */
typedef struct Built
{
	avro_schema_t schema;
	uint64_t footprint_bytes; /* of a value with empty arrays */
	int height;				  /* the levels of types within it */
} Built;

struct KsAvroDecoder
{
	KsAvroSchema *schema;
	Built *built; /* by the types' indexes */
	avro_value_iface_t *class;
};

/* The state of measure(). */
typedef struct Measure
{
	const KsAvroDecoder *decoder;
	KsJsonOutput *json;
	KsBytes in; /* the rest of the message */
} Measure;

static bool measure(Measure *state, const KsAvroType *type);
static bool print_value(KsJsonOutput *json, const KsAvroType *type, avro_value_t *value);

/* avro-c wants each field to have a name of its own, which we never read. */
static bool
add_field(avro_schema_t record, avro_schema_t type)
{
	char name[sizeof("f18446744073709551615")];

	snprintf(name, sizeof(name), "f%zu", avro_schema_record_size(record));
	return avro_schema_record_field_append(record, name, type) == 0;
}

/*
 * avro-c's schema for a type whose members have been built, but with no fields or branches yet.
 * It need only agree on the wire, where there are no names and an enum is an int.
 */
static avro_schema_t
make_schema(const KsAvroDecoder *decoder, const KsAvroType *type)
{
	static avro_schema_t (*const plain[])(void) = {
		[AVRO_STRING] = avro_schema_string,	  [AVRO_BYTES] = avro_schema_bytes,
		[AVRO_INT32] = avro_schema_int,		  [AVRO_INT64] = avro_schema_long,
		[AVRO_FLOAT] = avro_schema_float,	  [AVRO_DOUBLE] = avro_schema_double,
		[AVRO_BOOLEAN] = avro_schema_boolean, [AVRO_NULL] = avro_schema_null,
		[AVRO_ENUM] = avro_schema_int,		  [AVRO_UNION] = avro_schema_union,
	};
	avro_schema_t pair;
	avro_schema_t pairs = NULL;

	if (type->kind == AVRO_RECORD)
		return avro_schema_record("record", NULL);
	if (type->kind == AVRO_FIXED)
		return avro_schema_fixed("fixed", type->size);
	if (type->kind == AVRO_ARRAY)
		return avro_schema_array(decoder->built[type->members->type->index].schema);
	if (type->kind != AVRO_MAP)
		return plain[type->kind]();

	/* A map is read as an array of pairs, which keeps keys that repeat or hold a zero byte. */
	if ((pair = avro_schema_record("pair", NULL)) == NULL)
		return NULL;
	if (add_field(pair, avro_schema_string()) &&
		add_field(pair, decoder->built[type->members->type->index].schema))
		pairs = avro_schema_array(pair);
	avro_schema_decref(pair);
	return pairs;
}

/*
 * Build a type and those within it, each only once.  NULL if a value would take too much memory, or
 * if the type is nested too deeply, as a recursive one always is.
 */
static const Built *
build(KsAvroDecoder *decoder, const KsAvroType *type, int depth)
{
	Built *built = &decoder->built[type->index];

	if (built->schema != NULL || depth > MAX_HEIGHT)
		return depth + built->height <= MAX_HEIGHT ? built : NULL;
	built->footprint_bytes = VALUE_BYTES + (type->kind == AVRO_FIXED ? type->size : 0);
	for (size_t i = 0; i < type->nmembers && type->kind != AVRO_ENUM; i++)
	{
		const Built *member = build(decoder, type->members[i].type, depth + 1);

		if (member == NULL)
			return NULL;
		built->footprint_bytes += member->footprint_bytes;
		built->height = member->height >= built->height ? member->height + 1 : built->height;
	}
	if (built->footprint_bytes > MAX_FOOTPRINT_BYTES ||
		(built->schema = make_schema(decoder, type)) == NULL)
		return NULL;
	if (type->kind != AVRO_RECORD && type->kind != AVRO_UNION)
		return built;
	for (size_t i = 0; i < type->nmembers; i++)
	{
		avro_schema_t member = decoder->built[type->members[i].type->index].schema;

		if (type->kind == AVRO_RECORD ? !add_field(built->schema, member)
									  : avro_schema_union_append(built->schema, member) != 0)
			return NULL;
	}
	return built;
}

KsAvroDecoder *
ks_avro_decoder_open(const char *schema_text)
{
	KsAvroSchema *schema = ks_avro_parse(schema_text);
	KsAvroDecoder *decoder;
	const Built *root;

	if (schema == NULL)
		return NULL;
	decoder = ks_alloc(sizeof(KsAvroDecoder));
	decoder->schema = schema;
	decoder->built = ks_alloc(schema->ntypes * sizeof(Built));
	root = build(decoder, schema->root, 0);
	if (root != NULL && (decoder->class = avro_generic_class_from_schema(root->schema)) != NULL)
		return decoder;
	ks_avro_decoder_close(decoder);
	return NULL;
}

void
ks_avro_decoder_close(KsAvroDecoder *decoder)
{
	if (decoder == NULL)
		return;
	if (decoder->class != NULL)
		avro_value_iface_decref(decoder->class);
	for (size_t i = 0; i < decoder->schema->ntypes; i++)
	{
		if (decoder->built[i].schema != NULL)
			avro_schema_decref(decoder->built[i].schema);
	}
	ks_free(decoder->built);
	ks_avro_schema_free(decoder->schema);
	ks_free(decoder);
}

/* Read an integer.  False unless it is there, and within these bounds. */
static bool
take_long(Measure *state, int64_t least, int64_t most, int64_t *value)
{
	uint64_t varint;
	bool taken = ks_take_varint(&state->in, &varint);

	*value = ks_unzigzag(varint);
	return taken && *value >= least && *value <= most;
}

static bool
skip(Measure *state, int64_t bytes)
{
	KsBytes skipped;

	return ks_take_bytes(&state->in, bytes, &skipped);
}

/* Skip a string or bytes, which begin with their length. */
static bool
skip_counted(Measure *state)
{
	int64_t length;

	return take_long(state, 0, INT64_MAX, &length) && skip(state, length);
}

/*
 * measure() for an array or a map.  Its items come in blocks, each of which begins with its count.
 * A negative count is followed by the block's size, and a count of 0 ends the value.
 */
static bool
measure_blocks(Measure *state, const KsAvroType *type)
{
	int64_t count;
	int64_t block_bytes;

	while (take_long(state, -INT64_MAX, INT64_MAX, &count))
	{
		if (count == 0)
			return true;
		if (count < 0 && !take_long(state, 0, INT64_MAX, &block_bytes))
			return false;
		for (count = count < 0 ? -count : count; count > 0; count--)
		{
			if (!ks_json_output_spend(state->json,
									  state->decoder->built[type->index].footprint_bytes) ||
				(type->kind == AVRO_MAP && !skip_counted(state)) ||
				!measure(state, type->members->type))
				return false;
		}
	}
	return false;
}

/* Skip a value, if it is well formed and the budget has room for avro-c's copy of it. */
static bool
measure(Measure *state, const KsAvroType *type)
{
	int64_t number;

	switch (type->kind)
	{
		case AVRO_STRING:
		case AVRO_BYTES:
			return skip_counted(state);
		case AVRO_INT32:
			return take_long(state, INT32_MIN, INT32_MAX, &number);
		case AVRO_INT64:
			return take_long(state, INT64_MIN, INT64_MAX, &number);
		case AVRO_FLOAT:
			return skip(state, sizeof(float));
		case AVRO_DOUBLE:
			return skip(state, sizeof(double));
		case AVRO_BOOLEAN:
			return state->in.length > 0 && (state->in.data[0] & ~1) == 0 && skip(state, 1);
		case AVRO_FIXED:
			return skip(state, type->size);
		case AVRO_ARRAY:
		case AVRO_MAP:
			return measure_blocks(state, type);
		case AVRO_ENUM:
		case AVRO_UNION:
			return take_long(state, 0, (int64_t) type->nmembers - 1, &number) &&
				   (type->kind == AVRO_ENUM || measure(state, type->members[number].type));
		default:
			break;
	}
	for (size_t i = 0; i < type->nmembers; i++)
	{
		if (!measure(state, type->members[i].type))
			return false;
	}
	return true;
}

/* False if the string is not UTF-8. */
static bool
print_string(KsBuffer *out, avro_value_t *value)
{
	KsBytes text;

	/* The size counts a terminator. */
	return avro_value_get_string(value, &text.data, &text.length) == 0 &&
		   ks_append_json_string(out, (KsBytes){text.data, text.length - 1});
}

/* Print an int or a long as the date or time that its logical type makes it, if any. */
static void
print_number(KsBuffer *out, const KsAvroType *type, int64_t number)
{
	bool is_local = strncmp(type->logical, "local-", strlen("local-")) == 0;
	const char *logical = type->logical + (is_local ? strlen("local-") : 0);
	int64_t unit_us = strstr(logical, "millis") != NULL ? 1000 : 1;

	if (type->kind == AVRO_INT32 && strcmp(logical, "date") == 0)
		ks_json_output_date(out, (int32_t) number);
	else if (strcmp(logical, "time-millis") == 0 || strcmp(logical, "time-micros") == 0)
		ks_json_output_time(out, number, unit_us);
	else if (strcmp(logical, "timestamp-millis") == 0 || strcmp(logical, "timestamp-micros") == 0)
		ks_json_output_timestamp(out, number, unit_us, !is_local);
	else
		ks_json_output_integer(out, number);
}

/* Print a record, an array or a map. */
static bool
print_children(KsJsonOutput *json, const KsAvroType *type, avro_value_t *value)
{
	size_t count;

	if (avro_value_get_size(value, &count) != 0)
		return false;
	ks_buffer_append_char(json->out, type->kind == AVRO_ARRAY ? '[' : '{');
	for (size_t i = 0; i < count; i++)
	{
		const KsAvroMember *member = &type->members[type->kind == AVRO_RECORD ? i : 0];
		avro_value_t child;

		ks_json_output_next(json->out, member->name);
		if (!ks_json_output_spend(json, 0) || avro_value_get_by_index(value, i, &child, NULL) != 0)
			return false;
		if (type->kind == AVRO_MAP)
		{
			avro_value_t pair = child;
			avro_value_t key;

			if (avro_value_get_by_index(&pair, 0, &key, NULL) != 0 ||
				avro_value_get_by_index(&pair, 1, &child, NULL) != 0 ||
				!print_string(json->out, &key))
				return false;
			ks_buffer_append_char(json->out, ':');
		}
		if (!print_value(json, member->type, &child))
			return false;
	}
	ks_buffer_append_char(json->out, type->kind == AVRO_ARRAY ? ']' : '}');
	return true;
}

/* Print a value that avro-c has read.  A union is printed as its branch alone. */
static bool
print_value(KsJsonOutput *json, const KsAvroType *type, avro_value_t *value)
{
	KsBuffer *out = json->out;
	avro_value_t branch;
	const void *data;
	size_t length;
	int32_t narrow = 0;
	int64_t wide = 0;
	float single = 0;
	double real = 0;

	switch (type->kind)
	{
		case AVRO_STRING:
			return print_string(out, value);
		case AVRO_RECORD:
		case AVRO_ARRAY:
		case AVRO_MAP:
			return print_children(json, type, value);
		case AVRO_UNION:
			return avro_value_get_discriminant(value, &narrow) == 0 &&
				   avro_value_get_current_branch(value, &branch) == 0 &&
				   print_value(json, type->members[narrow].type, &branch);
		case AVRO_BYTES:
		case AVRO_FIXED:
			if ((type->kind == AVRO_FIXED ? avro_value_get_fixed(value, &data, &length)
										  : avro_value_get_bytes(value, &data, &length)) != 0)
				return false;
			if (strcmp(type->logical, "decimal") == 0)
				ks_json_output_decimal(out, (KsBytes){data, length}, type->scale);
			else
				ks_json_output_base64(out, (KsBytes){data, length});
			return true;
		default:
			break;
	}

	if (type->kind == AVRO_BOOLEAN && avro_value_get_boolean(value, &narrow) == 0)
		ks_buffer_append_string(out, narrow ? "true" : "false");
	else if (type->kind == AVRO_FLOAT && avro_value_get_float(value, &single) == 0)
		ks_json_output_float(out, single, true);
	else if (type->kind == AVRO_DOUBLE && avro_value_get_double(value, &real) == 0)
		ks_json_output_float(out, real, false);
	else if (type->kind == AVRO_INT64 && avro_value_get_long(value, &wide) == 0)
		print_number(out, type, wide);
	else if (type->kind == AVRO_INT32 && avro_value_get_int(value, &narrow) == 0)
		print_number(out, type, narrow);
	else if (type->kind == AVRO_ENUM && avro_value_get_int(value, &narrow) == 0)
	{
		/* measure() has checked it. */
		KS_ASSERT(narrow >= 0 && (size_t) narrow < type->nmembers);
		ks_json_output_quoted(out, type->members[narrow].name);
	}
	else
		ks_buffer_append_string(out, "null");
	return true;
}

bool
ks_avro_to_json(const KsAvroDecoder *decoder, KsBytes payload, KsBuffer *out)
{
	KsJsonOutput json = ks_json_output_begin(payload, out);
	Measure state = {decoder, &json, payload};
	avro_reader_t reader;
	avro_value_t value;
	bool printed;

	if (!measure(&state, decoder->schema->root) || state.in.length > 0 ||
		avro_generic_value_new(decoder->class, &value) != 0)
		return false;
	reader = avro_reader_memory(payload.data, (int64_t) payload.length);
	printed = reader != NULL && avro_value_read(reader, &value) == 0 &&
			  print_value(&json, decoder->schema->root, &value);
	if (reader != NULL)
		avro_reader_free(reader);
	avro_value_decref(&value);
	return printed;
}
