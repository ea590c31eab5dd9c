/*
 * registry_replies.c
 *		Fuzzes the parser of a registry's replies, and the comparison of the schemas in them.
 *
 * An input is a byte for the expected content, two for the HTTP status, and the body.  The body is
 * also taken as two schemas with a zero byte between them, since few mutations leave JSON within
 * JSON whole.
 */
#include "fuzz.h"

#include "common/base/alloc.h"
#include "common/base/unicode.h"
#include "schema_seeds.h"
#include "writer/registry/schema_diff.h"

#define HEADER_BYTES 3

static void
compare(KsSchemaType old_type, char *old_text, const char *type, const char *text)
{
	KsRegistryReply old = {.schema_type = old_type, .schema = old_text, .version = INT32_MAX};
	KsBuffer out;

	ks_buffer_init(&out);
	ks_schema_diff(&old, &(KsWireSchema){.type = type, .text = text}, &out);
	FUZZ_REQUIRE(out.length < (size_t) 2 * KS_ERROR_TEXT_BYTES);
	for (size_t i = 0; i < out.length; i++)
		FUZZ_REQUIRE(out.data[i] >= ' ' && out.data[i] < 0x7F);
	ks_buffer_free(&out);
}

static void
parse(KsReplyContent content, int status, KsBytes body)
{
	KsRegistryReply reply = ks_registry_reply_parse(content, status, body);
	bool has_schema = content == KS_REPLY_SCHEMA || content == KS_REPLY_VERSION;

	FUZZ_REQUIRE((reply.answer == KS_ANSWER_MALFORMED) == (reply.flaw != NULL));
	if (reply.answer == KS_ANSWER_OK)
		FUZZ_REQUIRE(status / 100 == 2 && reply.id <= INT32_MAX &&
					 has_schema == (reply.schema != NULL));
	if (reply.message != NULL)
		FUZZ_REQUIRE(strchr(reply.message, '\n') == NULL &&
					 ks_is_utf8((KsBytes){reply.message, strlen(reply.message)}));
	if (reply.schema != NULL)
	{
		compare(reply.schema_type, reply.schema, "AVRO", AVRO_SEED);
		compare(reply.schema_type, reply.schema, "PROTOBUF", PROTOBUF_SEED);
	}
	ks_registry_reply_free(&reply);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	KsBytes body;
	char *texts;

	if (size < HEADER_BYTES)
		return 0;
	body = fuzz_copy((KsBytes){(const char *) data + HEADER_BYTES, size - HEADER_BYTES});
	parse(data[0] % KS_REPLY_CONTENTS, (data[1] | data[2] << 8) % 1000, body);

	texts = memcpy(ks_alloc(body.length + 2), body.data, body.length);
	compare(KS_SCHEMA_TYPE_AVRO, texts, "AVRO", texts + strlen(texts) + 1);
	compare(KS_SCHEMA_TYPE_PROTOBUF, texts, "PROTOBUF", texts + strlen(texts) + 1);
	ks_free(texts);
	free((void *) body.data);
	return 0;
}

static void
add_seed(KsReplyContent content, int status, const char *body, const char *second_schema)
{
	KsBuffer input;

	ks_buffer_init(&input);
	ks_buffer_append(&input, (uint8_t[]){content, status & 0xFF, status >> 8}, HEADER_BYTES);
	ks_buffer_append(&input, body, strlen(body) + (second_schema[0] != '\0'));
	ks_buffer_append_string(&input, second_schema);
	fuzz_add_seed(ks_buffer_bytes(&input));
	ks_buffer_free(&input);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	add_seed(KS_REPLY_LIST, 200, "[\"AVRO\"]", "");
	add_seed(KS_REPLY_ID, 200, "{\"id\":21}", "");
	add_seed(KS_REPLY_ID, 409, "{\"error_code\":409,\"message\":\"caf\\u00e9\\n\"}", "");
	add_seed(KS_REPLY_VERDICT, 200, "{\"is_compatible\":false,\"messages\":[\"a\\n\",\"b\"]}", "");
	add_seed(KS_REPLY_VERSION, 200, "{\"version\":2,\"schema\":\"[\\\"null\\\",\\\"int\\\"]\"}",
			 "");
	add_seed(KS_REPLY_SCHEMA, 200,
			 "{\"schemaType\":\"PROTOBUF\",\"schema\":\"package p; message M { string i = 1; }\"}",
			 "");
	add_seed(KS_REPLY_ID, 200, AVRO_SEED, AVRO_SEED);
	add_seed(KS_REPLY_ID, 200, PROTOBUF_SEED, PROTOBUF_SEED);
	return 0;
}
