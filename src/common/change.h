/*
 * change.h
 *		What a batch says about each of its rows, beside the values.
 */
#ifndef KS_CHANGE_H
#define KS_CHANGE_H

#include <stdint.h>

typedef enum KsOperation
{
	KS_OP_READ, /* a snapshot row */
	KS_OP_INSERT,
} KsOperation;

#define KS_OP_MAX KS_OP_INSERT

/* A source transaction, or for snapshot rows the snapshot. */
typedef struct KsTransaction
{
	uint64_t commit_lsn;
	int64_t commit_time_us; /* since 1970 */
	uint32_t xid;			/* 0 for a snapshot */
	uint32_t scan_number;	/* 0 for a transaction */
} KsTransaction;

typedef struct KsChange
{
	uint64_t ordinal;	  /* within the transaction; in a snapshot, the tuple's address */
	uint32_t transaction; /* index into the batch's transactions */
	uint32_t chunk;		  /* index into the batch's chunks, of which each table has one */
	uint32_t row;		  /* within that chunk */
	uint32_t operation;	  /* a KsOperation */
} KsChange;

#endif
