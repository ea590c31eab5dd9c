/*
 * from_0_1_0.h
 *		Completes what version 0.1.0 stored of a sink's tables, for the update script.
 */
#ifndef KS_TABLES_FROM_0_1_0_H
#define KS_TABLES_FROM_0_1_0_H

#include "utils/uuid.h"

/*
 * Call once the sink's rows are copied, and it has its options.  The script keeps all others out.
 */
extern void ks_from_0_1_0_complete(const pg_uuid_t *sink_id);

#endif
