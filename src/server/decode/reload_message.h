/*
 * reload_message.h
 *		Tells a worker, through the WAL, that a transaction has changed one of its sink's tables.
 */
#ifndef KS_DECODE_RELOAD_MESSAGE_H
#define KS_DECODE_RELOAD_MESSAGE_H

#include "access/xact.h"
#include "access/xlogreader.h"
#include "utils/uuid.h"

/* For a backend, in the transaction that changes the table's definition or plans a scan of it. */
extern void ks_reload_message_write(const pg_uuid_t *sink_id, Oid relid);

/* The table, if the record that was just read is such a message for this sink.  Else InvalidOid. */
extern Oid ks_reload_message_read(XLogReaderState *reader, const pg_uuid_t *sink_id);

/* For the worker: call for each no-op record, logical message and checkpoint, as it is read. */
extern void ks_reload_message_watch(XLogReaderState *reader, const pg_uuid_t *sink_id);

/*
 * At a commit record: did this transaction write any such message?  If so, *relids are their
 * tables, for the caller to free, or NIL if there were too many to list.
 */
extern bool ks_reload_message_take(TransactionId xid, const xl_xact_parsed_commit *commit,
								   List **relids);

#endif
