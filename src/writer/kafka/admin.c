/*
 * admin.c
 *		Makes administrative calls through the main client, which must already have metadata.
 *
 * Left to itself, librdkafka sends these to the controller, and waits in vain if the metadata names
 * none, as that of its own mock cluster does.  So we always name a live broker, which at worst says
 * at once that it has no such call.
 */
#include "writer/kafka/admin.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/alloc.h"
#include "writer/kafka/client.h"
#include "writer/runtime/loop.h"

#define SINK_TIMEOUT_MS 8000
#define REQUEST_TIMEOUT_MS 4500

/* How long the broker may take to finish before it answers anyway. */
#define OPERATION_TIMEOUT_MS 3000

/* A cluster that answers probes and lets so many calls in a row time out is ignoring them. */
#define MAX_IGNORED_CALLS 2

struct KsAdminCall
{
	rd_kafka_AdminOptions_t *options;
	rd_kafka_queue_t *queue;
	rd_kafka_event_t *event;
	int64_t started_us;
};

static int ignored_calls;

void
ks_admin_choose_broker(rd_kafka_AdminOptions_t *options, const rd_kafka_metadata_t *metadata,
					   int32_t id)
{
	int chosen = metadata->broker_cnt - 1;

	while (chosen > 0 && metadata->brokers[chosen].id != id)
		chosen--;
	if (chosen >= 0)
		rd_kafka_AdminOptions_set_broker(options, metadata->brokers[chosen].id, NULL, 0);
}

/* Address a call to the controller, or to the broker that gave us the metadata. */
static void
choose_broker(rd_kafka_AdminOptions_t *options, bool for_controller)
{
	const rd_kafka_metadata_t *metadata = ks_client_metadata();

	ks_admin_choose_broker(options, metadata,
						   for_controller ? rd_kafka_controllerid(ks_client(), 0)
										  : metadata->orig_broker_id);
}

static KsAdminCall
begin_call(rd_kafka_admin_op_t operation)
{
	KsAdminCall call = {
		.options = rd_kafka_AdminOptions_new(ks_client(), operation),
		.queue = rd_kafka_queue_new(ks_client()),
		.started_us = ks_now_us(),
	};

	KS_ASSERT(ks_client_metadata() != NULL);
	rd_kafka_AdminOptions_set_request_timeout(
		call.options, ks_client_serves_request() ? REQUEST_TIMEOUT_MS : SINK_TIMEOUT_MS, NULL, 0);
	if (operation != RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS)
		rd_kafka_AdminOptions_set_operation_timeout(call.options, OPERATION_TIMEOUT_MS, NULL, 0);
	ks_client_wake_on(call.queue);
	return call;
}

/* Has the answer come?  It stays in call->event until end_call(). */
static bool
poll_call(KsAdminCall *call)
{
	if (call->event == NULL)
		call->event = rd_kafka_queue_poll(call->queue, 0);
	return call->event != NULL;
}

/* Wait for the answer, and return the error of the call as a whole. */
static rd_kafka_resp_err_t
await_call(KsAdminCall *call)
{
	rd_kafka_resp_err_t code;

	while (!poll_call(call))
		ks_loop_wait();
	code = rd_kafka_event_error(call->event);
	if (code != RD_KAFKA_RESP_ERR__TIMED_OUT || !ks_client_reachable_since(call->started_us))
		ignored_calls = 0;
	else if (++ignored_calls >= MAX_IGNORED_CALLS)
		return RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
	return code;
}

static void
end_call(KsAdminCall *call)
{
	rd_kafka_event_destroy(call->event);
	rd_kafka_queue_destroy(call->queue);
	rd_kafka_AdminOptions_destroy(call->options);
}

static KsAdminResult
make_result(const char *name, rd_kafka_resp_err_t code, const char *reason)
{
	return (KsAdminResult){name, code, reason && reason[0] ? reason : rd_kafka_err2str(code), NULL};
}

rd_kafka_resp_err_t
ks_admin_create_topics(rd_kafka_NewTopic_t **topics, int count, KsAdminCallback callback,
					   void *context)
{
	KsAdminCall call = begin_call(RD_KAFKA_ADMIN_OP_CREATETOPICS);
	const rd_kafka_topic_result_t **results = NULL;
	rd_kafka_resp_err_t code;
	size_t nresults = 0;

	choose_broker(call.options, true);
	rd_kafka_CreateTopics(ks_client(), topics, count, call.options, call.queue);
	code = await_call(&call);
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		results = rd_kafka_CreateTopics_result_topics(call.event, &nresults);
	for (size_t i = 0; i < nresults; i++)
	{
		KsAdminResult result = make_result(rd_kafka_topic_result_name(results[i]),
										   rd_kafka_topic_result_error(results[i]),
										   rd_kafka_topic_result_error_string(results[i]));

		callback(&result, context);
	}
	end_call(&call);
	return code;
}

