/*
 * options.h
 *		The options of a sink and of a table, as values, and what follows from them.
 *
 * parse.h fills these in, defaults included.  A string with no default is NULL when it is unset.
 */
#ifndef KS_OPTIONS_OPTIONS_H
#define KS_OPTIONS_OPTIONS_H

#include "common/base/error.h"
#include "common/options/traits.h"

typedef enum KsTimestampFormat
{
	KS_TIMESTAMP_ISO8601,
	KS_TIMESTAMP_EPOCH_MILLIS,
	KS_TIMESTAMP_EPOCH_MICROS,
} KsTimestampFormat;

typedef enum KsNumericFormat
{
	KS_NUMERIC_AS_NUMBER,
	KS_NUMERIC_AS_STRING,
} KsNumericFormat;

typedef enum KsDecimalMode
{
	KS_DECIMAL_PRECISE,
	KS_DECIMAL_STRING,
	KS_DECIMAL_DOUBLE,
} KsDecimalMode;

typedef enum KsSnapshotMode
{
	KS_SNAPSHOT_INITIAL,
	KS_SNAPSHOT_NEVER,
} KsSnapshotMode;

typedef enum KsRepairMode
{
	KS_REPAIR_AUTO,
	KS_REPAIR_MANUAL,
} KsRepairMode;

typedef enum KsPartitionerId
{
	KS_PARTITIONER_KEY_HASH,
	KS_PARTITIONER_ROUND_ROBIN,
	KS_PARTITIONER_STICKY,
	KS_PARTITIONER_EXPLICIT,
} KsPartitionerId;

typedef enum KsGuarantee
{
	KS_AT_LEAST_ONCE,
	KS_EXACTLY_ONCE,
} KsGuarantee;

typedef enum KsOnError
{
	KS_ON_ERROR_UNSET,
	KS_ON_ERROR_STOP,
	KS_ON_ERROR_DEAD_LETTER,
} KsOnError;

typedef enum KsDlqFormat
{
	KS_DLQ_ORIGINAL,
	KS_DLQ_RECORD,
} KsDlqFormat;

typedef enum KsSubjectStrategy
{
	KS_SUBJECT_TOPIC,
	KS_SUBJECT_RECORD,
	KS_SUBJECT_TOPIC_RECORD,
} KsSubjectStrategy;

/* A certificate or a key, as text or in a file. */
typedef struct KsPemSource
{
	const char *pem;
	const char *location;
} KsPemSource;

typedef struct KsRegistryOptions
{
	KsNameList urls;
	KsSubjectStrategy strategy;
	bool auto_register;
	int timeout_ms;
	const char *user_info;
	const char *bearer_token;
	KsPemSource ca;
	KsPemSource certificate;
	KsPemSource key;
	const char *key_password;
	int verify_host;
} KsRegistryOptions;

/* Which messages a table's rows become, and where those go. */
typedef struct KsTableOptions
{
	const char *topic;		  /* a pattern; see ks_options_topic() */
	const char *topic_prefix; /* NULL only in a sink's "table_defaults" */
	bool topic_create;
	int topic_partitions;		  /* -1: the envelope's default, or the broker's */
	int topic_replication_factor; /* likewise */
	KsOptionList topic_config;	  /* topic.config.*, without the prefix */

	KsFormatId format;
	KsFormatId key_format; /* see ks_options_key_format() */
	KsEnvelopeId envelope;
	KsSnapshotMode snapshot;
	KsRepairMode repair;
	bool source_only;
	KsNameList key_columns;
	bool requires_unique_key;
	KsPartitionerId partitioner;
	const char *partition_column;
	const char *filter;
	int row_max_bytes;

	KsNameList columns; /* all of them, if none is listed */
	KsNameList excluded_columns;
	KsNameList text_columns;
	const char *value_column;
	bool metadata_headers;
	bool sends_sequence;
	bool json_include_nulls;
	KsTimestampFormat json_timestamp_format;
	KsNumericFormat json_numeric_format;

	/* For an outbox. */
	const char *topic_column;
	const char *topic_partitions_column;
	const char *topic_retention_column;
	const char *headers_column;
	const char *timestamp_column;

	/* For an envelope that takes Debezium's options. */
	KsDecimalMode decimal_mode;
	bool tombstones_on_delete;
	bool embed_schemas;
	int skipped_operations; /* the KS_OP_BIT() of each */
} KsTableOptions;

