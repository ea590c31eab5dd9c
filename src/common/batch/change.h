/*
 * change.h
 *		What a batch says about each of its rows, beside the values.
 */
#ifndef KS_BATCH_CHANGE_H
#define KS_BATCH_CHANGE_H

#include <stdbool.h>
#include <stdint.h>

#include "common/options/operation.h"

#define KS_NO_ROW UINT32_MAX

/* A source transaction, or a scan, which stands in for one. */
typedef struct KsTransaction
{
	uint64_t commit_lsn;
	int64_t commit_time_us; /* since 1970 */
	uint32_t xid;			/* 0 for a scan */
	uint32_t scan_number;	/* 0 for a transaction */
	uint32_t commit_crc;	/* see KsPosition */
	uint32_t padding;
	uint64_t
		streamed_lsn; /* in a scan: all commits before this were sent first, and no later one */

	/* If it has a replication origin: its commit there, and the origin's name. */
	uint64_t origin_lsn;
	uint64_t origin; /* set by the batch builder; see ks_batch_origin() */
} KsTransaction;

typedef struct KsChange
{
	uint64_t ordinal;	  /* within the transaction; in a scan, the tuple's address */
	uint64_t lsn;		  /* of its own WAL record; 0 in a scan */
	uint32_t transaction; /* index into the batch's transactions */
	uint32_t chunk;		  /* index into the batch's chunks, of which each table has one */
	uint32_t row;		  /* within that chunk */

	/* What an update replaced, in the same chunk.  With KS_NO_ROW, its key has not changed. */
	uint32_t old_row;

	/*
	 * A stretch of the batch's "unavailable": columns that are null in "row" only because an
	 * update left their out-of-line value alone, and that could not be recovered.
	 */
	uint32_t first_unavailable;
	uint16_t nunavailable;

	uint8_t operation; /* a KsOperation */

	/* The old row of this update or delete is null outside the table's replica identity. */
	bool old_is_partial : 1;

	/* An automatic repair sends it.  Nobody asked for that, so it must not stop the sink. */
	bool is_from_repair : 1;
} KsChange;

/* Says which change this is.  Ids are ordered within the stream, and within the scans. */
typedef struct KsChangeId
{
	uint64_t lsn_or_scan; /* a commit LSN, or a scan's number with KS_CHANGE_ID_IS_SCAN */
	uint64_t ordinal;
} KsChangeId;

#define KS_CHANGE_ID_IS_SCAN (UINT64_C(1) << 62)

/* The id of one of this transaction's changes. */
static inline KsChangeId
ks_change_id_of(const KsTransaction *transaction, const KsChange *change)
{
	return (KsChangeId){transaction->scan_number != 0
							? KS_CHANGE_ID_IS_SCAN | transaction->scan_number
							: transaction->commit_lsn,
						change->ordinal};
}

/* Did a scan find the row, and not the stream? */
static inline bool
ks_change_id_is_scan(KsChangeId id)
{
	return (id.lsn_or_scan & KS_CHANGE_ID_IS_SCAN) != 0;
}

/* As for qsort().  The ids of scans come after all those of the stream. */
static inline int
ks_change_id_compare(KsChangeId a, KsChangeId b)
{
	return a.lsn_or_scan != b.lsn_or_scan
			   ? (a.lsn_or_scan > b.lsn_or_scan) - (a.lsn_or_scan < b.lsn_or_scan)
			   : (a.ordinal > b.ordinal) - (a.ordinal < b.ordinal);
}

#endif
