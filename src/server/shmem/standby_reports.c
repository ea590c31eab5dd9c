/*
 * standby_reports.c
 *		Keeps the reports of standbys, each with the walsender that serves it.
 *
 * A report comes over a connection of its own; see standby/reporter.c.  All that it has in common
 * with the standby's stream is its host and application_name, so each physical walsender notes
 * those here.  Among twins, a stream's first report goes to the newest that has none.  One twin may
 * be the standby's last walsender, which has yet to notice that it is gone.  A report ends with its
 * walsender.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "libpq/auth.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "server/base/settings.h"
#include "server/shmem/standby_reports.h"

/* A report's text is its numbers, each in so many hexadecimal digits. */
#define DIGITS 8

/* The first is this server itself, and the others are for walsenders.  All are under the lock. */
typedef struct Standby
{
	int pid; /* of the walsender; 0 if the entry is free */
	TimestampTz since;
	uint32 host_hash;
	NameData name;
	KsStandbyReport report; /* and room for its array */
} Standby;

/* What comes before the entries.  It is read without the lock. */
typedef struct Header
{
	pg_atomic_uint32 has_newcomer;
	pg_atomic_uint64 departed_lsn; /* written with the lock */
} Header;

static Header *header;
static char *standbys; /* NULL unless the library was preloaded */
static LWLock *lock;

static ClientAuthentication_hook_type next_authentication_hook;
static char *report_setting;

/* In a physical walsender, its own entry. */
static Standby *mine;

static size_t
report_bytes(int nkept)
{
	return offsetof(KsStandbyReport, kept) + nkept * sizeof(uint32);
}

static size_t
entry_bytes(void)
{
	return MAXALIGN(offsetof(Standby, report) + report_bytes(ks_max_sinks));
}

static Standby *
entry(int index)
{
	return (Standby *) (standbys + index * entry_bytes());
}

Size
ks_standby_reports_memory_bytes(void)
{
	return add_size(MAXALIGN(sizeof(Header)), mul_size(max_wal_senders + 1, entry_bytes()));
}

void
ks_standby_reports_attach(LWLock *given_lock)
{
	bool found;

	lock = given_lock;
	header = ShmemInitStruct("kafka_sink standbys", ks_standby_reports_memory_bytes(), &found);
	standbys = (char *) header + MAXALIGN(sizeof(Header));
	if (found)
		return;
	memset(header, 0, ks_standby_reports_memory_bytes());
	pg_atomic_init_u32(&header->has_newcomer, 0);
	pg_atomic_init_u64(&header->departed_lsn, InvalidXLogRecPtr);
}

static uint32
hash_of(const char *text)
{
	return hash_bytes((const unsigned char *) text, (int) strlen(text));
}

KsStandbyReport *
ks_standby_reports_new(void)
{
	KsStandbyReport *report = palloc0(report_bytes(ks_max_sinks));

	/* Only the launcher writes this, so it may read it with no lock. */
	report->sender = entry(0)->report.sender;
	if (report->sender == 0)
		report->sender = pg_prng_uint32(&pg_global_prng_state) | 1;
	return report;
}

static void
add_hash(KsStandbyReport *report, uint32 hash)
{
	if (report->nkept < ks_max_sinks)
		report->kept[report->nkept++] = hash;
}

void
ks_standby_reports_add_slot(KsStandbyReport *report, const char *slot_name)
{
	add_hash(report, hash_of(slot_name));
}

void
ks_standby_reports_set_own(const KsStandbyReport *report)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	memcpy(&entry(0)->report, report, report_bytes(report->nkept));
	LWLockRelease(lock);
}

char *
ks_standby_reports_own_text(int walreceiver_pid)
{
	const KsStandbyReport *report = &entry(0)->report;
	StringInfoData text;

	initStringInfo(&text);
	LWLockAcquire(lock, LW_SHARED);
	if (report->sender != 0)
		appendStringInfo(&text, "%0*x%0*x", DIGITS, report->sender ^ (walreceiver_pid << 1), DIGITS,
						 report->problem);
	for (int i = 0; i < report->nkept; i++)
		appendStringInfo(&text, "%0*x", DIGITS, report->kept[i]);
	LWLockRelease(lock);
	return text.len > 0 ? text.data : NULL;
}

/* Take the next number of a report's text.  False at its end. */
static bool
take_number(const char **text, uint32 *number)
{
	char digits[DIGITS + 1];

	if (strspn(*text, "0123456789abcdef") < DIGITS)
		return false;
	strlcpy(digits, *text, sizeof(digits));
	*number = (uint32) strtoul(digits, NULL, 16);
	*text += DIGITS;
	return true;
}

