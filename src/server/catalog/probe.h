/*
 * probe.h
 *		Looks into the storage without a query, to learn whether a query could find anything.
 *
 * Every DDL statement raises several questions, and for most tables all the answers are "none".  A
 * probe gives that answer in a few microseconds.  It sees what ks_catalog_run() would see at that
 * moment, and takes the same lock on the relation.  Nothing is cached, so nothing can be stale.
 */
#ifndef KS_CATALOG_PROBE_H
#define KS_CATALOG_PROBE_H

#include "executor/tuptable.h"

#include "server/catalog/access.h"

typedef bool (*KsRowTest)(TupleTableSlot *row, void *context);

/* Does any row of a small stored relation pass the test?  All pass one that is NULL. */
extern bool ks_probe_rows(const char *relation, KsRowTest test, void *context);

/* Has any row one of these OIDs in this column, with which a B-tree index should begin? */
extern bool ks_probe_oids(const char *relation, const char *column, const List *oids);

/*
 * May any row have this name, in UTF-8, in this array of text, which should have a GIN index?  A
 * row that is not yet committed, or dead and not yet vacuumed, counts too.
 */
extern bool ks_probe_name(const char *relation, const char *column, const char *name);

/* A field of a row, which is not copied and may be toasted.  A null gives zero. */
extern Datum ks_probe_field(TupleTableSlot *row, const char *column);

#endif