/* How a sink connects and delivers. */
typedef struct KsSinkOptions
{
	KsTableOptions table_defaults; /* what a table with no options of its own gets */

	const char *connector;
	const char *server;
	const char *bootstrap_servers;
	const char *token_file;
	KsRegistryOptions registry;

	const char *excluded_tables; /* see ks_table_pattern_list_matches() */
	KsNameList allowed_topics;	 /* any, if none is listed */
	KsNameList emit_roles;
	const char *schema_changes_topic;
	KsOnError on_error; /* see ks_options_make_dead_letters() */
	const char *dlq_topic;
	KsDlqFormat dlq_format;

	KsGuarantee guarantee;
	int epoch_interval_ms;
	const char *transactional_id;
	const char *progress_topic;
	int transaction_timeout_ms;
	int delivery_timeout_ms;
	int shutdown_timeout_ms;
	int snapshot_rows_per_second;
	int batch_rows;

	int acks; /* -1 for "all" */
	int linger_ms;
	const char *compression; /* as librdkafka spells it */
	int retries;
	int retry_backoff_ms;
	int batch_size_bytes;
	int max_in_flight;
	KsOptionList properties; /* passed on to librdkafka */

	/* Those whose value is KS_HIDDEN_SECRET.  In all the fields above, they are unset. */
	KsOptionList missing_secrets;
} KsSinkOptions;

/* The traits of the table's envelope. */
static inline const KsEnvelopeTraits *
ks_envelope_of(const KsTableOptions *options)
{
	return &ks_envelope_traits[options->envelope];
}

/* The traits of the format of the table's values. */
static inline const KsFormatTraits *
ks_format_of(const KsTableOptions *options)
{
	return &ks_format_traits[options->format];
}

/* The format of the table's keys: that of "key.format", or else the envelope's choice. */
static inline KsFormatId
ks_options_key_format(const KsTableOptions *options)
{
	if (options->key_format != KS_FORMAT_UNSET)
		return options->key_format;
	return ks_envelope_of(options)->is_bare_row ? KS_FORMAT_TEXT : options->format;
}

/* The traits of that format. */
static inline const KsFormatTraits *
ks_key_format_of(const KsTableOptions *options)
{
	return &ks_format_traits[ks_options_key_format(options)];
}

/* Do the table's messages know a column by its field number? */
static inline bool
ks_options_number_fields(const KsTableOptions *options)
{
	return ks_format_of(options)->numbers_fields || ks_key_format_of(options)->numbers_fields;
}

/* Does the envelope make messages of this operation?  Only those reach the writer. */
static inline bool
ks_options_send(const KsTableOptions *options, KsOperation operation)
{
	const KsEnvelopeTraits *envelope = ks_envelope_of(options);
	int skipped = envelope->takes_debezium_options ? options->skipped_operations : 0;

	return (envelope->operations & ~skipped & KS_OP_BIT(operation)) != 0;
}

/* Is a bad record set aside?  If not, it stops the sink. */
static inline bool
ks_options_make_dead_letters(const KsSinkOptions *options)
{
	return options->on_error != KS_ON_ERROR_UNSET ? options->on_error == KS_ON_ERROR_DEAD_LETTER
												  : options->dlq_topic != NULL;
}

/* Are both set, and the same? */
static inline bool
ks_option_is(const char *option, const char *name)
{
	return option != NULL && name != NULL && strcmp(option, name) == 0;
}

/* The "topic" pattern, or the envelope's own, which may still lack "topic.prefix". */
extern const char *ks_options_topic(const KsTableOptions *options);

/* Would a topic that is created for a table with these options be compacted? */
extern bool ks_options_compact_topic(const KsTableOptions *options);

/* Does an option other than "value.column" and the filter read this column? */
extern bool ks_options_route_by(const KsTableOptions *options, const char *column);

/* A sentence that says why a row or emit() may not choose this topic, or NULL if it may. */
extern const char *ks_options_refuse_topic(const KsSinkOptions *options, const char *topic);

/* The largest message that emit() takes: it cannot ask the broker. */
extern int64_t ks_options_emit_limit_bytes(const KsSinkOptions *options);

/* For the topic of schema changes or of dead letters.  The result needs no freeing. */
extern KsTableOptions ks_options_for_own_topic(const KsSinkOptions *sink, KsEnvelopeId envelope);

#endif
