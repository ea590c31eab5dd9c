/*
 * verify.c
 *		The writer's part of a comparison: hashes the row that a message holds, and nothing else.
 *
 * A table's rows are encoded as the sink would send them, and then read like any message of the
 * topic.  Avro and Protobuf are first turned into JSON.  Nulls do not count, and nor do columns
 * that are no longer sent, so a message is not stale merely because a column was added or dropped.
 */
#include "writer/requests/verify.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/json_scan.h"
#include "common/options/parse.h"
#include "writer/format/name.h"
#include "writer/kafka/consumer.h"
#include "writer/kafka/partitioner.h"
#include "writer/kafka/topic.h"
#include "writer/readback/message_to_json.h"
#include "writer/runtime/hash.h"
#include "writer/runtime/loop.h"
#include "writer/send/subjects.h"

#define REPLY_BYTES ((size_t) 256 << 10)

/* The hash of a row that cannot be encoded.  A message is as unlikely to have it as any other. */
#define BAD_RECORD_HASH UINT64_MAX

static struct
{
	KsSchema *schema;
	KsTableOptions options;
	KsEnvelope *envelope;
	uint64_t *names; /* the hashes of the names of the columns in the value, in order */
	size_t nnames;
	KsBuffer name;
	KsBatch batch;
	KsBuffer encoded;
	KsBuffer json;
	KsBuffer digests;
	bool has_warned; /* of a bad record; there may be millions */

	KsTopic *topic;
	bool is_compacted;
	bool is_marked;
	int partitions;		   /* the length of the next two arrays */
	KsOffsetRange *unread; /* up to the last mark */
	int64_t *recent_from;  /* where the partition ended at the first mark */
} verify;

static int
compare_hashes(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *) a;
	uint64_t right = *(const uint64_t *) b;

	return (left > right) - (left < right);
}

/* Note the names of the value's columns: as they are, and as the format's identifiers. */
static void
list_names(void)
{
	static const KsNameUse uses[] = {KS_NAME_FIELD, KS_NAME_PROTOBUF_FIELD};
	KsProjection columns = ks_value_columns(verify.schema);

	verify.names = ks_alloc(columns.count * (1 + KS_LENGTHOF(uses)) * sizeof(uint64_t));
	for (uint32_t i = 0; i < columns.count; i++)
	{
		const char *label = verify.schema->fields[columns.fields[i]].label;

		verify.names[verify.nnames++] = ks_hash((KsBytes){label, strlen(label)}, 0);
		for (size_t use = 0; use < KS_LENGTHOF(uses); use++)
		{
			verify.name.length = 0;
			ks_append_identifier(&verify.name, label, uses[use]);
			verify.names[verify.nnames++] = ks_hash(ks_buffer_bytes(&verify.name), 0);
		}
	}
	qsort(verify.names, verify.nnames, sizeof(uint64_t), compare_hashes);
	ks_free(columns.fields);
}

/* Hash a row's fields in any order, less nulls and all but the columns that are sent.  Never 0. */
static uint64_t
hash_members(KsBytes object)
{
	uint64_t sum = 0;
	KsBytes name;
	KsBytes value;

	if (!ks_json_enter(&object, '{'))
		return ks_hash(object, 0);
	while (ks_json_next_member(&object, &name, &value))
	{
		uint64_t hash;

		verify.name.length = 0;
		if (ks_json_is(value, "null") || !ks_json_unquote(&verify.name, name))
			continue;
		hash = ks_hash(ks_buffer_bytes(&verify.name), 0);
		if (bsearch(&hash, verify.names, verify.nnames, sizeof(hash), compare_hashes) != NULL)
			sum += ks_hash(value, hash);
	}
	return sum != 0 ? sum : 1;
}

/*
 * A value that this envelope could not have made counts as some row, so it is stale or an orphan.
 */
static uint64_t
hash_json(KsBytes json)
{
	KsValueHolds holds = ks_envelope_find_row(verify.envelope, &json);

	if (holds == KS_HOLDS_ROW)
		return hash_members(json);
	return holds == KS_HOLDS_DELETION ? 0 : ks_hash(json, 0);
}

/*
 * Hash the row in a message's value; 0 if the message deletes its key.  A value that "is_own" has
 * just been encoded here, and is read without the registry.
 */
