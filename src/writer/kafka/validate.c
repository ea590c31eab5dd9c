/*
 * validate.c
 *		Finds what would stop the sink in Kafka, without creating, writing or fencing anything.
 */
#include <stdio.h>

#include "writer/kafka/client.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/progress.h"
#include "writer/kafka/topic.h"
#include "writer/kafka/transaction.h"
#include "writer/loop.h"
#include "writer/sink.h"

#define OBJECT_BYTES 300

static void
report(bool is_error, const char *object, const KsError *err)
{
	char problem[2 * KS_ERROR_TEXT_BYTES + 2];
	KsFinding finding = {is_error, object, problem, err->hint};

	snprintf(problem, sizeof(problem), "%s%s%s", err->message, err->detail[0] ? ". " : "",
			 err->detail);
	ks_encode_finding(ks_begin_reply(), &finding);
	ks_send_reply(KS_MSG_FINDING);
}

/* What keeps us from looking any further is the last finding. */
static void
report_last(const KsError *err)
{
	report(true, "brokers", err);
	ks_reply_done();
}

static void
report_topic(bool is_error, const KsTopic *topic, const KsError *err)
{
	char object[OBJECT_BYTES];

	snprintf(object, sizeof(object), "topic %s", topic->facts.name);
	report(is_error, object, err);
}

static void
check_missing_topic(const KsTopic *topic)
{
	int brokers = ks_client_metadata()->broker_cnt;
	KsError err;

	if (topic->is_progress)
		return;
	if (topic->plan == NULL)
	{
		ks_fail(&err, KS_ERROR_INVALID, "topic \"%s\" does not exist", topic->facts.name);
		ks_hint(&err, "Create the topic, or set \"topic.create\" to true.");
		report_topic(true, topic, &err);
	}
	else if (topic->planned_replicas > brokers)
	{
		ks_fail(&err, KS_ERROR_INVALID,
				"\"topic.replication.factor\" (%d) is above the number of brokers (%d)",
				topic->planned_replicas, brokers);
		ks_hint(&err, "Lower it, or start more brokers.");
		report_topic(true, topic, &err);
	}
}

static void
check_topic(const KsTopic *topic)
{
	KsError err;

	ks_fail(&err, KS_ERROR_INVALID, "topic \"%s\" takes no writes", topic->facts.name);
	if (topic->state == KS_TOPIC_MISSING)
		check_missing_topic(topic);
	else if (topic->state == KS_TOPIC_UNKNOWN)
	{
		ks_failure_explain(&err, topic->metadata_code, NULL);
		report_topic(ks_failure_is_denial(topic->metadata_code), topic, &err);
	}
	else if (ks_topic_explain_stall(topic, &err) ||
			 (topic->is_progress && ks_progress_topic_is_unfit(&err)))
		report_topic(true, topic, &err);
	else if (topic->facts.compacted && topic->gets_keyless_rows)
	{
		ks_fail(&err, KS_ERROR_INVALID, "topic \"%s\" is compacted, and its messages have no key",
				topic->facts.name);
		ks_hint(&err, "Set \"key.column\", or use a topic that is not compacted.");
		report_topic(true, topic, &err);
	}
}

void
ks_kafka_validate(void)
{
	const KsOptions *options = &ks_sink->options;
	bool exactly_once = options->guarantee == KS_EXACTLY_ONCE;
	KsError err;

	ks_set_error_reporter(report_last);
	ks_client_open_for_request();
	if (exactly_once && options->progress_topic != NULL)
		ks_progress_topic();
	ks_topics_look_up();
	ks_topics_describe();
	for (const KsTopic *topic = ks_topics(); topic != NULL; topic = topic->next)
		check_topic(topic);
	if (exactly_once && ks_transactions_find_obstacle(&err))
		report(true, "transactions", &err);
}
