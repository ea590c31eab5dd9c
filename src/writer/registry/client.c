/*
 * client.c
 *		Builds requests, tries each URL in turn, and makes errors of unexpected answers.
 *
 * Every call is safe to repeat at another URL: registering a schema again returns the id that it
 * has.  No text of the registry's leaves this file before the sink's secrets are blotted out of it.
 */
#include "writer/registry/client.h"

#include <jansson.h>
#include <stdlib.h>

#include "common/base/print.h"
#include "writer/registry/http.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"

#define CHECK_URL "Check that \"schema.registry.url\" is a schema registry's, with its base path."

/* A backend waits a minute for the writer's answer, and Kafka needs its share of that. */
#define TIME_LIMIT_S 30

static int current_url;
static int64_t deadline_us = INT64_MAX;

void
ks_registry_client_limit_time(void)
{
	deadline_us = ks_now_us() + TIME_LIMIT_S * KS_US_PER_SECOND;
}

int
ks_registry_client_current_url(void)
{
	return current_url;
}

/* A gateway in front of the registry may echo the request's headers in its message. */
static void
blot_out_secrets(char *message)
{
	const KsRegistryOptions *options = &ks_sink->options.registry;

	if (options->user_info != NULL)
	{
		KsBuffer encoded;

		ks_buffer_init(&encoded);
		ks_append_base64(&encoded, (KsBytes){options->user_info, strlen(options->user_info)});
		ks_buffer_append_char(&encoded, '\0');
		ks_blot_out(message, encoded.data);
		ks_buffer_free(&encoded);
		ks_blot_out(message, options->user_info);
		ks_blot_out(message, strchr(options->user_info, ':') + 1);
	}
	if (options->bearer_token != NULL)
		ks_blot_out(message, options->bearer_token);
}

/* Make the error for an answer that the caller does not handle. */
static void
explain_answer(const KsRegistryCall *call, const char *url, const KsRegistryReply *reply,
			   KsError *err)
{
	const KsRegistryOptions *options = &ks_sink->options.registry;

	KS_ASSERT(reply->answer != KS_ANSWER_OK);
	if (reply->answer == KS_ANSWER_MALFORMED)
	{
		ks_fail(err, KS_ERROR_TRANSIENT, "schema registry %s sent a malformed reply", url);
		ks_hint(err, CHECK_URL);
	}
	else if (reply->answer == KS_ANSWER_UNAVAILABLE)
	{
		ks_fail(err, KS_ERROR_TRANSIENT, "schema registry %s is not available", url);
		ks_hint(err, "Check the registry.");
	}
	else if (reply->answer == KS_ANSWER_REDIRECT)
	{
		ks_fail(err, KS_ERROR_PERMANENT, "schema registry %s answered with a redirect", url);
		ks_hint(err,
				"Redirects are not followed. Give the final address in \"schema.registry.url\".");
	}
	else if (reply->answer == KS_ANSWER_FORBIDDEN && call->subject != NULL)
	{
		ks_fail(err, KS_ERROR_PERMANENT, "schema registry %s denied access to subject \"%s\"", url,
				call->subject);
		ks_hint(err, "Allow the sink's user to read and write the subject.");
	}
	else if (reply->answer == KS_ANSWER_FORBIDDEN || reply->answer == KS_ANSWER_UNAUTHENTICATED)
	{
		ks_fail(err, KS_ERROR_PERMANENT, "schema registry %s %s", url,
				options->user_info || options->bearer_token ? "refused the sink's credentials"
															: "requires credentials");
		ks_hint(
			err,
			"Check \"schema.registry.basic.auth.user.info\" or \"schema.registry.bearer.token\".");
	}
	else if (reply->answer == KS_ANSWER_NOT_FOUND || call->subject == NULL)
	{
		ks_fail(err, KS_ERROR_PERMANENT, "there is no schema registry at %s", url);
		ks_hint(err, CHECK_URL);
	}
	else
	{
		ks_fail(err, KS_ERROR_PERMANENT,
				"schema registry %s refused a request about subject \"%s\"", url, call->subject);
		ks_hint(err,
				"Check that the registry takes the format, and that the subject is not read-only.");
	}

	if (reply->flaw != NULL)
		ks_detail(err, "%s", reply->flaw);
	else if (reply->message != NULL)
		ks_detail(err, "It answered with HTTP status %d: \"%s\".", reply->status, reply->message);
	else
		ks_detail(err, "It answered with HTTP status %d.", reply->status);
}

