/*
 * spill.h
 *		Keeps decoding linear in a transaction with very many subtransactions.
 */
#ifndef KS_SPILL_H
#define KS_SPILL_H

#include "replication/logical.h"

/* LogicalDecodingProcessRecord(), with care for when and how the reorder buffer spills. */
extern void ks_spill_process_record(LogicalDecodingContext *context, XLogReaderState *reader);

#endif
