/*
 * sieve.c
 *		Decides for each WAL record whether logical decoding is to see it.
 *
 * A change is dropped only if own_relations.c shows it to be another table's.  It is counted
 * exactly if the server would have passed it to the plugin, so this file follows the server's
 * decode.c.
 *
 * A row can take several records: its TOAST chunks come first, and a speculative insert is
 * confirmed by a later one.  The server needs all of them or none, so the first decides.  No table
 * becomes the sink's in between, since that waits for the table's writers.
 */
#include "postgres.h"

#include "access/heapam_xlog.h"
#include "access/xlog_internal.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "replication/message.h"
#include "replication/snapbuild.h"
#include "storage/standbydefs.h"

#include "server/decode/open_transactions.h"
#include "server/decode/own_relations.h"
#include "server/decode/reload_message.h"
#include "server/decode/sieve.h"
#include "server/decode/timescale.h"
#include "server/slot/wal.h"

/* What a record is to its row. */
typedef enum RowPart
{
	ROW_START, /* more is to come */
	ROW_END,   /* all of it, or the last */
	ROW_APART, /* a delete, which may be of a TOAST chunk in the midst of another row */
} RowPart;

/* A heap record from which the server would make changes. */
typedef struct HeapRecord
{
	const KsFileLocator *file;
	RowPart part;
	int changes; /* that a plugin would get, if the file is a table's */
	bool is_insert;
	bool is_chunk; /* an insert into a TOAST table */
} HeapRecord;

static struct
{
	LogicalDecodingContext *context;
	pg_uuid_t sink_id;
	bool is_consistent;
} sieve;

void
ks_sieve_start(LogicalDecodingContext *context, const pg_uuid_t *sink_id)
{
	sieve.context = context;
	sieve.sink_id = *sink_id;
	ks_open_transactions_start(context);
	ks_own_relations_start(context);
}

/* False unless the server's decode.c would queue a change for the record. */
static inline bool
describe(XLogReaderState *reader, HeapRecord *record)
{
	uint8 operation = XLogRecGetInfo(reader) & XLOG_HEAP_OPMASK;
	const void *data = XLogRecGetData(reader);

	*record = (HeapRecord){.part = ROW_END, .changes = 1};
	if (XLogRecGetRmid(reader) == RM_HEAP2_ID)
	{
		const xl_heap_multi_insert *insert = data;

		if (operation != XLOG_HEAP2_MULTI_INSERT ||
			!(insert->flags & XLH_INSERT_CONTAINS_NEW_TUPLE))
			return false;
		record->is_insert = true;
		record->changes = insert->ntuples;
		if (!(insert->flags & XLH_INSERT_LAST_IN_MULTI))
			record->part = ROW_START;
	}
	else if (operation == XLOG_HEAP_INSERT)
	{
		const xl_heap_insert *insert = data;

		if (!(insert->flags & XLH_INSERT_CONTAINS_NEW_TUPLE))
			return false;
		record->is_insert = true;
		record->is_chunk = (insert->flags & XLH_INSERT_ON_TOAST_RELATION) != 0;
		if (record->is_chunk || (insert->flags & XLH_INSERT_IS_SPECULATIVE))
		{
			record->part = ROW_START;
			record->changes = 0;
		}
	}
	else if (operation == XLOG_HEAP_DELETE)
	{
		if (((const xl_heap_delete *) data)->flags & XLH_DELETE_IS_SUPER)
			record->changes = 0;
		else
			record->part = ROW_APART;
	}
	else if (operation != XLOG_HEAP_UPDATE && operation != XLOG_HEAP_HOT_UPDATE &&
			 operation != XLOG_HEAP_CONFIRM)
		return false;
	record->file = ks_block_file(XLogRecGetBlock(reader, 0));
	return true;
}

/* The verdict on a multi-insert's first page also holds for its others, which we have not seen. */
static bool
may_be_for_sink(XLogReaderState *reader)
{
	return XLogRecGetRmid(reader) == RM_HEAP2_ID || ks_wal_insert_may_name(reader, &sieve.sink_id);
}

