/*
 * ddl_reach.h
 *		Finds the tables whose description DDL may have changed.
 *
 * The lists of objects are those of ddl_objects.h.
 */
#ifndef KS_CATALOG_DDL_REACH_H
#define KS_CATALOG_DDL_REACH_H

#include "nodes/pg_list.h"

/* For ddl_command_end: a list of relations' OIDs, which need not be any sink's. */
extern List *ks_ddl_reach_of_command(const List *objects);

/*
 * Are all those relations temporary, and all that they inherit from?  Then the statement concerns
 * no sink, not even one that is being created.  True if there are none, but false if any of the
 * objects is a schema.
 */
extern bool ks_ddl_reach_is_temporary(const List *objects);

/* For sql_drop: the relations that are reached, with those that were dropped. */
extern List *ks_ddl_reach_of_drop(const List *dropped, const List *indexed_tables);

#endif
