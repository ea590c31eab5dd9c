/*
 * option_table.c
 *		The options of a sink.
 *
 * An option that is listed here works.  Stored definitions hold these names and the canonical
 * spellings of their values, so neither may be taken away.
 */
#include "common/options/option_table.h"

#include <limits.h>

#include "common/options/options.h"
#include "common/options/properties.h"

#define SINK(member) offsetof(KsSinkOptions, member)
#define TABLE(member) offsetof(KsSinkOptions, table_defaults.member)
#define CHOICES(...) ((const KsChoice[]){__VA_ARGS__, {0}})

#define DAY_MS 86400000

static const KsChoice value_formats[] = {
#define KS_FORMAT(id, name, uses, ...) {(uses) &KS_FOR_VALUES ? (name) : "", id},
#include "common/options/format_list.h"
#undef KS_FORMAT
	{0},
};

static const KsChoice key_formats[] = {
#define KS_FORMAT(id, name, uses, ...) {(uses) &KS_FOR_KEYS ? (name) : "", id},
#include "common/options/format_list.h"
#undef KS_FORMAT
	{0},
};

static const KsChoice envelopes[] = {
#define KS_ENVELOPE(id, name, is_choice, ...) {(is_choice) ? (name) : "", id},
#include "common/options/envelope_list.h"
#undef KS_ENVELOPE
	{0},
};

