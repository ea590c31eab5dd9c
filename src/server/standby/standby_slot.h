/*
 * standby_slot.h
 *		The one slot with which a standby keeps what all the sinks' slots will need.
 */
#ifndef KS_STANDBY_STANDBY_SLOT_H
#define KS_STANDBY_STANDBY_SLOT_H

#include "datatype/timestamp.h"

#include "server/shmem/standby_reports.h"
#include "server/slot/slot_info.h"
#include "server/slot/slot_record.h"

/* Describe it, with the xmins that are in force.  False if there is none that keeps anything. */
extern bool ks_standby_slot_inspect(KsSlotInfo *slot);

/*
 * Make it keep what the record's slots need, as far as this server can, and say how far that is.
 * It keeps the record too.  A NULL record has no slots, and then the slot is dropped.
 */
extern void ks_standby_slot_follow(const KsSlotRecord *record, KsStandbyReport *report);

/*
 * With hot_standby_feedback but no slot, the primary applies our catalog_xmin to all its tables. So
 * one that has stalled is out of force while "is_streaming", and true is returned.  The caller has
 * to call again, without that, before a promotion is complete.
 */
extern bool ks_standby_slot_spare_primary(bool is_streaming, TimestampTz now);

/* Drop it, if there is one. */
extern void ks_standby_slot_drop(void);

#endif
