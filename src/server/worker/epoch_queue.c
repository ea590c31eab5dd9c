/*
 * epoch_queue.c
 *		Keeps the books on epochs, and moves the position and the slot when Kafka confirms one.
 *
 * Kafka confirms epochs in the order of their numbers.  A confirmation is taken in the middle of
 * any wait, so nothing here may wait for the writer, send to it, or start a transaction.  epoch.c
 * does the sending.
 *
 * Keeping an epoch within its timeout is the writer's job.  When it ends one early, the part that
 * it has ended takes the epoch's number, and the rest and all later epochs move up by one.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/base/stop_point.h"
#include "server/catalog/history.h"
#include "server/slot/slot.h"
#include "server/worker/deferred_writes.h"
#include "server/worker/epoch_queue.h"
#include "server/worker/status_report.h"
#include "server/worker/worker.h"

/* After a crash, numbering goes on from the end of the block that was set aside. */
#define NUMBERS_RESERVED 100000

KsEpochQueue ks_epochs;

/* A flush that the writer has confirmed, and that has yet to be answered; else 0. */
static uint64 confirmed_flush_number;
static uint64 confirmed_flush_epoch;

static KsEpoch *
unconfirmed(uint64 index)
{
	KS_ASSERT(ks_epochs.nconfirmed <= index && index < ks_epochs.nended);
	return &ks_epochs.unconfirmed[index % KS_MAX_UNCONFIRMED_EPOCHS];
}

/* The epoch that Kafka is to confirm next. */
static KsEpoch *
oldest(void)
{
	return ks_epoch_queue_is_waiting() ? unconfirmed(ks_epochs.nconfirmed) : &ks_epochs.open;
}

void
ks_epoch_queue_update_status(void)
{
	KsStatus *status = &ks_worker.status;
	const KsEpoch *open = &ks_epochs.open;
	TimestampTz first = 0;

	for (uint64 i = ks_epochs.nconfirmed; i < ks_epochs.nended && first == 0; i++)
		first = unconfirmed(i)->first_commit_time;
	status->oldest_undelivered_commit = first ? first : open->first_commit_time;
	status->transaction_active = open->report.records > 0;
	status->current_epoch = open->report.epoch;
	status->scan_number = ks_worker.state->position.scan_number;
	status->scan_rows = ks_worker.state->position.scan_rows;
}

bool
ks_epoch_queue_reserve_numbers(void)
{
	KsState *state = ks_worker.state;
	KsEpochReport *open = &ks_epochs.open.report;

	if (open->epoch == 0)
		open->epoch = state->next_epoch;
	if (state->next_epoch >= open->epoch + NUMBERS_RESERVED / 2)
		return false;
	state->next_epoch = open->epoch + NUMBERS_RESERVED;
	return true;
}

void
ks_epoch_queue_check_numbers(void)
{
	if (ks_epochs.open.report.epoch + NUMBERS_RESERVED / 4 >= ks_worker.state->next_epoch &&
		!ks_worker.leaving)
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
}

void
ks_epoch_queue_push(KsEpochReason reason)
{
	KsEpoch *open = &ks_epochs.open;

	/* Its number has been set aside, so no later attempt can use it again. */
	KS_ASSERT(open->report.epoch != 0 && open->report.epoch < ks_worker.state->next_epoch);
	KS_ASSERT(ks_epochs.nended - ks_epochs.nconfirmed < KS_MAX_UNCONFIRMED_EPOCHS);

	open->report.reason = reason;
	open->report.ended_at = GetCurrentTimestamp();
	*unconfirmed(ks_epochs.nended++) = *open;
	ks_epochs.last_ended = open->position;
	*open = (KsEpoch){
		.report = {.epoch = open->report.epoch + 1,
				   .started_at = open->report.ended_at,
				   .end_lsn = open->report.end_lsn},
		.position = open->position,
	};
	ks_epoch_queue_update_status();
}

