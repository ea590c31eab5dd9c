/*
 * epoch.c
 *		Ends epochs when the worker says so, and earlier where that would be too late.
 *
 * The worker cannot keep a Kafka transaction's deadline.  It runs a whole queue ahead of Kafka, and
 * the server may keep it busy or waiting for any length of time.  We can, because the position
 * after any change follows from its batch, and our services run whatever we are waiting for.
 *
 * An epoch that is getting old ends between two source transactions.  One that would otherwise time
 * out ends within a source transaction, which we call a split.  Either way it ends between two
 * changes, so that its position covers exactly the messages that it has.
 */
#include "writer/send/epoch.h"

#include <sys/param.h>

#include "writer/kafka/producer.h"
#include "writer/kafka/recorder.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/send/dead_letter_file.h"

/*
 * What is under way may take an eighth of the timeout.  Kafka's requests have timeouts of their
 * own, so we count no more than a minute of it.
 */
#define BACKLOG_SHARE 8
#define LONGEST_BACKLOG_US (60 * KS_US_PER_SECOND / BACKLOG_SHARE)

typedef enum Urgency
{
	IN_TIME,
	OLD,  /* end it at the next boundary between source transactions */
	LATE, /* end it after the current change */
} Urgency;

static KsProgressRecord progress; /* the last one, but with the open epoch's number and marks */
static uint64_t waiting_changes;  /* among the epoch's dead letters */
static bool records_first;		  /* see KsNeeds */

/*
 * If dead letters were lost, as in a failover, the worker sends changes again that Kafka already
 * has.  We make their dead letters again, and discard their messages.
 */
static KsPosition delivered; /* Kafka had the messages up to here when we started */
static bool is_behind_kafka; /* are the batches still behind that? */

static int64_t old_after_us;
static int64_t late_after_us;
static bool forgives_stalls;
static Urgency urgency;

static KsBatch *batch;		   /* NULL between batches */
static uint32_t next_change;   /* the index of the current one; all before it are done */
static KsPosition batch_start; /* the position before the batch, or between batches */
static uint64_t changes_before_batch;
static uint64_t changes_before_epoch;

uint64_t
ks_epoch_number(void)
{
	return progress.epoch;
}

/* End the open epoch, and open the next. */
static void
end_epoch(const KsEndEpoch *end, bool is_early)
{
	const KsPosition *position = &end->position;
	uint64_t changes = changes_before_batch + next_change;
	KsEpochDone done = {.epoch = progress.epoch,
						.ended_early = is_early,
						.position = *position,
						.changes = changes - changes_before_epoch,
						.flush_number = end->flush_number};
	bool commits = ks_position_precedes(&progress.position, position) || end->always_commits ||
				   ks_producer_epoch_has_records();

	/* While we are behind Kafka, neither part of the recorded position may go back. */
	ks_position_advance(&progress.position, position);
	progress.needed_lsn = ks_progress_record_needed_lsn(&progress);
	KS_ASSERT(!ks_position_precedes(&progress.position, position));
	KS_ASSERT(changes >= changes_before_epoch);

	/* The services run while dead letters are synced, and must not end this epoch again. */
	ks_producer_pins_epoch = true;
	done.dead_letters = ks_dead_letter_file_end_epoch();
	done.waiting = waiting_changes;
	waiting_changes = 0;
	KS_ASSERT(progress.epoch == done.epoch);
	ks_producer_end_epoch(
		&done, commits && ks_sink->options.guarantee == KS_EXACTLY_ONCE ? &progress : NULL);
	ks_producer_pins_epoch = false;

	progress.epoch++;
	if (batch != NULL)
		batch->epoch = progress.epoch;
	changes_before_epoch = changes;
	urgency = IN_TIME;
}

static KsChangeId
change_id_at(uint32_t index)
{
	KS_ASSERT(batch != NULL && index < batch->nchanges);
	return ks_change_id_of(&batch->transactions[batch->changes[index].transaction],
						   &batch->changes[index]);
}

