/*
 * preview.c
 *		The writer's part of preview(): encodes rows as the sink would, and answers with the
 *		messages.
 *
 * The registry is only asked whether it has a schema, and the brokers only how many partitions a
 * topic has.  A preview can do without either answer: the schema's id is then 0, or the partition
 * unknown.
 *
 * The process ends after the answer, so what is kept for that is never freed.
 */
#include "writer/requests/preview.h"

#include "common/base/alloc.h"
#include "common/base/header_list.h"
#include "common/options/parse.h"
#include "writer/kafka/partitioner.h"
#include "writer/kafka/topic.h"
#include "writer/readback/message_to_json.h"
#include "writer/readback/text_or_hex.h"
#include "writer/registry/client.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/send/subjects.h"

/* The table of one PREVIEW_ROWS. */
typedef struct Table
{
	KsSchema *schema;
	KsTableOptions options;
	KsEnvelope *envelope;
} Table;

typedef struct Kept
{
	struct Kept *next;
	const Table *table;
	const KsTopic *topic;
	KsPeekedMessage message; /* its partition is the explicit one, until the answer */
} Kept;

static Kept *kept_messages;
static Kept **kept_end = &kept_messages;

static Table *
open_table(KsBytes schema)
{
	static bool registry_has_failed;
	Table *table = ks_alloc(sizeof(Table));
	KsError err;

	if ((table->schema = ks_schema_decode(schema, &err)) == NULL ||
		!ks_table_options_parse(&table->schema->options, &table->options, &err) ||
		(table->envelope = ks_envelope_open(table->schema, &table->options, &err)) == NULL)
		ks_give_up(&err);

	/* After one failure we leave the registry alone, so that each table does not wait for it. */
	for (KsMessagePart part = 0;
		 part < KS_MESSAGE_PARTS && !table->options.topic_column && !registry_has_failed; part++)
		registry_has_failed = !ks_subjects_find(table->envelope, table->schema, part, &err);
	return table;
}

/* A copy that is aligned, and outlives the original.  Absent bytes stay absent. */
static KsBytes
copy_of(KsBytes bytes)
{
	return (KsBytes){ks_bytes_to_string(bytes), bytes.length};
}

static KsBytes
headers_as_json(KsBytes rest)
{
	uint32_t count = ks_headers_take_count(&rest);
	KsBuffer json = {0};

	if (count > 0)
		ks_buffer_init(&json);
	while (count-- > 0)
	{
		KsBytes name;
		KsBytes value;

		ks_headers_take(&rest, &name, &value);
		ks_text_or_hex_add_member(&json, name, value);
	}
	return ks_buffer_bytes(&json);
}

static void
keep(const Table *table, const KsTopic *topic, const KsBuffer *out, const KsMessage *message)
{
	Kept *kept = ks_alloc(sizeof(Kept));

	kept->table = table;
	kept->topic = topic;
	kept->message = (KsPeekedMessage){
		.topic = ks_topic_facts(topic)->name,
		.partition = message->partition,
		.timestamp_ms = message->timestamp_ms,
		.key = copy_of(ks_span_bytes(out, message->key)),
		.value = copy_of(ks_span_bytes(out, message->value)),
		.headers_json = headers_as_json(ks_message_headers(message, out)),
	};
	*kept_end = kept;
	kept_end = &kept->next;
}

/* The row's topic.  NULL, with an error, if the row chooses one and that is refused. */
static const KsTopic *
topic_of(const Table *table, const KsBatch *batch, const KsChange *change, KsError *err)
{
	KsTableOptions options = table->options;
	KsNewTopic new_topic = {.partitions = options.topic_partitions};
	const char *name = table->schema->topic;
	const char *refusal;

	if (options.topic_column == NULL)
		return ks_topic_declare(name, &options);
	if (!ks_envelope_topic(table->envelope, batch, change, &name, &new_topic, err))
		return NULL;
	options.topic_partitions = new_topic.partitions;
	if ((refusal = ks_options_refuse_topic(&ks_sink->options, name)) == NULL)
		return ks_topic_declare(name, &options);
	ks_fail(err, KS_ERROR_UNFIT, "a row cannot be sent to topic \"%s\"", name);
	ks_detail(err, "%s", refusal);
	return NULL;
}

