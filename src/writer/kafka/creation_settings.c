/*
 * creation_settings.c
 *		Adds our defaults to a new topic's settings, and does without those that a broker refuses.
 *
 * Managed clusters forbid some settings, and other brokers do not know them.  A refusal names its
 * cause only in prose, which may just as well list what is allowed, so we go by its code alone.  We
 * try leaving out one of our choices, then two, and so on, and pass over each combination that an
 * earlier refusal has ruled out.  So no more is left out than must be, in at most 64 attempts.
 */
#include "writer/kafka/creation_settings.h"

#include <stdio.h>
#include <sys/param.h>

#include "common/base/alloc.h"
#include "writer/kafka/failure.h"
#include "writer/runtime/configuration.h"

#define DURABLE_REPLICAS 3
#define MIN_IN_SYNC "min.insync.replicas"
#define CLEANUP_POLICY "cleanup.policy"

/*
 * The bits of our choices, with those that matter least first.  Below these come the bits of the
 * entries in KsTopicDefaults.settings.
 */
#define CHOICE_PARTITIONS (1U << KS_MAX_DEFAULT_SETTINGS)
#define CHOICE_MIN_IN_SYNC (CHOICE_PARTITIONS << 1)
#define CHOICE_REPLICAS (CHOICE_MIN_IN_SYNC << 1)
#define COMBINATIONS (CHOICE_REPLICAS << 1)
#define CHOICES_OF_CONFIG ((CHOICE_PARTITIONS - 1) | CHOICE_MIN_IN_SYNC)

_Static_assert(COMBINATIONS <= 64, "each combination needs a bit of ruled_out");

/* For a progress topic.  Kafka never compacts the active log segment, so that should be small. */
static const KsTopicDefaults progress = {
	.partitions = 1,
	.replicas_for_two_in_sync = DURABLE_REPLICAS,
	.settings = {{"segment.bytes", "67108864"}},
	.must_be_compacted = true,
};

/*
 * At-least-once can do with a broker that cannot compact, since it can do without a record that has
 * expired.  The retention, a week, counts only there.
 */
static const KsTopicDefaults progress_as_evidence = {
	.partitions = 1,
	.replicas_for_two_in_sync = DURABLE_REPLICAS,
	.settings = {{"segment.bytes", "67108864"},
				 {"retention.ms", "604800000"},
				 {CLEANUP_POLICY, "compact"}},
};

static bool
is_required(const KsCreationSettings *creation, const char *setting)
{
	return ks_option_list_get(&creation->config, setting) != NULL;
}

/* Each default that the user's settings do not override becomes one of our choices. */
static KsCreationSettings *
make_settings(const KsTopicDefaults *defaults, int partitions, int replicas,
			  const KsOptionList *config)
{
	KsCreationSettings *creation = ks_alloc(sizeof(KsCreationSettings));
	bool is_durable = defaults->replicas_for_two_in_sync > 0;

	creation->defaults = defaults;
	creation->partitions = creation->required_partitions = partitions;
	creation->replicas = replicas;
	for (int i = 0; i < config->count; i++)
		ks_option_list_set(&creation->config, ks_strdup(config->items[i].name),
						   ks_strdup(config->items[i].value));
	if (defaults->must_be_compacted && !is_required(creation, CLEANUP_POLICY))
		ks_option_list_set(&creation->config, ks_strdup(CLEANUP_POLICY), ks_strdup("compact"));

	for (int i = 0; i < KS_MAX_DEFAULT_SETTINGS && defaults->settings[i].name != NULL; i++)
	{
		if (!is_required(creation, defaults->settings[i].name))
			creation->choices |= 1U << i;
	}
	if (partitions == -1 && defaults->partitions > 0)
	{
		creation->partitions = defaults->partitions;
		creation->choices |= CHOICE_PARTITIONS;
	}
	if (is_durable && !is_required(creation, MIN_IN_SYNC))
		creation->choices |= CHOICE_MIN_IN_SYNC;
	if (is_durable && replicas == -1)
		creation->choices |= CHOICE_REPLICAS;
	return creation;
}

KsCreationSettings *
ks_creation_settings_for_table(const KsTableOptions *options)
{
	return make_settings(&ks_envelope_of(options)->topic_defaults, options->topic_partitions,
						 options->topic_replication_factor, &options->topic_config);
}

KsCreationSettings *
ks_creation_settings_for_progress(void)
{
	bool holds_position = ks_sink->options.guarantee == KS_EXACTLY_ONCE;

	return make_settings(holds_position ? &progress : &progress_as_evidence, -1, -1,
						 &(KsOptionList){0});
}

