/*
 * interest.c
 *		A shared table from relations to the sinks that have an interest in them.
 *
 * Relations are hashed to buckets, and a bucket has one bit for each sink.  So a commit costs a
 * load for each relation that it wrote to, however many sinks and tables there are.  Two relations
 * that share a bucket only cause needless wake-ups.  Each worker writes its own bit alone.
 *
 * The server counts each transaction's changes by relation for its statistics.  That is the one
 * list which has them all, be they from the executor, COPY or a subscription, and it costs us
 * nothing for each row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "common/hashfn.h"
#include "pgstat.h"
#include "port/atomics.h"
#include "storage/shmem.h"
#include "utils/pgstat_internal.h"

#include "server/base/compat.h"
#include "server/base/interest.h"
#include "server/base/settings.h"

#define BUCKETS 32768

/* A transaction that is addressed to more sinks than this concerns all. */
#define MAX_ADDRESSED 8

/* For KS_INTEREST_GROUP sinks. */
typedef struct Group
{
	pg_atomic_uint32 has_declared;
	pg_atomic_uint32 buckets[BUCKETS];
} Group;

static Group *groups;

/* Of the current transaction. */
static PgStat_SubXactStatus *changes; /* NULL if they are not known */
static uint32 addressed[MAX_ADDRESSED];
static int naddressed; /* may be one more than there is room for */

static int
count_groups(void)
{
	return (ks_max_sinks + KS_INTEREST_GROUP - 1) / KS_INTEREST_GROUP;
}

Size
ks_interest_memory_bytes(void)
{
	return mul_size(count_groups(), sizeof(Group));
}

void
ks_interest_attach(void)
{
	bool found;

	groups = ShmemInitStruct("kafka_sink interests", ks_interest_memory_bytes(), &found);
	for (int i = 0; i < count_groups() && !found; i++)
	{
		pg_atomic_init_u32(&groups[i].has_declared, 0);
		for (int bucket = 0; bucket < BUCKETS; bucket++)
			pg_atomic_init_u32(&groups[i].buckets[bucket], 0);
	}
}

static uint32
bucket_of_relation(Oid relid)
{
	return relid % BUCKETS;
}

static uint32
bucket_of_sink(const pg_uuid_t *sink_id)
{
	return hash_bytes(sink_id->data, UUID_LEN) % BUCKETS;
}

bool
ks_interest_declare(int sink, const pg_uuid_t *sink_id, const List *relids)
{
	Group *group = &groups[sink / KS_INTEREST_GROUP];
	uint32 bit = 1U << sink % KS_INTEREST_GROUP;
	bool *is_wanted = palloc0(BUCKETS * sizeof(bool));
	bool has_new = false;
	ListCell *cell;

	is_wanted[bucket_of_sink(sink_id)] = true;
	is_wanted[bucket_of_relation(InheritsRelationId)] = true;
	foreach(cell, relids)
		is_wanted[bucket_of_relation(lfirst_oid(cell))] = true;
	for (int bucket = 0; bucket < BUCKETS; bucket++)
	{
		pg_atomic_uint32 *word = &group->buckets[bucket];

		if (is_wanted[bucket] == ((pg_atomic_read_u32(word) & bit) != 0))
			continue;
		has_new |= is_wanted[bucket];
		if (is_wanted[bucket])
			pg_atomic_fetch_or_u32(word, bit);
		else
			pg_atomic_fetch_and_u32(word, ~bit);
	}
	pfree(is_wanted);
	return (pg_atomic_fetch_or_u32(&group->has_declared, bit) & bit) != 0 && has_new;
}

void
ks_interest_withdraw(int sink)
{
	pg_atomic_fetch_and_u32(&groups[sink / KS_INTEREST_GROUP].has_declared,
							~(1U << sink % KS_INTEREST_GROUP));
}

void
ks_interest_address(const pg_uuid_t *sink_id)
{
	uint32 bucket = bucket_of_sink(sink_id);

	if (naddressed > MAX_ADDRESSED || (naddressed > 0 && addressed[naddressed - 1] == bucket))
		return;
	if (naddressed < MAX_ADDRESSED)
		addressed[naddressed] = bucket;
	naddressed++;
}

/* The list is made on demand, so ask for it now.  It still grows until the commit. */
void
ks_interest_before_commit(void)
{
	if (pgstat_track_counts && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		changes = pgstat_get_xact_stack_level(1);
}

uint32
ks_interest_of_commit(int first)
{
	Group *group = &groups[first / KS_INTEREST_GROUP];
	uint32 bits = ~pg_atomic_read_u32(&group->has_declared);

	if (changes == NULL || naddressed > MAX_ADDRESSED)
		return PG_UINT32_MAX;
	for (int i = 0; i < naddressed; i++)
		bits |= pg_atomic_read_u32(&group->buckets[addressed[i]]);
	for (const PgStat_TableXactStatus *each = changes->first; each != NULL; each = each->next)
		bits |=
			pg_atomic_read_u32(&group->buckets[bucket_of_relation(ks_pgstat_relid(each->parent))]);
	return bits;
}

void
ks_interest_reset(void)
{
	changes = NULL;
	naddressed = 0;
}
