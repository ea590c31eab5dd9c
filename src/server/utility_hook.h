/*
 * utility_hook.h
 *		The extension's one hook on utility commands.
 */
#ifndef KS_UTILITY_HOOK_H
#define KS_UTILITY_HOOK_H

/* Call once. */
extern void ks_utility_hook_install(void);

#endif
