/*
 * search.h
 *		Finds sinks by something other than their name.
 *
 * Lists are of KsSinkDef, in the order of their names, with only the tables in "relids" loaded, or
 * with none.  Nothing here checks privileges.
 */
#ifndef KS_CATALOG_SEARCH_H
#define KS_CATALOG_SEARCH_H

#include "server/catalog/definition.h"

/* Is there any sink?  Most DDL needs to ask nothing else. */
extern bool ks_search_any_sink(void);

/* Has any sink a definition of one of these tables, if only of one that has left?  Very cheap. */
extern bool ks_search_any_definition(const List *relids);

/* Every sink of this database. */
extern List *ks_search_all(void);

/* The sinks that connect through this foreign server. */
extern List *ks_search_by_server(const char *name);

/* The sinks that have any of these as a table of their own, not as a partition or child. */
extern List *ks_search_by_tables(const List *relids);

/* The sinks that have a pattern for this relation's name, and so may take it. */
extern List *ks_search_by_pattern(Oid relid, const List *relids);

/* The sinks that have a pattern for a schema of this name, which need not exist. */
extern List *ks_search_by_schema_name(const char *name, const List *relids);

/* The sinks that follow a schema which was renamed. */
extern List *ks_search_with_renamed_schemas(void);

/* The sinks that have any of these tables, or have had it and not forgotten it yet. */
extern List *ks_search_by_any_definition(const List *relids);

/* The sinks that know the relation by another name than it has, or know another by that one. */
extern List *ks_search_by_new_name(Oid relid);

/* The sink, if any, whose definition server has this name. */
extern List *ks_search_by_definition_server(const char *name);

/* At sql_drop: the sinks whose definition servers the statement itself drops, not by a cascade. */
extern List *ks_search_dropped_sinks(void);

/* The OIDs of the plain and partitioned tables in these schemas, whichever sink has them. */
extern List *ks_search_schema_tables(const List *schemas);

/*
 * The OIDs, in order, of the sink's tables that are marked as stopped, or could be stopped with no
 * commit's having judged them.  One query, so that a sink with thousands of tables is not loaded.
 */
extern List *ks_search_maybe_stopped(const KsSinkDef *sink);

/* The OIDs of all sinks' tables that were stopped when they were last judged. */
extern List *ks_search_stopped(void);

/* The OIDs of all sinks' tables that have a unique index, but no primary key. */
extern List *ks_search_keyed_by_index(void);

/* Those of these relations that are tables or materialized views, in the order of their OIDs. */
extern List *ks_search_tables_among(const List *relids);

/* The OIDs of the sink's tables whose own options or history may hide a column. */
extern List *ks_search_hiding_tables(const KsSinkDef *sink);

/* The OIDs of the other tables of its sink that have this one's topic. */
extern List *ks_search_same_topic(const KsTableDef *table);

/* The table of the sink whose place has this name; InvalidOid if none has. */
extern Oid ks_search_holder_of(const pg_uuid_t *sink_id, const char *name);

/* At sql_drop: does any sink use a server that is being dropped?  If so, names the first. */
extern bool ks_search_dropped_server(const char **server, const char **sink);

/* Does a sink other than "id" ask for this transactional id or use it? */
extern bool ks_search_transactional_id(const char *transactional_id, const pg_uuid_t *id);

/* Does any other table, of any sink in this database, have this one's topic? */
extern bool ks_search_topic_is_shared(const KsTableDef *table);

/* Has any of them sent there because emit() or a row named that topic? */
extern bool ks_search_topic_was_chosen(const KsTableDef *table);

#endif
