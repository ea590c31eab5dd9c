/*
 * storage_guard.h
 *		Keeps ordinary statements away from the extension's materialized views.
 */
#ifndef KS_DDL_STORAGE_GUARD_H
#define KS_DDL_STORAGE_GUARD_H

#include "nodes/nodes.h"

/* Check who reads them. */
extern void ks_storage_guard_install(void);

/*
 * Before a utility command: true, with a notice, if it is a REFRESH of one, and so must not run.
 * Raises an error that explains a COPY from a dump of version 0.1.0.
 */
extern bool ks_storage_guard_skips(const Node *command);

/*
 * At ddl_command_end: raise an error if the statement has refreshed one all the same, as it can
 * where the library was not loaded when it began.
 */
extern void ks_storage_guard_after_alter(const Node *statement);

#endif
