/*
 * spool.h
 *		A temporary file of records, which is written to its end and then read once.
 */
#ifndef KS_REPAIR_SPOOL_H
#define KS_REPAIR_SPOOL_H

#include "common/base/buffer.h"

typedef struct KsSpool KsSpool;

/*
 * An empty spool in the current memory context.  After an error its file is deleted with the
 * transaction, or if it "outlasts_transaction", with that context.
 */
extern KsSpool *ks_spool_open(bool outlasts_transaction);

/* Add a record.  Not after ks_spool_read(). */
extern void ks_spool_write(KsSpool *spool, KsBytes record);

/* Take the next record, which is valid until the next call.  After the last, deletes the file. */
extern bool ks_spool_read(KsSpool *spool, KsBytes *record);

#endif
