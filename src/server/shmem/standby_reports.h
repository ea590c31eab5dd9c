/*
 * standby_reports.h
 *		Which sinks could go on after a promotion: on this server, and on each that streams from it.
 */
#ifndef KS_SHMEM_STANDBY_REPORTS_H
#define KS_SHMEM_STANDBY_REPORTS_H

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"
#include "storage/lwlock.h"

#define KS_STANDBY_SLOT_NAME "kafka_sink_standby"
#define KS_STANDBY_REPORT_SETTING "kafka_sink.standby_report"

/* Why a standby cannot keep a sink's place.  Servers tell each other these numbers. */
typedef enum KsStandbyProblem
{
	KS_STANDBY_WELL = 0,
	KS_STANDBY_WAL_LEVEL = 1,
	KS_STANDBY_FEW_SLOTS = 2,
	KS_STANDBY_FEW_SINKS = 3,
	KS_STANDBY_PLUGIN = 4,
	KS_STANDBY_DISABLED = 5,
	KS_STANDBY_HAS_TARGET = 6,
	KS_STANDBY_LACKS_WAL = 7,
	KS_STANDBY_WAL_LIMIT = 8,
	KS_STANDBY_DISK = 9,
} KsStandbyProblem;

typedef struct KsStandbyReport
{
	uint32 sender; /* tells a standby's stream from all others; 0 if there is no report */
	KsStandbyProblem problem;
	int nkept;
	uint32 kept[FLEXIBLE_ARRAY_MEMBER]; /* hashes of slot names; up to kafka_sink.max_sinks */
} KsStandbyReport;

/* What one standby says of one slot. */
typedef struct KsStandbyAnswer
{
	const char *name; /* its application_name; NULL for this server */
	bool has_reported;
	bool keeps_slot;
	KsStandbyProblem problem; /* with this slot or another */
} KsStandbyAnswer;

/* Define the setting that takes reports, and watch for walsenders.  Only while preloading. */
extern void ks_standby_reports_install(void);

/* How much shared memory to ask for. */
extern Size ks_standby_reports_memory_bytes(void);

/* Find that memory, or set it up with this lock.  The caller holds AddinShmemInitLock. */
extern void ks_standby_reports_attach(LWLock *lock);

/* For the launcher: has a standby connected, or may one have, since the last call? */
extern bool ks_standby_reports_take_newcomer(void);

/*
 * The most WAL that any standby can have had as its stream ended, since the server started; invalid
 * if no stream has ended.  A stream counts here before its walsender is gone.
 */
extern XLogRecPtr ks_standby_reports_departed_lsn(void);

/* A report of this server's that names no slot yet, in the current memory context. */
extern KsStandbyReport *ks_standby_reports_new(void);

/* Say that this slot's sink could go on. */
extern void ks_standby_reports_add_slot(KsStandbyReport *report, const char *slot_name);

/* For the launcher on a standby: publish its report. */
extern void ks_standby_reports_set_own(const KsStandbyReport *report);

/* That report as a value of the setting, for this walreceiver's stream.  NULL if there is none. */
extern char *ks_standby_reports_own_text(int walreceiver_pid);

/*
 * A list of KsStandbyAnswer: on a standby its own, and on a primary one for each standby that
 * streams from it.
 */
extern List *ks_standby_reports_ask(const char *slot_name);

#endif