static uint64_t
hash_value(KsBytes value, bool is_own)
{
	const KsFormatTraits *format = ks_format_of(&verify.options);

	if (value.data == NULL)
		return 0;
	if (format->is_json && verify.options.value_column == NULL)
		return hash_json(value);
	verify.json.length = 0;
	if (format->has_schema &&
		(is_own ? ks_own_message_to_json(verify.envelope, KS_PART_VALUE, value, &verify.json)
				: ks_message_is_like_own(verify.envelope, KS_PART_VALUE, value) &&
					  ks_message_to_json(value, &verify.json)))
		return hash_json(ks_buffer_bytes(&verify.json));
	return ks_hash(value, 0);
}

/* Digests are collected apart from the reply, since a wait may send others in between. */
static void
send_digests(void)
{
	ks_buffer_append(ks_loop_begin_reply(), verify.digests.data, verify.digests.length);
	ks_loop_send_reply(KS_MSG_DIGESTS);
	verify.digests.length = 0;
}

/* Extend the arrays to partitions that we have not seen yet. */
static void
add_partitions(int count)
{
	KsOffsetRange *stable = ks_alloc(count * sizeof(KsOffsetRange));

	ks_consumer_open(verify.schema->topic);
	ks_consumer_stable_ranges(stable, count);
	verify.unread = ks_realloc(verify.unread, count * sizeof(KsOffsetRange));
	verify.recent_from = ks_realloc(verify.recent_from, count * sizeof(int64_t));
	for (; verify.partitions < count; verify.partitions++)
	{
		verify.unread[verify.partitions] = stable[verify.partitions];
		verify.recent_from[verify.partitions] = 0;
	}
	ks_free(stable);
}

/*
 * Note where each partition ends now, so that the next read goes up to there.  A missing topic
 * counts as empty.
 *
 * We take the end of the log, and not the last stable offset, behind which another producer's open
 * transaction could hide messages of ours.
 */
static void
mark(void)
{
	const KsTopicFacts *facts = ks_topic_facts(verify.topic);
	uint64_t unread = 0;
	KsError err;

	if (ks_topic_inspect(verify.topic))
	{
		if (verify.partitions < facts->partitions)
			add_partitions(facts->partitions);
		for (int i = 0; i < verify.partitions; i++)
		{
			verify.unread[i].end = ks_consumer_log_end(i);
			if (!verify.is_marked)
				verify.recent_from[i] = verify.unread[i].end;
			if (verify.unread[i].end > verify.unread[i].start)
				unread += verify.unread[i].end - verify.unread[i].start;
		}
	}

	/* After the first mark: the schema of any key before that has been registered. */
	if (!verify.is_marked && !ks_subjects_find(verify.envelope, verify.schema, KS_PART_KEY, &err))
		ks_give_up(&err);
	verify.is_marked = true;
	ks_put_u64(ks_loop_begin_reply(), unread);
	ks_loop_send_reply(KS_MSG_VERIFY_STATE);
}

/* If there is no topic yet, or we may not see its settings, go by how the sink would create it. */
static bool
is_compacted(void)
{
	if (ks_topic_inspect(verify.topic))
		ks_topic_describe_all();
	if (ks_topic_knows_settings(verify.topic))
		return ks_topic_facts(verify.topic)->compacted;
	return ks_options_compact_topic(&verify.options);
}

static void
begin(KsBytes payload)
{
	KsError err;

	if ((verify.schema = ks_schema_decode(payload, &err)) == NULL ||
		!ks_table_options_parse(&verify.schema->options, &verify.options, &err) ||
		(verify.envelope = ks_envelope_open(verify.schema, &verify.options, &err)) == NULL)
		ks_give_up(&err);
	if (ks_format_of(&verify.options)->needs_table_to_decode)
		ks_message_to_json_add_table(payload);
	ks_buffer_init(&verify.name);
	ks_buffer_init(&verify.encoded);
	ks_buffer_init(&verify.json);
	ks_buffer_init(&verify.digests);
	list_names();
	verify.topic = ks_topic_named(verify.schema->topic);
	verify.unread = ks_alloc(0);
	verify.recent_from = ks_alloc(0);
	verify.is_compacted = is_compacted();
	ks_put_u64(ks_loop_begin_reply(), verify.is_compacted);
	ks_loop_send_reply(KS_MSG_VERIFY_STATE);
}

