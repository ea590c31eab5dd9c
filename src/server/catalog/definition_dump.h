/*
 * definition_dump.h
 *		Keeps a copy of each definition where pg_dump finds it.
 *
 * pg_dump leaves out an extension's materialized views, and it fails on an extension's table that
 * the dumping role cannot read.  But any role can dump a foreign server, with --schema-only too.
 * So whatever changes a definition also writes it to the options of a definition server, from which
 * definition_restore.h takes it back.  Nothing else reads those options.
 *
 * A table has a server of its own, so that DDL on one table neither rewrites what is stored of
 * thousands of others, nor waits for DDL on them.
 *
 * Before the update from version 0.1.0, these functions write nothing.
 */
#ifndef KS_CATALOG_DEFINITION_DUMP_H
#define KS_CATALOG_DEFINITION_DUMP_H

#include "foreign/foreign.h"
#include "utils/uuid.h"

/* The sink's definition server.  NULL if the sink is gone, or has none. */
extern ForeignServer *ks_definition_dump_server(const pg_uuid_t *sink_id);

/* Copy the sink's row of sink_definition, which the caller has just written. */
extern void ks_definition_dump_sink(const pg_uuid_t *sink_id);

/* Tie a sink's definition server to the server through which the sink connects, if any. */
extern void ks_definition_dump_tie_connection(const ForeignServer *server);

/*
 * Keep others from adding a version of the table or copying its definition, until the transaction
 * ends.  Neither DML nor vacuum asks for this lock.
 */
extern void ks_definition_dump_lock_table(Oid relid);

/*
 * Copy what the sink says of the table: its definition and latest versions, and whether it is
 * excluded.  If that is nothing, drop the copy.  Takes the lock above.
 */
extern void ks_definition_dump_table(const pg_uuid_t *sink_id, Oid relid);

/* The same for a worker, which must not wait for a lock.  False if it would have to. */
extern bool ks_definition_dump_try_table(const pg_uuid_t *sink_id, Oid relid);

/*
 * The same for the update from version 0.1.0, which keeps all others out and needs no more locks.
 */
extern void ks_definition_dump_table_unlocked(const pg_uuid_t *sink_id, Oid relid);

/* Copy the vacancy that has this name.  The caller keeps others from dropping the sink. */
extern void ks_definition_dump_vacancy(const pg_uuid_t *sink_id, const char *name);

/* The copies know tables by name.  After DDL on these relations, follow any that has a new one. */
extern void ks_definition_dump_follow_names(const List *relids);

/* For the rename of a schema, before that: wait for those who are copying its old name. */
extern void ks_definition_dump_await_schema(Oid schema);

/*
 * Drop the servers of tables whose sinks are gone.  Waiting for one that DDL holds could deadlock
 * with that DDL, so it is left for the next time.  A restore passes over it meanwhile.
 */
extern void ks_definition_dump_drop_orphans(void);

#endif
