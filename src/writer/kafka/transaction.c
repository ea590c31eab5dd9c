/*
 * transaction.c
 *		Begins, commits and aborts Kafka transactions.
 *
 * No failure is retried here, and none is taken to mean that a commit did not happen.  We give up,
 * and the next writer reads the outcome from the progress topic.
 *
 * Without the second version of the transaction protocol (KIP-890), a request does not say which of
 * a producer's transactions it is for, so a late one acts on whichever is open.  That is why a
 * producer does not go on after an abort, nor after a commit that librdkafka had to ask for twice:
 * the first request may still be on its way, and would commit part of the next epoch without its
 * position.
 */
#include "writer/kafka/transaction.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/base/alloc.h"
#include "common/base/stop_point.h"
#include "writer/kafka/admin.h"
#include "writer/kafka/client.h"
#include "writer/kafka/failure.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/status.h"
#include "writer/runtime/task.h"

#define INIT_SLICE_MS 3000
#define ABORT_TIMEOUT_MS 5000
#define MAX_SETTLE_US (10 * KS_US_PER_MS)

#define TRANSACTION_LOG_TOPIC "__transaction_state"
#define END_TXN_API_KEY 26
#define TXN_OFFSET_COMMIT_API_KEY 28

/* Each epoch goes from IDLE through OPEN and COMMITTING back to IDLE. */
typedef enum State
{
	STATE_UNFENCED, /* before ks_transaction_init(), and always with at-least-once */
	STATE_IDLE,
	STATE_OPEN,
	STATE_COMMITTING, /* commit_task is running */
	STATE_ABORTED,	  /* for good */
} State;

/* One group's, and the link to the next group's. */
struct KsGroupOffsets
{
	KsGroupOffsets *next;
	rd_kafka_topic_partition_list_t *partitions;
	char group[];
};

static State state = STATE_UNFENCED;
static KsTask commit_task;
static rd_kafka_error_t *commit_error;		 /* its result */
static const KsGroupOffsets *commit_offsets; /* its input */
static int64_t commit_started_us;
static int64_t settled_us;				   /* no transaction begins before this time */
static atomic_bool commit_went_unanswered; /* set by librdkafka's threads */

/*
 * librdkafka calls this for each try of a request, before any retry.  "code" says whether an answer
 * came, and not what the broker's answer was.
 */
