/*
 * message_to_json.c
 *		Fetches the schemas that messages name, and hands each message to its decoder.
 *
 * In a registry's framing, a message begins with a zero byte and its schema's id in four more.
 * Any bytes that begin with a zero look like that, and each such message may seem to name another
 * schema.  So only so many schemas are fetched, each of them once.  The process ends after its
 * request, so nothing is freed.
 */
#include "writer/readback/message_to_json.h"

#include <endian.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/options/parse.h"
#include "writer/readback/avro_to_json.h"
#include "writer/readback/protobuf_to_json.h"
#include "writer/registry/client.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"

#define FRAME_BYTES 5
#define MAX_SCHEMAS 200
#define MAX_SCHEMA_TEXT_BYTES ((size_t) 16 << 20)

/* For the messages of one schema.  Both are NULL if it does not exist, or if we cannot use it. */
typedef struct Decoder
{
	uint32_t id;
	KsAvroDecoder *avro;
	KsProtoFile *protobuf;
} Decoder;

static Decoder fetched[MAX_SCHEMAS];
static int nfetched;
static size_t text_bytes;

/* The keys and values of the tables that were added. */
static const KsTree **trees;
static size_t ntrees;

void
ks_message_to_json_add_table(KsBytes payload)
{
	KsTableOptions *options = ks_alloc(sizeof(KsTableOptions));
	KsError err;
	KsSchema *schema = ks_schema_decode(payload, &err);
	KsEnvelope *envelope;

	if (schema == NULL || !ks_table_options_parse(&schema->options, options, &err) ||
		(envelope = ks_envelope_open(schema, options, &err)) == NULL)
		return;
	trees = ks_realloc(trees != NULL ? trees : ks_alloc(0),
					   (ntrees + KS_MESSAGE_PARTS) * sizeof(KsTree *));
	for (KsMessagePart part = 0; part < KS_MESSAGE_PARTS; part++)
	{
		if (ks_envelope_wire_schema(envelope, part) != NULL)
			trees[ntrees++] = ks_envelope_tree(envelope, part);
	}
}

static Decoder
open_decoder(uint32_t id, KsSchemaType type, const char *text)
{
	return (Decoder){
		.id = id,
		.avro = type == KS_SCHEMA_TYPE_AVRO ? ks_avro_decoder_open(text) : NULL,
		.protobuf = type == KS_SCHEMA_TYPE_PROTOBUF ? ks_proto_parse(text) : NULL,
	};
}

/* The decoder for an id, whose schema is fetched the first time.  NULL if we may fetch no more. */
static const Decoder *
find_decoder(uint32_t id)
{
	char path[sizeof("/schemas/ids/4294967295")];
	KsRegistryCall call = {
		.before = path,
		.content = KS_REPLY_SCHEMA,
		.expected = KS_ANSWER_BIT(KS_ANSWER_NOT_FOUND) | KS_ANSWER_BIT(KS_ANSWER_FORBIDDEN) |
					KS_ANSWER_BIT(KS_ANSWER_REFUSED),
	};
	KsRegistryReply reply;
	KsError err;

	for (int i = 0; i < nfetched; i++)
	{
		if (fetched[i].id == id)
			return &fetched[i];
	}
	if (id > INT32_MAX || nfetched == MAX_SCHEMAS || text_bytes > MAX_SCHEMA_TEXT_BYTES)
		return NULL;
	if (nfetched == 0)
		ks_registry_client_limit_time();

	snprintf(path, sizeof(path), "/schemas/ids/%u", id);
	if (!ks_registry_client_call(&call, &reply, &err))
		ks_give_up(&err);
	fetched[nfetched] = (Decoder){.id = id};
	if (reply.schema != NULL)
	{
		text_bytes += strlen(reply.schema);
		fetched[nfetched] = open_decoder(id, reply.schema_type, reply.schema);
	}
	ks_registry_reply_free(&reply);
	return &fetched[nfetched++];
}

/* Append a framed message as JSON, or return false and leave "out" as it was. */
static bool
decode(const Decoder *decoder, const KsTree *const *tables, size_t ntables, KsBytes bytes,
	   KsBuffer *out)
{
	KsBytes payload = {bytes.data + FRAME_BYTES, bytes.length - FRAME_BYTES};
	size_t start = out->length;

	KS_ASSERT(bytes.length >= FRAME_BYTES);
	if ((decoder->avro != NULL && ks_avro_to_json(decoder->avro, payload, out)) ||
		(decoder->protobuf != NULL &&
		 ks_protobuf_to_json(decoder->protobuf, tables, ntables, payload, out)))
		return true;
	out->length = start;
	return false;
}

/* The decoder for the schema that the bytes name.  NULL if they name none, or as above. */
static const Decoder *
decoder_of(KsBytes bytes)
{
	uint32_t id;

	if (ks_sink->options.registry.urls.count == 0 || bytes.length < FRAME_BYTES ||
		bytes.data[0] != 0)
		return NULL;
	memcpy(&id, bytes.data + 1, sizeof(id));
	return find_decoder(be32toh(id));
}

bool
ks_message_to_json(KsBytes bytes, KsBuffer *out)
{
	const Decoder *decoder = decoder_of(bytes);

	return decoder != NULL && decode(decoder, trees, ntrees, bytes, out);
}

bool
ks_message_is_like_own(const KsEnvelope *envelope, KsMessagePart part, KsBytes bytes)
{
	const KsWireSchema *schema = ks_envelope_wire_schema(envelope, part);
	const Decoder *decoder = schema != NULL ? decoder_of(bytes) : NULL;

	return decoder != NULL &&
		   (decoder->avro != NULL) == (ks_schema_type_named(schema->type) == KS_SCHEMA_TYPE_AVRO);
}

bool
ks_own_message_to_json(const KsEnvelope *envelope, KsMessagePart part, KsBytes bytes, KsBuffer *out)
{
	/* A table's messages come together, so it is enough to keep one decoder for each part. */
	static const KsWireSchema *last[KS_MESSAGE_PARTS];
	static Decoder opened[KS_MESSAGE_PARTS];
	const KsWireSchema *schema = ks_envelope_wire_schema(envelope, part);
	const KsTree *tree;

	if (schema == NULL || bytes.length < FRAME_BYTES)
		return false;
	if (schema != last[part])
		opened[part] = open_decoder(0, ks_schema_type_named(schema->type), schema->text);
	last[part] = schema;
	tree = ks_envelope_tree(envelope, part);
	return decode(&opened[part], &tree, 1, bytes, out);
}
