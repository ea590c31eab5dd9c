/*
 * crash_marker.h
 *		Notices a background worker that keeps crashing the server at the same place.
 */
#ifndef KS_SLOT_CRASH_MARKER_H
#define KS_SLOT_CRASH_MARKER_H

#include "common/batch/position.h"

/* Which of a sink's background workers a marker is for. */
typedef enum KsCrashSuspect
{
	KS_SUSPECT_WORKER,
	KS_SUSPECT_REPAIR,
} KsCrashSuspect;

/*
 * Note that this process runs, and take over SIGQUIT.  False if two of its kind have crashed in a
 * row without getting further.
 */
extern bool ks_crash_marker_set(const char *slot_name, KsCrashSuspect suspect);

/* Note how far it has shipped, so that a crash further on starts the count again. */
extern void ks_crash_marker_advance(const KsPosition *position);

/* The worker has proved healthy or the sink is parked, so earlier crashes no longer count. */
extern void ks_crash_marker_forgive(void);

/* This process is exiting without a crash. */
extern void ks_crash_marker_clear(void);

/* From any process: give a slot that has become this server's own an empty marker for its worker.
 */
extern void ks_crash_marker_create(const char *slot_name);

/* Has it one?  A copy of the slot's state, or one that the server has synchronized, has not. */
extern bool ks_crash_marker_exists(const char *slot_name);

/* From any process: earlier crashes no longer count. */
extern void ks_crash_marker_remove(const char *slot_name, KsCrashSuspect suspect);

#endif
