/*
 * cleanup_job.h
 *		Asks the launcher to clean up in Kafka after a sink.
 *
 * A sink that is dropped or resynchronized leaves behind a generated progress topic, and perhaps
 * an open transaction.
 */
#ifndef KS_SHMEM_CLEANUP_JOB_H
#define KS_SHMEM_CLEANUP_JOB_H

#include "storage/dsm_impl.h"

#include "common/options/topic_name.h"
#include "server/catalog/definition.h"
#include "server/catalog/state.h"

/*
 * Has no pointers, so that it can be copied from one process to another.  Only its sender writes a
 * job, and not after the launcher can see it, so the job itself needs no lock.
 */
typedef struct KsCleanupJob
{
	dsm_handle earlier; /* the job that was handed over before it, if that still waited */

	bool fences; /* the transactional id, which aborts any open transaction */
	bool deletes_topic;
	bool has_moved; /* since the sink last ran, so this server may be a disk snapshot */
	char topic[KS_MAX_TOPIC_BYTES + 1];

	/* From the sink's state and slot, to tell whether the topic's last record is its own. */
	uint64 system_identifier;
	Oid database_oid;
	NameData slot_name;
	uint64 token;
	uint64 inherited_token;
	XLogRecPtr sent_limit;
	XLogRecPtr slot_lsn;

	size_t configuration_bytes;
	char configuration[FLEXIBLE_ARRAY_MEMBER]; /* for ks_link_open() */
} KsCleanupJob;

/* A job that only aborts the sink's open Kafka transaction, in TopTransactionContext. */
extern KsCleanupJob *ks_cleanup_job_for_abort(const KsSinkDef *sink, const KsState *state);

/* Likewise, one that deletes the progress topic.  NULL if the topic is not ours to delete. */
extern KsCleanupJob *ks_cleanup_job_for_deletion(const KsSinkDef *sink, const KsState *state);

/*
 * Give the launcher a copy of the job.  Call this once the sink's writer has gone, and before its
 * slot is dropped.  It reads no catalog, so it works after the commit.
 */
extern void ks_cleanup_job_hand_over(const KsCleanupJob *job);

/* For the launcher: append the jobs that wait, oldest first, in the current memory context. */
extern List *ks_cleanup_job_take_all(List *jobs);

#endif
