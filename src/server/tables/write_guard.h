/*
 * write_guard.h
 *		Refuses changes to the tables of suspended sinks, which have no slot to keep them.
 *
 * Nothing here checks privileges.
 */
#ifndef KS_TABLES_WRITE_GUARD_H
#define KS_TABLES_WRITE_GUARD_H

#include "commands/trigger.h"

#include "server/catalog/definition.h"

/* Guard all the leaves of a table, whose writers the caller has locked out. */
extern void ks_write_guard_add(const KsTableDef *table);

/* Are they all still guarded? */
extern bool ks_write_guard_is_intact(const KsTableDef *table);

/* Remove every guard in this database, unless a sink is still suspended. */
extern void ks_write_guard_lift(void);

/* A guard's trigger.  Raises the error, or returns the row if no sink is suspended. */
extern HeapTuple ks_write_guard_fire(const TriggerData *trigger);

/* After a statement has altered these relations: refuse that if they belong to a suspended sink. */
extern void ks_write_guard_refuse_ddl(const List *relids);

#endif
