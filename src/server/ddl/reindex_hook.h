/*
 * reindex_hook.h
 *		Stands in for an event trigger on REINDEX.
 */
#ifndef KS_DDL_REINDEX_HOOK_H
#define KS_DDL_REINDEX_HOOK_H

/* Install the utility hook.  For _PG_init(). */
extern void ks_reindex_hook_install(void);

#endif
