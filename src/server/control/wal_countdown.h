/*
 * wal_countdown.h
 *		Estimates how long a sink's slot can go on keeping WAL, and warns when that is not long.
 */
#ifndef KS_CONTROL_WAL_COUNTDOWN_H
#define KS_CONTROL_WAL_COUNTDOWN_H

#include "server/catalog/state.h"
#include "server/slot/slot.h"

typedef struct KsWalCountdown
{
	int64 left_us;		 /* until the slot is lost or the disk is full; -1 if neither is in sight */
	const char *problem; /* NULL unless a person should act */
	const char *hint;
} KsWalCountdown;

/* For a sink's own slot, which is not invalidated and retains this much.  Not on a standby. */
extern KsWalCountdown ks_wal_countdown(const KsState *state, const KsSlotInfo *slot,
									   int64 retained_bytes, bool is_streaming);

#endif
