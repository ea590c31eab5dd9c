/*
 * writer_link.c
 *		Acts on the replies of a worker's writer, and decides when to stop waiting for them.
 *
 * Two clocks run.  The writer must keep reporting, whatever Kafka does, or it has hung.  And while
 * we wait for something, Kafka must keep getting on, or delivery.timeout.ms ends the attempt.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/base/settings.h"
#include "server/base/text.h"
#include "server/shmem/topic_report.h"
#include "server/slot/identity.h"
#include "server/slot/wal.h"
#include "server/worker/deferred_writes.h"
#include "server/worker/epoch_queue.h"
#include "server/worker/status_report.h"
#include "server/worker/worker.h"
#include "server/worker/writer_link.h"

/* In a drain, a broker that has acknowledged nothing for this long is not answering. */
#define DRAIN_SILENCE_MS 2500

/* The writer's status comes more often than this, and so is what wakes an idle worker. */
#define IDLE_CHECK_MS 1500

#define PUBLISH_INTERVAL_MS 20
#define OUTAGE_CHECK_MS 100

static struct
{
	KsLink link;
	bool is_given_up;
	bool is_awaiting_kafka; /* see ks_writer_link_try_read_progress() */

	/* From its last STATUS. */
	bool has_problem;
	bool is_well;
	uint64 acknowledged;

	TimestampTz progressed_at;	/* when Kafka last got on, or we last needed nothing of it */
	TimestampTz drain_deadline; /* 0 unless draining */
	MemoryContext scratch;		/* for one reply */
} writer;

/* End the attempt, with no drain. */
static void __attribute__((noreturn))
give_up(KsOutcome outcome, const char *problem, const char *hint)
{
	writer.is_given_up = true;
	ks_worker_leave(outcome, problem, hint);
}

/* Kafka has answered a worker that went on without it.  The next one can recover properly. */
static void __attribute__((noreturn)) start_afresh(void)
{
	ks_worker.entry->has_heard_kafka = true;
	give_up(KS_OUTCOME_STOP, NULL, NULL);
}

static void
take_status(const KsWriterStatus *report, TimestampTz now)
{
	KsStatus *status = &ks_worker.status;

	/* A broker that enforces a quota is answering, however slowly. */
	if (report->acknowledged != writer.acknowledged || report->is_throttled)
		writer.progressed_at = now;
	writer.acknowledged = report->acknowledged;
	status->brokers_up = (int) report->brokers_up;
	status->is_throttled = report->is_throttled;
	if (report->avg_latency_us != 0)
	{
		status->avg_write_latency_us = report->avg_latency_us;
		status->p99_write_latency_us = report->p99_latency_us;
	}

	writer.has_problem = report->problem.kind != KS_ERROR_NONE;
	writer.is_well = !writer.has_problem && report->brokers_up > 0;
	if (writer.has_problem && !ks_worker.leaving)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer.scratch);

		ks_status_report_problem(KS_STATE_RETRYING, ks_status_report_problem_text(&report->problem),
								 ks_string_from_utf8(report->problem.hint));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(writer.scratch);
	}
}

/* The link's take().  Replies that come by the clock are no sign that Kafka is getting on. */
static void
take_reply(KsLink *link, KsMessageType type, KsBytes payload, TimestampTz now)
{
	KsWriterStatus report;
	KsEpochDone done;

	if (type == KS_MSG_STATUS && ks_decode_writer_status(payload, &report))
	{
		take_status(&report, now);
		return;
	}
	if (type == KS_MSG_TOPIC_FIGURES && ks_topic_report_store(ks_worker.slot_name, payload))
		return;
	if (type == KS_MSG_PROGRESS && writer.is_awaiting_kafka)
		start_afresh();

	if (type != KS_MSG_TOPIC_RECORDS)
		writer.progressed_at = now;
	if (type == KS_MSG_EPOCH_DONE && ks_decode_epoch_done(payload, &done))
		ks_epoch_queue_confirm(&done, writer.has_problem, now);
	else if (type == KS_MSG_FLUSH_DONE && ks_decode_epoch_done(payload, &done))
		ks_epoch_queue_confirm_flush(&done, writer.has_problem, now);
	else if (!ks_deferred_writes_add_report(type, payload))
		give_up(KS_OUTCOME_RETRY, psprintf("the writer sent an invalid message of type %d", type),
				NULL);
}

/* The link's check(): publish the status, and end the attempt if there is any reason to. */
static void
check_link(KsLink *link, bool has_heard, TimestampTz now)
{
	int timeout_ms = ks_worker.sink->options.delivery_timeout_ms;
	bool is_blocked = link->awaits_room || link->awaited_reply != 0;

	if (link->is_over)
	{
		KS_ASSERT(link->error.kind != KS_ERROR_NONE);
		if (!ks_worker.leaving)
			ks_worker.writer_error = link->error;
		give_up(KS_OUTCOME_WRITER, NULL, NULL);
	}
	if (has_heard ||
		TimestampDifferenceExceeds(ks_worker.status.reported_at, now, PUBLISH_INTERVAL_MS))
	{
		ks_worker.status.queue_bytes = ks_link_queued_bytes(link);
		ks_status_report_publish(now);
		ks_status_report_activity(is_blocked);
	}
	ks_worker_check_interrupts();

	if (!is_blocked && !ks_epoch_queue_is_waiting())
		writer.progressed_at = now;
	if (writer.drain_deadline != 0 &&
		(now >= writer.drain_deadline || writer.has_problem || ks_worker.entry->dropped ||
		 ks_worker.entry->must_review ||
		 TimestampDifferenceExceeds(writer.progressed_at, now, DRAIN_SILENCE_MS)))
		give_up(KS_OUTCOME_STOP, NULL, NULL);
	if (ks_link_is_hung(link, now))
		give_up(KS_OUTCOME_RETRY, "the writer process stopped responding", NULL);
	if (!TimestampDifferenceExceeds(writer.progressed_at, now, timeout_ms))
		return;

	/* Where the writer has named a cause, that says more than the timeout does. */
	if (writer.has_problem)
		give_up(KS_OUTCOME_RETRY, ks_worker.status.problem, ks_worker.status.hint);
	give_up(KS_OUTCOME_RETRY,
			psprintf("Kafka acknowledged nothing within delivery.timeout.ms (%d ms)", timeout_ms),
			"The sink reconnects and sends again; nothing is lost.  Check the brokers.");
}

