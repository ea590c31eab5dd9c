/*
 * partitions.h
 *		kafka.partitions: where each partition's offsets begin and end.
 */
#ifndef KB_PARTITIONS_H
#define KB_PARTITIONS_H

#include "storage/itemptr.h"
#include "utils/snapshot.h"

typedef struct KbPartitionId
{
	int32 topic_id;
	int32 index;
} KbPartitionId;

typedef struct KbPartition
{
	KbPartitionId id;
	int64 first_offset;
	int64 next_offset;
	int64 latest_ms;	 /* the greatest timestamp that it has ever held */
	ItemPointerData row; /* invalid until it has had a message */
} KbPartition;

extern KbPartition kb_partition_read(KbPartitionId id, Snapshot snapshot);

/* The caller has held the topic's lock since it read the partition with SnapshotSelf. */
extern void kb_partition_write(KbPartition *partition);

#endif
