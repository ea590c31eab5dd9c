/*
 * position.h
 *		How far a sink has come, in the stream of changes and in its scans.
 *
 * Neither part depends on an option.  Changes are counted whether or not they
 * belong to the sink, and scans go by the addresses of tuples.
 */
#ifndef KS_BATCH_POSITION_H
#define KS_BATCH_POSITION_H

#include <stdbool.h>

#include "common/batch/change.h"

/* As a "commit_ordinal": every change of that transaction. */
#define KS_WHOLE_TRANSACTION ((uint64_t) INT64_MAX)

typedef struct KsPosition
{
	/* Every transaction that committed before this one, and this one's changes up to the nth. */
	uint64_t commit_lsn;
	uint64_t commit_ordinal;
	uint32_t commit_crc; /* of the commit record, to tell it from another history's; 0 if unknown */

	/* Every scan with a lower number, and this one's tuples up to this address. */
	uint32_t scan_number;
	uint64_t scan_ordinal;
	uint64_t scan_rows;
} KsPosition;

/* Is "b" further than "a" in the stream? */
static inline bool
ks_position_stream_precedes(const KsPosition *a, const KsPosition *b)
{
	return a->commit_lsn != b->commit_lsn ? a->commit_lsn < b->commit_lsn
										  : a->commit_ordinal < b->commit_ordinal;
}

/* Is "b" further than "a" in the scans? */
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

/* Take the stream's part of "source", or the scans'. */
static inline void
ks_position_copy_part(KsPosition *target, const KsPosition *source, bool of_scans)
{
	if (of_scans)
	{
		target->scan_number = source->scan_number;
		target->scan_ordinal = source->scan_ordinal;
		target->scan_rows = source->scan_rows;
	}
	else
	{
		target->commit_lsn = source->commit_lsn;
		target->commit_ordinal = source->commit_ordinal;
		target->commit_crc = source->commit_crc;
	}
}

/* Take each part of "source" that is further. */
static inline void
ks_position_advance(KsPosition *target, const KsPosition *source)
{
	if (ks_position_stream_precedes(target, source))
		ks_position_copy_part(target, source, false);
	if (ks_position_scan_precedes(target, source))
		ks_position_copy_part(target, source, true);
}

/* The id of the last change that the position covers, in the stream or in the scans. */
static inline KsChangeId
ks_position_change_id(const KsPosition *position, bool in_scans)
{
	return in_scans
			   ? (KsChangeId){KS_CHANGE_ID_IS_SCAN | position->scan_number, position->scan_ordinal}
			   : (KsChangeId){position->commit_lsn, position->commit_ordinal};
}

/* Has the position reached this change? */
static inline bool
ks_position_covers(const KsPosition *position, KsChangeId id)
{
	return ks_change_id_compare(id, ks_position_change_id(position, ks_change_id_is_scan(id))) <= 0;
}

/* Does the position cover only part of its last source transaction? */
static inline bool
ks_position_splits_transaction(const KsPosition *position)
{
	return position->commit_lsn != 0 && position->commit_ordinal != KS_WHOLE_TRANSACTION;
}

#endif