void
ks_creation_settings_free(KsCreationSettings *creation)
{
	if (creation == NULL)
		return;
	for (int i = 0; i < creation->config.count; i++)
	{
		ks_free((void *) creation->config.items[i].name);
		ks_free((void *) creation->config.items[i].value);
	}
	ks_option_list_free(&creation->config);
	ks_free(creation);
}

bool
ks_creation_settings_are_optional(const KsCreationSettings *creation)
{
	return creation->required_partitions == -1 && creation->replicas == -1 &&
		   creation->config.count == 0;
}

bool
ks_creation_settings_need_only_compaction(const KsCreationSettings *creation)
{
	return creation->defaults->must_be_compacted && creation->config.count == 1 &&
		   strcmp(creation->config.items[0].value, "compact") == 0;
}

rd_kafka_NewTopic_t *
ks_creation_settings_request(const KsCreationSettings *creation, const char *name, int brokers)
{
	const KsTopicDefaults *defaults = creation->defaults;
	unsigned kept = creation->choices & ~creation->omitted;
	int partitions =
		kept & CHOICE_PARTITIONS ? defaults->partitions : creation->required_partitions;
	int replicas =
		kept & CHOICE_REPLICAS ? MAX(1, MIN(brokers, DURABLE_REPLICAS)) : creation->replicas;
	char reason[KS_ERROR_TEXT_BYTES];
	rd_kafka_NewTopic_t *request =
		rd_kafka_NewTopic_new(name, partitions, replicas, reason, sizeof(reason));

	if (request == NULL)
		ks_failure_raise(RD_KAFKA_RESP_ERR_INVALID_PARTITIONS, reason,
						 "could not create topic \"%s\"", name);
	for (int i = 0; i < creation->config.count; i++)
		rd_kafka_NewTopic_set_config(request, creation->config.items[i].name,
									 creation->config.items[i].value);
	for (int i = 0; i < KS_MAX_DEFAULT_SETTINGS; i++)
	{
		if (kept & 1U << i)
			rd_kafka_NewTopic_set_config(request, defaults->settings[i].name,
										 defaults->settings[i].value);
	}
	if (kept & CHOICE_MIN_IN_SYNC)
		rd_kafka_NewTopic_set_config(request, MIN_IN_SYNC,
									 replicas >= defaults->replicas_for_two_in_sync ? "2" : "1");
	return request;
}

/* The choices that may have caused an error; none if it is not about what we asked for. */
static unsigned
suspects_of(rd_kafka_resp_err_t code)
{
	switch (code)
	{
		case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
			return CHOICES_OF_CONFIG;
		case RD_KAFKA_RESP_ERR_INVALID_PARTITIONS:
			return CHOICE_PARTITIONS;
		case RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR:
			return CHOICE_REPLICAS;
		case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
		case RD_KAFKA_RESP_ERR_INVALID_REQUEST:
			return COMBINATIONS - 1;
		default:
			return 0;
	}
}

/*
 * Is this combination still worth trying?  If we leave the number of replicas to the broker, we
 * cannot say how many of them must be in sync.
 */
static bool
can_omit(const KsCreationSettings *creation, unsigned omitted)
{
	return (omitted & ~creation->choices) == 0 && !(creation->ruled_out >> omitted & 1) &&
		   !(omitted & CHOICE_REPLICAS && creation->choices & ~omitted & CHOICE_MIN_IN_SYNC);
}

static void
log_omissions(const KsCreationSettings *creation, const char *name)
{
	const char *names[] = {creation->defaults->settings[0].name,
						   creation->defaults->settings[1].name,
						   creation->defaults->settings[2].name,
						   "partitions",
						   MIN_IN_SYNC,
						   "replicas"};

	for (size_t i = 0; i < KS_LENGTHOF(names); i++)
	{
		if (creation->omitted & 1U << i)
			fprintf(
				stderr,
				"kafka_sink %s: topic \"%s\" has the broker's default for %s, as ours was refused\n",
				ks_sink->literal, name, names[i]);
	}
}

bool
ks_creation_settings_reconsider(KsCreationSettings *creation, const char *name,
								rd_kafka_resp_err_t code)
{
	unsigned suspects = suspects_of(code);
	unsigned best = COMBINATIONS;

	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		log_omissions(creation, name);
	for (unsigned omitted = 0; suspects != 0 && omitted < COMBINATIONS; omitted++)
	{
		if (((omitted ^ creation->omitted) & suspects) == 0)
			creation->ruled_out |= UINT64_C(1) << omitted;
		if (can_omit(creation, omitted) &&
			(best == COMBINATIONS || __builtin_popcount(omitted) < __builtin_popcount(best)))
			best = omitted;
	}
	if (best != COMBINATIONS)
	{
		creation->omitted = best;
		return true;
	}

	/* By the next round, the cluster may have more brokers or another policy. */
	creation->omitted = 0;
	creation->ruled_out = 0;
	return false;
}
