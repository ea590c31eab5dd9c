/*
 * repair_watch.c
 *		Keeps the hashes of a watched topic's keys, in a table with open addressing.
 *
 * Once the tables have their largest size, further keys go into a Bloom filter.  That can still
 * vouch for most of the keys that were not sent, and the repair comes back for the others.  Each
 * watch hashes in another way, so those are fewer each time, however many keys are sent.
 */
#include "writer/send/repair_watch.h"

#include "common/base/alloc.h"
#include "writer/runtime/hash.h"
#include "writer/runtime/loop.h"

#define FIRST_SLOTS ((size_t) 1 << 10)
#define MAX_SLOTS ((size_t) 1 << 21) /* of all watches together */
#define FILTER_BITS ((size_t) 1 << 27)

/* A repair that is given up never ends its watch, so one that nobody consults is dropped. */
#define LONGEST_UNUSED_US (KS_US_PER_SECOND * 24 * 3600)

typedef struct Watch
{
	struct Watch *next;
	uint64_t number;
	int64_t used_us;
	uint64_t *slots; /* 0 if free */
	size_t nslots;
	size_t count;
	uint8_t *filter; /* NULL until the slots are full */
	char topic[];
} Watch;

bool ks_repair_watch_is_active;
static Watch *watches;
static size_t total_slots;

/* The link to the watch of this topic, or with no topic, of this number.  It holds NULL if none. */
static Watch **
link_to(uint64_t number, const char *topic)
{
	Watch **link = &watches;

	while (*link != NULL &&
		   (topic ? strcmp((*link)->topic, topic) != 0 : (*link)->number != number))
		link = &(*link)->next;
	return link;
}

static void
drop(Watch **link)
{
	Watch *watch = *link;

	if (watch == NULL)
		return;
	*link = watch->next;
	total_slots -= watch->nslots;
	ks_free(watch->slots);
	ks_free(watch->filter);
	ks_free(watch);
	ks_repair_watch_is_active = watches != NULL;
}

/* The slot that has this hash, or else the free one where it belongs. */
static uint64_t *
slot_for(const Watch *watch, uint64_t hash)
{
	size_t at = hash % watch->nslots;

	KS_ASSERT(hash != 0 && watch->count < watch->nslots);
	while (watch->slots[at] != 0 && watch->slots[at] != hash)
		at = (at + 1) % watch->nslots;
	return &watch->slots[at];
}

static void
resize(Watch *watch, size_t nslots)
{
	uint64_t *old = watch->slots;
	size_t nold = watch->nslots;

	watch->slots = ks_alloc(nslots * sizeof(uint64_t));
	watch->nslots = nslots;
	total_slots += nslots - nold;
	for (size_t i = 0; i < nold; i++)
	{
		if (old[i] != 0)
			*slot_for(watch, old[i]) = old[i];
	}
	ks_free(old);
}

void
ks_repair_watch_begin(KsBytes payload)
{
	KsWatch message;
	Watch *watch;

	if (!ks_decode_watch(payload, &message))
		ks_internal_error("malformed watch");
	drop(link_to(0, message.topic));
	watch = ks_alloc(sizeof(Watch) + strlen(message.topic) + 1);
	memcpy(watch->topic, message.topic, strlen(message.topic) + 1);
	watch->number = message.number;
	watch->used_us = ks_now_us();
	resize(watch, FIRST_SLOTS);
	watch->next = watches;
	watches = watch;
	ks_repair_watch_is_active = true;
}

void
ks_repair_watch_end(uint64_t number)
{
	drop(link_to(number, NULL));
}

static uint64_t
hash_of(const Watch *watch, KsBytes key, int32_t partition)
{
	return ks_hash(key,
				   ks_hash((KsBytes){(const char *) &partition, sizeof(partition)}, watch->number));
}

/* Each half of a hash names one bit of the filter. */
static bool
filter_has(const Watch *watch, uint32_t half)
{
	return watch->filter[half % FILTER_BITS / 8] & 1 << half % 8;
}

static void
filter_add(Watch *watch, uint32_t half)
{
	watch->filter[half % FILTER_BITS / 8] |= 1 << half % 8;
}

static void
remember(Watch *watch, uint64_t hash)
{
	uint64_t *slot = slot_for(watch, hash);

	if (*slot != 0)
		return;
	if (watch->filter != NULL)
	{
		filter_add(watch, (uint32_t) hash);
		filter_add(watch, (uint32_t) (hash >> 32));
		return;
	}
	*slot = hash;
	if (2 * ++watch->count <= watch->nslots)
		return;
	if (total_slots + watch->nslots <= MAX_SLOTS)
		resize(watch, 2 * watch->nslots);
	else
		watch->filter = ks_alloc(FILTER_BITS / 8);
}

void
ks_repair_watch_note(const KsTopicFacts *topic, KsBytes key, int32_t partition)
{
	Watch **link = link_to(0, topic->name);
	Watch *watch = *link;

	if (watch == NULL || key.data == NULL)
		return;
	if (ks_now_us() - watch->used_us > LONGEST_UNUSED_US)
		drop(link);
	else
		remember(watch, hash_of(watch, key, partition));
}

KsWatchVerdict
ks_repair_watch_judge(uint64_t number, KsBytes key, int32_t partition)
{
	Watch *watch = *link_to(number, NULL);
	uint64_t hash;

	if (watch == NULL)
		return KS_KEY_UNSURE;
	watch->used_us = ks_now_us();
	hash = hash_of(watch, key, partition);
	if (*slot_for(watch, hash) != 0)
		return KS_KEY_TOUCHED;
	return watch->filter != NULL && filter_has(watch, (uint32_t) hash) &&
				   filter_has(watch, (uint32_t) (hash >> 32))
			   ? KS_KEY_UNSURE
			   : KS_KEY_UNTOUCHED;
}
