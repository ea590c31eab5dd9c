/*
 * wal_request.h
 *		What a SQL function hands to its sink through the WAL.
 *
 * A WAL request is a row that is inserted into a private table and deleted again.  So it commits or
 * rolls back with its transaction, and is ordered among the sink's changes.  Those for the writer
 * go on in batches, as rows of one column.  The WAL outlives an upgrade, so this is a stored
 * format: kinds may be added at the end, and nothing may change.
 */
#ifndef KS_IPC_WAL_REQUEST_H
#define KS_IPC_WAL_REQUEST_H

#include "common/base/fields.h"
#include "common/batch/change.h"

typedef enum KsWalRequestKind
{
	/* From emit(): topic, key, value and headers. */
	KS_WAL_REQUEST_MESSAGE,

	/* From commit_offsets(): topic and partition; "key" is the group, "number" the next offset. */
	KS_WAL_REQUEST_OFFSET,

	/* From a repair: table, topic, partition and key; "number" is that of its KsWatch. */
	KS_WAL_REQUEST_TOMBSTONE,

	/* The repair is over: topic and number. */
	KS_WAL_REQUEST_END_WATCH,

	/* The worker turns these three into rows of the table, with "operation". */
	KS_WAL_REQUEST_ROW,		   /* "value" is a tuple, and "key" may be an update's old one */
	KS_WAL_REQUEST_ADDRESSES,  /* "value" is of KsRowAddress; each row that is still current */
	KS_WAL_REQUEST_ABSENT_KEY, /* "value" is a tuple; a delete, unless a row has its key */

	/* To the writer: the change with the same change id is the replay of a dead letter. */
	KS_WAL_REQUEST_REPLAY,

	/* Skip what the rest of this transaction does to the table, since a scan sends it. */
	KS_WAL_REQUEST_SCANNED,

	/* Like ADDRESSES, from an automatic repair. */
	KS_WAL_REQUEST_REPAIR_ADDRESSES,

	/*
	 * To the writer: store a change of a stopped table with the dead letters.  "value" has its two
	 * rows, each put by ks_put_bytes(), and "key" all else that the worker wants back.
	 */
	KS_WAL_REQUEST_KEEP,

	/* From the worker: send what has been kept of the table. */
	KS_WAL_REQUEST_CATCH_UP,
} KsWalRequestKind;

#define KS_WAL_REQUEST_MAX KS_WAL_REQUEST_CATCH_UP

typedef struct KsReplay
{
	uint64_t dead_letter_id; /* of the one that is being sent again, or 0 */
	uint32_t retry_count;
	int64_t first_failed_us; /* since 1970 */
} KsReplay;

typedef struct KsWalRequest
{
	KsWalRequestKind kind;
	uint32_t table_oid;
	KsOperation operation;
	const char *topic; /* NULL is encoded as "" */
	KsBytes key;
	KsBytes value;
	KsBytes headers; /* see header_list.h */
	int32_t partition;
	uint64_t number;
	KsReplay replay;
} KsWalRequest;

/* Append the stored form. */
extern void ks_encode_wal_request(KsBuffer *out, const KsWalRequest *request);

/* False if the payload or its headers are malformed.  The result points into it. */
extern bool ks_decode_wal_request(KsBytes payload, KsWalRequest *request);

/* Put the part that WAL requests and dead letters share. */
extern void ks_put_replay(KsBuffer *out, const KsReplay *replay);

/* Take what ks_put_replay() put. */
extern KsReplay ks_get_replay(KsReader *in);

#endif
