/*
 * identity.h
 *		Makes a sink's identity, and checks that its state and slot really are its own.
 */
#ifndef KS_SLOT_IDENTITY_H
#define KS_SLOT_IDENTITY_H

#include "server/catalog/definition.h"
#include "server/catalog/state.h"
#include "server/slot/slot.h"

/* A name that no slot has had.  The default transactional id and progress topic derive from it. */
extern char *ks_identity_new_slot_name(void);

/* The state of a sink that starts anew with this slot. */
extern KsState *ks_identity_make(const KsSinkDef *sink, const char *slot_name);

/* Is the transactional id one that we made up, and not the user's? */
extern bool ks_identity_has_generated_id(const KsState *state);

/*
 * Was the state, which may be NULL, made in this database, and is its slot here?  If so, fills in
 * *slot.
 */
extern bool ks_identity_is_original(const KsState *state, KsSlotInfo *slot);

/*
 * Why the sink cannot go on from this state, which may be NULL, and its slot.  If it can, returns
 * NULL and fills in *slot.  Not on a standby.
 */
extern const char *ks_identity_problem(const KsState *state, KsSlotInfo *slot);

/*
 * Has a worker found that another copy of the database, or another sink, has gone on in this one's
 * place?  That holds until resync().  The state may be NULL.
 */
extern bool ks_identity_is_superseded(const KsState *state);

/* The hint for a sink that has lost changes: the two ways to call resync(). */
extern char *ks_identity_resync_hint(const KsSinkDef *sink);

/*
 * The sink's options as a writer needs them under this guarantee.  They include the ids from the
 * state, or made-up ones if that is NULL.
 */
extern KsOptionList ks_identity_writer_options(const KsSinkDef *sink, const KsState *state,
											   KsGuarantee guarantee);

/*
 * The sink's transaction.timeout.ms.  Where only checkpoints end epochs, its default is twice
 * checkpoint_timeout.
 */
extern int ks_identity_transaction_timeout_ms(const KsSinkDef *sink);

#endif
