/*
 * known_topic.h
 *		Reads and writes what a sink has seen of its topics.
 *
 * Whoever writes must hold the row of the sink's state.  The storage of version
 * 0.1.0 has no place for this, so with that nothing is found and nothing is stored.
 */
#ifndef KS_CATALOG_KNOWN_TOPIC_H
#define KS_CATALOG_KNOWN_TOPIC_H

#include "common/ipc/topic_record.h"
#include "server/catalog/definition.h"

/*
 * The records of the topics that the sink still has, or has chosen: a list of KsTopicRecord.
 * *obsolete gets the names of the others.
 */
extern List *ks_known_topic_load(const KsSinkDef *sink, List **obsolete);

/* Store a record, in place of any earlier one. */
extern void ks_known_topic_store(const pg_uuid_t *sink_id, const KsTopicRecord *record);

/* Delete one, so that the topic's next use counts as its first. */
extern void ks_known_topic_forget(const pg_uuid_t *sink_id, const char *topic);

/* The same for all of a sink's, when its state is deleted or made anew. */
extern void ks_known_topic_forget_all(const pg_uuid_t *sink_id);

/* Has the sink seen the table's topic, so that it may have sent to it? */
extern bool ks_known_topic_exists(const KsTableDef *table);

/*
 * The table is about to be sent with a snapshot, which deletes no key.  If its topic is a mirror
 * and has had messages, note that it needs repair.  Not if it is shared, since those messages may
 * be another table's.
 */
extern void ks_known_topic_note_reuse(const KsTableDef *table);

#endif
