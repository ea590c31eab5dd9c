/*
 * topic_creation.c
 *		Creates the topics that are missing, and waits until they take messages.
 *
 * The work goes in rounds.  Each round takes every known topic a step further, with one request for
 * all, but only the topic that is needed now is waited for or complained about.
 */
#include "writer/kafka/topic_creation.h"

#include "common/base/alloc.h"
#include "writer/kafka/admin.h"
#include "writer/kafka/client.h"
#include "writer/kafka/config.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/survey.h"
#include "writer/kafka/topic.h"
#include "writer/kafka/topic_state.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/status.h"
#include "writer/runtime/task.h"

#define FIRST_PAUSE_US (5 * KS_US_PER_MS)
#define LONGEST_PAUSE_US KS_US_PER_SECOND

/* Creating a topic takes a moment, which is no problem worth showing. */
#define QUIET_US (1500 * KS_US_PER_MS)

#define AUTO_CREATE_TIMEOUT_MS 5000

/* Has a topic that was there gone missing?  If so, a survey has yet to confirm the loss. */
static bool
seems_lost(const KsTopic *topic)
{
	return topic->state == KS_TOPIC_MISSING && topic->record.npartitions > 0;
}

static bool
is_to_be_created(const KsTopic *topic)
{
	return topic->state == KS_TOPIC_MISSING && topic->creation != NULL && !seems_lost(topic);
}

/* Remember why the topic could not be created.  That another client was first is no refusal. */
static void
note_outcome(KsTopic *topic, rd_kafka_resp_err_t code, const char *reason)
{
	bool exists = code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;

	topic->refusal_code = exists ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
	ks_free(topic->refusal);
	topic->refusal = ks_strdup(reason);
}

/* Topics that are to be asked for in one request. */
typedef struct TopicList
{
	KsTopic **topics;
	int count;
} TopicList;

static void
add_topic(TopicList *list, KsTopic *topic)
{
	list->topics = ks_realloc(list->topics, (list->count + 1) * sizeof(KsTopic *));
	list->topics[list->count++] = topic;
}

/* Take the broker's answer for one topic.  "context" lists those to ask for with other settings. */
static void
note_result(const KsAdminResult *result, void *context)
{
	KsTopic *topic = ks_topic_named(result->name);

	note_outcome(topic, result->code, result->reason);
	if (topic->creation != NULL &&
		ks_creation_settings_reconsider(topic->creation, result->name, result->code))
		add_topic(context, topic);
}

/*
 * Ask for all missing topics that we may create, and again for those that were refused but may be
 * taken without some of our defaults.  Returns whether there were any.
 */
static bool
create_missing(void)
{
	TopicList wanted = {.topics = ks_alloc(0)};
	bool any;

	for (KsTopic *topic = ks_topic_first(); topic != NULL; topic = topic->next)
	{
		if (is_to_be_created(topic))
			add_topic(&wanted, topic);
	}
	any = wanted.count > 0;
	while (wanted.count > 0)
	{
		rd_kafka_NewTopic_t **requests = ks_alloc(wanted.count * sizeof(rd_kafka_NewTopic_t *));
		TopicList again = {.topics = ks_alloc(0)};
		rd_kafka_resp_err_t code;

		for (int i = 0; i < wanted.count; i++)
			requests[i] = ks_creation_settings_request(wanted.topics[i]->creation,
													   wanted.topics[i]->facts.name,
													   ks_client_metadata()->broker_cnt);
		code = ks_admin_create_topics(requests, wanted.count, note_result, &again);
		for (int i = 0; i < wanted.count && code != RD_KAFKA_RESP_ERR_NO_ERROR; i++)
			note_outcome(wanted.topics[i], code, rd_kafka_err2str(code));
		rd_kafka_NewTopic_destroy_array(requests, wanted.count);
		ks_free(requests);
		ks_free(wanted.topics);
		wanted = again;
	}
	ks_free(wanted.topics);
	return any;
}

typedef struct AutoCreation
{
	rd_kafka_t *client;
	rd_kafka_topic_t **handles;
	int count;
} AutoCreation;

/* A task.  Asking for metadata is all it takes; the next look-up shows whether that worked. */
static void
ask_about_topics(void *argument)
{
	AutoCreation *creation = argument;
	const rd_kafka_metadata_t *metadata;

	if (rd_kafka_metadata(creation->client, false, NULL, &metadata, AUTO_CREATE_TIMEOUT_MS) ==
		RD_KAFKA_RESP_ERR_NO_ERROR)
		rd_kafka_metadata_destroy(metadata);
	for (int i = 0; i < creation->count; i++)
		rd_kafka_topic_destroy(creation->handles[i]);
	rd_kafka_destroy(creation->client);
}

/*
 * A broker that takes no CreateTopics from us may still create a topic when a client asks about it.
 * The topic then gets the broker's defaults, so we try this only where those will do, which is
 * never so for a progress topic.
 */
