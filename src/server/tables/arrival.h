/*
 * arrival.h
 *		Adds the tables that come to a sink by themselves.
 */
#ifndef KS_TABLES_ARRIVAL_H
#define KS_TABLES_ARRIVAL_H

#include "server/catalog/definition.h"

/*
 * After DDL on these relations: where a table has become a partition of another table of its sink,
 * remove it, since that table sends its rows.
 */
extern void ks_arrival_release(const List *relids);

/*
 * After DDL: add those of these tables that sinks now want.  If they "are_new" to their schemas,
 * warn of any that a sink cannot send.  If they "have_new_rows", those are sent whatever option
 * "snapshot" says, which is only about the rows that were there when a sink started.
 */
extern void ks_arrival_follow(const List *relids, bool are_new, bool have_new_rows);

/* For resync() and set_owner(): add all the tables that the sink wants and lacks. */
extern void ks_arrival_catch_up(const pg_uuid_t *sink_id);

/* Why tables of its schemas are not in a sink that was loaded whole: a list of KsError. */
extern List *ks_arrival_left_out(const KsSinkDef *sink);

#endif
