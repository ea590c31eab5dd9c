/*
 * silent_change.h
 *		Notices DDL after which a topic no longer matches its table, and notes that for repair.
 */
#ifndef KS_DDL_SILENT_CHANGE_H
#define KS_DDL_SILENT_CHANGE_H

#include "nodes/parsenodes.h"

#include "server/catalog/definition.h"
#include "server/catalog/version_diff.h"

/*
 * At ddl_command_end, for what only the statement tells.  "targets" are the tables that it names,
 * and "affected" has their partitions and children too.
 */
extern void ks_silent_change_follow(const Node *statement, const List *targets,
									const List *affected);

/* For what a new version of this resolved table tells: "changes" is a list of KsTableChange. */
extern void ks_silent_change_follow_version(const KsTableDef *table, const List *changes);

#endif
