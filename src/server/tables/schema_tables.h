/*
 * schema_tables.h
 *		Says which tables the patterns of a sink's source, such as "schema.*", bring into it.
 *
 * Of a sink, these read only its "schemas", its owner and its options, except where they say so.
 */
#ifndef KS_TABLES_SCHEMA_TABLES_H
#define KS_TABLES_SCHEMA_TABLES_H

#include "nodes/primnodes.h"

#include "server/catalog/definition.h"

/* A copy of the sink that has these KsSourcePatterns. */
extern KsSinkDef *ks_schema_tables_suppose(const KsSinkDef *sink, List *patterns);

/*
 * Raise an error if one of these KsSourcePatterns names a schema that does not exist, that no sink
 * can read, or that the current user may not use.
 */
extern void ks_schema_tables_require_usable(const List *patterns);

/*
 * Wait for transactions that are creating tables which these KsSourcePatterns may match for the
 * sink, or schemas for such tables, and hold off others: they could not see that it is taking them.
 */
extern void ks_schema_tables_lock(const KsSinkDef *sink, const List *patterns);

/* The other side of that, for a statement that has given a schema a name. */
extern void ks_schema_tables_await_sinks(void);

/* May the sink's owner look into the schema?  If not, it takes only its own tables from there. */
extern bool ks_schema_tables_can_use(const KsSinkDef *sink, Oid schema);

/* The OIDs of all tables in the schemas that these KsSourcePatterns match. */
extern List *ks_schema_tables_list(const List *patterns);

/* Does a pattern match the relation's name, and "tables.exclude" not? */
extern bool ks_schema_tables_covers(const KsSinkDef *sink, Oid relid);

/*
 * Could its patterns bring the relation into a sink that has "taken" already, now or once it is
 * logged, no extension's and not in "tables.exclude"?  Not a partition that goes with its parent.
 */
extern bool ks_schema_tables_could_bring(const KsSinkDef *sink, Oid relid, const List *taken);

/* The OIDs of the tables that its patterns bring into a sink that has "taken" already. */
extern List *ks_schema_tables_wanted(const KsSinkDef *sink, const List *taken);

/*
 * Do its patterns bring the relation into this sink, which was loaded with the relation's line and
 * may be NULL?  A table that was removed from it stays out.
 */
extern bool ks_schema_tables_wants(const KsSinkDef *sink, Oid relid);

/* Would they if the sink had no tables, and had removed none? */
extern bool ks_schema_tables_would_bring(const KsSinkDef *sink, Oid relid);

/* Does a pattern match this qualified name, which no relation needs to have? */
extern bool ks_schema_tables_match_name(const KsSinkDef *sink, const RangeVar *name);

#endif
