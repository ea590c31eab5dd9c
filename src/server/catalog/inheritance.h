/*
 * inheritance.h
 *		Decides under which of a sink's tables a relation's rows are sent.
 *
 * A relation's "line" is itself and all its ancestors, nearest first.  Its rows belong to the first
 * table in that line that the sink has and that includes it.  A table includes its partitions, and
 * unless it has "source.only", its child tables: those that inherit from it, at any depth.  A
 * "leaf" is any relation whose rows belong to a table, that table itself among them.
 *
 * Nothing here checks privileges.  What takes no lock works while decoding too.
 */
#ifndef KS_CATALOG_INHERITANCE_H
#define KS_CATALOG_INHERITANCE_H

#include "storage/lockdefs.h"

#include "server/catalog/definition.h"

/* The relation's line, as OIDs. */
extern List *ks_inheritance_line(Oid relid);

/*
 * At the end of a DDL statement: what the line was before the statement, and unless "is_readable"
 * is NULL, what ks_inheritance_is_readable() would have said.  A partition that is half detached
 * still counts here.
 */
extern List *ks_inheritance_former_line(Oid relid, bool *is_readable);

/*
 * The OIDs of the relation's partitions or child tables, one level down.  Unlike the server's
 * functions, this needs no such relation to exist, and includes a partition that is half detached.
 */
extern List *ks_inheritance_direct_children(Oid relid);

/* These relations and all in their lines, each once. */
extern List *ks_inheritance_with_ancestors(const List *relids);

/*
 * End the line at the first of these excluded tables: a table that was removed from a sink must not
 * come back as its parent's child.
 */
extern List *ks_inheritance_cut_line(List *line, const List *excluded);

/* Does the table include this relation, which has the table in its line? */
extern bool ks_inheritance_includes(const KsTableDef *table, Oid relid);

/*
 * The table that the line's first relation belongs to, in a sink that was loaded with the line;
 * NULL if there is none.  It may be one that this transaction has dropped.
 */
extern const KsTableDef *ks_inheritance_table(const KsSinkDef *sink, const List *line);

/* Is it a child of any table, as opposed to a partition or a table by itself? */
extern bool ks_inheritance_is_child(Oid relid);

/* Is it a logged heap?  Any other child table has no changes in the WAL, and is left out. */
extern bool ks_inheritance_is_readable(Oid relid);

/* The OIDs of the child tables that belong to the table, readable or not, locked in this mode. */
extern List *ks_inheritance_children(const KsTableDef *table, LOCKMODE mode);

/* The OIDs of a table and its readable leaves.  NIL if it is gone.  Takes no lock. */
extern List *ks_inheritance_leaves(const KsTableDef *table);

/* The same, locked for reading. */
extern List *ks_inheritance_lock_leaves(const KsTableDef *table);

/*
 * For DDL that gives this table a child.  Until the commit, it keeps out any change of a sink that
 * has the table or an ancestor, so that one of the two sees the other.  A lock on the table itself
 * that did so would also have to wait for vacuum.
 */
extern void ks_inheritance_lock_for_child(Oid parent);

/* The other side of that, for one who puts this table in a sink or changes its options. */
extern void ks_inheritance_lock_for_sink(Oid relid);

#endif