const KsOptionSpec ks_option_table[] = {
	{
		.name = "connector",
		.summary = "What the sink writes to.",
		.type = &ks_keyword_option,
		.offset = SINK(connector),
		.default_value = "kafka",
		.choices = CHOICES({.name = "kafka"}),
	},
	{
		.name = "server",
		.summary =
			"Name of a foreign server of the wrapper kafka_sink. The sink then takes addresses and security options only from that server, and secrets from its owner's user mapping.",
		.type = &ks_text_option,
		.offset = SINK(server),
		.connects = true,
	},
	{
		.name = "bootstrap.servers",
		.summary =
			"Brokers to contact first, each as host:port. Required, here or on the foreign server.",
		.type = &ks_brokers_option,
		.offset = SINK(bootstrap_servers),
		.connects = true,
	},
	{
		.name = "sasl.oauthbearer.token.file",
		.summary =
			"For superusers: a file that holds the token for OAUTHBEARER. It is read again every 10 seconds.",
		.type = &ks_text_option,
		.offset = SINK(token_file),
		.connects = true,
		.superuser_only = true,
	},
	{
		.name = "topic",
		.summary =
			"Topic for a table's rows. {database}, {schema} and {table} are filled in once, so renaming a table does not change its topic. With topic.column, {topic} stands for that column's value. The default depends on the envelope.",
		.type = &ks_topic_pattern_option,
		.offset = TABLE(topic),
		.per_table = true,
	},
	{
		.name = "topic.prefix",
		.summary =
			"For the debezium envelope: what its topics and schema names begin with. The default is the sink's name.",
		.type = &ks_text_option,
		.offset = TABLE(topic_prefix),
	},
	{
		.name = "topic.create",
		.summary = "Whether to create topics that are missing.",
		.type = &ks_boolean_option,
		.offset = TABLE(topic_create),
		.default_value = "true",
	},
	{
		.name = "topic.partitions",
		.summary =
			"Number of partitions of a topic that the sink creates. -1 means 8 for change-event and flat, and otherwise the broker's default.",
		.type = &ks_integer_option,
		.offset = TABLE(topic_partitions),
		.default_value = "-1",
		.per_table = true,
		.quantity = {KS_UNIT_COUNT, 1, 100000},
	},
	{
		.name = "topic.replication.factor",
		.summary =
			"Number of replicas of a topic that the sink creates. -1 means up to 3 for change-event and flat, and otherwise the broker's default.",
		.type = &ks_integer_option,
		.offset = TABLE(topic_replication_factor),
		.default_value = "-1",
		.per_table = true,
		.quantity = {KS_UNIT_COUNT, 1, 10000},
	},
	{
		.name = "topic.config.*",
		.summary = "A setting of a topic that the sink creates, as in topic.config.retention.ms.",
		.type = &ks_text_option,
		.offset = TABLE(topic_config),
		.per_table = true,
	},
	{
		.name = "format",
		.summary = "Encoding of a message's value.",
		.type = &ks_enum_option,
		.offset = TABLE(format),
		.default_value = "json",
		.per_table = true,
		.shapes_messages = true,
		.choices = value_formats,
	},
	{
		.name = "envelope",
		.summary =
			"Which changes make messages. append sends each inserted row, and ignores updates, deletes and truncation. upsert sends each key's latest row, and a tombstone for a delete. debezium, change-event and flat send an event for each change.",
		.type = &ks_enum_option,
		.offset = TABLE(envelope),
		.default_value = "append",
		.per_table = true,
		.shapes_messages = true,
		.choices = envelopes,
	},
	{
		.name = "tables.exclude",
		.summary =
			"Names or patterns of tables that the schemas and patterns of the source do not bring; * stands for any text. One without a schema applies to all schemas.",
		.type = &ks_table_patterns_option,
		.offset = SINK(excluded_tables),
	},
	{
		.name = "source.only",
		.summary =
			"Whether to leave out the tables that inherit from the sink's table, as ONLY does. True by default in a sink that 0.1.0 created.",
		.type = &ks_boolean_option,
		.offset = TABLE(source_only),
		.default_value = "false",
		.per_table = true,
	},
	{
		.name = "snapshot",
		.summary =
			"Whether to send the rows that a table already holds. It applies at create_sink, add_table and resync.",
		.type = &ks_enum_option,
		.offset = TABLE(snapshot),
		.default_value = "initial",
		.per_table = true,
		.choices = CHOICES({"initial", KS_SNAPSHOT_INITIAL}, {"never", KS_SNAPSHOT_NEVER}),
	},
	{
		.name = "repair",
		.summary =
			"Whether the sink mends a compacted topic that may differ from its table by itself, or leaves that to verify.",
		.type = &ks_enum_option,
		.offset = TABLE(repair),
		.default_value = "auto",
		.per_table = true,
		.choices = CHOICES({"auto", KS_REPAIR_AUTO}, {"manual", KS_REPAIR_MANUAL}),
	},
	{
		.name = "snapshot.rows.per.second",
		.summary =
			"Most existing rows to read in a second, for a snapshot or an automatic repair; 0 sets no limit.",
		.type = &ks_integer_option,
		.offset = SINK(snapshot_rows_per_second),
		.default_value = "0",
		.quantity = {KS_UNIT_COUNT, 0, INT_MAX},
	},
	{
		.name = "columns",
		.summary =
			"Columns to send, always in the table's order. If unset, all are sent, including ones added later.",
		.type = &ks_columns_option,
		.offset = TABLE(columns),
		.per_table = true,
	},
	{
		.name = "columns.exclude",
		.summary =
			"Columns not to send: names, or patterns such as *password*. A table's own add to the sink's.",
		.type = &ks_columns_option,
		.offset = TABLE(excluded_columns),
		.may_be_empty = true,
		.per_table = true,
	},
	{
		.name = "columns.as.text",
		.summary = "Columns to send as strings, in the text form of their type.",
		.type = &ks_columns_option,
		.offset = TABLE(text_columns),
		.per_table = true,
		.shapes_messages = true,
	},
	{
		.name = "value.column",
		.summary = "Column whose bytes are the whole value of a message. A null makes a tombstone.",
		.type = &ks_column_option,
		.offset = TABLE(value_column),
		.per_table = true,
		.shapes_messages = true,
	},
	{
		.name = "json.include.nulls",
		.summary = "Whether a JSON value has members for null columns and attributes.",
		.type = &ks_boolean_option,
		.offset = TABLE(json_include_nulls),
		.default_value = "true",
		.per_table = true,
	},
	{
		.name = "json.timestamp.format",
		.summary = "Form of timestamps in a JSON value.",
		.type = &ks_enum_option,
		.offset = TABLE(json_timestamp_format),
		.default_value = "iso8601",
		.per_table = true,
		.shapes_messages = true,
		.choices =
			CHOICES({"iso8601", KS_TIMESTAMP_ISO8601}, {"epoch_millis", KS_TIMESTAMP_EPOCH_MILLIS},
					{"epoch_micros", KS_TIMESTAMP_EPOCH_MICROS}),
	},
	{
		.name = "json.numeric.format",
		.summary = "Form of bigint and numeric in a JSON value.",
		.type = &ks_enum_option,
		.offset = TABLE(json_numeric_format),
		.default_value = "number",
		.per_table = true,
		.shapes_messages = true,
		.choices = CHOICES({"number", KS_NUMERIC_AS_NUMBER}, {"string", KS_NUMERIC_AS_STRING}),
	},
	{
		.name = "filter",
		.summary =
			"A condition that a row must meet to be sent, with the same limits as a publication's row filter.",
		.type = &ks_text_option,
		.offset = TABLE(filter),
		.per_table = true,
		.shapes_messages = true,
	},
	{
		.name = "decimal.handling.mode",
		.summary = "For the debezium envelope: the form of numeric and money. double rounds.",
		.type = &ks_enum_option,
		.offset = TABLE(decimal_mode),
		.default_value = "precise",
		.per_table = true,
		.shapes_messages = true,
		.choices = CHOICES({"precise", KS_DECIMAL_PRECISE}, {"string", KS_DECIMAL_STRING},
						   {"double", KS_DECIMAL_DOUBLE}),
	},
	{
		.name = "tombstones.on.delete",
		.summary = "For the debezium envelope: whether a tombstone follows each delete.",
		.type = &ks_boolean_option,
		.offset = TABLE(tombstones_on_delete),
		.default_value = "true",
		.per_table = true,
	},
	{
		.name = "skipped.operations",
		.summary =
			"For the debezium envelope: which of create, update, delete and truncate to leave out.",
		.type = &ks_flags_option,
		.offset = TABLE(skipped_operations),
		.default_value = "t",
		.per_table = true,
		.shapes_messages = true,
		.choices =
			CHOICES({"c", KS_OP_BIT(KS_OP_INSERT)}, {"u", KS_OP_BIT(KS_OP_UPDATE)},
					{"d", KS_OP_BIT(KS_OP_DELETE)}, {"t", KS_OP_BIT(KS_OP_TRUNCATE)}, {"none", 0}),
	},
	{
		.name = "schemas.enable",
		.summary =
			"For the debezium envelope: whether each key and value in JSON carries its schema.",
		.type = &ks_boolean_option,
		.offset = TABLE(embed_schemas),
		.default_value = "false",
		.per_table = true,
		.shapes_messages = true,
	},
	{
		.name = "key.column",
		.summary =
			"Columns that make a message's key. If unset, append sends no key, and other envelopes use the primary key or else a unique index on NOT NULL columns.",
		.type = &ks_columns_option,
		.offset = TABLE(key_columns),
		.per_table = true,
		.shapes_messages = true,
	},
	{
		.name = "key.require.unique",
		.summary =
			"Whether to refuse keys that could overwrite each other: with upsert, a key.column that no unique index covers, and two tables with like keys in one compacted topic.",
		.type = &ks_boolean_option,
		.offset = TABLE(requires_unique_key),
		.default_value = "true",
		.per_table = true,
	},
	{
		.name = "key.format",
		.summary =
			"Encoding of a message's key. If unset, it is text for append and upsert, and otherwise the same as format.",
		.type = &ks_enum_option,
		.offset = TABLE(key_format),
		.per_table = true,
		.shapes_messages = true,
		.choices = key_formats,
	},
	{
		.name = "partitioner",
		.summary =
			"How a message's partition is chosen. key-hash chooses the same partition as the Java client, and uses sticky for a message with no key. librdkafka's name for it, murmur2_random, works too.",
		.type = &ks_enum_option,
		.offset = TABLE(partitioner),
		.default_value = "key-hash",
		.per_table = true,
		.shapes_messages = true,
		.choices = CHOICES({"key-hash", KS_PARTITIONER_KEY_HASH},
						   {"round-robin", KS_PARTITIONER_ROUND_ROBIN},
						   {"sticky", KS_PARTITIONER_STICKY}, {"explicit", KS_PARTITIONER_EXPLICIT},
						   {"murmur2_random", KS_PARTITIONER_KEY_HASH}),
	},
	{
		.name = "partition.column",
		.summary = "Integer column that holds the partition, for the explicit partitioner.",
		.type = &ks_column_option,
		.offset = TABLE(partition_column),
		.per_table = true,
		.shapes_messages = true,
	},
	{
		.name = "topic.column",
		.summary =
			"Column that gives each row's topic, or the part that replaces {topic} in the option topic.",
		.type = &ks_column_option,
		.offset = TABLE(topic_column),
		.per_table = true,
	},
	{
		.name = "topic.partitions.column",
		.summary =
			"Integer column that gives the number of partitions when the sink creates a topic named by topic.column.",
		.type = &ks_column_option,
		.offset = TABLE(topic_partitions_column),
		.per_table = true,
	},
	{
		.name = "topic.retention.column",
		.summary =
			"Integer column that gives retention.ms when the sink creates a topic named by topic.column.",
		.type = &ks_column_option,
		.offset = TABLE(topic_retention_column),
		.per_table = true,
	},
	{
		.name = "headers.column",
		.summary = "Column that holds a message's headers: json, jsonb or bytea.",
		.type = &ks_column_option,
		.offset = TABLE(headers_column),
		.per_table = true,
	},
	{
		.name = "timestamp.column",
		.summary =
			"Column that holds a message's timestamp: a timestamptz, a timestamp in UTC, or a bigint of milliseconds. For null, the commit time is used.",
		.type = &ks_column_option,
		.offset = TABLE(timestamp_column),
		.per_table = true,
	},
	{
		.name = "topics.allowed",
		.summary =
			"Patterns for the topics that topic.column and emit may choose; * stands for any text. If unset, any topic is allowed.",
		.type = &ks_topic_globs_option,
		.offset = SINK(allowed_topics),
	},
	{
		.name = "emit.roles",
		.summary =
			"Roles whose members may call emit and commit_offsets, in addition to the sink's owner.",
		.type = &ks_names_option,
		.offset = SINK(emit_roles),
	},
	{
		.name = "flat.sequence",
		.summary =
			"For the flat envelope: whether a message has the field __sequence, which sorts a key's changes in the order in which they were made.",
		.type = &ks_boolean_option,
		.offset = TABLE(sends_sequence),
		.default_value = "false",
		.per_table = true,
	},
	{
		.name = "headers.metadata",
		.summary =
			"Whether messages have the headers __event_id, __table, __op, __xid and __epoch.",
		.type = &ks_boolean_option,
		.offset = TABLE(metadata_headers),
		.default_value = "false",
		.per_table = true,
	},
	{
		.name = "schema.registry.url",
		.summary =
			"Base URLs of one schema registry, tried in turn. Required for avro and protobuf.",
		.type = &ks_urls_option,
		.offset = SINK(registry.urls),
		.shapes_messages = true,
		.connects = true,
	},
	{
		.name = "schema.registry.subject.strategy",
		.summary = "Whether a schema's subject is named after its topic, its record or both.",
		.type = &ks_enum_option,
		.offset = SINK(registry.strategy),
		.default_value = "topic",
		.choices = CHOICES({"topic", KS_SUBJECT_TOPIC}, {"record", KS_SUBJECT_RECORD},
						   {"topic-record", KS_SUBJECT_TOPIC_RECORD}),
	},
	{
		.name = "schema.registry.auto.register",
		.summary =
			"Whether to register a schema that the registry lacks. If not, such a schema stops the sink.",
		.type = &ks_boolean_option,
		.offset = SINK(registry.auto_register),
		.default_value = "true",
	},
	{
		.name = "schema.registry.timeout.ms",
		.summary = "Longest time for one request to the registry.",
		.type = &ks_integer_option,
		.offset = SINK(registry.timeout_ms),
		.default_value = "10000",
		.quantity = {KS_UNIT_MS, 100, 600000},
	},
	{
		.name = "schema.registry.basic.auth.user.info",
		.summary = "Credentials for the registry, as user:password. Never shown.",
		.type = &ks_user_info_option,
		.offset = SINK(registry.user_info),
		.connects = true,
		.secret = true,
	},
	{
		.name = "schema.registry.bearer.token",
		.summary = "Bearer token for the registry. Never shown.",
		.type = &ks_token_option,
		.offset = SINK(registry.bearer_token),
		.connects = true,
		.secret = true,
	},
	{
		.name = "schema.registry.ssl.ca.pem",
		.summary = "Authorities to trust for the registry, in PEM, in place of the system's.",
		.type = &ks_text_option,
		.offset = SINK(registry.ca.pem),
		.connects = true,
	},
	{
		.name = "schema.registry.ssl.ca.location",
		.summary =
			"File with the certificate authorities to trust for the registry. For superusers only.",
		.type = &ks_text_option,
		.offset = SINK(registry.ca.location),
		.connects = true,
		.superuser_only = true,
	},
	{
		.name = "schema.registry.ssl.certificate.pem",
		.summary = "Client certificate for the registry, in PEM.",
		.type = &ks_text_option,
		.offset = SINK(registry.certificate.pem),
		.connects = true,
	},
	{
		.name = "schema.registry.ssl.certificate.location",
		.summary = "File with the client certificate for the registry. For superusers only.",
		.type = &ks_text_option,
		.offset = SINK(registry.certificate.location),
		.connects = true,
		.superuser_only = true,
	},
	{
		.name = "schema.registry.ssl.key.pem",
		.summary = "The client certificate's private key, in PEM. Never shown.",
		.type = &ks_text_option,
		.offset = SINK(registry.key.pem),
		.connects = true,
		.secret = true,
	},
	{
		.name = "schema.registry.ssl.key.location",
		.summary = "File with the client certificate's private key. For superusers only.",
		.type = &ks_text_option,
		.offset = SINK(registry.key.location),
		.connects = true,
		.superuser_only = true,
	},
	{
		.name = "schema.registry.ssl.key.password",
		.summary = "Password of the client certificate's private key. Never shown.",
		.type = &ks_text_option,
		.offset = SINK(registry.key_password),
		.connects = true,
		.secret = true,
	},
	{
		.name = "schema.registry.ssl.endpoint.identification.algorithm",
		.summary = "Whether the registry's certificate must name its host.",
		.type = &ks_enum_option,
		.offset = SINK(registry.verify_host),
		.default_value = "https",
		.choices = CHOICES({"https", true}, {"none", false}),
		.connects = true,
	},
	{
		.name = "schema.changes.topic",
		.summary = "Topic that gets a message for each change to a table's columns or indexes.",
		.type = &ks_topic_option,
		.offset = SINK(schema_changes_topic),
	},
	{
		.name = "row.max.bytes",
		.summary =
			"Largest row that the sink sends, measured before compression. A larger row is a bad record.",
		.type = &ks_integer_option,
		.offset = TABLE(row_max_bytes),
		.default_value = "67108864",
		.per_table = true,
		.quantity = {KS_UNIT_BYTES, 1024, 256 << 20},
	},
	{
		.name = "on.error",
		.summary =
			"Whether a record that cannot be sent stops the sink or becomes a dead letter. The default is dead-letter if dlq.topic is set, and otherwise stop. An update whose unchanged TOAST value can no longer be read never stops a sink.",
		.type = &ks_enum_option,
		.offset = SINK(on_error),
		.choices = CHOICES({"stop", KS_ON_ERROR_STOP}, {"dead-letter", KS_ON_ERROR_DEAD_LETTER}),
	},
	{
		.name = "dlq.topic",
		.summary = "Topic that gets a copy of each dead letter in kafka_sink.dead_letters.",
		.type = &ks_topic_option,
		.offset = SINK(dlq_topic),
	},
	{
		.name = "dlq.format",
		.summary = "Whether dlq.topic gets the original message or a DLQRecord that wraps it.",
		.type = &ks_enum_option,
		.offset = SINK(dlq_format),
		.default_value = "original",
		.choices = CHOICES({"original", KS_DLQ_ORIGINAL}, {"record", KS_DLQ_RECORD}),
	},
	{
		.name = "delivery.guarantee",
		.summary =
			"Whether a fault may repeat messages. exactly-once uses Kafka transactions, and holds for read_committed consumers.",
		.type = &ks_enum_option,
		.offset = SINK(guarantee),
		.default_value = "at-least-once",
		.choices = CHOICES({"at-least-once", KS_AT_LEAST_ONCE}, {"exactly-once", KS_EXACTLY_ONCE}),
	},
	{
		.name = "epoch.interval.ms",
		.summary =
			"Longest time before the sink ends an epoch that has messages; with exactly-once, that commits a Kafka transaction. With 0, an epoch ends at a PostgreSQL checkpoint, a call of flush(), the end of a snapshot or, with exactly-once, before the Kafka transaction would time out.",
		.type = &ks_integer_option,
		.offset = SINK(epoch_interval_ms),
		.default_value = "100",
		.quantity = {KS_UNIT_MS, 0, DAY_MS},
	},
	{
		.name = "transactional.id",
		.summary =
			"Transactional id for exactly-once, and the key of the sink's progress records under either guarantee; generated if unset. No other producer may use it. A change takes effect at resync.",
		.type = &ks_text_option,
		.offset = SINK(transactional_id),
	},
	{
		.name = "progress.topic",
		.summary =
			"Compacted topic for the sink's progress records; generated if unset. A change takes effect at resync.",
		.type = &ks_topic_option,
		.offset = SINK(progress_topic),
	},
	{
		.name = "transaction.timeout.ms",
		.summary =
			"Time after which the broker aborts an open Kafka transaction. With epoch.interval.ms = 0, the default is twice checkpoint_timeout.",
		.type = &ks_integer_option,
		.offset = SINK(transaction_timeout_ms),
		.default_value = "60000",
		.quantity = {KS_UNIT_MS, 1000, INT_MAX},
	},
	{
		.name = "delivery.timeout.ms",
		.summary =
			"Time without an acknowledgement after which the sink reconnects and sends again. No record is dropped.",
		.type = &ks_integer_option,
		.offset = SINK(delivery_timeout_ms),
		.default_value = "120000",
		.quantity = {KS_UNIT_MS, 100, INT_MAX},
	},
	{
		.name = "shutdown.timeout.ms",
		.summary =
			"Longest time for which a stopping sink waits for Kafka to confirm what was sent.",
		.type = &ks_integer_option,
		.offset = SINK(shutdown_timeout_ms),
		.default_value = "5000",
		.quantity = {KS_UNIT_MS, 0, 600000},
	},
	{
		.name = "acks",
		.summary =
			"Replicas that must have a message before it counts as delivered. 1 and 0 can lose or reorder rows.",
		.type = &ks_enum_option,
		.offset = SINK(acks),
		.default_value = "all",
		.choices = CHOICES({"all", -1}, {"-1", -1}, {"1", 1}, {"0", 0}),
	},
	{
		.name = "linger.ms",
		.summary = "Time for which the producer waits to fill a Kafka batch.",
		.type = &ks_integer_option,
		.offset = SINK(linger_ms),
		.default_value = "5",
		.quantity = {KS_UNIT_MS, 0, 900000},
	},
	{
		.name = "compression.type",
		.summary = "Compression of Kafka batches.",
		.type = &ks_keyword_option,
		.offset = SINK(compression),
		.default_value = "none",
		.choices = CHOICES({"none", 0}, {"gzip", 1}, {"snappy", 2}, {"lz4", 3}, {"zstd", 4}),
	},
	{
		.name = "retries",
		.summary = "Times that the producer resends a request before the sink reconnects.",
		.type = &ks_integer_option,
		.offset = SINK(retries),
		.default_value = "2147483647",
		.quantity = {KS_UNIT_COUNT, 1, INT_MAX},
	},
	{
		.name = "retry.backoff.ms",
		.summary = "Wait before the producer resends a request.",
		.type = &ks_integer_option,
		.offset = SINK(retry_backoff_ms),
		.default_value = "100",
		.quantity = {KS_UNIT_MS, 1, 300000},
	},
	{
		.name = "batch.size",
		.summary = "Most bytes in a Kafka batch. The topic's own limit also applies.",
		.type = &ks_integer_option,
		.offset = SINK(batch_size_bytes),
		.default_value = "1000000",
		.quantity = {KS_UNIT_BYTES, 1, INT_MAX},
	},
	{
		.name = "max.in.flight.requests",
		.summary =
			"Most unanswered requests to one broker. More than 5 is lowered to 5, which keeps messages in order.",
		.type = &ks_integer_option,
		.offset = SINK(max_in_flight),
		.default_value = "5",
		.quantity = {KS_UNIT_COUNT, 1, 1000000},
	},
	{
		.name = "flush.batch.size",
		.summary = "Most rows that the worker hands to the writer at a time.",
		.type = &ks_integer_option,
		.offset = SINK(batch_rows),
		.default_value = "1000",
		.quantity = {KS_UNIT_COUNT, 1, 65536},
	},
	{0},
};

bool
ks_option_name_matches(const char *pattern, const char *name)
{
	size_t stem = strcspn(pattern, "*");

	if (pattern[stem] == '\0')
		return strcmp(pattern, name) == 0;
	return strncmp(pattern, name, stem) == 0 && name[stem] != '\0';
}

const KsOptionSpec *
ks_option_find(const char *name)
{
	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
	{
		if (ks_option_name_matches(spec->name, name))
			return spec;
	}
	return NULL;
}

bool
ks_option_is_secret(const char *name)
{
	const KsProperty *property = ks_property_find(name);
	const KsOptionSpec *spec = ks_option_find(name);

	return property != NULL ? property->secret : spec == NULL || spec->secret;
}
