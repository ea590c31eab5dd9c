/*
 * changes.c
 *		Sends each change of a batch: finds its topic, encodes it, and checks its messages.
 *
 * Every row passes through here.  Most go straight from ks_changes_send_batch() to send_messages(),
 * so keep that path short; all that is rare belongs in send_any_change().
 */
#include "writer/send/changes.h"

#include "common/base/alloc.h"
#include "common/options/parse.h"
#include "writer/kafka/topic_creation.h"
#include "writer/kafka/topic_watch.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/send/bad_record.h"
#include "writer/send/dead_letter.h"
#include "writer/send/epoch.h"
#include "writer/send/schema_change.h"
#include "writer/send/subjects.h"
#include "writer/send/wal_requests.h"

#define ROW_TEXT_BYTES 512

/* One of the sink's tables, or the stream of its schema changes or of its WAL requests. */
typedef struct Table
{
	const KsSchema *schema;
	KsTableOptions options;
	KsEnvelope *envelope; /* NULL for WAL requests */

	KsDestination *destination; /* of the current change; NULL if it has none */
	const char *topic;			/* the name that it asked for, even if that was refused */
	KsDestination fixed;		/* without "topic.column" */
	KsDestinations chosen;		/* with it */

	bool is_plain; /* has send_any_change() found that the short path will do? */
} Table;

/* Both are indexed by schema id, and may hold NULLs. */
static KsSchema **schemas;
static Table **tables;
static uint32_t ntables;

static KsBatch batch;

static Table *
open_table(const KsSchema *schema)
{
	Table *table = ks_alloc(sizeof(Table));
	KsError err;

	table->schema = schema;
	if (schema->role == KS_SCHEMA_OF_WAL_REQUESTS)
		return table;
	if (schema->role == KS_SCHEMA_OF_SCHEMA_CHANGES)
		table->options = ks_options_for_own_topic(&ks_sink->options, KS_ENVELOPE_SCHEMA_CHANGE);
	else if (!ks_table_options_parse(&schema->options, &table->options, &err))
		ks_give_up(&err);
	table->envelope = ks_envelope_open(schema, &table->options, &err);
	if (table->envelope == NULL)
		ks_give_up(&err);
	if (table->options.topic_column == NULL)
	{
		ks_destination_init(&table->fixed, schema->topic, &table->options);
		table->destination = &table->fixed;
		table->topic = schema->topic;
	}
	return table;
}

void
ks_changes_define_table(KsBytes payload)
{
	KsError err;
	KsSchema *schema = ks_schema_decode(payload, &err);
	Table *old;

	if (schema == NULL)
		ks_give_up(&err);
	if (tables == NULL)
	{
		schemas = ks_alloc(0);
		tables = ks_alloc(0);
	}
	if (schema->id >= ntables)
	{
		schemas = ks_realloc(schemas, ((size_t) schema->id + 1) * sizeof(KsSchema *));
		tables = ks_realloc(tables, ((size_t) schema->id + 1) * sizeof(Table *));
	}
	for (; ntables <= schema->id; ntables++)
	{
		schemas[ntables] = NULL;
		tables[ntables] = NULL;
	}
	if ((old = tables[schema->id]) != NULL)
	{
		ks_envelope_close(old->envelope);
		ks_destinations_free(&old->chosen);
		ks_table_options_free(&old->options);
		ks_free(old);
		ks_schema_free(schemas[schema->id]);
	}
	schemas[schema->id] = schema;
	tables[schema->id] = open_table(schema);
}

static inline KsChangeId
change_id_of(const KsChange *change)
{
	return ks_change_id_of(&batch.transactions[change->transaction], change);
}

/* Name the change's row, for an error.  Valid until the next call. */
static const char *
describe(const Table *table, const KsChange *change)
{
	static char row[ROW_TEXT_BYTES];

	ks_envelope_describe_row(table->envelope, &batch, change, row, sizeof(row));
	return row;
}

/* Does the message keep its topic's rules?  If not, "err" says which it breaks. */
static inline bool
is_acceptable(Table *table, const KsChange *change, const KsBuffer *out, const KsMessage *message,
			  KsError *err)
{
	KsRule rule = ks_destination_check(table->destination, out, message);

	return rule == KS_RULE_NONE ||
		   ks_destination_explain(table->destination, rule, message, describe(table, change),
								  ks_envelope_largest_column(table->envelope, &batch, change), err);
}

/* Give the message a partition, unless its envelope has. */
static inline void
route(const Table *table, const KsBuffer *out, KsMessage *message)
{
	if (message->partition < 0)
		ks_destination_route(table->destination, out, message);
}

/*
 * Send a change that makes any number of messages, such as a TRUNCATE for each partition, one
 * message at a time.  They are about the same size, so a topic that refuses one mostly refuses the
 * first.
 */
static bool
send_series(Table *table, const KsChange *change, int64_t length, KsError *err)
{
	for (uint32_t i = 0; i < length; i++)
	{
		KsBuffer *out = ks_producer_buffer();
		KsMessage message;

		if (!ks_envelope_encode_in_series(table->envelope, &batch, change, i, out, &message, err))
			return false;
		route(table, out, &message);
		if (!is_acceptable(table, change, out, &message, err))
			return false;
		ks_destination_add(table->destination, out, &message, change_id_of(change));
	}
	return true;
}

/* Send all of a change's messages, or if one is bad, none. */
static bool
send_messages(Table *table, const KsChange *change, KsError *err)
{
	KsMessage messages[KS_MAX_MESSAGES_PER_CHANGE];
	KsBuffer *out = ks_producer_buffer();
	size_t start = out->length;
	int count = ks_envelope_encode(table->envelope, &batch, change, out, messages, err);

	for (int i = 0; i < count; i++)
	{
		route(table, out, &messages[i]);
		if (!is_acceptable(table, change, out, &messages[i], err))
		{
			ks_buffer_truncate(out, start);
			return false;
		}
	}
	for (int i = 0; i < count; i++)
		ks_destination_add(table->destination, out, &messages[i], change_id_of(change));
	return count >= 0;
}