static void
auto_create_declined(void)
{
	AutoCreation creation = {.handles = ks_alloc(0)};

	for (KsTopic *topic = ks_topic_first(); topic != NULL; topic = topic->next)
	{
		rd_kafka_topic_t *handle;

		if (!is_to_be_created(topic) || !ks_creation_settings_are_optional(topic->creation) ||
			!ks_admin_declined(topic->refusal_code))
			continue;
		if (creation.client == NULL)
			creation.client =
				ks_config_make_client(RD_KAFKA_PRODUCER, ks_config_make(KS_ROLE_AUTO_CREATOR));
		handle = rd_kafka_topic_new(creation.client, topic->facts.name, NULL);
		if (handle == NULL)
			ks_internal_error("could not open a topic");
		creation.handles =
			ks_realloc(creation.handles, (creation.count + 1) * sizeof(rd_kafka_topic_t *));
		creation.handles[creation.count++] = handle;
	}
	if (creation.client != NULL)
		ks_task_run(ask_about_topics, &creation);
	ks_free(creation.handles);
}

/*
 * Give up if the topic was refused for a reason that needs a person.  That we may not create topics
 * is no such reason for a data topic, since the broker or someone else may yet create it.
 */
static void
check_refusal(const KsTopic *topic)
{
	bool declined = ks_admin_declined(topic->refusal_code);
	KsError err;

	if (topic->state != KS_TOPIC_MISSING ||
		!(declined || ks_failure_is_denial(topic->refusal_code)))
		return;
	if (topic->is_progress)
	{
		ks_fail(&err, KS_ERROR_PERMANENT, "could not create progress topic \"%s\"",
				topic->facts.name);
		ks_failure_quote(&err, topic->refusal);
		ks_hint(
			&err,
			"Create it with one partition and cleanup.policy=compact, then run SELECT kafka_sink.resume_sink(%s);",
			ks_sink->literal);
		ks_give_up(&err);
	}
	if (declined)
		return;
	ks_fail(&err, KS_ERROR_PERMANENT, "could not create topic \"%s\"", topic->facts.name);
	ks_failure_explain(&err, topic->refusal_code, topic->refusal);
	if (topic->refusal_code == RD_KAFKA_RESP_ERR_INVALID_CONFIG &&
		ks_creation_settings_need_only_compaction(topic->creation))
		ks_hint(
			&err,
			"Only a compacted topic keeps each key's latest row. To do without that, set \"topic.config.cleanup.policy\" to delete.");
	ks_give_up(&err);
}

/* Show why we are still waiting for the topic. */
static void
show_problem(const KsTopic *topic)
{
	const char *name = topic->facts.name;
	KsError problem;

	if (topic->state == KS_TOPIC_MISSING && topic->creation == NULL)
	{
		ks_fail(&problem, KS_ERROR_TRANSIENT, "topic \"%s\" does not exist", name);
		ks_hint(
			&problem,
			"Create the topic, or run SELECT kafka_sink.alter_sink(%s, '{\"topic.create\": true}');",
			ks_sink->literal);
	}
	else if (topic->state == KS_TOPIC_MISSING && topic->refusal_code != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		ks_fail(&problem, KS_ERROR_TRANSIENT, "could not create topic \"%s\"", name);
		ks_failure_quote(&problem, topic->refusal);
		if (topic->refusal_code == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR)
			ks_hint(&problem, "Lower \"topic.replication.factor\", or start more brokers.");
		else
			ks_hint(&problem, "Create the topic, or allow the sink's Kafka user to Create it.");
	}
	else
		ks_fail(&problem, KS_ERROR_TRANSIENT, "topic \"%s\" is not available yet", name);
	ks_status_set_problem(KS_PROBLEM_COMMAND, &problem);
}

/* The progress topic has no record, and needs a survey only for the sake of new leaders. */
static bool
lacks_survey(const KsTopic *topic)
{
	return !topic->is_surveyed && (!topic->is_progress || topic->was_missing);
}

/* Take every topic as far towards KS_TOPIC_READY as it will go now. */
static void
run_round(KsTopic *needed)
{
	ks_topic_look_up_all();
	ks_topic_check_access(needed);
	if (create_missing())
	{
		check_refusal(needed);
		auto_create_declined();
		ks_topic_look_up_all();
	}
	ks_topic_describe_all();
	if (seems_lost(needed) || (needed->state == KS_TOPIC_DESCRIBED && lacks_survey(needed)))
		ks_survey_await(needed);
	for (KsTopic *topic = ks_topic_first(); topic != NULL; topic = topic->next)
	{
		if (topic->state == KS_TOPIC_DESCRIBED && !lacks_survey(topic))
			topic->state = KS_TOPIC_READY;
	}
}

void
ks_topic_creation_ensure(KsTopic *topic)
{
	int64_t pause_us = FIRST_PAUSE_US;
	int64_t started_us;

	topic->is_used = true;
	if (topic->state == KS_TOPIC_READY)
		return;
	started_us = ks_now_us();
	for (run_round(topic); topic->state != KS_TOPIC_READY; run_round(topic))
	{
		if (ks_now_us() - started_us >= QUIET_US)
			show_problem(topic);
		ks_loop_pause(pause_us);
		pause_us = pause_us * 2 < LONGEST_PAUSE_US ? pause_us * 2 : LONGEST_PAUSE_US;
	}
	ks_status_set_problem(KS_PROBLEM_COMMAND, NULL);
}

void
ks_topic_creation_recheck(KsTopic *topic)
{
	topic->state = KS_TOPIC_UNKNOWN;
	ks_topic_creation_ensure(topic);
}
