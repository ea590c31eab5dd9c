/*
 * peek.c
 *		Fuzzes the decoders of Avro and Protobuf, with schemas and messages from anyone.
 *
 * An input is a schema, a zero byte, and what follows a message's id.  Whatever is shown must be
 * JSON that the server can take as text.
 */
#include "fuzz.h"

#include <jansson.h>

#include "common/base/alloc.h"
#include "common/base/unicode.h"
#include "schema_seeds.h"
#include "writer/readback/avro_to_json.h"
#include "writer/readback/protobuf_to_json.h"

#define SEED(schema, message) \
	fuzz_add_seed((KsBytes){schema "\0" message, sizeof(schema "\0" message) - 1})

/* jansson is slow, and has no room for some numbers, nor for a zero in a name. */
#define MAX_PARSED_BYTES 65536

static void
check_shown(const KsBuffer *out)
{
	json_error_t error;
	json_t *json;

	FUZZ_REQUIRE(ks_is_utf8(ks_buffer_bytes(out)) && memchr(out->data, '\0', out->length) == NULL);
	if (out->length > MAX_PARSED_BYTES)
		return;
	json = json_loadb(out->data, out->length,
					  JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
	FUZZ_REQUIRE(json != NULL || json_error_code(&error) == json_error_numeric_overflow ||
				 json_error_code(&error) == json_error_null_byte_in_key);
	json_decref(json);
}

static void
show(const char *schema, KsBytes payload)
{
	static KsNode nodes[] = {
		{.field = {.kind = KS_KIND_STRUCT, .span = 4, .type_name = "M"}},
		{.field = {.kind = KS_KIND_DATE, .span = 1, .number = 1}},
		{.field = {.kind = KS_KIND_ARRAY, .span = 2, .number = 6}},
		{.field = {.kind = KS_KIND_TIME, .span = 1}},
	};
	const KsTree *tree = &(KsTree){.namespace_name = "p", .nodes = nodes};
	KsAvroDecoder *avro = ks_avro_decoder_open(schema);
	KsProtoFile *protobuf = ks_proto_parse(schema);
	KsBuffer out;

	ks_buffer_init(&out);
	if (avro != NULL && ks_avro_to_json(avro, payload, &out))
		check_shown(&out);
	out.length = 0;
	if (protobuf != NULL && ks_protobuf_to_json(protobuf, &tree, 1, payload, &out))
		check_shown(&out);
	ks_buffer_free(&out);
	ks_avro_decoder_close(avro);
	ks_proto_file_free(protobuf);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *schema = memcpy(ks_alloc(size + 1), data, size);
	size_t used = strlen(schema) + (strlen(schema) < size);
	KsBytes payload = fuzz_copy((KsBytes){(const char *) data + used, size - used});

	show(schema, payload);
	free((void *) payload.data);
	ks_free(schema);
	return 0;
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	SEED(AVRO_SEED, AVRO_SEED_MESSAGE);
	SEED(PROTOBUF_SEED, PROTOBUF_SEED_MESSAGE);
	SEED("{\"type\":\"array\",\"items\":[\"null\",\"float\",\"double\",\"boolean\",\"bytes\"]}",
		 "\4\0\6\1\0");
	SEED("{\"type\":\"array\",\"items\":{\"type\":\"record\",\"name\":\"r\",\"fields\":[]}}",
		 "\4\0");
	SEED(
		"{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"n\",\"type\":[\"null\",\"r\"]}]}",
		"\2\0");
	SEED("{\"type\":\"fixed\",\"name\":\"f\",\"size\":1,\"logicalType\":\"decimal\",\"scale\":3}",
		 "\x80");
	SEED("{\"type\":\"long\",\"logicalType\":\"time-micros\"}", "\2");
	SEED("message A { message B { repeated uint64 a = 1; bool b = 2; } }", "\4\0\0\x08\1\x10\1");
	return 0;
}
