/*
 * rules.c
 *		Refuses options that make no sense together.
 *
 * These checks run when a definition is made or changed, and never when it is loaded.  So a rule
 * can be made stricter without making a stored definition unreadable.
 */
#include "common/options/rules.h"

#include <strings.h>

#include "common/options/option_table.h"
#include "common/options/properties.h"
#include "common/options/topic_name.h"

static bool
refuse_pair(const char *first, const char *second, const char *hint, KsError *err)
{
	ks_fail(err, KS_ERROR_INVALID, "sink options \"%s\" and \"%s\" cannot be used together", first,
			second);
	return ks_hint(err, "%s", hint);
}

/* One of the json.* options that is not at its default, or NULL. */
static const char *
changed_json_option(const KsTableOptions *options)
{
	if (!options->json_include_nulls)
		return "json.include.nulls";
	if (options->json_timestamp_format != KS_TIMESTAMP_ISO8601)
		return "json.timestamp.format";
	return options->json_numeric_format != KS_NUMERIC_AS_NUMBER ? "json.numeric.format" : NULL;
}

static bool
check_json_options(const KsTableOptions *options, KsError *err)
{
	const char *name = changed_json_option(options);

	if (name == NULL || ks_format_of(options)->is_json)
		return true;
	ks_fail(err, KS_ERROR_INVALID, "sink option \"%s\" needs format \"json\"", name);
	return ks_hint(err, "Omit the option, or set \"format\" to json.");
}

/* A sink's exclusions apply wherever they match, so they are at odds with no option of a table. */
static bool
has_own_exclusions(const KsSinkOptions *sink, const KsTableOptions *options)
{
	const KsTableOptions *defaults = &sink->table_defaults;

	return options->excluded_columns.count > 0 &&
		   (options == defaults ||
			!ks_name_list_equal(&options->excluded_columns, &defaults->excluded_columns));
}

static bool
check_value_column(const KsSinkOptions *sink, const KsTableOptions *options, KsError *err)
{
	const char *other = changed_json_option(options);

	if (options->value_column == NULL)
		return true;
	if (!ks_format_of(options)->takes_value_column)
	{
		ks_fail(err, KS_ERROR_INVALID,
				"sink option \"value.column\" needs format \"raw\" or \"json\"");
		return ks_hint(err, "To send a record with one column, use \"columns\".");
	}
	if (options->columns.count > 0)
		other = "columns";
	if (has_own_exclusions(sink, options))
		other = "columns.exclude";
	return other == NULL ||
		   refuse_pair(
			   "value.column", other,
			   "Omit one of them: with \"value.column\", the value is that column as it is.", err);
}

static bool
check_columns(const KsSinkOptions *sink, const KsTableOptions *options, KsError *err)
{
	const char *partition = options->partition_column;

	if (options->columns.count > 0 && has_own_exclusions(sink, options))
		return refuse_pair("columns", "columns.exclude",
						   "List either the columns to send, or those not to send.", err);
	if (partition == NULL || !ks_name_list_has(&options->text_columns, partition))
		return true;
	ks_fail(err, KS_ERROR_INVALID, "partition column \"%s\" cannot be sent as text", partition);
	return ks_hint(err, "Take it out of \"columns.as.text\".");
}

static bool
check_key_format(const KsTableOptions *options, KsError *err)
{
	if (options->key_format != KS_FORMAT_UNSET && options->key_columns.count == 0 &&
		!ks_envelope_of(options)->is_keyed)
	{
		ks_fail(err, KS_ERROR_INVALID, "sink option \"key.format\" needs \"key.column\"");
		return ks_hint(err, "Name the columns that make the key.");
	}
	if (!ks_key_format_of(options)->is_one_column || options->key_columns.count <= 1)
		return true;
	ks_fail(err, KS_ERROR_INVALID,
			"key format \"%s\" needs one column, but \"key.column\" names %d",
			ks_key_format_of(options)->name, options->key_columns.count);
	return ks_hint(err, "Name one column, or set \"key.format\" to text.");
}

static bool
check_envelope(const KsTableOptions *options, KsError *err)
{
	if (ks_envelope_of(options)->is_bare_row)
		return true;
	if (!ks_format_of(options)->has_fields)
	{
		ks_fail(err, KS_ERROR_INVALID, "format \"%s\" needs envelope \"append\" or \"upsert\"",
				ks_format_of(options)->name);
		ks_detail(err, "The format has no place for what other envelopes add to a row.");
		return ks_hint(err, "Set \"format\" to json or avro.");
	}
	if (options->value_column == NULL)
		return true;
	ks_fail(err, KS_ERROR_INVALID,
			"sink option \"value.column\" needs envelope \"append\" or \"upsert\"");
	return ks_hint(err, "To send only some columns, use \"columns\".");
}

