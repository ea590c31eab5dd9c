/*
 * registered.h
 *		Keeps what the writer says of registered schemas until it can be stored.
 */
#ifndef KS_REGISTERED_H
#define KS_REGISTERED_H

#include "common/buffer.h"

/* Take in a REGISTERED.  False if it is malformed. */
extern bool ks_registered_take(KsBytes payload);
extern bool ks_registered_are_pending(void);

/* Write them in the caller's transaction, and forget them after its commit. */
extern void ks_registered_write(void);
extern void ks_registered_forget(void);

#endif
