/*
 * give_up.h
 *		Says whether a sink must do without what its slot holds, and whether it may.
 *
 * It may if a repair makes up for all of it.  worker/slot_review.h carries that out.
 */
#ifndef KS_SLOT_GIVE_UP_H
#define KS_SLOT_GIVE_UP_H

#include "server/catalog/state.h"
#include "server/slot/slot.h"

/* Every cause for repair that comes of it begins with these words. */
#define KS_GIVE_UP_CAUSE "the sink gave up its replication slot"

/*
 * From where on the slot is to blame for the WAL that is kept.  Needs no database.  Invalid if it
 * keeps none.
 */
extern XLogRecPtr ks_give_up_blamed_lsn(const KsSlotInfo *slot);

/* Has the server taken the WAL of the sink's own slot: was it invalidated, or lost its place? */
extern bool ks_give_up_is_slot_lost(const KsState *state, const KsSlotInfo *slot);

/*
 * What keeps a sink from giving up its slot, judging by all that has committed.  Completes the word
 * "because".  NULL if nothing does.  Needs a transaction, and loads all the sink's tables.
 */
extern const char *ks_give_up_obstacle(const KsState *state, const KsSlotInfo *slot);

/* Keep a table or a message from coming until the transaction ends.  False if one is on its way. */
extern bool ks_give_up_try_lock(const pg_uuid_t *sink_id);

#endif
