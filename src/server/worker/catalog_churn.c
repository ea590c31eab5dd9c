/*
 * catalog_churn.c
 *		Logs the running transactions sooner than the server would.
 *
 * A logical slot keeps dead catalog rows until it has passed such a record, which the server writes
 * every 15 s.  Meanwhile each lookup of a name visits all the dead rows that had it.  So a session
 * that makes and drops the same temporary table again and again gets several times slower.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "storage/procarray.h"
#include "storage/standby.h"
#include "utils/timestamp.h"

#include "server/shmem/sinks.h"
#include "server/slot/slot_info.h"
#include "server/worker/catalog_churn.h"

/* At each record, each worker syncs a snapshot and its slot to disk. */
#define PAUSE_MS_FOR_EACH_SLOT 100

/* While something else keeps the rows, the pause doubles up to the server's own. */
#define LONGEST_PAUSE_MS 15000

static TimestampTz paused_at;
static int pause_ms;

/* Of our last record. */
static XLogRecPtr end_lsn;
static TransactionId horizon; /* what could be removed from any catalog when it was written */

/* How many slots are ours?  0 if one has yet to pass our last record, so that more are no use. */
static int
count_waiting_slots(const List *slots)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, slots)
	{
		const KsSlotInfo *slot = lfirst(cell);

		if (!slot->is_ours || slot->invalidated || slot->confirmed_lsn == InvalidXLogRecPtr)
			continue;
		if (slot->confirmed_lsn < end_lsn)
			return 0;
		count++;
	}
	return count;
}

static void
log_running_transactions(int nslots)
{
	TransactionId last_horizon = horizon;

	horizon = GetOldestNonRemovableTransactionId(NULL);
	pause_ms = Max(nslots * PAUSE_MS_FOR_EACH_SLOT,
				   horizon == last_horizon ? Min(2 * pause_ms, LONGEST_PAUSE_MS) : 0);
	end_lsn = LogStandbySnapshot();
	XLogFlush(end_lsn);
}

TimestampTz
ks_catalog_churn_tend(const List *slots, TimestampTz now)
{
	int waiting;

	if (pg_atomic_read_u32(&ks_shmem->ddl_commits) < KS_MANY_DDL_COMMITS)
		return DT_NOEND;
	if (!TimestampDifferenceExceeds(paused_at, now, pause_ms))
		return TimestampTzPlusMilliseconds(paused_at, pause_ms);

	pg_atomic_write_u32(&ks_shmem->ddl_commits, 0);
	paused_at = now;
	if ((waiting = count_waiting_slots(slots)) > 0)
		log_running_transactions(waiting);

	/* Even for the last record, which a standby may not have had when they looked. */
	ks_sinks_wake_workers();
	return DT_NOEND;
}
