/*
 * avro_schema.c
 *		Writes a tree as an Avro schema.
 *
 * A key begins with its schema's id, and a registry knows a schema by its text.  So the text for a
 * given tree must never change.  For the same reason, what a node says in Kafka Connect's terms is
 * written as Connect's Avro converters write it, in their order: the registry then takes our
 * schema and theirs for one, and a topic's keys stay the same when we take over from them.
 */
#include "writer/format/avro_schema.h"

#include "common/base/alloc.h"
#include "writer/format/json.h"
#include "writer/format/name.h"

/* In the order of KsAvroScalar. */
#define MAP_SCALARS "[\"null\",\"string\",\"long\",\"double\",\"boolean\"]"

typedef struct AvroType
{
	const char *name;
	const char *logical_name;
} AvroType;

static const AvroType types[KS_KIND_MAX + 1] = {
	[KS_KIND_BOOL] = {"boolean", NULL},
	[KS_KIND_INT16] = {"int", NULL},
	[KS_KIND_INT32] = {"int", NULL},
	[KS_KIND_INT64] = {"long", NULL},
	[KS_KIND_OID] = {"long", NULL},
	[KS_KIND_MONEY] = {"bytes", "decimal"},
	[KS_KIND_UUID] = {"string", "uuid"},
	[KS_KIND_DATE] = {"int", "date"},
	[KS_KIND_TIME] = {"long", "time-micros"},
	[KS_KIND_TIMESTAMP] = {"long", "local-timestamp-micros"},
	[KS_KIND_TIMESTAMPTZ] = {"long", "timestamp-micros"},
	[KS_KIND_FLOAT32] = {"float", NULL},
	[KS_KIND_FLOAT64] = {"double", NULL},
	[KS_KIND_NUMERIC] = {"bytes", "decimal"},
	[KS_KIND_BYTES] = {"bytes", NULL},
	[KS_KIND_TEXT] = {"string", NULL},
	[KS_KIND_JSON] = {"string", NULL},
	[KS_KIND_ARRAY] = {"array", NULL},
	[KS_KIND_STRUCT] = {"record", NULL},
};

typedef struct Writer
{
	const KsTree *tree;
	KsBuffer text;
	bool malformed; /* some text was not UTF-8 */
} Writer;

static void put_nullable(Writer *writer, const KsNode *node, const char *place);

static void
put(Writer *writer, const char *text)
{
	ks_buffer_append_string(&writer->text, text);
}

/* Does nothing if "text" is NULL. */
static void
put_property(Writer *writer, const char *name, const char *text)
{
	writer->malformed |=
		!ks_json_append_property(&writer->text, name, text, writer->tree->json_style);
}

/*
 * Does nothing if the node has no default.  Bytes are a string of the characters with those codes.
 */
static void
put_default(Writer *writer, const char *property, const KsNode *node)
{
	KsBytes bytes;

	if (node->default_value == NULL)
		return;
	ks_append_printf(&writer->text, ",\"%s\":", property);
	if (node->field.kind != KS_KIND_BYTES)
	{
		writer->malformed |= !ks_json_append_default(&writer->text, node, writer->tree->json_style);
		return;
	}
	bytes = ks_column_bytes(node->default_value, 0);
	put(writer, "\"");
	for (size_t i = 0; i < bytes.length; i++)
		ks_append_printf(&writer->text, "\\u%04x", (uint8_t) bytes.data[i]);
	put(writer, "\"");
}

/* The properties of a record that follow its "type". */
static void
put_record(Writer *writer, const KsNode *node, const char *place)
{
	char *name = node->encoding == KS_AS_RECORD || node->connect.name != NULL
					 ? ks_full_name(writer->tree, node)
					 : ks_strdup(place);
	const char *dot = strrchr(name, '.');

	ks_append_printf(&writer->text, ",\"name\":\"%s\",\"namespace\":\"%.*s\"", dot + 1,
					 (int) (dot - name), name);
	put_property(writer, "doc", node->connect.doc);
	put(writer, ",\"fields\":[");
	KS_FOR_MEMBERS(member, node)
	{
		char *member_place = ks_name_by_place(name, member->field.label);
		const char *doc = member->field.doc;

		put(writer, member > node + 1 ? ",{\"name\":\"" : "{\"name\":\"");
		ks_append_identifier(&writer->text, member->field.label, KS_NAME_FIELD);
		put(writer, "\",\"type\":");
		put_nullable(writer, member, member_place);
		put_property(writer, "doc", doc != NULL && doc[0] != '\0' ? doc : NULL);
		put_default(writer, "default", member);
		put(writer,
			!member->required && ks_avro_null_is_first(member) ? ",\"default\":null}" : "}");
		ks_free(member_place);
	}
	put(writer, "]");
	ks_free(name);
}

