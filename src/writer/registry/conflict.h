/*
 * conflict.h
 *		Finds out why a registry will not take a schema.
 */
#ifndef KS_REGISTRY_CONFLICT_H
#define KS_REGISTRY_CONFLICT_H

#include "writer/registry/registry.h"
#include "writer/registry/reply.h"

/* The registry has refused the schema as incompatible.  The error is TRANSIENT if it then left. */
extern void ks_conflict_explain(const KsSubject *subject, KsRegistryReply *refusal, KsError *err);

/* Would the subject take the schema as a new version? */
extern bool ks_conflict_check(const KsSubject *subject, KsError *err);

#endif