/* Ask for one setting, or with NULL for all. */
static KsAdminCall
begin_describe(rd_kafka_ResourceType_t type, const char **names, int count, const char *setting)
{
	KsAdminCall call = begin_call(RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
	rd_kafka_ConfigResource_t **resources = ks_alloc(count * sizeof(rd_kafka_ConfigResource_t *));

	for (int i = 0; i < count; i++)
	{
		resources[i] = rd_kafka_ConfigResource_new(type, names[i]);

		/* The request names the settings that the resource has, whatever their values. */
		if (setting != NULL)
			rd_kafka_ConfigResource_set_config(resources[i], setting, "");
	}

	/* librdkafka sends a question about a broker to that broker. */
	if (type != RD_KAFKA_RESOURCE_BROKER)
		choose_broker(call.options, false);
	rd_kafka_DescribeConfigs(ks_client(), resources, count, call.options, call.queue);
	rd_kafka_ConfigResource_destroy_array(resources, count);
	ks_free(resources);
	return call;
}

static rd_kafka_resp_err_t
end_describe(KsAdminCall call, KsAdminCallback callback, void *context)
{
	rd_kafka_resp_err_t code = await_call(&call);
	const rd_kafka_ConfigResource_t **results = NULL;
	size_t nresults = 0;

	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		results = rd_kafka_DescribeConfigs_result_resources(call.event, &nresults);
	for (size_t i = 0; i < nresults; i++)
	{
		KsAdminResult result = make_result(rd_kafka_ConfigResource_name(results[i]),
										   rd_kafka_ConfigResource_error(results[i]),
										   rd_kafka_ConfigResource_error_string(results[i]));

		result.config = results[i];
		callback(&result, context);
	}
	end_call(&call);
	return code;
}

rd_kafka_resp_err_t
ks_admin_describe(rd_kafka_ResourceType_t type, const char **names, int count,
				  KsAdminCallback callback, void *context)
{
	return end_describe(begin_describe(type, names, count, NULL), callback, context);
}

KsAdminCall *
ks_admin_begin_describe(const char **topics, int count, const char *setting)
{
	KsAdminCall *call = ks_alloc(sizeof(KsAdminCall));

	*call = begin_describe(RD_KAFKA_RESOURCE_TOPIC, topics, count, setting);
	return call;
}

bool
ks_admin_try_end_describe(KsAdminCall *call, KsAdminCallback callback, void *context,
						  rd_kafka_resp_err_t *code)
{
	if (!poll_call(call))
		return false;
	*code = end_describe(*call, callback, context);
	ks_free(call);
	return true;
}

rd_kafka_resp_err_t
ks_admin_delete_topic(const char *name)
{
	KsAdminCall call = begin_call(RD_KAFKA_ADMIN_OP_DELETETOPICS);
	rd_kafka_DeleteTopic_t *topic = rd_kafka_DeleteTopic_new(name);
	const rd_kafka_topic_result_t **results = NULL;
	rd_kafka_resp_err_t code;
	size_t nresults = 0;

	choose_broker(call.options, true);
	rd_kafka_DeleteTopics(ks_client(), &topic, 1, call.options, call.queue);
	rd_kafka_DeleteTopic_destroy(topic);
	code = await_call(&call);
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
		results = rd_kafka_DeleteTopics_result_topics(call.event, &nresults);
	if (nresults > 0)
		code = rd_kafka_topic_result_error(results[0]);
	end_call(&call);
	return code;
}

bool
ks_admin_declined(rd_kafka_resp_err_t code)
{
	return code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE ||
		   code == RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION ||
		   code == RD_KAFKA_RESP_ERR_INVALID_REQUEST ||
		   code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
		   code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
}

const char *
ks_admin_setting(const KsAdminResult *result, const char *name, const char *fallback)
{
	size_t count;
	const rd_kafka_ConfigEntry_t **entries =
		rd_kafka_ConfigResource_configs(result->config, &count);

	for (size_t i = 0; i < count; i++)
	{
		const char *value = rd_kafka_ConfigEntry_value(entries[i]);

		if (value != NULL && strcmp(rd_kafka_ConfigEntry_name(entries[i]), name) == 0)
			return value;
	}
	return fallback;
}

int64_t
ks_admin_number(const KsAdminResult *result, const char *name, int64_t fallback)
{
	const char *text = ks_admin_setting(result, name, NULL);

	return text != NULL ? strtoll(text, NULL, 10) : fallback;
}
