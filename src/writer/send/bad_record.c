/*
 * bad_record.c
 *		Stops the sink at a bad record, or lets that become a dead letter.
 *
 * A broker rejects a whole batch, and that ends the writer.  So finding the record at fault takes
 * two more writers.  The first sends the suspects one by one until one is rejected again.  The
 * second knows that change, and treats it like a bad record that we found ourselves.
 */
#include "writer/send/bad_record.h"

#include <search.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "writer/envelope/event_id.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"

/* What an earlier writer has reported. */
typedef struct Known
{
	KsBadRecordReport report; /* comes first, so that a change id serves as a search key */
	struct Known *next;
	char payload[]; /* into which "report" points */
} Known;

bool ks_bad_record_has_rejections;
static void *singles;	 /* a search tree of the Known that are about one change */
static Known *stretches; /* a list of those that are about a range of them */

bool ks_bad_record_expects_replay;
static KsChangeId replay_id;
static KsReplay expected_replay;

static int
compare_change_ids(const void *a, const void *b)
{
	return ks_change_id_compare(*(const KsChangeId *) a, *(const KsChangeId *) b);
}

void
ks_bad_record_learn(KsBytes payload)
{
	Known *known = ks_alloc(sizeof(Known) + payload.length);

	payload.data = memcpy(known->payload, payload.data, payload.length);
	if (!ks_decode_bad_record(payload, &known->report))
		ks_internal_error("malformed bad record");
	ks_bad_record_has_rejections |= known->report.rejection != 0;
	if (ks_change_id_compare(known->report.first, known->report.last) != 0)
	{
		known->next = stretches;
		stretches = known;
	}
	else if (tsearch(known, &singles, compare_change_ids) == NULL)
		ks_internal_error("out of memory");
}

/* What has been reported about this very change, or NULL. */
static const KsBadRecordReport *
find_single(KsChangeId change_id)
{
	const KsBadRecordReport **found = tfind(&change_id, &singles, compare_change_ids);

	return found != NULL ? *found : NULL;
}

bool
ks_bad_record_is_suspect(KsChangeId change_id, const KsDestination *destination)
{
	for (const Known *known = stretches; known != NULL; known = known->next)
	{
		if (ks_change_id_compare(known->report.first, change_id) <= 0 &&
			ks_change_id_compare(change_id, known->report.last) <= 0 &&
			strcmp(known->report.topic, destination->name) == 0)
			return true;
	}
	return false;
}

bool
ks_bad_record_was_rejected(KsChangeId change_id, const KsDestination *destination, KsError *err)
{
	const KsBadRecordReport *report = find_single(change_id);

	if (report == NULL || report->rejection == 0 || strcmp(report->topic, destination->name) != 0)
		return false;
	ks_fail(err, KS_ERROR_UNFIT, "message was rejected");
	if (!ks_producer_explain_rejection(report->rejection, err))
		ks_hint(
			err,
			"Change the topic's settings or the sink's options to suit, then run SELECT kafka_sink.resume_sink(%s);",
			ks_sink->literal);
	else
	{
		ks_hint(
			err,
			"Raise the topic's \"message.timestamp.before.max.ms\" or \"message.timestamp.after.max.ms\", then run SELECT kafka_sink.resume_sink(%s);",
			ks_sink->literal);

		/* If the timestamp is the commit time, all rows around this one would fail too. */
		if (!destination->checks_timestamps)
			err->kind = KS_ERROR_PERMANENT;
	}
	return true;
}

void
ks_bad_record_expect_replay(KsChangeId change_id, const KsReplay *replay)
{
	replay_id = change_id;
	expected_replay = *replay;
	ks_bad_record_expects_replay = true;
}

static bool
is_replay_at(KsChangeId change_id)
{
	return ks_bad_record_expects_replay && ks_change_id_compare(change_id, replay_id) == 0;
}

/* When it first failed, the change may have had no key or another topic, so only we can tell. */
bool
ks_bad_record_is_risky_replay(KsChangeId change_id, const KsDestination *destination, bool is_keyed,
							  KsError *err)
{
	ks_bad_record_expects_replay = is_replay_at(change_id);
	if (!ks_bad_record_expects_replay || is_keyed || !destination->facts->compacted)
		return false;
	ks_fail(err, KS_ERROR_UNFIT, "replay is refused");
	ks_detail(err, "The topic is compacted, and may have a newer value for the key.");
	return true;
}

/*
 * Give up at a change.  If its record is at fault, tell the worker which, so that it can be
 * skipped.
 */
static _Noreturn void
stop(const KsBadRecordReport *report, KsError *err)
{
	/* An open transaction would hold up consumers until it timed out. */
	ks_producer_abort_epoch();
	if (ks_error_is_bad_record(err))
	{
		err->kind = KS_ERROR_BAD_RECORD;
		ks_hint(err, "%s%so make it a dead letter, run SELECT kafka_sink.skip(%s, '%s');",
				err->hint, err->hint[0] != '\0' ? " Or, t" : "T", ks_sink->literal,
				report->event_id);
		ks_encode_bad_record(ks_loop_begin_reply(), report);
		ks_loop_send_reply(KS_MSG_BAD_RECORD);
	}
	ks_give_up(err);
}

KsDeadLetter
ks_bad_record_judge(const KsBatch *batch, const KsChange *change, const char *topic,
					bool is_past_mending, KsError *err)
{
	static char event_id[KS_EVENT_ID_BYTES + 1];
	static char error[2 * KS_ERROR_TEXT_BYTES + 2];
	const KsTransaction *transaction = &batch->transactions[change->transaction];
	KsChangeId change_id = ks_change_id_of(transaction, change);
	const KsBadRecordReport *known = find_single(change_id);
	const KsBadRecord *marked = ks_batch_bad_record(batch, change);
	bool is_replay = is_replay_at(change_id);
	int64_t now_us = ks_unix_now_us();

	event_id[ks_event_id(event_id, transaction, change, 0).length] = '\0';
	if (!ks_error_is_bad_record(err) ||
		!(is_past_mending || is_replay || change->is_from_repair || (known && known->is_skipped) ||
		  (marked && marked->is_always_dead_letter) ||
		  ks_options_make_dead_letters(&ks_sink->options)))
		stop(&(KsBadRecordReport){change_id, change_id, topic, event_id,
								  known ? known->rejection : 0, false},
			 err);

	snprintf(error, sizeof(error), "%s%s%s", err->message, err->detail[0] ? ". " : "", err->detail);
	return (KsDeadLetter){
		.change_id = change_id,
		.event_id = event_id,
		.operation = change->operation,
		.topic = topic,
		.error_type =
			err->kind == KS_ERROR_UNFIT ? KS_CONSTRAINT_VIOLATION : KS_TYPE_CONVERSION_ERROR,
		.error = error,
		.failed_us = now_us,
		.replay = is_replay ? expected_replay : (KsReplay){.first_failed_us = now_us},
	};
}
