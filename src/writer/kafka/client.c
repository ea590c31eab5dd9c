/*
 * client.c
 *		Serves the main client's events, and judges whether the cluster can be reached.
 *
 * We keep asking the cluster for its metadata, and that "probe" decides.  An open connection proves
 * nothing, since the broker may be frozen.  Nor does a failed one, since another broker or address
 * may do.  The cluster is unreachable when a probe has waited too long and no message was
 * acknowledged meanwhile.  A probe queues behind messages, so with a slow link or a quota it may
 * wait longer.
 */
#include "writer/kafka/client.h"

#include <stdio.h>
#include <string.h>

#include "writer/kafka/config.h"
#include "writer/kafka/delivery_rate.h"
#include "writer/kafka/failure.h"
#include "writer/kafka/login.h"
#include "writer/kafka/outage_cause.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/status.h"
#include "writer/runtime/task.h"

#define PROBE_INTERVAL_US (2 * KS_US_PER_SECOND)
#define PROBE_RETRY_US (100 * KS_US_PER_MS)
#define PROBE_TIMEOUT_MS 10000
#define OFFSETS_TIMEOUT_MS 2000

/* How long a probe may wait: when connections are failing, and when all is silent. */
#define FAILING_PATIENCE_US (1500 * KS_US_PER_MS)
#define SILENT_PATIENCE_US (4 * KS_US_PER_SECOND)

/*
 * What to ask about while we have no topic; librdkafka would otherwise fetch every topic of the
 * cluster.  The name is illegal, so that no broker can create it.
 */
#define PLACEHOLDER_TOPIC "kafka_sink probe"

typedef struct Probe
{
	bool use_placeholder;
	rd_kafka_resp_err_t code;
	const rd_kafka_metadata_t *metadata;
} Probe;

static rd_kafka_t *client;
static rd_kafka_queue_t *main_queue;
static KsReportHandler report_handler;
static bool serves_request;
static bool has_topics;
static bool stalled;

static KsTask probe_task;
static Probe probe;
static uint64_t probes_started;
static int64_t probe_due_us;

static const rd_kafka_metadata_t *metadata;
static uint64_t metadata_version; /* the number of the probe that brought it */

static int64_t answered_us;	   /* when the cluster last showed a sign of life */
static int64_t unanswered_us;  /* since when we have waited for one; 0 if we are not waiting */
static int64_t unreachable_us; /* when it last counted as unreachable */

static void
note_answer(void)
{
	answered_us = ks_now_us();
	unanswered_us = 0;
}

/* Note a failed connection, and with option "debug" pass every line on to the server's log. */
static void
handle_log(rd_kafka_event_t *event)
{
	const char *facility;
	const char *line;
	KsError scrubbed;
	int level;

	if (rd_kafka_event_log(event, &facility, &line, &level) != 0)
		return;
	if (strcmp(facility, "FAIL") == 0)
	{
		ks_outage_cause_note(line);

		/* Find out soon whether the cluster still answers. */
		if (unanswered_us == 0 && probe_due_us > answered_us + PROBE_RETRY_US)
			probe_due_us = answered_us + PROBE_RETRY_US;
	}
	if (ks_configuration_property("debug") != NULL)
	{
		ks_failure_quote(&scrubbed, line);
		fprintf(stderr, "kafka_sink %s: %s: %s\n", ks_sink->literal, facility, scrubbed.detail);
	}
}

void
ks_client_serve_queue(rd_kafka_t *owner, rd_kafka_queue_t *queue)
{
	rd_kafka_event_t *event;

	while ((event = rd_kafka_queue_poll(queue, 0)) != NULL)
	{
		rd_kafka_event_type_t type = rd_kafka_event_type(event);

		if (type == RD_KAFKA_EVENT_DR)
		{
			report_handler(event);
			note_answer();
		}
		else if (type == RD_KAFKA_EVENT_LOG)
			handle_log(event);
		else if (type == RD_KAFKA_EVENT_ERROR)
		{
			rd_kafka_resp_err_t code = rd_kafka_event_error(event);
			const char *reason = rd_kafka_event_error_string(event);

			ks_failure_check_fatal(owner);
			ks_login_check_refusal(code, reason);
			if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION)
				ks_outage_cause_note(reason);
		}
		rd_kafka_event_destroy(event);
	}
}

/* A task. */
static void
run_probe(void *argument)
{
	Probe *self = argument;
	rd_kafka_topic_t *only = NULL;

	if (self->use_placeholder)
		only = rd_kafka_topic_new(client, PLACEHOLDER_TOPIC, NULL);
	self->code = rd_kafka_metadata(client, false, only, &self->metadata, PROBE_TIMEOUT_MS);
	if (only != NULL)
		rd_kafka_topic_destroy(only);
}

static void
finish_probe(void)
{
	if (probe.code != RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		probe_due_us = ks_now_us() + PROBE_RETRY_US;
		return;
	}
	if (metadata != NULL)
		rd_kafka_metadata_destroy(metadata);
	metadata = probe.metadata;
	metadata_version = probes_started;
	note_answer();
	probe_due_us = answered_us + PROBE_INTERVAL_US;
	if (!stalled)
		ks_outage_cause_forget();

	/* A service that reads the metadata may have run before us, so run them all again. */
	ks_loop_wake_by(0);
}