static bool
check_event_layout(const KsTableOptions *options, KsError *err)
{
	const KsEnvelopeTraits *envelope = ks_envelope_of(options);

	if (options->sends_sequence && !envelope->takes_sequence_option)
	{
		ks_fail(err, KS_ERROR_INVALID, "sink option \"flat.sequence\" needs envelope \"flat\"");
		return ks_hint(
			err, "In other envelopes, \"headers.metadata\" adds a header that orders changes.");
	}
	if (envelope->has_rows_as_maps && !ks_format_of(options)->has_mixed_maps)
	{
		ks_fail(err, KS_ERROR_INVALID, "envelope \"%s\" cannot be used with format \"%s\"",
				envelope->name, ks_format_of(options)->name);
		ks_detail(err, "Its rows are maps whose values are of several types.");
		return ks_hint(err, "Set \"format\" to json or avro, or \"envelope\" to flat.");
	}
	if (options->json_timestamp_format != KS_TIMESTAMP_EPOCH_MICROS || !envelope->has_times_in_ms)
		return true;
	ks_fail(err, KS_ERROR_INVALID, "envelope \"%s\" has timestamps in milliseconds",
			envelope->name);
	return ks_hint(
		err,
		"Omit \"json.timestamp.format\". To keep a column's microseconds, add it to \"columns.as.text\".");
}

/* One of the options for the debezium envelope that is not at its default, or NULL. */
static const char *
changed_debezium_option(const KsTableOptions *options)
{
	if (options->decimal_mode != KS_DECIMAL_PRECISE)
		return "decimal.handling.mode";
	if (!options->tombstones_on_delete)
		return "tombstones.on.delete";
	if (options->skipped_operations != KS_OP_BIT(KS_OP_TRUNCATE))
		return "skipped.operations";
	return options->embed_schemas ? "schemas.enable" : NULL;
}

static bool
check_debezium(const KsTableOptions *options, KsError *err)
{
	bool is_debezium = ks_envelope_of(options)->takes_debezium_options;
	const char *name =
		is_debezium ? changed_json_option(options) : changed_debezium_option(options);

	if (name != NULL)
	{
		ks_fail(err, KS_ERROR_INVALID, "sink option \"%s\" %s envelope \"debezium\"", name,
				is_debezium ? "cannot be used with" : "needs");
		return ks_hint(err, "Omit the option, or change \"envelope\".");
	}
	if (!options->embed_schemas || ks_format_of(options)->is_json ||
		ks_key_format_of(options)->is_json)
		return true;
	ks_fail(err, KS_ERROR_INVALID, "sink option \"schemas.enable\" needs format \"json\"");
	return ks_hint(err, "Omit the option: the registry holds the schemas of Avro and Protobuf.");
}

static bool
check_has_registry(const KsSinkOptions *sink, const KsTableOptions *options, KsError *err)
{
	if (sink->registry.urls.count > 0 ||
		(!ks_format_of(options)->has_schema && !ks_key_format_of(options)->has_schema))
		return true;
	ks_fail(err, KS_ERROR_INVALID, "Avro and Protobuf need sink option \"schema.registry.url\"");
	return ks_hint(err,
				   "Give the address of a schema registry, such as \"http://localhost:8081\".");
}

static bool
fail_needs(const char *option, const char *needed, const char *hint, KsError *err)
{
	ks_fail(err, KS_ERROR_INVALID, "sink option \"%s\" needs %s", option, needed);
	return ks_hint(err, "%s", hint);
}

/* These options read their columns by type, which "columns.as.text" would take away. */
static bool
check_typed_columns(const KsTableOptions *options, KsError *err)
{
	const char *const columns[] = {options->topic_partitions_column,
								   options->topic_retention_column, options->headers_column,
								   options->timestamp_column};

	for (size_t i = 0; i < KS_LENGTHOF(columns); i++)
	{
		if (columns[i] == NULL || !ks_name_list_has(&options->text_columns, columns[i]))
			continue;
		ks_fail(err, KS_ERROR_INVALID, "column \"%s\" routes messages, and cannot be sent as text",
				columns[i]);
		return ks_hint(err, "Take it out of \"columns.as.text\".");
	}
	return true;
}

