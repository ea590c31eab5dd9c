/*
 * traits.h
 *		What the rest of the code may know about a format or an envelope.
 *
 * Code asks for a trait, and never compares an id.  So a new format or envelope needs only its row
 * in format_list.h or envelope_list.h, and its own file in the writer.
 */
#ifndef KS_OPTIONS_TRAITS_H
#define KS_OPTIONS_TRAITS_H

#include "common/options/operation.h"
#include "common/options/option_list.h"

typedef enum KsFormatId
{
	KS_FORMAT_UNSET,
#define KS_FORMAT(id, ...) id,
#include "common/options/format_list.h"
#undef KS_FORMAT
	KS_FORMAT_COUNT,
} KsFormatId;

/* Which of the options "key.format" and "format" may name a format. */
#define KS_FOR_KEYS 0x1
#define KS_FOR_VALUES 0x2

typedef struct KsFormatTraits
{
	const char *name;
	bool has_fields;			/* it names columns and nests records, as most envelopes need */
	bool has_mixed_maps;		/* the values of one map may differ in type */
	bool has_schema;			/* a schema registry must hold its schema */
	bool numbers_fields;		/* its bytes know a field by a number, which must outlast DDL */
	bool has_avro_schema;		/* that schema is Avro's, which a schema change quotes */
	bool is_json;				/* its bytes are JSON, so the json.* options apply */
	bool is_one_column;			/* it holds one column, and nothing around it */
	bool takes_value_column;	/* option "value.column" may stand in for it */
	bool needs_copy_text;		/* values must read as COPY prints them */
	bool needs_table_to_decode; /* its schema does not say which numbers are dates and times */
} KsFormatTraits;

/* Indexed by KsFormatId. */
extern const KsFormatTraits ks_format_traits[];

typedef enum KsEnvelopeId
{
#define KS_ENVELOPE(id, ...) id,
#include "common/options/envelope_list.h"
#undef KS_ENVELOPE
	KS_ENVELOPE_COUNT,
} KsEnvelopeId;

#define KS_MAX_DEFAULT_SETTINGS 3

/* How to create a topic, wherever the sink's options say nothing. */
typedef struct KsTopicDefaults
{
	int partitions; /* 0 leaves it to the broker */

	/*
	 * If this is 0, the number of replicas is left to the broker.  Otherwise we ask for several,
	 * because the broker's default is often one, whatever the size of the cluster.  If the topic
	 * then gets at least this many, we also require two of them to be in sync.
	 */
	int replicas_for_two_in_sync;

	/* If a broker refuses them, they are given up in this order. */
	KsOption settings[KS_MAX_DEFAULT_SETTINGS];
	bool must_be_compacted;
} KsTopicDefaults;

typedef struct KsEnvelopeTraits
{
	const char *name;
	int operations; /* the KS_OP_BIT() of each that makes a message */

	bool is_keyed;			   /* it follows a table key by key, so it needs old rows' keys */
	bool allows_keyless_table; /* though it is keyed; the messages then have no key */
	bool mirrors_table;		   /* its topic holds each key's current row, and no history */

	bool is_bare_row;			 /* a message's value is the row, with nothing around it */
	bool has_rows_as_maps;		 /* one schema, which lists no columns, serves all tables */
	bool has_times_in_ms;		 /* it cannot hold microseconds */
	bool needs_column_defaults;	 /* its schema has them, and the labels of enums */
	bool takes_debezium_options; /* such as "skipped.operations", and then no json.* options */
	bool takes_sequence_option;	 /* "flat.sequence" */

	const char *topic_pattern;	   /* the default of option "topic" */
	bool names_topics_as_debezium; /* after "topic.prefix"; see KsTopicNames */
	KsTopicDefaults topic_defaults;
} KsEnvelopeTraits;

/* Indexed by KsEnvelopeId. */
extern const KsEnvelopeTraits ks_envelope_traits[];

#endif
