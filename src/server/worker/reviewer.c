/*
 * reviewer.c
 *		Watches the slots for the launcher, and looks whether a sink's worker is worth stopping.
 *
 * Only a new worker gives up a slot (slot_review.c), since a stalled sink may have no worker, or
 * one that is blocked.  But only delivering frees the disk of a sink that has to keep its slot, and
 * an epoch may take any time.  So a worker that can reach Kafka is stopped only if its sink may
 * give up.  The launcher cannot read definitions, so it starts a reviewer to find that out.  This
 * is a background worker that takes one look, and exits.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/timestamp.h"

#include "server/base/background.h"
#include "server/base/compat.h"
#include "server/catalog/access.h"
#include "server/shmem/sinks.h"
#include "server/slot/give_up.h"
#include "server/slot/wal_disk.h"
#include "server/worker/reviewer.h"
#include "server/worker/worker.h"

/* How often a sink gets a reviewer, and how long it waits for a free process to be one. */
#define REVIEWER_MS 4000
#define NO_PROCESS_RETRY_MS 100

/* A review that no worker has begun by now is called off, if the disk has room again. */
#define REQUEST_EXPIRES_MS 30000

extern PGDLLEXPORT void ks_reviewer_main(Datum arg);

static struct
{
	KsEntry *entry;
	int worker_pid; /* when the reviewer began */
	bool may_give_up;
} reviewer;

/* This and the next two need the lock exclusively. */
static void
replace_worker(KsEntry *entry, TimestampTz now)
{
	entry->must_review = true;
	entry->review_at = entry->start_at = now;
	ks_sinks_stop_worker(entry);
}

/*
 * With no free process, only the worker's own is left to look with.  Each worker is then given as
 * long as the trouble had lasted before it, so that one of them gets through any epoch.
 */
static bool
start_reviewer(KsEntry *entry, TimestampTz now)
{
	if (ks_background_start("ks_reviewer_main", "kafka_sink reviewer", NameStr(entry->slot_name)))
	{
		entry->reviewer_at = TimestampTzPlusMilliseconds(now, REVIEWER_MS);
		return true;
	}
	if (TimestampDifferenceExceeds(entry->reviewer_at, now, REVIEWER_MS) &&
		now >= entry->review_at &&
		now - entry->review_at >= entry->review_at - entry->needs_review_since)
		replace_worker(entry, now);
	return false;
}

/* False if the launcher is to try again soon. */
static bool
tend(KsEntry *entry, const KsSlotInfo *slot, bool needs_review, TimestampTz now)
{
	const KsStatus *status = &entry->status;

	if (!needs_review)
	{
		entry->needs_review_since = 0;
		if (TimestampDifferenceExceeds(entry->review_at, now, REQUEST_EXPIRES_MS))
			entry->must_review = false;
		return true;
	}
	if (entry->needs_review_since == 0)
		entry->needs_review_since = entry->reviewer_at = now;

	/* A worker whose slot is invalidated leaves by itself. */
	if (entry->must_review || (status->worker_pid != 0 && slot->invalidated))
		return true;
	if (status->worker_pid == 0 || (status->state == KS_STATE_RETRYING && status->brokers_up == 0))
	{
		if (now >= entry->review_at)
			replace_worker(entry, now);
		entry->reviewer_at = now;
		return true;
	}
	return entry->reviewer_pid != 0 || now < entry->reviewer_at || start_reviewer(entry, now);
}

long
ks_reviewer_tend(long wait_ms)
{
	TimestampTz now = GetCurrentTimestamp();
	ListCell *cell;

	foreach(cell, ks_slot_list())
	{
		const KsSlotInfo *slot = lfirst(cell);
		bool needs_review;
		KsEntry *entry;

		if (!slot->is_ours)
			continue;
		needs_review =
			slot->invalidated || ks_wal_disk_must_let_go(ks_give_up_blamed_lsn(slot), &wait_ms);
		LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
		entry = ks_sinks_find(NameStr(slot->name));
		if (entry != NULL && !tend(entry, slot, needs_review, now))
			wait_ms = Min(wait_ms, NO_PROCESS_RETRY_MS);
		LWLockRelease(ks_shmem->lock);
	}
	return wait_ms;
}

/* Become the entry's reviewer.  False if that is no longer of use, since the launcher asked. */
static bool
attach(const char *slot_name)
{
	KsEntry *entry;

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry = ks_sinks_find(slot_name);
	if (entry != NULL && entry->holds == 0 && entry->reviewer_pid == 0 &&
		entry->status.worker_pid != 0)
	{
		entry->reviewer_pid = MyProcPid;
		reviewer.entry = entry;
		reviewer.worker_pid = entry->status.worker_pid;
	}
	LWLockRelease(ks_shmem->lock);
	return reviewer.entry != NULL;
}

static void
detach(int code, Datum arg)
{
	KsEntry *entry = reviewer.entry;

	LWLockReleaseAll();
	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	entry->reviewer_pid = 0;

	/* A worker that has started since has made its own review. */
	if (reviewer.may_give_up && entry->needs_review_since != 0 &&
		entry->status.worker_pid == reviewer.worker_pid)
		replace_worker(entry, GetCurrentTimestamp());
	LWLockRelease(ks_shmem->lock);
}

/* In a transaction. */
static bool
may_give_up(const char *slot_name)
{
	const KsState *state = ks_catalog_exists() ? ks_state_load_by_slot(slot_name) : NULL;
	KsSlotInfo slot;

	if (state == NULL || !ks_slot_inspect(slot_name, &slot))
		return false;
	return state->start_snapshot == NULL ||
		   (ks_give_up_obstacle(state, &slot) == NULL && ks_give_up_try_lock(&state->sink_id));
}

void
ks_reviewer_main(Datum arg)
{
	const char *slot_name = MyBgworkerEntry->bgw_extra;

	if (!attach(slot_name))
		return;
	before_shmem_exit(detach, (Datum) 0);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(reviewer.entry->database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	ks_background_fix_settings();

	ks_worker_begin();
	reviewer.may_give_up = may_give_up(slot_name);
	ks_worker_commit();
}
