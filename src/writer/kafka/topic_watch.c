/*
 * topic_watch.c
 *		Compares what Kafka says of a topic with the topic's record.
 *
 * librdkafka gives us no topic ids, so offsets are the evidence.  A partition's end never goes
 * back, whatever compaction, retention or other producers do, and its messages keep their times.
 *
 * After a loss we send nothing more, and do not create the topic again.  The worker stores the
 * loss, and only the next writer goes on.  So a crash in between leaves the evidence as it was.
 * Where our own messages have already taken the new topic past the old one's end, the landmarks
 * give it away.
 *
 * What other changes of a record mean, such as more partitions, is for the worker to say.
 */
#include "writer/kafka/topic_watch.h"

#include <sys/param.h>

#include "common/base/alloc.h"
#include "common/base/stop_point.h"
#include "writer/kafka/topic.h"
#include "writer/kafka/topic_state.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"

/* A broker may lag behind, or think that it still leads.  So a doubt must last to be a loss. */
#define DOUBTS_FOR_LOSS 3
#define DOUBT_FOR_LOSS_US (500 * KS_US_PER_MS)

static KsTopic *changed; /* those to report, linked by "next_changed" */

static void
mark_changed(KsTopic *topic)
{
	if (topic->has_changed)
		return;
	topic->has_changed = true;
	topic->next_changed = changed;
	changed = topic;
}

/* Make room for partitions of which nothing is known. */
static void
grow(KsTopic *topic, int32_t npartitions)
{
	KsTopicRecord *record = &topic->record;

	if (npartitions <= record->npartitions)
		return;
	if (record->npartitions == 0)
	{
		record->partitions = ks_alloc(0);
		topic->acknowledged_ends = ks_alloc(0);
	}
	record->partitions = ks_realloc(record->partitions, npartitions * sizeof(KsPartitionRecord));
	topic->acknowledged_ends = ks_realloc(topic->acknowledged_ends, npartitions * sizeof(int64_t));
	for (; record->npartitions < npartitions; record->npartitions++)
	{
		record->partitions[record->npartitions] = (KsPartitionRecord){0};
		topic->acknowledged_ends[record->npartitions] = 0;
	}
}

void
ks_topic_watch_learn(KsBytes payload)
{
	KsReader in = ks_reader(payload);

	while (in.rest.length > 0)
	{
		KsTopicRecord record = ks_get_topic_record(&in);
		KsTopic *topic;

		if (in.failed)
			ks_internal_error("malformed record of a topic");
		topic = ks_topic_named(record.name);
		topic->record.watch = record.watch;
		topic->is_dormant = record.watch == KS_WATCH_ONCE_USED && topic->handle == NULL;
		if (topic->record.npartitions == 0)
		{
			topic->record.cluster_hash = record.cluster_hash;
			topic->record.compaction = record.compaction;
			grow(topic, record.npartitions);
			for (int32_t i = 0; i < record.npartitions; i++)
				topic->record.partitions[i] = record.partitions[i];
		}
		ks_free(record.partitions);
	}
}

/*
 * Landmarks are checked only at first sight: from then on we see where our own messages land.  A
 * later sight asks for one, if a partition has messages and no landmark.
 */
KsTopicSight
ks_topic_watch_prepare(const KsTopic *topic, int32_t npartitions)
{
	KsTopicSight sight = {.npartitions = npartitions,
						  .partitions = ks_alloc(npartitions * sizeof(KsPartitionSight))};
	int64_t future_ms = ks_unix_now_us() / KS_US_PER_MS + 1;

	for (int32_t i = 0; i < npartitions; i++)
	{
		KsPartitionRecord known =
			i < topic->record.npartitions ? topic->record.partitions[i] : (KsPartitionRecord){0};
		bool checks_landmark = known.landmark_offset > 0 && !topic->is_surveyed;

		sight.partitions[i] = (KsPartitionSight){
			.expected_end = known.end_offset,
			.asked_ms = checks_landmark ? known.landmark_ms : future_ms,
			.start_offset = -1,
			.end_offset = -1,
			.found_offset = -1,
		};
		sight.asks_for_times |=
			checks_landmark ||
			(topic->is_surveyed && known.landmark_offset == 0 && known.end_offset > 0);
	}
	return sight;
}

static KsTopicLoss
find_loss(const KsTopicRecord *record, const KsTopicSight *sight)
{
	bool has_moved = record->cluster_hash != 0 && sight->cluster_hash != 0 &&
					 record->cluster_hash != sight->cluster_hash;
	KsTopicLoss loss = has_moved				 ? KS_LOSS_OTHER_CLUSTER
					   : sight->npartitions == 0 ? KS_LOSS_DELETED
												 : KS_LOSS_REPLACED;

	if (sight->npartitions < record->npartitions)
		return loss;
	for (int32_t i = 0; i < record->npartitions; i++)
	{
		const KsPartitionRecord *known = &record->partitions[i];
		const KsPartitionSight *seen = &sight->partitions[i];

		if (seen->end_offset >= 0 && seen->end_offset < seen->expected_end)
			return loss;
		if (seen->asked_ms == known->landmark_ms && seen->found_offset >= 0 &&
			seen->found_offset < known->landmark_offset)
			return loss;

		/* A cluster can get another id and keep its data, as the companion broker's does. */
		if (has_moved && seen->end_offset >= 0 && seen->end_offset != seen->expected_end)
			return loss;
	}
	return KS_LOSS_NONE;
}

