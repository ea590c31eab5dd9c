/*
 * reporter.c
 *		Sends a standby's report in the start-up packet of a replication connection.
 *
 * The stream has no room for a word of ours.  But primary_conninfo is sure to be let in, so we
 * connect with that, pass the report as a setting, and hang up.  That happens only when the report
 * changes or the stream starts again.  Nothing but health.failover_ready depends on it.
 *
 * To connect can take minutes when the primary is gone, which is just when the launcher is needed.
 * So each attempt has a process of its own.
 */
#include "postgres.h"

#include "access/xlogrecovery.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "replication/walreceiver.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/base/background.h"
#include "server/base/compat.h"
#include "server/shmem/sinks.h"
#include "server/shmem/standby_reports.h"
#include "server/standby/reporter.h"

/* The time from one attempt to the next doubles while they fail, and ends one that still runs. */
#define FIRST_RETRY_MS 5000
#define LONGEST_RETRY_MS 300000

extern PGDLLEXPORT void ks_reporter_main(Datum arg);

/* The launcher's last attempt. */
static struct
{
	BackgroundWorkerHandle *process; /* or NULL */
	uint32 digest;					 /* of the report's text */
	TimestampTz retry_at;
	long retry_ms;
} attempt;

/* 0 unless it is streaming. */
static int
walreceiver_pid(void)
{
	int pid;

	SpinLockAcquire(&WalRcv->mutex);
	pid = WalRcv->walRcvState == WALRCV_STREAMING && WalRcv->ready_to_display ? WalRcv->pid : 0;
	SpinLockRelease(&WalRcv->mutex);
	return pid;
}

bool
ks_reporter_is_streaming(void)
{
	return walreceiver_pid() != 0;
}

void
ks_reporter_stop(void)
{
	if (attempt.process == NULL)
		return;
	TerminateBackgroundWorker(attempt.process);
	pfree(attempt.process);
	attempt.process = NULL;
}

static bool
is_under_way(void)
{
	BgwHandleStatus status;
	pid_t pid;

	if (attempt.process == NULL)
		return false;
	status = GetBackgroundWorkerPid(attempt.process, &pid);
	return status == BGWH_NOT_YET_STARTED || status == BGWH_STARTED;
}

void
ks_reporter_tend(TimestampTz now)
{
	int pid = walreceiver_pid();
	const char *report = ks_standby_reports_own_text(pid);
	BackgroundWorker process;
	MemoryContext caller;
	uint32 digest;

	if (report == NULL || pid == 0)
		return;
	digest = hash_bytes((const unsigned char *) report, (int) strlen(report));
	if (digest == attempt.digest && digest == pg_atomic_read_u32(&ks_shmem->reported_digest))
		return;

	/* One at a time, so that reports arrive in order. */
	if (now < attempt.retry_at && (digest == attempt.digest || is_under_way()))
		return;
	ks_reporter_stop();
	attempt.retry_ms =
		digest == attempt.digest ? Min(2 * attempt.retry_ms, LONGEST_RETRY_MS) : FIRST_RETRY_MS;
	attempt.retry_at = TimestampTzPlusMilliseconds(now, attempt.retry_ms);
	attempt.digest = digest;

	process = ks_background_describe("ks_reporter_main", "kafka_sink standby report");
	process.bgw_main_arg = UInt32GetDatum(digest);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	(void) RegisterDynamicBackgroundWorker(&process, &attempt.process);
	MemoryContextSwitchTo(caller);
}

/* Of two values for "options", the later one counts.  The report needs no quotes. */
static char *
conninfo_with(const char *report)
{
	const char *conninfo = PrimaryConnInfo;

	if (strncmp(conninfo, "postgres://", strlen("postgres://")) != 0 &&
		strncmp(conninfo, "postgresql://", strlen("postgresql://")) != 0)
		return psprintf("%s options=-c" KS_STANDBY_REPORT_SETTING "=%s", conninfo, report);
	return psprintf("%s%coptions=-c" KS_STANDBY_REPORT_SETTING "%%3D%s", conninfo,
					strchr(conninfo, '?') != NULL ? '&' : '?', report);
}

void
ks_reporter_main(Datum arg)
{
	int pid = walreceiver_pid();
	WalReceiverConn *connection;
	char *problem;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	if (pid == 0)
		return;
	load_file("libpqwalreceiver", false);

	/* Under the walreceiver's name, by which the report is matched with its stream. */
	connection =
		ks_walrcv_connect_physical(conninfo_with(ks_standby_reports_own_text(pid)),
								   cluster_name[0] ? cluster_name : "walreceiver", &problem);
	if (connection == NULL)
	{
		ereport(LOG, (errmsg("kafka_sink: could not report to the primary: %s", problem),
					  errdetail("Only its health.failover_ready depends on that.")));
		return;
	}
	pg_atomic_write_u32(&ks_shmem->reported_digest, DatumGetUInt32(arg));
	walrcv_disconnect(connection);
}
