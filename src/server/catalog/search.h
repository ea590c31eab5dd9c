/*
 * search.h
 *		Finds sinks by something other than their name.  Nothing here checks privileges.
 */
#ifndef KS_SEARCH_H
#define KS_SEARCH_H

#include "server/catalog/definition.h"

/* Is there any sink?  Most DDL needs to ask nothing else. */
extern bool ks_search_any_sink(void);

/* These return lists of KsSinkDef, in the order of their names, with only the tables asked for. */
extern List *ks_search_all(void);
extern List *ks_search_by_server(const char *name);
extern List *ks_search_by_tables(const List *relids);
extern List *ks_search_by_schema(Oid schema, const List *relids);

/* The OIDs of the plain and partitioned tables in these schemas, whichever sink has them. */
extern List *ks_search_schema_tables(const List *schemas);

/* Does a sink other than "id" ask for this transactional id or use it? */
extern bool ks_search_transactional_id(const char *transactional_id, const pg_uuid_t *id);

/* Does any other table, of any sink in this database, have a topic of this name? */
extern bool ks_search_topic_is_shared(const KsTableDef *table);

#endif
