/*
 * event_triggers.h
 *		The event triggers for tables, and for the types and schemas that tables use.
 */
#ifndef KS_DDL_EVENT_TRIGGERS_H
#define KS_DDL_EVENT_TRIGGERS_H

#include "nodes/nodes.h"

/*
 * At the end of a statement that creates or alters tables: update definitions, and add the tables
 * that sinks now take.
 */
extern void ks_event_triggers_after_alter(const Node *statement);

/*
 * At the end of any statement that can change what consumers see of a table: record table versions,
 * and follow a schema's rename.  This fires after the trigger above.
 */
extern void ks_event_triggers_after_reshape(const Node *statement);

/* At the end of a statement that creates, alters or drops a publication. */
extern void ks_event_triggers_after_publication(void);

/* After REINDEX, which can make a unique index valid.  No trigger fires for it before 17. */
extern void ks_event_triggers_after_reindex(void);

/* At sql_drop: do both for the tables, columns, indexes and schemas that are dropped. */
extern void ks_event_triggers_after_drop(const Node *statement);

#endif
