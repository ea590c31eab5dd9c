/*
 * record_client.c
 *		Creates the progress topic and writes to it, through a client and a thread of its own.
 *
 * The sink's producer will not do for this.  It takes any message that is refused for fatal, and
 * waits for ever for a topic that is gone, while an at-least-once sink must go on in both cases.
 *
 * Each attempt is one task of blocking calls, which owns "attempt" and the client until it is
 * reaped.  It sends a record only once, so that the caller can tell our offsets from anyone else's.
 */
#include "writer/kafka/record_client.h"

#include "writer/kafka/admin.h"
#include "writer/kafka/config.h"
#include "writer/kafka/creation_settings.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/progress_topic.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/task.h"

#define REQUEST_TIMEOUT_MS 4000

typedef struct Client
{
	rd_kafka_t *handle;
	rd_kafka_queue_t *main_queue;
	rd_kafka_topic_t *topic;
} Client;

static Client client;
static KsTask task;
static KsCreationSettings *creation;

static struct
{
	KsBuffer record;
	bool has_topic; /* did the last attempt find it? */

	rd_kafka_resp_err_t code;
	bool failed_to_create;
	int64_t offset;
	bool may_have_landed;
} attempt;

/* Ask one broker to create the topic.  See admin.c for why we name it. */
static rd_kafka_resp_err_t
request_topic(const rd_kafka_metadata_t *metadata)
{
	rd_kafka_NewTopic_t *request = ks_creation_settings_request(
		creation, ks_sink->options.progress_topic, metadata->broker_cnt);
	rd_kafka_AdminOptions_t *options =
		rd_kafka_AdminOptions_new(client.handle, RD_KAFKA_ADMIN_OP_CREATETOPICS);
	rd_kafka_queue_t *queue = rd_kafka_queue_new(client.handle);
	const rd_kafka_topic_result_t **results;
	rd_kafka_resp_err_t code;
	rd_kafka_event_t *event;
	size_t nresults;

	rd_kafka_AdminOptions_set_request_timeout(options, REQUEST_TIMEOUT_MS, NULL, 0);
	rd_kafka_AdminOptions_set_operation_timeout(options, REQUEST_TIMEOUT_MS / 2, NULL, 0);
	ks_admin_choose_broker(options, metadata, rd_kafka_controllerid(client.handle, 0));
	rd_kafka_CreateTopics(client.handle, &request, 1, options, queue);
	event = rd_kafka_queue_poll(queue, -1);
	code = rd_kafka_event_error(event);
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		results = rd_kafka_CreateTopics_result_topics(event, &nresults);
		code = nresults == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
	}
	rd_kafka_event_destroy(event);
	rd_kafka_queue_destroy(queue);
	rd_kafka_AdminOptions_destroy(options);
	rd_kafka_NewTopic_destroy(request);
	return code;
}

/*
 * Succeeds if the topic is there with a leader.  If it is missing, have it created, and leave it to
 * a later attempt to find it.
 */
static rd_kafka_resp_err_t
find_topic(void)
{
	const rd_kafka_metadata_t *metadata;
	rd_kafka_resp_err_t code =
		rd_kafka_metadata(client.handle, false, client.topic, &metadata, REQUEST_TIMEOUT_MS);

	if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
		return code;
	code = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
	if (code == RD_KAFKA_RESP_ERR_NO_ERROR &&
		(metadata->topics[0].partition_cnt == 0 || metadata->topics[0].partitions[0].leader < 0))
		code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
	else if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && creation != NULL)
	{
		do
			code = request_topic(metadata);
		while (ks_creation_settings_reconsider(creation, ks_sink->options.progress_topic, code));
		attempt.failed_to_create =
			code != RD_KAFKA_RESP_ERR_NO_ERROR && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;
		if (!attempt.failed_to_create)
			code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
	}
	rd_kafka_metadata_destroy(metadata);
	return code;
}

/* The main client reports what is wrong with the connection, so other events are dropped. */
static rd_kafka_resp_err_t
produce(void)
{
	const char *key = ks_sink->options.transactional_id;
	const rd_kafka_message_t *report = NULL;
	rd_kafka_resp_err_t code;

	if (rd_kafka_produce(client.topic, KS_PROGRESS_PARTITION, 0, attempt.record.data,
						 attempt.record.length, key, strlen(key), NULL) != 0)
		return rd_kafka_last_error();
	while (report == NULL)
	{
		rd_kafka_event_t *event = rd_kafka_queue_poll(client.main_queue, -1);

		if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DR &&
			(report = rd_kafka_event_message_next(event)) != NULL)
		{
			code = report->err;
			attempt.offset = report->offset;
			attempt.may_have_landed =
				rd_kafka_message_status(report) != RD_KAFKA_MSG_STATUS_NOT_PERSISTED;
		}
		rd_kafka_event_destroy(event);
	}
	return code;
}