void
ks_epoch_queue_note_split(KsChangeId change_id)
{
	ks_deferred_writes_add_note(
		KS_HISTORY_STATE,
		psprintf("the transaction that committed at %X/%X was split after its change " UINT64_FORMAT
				 ", to stay within transaction.timeout.ms",
				 LSN_FORMAT_ARGS(change_id.lsn_or_scan), change_id.ordinal));
}

/* Take what the writer has ended early off the oldest epoch, and return it as one of its own. */
static KsEpoch
split_off_oldest(const KsEpochDone *done, TimestampTz now)
{
	KsEpoch *rest = oldest();
	KsEpoch part = {.report = {.epoch = done->epoch,
							   .started_at = rest->report.started_at,
							   .ended_at = now,
							   .reason = KS_EPOCH_TIMEOUT,
							   .end_lsn = done->position.commit_lsn}};

	for (uint64 i = ks_epochs.nconfirmed; i < ks_epochs.nended; i++)
	{
		KsEpochReport *later = &unconfirmed(i)->report;

		later->epoch++;
		later->started_at = Max(later->started_at, now);
		later->ended_at = Max(later->ended_at, now);
	}
	ks_epochs.open.report.epoch++;
	ks_epochs.open.report.started_at = Max(ks_epochs.open.report.started_at, now);
	if (!ks_epoch_queue_is_waiting())
		ks_epochs.last_ended = done->position;

	rest->report.records -= done->changes;
	if (rest->report.records == 0)
		rest->first_shipped_at = rest->first_commit_time = 0;
	if (ks_worker.exactly_once && ks_position_splits_transaction(&done->position) &&
		ks_position_stream_precedes(&ks_worker.state->position, &done->position))
		ks_epoch_queue_note_split(ks_position_change_id(&done->position, false));
	return part;
}

/*
 * Move the state's position and the slot past a confirmed epoch.  Neither may pass a dead letter
 * that is only in a file, so in that case ks_dead_letter_files_store() moves them later.
 */
static void
pass_epoch(const KsEpochDone *done, XLogRecPtr end_lsn)
{
	KsDeadLetterFile *file;

	if (done->dead_letters > 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		file = palloc0(sizeof(KsDeadLetterFile));
		file->epoch = done->epoch;
		ks_epochs.dead_letter_files = lappend(ks_epochs.dead_letter_files, file);
		MemoryContextSwitchTo(caller);
	}
	if (ks_epoch_queue_has_dead_letters())
	{
		file = llast(ks_epochs.dead_letter_files);
		file->position = done->position;
		file->end_lsn = end_lsn;
	}
	else
	{
		ks_worker.state->position = done->position;
		ks_slot_confirm(end_lsn);
	}
}

void
ks_epoch_queue_confirm(const KsEpochDone *done, bool writer_has_problem, TimestampTz now)
{
	KsStatus *status = &ks_worker.status;
	KsEpoch epoch = *oldest();

	/* The numbers run on with no gap, from the oldest epoch to the open one. */
	KS_ASSERT(epoch.report.epoch + (ks_epochs.nended - ks_epochs.nconfirmed) ==
			  ks_epochs.open.report.epoch);

	if (done->epoch != epoch.report.epoch || done->changes > epoch.report.records ||
		!(ks_epoch_queue_is_waiting() || done->ended_early))
		ks_worker_leave(KS_OUTCOME_RETRY, "the writer confirmed an epoch out of turn", NULL);
	if (done->records > 0)
		ks_stop_point("worker-before-confirm");
	if (done->ended_early)
		epoch = split_off_oldest(done, now);
	else
	{
		/* What is confirmed was shipped, and the slot stays within what was decoded. */
		KS_ASSERT(!ks_position_precedes(&ks_epochs.open.position, &epoch.position));
		KS_ASSERT(epoch.report.end_lsn <= ks_worker.feed.decoded_lsn);
		ks_epochs.nconfirmed++;
	}
	pass_epoch(done, epoch.report.end_lsn);

	epoch.report.committed = true;
	epoch.report.records = done->records;
	epoch.report.bytes = done->bytes;
	epoch.report.commit_us = done->commit_us;
	ks_status_report_epoch(&epoch.report);

	status->epochs_committed++;
	status->last_committed_epoch = done->epoch;
	status->records_written += done->records;
	status->bytes_written += done->bytes;
	status->dlq_records += done->dead_letters - done->waiting;
	status->serialization_errors += done->dead_letters - done->waiting;
	if (done->records > 0)
	{
		status->last_write_at = now;
		status->brokers_up = Max(status->brokers_up, 1);
		ks_worker.has_delivered = true;
		ks_stop_point("worker-after-confirm");
	}
	ks_epoch_queue_update_status();
	if (!writer_has_problem && !ks_worker.leaving && done->records > 0)
		ks_status_report_running();
	ks_epoch_queue_check_numbers();
}

