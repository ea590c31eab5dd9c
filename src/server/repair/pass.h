/*
 * pass.h
 *		One pass over a table and its topic: compares them while both keep changing, and mends it.
 *
 * verify() takes all the steps in its caller's transaction.  An automatic repair takes each in a
 * transaction of its own.  Only ks_pass_begin(), ks_pass_read() and ks_pass_mend() use a lock or a
 * snapshot, and they never wait for Kafka.  The steps are declared in their order.
 */
#ifndef KS_REPAIR_PASS_H
#define KS_REPAIR_PASS_H

#include "server/repair/comparison.h"
#include "server/repair/table_reader.h"

typedef struct KsPass KsPass;

/*
 * Begin a pass, in the current memory context, which must last to its end.  So must the sink.
 * "slot_name" is the sink's for an automatic repair, and NULL for verify().
 *
 * Kafka must have all that came before the causes which the pass is to do away with.
 */
extern KsPass *ks_pass_begin(const KsSinkDef *sink, const KsShape *shape, const char *slot_name);

/* Are the table's messages still those that the pass began with, and for the same topic? */
extern bool ks_pass_fits(const KsPass *pass, const KsShape *shape);

/* Start a writer.  Returns whether the topic is compacted, or would be created so. */
extern bool ks_pass_connect(KsPass *pass);

/* Note where the topic ends.  Call ks_snapshot_await_commits() next, and only then read. */
extern void ks_pass_mark(KsPass *pass);

/* Read a slice of the table, as ks_table_reader_slice() does. */
extern KsSliceEnd ks_pass_read(KsPass *pass, KsShape *shape, Snapshot snapshot,
							   KsSliceLimits *limits);

/* Have the writer digest that slice. */
extern void ks_pass_digest(KsPass *pass);

/*
 * After the last slice: read the topic, and count the differences by KsDifference.  If the pass
 * "mends", it also keeps their remedies.  Flushes the sink.
 */
extern void ks_pass_compare(KsPass *pass, bool mends, int memory_kb, uint64 *counts);

/* After that: an error if rows count as missing that no remedy can send, for their key is null. */
extern KsError *ks_pass_check_keys(const KsPass *pass);

/*
 * Write WAL requests for the next remedies, up to this many, and return for how many.  Fewer means
 * that there are no more.
 */
extern int64 ks_pass_mend(KsPass *pass, int64 limit);

#endif
