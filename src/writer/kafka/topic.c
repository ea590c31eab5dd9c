/*
 * topic.c
 *		Keeps each topic's facts up to date with the cluster's metadata and settings.
 *
 * Topics live as long as the process, since messages in flight point to them.
 *
 * We never lower a partition count.  Only a stale broker, or a new topic of the same name, could
 * report fewer, and in the second case a survey finds the loss and the next writer starts afresh.
 */
#include "writer/kafka/topic.h"

#include <search.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "writer/kafka/admin.h"
#include "writer/kafka/client.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/topic_state.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"

/* Kafka's default for "max.message.bytes". */
#define DEFAULT_MAX_BATCH_BYTES 1048588

/* One broker may lag behind, so a topic must be missing this often to count as deleted. */
#define TIMES_MISSING_WHEN_DELETED 3

#define LOOK_UP_PAUSE_US (100 * KS_US_PER_MS)
#define MAX_REQUEST_LOOK_UPS 40

static KsTopic *topics;
static KsTopic **topics_end = &topics;
static void *topics_by_name;	  /* a tree of the same */
static uint64_t absorbed_version; /* of the metadata that the topics reflect */

bool
ks_topic_knows_settings(const KsTopic *topic)
{
	return topic->settings_known;
}

KsTopic *
ks_topic_first(void)
{
	return topics;
}

const KsTopicFacts *
ks_topic_facts(const KsTopic *topic)
{
	return &topic->facts;
}

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const KsTopicFacts *) a)->name, ((const KsTopicFacts *) b)->name);
}

static KsTopic *
find(const char *name)
{
	KsTopic **found = tfind(&(KsTopicFacts){.name = name}, &topics_by_name, compare_names);

	return found != NULL ? *found : NULL;
}

static void
absorb_partitions(KsTopic *topic, const rd_kafka_metadata_topic_t *entry)
{
	if (entry->partition_cnt > topic->facts.partitions)
		topic->facts.partitions = entry->partition_cnt;
	topic->leaderless_partition = -1;
	topic->fewest_in_sync = INT32_MAX;
	topic->under_replicated = 0;
	topic->replicas = entry->partitions[0].replica_cnt;
	for (int i = 0; i < entry->partition_cnt; i++)
	{
		topic->under_replicated += entry->partitions[i].isr_cnt < entry->partitions[i].replica_cnt;
		if (entry->partitions[i].leader < 0)
			topic->leaderless_partition = entry->partitions[i].id;
		if (entry->partitions[i].isr_cnt < topic->fewest_in_sync)
			topic->fewest_in_sync = entry->partitions[i].isr_cnt;
	}
}

/*
 * Bring a topic up to date with its entry in the metadata.  If the progress topic is gone, give up,
 * and let the next worker deal with that.  A survey judges the others.
 */
static void
absorb_topic(KsTopic *topic, const rd_kafka_metadata_topic_t *entry)
{
	bool missing = entry->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
	bool found = entry->err == RD_KAFKA_RESP_ERR_NO_ERROR && entry->partition_cnt > 0;
	KsError err;

	topic->metadata_code = entry->err;
	topic->times_missing = missing ? topic->times_missing + 1 : 0;
	topic->was_missing |= missing;
	topic->listed_partitions = found ? entry->partition_cnt : 0;
	if (found)
		absorb_partitions(topic, entry);

	if (topic->is_progress && topic->state == KS_TOPIC_READY &&
		topic->times_missing >= TIMES_MISSING_WHEN_DELETED)
	{
		ks_fail(&err, KS_ERROR_TRANSIENT, "progress topic \"%s\" was deleted", topic->facts.name);
		ks_give_up(&err);
	}
	if (topic->state != KS_TOPIC_READY && !found)
		topic->state = missing ? KS_TOPIC_MISSING : KS_TOPIC_UNKNOWN;
	else if (topic->state < KS_TOPIC_FOUND)
		topic->state = KS_TOPIC_FOUND;
}

