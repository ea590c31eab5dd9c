/*
 * plan.c
 *		The defaults of created topics.
 */
#include "writer/kafka/plan.h"

#include "common/alloc.h"
#include "writer/kafka/failure.h"

#define DURABLE_REPLICAS 3
#define MIN_IN_SYNC "min.insync.replicas"

#define SETTINGS(...) ((const KsOption[]){__VA_ARGS__, {0}})

typedef struct Defaults
{
	int partitions; /* 0 leaves it to the broker */
	bool is_durable;
	const KsOption *settings; /* up to a NULL name */
} Defaults;

static const KsOption week_of_events[] = {
	{"retention.ms", "604800000"},
	{"segment.ms", "3600000"},
	{"compression.type", "snappy"},
	{0},
};

static const KsOption year_of_changes[] = {
	{"retention.ms", "31536000000"},
	{"compression.type", "gzip"},
	{0},
};

static const KsOption month_of_letters[] = {
	{"retention.ms", "2592000000"},
	{"compression.type", "gzip"},
	{0},
};

static const Defaults envelope_defaults[KS_ENVELOPE_MAX + 1] = {
	[KS_ENVELOPE_UPSERT] = {.settings = SETTINGS({"cleanup.policy", "compact"})},
	[KS_ENVELOPE_CHANGE_EVENT] = {8, true, week_of_events},
	[KS_ENVELOPE_FLAT] = {8, true, week_of_events},
	[KS_ENVELOPE_SCHEMA_CHANGE] = {1, true, year_of_changes},
	[KS_ENVELOPE_DLQ_RECORD] = {1, true, month_of_letters},
};

static const char *
copy_of(const char *text)
{
	return memcpy(ks_alloc(strlen(text) + 1), text, strlen(text) + 1);
}

static void
set_unless_given(KsTopicPlan *plan, const KsOption *setting)
{
	if (ks_option_list_get(&plan->config, setting->name) == NULL)
		ks_option_list_set(&plan->config, copy_of(setting->name), copy_of(setting->value));
}

KsTopicPlan *
ks_plan_create(int partitions, int replicas, const KsOptionList *config)
{
	KsTopicPlan *plan = ks_alloc(sizeof(KsTopicPlan));

	plan->partitions = partitions;
	plan->replicas = replicas;
	for (int i = 0; i < config->count; i++)
		set_unless_given(plan, &config->items[i]);
	return plan;
}

KsTopicPlan *
ks_plan_for_options(const KsOptions *options)
{
	const Defaults *defaults = &envelope_defaults[options->envelope];
	KsTopicPlan *plan = ks_plan_create(options->topic_partitions, options->topic_replication_factor,
									   &options->topic_config);

	if (plan->partitions == -1 && defaults->partitions > 0)
		plan->partitions = defaults->partitions;
	plan->is_durable = defaults->is_durable;
	for (const KsOption *setting = defaults->settings; setting && setting->name; setting++)
		set_unless_given(plan, setting);
	return plan;
}

void
ks_plan_free(KsTopicPlan *plan)
{
	if (plan == NULL)
		return;
	for (int i = 0; i < plan->config.count; i++)
	{
		ks_free((void *) plan->config.items[i].name);
		ks_free((void *) plan->config.items[i].value);
	}
	ks_option_list_free(&plan->config);
	ks_free(plan);
}

rd_kafka_NewTopic_t *
ks_plan_request(const KsTopicPlan *plan, const char *name, int brokers)
{
	int replicas = plan->replicas;
	char reason[KS_ERROR_TEXT_BYTES];
	rd_kafka_NewTopic_t *request;

	if (plan->is_durable && replicas == -1)
		replicas = brokers < 1 ? 1 : brokers < DURABLE_REPLICAS ? brokers : DURABLE_REPLICAS;
	request = rd_kafka_NewTopic_new(name, plan->partitions, replicas, reason, sizeof(reason));
	if (request == NULL)
		ks_failure_raise(RD_KAFKA_RESP_ERR_INVALID_PARTITIONS, reason,
						 "could not create topic \"%s\"", name);
	for (int i = 0; i < plan->config.count; i++)
		rd_kafka_NewTopic_set_config(request, plan->config.items[i].name,
									 plan->config.items[i].value);
	if (plan->is_durable && ks_option_list_get(&plan->config, MIN_IN_SYNC) == NULL)
		rd_kafka_NewTopic_set_config(request, MIN_IN_SYNC, replicas > 1 ? "2" : "1");
	return request;
}
