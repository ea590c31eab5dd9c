/*
 * partitioner.c
 *		The four partitioners.
 *
 * A key must land where Kafka's Java producer puts it, so that topics can be
 * shared and joined with that producer's: MurmurHash2 under Kafka's seed, less
 * its sign bit, modulo the partition count.
 */
#include "writer/partitioner.h"

#define MURMUR_SEED 0x9747b28cU
#define MURMUR_MULTIPLIER 0x5bd1e995U

/* Up to four bytes as a little-endian number. */
static inline uint32_t
little_endian(const unsigned char *bytes, size_t count)
{
	uint32_t word = 0;

	for (size_t i = 0; i < count; i++)
		word |= (uint32_t) bytes[i] << (8 * i);
	return word;
}

uint32_t
ks_murmur2(KsBytes key)
{
	const unsigned char *next = (const unsigned char *) key.data;
	uint32_t hash = MURMUR_SEED ^ (uint32_t) key.length;
	size_t left = key.length;

	for (; left >= 4; left -= 4, next += 4)
	{
		uint32_t word = little_endian(next, 4) * MURMUR_MULTIPLIER;

		hash = (hash * MURMUR_MULTIPLIER) ^ ((word ^ (word >> 24)) * MURMUR_MULTIPLIER);
	}
	if (left > 0)
		hash = (hash ^ little_endian(next, left)) * MURMUR_MULTIPLIER;
	hash = (hash ^ (hash >> 13)) * MURMUR_MULTIPLIER;
	return hash ^ (hash >> 15);
}

KsPartitioner
ks_partitioner(KsPartitionerId id, size_t batch_bytes, uint32_t seed)
{
	return (KsPartitioner){.id = id, .run_limit_bytes = batch_bytes, .cursor = seed};
}

static int32_t
take_turn(KsPartitioner *partitioner, int32_t partitions)
{
	partitioner->cursor = (partitioner->cursor + 1) % (uint32_t) partitions;
	return (int32_t) partitioner->cursor;
}

static int32_t
stick(KsPartitioner *partitioner, const KsRouting *routing, int32_t partitions)
{
	if (partitioner->run_bytes >= partitioner->run_limit_bytes ||
		partitioner->run_epoch != routing->epoch || partitioner->cursor >= (uint32_t) partitions)
	{
		take_turn(partitioner, partitions);
		partitioner->run_bytes = 0;
		partitioner->run_epoch = routing->epoch;
	}
	partitioner->run_bytes += routing->bytes;
	return (int32_t) partitioner->cursor;
}

int32_t
ks_partitioner_choose(KsPartitioner *partitioner, const KsRouting *routing, int32_t partitions)
{
	switch (partitioner->id)
	{
		case KS_PARTITIONER_KEY_HASH:
			if (routing->key.data != NULL)
				return (int32_t) (ks_murmur2(routing->key) & INT32_MAX) % partitions;
			break;
		case KS_PARTITIONER_ROUND_ROBIN:
			return take_turn(partitioner, partitions);
		case KS_PARTITIONER_EXPLICIT:
			return routing->explicit_partition;
		case KS_PARTITIONER_STICKY:
			break;
	}
	return stick(partitioner, routing, partitions);
}
