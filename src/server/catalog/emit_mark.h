/*
 * emit_mark.h
 *		Knows whether the WAL may hold a message or an offset that Kafka does not have yet.
 *
 * No repair can bring those back, so the answer has to outlast the WAL, and a failover.  It errs
 * only towards yes.  The storage of version 0.1.0 has no marks.
 */
#ifndef KS_CATALOG_EMIT_MARK_H
#define KS_CATALOG_EMIT_MARK_H

#include "access/xlogdefs.h"
#include "utils/uuid.h"

/* From ks_emit_mark_settle(): more may yet be emitted under a mark. */
#define KS_EMIT_MARK_OPEN ((XLogRecPtr) PG_UINT64_MAX)

/*
 * See to it that a mark covers what this transaction emits.  False if the sink has no slot that is
 * ready to keep it.
 */
extern bool ks_emit_mark_cover(const pg_uuid_t *sink_id);

/* Add a mark for all that may have been emitted so far. */
extern void ks_emit_mark_add(const pg_uuid_t *sink_id);

/* Keep all from emitting until this transaction ends.  False if an open one has emitted. */
extern bool ks_emit_mark_try_lock(const pg_uuid_t *sink_id);

/* May a transaction that has committed after "delivered_lsn" have emitted? */
extern bool ks_emit_mark_is_waiting(const pg_uuid_t *sink_id, XLogRecPtr delivered_lsn);

/*
 * For the worker: delete the marks that "delivered_lsn" has passed, and close the others if it can.
 * Returns how far the sink must deliver to be rid of them all; invalid if none is left.
 */
extern XLogRecPtr ks_emit_mark_settle(const pg_uuid_t *sink_id, XLogRecPtr delivered_lsn);

/* Delete the marks of a sink that is dropped. */
extern void ks_emit_mark_forget(const pg_uuid_t *sink_id);

#endif
