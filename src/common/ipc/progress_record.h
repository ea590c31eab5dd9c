/*
 * progress_record.h
 *		The record in Kafka that says how far a sink has come, and which server it ran on.
 */
#ifndef KS_IPC_PROGRESS_RECORD_H
#define KS_IPC_PROGRESS_RECORD_H

#include "common/base/buffer.h"
#include "common/batch/position.h"

#define KS_SLOT_NAME_BYTES 64

/* While it sends, an at-least-once sink writes a record about this often. */
#define KS_RECORD_INTERVAL_MS 1000

/* A token's upper half counts a sink's attempts, and its lower half is random. */
#define KS_TOKEN_ATTEMPT(token) ((token) >> 32)

/*
 * Changes that the database must have a note of.  It can crash or fail over before it has made one,
 * so the record names them too.
 */
typedef enum KsProgressMark
{
	KS_LAST_DEAD_LETTER,	  /* the last change of the stream that became a dead letter */
	KS_LAST_SCAN_DEAD_LETTER, /* likewise of the scans */
	KS_LAST_SPLIT,			  /* the last after which a source transaction was split */
} KsProgressMark;

#define KS_PROGRESS_MARKS (KS_LAST_SPLIT + 1)

typedef struct KsProgressRecord
{
	uint64_t system_identifier;
	uint32_t database_oid;
	char slot_name[KS_SLOT_NAME_BYTES];
	uint32_t timeline;
	uint64_t token;
	uint64_t epoch;
	KsPosition position;
	KsChangeId marks[KS_PROGRESS_MARKS]; /* zero where there is none */

	/*
	 * What was sent depends on the timeline's WAL up to the first of these, and the scans' part of
	 * the position on that up to the second.  Version 0.1.0 wrote neither, which reads as zero.
	 */
	uint64_t needed_lsn;
	uint64_t scan_needed_lsn;
} KsProgressRecord;

/*
 * A server whose WAL ends before this lacks something that was sent.  WAL ends between records, so
 * a commit's first byte stands for all of it.
 */
static inline uint64_t
ks_progress_record_needed_lsn(const KsProgressRecord *record)
{
	uint64_t commit_lsn = record->position.commit_lsn;

	return commit_lsn != 0 && commit_lsn >= record->needed_lsn ? commit_lsn + 1
															   : record->needed_lsn;
}

/* The mark of the last dead letter, of the scans or of the stream. */
static inline KsProgressMark
ks_dead_letter_mark(bool of_scans)
{
	return of_scans ? KS_LAST_SCAN_DEAD_LETTER : KS_LAST_DEAD_LETTER;
}

/* Append the record as it is stored in Kafka. */
extern void ks_encode_progress_record(KsBuffer *out, const KsProgressRecord *record);

/* False for anything that no version of ours has written. */
extern bool ks_decode_progress_record(KsBytes text, KsProgressRecord *record);

#endif
