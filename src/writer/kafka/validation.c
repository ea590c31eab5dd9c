/*
 * validation.c
 *		The checks of a sink's options, topics and transactions that need librdkafka.
 */
#include "writer/kafka/validation.h"

#include <stdio.h>

#include "common/ipc/protocol.h"
#include "writer/kafka/client.h"
#include "writer/kafka/config.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/login.h"
#include "writer/kafka/progress_topic.h"
#include "writer/kafka/topic_state.h"
#include "writer/kafka/transaction.h"
#include "writer/runtime/configuration.h"

#define OBJECT_BYTES 600

void
ks_validation_check_options(void)
{
	ks_config_check(!ks_login_starts_at_once());
}

/* Would the sink be unable to create this missing data topic?  If so, "err" says why. */
static bool
cannot_be_created(const KsTopic *topic, KsError *err)
{
	int brokers = ks_client_metadata()->broker_cnt;

	if (topic->creation == NULL)
	{
		ks_fail(err, KS_ERROR_INVALID, "topic \"%s\" does not exist", topic->facts.name);
		ks_hint(err, "Create the topic, or set \"topic.create\" to true.");
		return true;
	}
	if (topic->creation->replicas <= brokers)
		return false;
	ks_fail(err, KS_ERROR_INVALID,
			"\"topic.replication.factor\" (%d) is above the number of brokers (%d)",
			topic->creation->replicas, brokers);
	ks_hint(err, "Lower it, or start more brokers.");
	return true;
}

static void
check_topic(const KsTopic *topic, KsFindingCallback report)
{
	char object[OBJECT_BYTES];
	KsError err;

	snprintf(object, sizeof(object), "topic %s", topic->facts.name);
	ks_fail(&err, KS_ERROR_INVALID, "topic \"%s\" takes no writes", topic->facts.name);
	if (topic->state == KS_TOPIC_MISSING)
	{
		if (!topic->is_progress && cannot_be_created(topic, &err))
			report(true, object, &err);
	}
	else if (topic->state == KS_TOPIC_UNKNOWN)
	{
		ks_failure_explain(&err, topic->metadata_code, NULL);
		report(ks_failure_is_denial(topic->metadata_code), object, &err);
	}
	else if (ks_topic_explain_stall(topic, &err) ||
			 (topic->is_progress && ks_progress_topic_is_unfit(&err)))
		report(true, object, &err);
	else if (topic->facts.compacted && topic->gets_keyless_rows)
	{
		ks_fail(&err, KS_ERROR_INVALID, "topic \"%s\" is compacted, and its messages have no key",
				topic->facts.name);
		ks_hint(&err, "Set \"key.column\", or use a topic that is not compacted.");
		report(true, object, &err);
	}
}

/* A new sink has nothing to read, so only this shows at once that it could not. */
static void
check_progress_is_readable(KsFindingCallback report)
{
	ks_progress_topic_try_read();
	if (ks_progress_topic_read_problem() != NULL)
		report(false, KS_PROGRESS_OBJECT, ks_progress_topic_read_problem());
}

void
ks_validation_check_cluster(KsFindingCallback report)
{
	bool exactly_once = ks_sink->options.guarantee == KS_EXACTLY_ONCE;
	KsError err;

	ks_client_open_for_request();
	if (exactly_once && ks_sink->options.progress_topic != NULL)
		ks_progress_topic();
	ks_topic_look_up_all();
	ks_topic_describe_all();
	for (const KsTopic *topic = ks_topic_first(); topic != NULL; topic = topic->next)
		check_topic(topic, report);
	if (exactly_once && ks_transaction_find_obstacle(&err))
		report(true, "transactions", &err);
	if (!exactly_once && ks_sink->options.progress_topic != NULL)
		check_progress_is_readable(report);
}
