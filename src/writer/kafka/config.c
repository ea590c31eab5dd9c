/*
 * config.c
 *		Translates the sink's options into librdkafka's properties.
 *
 * Properties are set in three layers: our defaults, then those that the user passes through, and
 * last those that the guarantees rest on, so that nothing overrides them.
 */
#include "writer/kafka/config.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "writer/kafka/failure.h"
#include "writer/kafka/login.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"

#define RECONNECT_BACKOFF_MAX_MS 1000
#define TIMER_SLACK_NS 1000000UL

static const KsOption common_defaults[] = {
	{"client.id", "kafka_sink"},
	{"socket.nagle.disable", "true"},
	{"socket.keepalive.enable", "true"},
	{0},
};

static const KsOption producer_rules[] = {
	/* A message that timed out would leave a gap.  The worker keeps the deadline instead. */
	{"message.timeout.ms", "0"},
	/* We bound the queue ourselves, and any one row must fit. */
	{"queue.buffering.max.messages", "10000000"},
	{"queue.buffering.max.kbytes", "2147483647"},
	{0},
};

static const KsOption recorder_rules[] = {
	{"acks", "all"}, {"linger.ms", "0"}, {"retries", "0"}, {"message.timeout.ms", "4000"}, {0},
};

static const KsOption consumer_rules[] = {
	{"enable.partition.eof", "true"},
	{"enable.auto.commit", "false"},
	{"enable.auto.offset.store", "false"},
	{"auto.commit.enable", "false"},
	{"auto.offset.reset", "earliest"},
	{"check.crcs", "true"},
	{"fetch.wait.max.ms", "10"},
	{"fetch.error.backoff.ms", "50"},
	{"fetch.max.bytes", "4194304"},
	{"message.max.bytes", "1000000"},
	{"receive.message.max.bytes", "2147483647"},
	{0},
};

/* An option that librdkafka refuses fails the sink.  While options are checked, it is bad input. */
static KsErrorKind refusal_kind = KS_ERROR_PERMANENT;

static void
set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char reason[KS_ERROR_TEXT_BYTES];
	KsError err;

	if (rd_kafka_conf_set(conf, name, value, reason, sizeof(reason)) == RD_KAFKA_CONF_OK)
		return;
	ks_fail(&err, refusal_kind, "librdkafka does not accept option \"%s\"", name);
	ks_failure_quote(&err, reason);
	ks_hint(&err, "The installed librdkafka is version %s.", rd_kafka_version_str());
	ks_give_up(&err);
}

static void
set_number(rd_kafka_conf_t *conf, const char *name, int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", value);
	set(conf, name, text);
}

static void
set_all(rd_kafka_conf_t *conf, const KsOption *settings)
{
	for (; settings->name != NULL; settings++)
		set(conf, settings->name, settings->value);
}

/* The properties that only a sink's producer has. */
static void
set_delivery(rd_kafka_conf_t *conf, const KsSinkOptions *options)
{
	set_all(conf, producer_rules);
	set_number(conf, "acks", options->acks);
	set_number(conf, "linger.ms", KS_HANDOVER_MS);
	set_number(conf, "batch.size", options->batch_size_bytes);
	set(conf, "compression.type", options->compression);
	set_number(conf, "retries", options->retries);
	set_number(conf, "retry.backoff.ms", options->retry_backoff_ms);
	set_number(conf, "max.in.flight", options->max_in_flight);
	set(conf, "enable.idempotence", options->acks == -1 ? "true" : "false");

	if (options->guarantee == KS_EXACTLY_ONCE)
	{
		/* Options are checked before a sink has its id. */
		set(conf, "transactional.id",
			options->transactional_id ? options->transactional_id : ks_sink->name);
		set_number(conf, "transaction.timeout.ms", options->transaction_timeout_ms);
	}
	else if (options->acks == -1)
	{
		/* Let no later batch overtake one that has failed. */
		set(conf, "enable.gapless.guarantee", "true");
	}
}

rd_kafka_conf_t *
ks_config_make(KsClientRole role)
{
	const KsSinkOptions *options = &ks_sink->options;
	rd_kafka_conf_t *conf = rd_kafka_conf_new();

	set_all(conf, common_defaults);
	set_number(conf, "message.max.bytes", KS_LARGEST_MESSAGE_BYTES);

	/* librdkafka refuses a longest back-off that is below the first. */
	set_number(
		conf, "reconnect.backoff.max.ms",
		(int) MAX(ks_configuration_number("reconnect.backoff.ms", 0), RECONNECT_BACKOFF_MAX_MS));
	for (int i = 0; i < options->properties.count; i++)
		set(conf, options->properties.items[i].name, options->properties.items[i].value);

	set(conf, "log.queue", "true");
	set(conf, "allow.auto.create.topics", role == KS_ROLE_AUTO_CREATOR ? "true" : "false");
	rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_LOG);

	/* This also decides whether a client that lists offsets gets the log's true end. */
	set(conf, "isolation.level", role == KS_ROLE_CONSUMER ? "read_committed" : "read_uncommitted");

	/* Someone is waiting, and trying the brokers in turn would take a second for each dead one. */
	if (role == KS_ROLE_INSPECTOR)
		set(conf, "enable.sparse.connections", "false");
	if (role == KS_ROLE_CONSUMER || role == KS_ROLE_UNCOMMITTED_CONSUMER)
		set_all(conf, consumer_rules);
	if (role == KS_ROLE_RECORDER)
		set_all(conf, recorder_rules);
	if (role == KS_ROLE_PRODUCER)
		set_delivery(conf, options);
	return conf;
}

/*
 * librdkafka's main thread sleeps for whole milliseconds, and spins for what is left until its next
 * timer.  That is most of what an idle sink costs.  With the slack that its threads inherit here,
 * they oversleep instead.
 */
static rd_kafka_t *
make_client(rd_kafka_type_t type, rd_kafka_conf_t *conf)
{
	char reason[KS_ERROR_TEXT_BYTES];
	rd_kafka_t *client;
	KsError err;

	prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS, 0UL, 0UL, 0UL);
	client = rd_kafka_new(type, conf, reason, sizeof(reason));
	prctl(PR_SET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
	if (client != NULL)
		return client;
	ks_fail(&err, strstr(reason, "create thread") ? KS_ERROR_TRANSIENT : refusal_kind,
			"librdkafka does not accept the sink's options");
	ks_failure_quote(&err, reason);
	ks_give_up(&err);
}

rd_kafka_t *
ks_config_make_client(rd_kafka_type_t type, rd_kafka_conf_t *conf)
{
	rd_kafka_t *client;

	set(conf, "bootstrap.servers", ks_sink->options.bootstrap_servers);
	ks_login_configure(conf);
	client = make_client(type, conf);
	rd_kafka_set_log_queue(client, NULL);
	ks_login_start(client);
	return client;
}

void
ks_config_check(bool makes_client)
{
	rd_kafka_conf_t *conf;

	refusal_kind = KS_ERROR_INVALID;
	conf = ks_config_make(KS_ROLE_PRODUCER);
	if (makes_client)
		make_client(RD_KAFKA_PRODUCER, conf);
	else
		rd_kafka_conf_destroy(conf);
}