/* Also a service, so that each probe's metadata reaches the topics. */
void
ks_topic_absorb_metadata(void)
{
	const rd_kafka_metadata_t *metadata = ks_client_metadata();

	if (absorbed_version == ks_client_metadata_version())
		return;
	absorbed_version = ks_client_metadata_version();
	for (int i = 0; i < metadata->topic_cnt; i++)
	{
		KsTopic *topic = metadata->topics[i].topic ? find(metadata->topics[i].topic) : NULL;

		if (topic != NULL && topic->handle != NULL)
			absorb_topic(topic, &metadata->topics[i]);
	}
}

KsTopic *
ks_topic_named(const char *name)
{
	KsTopic *topic = find(name);

	if (topic != NULL)
	{
		topic->is_dormant = false;
		return topic;
	}
	if (topics == NULL)
		ks_loop_add_service(ks_topic_absorb_metadata);
	topic = ks_alloc(sizeof(KsTopic));
	topic->facts.name = ks_strdup(name);
	topic->facts.max_age_ms = topic->facts.max_lead_ms = INT64_MAX;
	topic->leaderless_partition = -1;
	snprintf(topic->record.name, sizeof(topic->record.name), "%s", name);
	if (tsearch(topic, &topics_by_name, compare_names) == NULL)
		ks_internal_error("out of memory");
	*topics_end = topic;
	topics_end = &topic->next;
	return topic;
}

KsTopic *
ks_topic_declare(const char *name, const KsTableOptions *options)
{
	KsTopic *topic = ks_topic_named(name);

	topic->gets_keyless_rows |=
		options->key_columns.count == 0 && !ks_envelope_of(options)->is_keyed;
	if (topic->creation == NULL && options->topic_create)
		topic->creation = ks_creation_settings_for_table(options);
	return topic;
}

void
ks_topic_open_all(void)
{
	for (KsTopic *topic = topics; topic != NULL; topic = topic->next)
	{
		if (topic->handle == NULL && !topic->is_dormant)
			topic->handle = ks_client_open_topic(topic->facts.name, topic);
	}
}

void
ks_topic_look_up_all(void)
{
	ks_topic_open_all();
	ks_client_refresh();
	ks_topic_absorb_metadata();
}

void
ks_topic_inspect_all(void)
{
	ks_client_open_for_request();
	ks_topic_look_up_all();
}

int32_t
ks_topic_expected_partitions(const KsTopic *topic)
{
	if (topic->state >= KS_TOPIC_FOUND)
		return topic->facts.partitions;
	return topic->state == KS_TOPIC_MISSING && topic->creation != NULL ? topic->creation->partitions
																	   : -1;
}

void
ks_topic_check_access(const KsTopic *topic)
{
	if (ks_failure_is_denial(topic->metadata_code))
		ks_failure_raise_for_topic(topic->metadata_code, "use", topic->facts.name, "Describe");
}

bool
ks_topic_exists(KsTopic *topic)
{
	for (int attempt = 1;; attempt++)
	{
		ks_topic_look_up_all();
		ks_topic_check_access(topic);
		if (topic->state != KS_TOPIC_UNKNOWN)
			return topic->state != KS_TOPIC_MISSING;
		if (ks_client_serves_request() && attempt == MAX_REQUEST_LOOK_UPS)
			ks_failure_raise(topic->metadata_code, NULL, "could not look up topic \"%s\"",
							 topic->facts.name);
		ks_loop_pause(LOOK_UP_PAUSE_US);
	}
}

bool
ks_topic_inspect(KsTopic *topic)
{
	ks_client_open_for_request();
	return ks_topic_exists(topic);
}

bool
ks_topic_has_partition(const char *name, int32_t partition)
{
	KsTopic *topic = ks_topic_named(name);

	return partition < topic->facts.partitions ||
		   (ks_topic_exists(topic) && partition < topic->facts.partitions);
}

/*
 * Finish describing a topic whose "max.message.bytes" is "max_batch_bytes".
 *
 * The margin on a batch allows for data that compression makes larger.
 */
