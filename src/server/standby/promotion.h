/*
 * promotion.h
 *		Gives a promoted standby the sinks' slots.
 */
#ifndef KS_STANDBY_PROMOTION_H
#define KS_STANDBY_PROMOTION_H

#include "server/slot/slot_info.h"
#include "server/standby/follower.h"

/*
 * Make the slots of the follower's record.  It has read the WAL to the end of recovery, and "held"
 * has the xmins that were in force by then.  After an error or a crash it can be done again.
 */
extern void ks_promotion_make_slots(KsFollower *follower, const KsSlotInfo *held);

#endif
