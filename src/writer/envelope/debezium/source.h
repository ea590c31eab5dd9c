/*
 * source.h
 *		All of Debezium's envelope that follows the rows: "source", "transaction", "op", and times.
 */
#ifndef KS_DEBEZIUM_SOURCE_H
#define KS_DEBEZIUM_SOURCE_H

#include <time.h>

#include "writer/envelope/debezium/wire.h"
#include "writer/envelope/type.h"

/* Runs of members that are the same in many messages.  Starts zeroed. */
typedef struct KsSourceBlock
{
	const KsConnectNode *node; /* of "source" */

	/* For the table. */
	KsBytes names;					   /* version, connector, name */
	KsBytes mode[2];				   /* snapshot, db; by whether it is a snapshot */
	KsBytes table;					   /* schema, table */
	KsBytes operations[KS_OP_MAX + 1]; /* transaction, op */

	/* For this transaction. */
	KsTransaction transaction;
	bool has_transaction;
	KsBuffer before_sequence;
	KsBuffer sequence; /* the text that it begins with */
	KsBuffer after_sequence;
	KsBuffer origin; /* xmin, origin, origin_lsn */

	/* For this tick of the coarse clock. */
	struct timespec tick;
	int64_t now_us;
	KsBuffer times;
} KsSourceBlock;

/* Add the members to the tree's root.  Returns the first one's index. */
extern uint32_t ks_source_block_add(KsConnectTree *tree);

/* Call once the tree is finished. */
extern bool ks_source_block_open(KsSourceBlock *block, KsConnectTree *tree, uint32_t index,
								 const KsSchema *schema, const char *prefix, KsError *err);
extern void ks_source_block_write(KsSourceBlock *block, const KsWire *wire, const KsEvent *event);
extern void ks_source_block_close(KsSourceBlock *block);

#endif
