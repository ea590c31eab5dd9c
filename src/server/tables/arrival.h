/*
 * arrival.h
 *		Adds the tables that come to a sink by themselves: by a pattern, or by taking a name.
 */
#ifndef KS_TABLES_ARRIVAL_H
#define KS_TABLES_ARRIVAL_H

#include "server/tables/table_setup.h"

/*
 * After DDL on these relations: where a table has become a partition of another table of its sink,
 * remove it, since that table sends its rows.
 */
extern void ks_arrival_release(const List *relids);

/*
 * After DDL: have every sink follow the names of these relations, and add those that it now wants.
 */
extern void ks_arrival_follow(const List *relids, KsRowsOrigin rows);

/* For resync() and set_owner(): the same for all that DDL could not do for this sink. */
extern void ks_arrival_catch_up(const pg_uuid_t *sink_id);

/* Warnings of the tables that its patterns match, and that a sink that was loaded whole lacks. */
extern List *ks_arrival_left_out(const KsSinkDef *sink);

#endif