void
ks_epoch_queue_confirm_flush(const KsEpochDone *done, bool writer_has_problem, TimestampTz now)
{
	KsEntry *entry = ks_worker.entry;

	if (done->epoch > ks_worker.status.last_committed_epoch ||
		done->flush_number < entry->flushes_done ||
		done->flush_number > pg_atomic_read_u64(&entry->flushes_requested))
		ks_worker_leave(KS_OUTCOME_RETRY, "the writer confirmed a flush out of turn", NULL);
	if (!writer_has_problem && !ks_worker.leaving)
		ks_status_report_running();
	confirmed_flush_number = done->flush_number;
	confirmed_flush_epoch = done->epoch;
	ks_epoch_queue_answer_flush(now);
}

void
ks_epoch_queue_answer_flush(TimestampTz now)
{
	KsEntry *entry = ks_worker.entry;

	if (confirmed_flush_number == 0 || ks_deferred_writes_has_reports() ||
		ks_epoch_queue_has_dead_letters())
		return;
	ks_status_report_publish(now);

	LWLockAcquire(ks_shmem->lock, LW_EXCLUSIVE);
	KS_ASSERT(entry->flushes_done <= confirmed_flush_number &&
			  confirmed_flush_number <= pg_atomic_read_u64(&entry->flushes_requested));
	entry->flushes_done = confirmed_flush_number;
	entry->flushed_epoch = confirmed_flush_epoch;
	LWLockRelease(ks_shmem->lock);
	ConditionVariableBroadcast(&ks_shmem->flush_done);
	confirmed_flush_number = 0;
}

long
ks_epoch_queue_oldest_age_ms(void)
{
	const KsEpoch *epoch = oldest();

	if (!ks_epoch_queue_is_waiting() && epoch->report.records == 0)
		return 0;
	return TimestampDifferenceMilliseconds(epoch->first_shipped_at ? epoch->report.started_at
																   : epoch->report.ended_at,
										   GetCurrentTimestamp());
}

bool
ks_epoch_queue_abandon(void)
{
	KsEpochReport *open = &ks_epochs.open.report;
	bool had_changes = false;

	KS_ASSERT(ks_worker.leaving);
	if (open->epoch == 0)
		return false;

	open->ended_at = GetCurrentTimestamp();
	open->reason = KS_EPOCH_SHUTDOWN;
	for (uint64 i = ks_epochs.nconfirmed; i <= ks_epochs.nended; i++)
	{
		const KsEpochReport *report = i < ks_epochs.nended ? &unconfirmed(i)->report : open;

		if (report->records == 0)
			continue;
		ks_status_report_epoch(report);
		ks_worker.status.epochs_rolled_back++;
		had_changes = true;
	}

	/* If the open epoch has no changes, nothing in Kafka has its number. */
	ks_worker.state->next_epoch = open->epoch + (open->records > 0);
	ks_worker.status.current_epoch = ks_worker.state->next_epoch;
	ks_worker.status.transaction_active = false;
	return had_changes;
}