static bool
check_topic_column(const KsTableOptions *options, KsError *err)
{
	bool has_placeholder = strstr(ks_options_topic(options), KS_TOPIC_PLACEHOLDER) != NULL;

	if (options->topic_column == NULL && has_placeholder)
		return fail_needs("topic", "\"topic.column\" to fill in {topic}",
						  "Name the column that holds each row's topic.", err);
	if (options->topic_column == NULL && options->topic_retention_column != NULL)
		return fail_needs("topic.retention.column", "\"topic.column\"",
						  "For a single topic, use \"topic.config.retention.ms\".", err);
	if (options->topic_column == NULL)
		return options->topic_partitions_column == NULL ||
			   fail_needs("topic.partitions.column", "\"topic.column\"",
						  "For a single topic, use \"topic.partitions\".", err);
	if (!has_placeholder)
		return fail_needs("topic.column", "{topic} in \"topic\"",
						  "Omit \"topic\", or write it as in \"outbox.{topic}\".", err);
	return !ks_envelope_of(options)->is_keyed ||
		   fail_needs("topic.column", "envelope \"append\"",
					  "Add the table to one sink for each topic, each with a \"filter\".", err);
}

static bool
check_own_topics(const KsSinkOptions *sink, const KsTableOptions *options, KsError *err)
{
	const char *dlq = sink->dlq_topic;
	const char *schema_changes = sink->schema_changes_topic;

	if (dlq == NULL && sink->dlq_format != KS_DLQ_ORIGINAL)
		return fail_needs("dlq.format", "\"dlq.topic\"", "Name the topic for dead letters.", err);
	if (ks_option_is(dlq, options->topic) || ks_option_is(dlq, sink->progress_topic) ||
		ks_option_is(dlq, schema_changes))
		return fail_needs("dlq.topic", "a topic of its own", "Choose another name.", err);
	return !(ks_option_is(schema_changes, options->topic) ||
			 ks_option_is(schema_changes, sink->progress_topic)) ||
		   fail_needs("schema.changes.topic", "a topic of its own", "Choose another name.", err);
}

static bool
check_partitioner(const KsTableOptions *options, KsError *err)
{
	bool is_explicit = options->partitioner == KS_PARTITIONER_EXPLICIT;

	if (ks_envelope_of(options)->is_keyed && !is_explicit &&
		options->partitioner != KS_PARTITIONER_KEY_HASH)
	{
		ks_fail(err, KS_ERROR_INVALID, "partitioner \"%s\" needs envelope \"append\"",
				options->partitioner == KS_PARTITIONER_STICKY ? "sticky" : "round-robin");
		ks_detail(err, "The changes of one key stay in order only within one partition.");
		return ks_hint(err, "Set \"partitioner\" to key-hash.");
	}
	if (is_explicit && options->partition_column == NULL)
	{
		ks_fail(err, KS_ERROR_INVALID,
				"partitioner \"explicit\" needs sink option \"partition.column\"");
		return ks_hint(err, "Name the integer column that holds each row's partition.");
	}
	if (!is_explicit && options->partition_column != NULL)
	{
		ks_fail(err, KS_ERROR_INVALID,
				"sink option \"partition.column\" needs partitioner \"explicit\"");
		return ks_hint(
			err,
			"Set \"partitioner\" to explicit, or use \"key.column\" to partition by a column's hash.");
	}
	return true;
}

static bool
check_less(const char *name, int value, const char *limit_name, int limit, KsError *err)
{
	if (value < limit)
		return true;
	ks_fail(err, KS_ERROR_INVALID, "sink option \"%s\" must be less than \"%s\"", name, limit_name);
	ks_detail(err, "They are %d and %d.", value, limit);
	return ks_hint(err, "Lower \"%s\" or raise \"%s\".", name, limit_name);
}

static bool
check_exactly_once(const KsSinkOptions *options, KsError *err)
{
	if (options->acks != -1)
	{
		ks_fail(err, KS_ERROR_INVALID, "exactly-once delivery cannot be used with \"acks\" = %d",
				options->acks);
		ks_detail(err, "Kafka transactions need every in-sync replica to acknowledge.");
		return ks_hint(err, "Set \"acks\" to all.");
	}
	return check_less("epoch.interval.ms", options->epoch_interval_ms, "transaction.timeout.ms",
					  options->transaction_timeout_ms, err);
}

static bool
check_not_both(const char *one, const void *one_value, const char *other, const void *other_value,
			   KsError *err)
{
	if (one_value == NULL || other_value == NULL)
		return true;
	ks_fail(err, KS_ERROR_INVALID,
			"sink options \"schema.registry.%s\" and \"schema.registry.%s\" cannot both be set",
			one, other);
	return ks_hint(err, "Reset one of them.");
}

