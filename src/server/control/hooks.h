/*
 * hooks.h
 *		What every backend does for the sinks.
 */
#ifndef KS_CONTROL_HOOKS_H
#define KS_CONTROL_HOOKS_H

#include "nodes/nodes.h"

/* Hook into transactions and the creation of objects.  Call once. */
extern void ks_hooks_install(void);

/* Stop the workers that are in this command's way. */
extern void ks_hooks_before_utility(Node *command);

#endif
