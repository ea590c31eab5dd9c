/*
 * crash_marker.c
 *		A file that says whether a worker is running, and how the last ones ended.
 *
 * A worker clears the flag at any exit, and when the postmaster ends it with SIGQUIT for another
 * process's crash or an immediate shutdown.  So a flag that is found at the start was left by a
 * worker that died by itself.  The count of crashes outlasts such exits.  Otherwise two sinks that
 * take turns to crash on one row would keep erasing each other's.
 *
 * The file lives in the slot's directory, which goes with the slot and is in no base backup.  It
 * is advice, not data: it is never synced, and a failure to write it is ignored.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "postmaster/interrupt.h"
#include "storage/fd.h"

#include "server/slot/crash_marker.h"

#define CRASHES_TO_GIVE_UP 2

typedef struct Marker
{
	KsPosition reached;	   /* what was last shipped */
	KsPosition last_crash; /* "reached" as the last crash left it */
	int crashes;		   /* in a row, with no progress between them */
	bool running;
} Marker;

static char path[MAXPGPATH];
static int file = -1;
static Marker marker;

static void
write_marker(void)
{
	if (file >= 0 && pwrite(file, &marker, sizeof(marker), 0) != sizeof(marker))
		unlink(path);
}

static char *
path_of(const char *slot_name, KsCrashSuspect suspect)
{
	return psprintf("pg_replslot/%s/kafka_sink.%s", slot_name,
					suspect == KS_SUSPECT_REPAIR ? "repairing" : "running");
}

/* SIGQUIT: another process has crashed, or the server is being stopped at once.  It was not us. */
static void
on_quit_signal(SIGNAL_ARGS)
{
	ks_crash_marker_clear();
	SignalHandlerForCrashExit(postgres_signal_arg);
}

bool
ks_crash_marker_set(const char *slot_name, KsCrashSuspect suspect)
{
	strlcpy(path, path_of(slot_name, suspect), sizeof(path));
	pqsignal(SIGQUIT, on_quit_signal);
	ReserveExternalFD();
	file = BasicOpenFile(path, O_RDWR | O_CREAT | O_CLOEXEC | PG_BINARY);
	if (file < 0 || pread(file, &marker, sizeof(marker), 0) != sizeof(marker))
		marker = (Marker){0};
	if (marker.running)
	{
		marker.crashes =
			ks_position_precedes(&marker.last_crash, &marker.reached) ? 1 : marker.crashes + 1;
		marker.last_crash = marker.reached;
	}
	marker.running = true;
	write_marker();
	return marker.crashes < CRASHES_TO_GIVE_UP;
}

void
ks_crash_marker_advance(const KsPosition *position)
{
	marker.reached = *position;
	write_marker();
}

void
ks_crash_marker_forgive(void)
{
	if (marker.crashes > 0)
	{
		marker.crashes = 0;
		write_marker();
	}
}

void
ks_crash_marker_clear(void)
{
	marker.running = false;
	write_marker();
}

void
ks_crash_marker_create(const char *slot_name)
{
	int created =
		BasicOpenFile(path_of(slot_name, KS_SUSPECT_WORKER), O_RDWR | O_CREAT | PG_BINARY);

	if (created >= 0)
		close(created);
}

bool
ks_crash_marker_exists(const char *slot_name)
{
	return access(path_of(slot_name, KS_SUSPECT_WORKER), F_OK) == 0;
}

void
ks_crash_marker_remove(const char *slot_name, KsCrashSuspect suspect)
{
	unlink(path_of(slot_name, suspect));
}