static void
absorb_partition(KsTopic *topic, int32_t partition, const KsTopicSight *sight)
{
	const KsPartitionSight *seen = &sight->partitions[partition];
	KsPartitionRecord *known = &topic->record.partitions[partition];
	KsPartitionRecord before = *known;
	int64_t landmark_offset = seen->found_offset >= 0 ? seen->found_offset : seen->expected_end;

	known->start_offset = MAX(known->start_offset, seen->start_offset);
	known->end_offset = MAX(known->end_offset, seen->end_offset);
	if (sight->asks_for_times && known->landmark_offset == 0 && landmark_offset > 0)
	{
		known->landmark_ms = seen->asked_ms;
		known->landmark_offset = landmark_offset;
	}
	if (memcmp(known, &before, sizeof(before)) != 0)
		mark_changed(topic);

	/* We have sent nothing yet, so all our messages will lie beyond this end. */
	if (!topic->is_surveyed)
	{
		topic->acknowledged_ends[partition] = known->end_offset;
		topic->record.was_found_in_use |= known->end_offset > known->start_offset;
	}
}

static void
absorb(KsTopic *topic, const KsTopicSight *sight)
{
	KsTopicRecord *record = &topic->record;
	KsTopicRecord before = *record;

	if (sight->cluster_hash != 0)
		record->cluster_hash = sight->cluster_hash;
	if (sight->compaction != KS_COMPACTION_UNKNOWN)
	{
		record->compaction = sight->compaction;
		topic->facts.compacted = sight->compaction == KS_COMPACTION_ON;
	}
	grow(topic, sight->npartitions);
	if (record->cluster_hash != before.cluster_hash || record->compaction != before.compaction ||
		record->npartitions != before.npartitions)
		mark_changed(topic);
	for (int32_t i = 0; i < sight->npartitions; i++)
		absorb_partition(topic, i, sight);
	topic->is_surveyed = true;
}

bool
ks_topic_watch_judge(KsTopic *topic, const KsTopicSight *sight)
{
	KsTopicLoss loss = find_loss(&topic->record, sight);

	if (loss == KS_LOSS_NONE)
	{
		topic->doubts = 0;
		if (sight->npartitions > 0)
			absorb(topic, sight);
		return true;
	}
	if (topic->doubts++ == 0)
		topic->doubted_us = ks_now_us();
	if (topic->doubts >= DOUBTS_FOR_LOSS && ks_now_us() - topic->doubted_us >= DOUBT_FOR_LOSS_US)
	{
		topic->record.loss = loss;
		mark_changed(topic);
	}
	return false;
}

/*
 * A survey may see messages whose acknowledgements are still on their way, so the record's end
 * alone is no measure for those.  And unless all replicas must have a message, the end that a
 * survey sees may lag behind what is acknowledged, which therefore stays out of the record.
 */
void
ks_topic_watch_note_delivery(KsTopic *topic, int32_t partition, int64_t offset, int64_t count)
{
	KsPartitionRecord *known;

	if (offset < 0 || topic->is_progress)
		return;
	grow(topic, topic->facts.partitions);
	KS_ASSERT(partition < topic->record.npartitions);
	known = &topic->record.partitions[partition];
	mark_changed(topic);
	if (offset < MIN(topic->acknowledged_ends[partition], known->end_offset))
	{
		topic->record.loss = KS_LOSS_REPLACED;
		ks_topic_watch_report();
	}
	topic->acknowledged_ends[partition] = offset + count;
	if (ks_sink->options.acks == -1)
		known->end_offset = MAX(known->end_offset, offset + count);
}

void
ks_topic_watch_report(void)
{
	const KsTopicRecord *lost = NULL;
	KsBuffer *reply;
	KsError err;

	if (changed == NULL)
		return;
	for (reply = ks_loop_begin_reply(); changed != NULL; changed = changed->next_changed)
	{
		changed->has_changed = false;
		if (changed->is_progress)
			continue;
		ks_put_topic_record(reply, &changed->record);
		if (changed->record.loss != KS_LOSS_NONE)
			lost = &changed->record;
	}
	if (lost != NULL)
		ks_stop_point("before-loss-report");
	ks_loop_send_reply(KS_MSG_TOPIC_RECORDS);
	if (lost == NULL)
		return;
	ks_fail(&err, KS_ERROR_TRANSIENT, "topic \"%s\" %s", lost->name,
			ks_topic_loss_text(lost->loss));
	ks_give_up(&err);
}

bool
ks_topic_watch_is_compacted(const KsTopic *topic, const KsTableOptions *options)
{
	if (topic->settings_known)
		return topic->facts.compacted;
	return topic->record.compaction == KS_COMPACTION_UNKNOWN
			   ? ks_options_compact_topic(options)
			   : topic->record.compaction == KS_COMPACTION_ON;
}
