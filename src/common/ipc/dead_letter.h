/*
 * dead_letter.h
 *		A dead letter on its way from the writer to its table.
 *
 * The writer appends an epoch's dead letters to a file in the slot's directory, and syncs it before
 * the epoch ends.  A file outlives an upgrade, so this is a stored format: each is its length, as a
 * uint32_t, and then its encoding, which begins with a version.
 */
#ifndef KS_IPC_DEAD_LETTER_H
#define KS_IPC_DEAD_LETTER_H

#include "common/ipc/wal_request.h"

/* The epoch's number follows, in decimal. */
#define KS_DEAD_LETTER_FILE_PREFIX "letters-"

typedef enum KsErrorType
{
	KS_SCHEMA_MISMATCH,
	KS_TYPE_CONVERSION_ERROR,
	KS_CONSTRAINT_VIOLATION,
	KS_NETWORK_TIMEOUT,
	KS_UNKNOWN_ERROR,

	/* No bad record, but a change that waits for its table.  See server/decode/waiting.h. */
	KS_TABLE_STOPPED,
} KsErrorType;

/* Those of bad records, which the schema of "dlq.topic" lists.  Ends with a NULL. */
extern const char *const ks_error_type_names[];

/* How a dead letter holds a column of a row. */
typedef enum KsSpelling
{
	KS_SPELT_IN_C_LOCALE,
	KS_SPELT_IN_OWN_LOCALE, /* the sink's */
	KS_NOT_SPELT,			/* the row has a value there, which the writer never saw */
	KS_SPELT_BY_SERVER, /* in the sink's locale, and in the database's encoding instead of UTF-8 */
} KsSpelling;

typedef struct KsDeadLetter
{
	KsChangeId change_id;
	const char *event_id;
	uint32_t table_oid; /* 0 for a message with no table */
	KsOperation operation;
	const char *topic;
	bool is_compacted; /* the topic is */
	KsBytes key;
	KsBytes value;
	KsBytes headers; /* only of a message with no table; a waiting change has its facts here */

	/*
	 * For a replay; absent if there is no such row, or no way to spell it.  For each column: its
	 * field number, a KsSpelling, and what its type's input function takes, in UTF-8.  These are
	 * put by ks_put_u32() twice and ks_put_bytes().
	 */
	KsBytes row;
	KsBytes old_row;

	KsErrorType error_type;
	const char *error;
	int64_t failed_us; /* since 1970 */
	KsReplay replay;
} KsDeadLetter;

/* Keep no more than a table's row can hold.  A dead letter that is cut cannot be replayed. */
extern void ks_dead_letter_cut_to_fit(KsDeadLetter *dead_letter);

/*
 * A dead letter is encoded without copying its key, value, headers and rows, which may be huge.
 * Each of those goes in at its offset in "frame", which holds all the rest.
 */
#define KS_DEAD_LETTER_INSERTS 5

typedef struct KsDeadLetterInsert
{
	size_t at;
	KsBytes bytes;
} KsDeadLetterInsert;

/* Append the frame, and fill in KS_DEAD_LETTER_INSERTS inserts. */
extern void ks_encode_dead_letter(KsBuffer *frame, KsDeadLetterInsert *inserts,
								  const KsDeadLetter *dead_letter);

/* False if the payload is malformed or of another version.  The result points into it. */
extern bool ks_decode_dead_letter(KsBytes payload, KsDeadLetter *dead_letter);

#endif
