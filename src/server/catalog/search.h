/*
 * search.h
 *		Finds sinks by something other than their name.  Nothing here checks privileges.
 */
#ifndef KS_SEARCH_H
#define KS_SEARCH_H

#include "server/catalog/definition.h"

/* Has any sink a table?  Most DDL needs to ask nothing else. */
extern bool ks_search_any_table(void);

/* These return lists of KsSinkDef, in the order of their names. */
extern List *ks_search_all(void);
extern List *ks_search_by_tables(const List *relids);

/* Does a sink other than "id", which may be NULL, ask for this transactional id or use it? */
extern bool ks_search_transactional_id(const char *transactional_id, const pg_uuid_t *id);

#endif
