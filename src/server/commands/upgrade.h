/*
 * upgrade.h
 *		Carries all the sinks of a database across pg_upgrade.
 *
 * Both calls are for superusers, and take effect when the transaction commits.
 */
#ifndef KS_COMMANDS_UPGRADE_H
#define KS_COMMANDS_UPGRADE_H

/* Deliver everything within this time, suspend the sinks, and drop their slots. */
extern void ks_upgrade_prepare(int64 timeout_ms);

/* Give the suspended sinks slots again, in the new cluster or in the old one. */
extern void ks_upgrade_finish(void);

#endif