static void
set_limits(KsTopic *topic, int64_t max_batch_bytes)
{
	int64_t client_limit = ks_message_limit_bytes();
	int64_t safe_bytes = max_batch_bytes - max_batch_bytes / 32 - KS_MAX_FRAMING_BYTES;

	KS_ASSERT(topic->state == KS_TOPIC_FOUND);
	topic->facts.limited_by_client = !topic->settings_known || client_limit < max_batch_bytes;
	topic->facts.max_message_bytes =
		topic->facts.limited_by_client ? client_limit : max_batch_bytes;
	topic->max_batch_bytes = safe_bytes;
	topic->state = KS_TOPIC_DESCRIBED;
}

/* Before Kafka 3.6, one setting gave both limits. */
static void
absorb_timestamp_limits(KsTopicFacts *facts, const KsAdminResult *result)
{
	int64_t both = ks_admin_number(result, "message.timestamp.difference.max.ms", INT64_MAX);
	bool is_checked =
		strcmp(ks_admin_setting(result, "message.timestamp.type", ""), "CreateTime") == 0;

	facts->max_age_ms =
		is_checked ? ks_admin_number(result, "message.timestamp.before.max.ms", both) : INT64_MAX;
	facts->max_lead_ms =
		is_checked ? ks_admin_number(result, "message.timestamp.after.max.ms", both) : INT64_MAX;
}

/*
 * Take a topic's settings from the broker's answer.  If we may not have them, assume the defaults.
 */
static void
absorb_settings(const KsAdminResult *result, void *context)
{
	KsTopic *topic = find(result->name);
	const char *policy;
	const char *codec;

	if (topic == NULL || topic->state != KS_TOPIC_FOUND)
		return;
	topic->hides_settings = ks_admin_declined(result->code);
	if (topic->hides_settings)
		set_limits(topic, DEFAULT_MAX_BATCH_BYTES);
	if (result->code != RD_KAFKA_RESP_ERR_NO_ERROR)
		return;
	policy = ks_admin_setting(result, "cleanup.policy", "delete");
	codec = ks_admin_setting(result, "compression.type", "producer");
	topic->facts.stored_codec =
		ks_codec_named(strcmp(codec, "producer") == 0 ? ks_sink->options.compression : codec);
	topic->settings_known = true;
	absorb_timestamp_limits(&topic->facts, result);
	topic->facts.compacted = strstr(policy, "compact") != NULL;
	topic->expires = strstr(policy, "delete") != NULL;
	topic->min_in_sync = (int) ks_admin_number(result, "min.insync.replicas", 1);
	set_limits(topic, ks_admin_number(result, "max.message.bytes", DEFAULT_MAX_BATCH_BYTES));
}

void
ks_topic_describe_all(void)
{
	const char **names = ks_alloc(0);
	int count = 0;

	for (KsTopic *topic = topics; topic != NULL; topic = topic->next)
	{
		if (topic->state != KS_TOPIC_FOUND)
			continue;
		names = ks_realloc(names, (count + 1) * sizeof(char *));
		names[count++] = topic->facts.name;
	}
	if (count > 0 && ks_admin_declined(ks_admin_describe(RD_KAFKA_RESOURCE_TOPIC, names, count,
														 absorb_settings, NULL)))
	{
		for (int i = 0; i < count; i++)
			absorb_settings(
				&(KsAdminResult){.name = names[i], .code = RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE},
				NULL);
	}
	ks_free(names);
}

bool
ks_topic_explain_stall(const KsTopic *topic, KsError *err)
{
	if (topic->state < KS_TOPIC_FOUND)
		return false;
	if (topic->leaderless_partition >= 0)
		ks_detail(err, "Partition %d of topic \"%s\" has no leader.", topic->leaderless_partition,
				  topic->facts.name);
	else if (topic->fewest_in_sync < topic->min_in_sync && topic->fewest_in_sync < topic->replicas)
		ks_detail(err,
				  "A partition of topic \"%s\" has %d in sync, and \"min.insync.replicas\" is %d.",
				  topic->facts.name, topic->fewest_in_sync, topic->min_in_sync);
	else
		return false;
	ks_hint(err, "Bring back the brokers that hold the topic's replicas.");
	return true;
}
