/*
 * progress_topic_cleanup.c
 *		Cleans up in Kafka after a sink, unless a copy of the database is still using its topic.
 *
 * The launcher does this for one sink at a time, in up to three steps: read the last progress
 * record, fence the transactional id, and delete the progress topic.  Each step gets a writer of
 * its own.
 *
 * A server that was started from a disk snapshot has the original's identity and slot, and the
 * original stops if it loses the topic.  Only the topic's last record tells the two apart, so that
 * has to pass the checks that a worker makes before it fences.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/ipc/link.h"
#include "server/shmem/cleanup_job.h"
#include "server/slot/progress_check.h"
#include "server/worker/progress_topic_cleanup.h"

#define STEP_TIMEOUT_MS 10000
#define QUEUE_BYTES ((size_t) 256 * 1024)

/* A deadline that has always passed, since the launcher must not wait. */
#define AT_ONCE DT_NOBEGIN

static List *jobs; /* of KsCleanupJob, oldest first */

/* The step that is under way for the first job. */
static struct
{
	MemoryContext context; /* of its link, whose writer ends with it; NULL if there is no step */
	KsLink link;
	KsMessageType command;
	TimestampTz deadline;
} step;

static void
end_step(void)
{
	if (step.context != NULL)
		MemoryContextDelete(step.context);
	step.context = NULL;
}

/* Start a writer to carry out this command, in place of the last step's. */
static void
begin_step(const KsCleanupJob *job, KsMessageType command)
{
	KsBytes configuration = {job->configuration, job->configuration_bytes};
	MemoryContext caller;

	end_step();
	step.context =
		AllocSetContextCreate(TopMemoryContext, "kafka_sink cleanup", ALLOCSET_SMALL_SIZES);
	step.command = command;
	step.deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STEP_TIMEOUT_MS);

	caller = MemoryContextSwitchTo(step.context);
	if (!ks_link_open(&step.link, NULL, QUEUE_BYTES, configuration, AT_ONCE) ||
		!ks_link_send(&step.link, command, KS_NO_PAYLOAD, AT_ONCE))
		elog(ERROR, "the sink's options are too long");
	MemoryContextSwitchTo(caller);
}

/*
 * Did anyone but this server write the last progress record?  A former primary counts too, since
 * this server may be a copy of it whose sink has never run.
 */
static bool
is_someone_elses(const KsCleanupJob *job, const KsProgressReply *last)
{
	KsState state = {.system_identifier = job->system_identifier,
					 .database_oid = job->database_oid,
					 .slot_name = NameStr(job->slot_name),
					 .transactional_id = "",
					 .token = job->token,
					 .inherited_token = job->inherited_token,
					 .sent_limit = job->sent_limit};

	return last->progress.data != NULL &&
		   ks_progress_check_judge(&state, last, job->slot_lsn, false).verdict != KS_PROGRESS_OURS;
}

/* Begin the next step if the last one is over.  True if the job is done; an error if it fails. */
static bool
advance(const KsCleanupJob *job)
{
	KsProgressReply last;
	KsBytes reply;
	bool is_answered;

	if (step.context == NULL)
		begin_step(job, KS_MSG_READ_PROGRESS);
	is_answered = ks_link_await(
		&step.link, step.command == KS_MSG_READ_PROGRESS ? KS_MSG_PROGRESS : KS_MSG_DONE, AT_ONCE,
		&reply);
	if (!is_answered && !step.link.is_over && GetCurrentTimestamp() < step.deadline)
		return false;

	if (step.command == KS_MSG_DELETE_PROGRESS_TOPIC && is_answered)
		return true;
	if (step.command == KS_MSG_FENCE)
	{
		/* Whether or not that has worked. */
		if (job->deletes_topic)
			begin_step(job, KS_MSG_DELETE_PROGRESS_TOPIC);
		return !job->deletes_topic;
	}
	if (!is_answered || !ks_decode_progress_reply(reply, &last))
		elog(ERROR, "%s", step.link.is_over ? step.link.error.message : "Kafka did not answer");
	if (is_someone_elses(job, &last))
		elog(ERROR, "another sink, or another copy of this database, wrote to it last");

	/* An original that is idle has written nothing that would show that. */
	if (job->has_moved)
		elog(ERROR, "the sink last ran on another host or in another data directory");

	if (last.topic_exists && last.is_denied)
		elog(ERROR, "the sink's Kafka user may not read it");

	/* To fence would create the topic, which is worth it only if we then delete that. */
	if (!last.topic_exists && !(job->fences && job->deletes_topic))
		return true;
	begin_step(job, job->fences ? KS_MSG_FENCE : KS_MSG_DELETE_PROGRESS_TOPIC);
	return false;
}

bool
ks_progress_topic_cleanup_tend(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	KsCleanupJob *job;
	volatile bool is_done = true;

	jobs = ks_cleanup_job_take_all(jobs);
	MemoryContextSwitchTo(caller);
	if (jobs == NIL)
		return false;
	job = linitial(jobs);

	PG_TRY();
	{
		is_done = advance(job);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		ereport(LOG, (errmsg("kafka_sink: progress topic \"%s\" was left as it is: %s", job->topic,
							 error->message)));
	}
	PG_END_TRY();

	if (is_done)
	{
		end_step();
		jobs = list_delete_first(jobs);
		pfree(job);
	}
	return jobs != NIL;
}