/* Is the current change, or between batches the next, in the same transaction as the last one? */
static bool
is_within_transaction(void)
{
	KsChangeId last = next_change > 0 ? change_id_at(next_change - 1)
									  : ks_position_change_id(&batch_start, false);

	if (batch == NULL)
		return ks_position_splits_transaction(&batch_start);
	return !ks_change_id_is_scan(last) && change_id_at(next_change).lsn_or_scan == last.lsn_or_scan;
}

/* The position after the changes that are done. */
static KsPosition
position_so_far(void)
{
	KsPosition position = batch_start;

	for (uint32_t i = 0; i < next_change; i++)
	{
		const KsChange *change = &batch->changes[i];
		const KsTransaction *transaction = &batch->transactions[change->transaction];

		if (transaction->scan_number == 0)
		{
			position.commit_lsn = transaction->commit_lsn;
			position.commit_crc = transaction->commit_crc;
			position.commit_ordinal = change->ordinal;
			continue;
		}
		if (position.scan_number != transaction->scan_number)
			position.scan_rows = 0;
		position.scan_number = transaction->scan_number;
		position.scan_ordinal = change->ordinal;
		position.scan_rows++;
	}

	/*
	 * Only the stream's next transaction shows that the last one is over.  A scan does not: a
	 * worker that resumes within a transaction scans while it reads its way back there.
	 */
	if (position.commit_lsn != 0 && batch != NULL &&
		!ks_change_id_is_scan(change_id_at(next_change)) &&
		change_id_at(next_change).lsn_or_scan != position.commit_lsn)
		position.commit_ordinal = KS_WHOLE_TRANSACTION;
	return position;
}

/* End the epoch just before the current change, if it has to end and can end there. */
static void
end_early_if_due(void)
{
	KsPosition position;

	if (urgency == IN_TIME || ks_producer_pins_epoch || (urgency == OLD && is_within_transaction()))
		return;

	/* No position lies between two changes with one id, as when a key is updated. */
	if (next_change > 0 &&
		ks_change_id_compare(change_id_at(next_change - 1), change_id_at(next_change)) == 0)
		return;

	position = position_so_far();
	if (ks_position_splits_transaction(&position) &&
		ks_position_stream_precedes(&progress.position, &position))
		progress.marks[KS_LAST_SPLIT] = ks_position_change_id(&position, false);
	end_epoch(&(KsEndEpoch){.position = position}, true);
}

/*
 * A service: works out how urgent it is to end the epoch, and ends it if that is due.
 *
 * Time in which Kafka stood still is no reason to split a source transaction, since an epoch that
 * times out is sent again whole.  That stops being an answer only when it keeps happening.  The
 * backlog counts twice, since a quota lets it through in fits and starts.
 */
static void
watch_clock(void)
{
	KsEpochClock clock = ks_producer_epoch_clock();
	int64_t now_us = ks_now_us();
	int64_t old_us = clock.opened_us + old_after_us;
	int64_t late_us = (forgives_stalls && clock.stalled_us > clock.opened_us ? clock.stalled_us
																			 : clock.opened_us) +
					  late_after_us - 2 * clock.backlog_us;

	if (clock.opened_us == 0)
	{
		urgency = IN_TIME;
		return;
	}
	urgency = now_us >= late_us ? LATE : now_us >= old_us ? OLD : IN_TIME;
	if (urgency != LATE)
		ks_loop_wake_by(urgency == IN_TIME && old_us < late_us ? old_us : late_us);
	end_early_if_due();
}

/*
 * An epoch is old after a twentieth of the timeout and late after four fifths, so a source
 * transaction has at least three quarters of it.  We leave the worker twice its interval to end the
 * epoch first.
 */