static bool
is_given(KsPemSource source)
{
	return source.pem != NULL || source.location != NULL;
}

/* For these rules, a secret that has yet to be given counts as set. */
static const char *
or_missing(const char *value, const KsSinkOptions *sink, const char *name)
{
	return value != NULL ? value : ks_option_list_get(&sink->missing_secrets, name);
}

static bool
check_registry(const KsSinkOptions *sink, KsError *err)
{
	const KsRegistryOptions *registry = &sink->registry;
	const char *user_info =
		or_missing(registry->user_info, sink, "schema.registry.basic.auth.user.info");
	const char *token = or_missing(registry->bearer_token, sink, "schema.registry.bearer.token");
	KsPemSource key = {or_missing(registry->key.pem, sink, "schema.registry.ssl.key.pem"),
					   registry->key.location};

	if (is_given(registry->certificate) != is_given(key))
	{
		ks_fail(err, KS_ERROR_INVALID,
				"a client certificate for the schema registry and its key must be given together");
		return ks_hint(
			err,
			"Set \"schema.registry.ssl.certificate.pem\" and \"schema.registry.ssl.key.pem\".");
	}
	return check_not_both("basic.auth.user.info", user_info, "bearer.token", token, err) &&
		   check_not_both("ssl.ca.pem", registry->ca.pem, "ssl.ca.location", registry->ca.location,
						  err) &&
		   check_not_both("ssl.certificate.pem", registry->certificate.pem,
						  "ssl.certificate.location", registry->certificate.location, err) &&
		   check_not_both("ssl.key.pem", key.pem, "ssl.key.location", key.location, err);
}

static bool
check_token_file(const KsSinkOptions *options, KsError *err)
{
	const KsOptionList *properties = &options->properties;
	const char *protocol = ks_option_list_get(properties, "security.protocol");
	const char *mechanism = ks_option_list_get(properties, "sasl.mechanism");

	if (options->token_file == NULL ||
		(protocol != NULL && strncasecmp(protocol, "sasl", strlen("sasl")) == 0 &&
		 mechanism != NULL && strcmp(mechanism, "OAUTHBEARER") == 0 &&
		 ks_option_list_get(properties, "sasl.oauthbearer.method") == NULL))
		return true;
	ks_fail(err, KS_ERROR_INVALID,
			"sink option \"sasl.oauthbearer.token.file\" needs SASL mechanism OAUTHBEARER");
	return ks_hint(
		err,
		"Set \"security.protocol\" to sasl_ssl and \"sasl.mechanism\" to OAUTHBEARER, and omit \"sasl.oauthbearer.method\".");
}

bool
ks_options_check(const KsSinkOptions *sink, const KsTableOptions *table, KsError *err)
{
	if (sink->bootstrap_servers == NULL)
	{
		ks_fail(err, KS_ERROR_INVALID, "sink option \"bootstrap.servers\" is required");
		return ks_hint(err, "Give the address of a broker, such as \"localhost:9092\".");
	}
	return check_partitioner(table, err) && check_envelope(table, err) &&
		   check_event_layout(table, err) && check_debezium(table, err) &&
		   check_json_options(table, err) && check_value_column(sink, table, err) &&
		   check_columns(sink, table, err) && check_key_format(table, err) &&
		   check_has_registry(sink, table, err) && check_typed_columns(table, err) &&
		   check_topic_column(table, err) && check_own_topics(sink, table, err) &&
		   check_registry(sink, err) && check_token_file(sink, err) &&
		   check_less("linger.ms", sink->linger_ms, "delivery.timeout.ms",
					  sink->delivery_timeout_ms, err) &&
		   (sink->guarantee != KS_EXACTLY_ONCE || check_exactly_once(sink, err));
}

bool
ks_options_check_unprivileged(const KsOptionList *list, const KsSinkOptions *options, KsError *err)
{
	for (int i = 0; i < list->count; i++)
	{
		const KsOptionSpec *spec = ks_option_find(list->items[i].name);

		if (spec == NULL || !spec->superuser_only)
			continue;
		ks_fail(err, KS_ERROR_FORBIDDEN, "permission denied to use sink option \"%s\"", spec->name);
		ks_detail(err, "Only superusers may use options that read the server's files.");
		if (strstr(spec->name, ".location") == NULL)
			return ks_hint(err, "Use a foreign server that a superuser has set up.");
		return ks_hint(err, "Give the file's text in \"%.*s.pem\".",
					   (int) (strrchr(spec->name, '.') - spec->name), spec->name);
	}
	return ks_properties_check_unprivileged(&options->properties, err);
}