/* A task. */
static void
run_attempt(void *unused)
{
	attempt.failed_to_create = attempt.may_have_landed = false;
	attempt.code = attempt.has_topic ? RD_KAFKA_RESP_ERR_NO_ERROR : find_topic();
	if (attempt.code == RD_KAFKA_RESP_ERR_NO_ERROR)
		attempt.code = produce();
	attempt.has_topic = attempt.code == RD_KAFKA_RESP_ERR_NO_ERROR;
}

static void
open_client(void)
{
	const char *name = ks_sink->options.progress_topic;

	if (creation == NULL && ks_sink->options.table_defaults.topic_create)
		creation = ks_creation_settings_for_progress();
	if (attempt.record.data == NULL)
		ks_buffer_init(&attempt.record);
	attempt.has_topic = false;
	client.handle = ks_config_make_client(RD_KAFKA_PRODUCER, ks_config_make(KS_ROLE_RECORDER));
	client.main_queue = rd_kafka_queue_get_main(client.handle);
	client.topic = rd_kafka_topic_new(client.handle, name, NULL);
	if (client.topic == NULL)
		ks_failure_raise(rd_kafka_last_error(), NULL, "could not open topic \"%s\"", name);
}

void
ks_record_client_begin(KsBytes record)
{
	KS_ASSERT(!task.running);
	if (client.handle == NULL)
		open_client();
	attempt.record.length = 0;
	ks_buffer_append(&attempt.record, record.data, record.length);
	ks_task_start(&task, run_attempt, NULL);
}

static void
explain(KsError *problem)
{
	const char *name = ks_sink->options.progress_topic;
	rd_kafka_resp_err_t code = attempt.code;
	bool is_refused = ks_failure_is_denial(code) || ks_admin_declined(code);

	if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && creation == NULL)
	{
		ks_fail(problem, KS_ERROR_PERMANENT, "progress topic \"%s\" does not exist", name);
		ks_hint(
			problem,
			"Create it with one partition and cleanup.policy=compact, or set \"topic.create\" to true.");
		return;
	}
	ks_fail(problem, is_refused ? KS_ERROR_PERMANENT : KS_ERROR_TRANSIENT,
			"could not %s progress topic \"%s\"", attempt.failed_to_create ? "create" : "write to",
			name);
	ks_failure_quote(problem, rd_kafka_err2str(code));
	if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
		ks_hint(problem, "Allow the sink's Kafka user to Read, Write and Create topic \"%s\".",
				name);
	else if (attempt.failed_to_create)
		ks_hint(
			problem,
			"Create it with one partition and cleanup.policy=compact, or with a long retention if the broker cannot compact.");
	else
		ks_hint(problem, "Check that the topic has a leader and enough replicas in sync.");
}

bool
ks_record_client_try_end(KsRecordOutcome *outcome)
{
	rd_kafka_event_t *event;

	/* Log lines must not pile up while the sink is idle. */
	while (!task.running && client.handle != NULL &&
		   (event = rd_kafka_queue_poll(client.main_queue, 0)) != NULL)
		rd_kafka_event_destroy(event);
	if (!ks_task_reap(&task))
		return false;
	outcome->offset = attempt.code == RD_KAFKA_RESP_ERR_NO_ERROR ? attempt.offset : -1;
	outcome->may_have_landed = attempt.may_have_landed;
	outcome->problem.kind = KS_ERROR_NONE;
	if (attempt.code != RD_KAFKA_RESP_ERR_NO_ERROR)
		explain(&outcome->problem);
	return true;
}

/* A task, since destroying a client can block for long. */
static void
run_destroy(void *argument)
{
	Client *closed = argument;

	rd_kafka_topic_destroy(closed->topic);
	rd_kafka_queue_destroy(closed->main_queue);
	rd_kafka_destroy(closed->handle);
}

void
ks_record_client_close(void)
{
	static KsTask closing;
	static Client closed;

	KS_ASSERT(!task.running);

	/* If the last one is still being destroyed, this one can stay. */
	if ((closing.running && !ks_task_reap(&closing)) || client.handle == NULL)
		return;
	closed = client;
	client = (Client){0};
	ks_task_start(&closing, run_destroy, &closed);
}