static rd_kafka_resp_err_t
on_response(rd_kafka_t *client, int socket, const char *broker_name, int32_t broker_id,
			int16_t api_key, int16_t api_version, int32_t correlation_id, size_t bytes,
			int64_t round_trip_us, rd_kafka_resp_err_t code, void *context)
{
	if ((api_key == END_TXN_API_KEY || api_key == TXN_OFFSET_COMMIT_API_KEY) &&
		code != RD_KAFKA_RESP_ERR_NO_ERROR)
		atomic_store(&commit_went_unanswered, true);
	return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t
on_new_client(rd_kafka_t *client, const rd_kafka_conf_t *conf, void *context, char *reason,
			  size_t reason_bytes)
{
	return rd_kafka_interceptor_add_on_response_received(client, "kafka_sink", on_response, NULL);
}

void
ks_transaction_configure(rd_kafka_conf_t *conf)
{
	if (rd_kafka_conf_interceptor_add_on_new(conf, "kafka_sink", on_new_client, NULL) !=
		RD_KAFKA_RESP_ERR_NO_ERROR)
		ks_internal_error("could not add an interceptor");
}

/* Give up if a transactional call has returned an error. */
static void
check(rd_kafka_error_t *error, const char *action)
{
	if (error == NULL)
		return;
	ks_failure_check_fatal(ks_client());
	ks_failure_raise(rd_kafka_error_code(error), rd_kafka_error_string(error), "could not %s",
					 action);
}

/* This and the next two are tasks. */
static void
run_init(void *error)
{
	*(rd_kafka_error_t **) error = rd_kafka_init_transactions(ks_client(), INIT_SLICE_MS);
}

static void
run_commit(void *unused)
{
	commit_error = NULL;
	for (const KsGroupOffsets *each = commit_offsets; each != NULL && commit_error == NULL;
		 each = each->next)
	{
		/* We commit as no member of the group. */
		rd_kafka_consumer_group_metadata_t *group =
			rd_kafka_consumer_group_metadata_new(each->group);

		commit_error =
			rd_kafka_send_offsets_to_transaction(ks_client(), each->partitions, group, -1);
		rd_kafka_consumer_group_metadata_destroy(group);
	}
	if (commit_error == NULL)
		commit_error = rd_kafka_commit_transaction(ks_client(), -1);
}

static void
run_abort(void *error)
{
	*(rd_kafka_error_t **) error = rd_kafka_abort_transaction(ks_client(), ABORT_TIMEOUT_MS);
}

/* What a broker says about its transactions, and the topic in which it logs them. */
typedef struct BrokerSettings
{
	int64_t max_timeout_ms;
	int64_t log_replicas;
	int64_t log_min_in_sync;
	bool log_is_missing;
} BrokerSettings;

static void
note_broker(const KsAdminResult *result, void *context)
{
	BrokerSettings *settings = context;

	settings->max_timeout_ms = ks_admin_number(result, "transaction.max.timeout.ms", INT32_MAX);
	settings->log_replicas = ks_admin_number(result, "transaction.state.log.replication.factor", 1);
	settings->log_min_in_sync = ks_admin_number(result, "transaction.state.log.min.isr", 1);
}

static void
note_log(const KsAdminResult *result, void *context)
{
	((BrokerSettings *) context)->log_is_missing =
		result->code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
}

bool
ks_transaction_find_obstacle(KsError *obstacle)
{
	const rd_kafka_metadata_t *metadata = ks_client_refresh();
	int brokers = metadata->broker_cnt;
	BrokerSettings settings = {.max_timeout_ms = INT32_MAX};
	char id[16];
	const char *name = id;

	if (brokers == 0)
		return false;

	/* What the broker will not tell is taken to be fine. */
	snprintf(id, sizeof(id), "%d", metadata->brokers[0].id);
	if (ks_admin_describe(RD_KAFKA_RESOURCE_BROKER, &name, 1, note_broker, &settings) ==
		RD_KAFKA_RESP_ERR_NO_ERROR)
	{
		name = TRANSACTION_LOG_TOPIC;
		ks_admin_describe(RD_KAFKA_RESOURCE_TOPIC, &name, 1, note_log, &settings);
	}

	if (ks_sink->options.transaction_timeout_ms > settings.max_timeout_ms)
	{
		ks_fail(
			obstacle, KS_ERROR_PERMANENT,
			"\"transaction.timeout.ms\" (%d) is above the broker's \"transaction.max.timeout.ms\" (%" PRId64
			")",
			ks_sink->options.transaction_timeout_ms, settings.max_timeout_ms);
		ks_hint(obstacle, "Lower the one, or raise the other.");
		return true;
	}
	if (settings.log_min_in_sync <= brokers &&
		(settings.log_replicas <= brokers || !settings.log_is_missing))
		return false;
	ks_fail(obstacle, KS_ERROR_TRANSIENT,
			"the Kafka cluster has too few brokers for its transaction log");
	ks_detail(obstacle,
			  "It has %d; \"transaction.state.log.replication.factor\" is %" PRId64
			  ", and \"transaction.state.log.min.isr\" is %" PRId64 ".",
			  brokers, settings.log_replicas, settings.log_min_in_sync);
	ks_hint(obstacle, "Start more brokers, or set both to %d in the brokers' configuration.",
			brokers);
	return true;
}

/* Show why the fence is taking long, or give up if it can never succeed. */
static void
show_why_waiting(void)
{
	KsError problem;

	if (!ks_transaction_find_obstacle(&problem))
	{
		ks_fail(&problem, KS_ERROR_TRANSIENT, "Kafka's transaction coordinator is not available");
		ks_hint(
			&problem,
			"Check that topic \"" TRANSACTION_LOG_TOPIC
			"\" has its leaders. A cluster of one broker needs \"transaction.state.log.replication.factor\" and \"transaction.state.log.min.isr\" set to 1.");
	}
	if (problem.kind == KS_ERROR_PERMANENT)
		ks_give_up(&problem);
	ks_status_set_problem(KS_PROBLEM_COMMAND, &problem);
}

/* A call that times out goes on in the background, and the next one takes it up. */
void
ks_transaction_init(void)
{
	rd_kafka_error_t *error;

	for (ks_task_run(run_init, &error); error != NULL; ks_task_run(run_init, &error))
	{
		if (!rd_kafka_error_is_retriable(error))
			check(error, "initialize Kafka transactions");
		rd_kafka_error_destroy(error);
		show_why_waiting();
	}
	ks_status_set_problem(KS_PROBLEM_COMMAND, NULL);
	state = STATE_IDLE;
}

bool
ks_transaction_try_begin(void)
{
	KsError err;

	KS_ASSERT(state != STATE_COMMITTING);
	if (state == STATE_OPEN)
		return true;
	if (state != STATE_IDLE)
		ks_internal_error("no transaction can begin now");
	if (atomic_load(&commit_went_unanswered))
	{
		ks_fail(&err, KS_ERROR_TRANSIENT,
				"a request to commit a Kafka transaction went unanswered");
		ks_detail(&err, "It succeeded when repeated, but the first request could still arrive.");
		ks_hint(&err, "The sink goes on with a new producer; nothing is lost or repeated.");
		ks_give_up(&err);
	}
	if (ks_now_us() < settled_us)
	{
		ks_loop_wake_by(settled_us);
		return false;
	}
	check(rd_kafka_begin_transaction(ks_client()), "begin a Kafka transaction");
	state = STATE_OPEN;
	return true;
}

bool
ks_transaction_try_commit(const KsGroupOffsets *offsets)
{
	int64_t now_us;

	KS_ASSERT(state == STATE_OPEN || (state == STATE_COMMITTING && offsets == commit_offsets));
	if (state == STATE_OPEN)
	{
		ks_stop_point("before-commit");
		state = STATE_COMMITTING;
		commit_started_us = ks_now_us();
		commit_offsets = offsets;
		ks_task_start(&commit_task, run_commit, NULL);
	}
	if (!ks_task_reap(&commit_task))
		return false;
	check(commit_error, "commit the Kafka transaction");
	state = STATE_IDLE;

	/*
	 * The coordinator answers a commit once it has logged it, and only then writes the markers and
	 * logs the completion.  A transaction that starts sooner is turned away, and librdkafka then
	 * waits 20 ms.  Each of the two writes takes about as long as the commit did, so allow that.
	 */
	now_us = ks_now_us();
	settled_us = now_us + MIN(2 * (now_us - commit_started_us), MAX_SETTLE_US);
	ks_stop_point("after-commit");
	return true;
}

/* If this fails, the next fence or the timeout aborts the transaction all the same. */
void
ks_transaction_abort(void)
{
	rd_kafka_error_t *error;

	KS_ASSERT(state != STATE_COMMITTING);
	if (state != STATE_OPEN)
		return;
	state = STATE_ABORTED;
	ks_task_run(run_abort, &error);
	rd_kafka_error_destroy(error);
}

/* Beginning again changes nothing, and is the one harmless call that returns the stored error. */
static void
check_open(void)
{
	rd_kafka_error_t *error;

	if (state != STATE_OPEN)
		return;
	error = rd_kafka_begin_transaction(ks_client());
	if (error != NULL && rd_kafka_error_txn_requires_abort(error))
		check(error, "write to the Kafka transaction");
	rd_kafka_error_destroy(error);
}

void
ks_transaction_fail_to_deliver(const char *topic, rd_kafka_resp_err_t code)
{
	ks_failure_check_fatal(ks_client());
	if (code < RD_KAFKA_RESP_ERR__END)
		check_open();
	ks_failure_raise_for_topic(code, "deliver to", topic, "Write");
}

void
ks_transaction_set_offset(KsGroupOffsets **offsets, const char *group, const char *topic,
						  int32_t partition, int64_t offset)
{
	rd_kafka_topic_partition_t *entry;

	while (*offsets != NULL && strcmp((*offsets)->group, group) != 0)
		offsets = &(*offsets)->next;
	if (*offsets == NULL)
	{
		*offsets = ks_alloc(sizeof(KsGroupOffsets) + strlen(group) + 1);
		(*offsets)->partitions = rd_kafka_topic_partition_list_new(1);
		memcpy((*offsets)->group, group, strlen(group) + 1);
	}
	entry = rd_kafka_topic_partition_list_find((*offsets)->partitions, topic, partition);
	if (entry == NULL)
		entry = rd_kafka_topic_partition_list_add((*offsets)->partitions, topic, partition);
	entry->offset = offset;
}

void
ks_transaction_free_offsets(KsGroupOffsets *offsets)
{
	while (offsets != NULL)
	{
		KsGroupOffsets *next = offsets->next;

		rd_kafka_topic_partition_list_destroy(offsets->partitions);
		ks_free(offsets);
		offsets = next;
	}
}
