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

/*
 * A lock for ks_edit_set_schemas(), which includes the weaker one and lets others go on adding
 * tables.  DDL takes no stronger one, since two migrations that hold the weaker would deadlock.
 */
extern bool ks_edit_lock_schemas(const pg_uuid_t *id);

/* ks_edit_lock_sink() without waiting: false if another transaction holds either lock. */
extern bool ks_edit_try_lock_sink(const pg_uuid_t *id);

/* False if the name is taken.  Waits for a transaction that is taking it. */
extern bool ks_edit_rename_sink(const pg_uuid_t *id, const char *name);

/* Give the sink to a role that exists. */
extern void ks_edit_set_owner(const pg_uuid_t *id, Oid owner);

/*
 * For the update from version 0.1.0: give a sink whose rows have been copied its owner, its options
 * and its definition server.
 */
extern void ks_edit_adopt_sink(const pg_uuid_t *id, Oid owner, Jsonb *options);

/* Store these two lists of KsSinkDef, less the tables that no longer exist. */
extern void ks_edit_set_schemas(const pg_uuid_t *id, const List *schemas, const List *excluded);

/* A table that is excluded has a new name: keep later tables of that name out too. */
extern void ks_edit_leave_out_name(const pg_uuid_t *id, Oid relid);

/* Replace the sink's own options, and have backends drop what they cache of it. */
extern void ks_edit_set_options(const pg_uuid_t *id, const KsOptionList *options);

/* This only stores the flag.  The caller sees to the worker. */
extern void ks_edit_set_paused(const pg_uuid_t *id, bool paused);

/* Note the table that CREATE SINK TABLE made together with the sink. */
extern void ks_edit_set_created_table(const pg_uuid_t *id, Oid relid);

/*
 * Delete what DDL writes to, of the sinks that are gone.  A row that another transaction holds is
 * left for the next call.
 */
extern void ks_edit_remove_orphans(void);

/* Delete the sink's definition, and then that.  Returns the table that it created, if any. */
extern Oid ks_edit_remove_sink(const pg_uuid_t *id);

/*
 * Add a table, with only the options that are its own, and its default key as below.  One that was
 * removed and is not forgotten yet comes back with its turns and its numbering.
 */
extern void ks_edit_add_table(const pg_uuid_t *id, Oid relid, const char *topic,
							  const KsOptionList *options, const List *default_key);

/*
 * A table that has left the sink is to come back in another place.  Keep its definition for the
 * changes that it wrote before this LSN.
 */
extern void ks_edit_keep_past(const pg_uuid_t *id, Oid relid, XLogRecPtr until);

/*
 * Add to the inherited exclusions of the tables that had this one's place before, for their changes
 * that still wait.
 */
extern void ks_edit_exclude_in_predecessors(const KsTableDef *table, const KsNameList *exclusions);

/* Forget the kept definitions and all LSNs in column histories, for a sink with a new slot. */
extern void ks_edit_forget_past(const pg_uuid_t *id);

/* Store the names that the table's records have.  They are in UTF-8. */
extern void ks_edit_set_first_names(const pg_uuid_t *id, Oid relid, const char *schema,
									const char *table);

/*
 * Store the names of its place: these, up to the one that the table has now, which is added if it
 * is not among them.
 */
extern void ks_edit_set_names(const pg_uuid_t *id, Oid relid, const KsNameList *names);

/* Store the column history of this definition. */
extern void ks_edit_set_history(const KsTableDef *table);

/* Store whether the table was found to be stopped. */
extern void ks_edit_set_stopped(const pg_uuid_t *id, Oid relid, bool is_stopped);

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