void
ks_writer_link_open(KsGuarantee guarantee)
{
	static const KsLinkHandler handler = {.take = take_reply, .check = check_link};
	KsOptionList options;
	KsBytes configuration;

	/* Converting names to UTF-8 may read the catalogs. */
	ks_worker_begin();
	options = ks_identity_writer_options(ks_worker.sink, ks_worker.state, guarantee);
	configuration =
		ks_link_configuration(ks_worker.sink->name, &options,
							  psprintf("%s/pg_replslot/%s", DataDir, ks_worker.slot_name));

	ks_writer_link_close();
	ks_topic_report_remove(ks_worker.slot_name);
	MemoryContextSwitchTo(TopMemoryContext);
	if (writer.scratch == NULL)
		writer.scratch =
			AllocSetContextCreate(TopMemoryContext, "kafka_sink reply", ALLOCSET_SMALL_SIZES);
	writer.acknowledged = 0;
	writer.progressed_at = GetCurrentTimestamp();
	(void) ks_link_open(&writer.link, &handler, (size_t) ks_queue_size_kb * 1024, configuration,
						KS_NO_DEADLINE);
	ks_worker.status.writer_pid = writer.link.writer->pid;
	ks_worker_commit();
}

void
ks_writer_link_close(void)
{
	ks_link_close(&writer.link);
	writer.is_well = writer.has_problem = false;
	ks_worker.status.writer_pid = 0;
	ks_worker.status.brokers_up = 0;
	ks_worker.status.is_throttled = false;
	ks_worker.status.queue_bytes = 0;
}

bool
ks_writer_link_is_open(void)
{
	return writer.link.writer != NULL && !writer.is_given_up;
}

bool
ks_writer_link_is_well(void)
{
	return writer.is_well && !writer.is_awaiting_kafka;
}

TimestampTz
ks_writer_link_poll(void)
{
	return ks_link_poll(&writer.link);
}

TimestampTz
ks_writer_link_wait(long timeout_ms)
{
	return ks_link_wait(&writer.link, Min(timeout_ms, KS_LINK_CHECK_MS));
}

void
ks_writer_link_idle(long timeout_ms)
{
	(void) ks_link_wait(&writer.link, Min(timeout_ms, IDLE_CHECK_MS));
}

/* In place of sending, while we await Kafka.  Returns only if the deadline passes first. */
static bool
hold_back(TimestampTz deadline)
{
	KsBytes reply;

	if (ks_link_await(&writer.link, KS_MSG_PROGRESS, deadline, &reply))
		start_afresh();
	return false;
}

bool
ks_writer_link_send(KsMessageType type, KsBytes payload, TimestampTz deadline)
{
	if (!writer.is_awaiting_kafka)
		return ks_link_send(&writer.link, type, payload, deadline);

	/* These two only prepare the writer, and every worker sends them anew. */
	return type == KS_MSG_START || type == KS_MSG_TOPIC_RECORDS || hold_back(deadline);
}

bool
ks_writer_link_send_batch(const KsBatchBuilder *batch, TimestampTz deadline)
{
	return writer.is_awaiting_kafka ? hold_back(deadline)
									: ks_link_send_batch(&writer.link, batch, deadline);
}

bool
ks_writer_link_try_read_progress(KsBytes *reply)
{
	(void) ks_link_send(&writer.link, KS_MSG_READ_PROGRESS, KS_NO_PAYLOAD, KS_NO_DEADLINE);
	while (!ks_link_await(&writer.link, KS_MSG_PROGRESS,
						  TimestampTzPlusMilliseconds(GetCurrentTimestamp(), OUTAGE_CHECK_MS),
						  reply))
	{
		if (writer.has_problem && ks_worker.status.brokers_up == 0)
		{
			writer.is_awaiting_kafka = true;
			return false;
		}
	}
	return true;
}

KsBytes
ks_writer_link_request(KsMessageType command, KsMessageType reply)
{
	KsBytes payload = {0};

	/* Neither can return false, since check_link() ends the attempt first. */
	KS_ASSERT(!ks_epoch_queue_is_waiting());
	(void) ks_link_send(&writer.link, command, KS_NO_PAYLOAD, KS_NO_DEADLINE);
	(void) ks_link_await(&writer.link, reply, KS_NO_DEADLINE, &payload);
	return payload;
}

void
ks_writer_link_await_standby(void)
{
	XLogRecPtr lsn = XactLastCommitEnd;

	while (ks_wal_safe_end() < lsn)
	{
		ks_status_report_standby_wait(true);
		ks_writer_link_wait(KS_STANDBY_POLL_MS);
	}
	ks_status_report_standby_wait(false);
}

void
ks_writer_link_begin_drain(TimestampTz deadline)
{
	/* The error that ended the attempt may have cut a send short. */
	writer.link.awaits_room = false;
	writer.drain_deadline = deadline;
}
