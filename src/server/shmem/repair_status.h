/*
 * repair_status.h
 *		What a sink's automatic repair shares with the launcher, the worker and backends.
 *
 * The causes are stored, so none of this has to survive a crash.  It is part of the sink's entry,
 * under the lock of sinks.h.
 */
#ifndef KS_SHMEM_REPAIR_STATUS_H
#define KS_SHMEM_REPAIR_STATUS_H

#include "datatype/timestamp.h"

/* How far the repair of one table has come. */
typedef struct KsRepairProgress
{
	Oid relid; /* invalid while no topic is being compared or mended */
	bool is_sending;
	uint64 rows_compared;
	uint64 differences_sent;
} KsRepairProgress;

typedef struct KsRepairStatus
{
	/* Set by the repair worker when it starts; "pid" is cleared when it exits. */
	int pid;
	uint32 generation; /* of the entry.  The launcher stops the worker once that has moved on */
	KsRepairProgress progress;

	/* When the launcher is to start one; 0 for never. */
	TimestampTz start_at;
	TimestampTz no_worker_since; /* since when the launcher has had none to start; or 0 */

	/* How often one was asked for, and that count at the start of the last to try every table. */
	uint64 requests;
	uint64 requests_served;
	uint64 rounds; /* how many have exited */

	/* What that one left behind. */
	int unfinished_rounds; /* in a row, for the back-off */
	bool has_failed;	   /* at some table, for a reason that will hardly pass by itself */
	bool has_stopped_table;
} KsRepairStatus;

#endif
