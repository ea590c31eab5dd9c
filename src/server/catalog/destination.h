/*
 * destination.h
 *		Says where a sink writes, and remembers where it wrote before it was changed.
 *
 * A destination is the sink's brokers, its topics, and the transactional id that the user has set.
 * Each one that is remembered has the name of the "occasion" on which it was, which the caller
 * chooses.  The sink need not have been loaded with its tables.  The storage of version 0.1.0
 * remembers nothing.
 */
#ifndef KS_CATALOG_DESTINATION_H
#define KS_CATALOG_DESTINATION_H

#include "server/catalog/definition.h"

/* Is one remembered from any of these occasions? */
extern bool ks_destination_is_remembered(const pg_uuid_t *sink_id, const KsNameList *occasions);

/* Remember the one that the sink has now. */
extern void ks_destination_remember(const KsSinkDef *sink, const char *occasion);

/* Add a topic to those that are remembered, for a table that a dump restores after a change. */
extern void ks_destination_remember_topic(const pg_uuid_t *sink_id, const char *topic);

/* Forget them all.  Never waits for another transaction. */
extern void ks_destination_forget(const pg_uuid_t *sink_id);

/*
 * What the sink's destination shares with one that is remembered, or with "counts_itself" also with
 * itself.  In words, such as: topic "a" on broker b:9092.  NULL if it shares nothing.
 */
extern char *ks_destination_shared(const KsSinkDef *sink, bool counts_itself);

#endif
