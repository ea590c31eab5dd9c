/*
 * tables.c
 *		Encodes each change, chooses its partition, and checks that Kafka will take it.
 *
 * A broker rejects a whole batch and does not say which record was at fault, so
 * every rule that we know of is applied here, where the row can still be named.
 */
#include "writer/tables.h"

#include <inttypes.h>

#include "common/alloc.h"
#include "writer/envelope/envelope.h"
#include "writer/kafka/kafka.h"
#include "writer/loop.h"
#include "writer/partitioner.h"
#include "writer/registry/registry.h"
#include "writer/sink.h"

#define ROW_TEXT_BYTES 512

typedef struct Table
{
	KsOptions options;
	KsEnvelope *envelope;
	KsPartitioner partitioner;
	KsTopic *topic;
	const KsTopicFacts *facts;
	bool has_registry_ids;
} Table;

/* Both are indexed by schema id, and may hold NULLs. */
static KsSchema **schemas;
static Table **tables;
static uint32_t ntables;

static KsBatch batch;
static uint64_t epochs_ended;

static void
make_room_for(uint32_t id)
{
	if (tables == NULL)
	{
		schemas = ks_alloc(0);
		tables = ks_alloc(0);
	}
	if (id < ntables)
		return;
	schemas = ks_realloc(schemas, ((size_t) id + 1) * sizeof(KsSchema *));
	tables = ks_realloc(tables, ((size_t) id + 1) * sizeof(Table *));
	for (; ntables <= id; ntables++)
	{
		schemas[ntables] = NULL;
		tables[ntables] = NULL;
	}
}

static void
forget(uint32_t id)
{
	if (tables[id] == NULL)
		return;
	ks_envelope_close(tables[id]->envelope);
	ks_options_free(&tables[id]->options);
	ks_free(tables[id]);
	ks_schema_free(schemas[id]);
}

static Table *
open_table(const KsSchema *schema)
{
	Table *table = ks_alloc(sizeof(Table));
	KsError err;

	if (!ks_options_parse(&schema->options, &table->options, &err))
		ks_give_up(&err);
	table->envelope = ks_envelope_open(schema, &table->options, &err);
	if (table->envelope == NULL)
		ks_give_up(&err);
	table->partitioner = ks_partitioner(table->options.partitioner,
										ks_sink->options.batch_size_bytes, (uint32_t) ks_now_us());
	table->topic = ks_topic_declare(schema->topic, &table->options);
	table->facts = ks_topic_facts(table->topic);
	return table;
}

void
ks_tables_define(KsBytes payload)
{
	KsError err;
	KsSchema *schema = ks_schema_decode(payload, &err);

	if (schema == NULL)
		ks_give_up(&err);
	make_room_for(schema->id);
	forget(schema->id);
	schemas[schema->id] = schema;
	tables[schema->id] = open_table(schema);
}

static bool
explain_size(Table *table, const KsChange *change, const KsMessage *message, KsError *err)
{
	const KsTopicFacts *facts = table->facts;

	ks_detail(err,
			  "The message takes %" PRId64 " bytes, and the limit is %" PRId64
			  ". Its largest column is \"%s\".",
			  ks_message_batch_bytes(message), facts->max_message_bytes,
			  ks_envelope_largest_column(table->envelope, &batch, change));
	if (facts->limited_by_client)
		return ks_hint(
			err,
			"Raise the sink's option \"message.max.bytes\", then run SELECT kafka_sink.resume_sink(%s);",
			ks_sink->literal);
	return ks_hint(
		err, "Raise the topic's \"max.message.bytes\", then run SELECT kafka_sink.resume_sink(%s);",
		ks_sink->literal);
}

static bool
explain_null_key(KsError *err)
{
	ks_detail(err, "The message has no key, and the topic is compacted.");
	return ks_hint(
		err,
		"Set \"key.column\" to columns that are never null, or use a topic that is not compacted; then run SELECT kafka_sink.resume_sink(%s);",
		ks_sink->literal);
}

static bool
explain_partition(const Table *table, const KsMessage *message, KsError *err)
{
	ks_detail(err, "Column \"%s\" asks for partition %d, and the topic's last is %d.",
			  table->options.partition_column, message->partition, table->facts->partitions - 1);
	return ks_hint(
		err,
		"Add partitions to the topic, or change \"partitioner\"; then run SELECT kafka_sink.resume_sink(%s);",
		ks_sink->literal);
}

typedef enum Fault
{
	FAULT_NONE,
	FAULT_SIZE,
	FAULT_NULL_KEY,
	FAULT_PARTITION,
} Fault;

static inline Fault
find_fault(const KsTopicFacts *facts, const KsMessage *message)
{
	if (ks_message_bytes(message) + KS_MAX_FRAMING_BYTES > facts->max_message_bytes &&
		ks_message_batch_bytes(message) > facts->max_message_bytes)
		return FAULT_SIZE;
	if (facts->compacted && message->key.length < 0)
		return FAULT_NULL_KEY;
	if (message->partition < 0 || message->partition >= facts->partitions)
		return FAULT_PARTITION;
	return FAULT_NONE;
}