/* Where the sink would put a message with this key, whose row may name a partition. */
static uint32_t
partition_of(KsBytes key, int32_t explicit_partition)
{
	KsPartitioner partitioner = ks_partitioner(verify.options.partitioner, 0, 0);
	KsRouting routing = {.key = key, .explicit_partition = explicit_partition};
	int32_t partition = verify.partitions > 0
							? ks_partitioner_choose(&partitioner, &routing, verify.partitions)
							: -1;

	return partition >= 0 && partition < verify.partitions ? (uint32_t) partition
														   : KS_ANY_PARTITION;
}

/*
 * No message can equal a row that is a bad record, so its key will count as missing or stale.  If
 * even the key cannot be encoded we must give up, or the row's message would be taken for an
 * orphan.
 */
static void
digest_bad_record(const KsChange *change, const KsError *err)
{
	KsSpan key = ks_envelope_encode_key(verify.envelope, &verify.batch, change, &verify.encoded);

	if (key.length < 0)
		ks_give_up(err);
	if (!verify.has_warned)
		ks_loop_warn(err);
	verify.has_warned = true;
	ks_put_digest(&verify.digests,
				  &(KsDigest){.key = ks_span_bytes(&verify.encoded, key),
							  .value = BAD_RECORD_HASH,
							  .position = change->ordinal,
							  .partition = partition_of(ks_span_bytes(&verify.encoded, key), -1)});
}

/* Encode a row as the sink would, and add the digest of its message. */
static void
digest_row(const KsChange *change)
{
	KsMessage messages[KS_MAX_MESSAGES_PER_CHANGE];
	KsDigest digest = {.position = change->ordinal};
	KsBuffer *encoded = &verify.encoded;
	KsError err;
	int count;

	encoded->length = 0;
	if (!ks_envelope_check_change(verify.envelope, &verify.batch, change, &err) ||
		(count = ks_envelope_encode(verify.envelope, &verify.batch, change, encoded, messages,
									&err)) < 0)
		digest_bad_record(change, &err);
	else if (count > 0 && messages[0].key.length >= 0)
	{
		digest.key = ks_span_bytes(encoded, messages[0].key);
		digest.partition = partition_of(digest.key, messages[0].partition);
		digest.value = hash_value(ks_span_bytes(encoded, messages[0].value), true);
		ks_put_digest(&verify.digests, &digest);
	}
	else if (count > 0 && verify.is_compacted)
		ks_put_digest(&verify.digests, &digest);
}

/* A message with no key says nothing about any row. */
static void
digest_message(const KsConsumed *message, void *context)
{
	KsDigest digest = {
		.key = message->key,
		.position = message->offset,
		.partition = message->partition,
		.is_recent = message->offset >= verify.recent_from[message->partition],
	};

	if (message->key.data == NULL)
		return;
	digest.value = hash_value(message->value, false);
	ks_put_digest(&verify.digests, &digest);
	if (verify.digests.length >= REPLY_BYTES)
		send_digests();
}

/* Read on to the last mark.  An empty reply ends the answer. */
static void
digest_topic(void)
{
	if (verify.partitions > 0)
		ks_consumer_read(verify.unread, verify.partitions, digest_message, NULL);
	for (int i = 0; i < verify.partitions; i++)
		verify.unread[i].start = verify.unread[i].end;
	if (verify.digests.length > 0)
		send_digests();
	send_digests();
}

void
ks_verify_step(KsMessageType type, KsBytes payload)
{
	KsError err;

	if ((type == KS_MSG_VERIFY_BEGIN) != (verify.schema == NULL))
		ks_internal_error("unexpected command");
	if (type == KS_MSG_VERIFY_BEGIN)
		begin(payload);
	else if (type == KS_MSG_VERIFY_ROWS)
	{
		if (!ks_batch_open(&verify.batch, payload, &verify.schema, 1, &err))
			ks_give_up(&err);
		for (uint32_t i = 0; i < verify.batch.nchanges; i++)
			digest_row(&verify.batch.changes[i]);
		send_digests();
	}
	else if (type == KS_MSG_VERIFY_MARK)
		mark();
	else
		digest_topic();
}
