/*
 * activity.h
 *		Finds the transaction that a new slot is waiting for.
 */
#ifndef KS_ACTIVITY_H
#define KS_ACTIVITY_H

/*
 * If a transaction that has written has been open for a few seconds, describe the oldest one,
 * and the command that would end it.
 */
extern bool ks_find_long_transaction(const char **description, const char **command);

#endif
