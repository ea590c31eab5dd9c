/*
 * position.h
 *		How far a sink has come, in the stream of changes and in its scans.
 *
 * Neither part depends on an option.  Changes are counted whether or not they
 * belong to the sink, and scans go by the addresses of tuples.
 */
#ifndef KS_POSITION_H
#define KS_POSITION_H

#include "access/xlogdefs.h"

#include "common/change.h"

#define KS_WHOLE_TRANSACTION ((uint64) PG_INT64_MAX)

typedef struct KsPosition
{
	/* Every transaction that committed before this one, and this one's changes up to the nth. */
	XLogRecPtr commit_lsn;
	uint64 commit_ordinal;
	uint32 commit_crc; /* of the commit record, to tell it from another history's; 0 if unknown */

	/* Every scan with a lower number, and this one's tuples up to this address. */
	uint32 scan_number;
	uint64 scan_ordinal;
	uint64 scan_rows;
} KsPosition;

static inline bool
ks_position_stream_precedes(const KsPosition *a, const KsPosition *b)
{
	return a->commit_lsn != b->commit_lsn ? a->commit_lsn < b->commit_lsn
										  : a->commit_ordinal < b->commit_ordinal;
}

static inline bool
ks_position_scan_precedes(const KsPosition *a, const KsPosition *b)
{
	return a->scan_number != b->scan_number ? a->scan_number < b->scan_number
											: a->scan_ordinal < b->scan_ordinal;
}

/* Is "b" further than "a" in either part? */
static inline bool
ks_position_precedes(const KsPosition *a, const KsPosition *b)
{
	return ks_position_stream_precedes(a, b) || ks_position_scan_precedes(a, b);
}

/* The place of the last change that it covers, in the stream or in the scans. */
static inline KsPlace
ks_position_place(const KsPosition *position, bool in_scans)
{
	return in_scans ? (KsPlace){KS_PLACE_IS_SCAN | position->scan_number, position->scan_ordinal}
					: (KsPlace){position->commit_lsn, position->commit_ordinal};
}

static inline bool
ks_position_covers(const KsPosition *position, KsPlace place)
{
	return ks_place_compare(
			   place, ks_position_place(position, (place.source & KS_PLACE_IS_SCAN) != 0)) <= 0;
}

static inline bool
ks_position_splits_transaction(const KsPosition *position)
{
	return position->commit_lsn != InvalidXLogRecPtr &&
		   position->commit_ordinal != KS_WHOLE_TRANSACTION;
}

#endif