/* Show whether the cluster can be reached.  If it cannot, a request gives up. */
static void
judge_health(int64_t now_us)
{
	int64_t patience_us =
		ks_outage_cause_seen_since(answered_us) ? FAILING_PATIENCE_US : SILENT_PATIENCE_US;
	int64_t silence_us = ks_delivery_rate_silence_us(unanswered_us);
	int brokers_up = metadata != NULL ? metadata->broker_cnt : 0;
	KsError problem;

	/* A request that has been turned away everywhere has nothing to wait for. */
	if (serves_request && metadata == NULL && ks_outage_cause_all_have_refused())
		patience_us = 0;
	if (unanswered_us != 0 && silence_us >= patience_us)
	{
		unreachable_us = now_us;
		ks_fail(&problem, KS_ERROR_TRANSIENT, "could not reach Kafka at \"%s\"",
				ks_sink->options.bootstrap_servers);
		ks_outage_cause_explain(&problem);
		if (serves_request)
			ks_give_up(&problem);
		ks_status_set_problem(KS_PROBLEM_CONNECTION, &problem);
		ks_status_set_brokers_up(0);
		return;
	}
	if (unanswered_us != 0)
		ks_loop_wake_by(now_us + patience_us - silence_us);

	/* The cluster lists the brokers that it takes to be alive.  One may be out of our reach. */
	if (brokers_up > 0 && stalled && ks_outage_cause_seen_since(0))
		brokers_up--;
	ks_status_set_problem(KS_PROBLEM_CONNECTION, NULL);
	ks_status_set_brokers_up(brokers_up);
}

/* The main client's service: takes its events, and starts a probe whenever one is due. */
static void
serve(void)
{
	int64_t now_us;

	ks_client_serve_queue(client, main_queue);
	if (ks_task_reap(&probe_task))
		finish_probe();
	now_us = ks_now_us();
	if (!probe_task.running && now_us >= probe_due_us)
	{
		probe = (Probe){.use_placeholder = !has_topics};
		probes_started++;
		ks_task_start(&probe_task, run_probe, &probe);
	}
	if (!probe_task.running)
		ks_loop_wake_by(probe_due_us);
	else if (unanswered_us == 0)
		unanswered_us = now_us;
	judge_health(now_us);
}

void
ks_client_wake_on(rd_kafka_queue_t *queue)
{
	static const uint64_t increment = 1;

	rd_kafka_queue_io_event_enable(queue, ks_loop_wake_fd(), &increment, sizeof(increment));
	ks_loop_wake_by(0);
}

static void
open_client(rd_kafka_conf_t *conf)
{
	client = ks_config_make_client(RD_KAFKA_PRODUCER, conf);
	main_queue = rd_kafka_queue_get_main(client);
	ks_client_wake_on(main_queue);
	ks_loop_add_service(serve);
}

void
ks_client_open_for_sink(rd_kafka_conf_t *conf, KsReportHandler handler)
{
	if (client != NULL)
		ks_internal_error("unexpected command");
	report_handler = handler;
	open_client(conf);
}

void
ks_client_open_for_request(void)
{
	serves_request = true;
	if (client == NULL)
		open_client(ks_config_make(KS_ROLE_INSPECTOR));
}

rd_kafka_t *
ks_client(void)
{
	return client;
}

bool
ks_client_serves_request(void)
{
	return serves_request;
}

rd_kafka_topic_t *
ks_client_open_topic(const char *name, void *opaque)
{
	rd_kafka_topic_conf_t *conf = rd_kafka_default_topic_conf_dup(client);
	rd_kafka_topic_t *handle;

	rd_kafka_topic_conf_set_opaque(conf, opaque);
	handle = rd_kafka_topic_new(client, name, conf);
	if (handle == NULL)
		ks_failure_raise(rd_kafka_last_error(), NULL, "could not open topic \"%s\"", name);
	has_topics = true;
	return handle;
}

uint64_t
ks_client_probes_started(void)
{
	return probes_started;
}

bool
ks_client_try_refresh(uint64_t stale_version)
{
	if (metadata_version > stale_version)
		return true;

	/* Do not wait for the next regular probe, but let one that failed have its pause. */
	if (metadata_version == probes_started)
	{
		probe_due_us = 0;
		ks_loop_wake_by(0);
	}
	return false;
}

const rd_kafka_metadata_t *
ks_client_refresh(void)
{
	uint64_t stale_version = probes_started;

	while (!ks_client_try_refresh(stale_version))
		ks_loop_wait();
	return metadata;
}

const rd_kafka_metadata_t *
ks_client_metadata(void)
{
	return metadata;
}

uint64_t
ks_client_metadata_version(void)
{
	return metadata_version;
}

bool
ks_client_reachable_since(int64_t time_us)
{
	return unreachable_us < time_us && answered_us >= time_us;
}

bool
ks_client_is_unreachable(void)
{
	return unreachable_us > answered_us;
}

void
ks_client_set_stalled(bool is_stalled)
{
	stalled = is_stalled;
}

rd_kafka_resp_err_t
ks_client_list_offsets(rd_kafka_t *owner, rd_kafka_topic_partition_list_t *partitions,
					   int64_t which)
{
	/* In the protocol, the two logical offsets are also the timestamps that ask for them. */
	for (int i = 0; i < partitions->cnt; i++)
		partitions->elems[i].offset = which;
	return rd_kafka_offsets_for_times(owner, partitions, OFFSETS_TIMEOUT_MS);
}
