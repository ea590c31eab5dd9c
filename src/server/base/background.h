/*
 * background.h
 *		What our background workers that connect to a database have in common.
 */
#ifndef KS_BASE_BACKGROUND_H
#define KS_BASE_BACKGROUND_H

#include "postmaster/bgworker.h"

/* Undo what the server, the database or a role has set for ordinary sessions. */
extern void ks_background_fix_settings(void);

/*
 * In PG_CATCH: get back to a clean state, as the server's main loop does after an error.  Switches
 * to TopMemoryContext, and returns the error there.
 */
extern ErrorData *ks_background_recover(void);

/* A process that runs this function of ours once, with no database, on a standby too. */
extern BackgroundWorker ks_background_describe(const char *function, const char *type);

/* Ask the postmaster for a process that serves a slot's sink.  False if none is free. */
extern bool ks_background_start(const char *function, const char *type, const char *slot_name);

#endif
