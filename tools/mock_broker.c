/*
 * mock_broker.c
 *		Runs librdkafka's embedded broker, so that the demo needs no Java.
 *
 * Creates the topics named as arguments, prints its loopback address, and
 * serves until its standard input ends.  It therefore cannot outlive the
 * script that holds the other end.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#define METADATA_API_KEY 3

static _Noreturn void
fail(const char *action, const char *reason)
{
	fprintf(stderr, "mock_broker: could not %s: %s\n", action, reason);
	_Exit(EXIT_FAILURE);
}

/* A mock cluster lives inside a client, which here does nothing else. */
static rd_kafka_t *
create_host_client(void)
{
	char reason[512];
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	rd_kafka_t *client;

	/* Errors only: it would remark that it has no broker to connect to. */
	if (rd_kafka_conf_set(conf, "log_level", "3", reason, sizeof(reason)) != RD_KAFKA_CONF_OK)
		fail("configure the client", reason);

	client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, reason, sizeof(reason));
	if (client == NULL)
		fail("create the client", reason);
	return client;
}

int
main(int argc, char **argv)
{
	rd_kafka_mock_cluster_t *cluster;

	/* Ctrl-C in the demo's psql reaches the whole process group. */
	signal(SIGINT, SIG_IGN);

	cluster = rd_kafka_mock_cluster_new(create_host_client(), 1);
	if (cluster == NULL)
		fail("start the broker", "see the messages above");

	/*
	 * It knows no CreateTopics.  But it creates each topic that it is asked about, unless a later
	 * version of that request lets the client decline, as a sink does for a topic with settings.
	 */
	rd_kafka_mock_set_apiversion(cluster, METADATA_API_KEY, 0, 2);

	for (int i = 1; i < argc; i++)
	{
		rd_kafka_resp_err_t error = rd_kafka_mock_topic_create(cluster, argv[i], 1, 1);

		if (error != RD_KAFKA_RESP_ERR_NO_ERROR)
			fail("create a topic", rd_kafka_err2str(error));
	}

	puts(rd_kafka_mock_cluster_bootstraps(cluster));
	fflush(stdout);

	while (getchar() != EOF)
		continue;

	/* exit() would run library destructors under librdkafka's live threads. */
	_Exit(EXIT_SUCCESS);
}
