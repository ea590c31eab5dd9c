/*
 * topic_changes.h
 *		Stores the writer's records of topics, and acts on what has happened to a topic.
 */
#ifndef KS_WORKER_TOPIC_CHANGES_H
#define KS_WORKER_TOPIC_CHANGES_H

#include "common/base/buffer.h"
#include "server/catalog/definition.h"
#include "server/catalog/state.h"
#include "server/decode/feed.h"

/* In a transaction: load the stored records.  Borrows the state and the feed for good. */
extern void ks_topic_changes_start(const KsSinkDef *sink, const KsState *state, const KsFeed *feed);

/*
 * In a transaction: append to the payload of a TOPIC_RECORDS what has the writer watch the topics
 * of these KsTableDefs.  The first call also appends the other stored records.
 */
extern void ks_topic_changes_watch(const List *tables, KsBuffer *payload);

/* Hold the writer's TOPIC_RECORDS until they can be stored.  False if the payload is malformed. */
extern bool ks_topic_changes_take(KsBytes payload);

/* Make all that is held urgent, even mere offsets. */
extern void ks_topic_changes_hasten_all(void);

/* Did the last write find the storage of version 0.1.0, so that its records are still held? */
extern bool ks_topic_changes_lack_storage(void);

/* Is anything held that must be stored before a flush is answered? */
extern bool ks_topic_changes_are_urgent(void);

/*
 * Store that, in a transaction that holds the sink's state, together with what follows from it:
 * causes for repair, history, or the sink's failure.
 */
extern void ks_topic_changes_write(void);

/* Call this once that transaction has committed. */
extern void ks_topic_changes_forget(void);

#endif