/* Complete the request with the call's path and body, and send it. */
static bool
send_request(const KsRegistryCall *call, KsHttpRequest request, KsHttpReply *reply, KsError *err)
{
	char *body = NULL;
	KsBuffer path;
	bool answered;

	if (call->schema != NULL)
	{
		/* The type is left out for Avro, because a registry that knows only Avro refuses it. */
		bool is_avro = ks_schema_type_named(call->schema->type) == KS_SCHEMA_TYPE_AVRO;
		json_t *object = json_pack("{ss ss*}", "schema", call->schema->text, "schemaType",
								   is_avro ? NULL : call->schema->type);

		if ((body = json_dumps(object, JSON_COMPACT)) == NULL)
			ks_internal_error("could not put a schema in a request");
		json_decref(object);
	}

	ks_buffer_init(&path);
	ks_buffer_append_string(&path, call->before);
	if (call->subject != NULL)
	{
		ks_http_append_segment(&path, call->subject);
		ks_buffer_append_string(&path, call->after);
	}
	ks_buffer_append_char(&path, '\0');

	request.path = path.data;
	request.body = body;
	answered = ks_http_exchange(&request, reply, err);
	ks_buffer_free(&path);
	free(body);
	return answered;
}

/* ks_registry_client_call() at one URL, which becomes the current one if it answers as expected. */
static bool
call_at(int url_index, const KsRegistryCall *call, KsRegistryReply *reply, KsError *err)
{
	const KsRegistryOptions *options = &ks_sink->options.registry;
	KsHttpRequest request = {.timeout_ms = options->timeout_ms};
	int64_t left_ms = (deadline_us - ks_now_us()) / KS_US_PER_MS;
	KsHttpReply raw;

	KS_ASSERT(url_index >= 0 && url_index < options->urls.count);
	request.base_url = options->urls.names[url_index];
	if (left_ms <= 0)
	{
		ks_fail(err, KS_ERROR_TRANSIENT, "the schema registry took more than %d s in all",
				TIME_LIMIT_S);
		return ks_hint(err, "Check the registry, at each URL in \"schema.registry.url\".");
	}
	if (left_ms < request.timeout_ms)
		request.timeout_ms = (int) left_ms;
	if (!send_request(call, request, &raw, err))
		return false;

	*reply = ks_registry_reply_parse(call->content, raw.status, raw.body);
	if (reply->message != NULL)
		blot_out_secrets(reply->message);
	if (reply->answer == KS_ANSWER_OK || (call->expected & KS_ANSWER_BIT(reply->answer)) != 0)
	{
		current_url = url_index;
		return true;
	}
	explain_answer(call, request.base_url, reply, err);
	ks_registry_reply_free(reply);
	return false;
}

bool
ks_registry_client_call(const KsRegistryCall *call, KsRegistryReply *reply, KsError *err)
{
	int count = ks_sink->options.registry.urls.count;
	KsError reported;

	/* While any URL may come back, the sink should retry, whatever the others have said. */
	ks_fail(&reported, KS_ERROR_PERMANENT, "sink option \"schema.registry.url\" is required");
	for (int i = 0; i < count; i++)
	{
		KsError failure;

		if (call_at((current_url + i) % count, call, reply, &failure))
			return true;
		if (i == 0 || (failure.kind == KS_ERROR_TRANSIENT && reported.kind != KS_ERROR_TRANSIENT))
			reported = failure;
	}
	*err = reported;
	return false;
}

bool
ks_registry_client_probe(int url_index, KsError *err)
{
	/* Every registry has this call.  Its reply is short, and it takes no right to any subject. */
	KsRegistryCall call = {.before = "/schemas/types",
						   .content = KS_REPLY_LIST,
						   .expected = KS_ANSWER_BIT(KS_ANSWER_FORBIDDEN)};
	KsRegistryReply reply;

	if (!call_at(url_index, &call, &reply, err))
		return false;
	ks_registry_reply_free(&reply);
	return true;
}