/* With "topic.column": find the destination that the row asks for. */
static bool
choose_destination(Table *table, const KsChange *change, KsError *err)
{
	KsNewTopic new_topic = {.partitions = table->options.topic_partitions};

	table->destination = NULL;
	table->topic = "";
	if (!ks_envelope_topic(table->envelope, &batch, change, &table->topic, &new_topic, err))
		return false;
	table->destination =
		ks_destinations_get(&table->chosen, table->topic, &table->options, &new_topic, err);
	return table->destination != NULL ||
		   ks_destination_name_in_error(table->topic, describe(table, change), err);
}

/*
 * Find the change's topic and its schemas' ids, which even a dead letter needs.  If the worker has
 * marked the change as a bad record, that is the error: any other fault may only follow from it.
 */
static bool
prepare_change(Table *table, const KsChange *change, KsError *err)
{
	bool is_ready =
		(table->options.topic_column == NULL || choose_destination(table, change, err)) &&
		ks_subjects_apply(table->envelope, table->schema, table->destination, err);

	return (is_ready || ks_error_is_bad_record(err)) &&
		   ks_envelope_check_change(table->envelope, &batch, change, err) && is_ready;
}

/*
 * Send a change by the long path, which deals with every case.  False, with an error, if it fails.
 */
static bool
send_any_change(Table *table, const KsChange *change, KsError *err)
{
	bool is_schema_change = table->schema->role == KS_SCHEMA_OF_SCHEMA_CHANGES;
	bool goes_alone;
	int64_t length;

	/* A compacted topic takes no message without a key.  The worker has it repaired instead. */
	if (change->operation == KS_OP_TRUNCATE &&
		ks_topic_watch_is_compacted(table->fixed.topic, &table->options))
		return true;
	if (!prepare_change(table, change, err))
		return false;
	if ((ks_bad_record_has_rejections &&
		 ks_bad_record_was_rejected(change_id_of(change), table->destination, err)) ||
		(ks_bad_record_expects_replay &&
		 ks_bad_record_is_risky_replay(change_id_of(change), table->destination,
									   ks_envelope_of(&table->options)->is_keyed, err)))
		return ks_destination_name_in_error(table->topic, describe(table, change), err);
	table->is_plain =
		table->options.topic_column == NULL && !is_schema_change && !ks_bad_record_has_rejections;

	if (is_schema_change)
		ks_schema_change_prepare(table->envelope, &batch, change);
	goes_alone = ks_bad_record_has_rejections &&
				 ks_bad_record_is_suspect(change_id_of(change), table->destination);
	if (goes_alone)
		ks_producer_drain();
	length = ks_envelope_series_length(table->envelope, &batch, change,
									   table->destination->facts->partitions);
	if (!(length < 0 ? send_messages(table, change, err) : send_series(table, change, length, err)))
		return false;
	if (goes_alone)
		ks_producer_drain();
	return true;
}

/* Make a dead letter of a change that has failed, or give up if the sink must stop at it. */
static void
set_aside(const Table *table, const KsChange *change, bool is_past_mending, KsError *err)
{
	/* Encoding the row again may overwrite the name that it chose. */
	char *topic = ks_strdup(table->topic);
	KsDeadLetter dead_letter = ks_bad_record_judge(&batch, change, topic, is_past_mending, err);

	dead_letter.is_compacted = table->destination != NULL && table->destination->facts->compacted;
	if (table->schema->role == KS_SCHEMA_OF_TABLE)
		ks_dead_letter_post_change(&dead_letter, table->envelope, table->schema, &batch, change);
	else
		ks_dead_letter_post(&dead_letter, batch.epoch);
	ks_free(topic);
}

void
ks_changes_send_batch(KsBytes payload)
{
	KsError err;

	if (!ks_batch_open(&batch, payload, schemas, ntables, &err))
		ks_give_up(&err);
	ks_epoch_begin_batch(&batch);

	/* Have the topics ready first, so that the short path need not ask. */
	for (uint32_t i = 0; i < batch.nchunks; i++)
	{
		if (tables[batch.chunks[i].schema_id]->fixed.topic != NULL)
			ks_topic_creation_ensure(tables[batch.chunks[i].schema_id]->fixed.topic);
	}
	for (const KsChange *change = batch.changes; change < batch.changes + batch.nchanges; change++)
	{
		Table *table = tables[batch.chunks[change->chunk].schema_id];
		bool is_plain;

		ks_epoch_begin_change((uint32_t) (change - batch.changes));
		is_plain = table->is_plain && change->operation != KS_OP_TRUNCATE &&
				   !ks_bad_record_expects_replay && batch.nbad_records == 0;
		if (table->envelope == NULL)
			ks_wal_requests_send(&batch, change);
		else if (!(is_plain ? send_messages(table, change, &err)
							: send_any_change(table, change, &err)))
			set_aside(table, change, false, &err);
		else if (change->nunavailable > 0 &&
				 !ks_envelope_check_values(table->envelope, &batch, change, &err))
			set_aside(table, change, true, &err);
	}
	ks_epoch_end_batch();
}

void
ks_changes_visit_tables(KsTableVisitor visit, void *context)
{
	for (uint32_t id = 0; id < ntables; id++)
	{
		if (tables[id] != NULL && tables[id]->fixed.topic != NULL)
			visit(schemas[id], tables[id]->envelope, context);
	}
}