/* The properties with which Connect gets its own schema back from Avro's. */
static void
put_connect_properties(Writer *writer, const KsNode *node)
{
	const KsConnectType *connect = &node->connect;
	bool is_decimal = node->field.kind == KS_KIND_BYTES && node->decimal.precision > 0;

	if (is_decimal)
		ks_append_printf(&writer->text, ",\"scale\":%d,\"precision\":%d", node->decimal.scale,
						 node->decimal.precision);
	put_property(writer, "connect.doc", connect->doc);
	if (connect->version != 0)
		ks_append_printf(&writer->text, ",\"connect.version\":%d", connect->version);
	if (connect->parameters != NULL)
		ks_append_printf(&writer->text, ",\"connect.parameters\":%s", connect->parameters);
	put_default(writer, "connect.default", node);
	put_property(writer, "connect.name", connect->name);
	put_property(writer, "connect.type", connect->type);
	put_property(writer, "logicalType", is_decimal ? "decimal" : NULL);
}

static AvroType
type_of(const KsNode *node)
{
	if (node->map != KS_NOT_A_MAP)
		return (AvroType){"map", NULL};
	if (node->encoding == KS_AS_ENUM)
		return (AvroType){"enum", NULL};
	if (node->encoding == KS_AS_EPOCH_MILLIS)
		return (AvroType){"long", "timestamp-millis"};
	if (node->field.kind == KS_KIND_NUMERIC && node->decimal.precision == 0)
		return types[KS_KIND_TEXT];
	return types[node->field.kind];
}

/*
 * The name that says all about a node's type, or NULL.  A record may be defined only once, so one
 * whose name an earlier node has is referred to by that.
 */
static const char *
short_form(const KsTree *tree, const KsNode *node, AvroType type)
{
	const char *name = node->connect.name;

	for (const KsNode *other = tree->nodes;
		 node->field.kind == KS_KIND_STRUCT && name != NULL && other < node; other++)
	{
		if (other->field.kind == KS_KIND_STRUCT && ks_option_is(other->connect.name, name))
			return name;
	}
	if (node->field.kind == KS_KIND_STRUCT || node->field.kind == KS_KIND_ARRAY ||
		node->encoding == KS_AS_ENUM || type.logical_name != NULL || name != NULL ||
		node->connect.type != NULL || node->default_value != NULL)
		return NULL;
	return type.name;
}

/* "place" is the name that a composite gets here: see ks_name_by_place(). */
static void
put_type(Writer *writer, const KsNode *node, const char *place)
{
	AvroType type = type_of(node);
	const char *name = short_form(writer->tree, node, type);
	KsKind kind = node->field.kind;

	if (name != NULL)
	{
		ks_append_printf(&writer->text, "\"%s\"", name);
		return;
	}
	ks_append_printf(&writer->text, "{\"type\":\"%s\"", type.name);
	put_property(writer, "logicalType", type.logical_name);
	if (node->map != KS_NOT_A_MAP)
		put(writer,
			node->map == KS_MAP_OF_STRINGS ? ",\"values\":\"string\"" : ",\"values\":" MAP_SCALARS);
	else if (node->encoding == KS_AS_ENUM)
	{
		/* It takes the namespace of the record that has it. */
		put_property(writer, "name", node->field.type_name);
		for (const char *const *symbol = node->symbols; *symbol != NULL; symbol++)
			ks_append_printf(&writer->text, "%s\"%s\"",
							 symbol > node->symbols ? "," : ",\"symbols\":[", *symbol);
		put(writer, "]");
	}
	else if (kind == KS_KIND_STRUCT)
		put_record(writer, node, place);
	else if (kind == KS_KIND_ARRAY)
	{
		put(writer, ",\"items\":");
		put_nullable(writer, node + 1, place);
	}
	else if (kind == KS_KIND_NUMERIC || kind == KS_KIND_MONEY)
		ks_append_printf(&writer->text, ",\"precision\":%d,\"scale\":%d", node->decimal.precision,
						 node->decimal.scale);
	put_connect_properties(writer, node);
	put(writer, "}");
}

static void
put_nullable(Writer *writer, const KsNode *node, const char *place)
{
	if (!node->required)
		put(writer, ks_avro_null_is_first(node) ? "[\"null\"," : "[");
	put_type(writer, node, place);
	if (!node->required)
		put(writer, ks_avro_null_is_first(node) ? "]" : ",\"null\"]");
}

bool
ks_avro_schema(const KsTree *tree, KsWireSchema *schema, KsError *err)
{
	Writer writer = {.tree = tree};

	if (!ks_check_names(tree, KS_NAME_FIELD, err))
		return false;
	ks_buffer_init(&writer.text);
	put_type(&writer, tree->nodes, NULL);
	ks_buffer_append_char(&writer.text, '\0');
	*schema = (KsWireSchema){ks_full_name(tree, tree->nodes), writer.text.data, "AVRO"};
	return !writer.malformed ||
		   ks_fail(err, KS_ERROR_INVALID, "malformed table schema: a comment is not in UTF-8");
}
