/*
 * launcher.h
 *		The process that starts a worker for each sink.
 */
#ifndef KS_LAUNCHER_H
#define KS_LAUNCHER_H

extern void ks_launcher_register(void);

#endif
