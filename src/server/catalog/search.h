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

/* Every sink of this database. */
extern List *ks_search_all(void);

/* The sinks that connect through this foreign server. */
extern List *ks_search_by_server(const char *name);

/* The sinks that have any of these as a table of their own, not as a partition or child. */
extern List *ks_search_by_tables(const List *relids);

/* The sinks that have a pattern for this schema, and so may take tables of it. */
extern List *ks_search_by_schema(Oid schema, const List *relids);

/* The same by a name, which no schema needs to have. */
extern List *ks_search_by_schema_name(const char *name, const List *relids);

/* The sinks that follow a schema which was renamed. */
extern List *ks_search_with_renamed_schemas(void);

/* The sink, if any, whose definition server has this name. */
extern List *ks_search_by_definition_server(const char *name);

/* At sql_drop: the sinks whose definition servers the statement itself drops, not by a cascade. */
extern List *ks_search_dropped_sinks(void);

/* The OIDs of the plain and partitioned tables in these schemas, whichever sink has them. */
extern List *ks_search_schema_tables(const List *schemas);

/*
 * The OIDs, in order, of the sink's tables that the role does not own, or that force row-level
 * security on it.  One query, so that a sink with thousands of tables need not be loaded.
 */
extern List *ks_search_unreadable_tables(const pg_uuid_t *id, Oid role, bool bypasses_rls);

/* At sql_drop: does any sink use a server that is being dropped?  If so, names the first. */
extern bool ks_search_dropped_server(const char **server, const char **sink);

/* Does a sink other than "id" ask for this transactional id or use it? */
extern bool ks_search_transactional_id(const char *transactional_id, const pg_uuid_t *id);

/* Does any other table, of any sink in this database, have a topic of this name? */
extern bool ks_search_topic_is_shared(const KsTableDef *table);

#endif
