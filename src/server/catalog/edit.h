/*
 * edit.h
 *		Changes the definitions of sinks.  Nothing here checks privileges or options.
 *
 * Option lists are in UTF-8, as in definition.h.  Each change also reaches the copy for dumps.
 */
#ifndef KS_CATALOG_EDIT_H
#define KS_CATALOG_EDIT_H

#include "utils/jsonb.h"

#include "server/catalog/definition.h"

/* For a query's select list: the columns of table_definition that every table starts out with. */
#define KS_EDIT_NEW_TABLE \
	"'{}'::text[] AS column_names, '{}'::bigint[] AS numbering, '{}'::pg_lsn[] AS turns," \
	" false AS dropped"

/*
 * Store a sink with no tables, and set *id.  False if the name is taken.  Waits for a transaction
 * that is taking it.
 */
extern bool ks_edit_add_sink(const char *name, Oid owner, const KsOptionList *options,
							 pg_uuid_t *id);

/* Keep others from changing the sink until this transaction ends.  False if it is gone. */
extern bool ks_edit_lock_sink(const pg_uuid_t *id);

/*
 * A weaker lock, which lets others add tables too.  A transaction that plans a scan holds one of
 * the two.
 */
extern bool ks_edit_share_sink(const pg_uuid_t *id);

/* A lock for ks_edit_set_schemas() alone, which lets others go on adding tables. */
extern bool ks_edit_lock_schemas(const pg_uuid_t *id);

/* ks_edit_lock_sink() without waiting: false if another transaction holds either lock. */
extern bool ks_edit_try_lock_sink(const pg_uuid_t *id);

/* False if the name is taken.  Waits for a transaction that is taking it. */
extern bool ks_edit_rename_sink(const pg_uuid_t *id, const char *name);

/* Give the sink to a role that exists. */
extern void ks_edit_set_owner(const pg_uuid_t *id, Oid owner);

/*
 * For the update from version 0.1.0: give a sink whose rows have been copied its owner, its options
 * and its definition servers.
 */
extern void ks_edit_adopt_sink(const pg_uuid_t *id, Oid owner, Jsonb *options);

/* Store these two lists of KsSinkDef, less the tables that no longer exist. */
extern void ks_edit_set_schemas(const pg_uuid_t *id, const List *schemas, const List *excluded);

/* Replace the sink's own options, and have backends drop what they cache of it. */
extern void ks_edit_set_options(const pg_uuid_t *id, const KsOptionList *options);

/* This only stores the flag.  The caller sees to the worker. */
extern void ks_edit_set_paused(const pg_uuid_t *id, bool paused);

/* Note the table that CREATE SINK TABLE made together with the sink. */
extern void ks_edit_set_created_table(const pg_uuid_t *id, Oid relid);

/* Delete the sink's definition.  Returns the table that it created, if any. */
extern Oid ks_edit_remove_sink(const pg_uuid_t *id);

/*
 * Add a table, with only the options that are its own, and its default key as below.  One that was
 * removed and is not forgotten yet comes back with its turns and its numbering.
 */
extern void ks_edit_add_table(const pg_uuid_t *id, Oid relid, const char *topic,
							  const KsOptionList *options, const List *default_key);

/* Store where in the WAL the table left and joined the sink; see KsTableDef. */
extern void ks_edit_set_turns(const pg_uuid_t *id, Oid relid, const XLogRecPtr *turns, int count);

/* Store the names of its default key's columns: a list of String, in the database's encoding. */
extern void ks_edit_set_default_key(const pg_uuid_t *id, Oid relid, const List *names);

/* The topic is stored as resolved, so that renaming the table does not move it. */
extern void ks_edit_set_topic(const pg_uuid_t *id, Oid relid, const char *topic);

/* Replace the options by which the table overrides its sink's. */
extern void ks_edit_set_table_options(const pg_uuid_t *id, Oid relid, const KsOptionList *options);

/* Store the Protobuf field numbers that were recovered after a restore. */
extern void ks_edit_set_field_numbers(const pg_uuid_t *id, Oid relid,
									  const KsFieldNumbers *field_numbers);

/* Store the names that the table's columns have now.  False if they were stored already. */
extern bool ks_edit_refresh_columns(const pg_uuid_t *id, Oid relid);

/* The table was dropped or removed.  Its definition stays until its last rows are delivered. */
extern void ks_edit_mark_dropped(const pg_uuid_t *id, Oid relid);

#endif
