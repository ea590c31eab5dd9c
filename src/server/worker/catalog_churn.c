/*
 * catalog_churn.c
 *		Logs the running transactions sooner than the server would.
 *
 * A logical slot keeps dead catalog rows until it has passed such a record, which the server writes
 * every 15 s.  Meanwhile each lookup of a name visits all the dead rows that had it.  So a session
 * that makes and drops the same temporary table again and again gets several times slower.
 */
#include "postgres.h"

#include "storage/procarray.h"
#include "storage/standby.h"
#include "utils/timestamp.h"

#include "server/shmem/sinks.h"
#include "server/worker/catalog_churn.h"

/* Each record has every worker sync its slot to disk, so each makes the records rarer by this. */
#define PAUSE_MS_FOR_EACH_WORKER 100

/* While something else holds the rows back, the pause doubles up to the server's own. */
#define LONGEST_PAUSE_MS 15000

static TimestampTz logged_at;
static int pause_ms;
static TransactionId horizon; /* the catalog_xmin of all slots together, at that time */

static int
count_running_workers(void)
{
	int count = 0;

	LWLockAcquire(ks_shmem->lock, LW_SHARED);
	for (int i = 0; i < ks_shmem->entries_used; i++)
		count += ks_shmem->entries[i].status.worker_pid != 0;
	LWLockRelease(ks_shmem->lock);
	return count;
}

static void
log_for_workers(void)
{
	XLogRecPtr end_lsn = LogStandbySnapshot();

	for (int i = 0; i < ks_shmem->entries_used; i++)
		ks_sinks_want_lsn(&ks_shmem->entries[i], end_lsn);
	ks_sinks_wake_workers();
}

TimestampTz
ks_catalog_churn_tend(TimestampTz now)
{
	TransactionId last_horizon = horizon;
	int workers;

	if (pg_atomic_read_u32(&ks_shmem->ddl_commits) < KS_MANY_DDL_COMMITS)
		return DT_NOEND;
	if (!TimestampDifferenceExceeds(logged_at, now, pause_ms))
		return TimestampTzPlusMilliseconds(logged_at, pause_ms);

	pg_atomic_write_u32(&ks_shmem->ddl_commits, 0);
	if ((workers = count_running_workers()) == 0)
		return DT_NOEND;
	ProcArrayGetReplicationSlotXmin(NULL, &horizon);
	pause_ms = Max(workers * PAUSE_MS_FOR_EACH_WORKER,
				   horizon == last_horizon ? Min(2 * pause_ms, LONGEST_PAUSE_MS) : 0);
	logged_at = now;
	log_for_workers();
	return DT_NOEND;
}