static inline KsVerdict
judge(XLogReaderState *reader, const HeapRecord *record)
{
	KsFileKind kind = ks_own_relations_file_kind(record->file);

	if (kind == KS_FILE_NEEDED ||
		(kind == KS_FILE_FOR_SINKS && record->is_insert && may_be_for_sink(reader)))
		return KS_VERDICT_KEEP;
	return kind == KS_FILE_UNCOUNTED ? KS_VERDICT_IGNORE : KS_VERDICT_COUNT;
}

static inline KsSifted
sift_change(XLogReaderState *reader, const HeapRecord *record)
{
	KsOpenTransaction *top;
	KsOpenTransaction *own;
	KsVerdict verdict;

	if (ks_file_database(record->file) != MyDatabaseId)
		return KS_SIFTED_OUT;
	own = ks_open_transactions_get(&top);
	if (own->row != KS_VERDICT_NONE && record->part != ROW_APART)
		verdict = own->row;
	else
		verdict = top->keeps_all ? KS_VERDICT_KEEP : judge(reader, record);

	/* A chunk that is ignored is of another table's row, whose last record must be counted. */
	if (record->part == ROW_START)
		own->row = verdict == KS_VERDICT_KEEP ? KS_VERDICT_KEEP : KS_VERDICT_COUNT;
	else if (record->part == ROW_END)
		own->row = KS_VERDICT_NONE;

	top->is_intricate |= verdict == KS_VERDICT_KEEP && record->is_chunk;
	if (verdict == KS_VERDICT_KEEP)
		ks_open_transactions_note_kept(own, top);
	else if (verdict == KS_VERDICT_COUNT)
		ks_open_transactions_note_dropped(own, top, record->changes);
	return verdict == KS_VERDICT_KEEP ? KS_SIFTED_NEEDED : KS_SIFTED_OUT;
}

/* For a record from which the server may make changes that we cannot judge. */
static KsSifted
keep(XLogReaderState *reader)
{
	KsOpenTransaction *top;

	if (TransactionIdIsValid(XLogRecGetXid(reader)))
	{
		KsOpenTransaction *own = ks_open_transactions_get(&top);

		top->is_intricate = true;
		ks_open_transactions_note_kept(own, top);
	}
	return KS_SIFTED_NEEDED;
}

static inline KsSifted
sift_heap_record(XLogReaderState *reader)
{
	uint8 operation = XLogRecGetInfo(reader) & XLOG_HEAP_OPMASK;
	HeapRecord record;

	if (describe(reader, &record))
		return sift_change(reader, &record);
	if (XLogRecGetRmid(reader) == RM_HEAP2_ID)
		return operation == XLOG_HEAP2_NEW_CID ? KS_SIFTED_NEEDED : KS_SIFTED_OUT;
	if (operation == XLOG_HEAP_TRUNCATE)
		return keep(reader);
	return operation == XLOG_HEAP_INPLACE ? KS_SIFTED_NEEDED : KS_SIFTED_OUT;
}

/*
 * The committed catalogs and definitions do not show what the transaction itself has done.  That
 * matters once it has changed the sink's tables, or invalidated an own relation.
 */
static void
keep_all_from_here(void)
{
	KsOpenTransaction *top;

	(void) ks_open_transactions_get(&top);
	top->keeps_all = true;
}

static void
watch_for_reload(XLogReaderState *reader)
{
	if (OidIsValid(ks_reload_message_read(reader, &sieve.sink_id)))
		keep_all_from_here();
}

static KsSifted
sift_logical_message(XLogReaderState *reader)
{
	const xl_logical_message *message = (const void *) XLogRecGetData(reader);

	watch_for_reload(reader);
	return message->transactional && ks_timescale_move_step(message->message) != 0 ? keep(reader)
																				   : KS_SIFTED_OUT;
}

