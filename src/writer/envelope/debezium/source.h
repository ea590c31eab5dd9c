/*
 * source.h
 *		All of Debezium's value that follows the rows: "source", "transaction", "op", and times.
 */
#ifndef KS_DEBEZIUM_SOURCE_H
#define KS_DEBEZIUM_SOURCE_H

#include <time.h>

#include "writer/envelope/envelope_type.h"

/* The inputs of the value. */
typedef enum KsDebeziumInput
{
	KS_DEBEZIUM_OWN,
	KS_DEBEZIUM_TRANSACTION, /* always null */
	KS_DEBEZIUM_BEFORE,
	KS_DEBEZIUM_AFTER,
	KS_DEBEZIUM_INPUTS,
} KsDebeziumInput;

/* Starts zeroed, must not move, and owns no memory. */
typedef struct KsSourceBlock
{
	KsInputRow inputs[KS_DEBEZIUM_INPUTS]; /* the rows are the caller's to set */
	KsOwnRow own;
	KsEncoder *encoder;
	uint32_t first_node; /* that of the own row's first column */

	/* What the own row says at present. */
	KsTransaction transaction;
	bool is_transaction_prepared;
	struct timespec tick; /* of the coarse clock, when "now_us" was read */
	int64_t now_us;

	/* The text of "sequence", of which only the end differs within a transaction. */
	bool is_json; /* so it is a JSON string, with quotes and escapes */
	char sequence[3 * KS_PRINT_BYTES];
	char *sequence_lsn;
} KsSourceBlock;

/* Add the members to the tree's outermost record. */
extern void ks_source_block_add(KsSourceBlock *block, KsTree *tree, const KsTableOptions *options);

/* Set what is the same for all the table's messages.  Borrows its arguments. */
extern void ks_source_block_open(KsSourceBlock *block, KsEncoder *encoder, const KsSchema *schema,
								 const char *prefix);

/* Bring the block up to date for the message that is about to be encoded from its "inputs". */
extern void ks_source_block_update(KsSourceBlock *block, const KsEvent *event);

#endif
