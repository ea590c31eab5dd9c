/*
 * succession.h
 *		Has a sink follow the names of its tables.
 *
 * A table that takes one of the names of a place takes that place; see catalog/vacancy.h.  Until
 * then, a table that was only renamed keeps it.  A name that was left out of the sink stays out.
 */
#ifndef KS_TABLES_SUCCESSION_H
#define KS_TABLES_SUCCESSION_H

#include "server/tables/table_setup.h"

/*
 * After DDL that may have given the relation its name: act on that in this sink.  Returns the OID
 * of the table that has lost its place, if any.
 */
extern Oid ks_succession_follow(const KsSinkDef *sink, Oid relid, KsRowsOrigin rows);

/* Keep the place of a table that is about to leave its sink, or has just been dropped. */
extern void ks_succession_vacate(const KsSinkDef *sink, const KsTableDef *table);

#endif
