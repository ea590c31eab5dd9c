/*
 * standby_slot.h
 *		The one slot with which a standby keeps what all the sinks' slots will need.
 */
#ifndef KS_STANDBY_STANDBY_SLOT_H
#define KS_STANDBY_STANDBY_SLOT_H

#include "server/shmem/standbys.h"
#include "server/slot/slot_info.h"
#include "server/slot/slot_record.h"

/* Describe it.  False if there is none that keeps anything. */
extern bool ks_standby_slot_inspect(KsSlotInfo *slot);

/*
 * Make it keep what the record's slots need, as far as this server can, and say how far that is.
 * It keeps the record too.  A NULL record has no slots, and then the slot is dropped.
 */
extern void ks_standby_slot_follow(const KsSlotRecord *record, KsStandbyReport *report);

/* Do this standby's settings let it hold back vacuum of all the primary's tables? */
extern bool ks_standby_slot_holds_back_primary(void);

/* Drop it, if there is one. */
extern void ks_standby_slot_drop(void);

#endif