static void
watch_transaction(XLogReaderState *reader)
{
	uint8 operation = XLogRecGetInfo(reader) & XLOG_XACT_OPMASK;
	const xl_xact_invals *invalidations = (const void *) XLogRecGetData(reader);

	if (operation == XLOG_XACT_INVALIDATIONS && TransactionIdIsValid(XLogRecGetXid(reader)) &&
		ks_own_relations_are_invalidated(invalidations->msgs, invalidations->nmsgs))
		keep_all_from_here();
}

static void
note_running(const xl_running_xacts *running)
{
	ks_open_transactions_forget_before(running->oldestRunningXid);
	ks_own_relations_note_running(running->oldestRunningXid);
}

static inline KsSifted
sift(XLogReaderState *reader)
{
	RmgrId manager = XLogRecGetRmid(reader);
	uint8 info = XLogRecGetInfo(reader) & ~XLR_INFO_MASK;

	switch (manager)
	{
		case RM_HEAP_ID:
		case RM_HEAP2_ID:
			return sift_heap_record(reader);
		case RM_LOGICALMSG_ID:
			return sift_logical_message(reader);
		case RM_XACT_ID:
			watch_transaction(reader);
			return KS_SIFTED_NEEDED;
		case RM_STANDBY_ID:
			if (info == XLOG_RUNNING_XACTS)
				note_running((const void *) XLogRecGetData(reader));
			return KS_SIFTED_NEEDED;
		case RM_XLOG_ID:
			watch_for_reload(reader);
			if (info == XLOG_CHECKPOINT_ONLINE)
				ks_own_relations_review();
			return info == XLOG_FPI || info == XLOG_FPI_FOR_HINT ? KS_SIFTED_OUT : KS_SIFTED_NEEDED;
		default:
			/* Another extension's table access method can have records that are decoded. */
			return GetRmgr(manager).rm_decode != NULL ? keep(reader) : KS_SIFTED_OUT;
	}
}

static bool
is_abort(XLogReaderState *reader)
{
	uint8 operation = XLogRecGetInfo(reader) & XLOG_XACT_OPMASK;

	return XLogRecGetRmid(reader) == RM_XACT_ID &&
		   (operation == XLOG_XACT_ABORT || operation == XLOG_XACT_ABORT_PREPARED);
}

/* While the server builds its first snapshot, it follows every transaction. */
static inline bool
is_consistent(void)
{
	if (unlikely(!sieve.is_consistent))
		sieve.is_consistent =
			SnapBuildCurrentState(sieve.context->snapshot_builder) == SNAPBUILD_CONSISTENT;
	return sieve.is_consistent;
}

KsSifted
ks_sieve_record(void)
{
	XLogReaderState *reader = sieve.context->reader;
	KsSifted sifted = sift(reader);
	KsOpenTransaction *top;

	/* A subtransaction's first record tells the server whose it is. */
	if (sifted == KS_SIFTED_OUT && is_consistent() &&
		!TransactionIdIsValid(XLogRecGetTopXid(reader)))
		return KS_SIFTED_OUT;

	/* The server takes note of the record's transaction, so it must see its end too. */
	if (is_abort(reader))
		ks_open_transactions_abort();
	else if (TransactionIdIsValid(XLogRecGetXid(reader)))
		(void) ks_open_transactions_get(&top);
	ks_open_transactions_introduce();
	return sifted == KS_SIFTED_OUT ? KS_SIFTED_MUTE : sifted;
}

KsSifted
ks_sieve_commit(TransactionId xid, const xl_xact_parsed_commit *commit)
{
	KsSifted sifted = ks_open_transactions_commit(xid, commit);

	if (sifted == KS_SIFTED_OUT && is_consistent())
		return KS_SIFTED_OUT;
	ks_own_relations_note_commit(commit);
	ks_open_transactions_introduce();
	return sifted == KS_SIFTED_OUT ? KS_SIFTED_MUTE : sifted;
}