/* Someone may have changed the topic to suit the message, so look again before refusing it. */
static bool
reconsider(Table *table, const KsChange *change, const KsMessage *message, KsError *err)
{
	char row[ROW_TEXT_BYTES];
	Fault fault;

	ks_topic_refresh(table->topic);
	fault = find_fault(table->facts, message);
	if (fault == FAULT_NONE)
		return true;

	ks_envelope_describe_row(table->envelope, &batch, change, row, sizeof(row));
	ks_fail(err, KS_ERROR_BAD_RECORD,
			fault == FAULT_SIZE ? "%s is too large for topic \"%s\""
								: "%s cannot be sent to topic \"%s\"",
			row, table->facts->name);
	if (fault == FAULT_SIZE)
		return explain_size(table, change, message, err);
	return fault == FAULT_NULL_KEY ? explain_null_key(err) : explain_partition(table, message, err);
}

static inline void
route(Table *table, const KsBuffer *out, KsMessage *message)
{
	KsRouting routing = {
		.bytes = ks_message_bytes(message),
		.explicit_partition = message->partition,
		.epoch = epochs_ended,
	};

	if (message->key.length >= 0)
		routing.key = (KsBytes){out->data + message->key.at, message->key.length};
	message->partition =
		ks_partitioner_choose(&table->partitioner, &routing, table->facts->partitions);
}

/* Also when the registry has refused it: a person may want to see the schema, or register it. */
static void
report_registered(const KsSubject *subject, KsMessagePart part, uint32_t id)
{
	KsRegistered message = {
		.source_oid = subject->table->source_oid,
		.version = subject->table->version,
		.is_key = part == KS_PART_KEY,
		.registry_id = id,
		.subject = subject->name,
		.definition = subject->schema->text,
	};

	ks_encode_registered(ks_begin_reply(), &message);
	ks_send_reply(KS_MSG_REGISTERED);
}

static bool
register_part(Table *table, const KsSchema *schema, KsMessagePart part, KsError *err)
{
	KsSubject subject;
	uint32_t id;
	bool resolved;

	if (!ks_registry_subject(schema, table->envelope, part, &subject))
		return true;

	/* The rows before this one need not wait for the registry. */
	ks_producer_submit();
	ks_loop_serve();
	resolved = ks_registry_resolve(&subject, &id, err);
	if (resolved)
		ks_envelope_set_registry_id(table->envelope, part, id);
	report_registered(&subject, part, resolved ? id : 0);
	ks_free(subject.name);
	return resolved;
}

/* Only a row registers a schema, so that a subject's versions are in the order of their rows. */
static bool
register_schemas(Table *table, const KsSchema *schema, KsError *err)
{
	table->has_registry_ids = register_part(table, schema, KS_PART_KEY, err) &&
							  register_part(table, schema, KS_PART_VALUE, err);
	return table->has_registry_ids;
}

static inline bool
is_acceptable(Table *table, const KsChange *change, const KsMessage *message, KsError *err)
{
	return find_fault(table->facts, message) == FAULT_NONE ||
		   reconsider(table, change, message, err);
}

/* The copies are of one size, so if the first is accepted they all are. */
static bool
send_to_every_partition(Table *table, const KsChange *change, KsError *err)
{
	KsMessage message;

	for (int32_t partition = 0; partition < table->facts->partitions; partition++)
	{
		if (!ks_envelope_encode_for_partition(table->envelope, &batch, change, partition,
											  ks_producer_buffer(), &message, err) ||
			!is_acceptable(table, change, &message, err))
			return false;
		ks_producer_add(table->topic, &message);
	}
	return true;
}

/* A change's messages are sent all or none. */
static bool
send_messages(Table *table, const KsChange *change, KsError *err)
{
	KsMessage messages[KS_MAX_MESSAGES_PER_CHANGE];
	KsBuffer *out = ks_producer_buffer();
	int count = ks_envelope_encode(table->envelope, &batch, change, out, messages, err);

	for (int i = 0; i < count; i++)
	{
		route(table, out, &messages[i]);
		if (!is_acceptable(table, change, &messages[i], err))
			return false;
	}
	for (int i = 0; i < count; i++)
		ks_producer_add(table->topic, &messages[i]);
	return count >= 0;
}

static inline bool
send_change(Table *table, const KsChange *change, KsError *err)
{
	if (change->operation == KS_OP_TRUNCATE &&
		ks_envelope_goes_to_every_partition(table->envelope, change))
		return send_to_every_partition(table, change, err);
	return send_messages(table, change, err);
}

void
ks_tables_send_batch(KsBytes payload)
{
	KsError err;

	if (!ks_batch_open(&batch, payload, schemas, ntables, &err))
		ks_give_up(&err);
	for (uint32_t i = 0; i < batch.nchunks; i++)
		ks_topic_prepare(tables[batch.chunks[i].schema_id]->topic);
	for (uint32_t i = 0; i < batch.nchanges; i++)
	{
		uint32_t id = batch.chunks[batch.changes[i].chunk].schema_id;
		Table *table = tables[id];

		if ((!table->has_registry_ids && !register_schemas(table, schemas[id], &err)) ||
			!send_change(table, &batch.changes[i], &err))
		{
			/* An open transaction would hold up consumers until it timed out. */
			ks_producer_abort_epoch();
			ks_give_up(&err);
		}
	}
	ks_producer_submit();
}

void
ks_tables_end_epoch(void)
{
	epochs_ended++;
}

void
ks_tables_visit(KsTableVisitor visit, void *context)
{
	for (uint32_t id = 0; id < ntables; id++)
	{
		if (tables[id] != NULL)
			visit(schemas[id], tables[id]->envelope, context);
	}
}
