/*
 * options.c
 *		What follows from parsed options: topics, routes and limits.
 */
#include "common/options/options.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "common/options/topic_name.h"

/* Kafka's default for "max.message.bytes". */
#define DEFAULT_MESSAGE_LIMIT_BYTES 1048588

const char *
ks_options_topic(const KsTableOptions *options)
{
	if (options->topic != NULL)
		return options->topic;
	return options->topic_column != NULL ? KS_TOPIC_PLACEHOLDER
										 : ks_envelope_of(options)->topic_pattern;
}

bool
ks_options_compact_topic(const KsTableOptions *options)
{
	const char *policy = ks_option_list_get(&options->topic_config, "cleanup.policy");

	return policy != NULL ? strstr(policy, "compact") != NULL
						  : ks_envelope_of(options)->topic_defaults.must_be_compacted;
}

bool
ks_options_route_by(const KsTableOptions *options, const char *column)
{
	return ks_name_list_has(&options->key_columns, column) ||
		   ks_option_is(options->partition_column, column) ||
		   ks_option_is(options->topic_column, column) ||
		   ks_option_is(options->topic_partitions_column, column) ||
		   ks_option_is(options->topic_retention_column, column) ||
		   ks_option_is(options->headers_column, column) ||
		   ks_option_is(options->timestamp_column, column);
}

const char *
ks_options_refuse_topic(const KsSinkOptions *options, const char *topic)
{
	const char *fault = ks_topic_fault(topic, false);

	if (fault != NULL)
		return fault;
	if (strncmp(topic, "__", 2) == 0)
		return "Names that begin with \"__\" are those of Kafka's own topics.";
	if (ks_option_is(options->progress_topic, topic) ||
		fnmatch(KS_GENERATED_PROGRESS_TOPICS, topic, 0) == 0)
		return "It is a sink's progress topic.";
	if (ks_option_is(options->dlq_topic, topic) ||
		ks_option_is(options->schema_changes_topic, topic))
		return "The sink writes its dead letters or its schema changes there.";
	for (int i = 0; i < options->allowed_topics.count; i++)
	{
		if (fnmatch(options->allowed_topics.names[i], topic, 0) == 0)
			return NULL;
	}
	return options->allowed_topics.count > 0 ? "It matches nothing in \"topics.allowed\"." : NULL;
}

int64_t
ks_options_emit_limit_bytes(const KsSinkOptions *options)
{
	const char *text = ks_option_list_get(&options->properties, "message.max.bytes");

	return text != NULL ? strtoll(text, NULL, 0) : DEFAULT_MESSAGE_LIMIT_BYTES;
}

/* The sink's other options are about its tables' rows. */
KsTableOptions
ks_options_for_own_topic(const KsSinkOptions *sink, KsEnvelopeId envelope)
{
	return (KsTableOptions){
		.envelope = envelope,
		.format = sink->registry.urls.count > 0 ? KS_FORMAT_AVRO : KS_FORMAT_JSON,
		.json_include_nulls = true,
		.topic_create = sink->table_defaults.topic_create,
		.topic_partitions = -1,
		.topic_replication_factor = sink->table_defaults.topic_replication_factor,
		.metadata_headers = sink->table_defaults.metadata_headers,
	};
}
