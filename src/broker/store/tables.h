/*
 * tables.h
 *		The tables of schema "kafka": finding them, locking them, and who may use them.
 */
#ifndef KB_TABLES_H
#define KB_TABLES_H

#include "nodes/parsenodes.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

/* Bits, so that a transaction can name all that it needs. */
typedef enum KbTable
{
	KB_TOPICS = 1 << 0,
	KB_PARTITIONS = 1 << 1,
	KB_MESSAGES = 1 << 2,
	KB_CONSUMER_OFFSETS = 1 << 3,
	KB_PRODUCERS = 1 << 4,
	KB_GROUP_MEMBERS = 1 << 5,
} KbTable;

#define KB_LAST_TABLE KB_GROUP_MEMBERS

/* Of an index or a sequence in the schema. */
extern Oid kb_relation_oid(const char *name);

extern Oid kb_table_oid(KbTable table);

/* For access by column number.  Raises an error if the columns are not those that we made. */
extern Relation kb_table_open(KbTable table, LOCKMODE mode);

/*
 * Whether the role has all of "modes" on every row.  We cannot apply policies,
 * so a role that is subject to row-level security has nothing.  InvalidOid is
 * the anonymous client, who has everything.
 */
extern bool kb_role_may(Oid role, KbTable table, AclMode modes);

/*
 * Whoever changes a topic's messages holds this until the commit.  So offsets
 * become visible in their order, and a reader never passes one that is to come.
 * Take it after the tables' locks, and for several topics in the order of their ids.
 */
extern void kb_topic_lock(int32 topic_id);

/*
 * The worker's way to lock.  It joins the queue, so that a stream of short
 * holders cannot starve it, and lock_timeout may then raise an error.  After
 * that it only tries, for a while, so that a long holder does not slow it down.
 */
extern bool kb_topic_try_lock(int32 topic_id);
extern bool kb_tables_try_lock(int tables, LOCKMODE mode);

/* Have the commit flushed even if synchronous_commit is off, since offsets must never go back. */
extern void kb_commit_durably(void);

#endif
