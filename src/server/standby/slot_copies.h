/*
 * slot_copies.h
 *		Sees to the sinks' own slots where a standby has some.
 */
#ifndef KS_STANDBY_SLOT_COPIES_H
#define KS_STANDBY_SLOT_COPIES_H

#include "nodes/pg_list.h"

#include "server/slot/slot_record.h"

/* The slots that this server had as a primary: a list of KsSlotInfo. */
extern List *ks_slot_copies_own(void);

/* Drop those, but for any that "spared" names.  It may be NULL. */
extern void ks_slot_copies_drop_own(const KsSlotRecord *spared);

/* Have the copies that others made keep no more than the record says. */
extern void ks_slot_copies_follow(const KsSlotRecord *record);

#endif
