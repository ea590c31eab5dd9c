/*
 * json_schema.c
 *		The schema that Connect's JsonConverter puts before each payload, byte for byte.
 */
#include "writer/envelope/debezium/wire.h"

static const char *const type_names[] = {
	[KS_CONNECT_BOOLEAN] = "boolean", [KS_CONNECT_INT16] = "int16",
	[KS_CONNECT_INT32] = "int32",	  [KS_CONNECT_INT64] = "int64",
	[KS_CONNECT_FLOAT] = "float",	  [KS_CONNECT_DOUBLE] = "double",
	[KS_CONNECT_STRING] = "string",	  [KS_CONNECT_BYTES] = "bytes",
	[KS_CONNECT_ARRAY] = "array",	  [KS_CONNECT_MAP] = "map",
	[KS_CONNECT_STRUCT] = "struct",
};

#define REQUIRED_STRING "{\"type\":\"string\",\"optional\":false}"

static void put_schema(KsBuffer *out, const KsConnectNode *node, bool is_field);

static void
put_nested(KsBuffer *out, const KsConnectNode *node)
{
	if (node->type == KS_CONNECT_MAP)
		ks_buffer_append_string(out, ",\"keys\":" REQUIRED_STRING ",\"values\":" REQUIRED_STRING);
	else if (node->type == KS_CONNECT_ARRAY)
	{
		ks_buffer_append_string(out, ",\"items\":");
		put_schema(out, node + 1, false);
	}
	else if (node->type == KS_CONNECT_STRUCT)
	{
		ks_buffer_append_string(out, ",\"fields\":[");
		KS_CONNECT_FOR_MEMBERS(member, node)
		{
			ks_buffer_append_string(out, member > node + 1 ? "," : "");
			put_schema(out, member, true);
		}
		ks_buffer_append_char(out, ']');
	}
}

static void
put_schema(KsBuffer *out, const KsConnectNode *node, bool is_field)
{
	ks_buffer_append_string(out, "{\"type\":\"");
	ks_buffer_append_string(out, type_names[node->type]);
	ks_buffer_append_char(out, '"');
	put_nested(out, node);
	ks_put_raw_property(out, "optional", node->optional ? "true" : "false");
	ks_put_string_property(out, "name", node->name);
	ks_put_count_property(out, "version", node->version);
	ks_put_string_property(out, "doc", node->doc);
	ks_put_raw_property(out, "parameters", node->parameters);
	ks_put_raw_property(out, "default", node->default_json);
	ks_put_string_property(out, "field", is_field ? node->label : NULL);
	ks_buffer_append_char(out, '}');
}

void
ks_connect_json_schema(const KsConnectTree *tree, KsBuffer *out)
{
	put_schema(out, ks_connect_node(tree, 0), false);
}

void
ks_put_raw_property(KsBuffer *out, const char *name, const char *json)
{
	if (json == NULL)
		return;
	ks_buffer_append_string(out, ",\"");
	ks_buffer_append_string(out, name);
	ks_buffer_append_string(out, "\":");
	ks_buffer_append_string(out, json);
}

void
ks_put_string_property(KsBuffer *out, const char *name, const char *text)
{
	if (text == NULL)
		return;
	ks_put_raw_property(out, name, "");
	ks_wire_string(&(KsWire){.out = out, .dialect = KS_DIALECT_JSON}, ks_string_bytes(text));
}

void
ks_put_count_property(KsBuffer *out, const char *name, int count)
{
	if (count == 0)
		return;
	ks_put_raw_property(out, name, "");
	ks_wire_integer(&(KsWire){.out = out, .dialect = KS_DIALECT_JSON}, count);
}
