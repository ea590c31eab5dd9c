/*
 * topic_record.c
 *		Encodes and decodes a topic's record.
 */
#include "common/ipc/topic_record.h"

#include "common/base/alloc.h"

bool
ks_topic_record_has_messages(const KsTopicRecord *record)
{
	for (int32_t i = 0; i < record->npartitions; i++)
	{
		if (record->partitions[i].end_offset > 0)
			return true;
	}
	return false;
}

const char *
ks_topic_loss_text(KsTopicLoss loss)
{
	static const char *const texts[] = {
		[KS_LOSS_DELETED] = "was deleted",
		[KS_LOSS_REPLACED] = "was deleted and created again, or has lost messages",
		[KS_LOSS_OTHER_CLUSTER] = "was in another Kafka cluster",
	};

	KS_ASSERT(loss != KS_LOSS_NONE);
	return texts[loss];
}

void
ks_put_topic_record(KsBuffer *out, const KsTopicRecord *record)
{
	ks_put_string(out, record->name);
	ks_put_u32(out, record->cluster_hash);
	ks_put_u32(out, record->compaction);
	ks_put_u32(out, record->watch);
	ks_put_u32(out, record->was_found_in_use);
	ks_put_u32(out, record->loss);
	ks_put_u32(out, (uint32_t) record->npartitions);
	for (int32_t i = 0; i < record->npartitions; i++)
	{
		ks_put_u64(out, (uint64_t) record->partitions[i].start_offset);
		ks_put_u64(out, (uint64_t) record->partitions[i].end_offset);
		ks_put_u64(out, (uint64_t) record->partitions[i].landmark_ms);
		ks_put_u64(out, (uint64_t) record->partitions[i].landmark_offset);
	}
}

KsTopicRecord
ks_get_topic_record(KsReader *in)
{
	KsTopicRecord record = {0};
	const char *name = ks_get_string(in);

	if (ks_topic_fault(name, false) == NULL)
		memcpy(record.name, name, strlen(name));
	else
		in->failed = true;
	record.cluster_hash = ks_get_u32(in);
	record.compaction = (KsCompaction) ks_get_bounded(in, KS_COMPACTION_ON);
	record.watch = (KsTopicWatch) ks_get_bounded(in, KS_WATCH_STRICTLY);
	record.was_found_in_use = ks_get_bounded(in, 1);
	record.loss = (KsTopicLoss) ks_get_bounded(in, KS_LOSS_OTHER_CLUSTER);
	record.npartitions = (int32_t) ks_get_bounded(in, in->rest.length / sizeof(KsPartitionRecord));
	record.partitions = ks_alloc((size_t) record.npartitions * sizeof(KsPartitionRecord));
	for (int32_t i = 0; i < record.npartitions; i++)
	{
		record.partitions[i].start_offset = (int64_t) ks_get_u64(in);
		record.partitions[i].end_offset = (int64_t) ks_get_u64(in);
		record.partitions[i].landmark_ms = (int64_t) ks_get_u64(in);
		record.partitions[i].landmark_offset = (int64_t) ks_get_u64(in);
	}
	return record;
}
