/*
 * standby.h
 *		The launcher's work from the start of the server until it can start workers.
 */
#ifndef KS_STANDBY_STANDBY_H
#define KS_STANDBY_STANDBY_H

/*
 * Do what is due, and return how many milliseconds to sleep.  Call this for as long as
 * ks_custody_has_inherited() is false.
 */
extern long ks_standby_tend(void);

#endif
