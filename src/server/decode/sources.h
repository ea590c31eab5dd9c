/*
 * sources.h
 *		The relation cache: which of a sink's tables a relation belongs to, and its shape.
 *
 * A process serves one sink, so there is one cache.
 */
#ifndef KS_SOURCES_H
#define KS_SOURCES_H

#include "server/decode/feed.h"
#include "server/decode/shape.h"

/*
 * Start afresh with the sink's tables as they are now, after checking that its owner may still
 * read them.  Needs a transaction and an empty batch; borrows both arguments until the next call.
 */
extern void ks_sources_load(const KsSinkDef *sink, KsFeed *feed);

/* Raise an error if the sink's owner may no longer read one of its tables. */
extern void ks_sources_check_privileges(void);

/* The table that this relation is, or is a partition of; NULL if the sink has none. */
extern const KsTableDef *ks_sources_table_of(Relation leaf);

/*
 * How to append this relation's tuples; NULL if it is not the sink's.  Valid until the next
 * call.  If a shape has changed, ships the batch first.
 */
extern KsRowLayout *ks_sources_layout_of(Relation leaf);

/* Run as the sink's owner for the rest of the transaction.  It must abort, or be restored. */
extern void ks_sources_become_owner(void);

#endif