/* Is it sending WAL?  If so, *applies says whether its client has told of replaying any. */
static bool
is_streaming(const Standby *standby, bool *applies)
{
	bool streams = false;

	for (int i = 0; standby->pid != 0 && i < max_wal_senders; i++)
	{
		WalSnd *walsender = &WalSndCtl->walsnds[i];

		SpinLockAcquire(&walsender->mutex);
		if (walsender->pid == standby->pid)
		{
			streams = walsender->state != WALSNDSTATE_BACKUP;
			*applies = walsender->apply != InvalidXLogRecPtr;
		}
		SpinLockRelease(&walsender->mutex);
	}
	return streams;
}

/* The entry of the stream that goes to the standby which has connected to us, or NULL. */
static Standby *
find_stream(uint32 sender)
{
	Standby *best = NULL;
	bool applies;

	for (int i = 1; i <= max_wal_senders; i++)
	{
		Standby *other = entry(i);

		if (other != mine && other->host_hash == mine->host_hash &&
			strcmp(NameStr(other->name), NameStr(mine->name)) == 0 &&
			(other->report.sender == 0 || other->report.sender == sender) &&
			is_streaming(other, &applies) &&
			(best == NULL || (best->report.sender != sender &&
							  (other->report.sender == sender || other->since > best->since))))
			best = other;
	}
	return best;
}

/* The setting's assign hook.  By now the role has been found to have REPLICATION. */
static void
take_report(const char *text, void *extra)
{
	uint32 sender;
	uint32 number;
	Standby *stream;

	if (mine == NULL || !take_number(&text, &sender) || !take_number(&text, &number))
		return;
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if ((stream = find_stream(sender)) != NULL)
	{
		stream->report.sender = sender;
		stream->report.problem = (KsStandbyProblem) number;
		stream->report.nkept = 0;
		while (take_number(&text, &number))
			add_hash(&stream->report, number);
	}
	LWLockRelease(lock);
}

XLogRecPtr
ks_standby_reports_departed_lsn(void)
{
	pg_read_barrier();
	return pg_atomic_read_u64(&header->departed_lsn);
}

/* This runs while the walsender can still be seen.  Only the walsender writes the fields read. */
static void
free_entry(int code, Datum arg)
{
	LWLockReleaseAll();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (MyWalSnd != NULL && MyWalSnd->apply != InvalidXLogRecPtr)
		pg_atomic_write_u64(&header->departed_lsn,
							Max(ks_standby_reports_departed_lsn(), MyWalSnd->sentPtr));
	memset(mine, 0, entry_bytes());
	LWLockRelease(lock);
}

static void
on_authentication(Port *port, int status)
{
	if (next_authentication_hook)
		next_authentication_hook(port, status);
	if (!am_walsender || am_db_walsender || status != STATUS_OK)
		return;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	for (int i = 1; i <= max_wal_senders && mine == NULL; i++)
	{
		if (entry(i)->pid != 0)
			continue;
		mine = entry(i);
		mine->pid = MyProcPid;
		mine->since = MyStartTimestamp;
		mine->host_hash = hash_of(port->remote_host);
		namestrcpy(&mine->name, port->application_name ? port->application_name : "");
	}
	LWLockRelease(lock);
	if (mine != NULL)
		before_shmem_exit(free_entry, (Datum) 0);
	pg_atomic_write_u32(&header->has_newcomer, 1);
}

bool
ks_standby_reports_take_newcomer(void)
{
	return pg_atomic_exchange_u32(&header->has_newcomer, 0) != 0;
}

void
ks_standby_reports_install(void)
{
	DefineCustomStringVariable(
		KS_STANDBY_REPORT_SETTING, "Carries a standby's report to its primary.", NULL,
		&report_setting, "", PGC_BACKEND,
		GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, take_report, NULL);
	next_authentication_hook = ClientAuthentication_hook;
	ClientAuthentication_hook = on_authentication;
}

static KsStandbyAnswer *
answer_of(const Standby *standby, const char *slot_name)
{
	const KsStandbyReport *report = &standby->report;
	KsStandbyAnswer *answer = palloc0(sizeof(KsStandbyAnswer));
	uint32 hash = hash_of(slot_name);

	answer->name = standby->pid != 0 ? pstrdup(NameStr(standby->name)) : NULL;
	answer->has_reported = report->sender != 0;
	answer->problem = report->problem;
	for (int i = 0; i < report->nkept; i++)
		answer->keeps_slot |= report->kept[i] == hash;
	return answer;
}

List *
ks_standby_reports_ask(const char *slot_name)
{
	bool is_standby = RecoveryInProgress();
	List *answers = NIL;

	if (standbys == NULL)
		return NIL;
	LWLockAcquire(lock, LW_SHARED);
	if (is_standby)
		answers = list_make1(answer_of(entry(0), slot_name));
	for (int i = 1; !is_standby && i <= max_wal_senders; i++)
	{
		bool applies = false;

		/* pg_receivewal and pg_basebackup apply nothing. */
		if (is_streaming(entry(i), &applies) && (applies || entry(i)->report.sender != 0))
			answers = lappend(answers, answer_of(entry(i), slot_name));
	}
	LWLockRelease(lock);
	return answers;
}
