/*
 * comparison.c
 *		Sorts the digests of rows and messages together, and goes through them key by key.
 *
 * Each is sorted as a hash of its key, the key, and a Tail.  So all that has one key comes
 * together: its messages by partition and offset, and then its rows.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "port/pg_bswap.h"

#include "server/repair/comparison.h"
#include "server/repair/sort.h"

/* What follows the key.  The first three fields decide the order, so they are big-endian. */
typedef struct __attribute__((packed)) Tail
{
	uint8 is_row;
	uint32 partition;
	uint64 position;
	uint64 value;
	uint32 leaf;
	uint8 is_recent;
} Tail;

/* What is known so far of the key in one partition. */
typedef struct Cell
{
	uint32 partition;
	uint64 value; /* of its last message; 0 if that deletes the key, or there is none */
	bool is_recent;
	bool has_row;
	bool matches;
	KsRowPlace row;
} Cell;

struct KsComparison
{
	KsSort *sort;
	KsBuffer entry; /* being added; later, the key in hand */
	KsBuffer cells; /* of that key */
};

KsComparison *
ks_comparison_begin(int memory_kb)
{
	KsComparison *comparison = palloc(sizeof(KsComparison));

	comparison->sort = ks_sort_begin(memory_kb);
	ks_buffer_init(&comparison->entry);
	ks_buffer_init(&comparison->cells);
	return comparison;
}

static void
add(KsComparison *comparison, const KsDigest *digest, bool is_row, uint32 leaf)
{
	KsBuffer *entry = &comparison->entry;
	Tail tail = {.is_row = is_row,
				 .partition = pg_hton32(digest->partition),
				 .position = pg_hton64(digest->position),
				 .value = digest->value,
				 .leaf = leaf,
				 .is_recent = digest->is_recent};

	entry->length = 0;
	ks_put_u32(entry,
			   hash_bytes((const unsigned char *) digest->key.data, (int) digest->key.length));
	ks_put_bytes(entry, digest->key);
	ks_buffer_append(entry, &tail, sizeof(tail));
	ks_sort_add(comparison->sort, ks_buffer_bytes(entry));
}

void
ks_comparison_add_message(KsComparison *comparison, const KsDigest *digest)
{
	add(comparison, digest, false, 0);
}

void
ks_comparison_add_row(KsComparison *comparison, const KsDigest *digest, uint32 leaf)
{
	add(comparison, digest, true, leaf);
}

/* The key's cell for this partition, which is added if need be. */
static Cell *
cell_for(KsBuffer *cells, uint32 partition)
{
	size_t count = cells->length / sizeof(Cell);

	for (Cell *cell = (Cell *) cells->data; cell < (Cell *) cells->data + count; cell++)
	{
		if (cell->partition == partition ||
			(partition == KS_ANY_PARTITION && (cell->value != 0 || cell->is_recent)))
			return cell;
	}
	ks_buffer_append(cells, &(Cell){.partition = partition}, sizeof(Cell));
	return (Cell *) cells->data + count;
}

static void
take_entry(KsBuffer *cells, const Tail *tail)
{
	Cell *cell = cell_for(cells, pg_ntoh32(tail->partition));

	if (tail->is_row)
	{
		cell->has_row = true;
		cell->matches |= tail->value == cell->value;
		cell->row = (KsRowPlace){tail->leaf, pg_ntoh64(tail->position)};
	}
	else
	{
		cell->value = tail->value;
		cell->is_recent |= tail->is_recent;
	}
}

/*
 * All entries of a key have been seen.  If it gets a tombstone in one partition, its row is sent
 * again even where that is right: a consumer of all the partitions would take it for deleted.
 */
static void
judge(const KsComparison *comparison, uint64 *counts, const KsRemedies *remedies, void *context)
{
	const Cell *first = (const Cell *) comparison->cells.data;
	const Cell *end = first + comparison->cells.length / sizeof(Cell);
	bool has_orphan = false;

	for (const Cell *cell = first; cell < end; cell++)
	{
		if (cell->has_row || cell->is_recent || cell->value == 0)
			continue;
		has_orphan = true;
		counts[KS_ORPHANED]++;
		if (remedies != NULL)
			remedies->delete_key(ks_buffer_bytes(&comparison->entry), cell->partition, context);
	}
	for (const Cell *cell = first; cell < end; cell++)
	{
		bool differs = cell->has_row && !cell->is_recent && !cell->matches;

		if (differs)
			counts[cell->value == 0 ? KS_MISSING : KS_STALE]++;
		if (remedies != NULL && (differs || (cell->has_row && has_orphan)))
			remedies->send_row(cell->row, has_orphan, context);
	}
}

void
ks_comparison_end(KsComparison *comparison, uint64 *counts, const KsRemedies *remedies,
				  void *context)
{
	KsBuffer *key_in_hand = &comparison->entry;
	KsBytes entry;

	while (ks_sort_next(comparison->sort, &entry))
	{
		KsReader in = ks_reader(entry);
		KsBytes key;
		Tail tail;

		(void) ks_get_u32(&in);
		key = ks_get_bytes(&in);
		KS_ASSERT(in.rest.length == sizeof(tail));
		memcpy(&tail, in.rest.data, sizeof(tail));
		if (!ks_bytes_equal(key, ks_buffer_bytes(key_in_hand)))
		{
			judge(comparison, counts, remedies, context);
			comparison->cells.length = key_in_hand->length = 0;
			ks_buffer_append(key_in_hand, key.data, key.length);
		}
		take_entry(&comparison->cells, &tail);
	}
	judge(comparison, counts, remedies, context);
}
