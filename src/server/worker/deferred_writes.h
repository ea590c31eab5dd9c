/*
 * deferred_writes.h
 *		What a worker has to write to the extension's tables, held until it is able to.
 */
#ifndef KS_WORKER_DEFERRED_WRITES_H
#define KS_WORKER_DEFERRED_WRITES_H

#include "utils/uuid.h"

#include "common/ipc/protocol.h"

/* Hold a note for the sink's history.  "kind" must be a constant; "detail" is copied. */
extern void ks_deferred_writes_add_note(const char *kind, const char *detail);

/*
 * Hold a report from the writer: a REGISTERED, TOPIC_USED, TOPIC_RECORDS, REPAIR_DROPPED,
 * PROGRESS_PROBLEM, OTHER_WRITER or BAD_RECORD.  False if it is anything else, or malformed.
 */
extern bool ks_deferred_writes_add_report(KsMessageType type, KsBytes payload);

/* Is any note waiting? */
extern bool ks_deferred_writes_has_notes(void);

/*
 * Is any report waiting to be written now?  Not after a BAD_RECORD: the writer's ERROR comes next,
 * and the worker needs the report to explain that as it leaves.
 */
extern bool ks_deferred_writes_has_reports(void);

/* The BAD_RECORD with which this attempt ends, or NULL. */
extern const KsBadRecordReport *ks_deferred_writes_bad_record(void);

/* Write it all, in the caller's transaction. */
extern void ks_deferred_writes_write(const pg_uuid_t *sink_id);

/* Forget it all, once that transaction has committed. */
extern void ks_deferred_writes_forget(void);

#endif
