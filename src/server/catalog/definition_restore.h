/*
 * definition_restore.h
 *		Takes a definition back from a dump.
 */
#ifndef KS_CATALOG_DEFINITION_RESTORE_H
#define KS_CATALOG_DEFINITION_RESTORE_H

#include "foreign/foreign.h"

#include "server/catalog/definition.h"

/*
 * A superuser has just created this definition server.  Store the sink or the table that it
 * describes, with no state, so that it sends nothing until resync().
 */
extern void ks_definition_restore(const ForeignServer *server);

/*
 * A dump can leave out a table or create it late, and still has its server.  That then waits for
 * the table.  After DDL on these relations, restore those that a server waits for.
 */
extern void ks_definition_restore_late_tables(const List *relids);

/* For resync(): make vacancies of the tables that the sink is still waiting for, and warn. */
extern void ks_definition_restore_finish(const KsSinkDef *sink);

#endif