static void
encode_rows(const Table *table, const KsBatch *batch)
{
	KsMessage messages[KS_MAX_MESSAGES_PER_CHANGE];
	KsBuffer out;
	KsError err;

	ks_buffer_init(&out);
	for (uint32_t i = 0; i < batch->nchanges; i++)
	{
		const KsChange *change = &batch->changes[i];
		const KsTopic *topic = NULL;
		int count;

		if (!ks_envelope_check_change(table->envelope, batch, change, &err) ||
			(count = ks_envelope_encode(table->envelope, batch, change, &out, messages, &err)) <
				0 ||
			(topic = topic_of(table, batch, change, &err)) == NULL)
		{
			/* As the sink would, stop at a bad record or go on without it. */
			if (!ks_error_is_bad_record(&err) || !ks_options_make_dead_letters(&ks_sink->options))
				ks_give_up(&err);
			ks_loop_warn(&err);
		}
		for (int j = 0; topic != NULL && j < count; j++)
			keep(table, topic, &out, &messages[j]);
		out.length = 0;
	}
	ks_buffer_free(&out);
}

void
ks_preview_add_rows(KsBytes payload)
{
	KsBatch batch = {0};
	KsPreviewRows rows;
	KsBytes aligned;
	Table *table;
	KsError err;

	if (!ks_decode_preview_rows(payload, &rows))
		ks_internal_error("malformed rows to preview");
	if (kept_messages == NULL)
		ks_registry_client_limit_time();
	table = open_table(rows.schema);
	aligned = copy_of(rows.batch);
	if (!ks_batch_open(&batch, aligned, &table->schema, 1, &err))
		ks_give_up(&err);
	encode_rows(table, &batch);
	ks_batch_free(&batch);
	ks_free((void *) aligned.data);
}

/*
 * The message's partition, or -1 where that depends on what we do not know or on when it is sent.
 */
static int32_t
predict_partition(const Kept *kept)
{
	const KsTableOptions *options = &kept->table->options;
	int32_t partitions = ks_topic_expected_partitions(kept->topic);
	KsPartitioner partitioner = ks_partitioner(options->partitioner, 0, 0);
	KsRouting routing = {.key = kept->message.key};
	bool is_hashed = options->partitioner == KS_PARTITIONER_KEY_HASH && routing.key.data != NULL;

	if (kept->message.partition >= 0)
		return kept->message.partition;
	if (partitions == 1 || (is_hashed && partitions > 0))
		return ks_partitioner_choose(&partitioner, &routing, partitions);
	return -1;
}

/* A key or a value as text, decoded if it is Avro or Protobuf.  The result lies in "text". */
static KsBytes
readable(KsBuffer *text, const Table *table, KsMessagePart part, KsBytes bytes)
{
	if (bytes.data == NULL)
		return bytes;
	text->length = 0;
	if (!ks_own_message_to_json(table->envelope, part, bytes, text))
		ks_text_or_hex_append(text, bytes);
	return ks_buffer_bytes(text);
}

static void
send_messages(void)
{
	KsBuffer key_text;
	KsBuffer value_text;

	ks_buffer_init(&key_text);
	ks_buffer_init(&value_text);
	for (const Kept *kept = kept_messages; kept != NULL; kept = kept->next)
	{
		KsPeekedMessage message = kept->message;

		message.partition = predict_partition(kept);
		message.key_text = readable(&key_text, kept->table, KS_PART_KEY, message.key);
		message.value_text = readable(&value_text, kept->table, KS_PART_VALUE, message.value);
		ks_encode_peeked_message(ks_loop_begin_reply(), &message);
		ks_loop_send_reply(KS_MSG_MESSAGE);
	}
}

/* In place of an ERROR, since only the partitions depend on the brokers. */
static void
answer_without_brokers(const KsError *err)
{
	send_messages();
	ks_loop_reply_done();
}

void
ks_preview_answer(void)
{
	ks_loop_set_error_reporter(answer_without_brokers);
	ks_topic_inspect_all();
	send_messages();
}
