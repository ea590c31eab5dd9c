/*
 * hooks.h
 *		What every backend does for the sinks.
 */
#ifndef KS_HOOKS_H
#define KS_HOOKS_H

extern void ks_hooks_install(void);

#endif
