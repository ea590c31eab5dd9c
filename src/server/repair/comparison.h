/*
 * comparison.h
 *		Compares the digests of a table's rows with those of its topic's messages, key by key.
 *
 * Each partition is taken by itself, as a consumer and Kafka's compaction take it.
 */
#ifndef KS_REPAIR_COMPARISON_H
#define KS_REPAIR_COMPARISON_H

#include "common/ipc/protocol.h"

typedef enum KsDifference
{
	KS_MISSING,	 /* the table has the key, and the partition where it belongs has not */
	KS_STALE,	 /* they have different values for it */
	KS_ORPHANED, /* a partition has the key, and no row belongs there */
} KsDifference;

/* Where a row was read. */
typedef struct KsRowPlace
{
	uint32 leaf;	/* a number of the caller's */
	uint64 address; /* its digest's "position" */
} KsRowPlace;

/* What mends one key.  For a key that needs both, the tombstones come first. */
typedef struct KsRemedies
{
	void (*delete_key)(KsBytes key, uint32 partition, void *context);
	void (*send_row)(KsRowPlace row, bool follows_tombstone, void *context);
} KsRemedies;

typedef struct KsComparison KsComparison;

/* An empty comparison, as ks_sort_begin() makes it. */
extern KsComparison *ks_comparison_begin(int memory_kb);

/* Add a copy of a message's digest, in any order. */
extern void ks_comparison_add_message(KsComparison *comparison, const KsDigest *digest);

/* Likewise a row's.  A row may be added more than once. */
extern void ks_comparison_add_row(KsComparison *comparison, const KsDigest *digest, uint32 leaf);

/*
 * Count the differences by KsDifference, name their remedies unless that is NULL, and free the
 * sort.  A key is passed over in a partition where it has a recent message.
 */
extern void ks_comparison_end(KsComparison *comparison, uint64 *counts, const KsRemedies *remedies,
							  void *context);

#endif
