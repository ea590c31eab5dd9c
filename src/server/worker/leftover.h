/*
 * leftover.h
 *		The generated progress topic of a sink that was dropped or resynchronized.
 */
#ifndef KS_LEFTOVER_H
#define KS_LEFTOVER_H

#include "server/catalog/definition.h"
#include "server/catalog/state.h"

typedef struct KsLeftover KsLeftover;

/* Note what it takes to delete the topic when this transaction ends.  NULL if it is not ours. */
extern KsLeftover *ks_leftover_plan(const KsSinkDef *sink, const KsState *state);

/* Call once the worker has gone, and before the slot does.  Reads no catalog. */
extern void ks_leftover_delete(const KsLeftover *leftover);

#endif
