/*
 * cleanup_job.c
 *		Makes clean-up jobs, and passes them from a backend or a worker to the launcher.
 *
 * A commit must not wait for Kafka, so the launcher does the work afterwards, in
 * worker/progress_topic_cleanup.c.  Until then each job waits in a pinned segment of dynamic shared
 * memory.  The segments form a stack, whose top is in ks_shmem and under its lock.
 *
 * A job holds the sink's secrets, so it is never stored.  A restart forgets it: the Kafka
 * transaction then times out, and the topic stays.
 */
#include "postgres.h"

#include "storage/dsm.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "server/ipc/link.h"
#include "server/shmem/cleanup_job.h"
#include "server/shmem/sinks.h"
#include "server/slot/home_marker.h"
#include "server/slot/identity.h"

static size_t
job_bytes(const KsCleanupJob *job)
{
	return offsetof(KsCleanupJob, configuration) + job->configuration_bytes;
}

static KsCleanupJob *
make_job(const KsSinkDef *sink, const KsState *state, bool fences)
{
	KsOptionList options =
		ks_identity_writer_options(sink, state, fences ? KS_EXACTLY_ONCE : KS_AT_LEAST_ONCE);
	KsBytes configuration = ks_link_configuration(sink->name, &options, NULL);
	KsCleanupJob *job =
		MemoryContextAllocZero(TopTransactionContext, sizeof(KsCleanupJob) + configuration.length);

	job->fences = fences;
	strlcpy(job->topic, state->progress_topic, sizeof(job->topic));
	job->system_identifier = state->system_identifier;
	job->database_oid = state->database_oid;
	namestrcpy(&job->slot_name, state->slot_name);
	job->token = state->token;
	job->inherited_token = state->inherited_token;
	job->sent_limit = state->sent_limit;
	job->configuration_bytes = configuration.length;
	memcpy(job->configuration, configuration.data, configuration.length);
	return job;
}

KsCleanupJob *
ks_cleanup_job_for_abort(const KsSinkDef *sink, const KsState *state)
{
	return make_job(sink, state, true);
}

KsCleanupJob *
ks_cleanup_job_for_deletion(const KsSinkDef *sink, const KsState *state)
{
	KsSlotInfo slot;
	KsCleanupJob *job;

	/* With no token, the sink has never come as far as creating the topic. */
	if (!ks_identity_is_original(state, &slot) || !state->progress_topic_generated ||
		state->token == 0 || ks_definition_check_connection(sink) != NULL)
		return NULL;

	/*
	 * A writer that failed may have left a transaction open.  But if the user chose the id, another
	 * producer may be using it by now.
	 */
	job = make_job(sink, state,
				   ks_identity_has_generated_id(state) &&
					   (state->exactly_once || sink->options.guarantee == KS_EXACTLY_ONCE));
	job->deletes_topic = true;
	job->has_moved = ks_home_marker_read(state->slot_name).has_moved;
	return job;
}

void
ks_cleanup_job_hand_over(const KsCleanupJob *job)
{
	dsm_segment *segment;
	KsCleanupJob *shared;
	KsSlotInfo slot;

	if (ks_shmem == NULL || !ks_slot_inspect(NameStr(job->slot_name), &slot))
	{
		ereport(NOTICE, (errmsg("progress topic \"%s\" was not deleted", job->topic)));
		return;
	}
	segment = dsm_create(job_bytes(job), 0);
	shared = memcpy(dsm_segment_address(segment), job, job_bytes(job));
	shared->slot_lsn = slot.confirmed_lsn;
	dsm_pin_segment(segment);

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	shared->earlier = ks_shmem->newest_cleanup_job;
	ks_shmem->newest_cleanup_job = dsm_segment_handle(segment);
	LWLockRelease(ks_shmem->lock);
	dsm_detach(segment);
	ks_sinks_wake_launcher();
}

List *
ks_cleanup_job_take_all(List *jobs)
{
	int old_length = list_length(jobs);
	dsm_handle handle;
	dsm_segment *segment;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	handle = ks_shmem->newest_cleanup_job;
	ks_shmem->newest_cleanup_job = DSM_HANDLE_INVALID;
	LWLockRelease(ks_shmem->lock);

	/* They come newest first, so each goes before the one that was taken last. */
	while (handle != DSM_HANDLE_INVALID && (segment = dsm_attach(handle)) != NULL)
	{
		const KsCleanupJob *shared = dsm_segment_address(segment);
		size_t bytes = job_bytes(shared);

		jobs = list_insert_nth(jobs, old_length, memcpy(palloc(bytes), shared, bytes));
		dsm_unpin_segment(handle);
		handle = shared->earlier;
		dsm_detach(segment);
	}
	return jobs;
}
