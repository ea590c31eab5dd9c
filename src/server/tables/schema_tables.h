/*
 * schema_tables.h
 *		Says which tables a sink that was given "schema.*" is to have.
 */
#ifndef KS_TABLES_SCHEMA_TABLES_H
#define KS_TABLES_SCHEMA_TABLES_H

#include "server/catalog/definition.h"

/*
 * Wait for transactions that are creating tables in the schema, and hold off others: they could not
 * see that a sink is taking it.
 */
extern void ks_schema_tables_lock(Oid schema);

/*
 * The OIDs of the schemas in a list of RangeVars, where one with no "relname" stands for a schema.
 * With "lock", they are locked in that way.
 */
extern List *ks_schema_tables_resolve(const List *names, bool lock);

/*
 * Could these schemas bring the relation into a sink that has "taken" already, now or once it is
 * logged and no extension's?  Not a partition that goes with its parent instead.
 */
extern bool ks_schema_tables_could_bring(Oid relid, const List *schemas, const List *taken);

/* The OIDs of the tables that these schemas bring into a sink that has "taken" already. */
extern List *ks_schema_tables_wanted(const List *schemas, const List *taken);

/*
 * Do its schemas bring the relation into this sink, which was loaded with the relation's line and
 * may be NULL?  A table that was removed from it stays out.
 */
extern bool ks_schema_tables_wants(const KsSinkDef *sink, Oid relid);

#endif