static void
set_limits(const KsStart *start)
{
	int64_t timeout_us = start->timeout_ms * KS_US_PER_MS;
	int64_t interval_us = ks_sink->options.epoch_interval_ms * KS_US_PER_MS;

	old_after_us = MAX(2 * interval_us, timeout_us / 20);
	if (interval_us == 0 || old_after_us > timeout_us / 3 * 2)
		old_after_us = timeout_us / 3 * 2;
	late_after_us = timeout_us / 5 * 4;
	forgives_stalls = !start->keeps_timing_out;
	ks_producer_limit_backlog(MIN(timeout_us / BACKLOG_SHARE, LONGEST_BACKLOG_US));

	/* With at-least-once nothing times out, so we do not cut a longer interval short. */
	if (ks_sink->options.guarantee == KS_EXACTLY_ONCE ||
		(interval_us > 0 && interval_us < old_after_us))
		ks_loop_add_service(watch_clock);
}

void
ks_epoch_take_start(KsBytes payload)
{
	KsStart start;

	if (!ks_decode_start(payload, &start))
		ks_internal_error("malformed start");
	progress = start.progress;
	delivered = start.progress.position;
	batch_start = start.position;
	is_behind_kafka = ks_position_precedes(&batch_start, &delivered);
	set_limits(&start);
	if (ks_sink->options.guarantee == KS_AT_LEAST_ONCE)
		ks_recorder_start(&start, &progress);
}

void
ks_epoch_take_needs(KsBytes payload)
{
	KsNeeds needs;

	if (!ks_decode_needs(payload, &needs))
		ks_internal_error("malformed needs");
	progress.needed_lsn = MAX(progress.needed_lsn, needs.needed_lsn);
	progress.scan_needed_lsn = MAX(progress.scan_needed_lsn, needs.scan_needed_lsn);
	records_first = needs.records_first;
}

void
ks_epoch_take_end(KsBytes payload)
{
	KsEndEpoch message;

	if (!ks_decode_end_epoch(payload, &message))
		ks_internal_error("malformed end of epoch");
	KS_ASSERT(batch == NULL);
	batch_start = message.position;
	end_epoch(&message, false);
}

void
ks_epoch_begin_batch(KsBatch *opened)
{
	if (opened->nchanges == 0)
		ks_internal_error("empty batch");
	KS_ASSERT(batch == NULL && next_change == 0);
	batch = opened;
	batch->epoch = progress.epoch;

	/* Without a transaction, consumers see the batch before its epoch ends. */
	if (ks_sink->options.guarantee == KS_AT_LEAST_ONCE)
	{
		progress.needed_lsn = ks_progress_record_needed_lsn(
			&(KsProgressRecord){.position = batch->position, .needed_lsn = progress.needed_lsn});
		ks_recorder_note_batch(records_first);
	}
}

void
ks_epoch_begin_change(uint32_t index)
{
	KS_ASSERT(batch != NULL && index < batch->nchanges && (index == 0 || index == next_change + 1));
	next_change = index;
	ks_producer_pins_epoch = false;
	if (urgency != IN_TIME)
		end_early_if_due();
	if (is_behind_kafka)
		ks_producer_discard(ks_position_covers(&delivered, change_id_at(index)));
}

void
ks_epoch_end_batch(void)
{
	KS_ASSERT(next_change == batch->nchanges - 1);
	changes_before_batch += batch->nchanges;
	batch_start = batch->position;
	batch = NULL;
	next_change = 0;
	ks_producer_pins_epoch = false;
	ks_producer_discard(false);
	is_behind_kafka &= ks_position_precedes(&batch_start, &delivered);
	ks_producer_submit();
}

void
ks_epoch_add_dead_letter(const KsDeadLetter *dead_letter)
{
	KsChangeId *mark =
		&progress.marks[ks_dead_letter_mark(ks_change_id_is_scan(dead_letter->change_id))];

	KS_ASSERT(ks_change_id_compare(dead_letter->change_id, change_id_at(next_change)) == 0);
	ks_producer_pins_epoch = true;
	if (ks_change_id_compare(dead_letter->change_id, *mark) > 0)
		*mark = dead_letter->change_id;
	waiting_changes += dead_letter->error_type == KS_TABLE_STOPPED;
	ks_dead_letter_file_add(dead_letter, progress.epoch);
}
