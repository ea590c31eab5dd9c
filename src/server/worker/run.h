/*
 * run.h
 *		A worker's main loop.
 */
#ifndef KS_RUN_H
#define KS_RUN_H

/* Recover, then scan and stream until an error ends the attempt. */
extern void ks_run(void) __attribute__((noreturn));

#endif
