/*
 * recovery.h
 *		Finds out where the sink really is, before it sends anything.
 */
#ifndef KS_RECOVERY_H
#define KS_RECOVERY_H

/*
 * Start the writer, and leave in the state and the feed the position to resume from.  The worker
 * has acquired and checked its slot.
 */
extern void ks_recover(void);

#endif
