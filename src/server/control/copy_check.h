/*
 * copy_check.h
 *		Keeps a copy of a sink from starting afresh where the original writes.
 *
 * Nothing here checks privileges, or needs the sink to have been loaded with its tables.
 */
#ifndef KS_CONTROL_COPY_CHECK_H
#define KS_CONTROL_COPY_CHECK_H

#include "server/catalog/definition.h"
#include "server/catalog/state.h"

/* Is the sink with this state, which may be NULL, known to be a copy, without asking Kafka? */
extern bool ks_copy_check_is_copy(const KsState *state);

/* Call before anything that may change where the sink writes. */
extern void ks_copy_check_before_change(const KsSinkDef *sink);

/*
 * For resync(): why the sink is a copy, or may be one, as a sentence.  NULL if it is the original,
 * or shares nothing with that.  May ask Kafka, and wait a few seconds for the answer.
 */
extern const char *ks_copy_check_examine(const KsSinkDef *sink);

/* What a copy shares with its original, in words; NULL if nothing. */
extern char *ks_copy_check_shared(const KsSinkDef *sink);

/* Raise resync()'s error for a sink that is a copy for this reason, if it shares anything. */
extern void ks_copy_check_refuse(const KsSinkDef *sink, const char *reason);

/* The hint for a sink that has failed: "usual", unless resync() may refuse it as a copy. */
extern const char *ks_copy_check_hint(const KsSinkDef *sink, const KsState *state,
									  const char *usual);

#endif
