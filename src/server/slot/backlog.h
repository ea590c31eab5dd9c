/*
 * backlog.h
 *		Says whether the slot of a sink that is not running holds anything for it.
 */
#ifndef KS_SLOT_BACKLOG_H
#define KS_SLOT_BACKLOG_H

#include "server/catalog/definition.h"
#include "server/catalog/state.h"
#include "server/slot/slot.h"

/*
 * May a transaction that has committed beyond the sink's position have something to send?  When in
 * doubt, it has.  The sink was loaded with all its tables, and its slot is sound.  May read all the
 * WAL that the slot holds.
 */
extern bool ks_backlog_exists(const KsSinkDef *sink, const KsState *state, const KsSlotInfo *slot);

#endif
