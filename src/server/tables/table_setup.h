/*
 * table_setup.h
 *		Adds a table to a sink, and removes it.
 *
 * For all that changes a sink, the caller has checked privileges and has locked the table and the
 * sink.
 */
#ifndef KS_TABLES_TABLE_SETUP_H
#define KS_TABLES_TABLE_SETUP_H

#include "server/base/server_error.h"
#include "server/catalog/definition.h"
#include "server/catalog/vacancy.h"

/* Where the rows come from that a table has when it comes to a sink by itself. */
typedef enum KsRowsOrigin
{
	KS_ROWS_CREATED, /* the statement has made the table */
	KS_ROWS_MOVED,	 /* it has altered or renamed the table */
	KS_ROWS_OLD, /* they may be older than the sink, or have been sent as part of another table */
} KsRowsOrigin;

/* Raise an error if its own options make it ONLY, and it is partitioned. */
extern void ks_table_setup_require_rows_of_its_own(Oid relid, const KsOptionList *own);

/* Raise an error unless each of these options can be set for one table. */
extern void ks_table_setup_require_per_table(const KsOptionList *changes);

/* Parse the sink's options, overridden by a table's own.  An error if they do not agree. */
extern KsError *ks_table_setup_merge_options(const KsSinkDef *sink, const KsOptionList *own,
											 KsTableOptions *options);

/* Raise such an error, unless it is NULL, and say which of several tables it is about. */
extern void ks_table_setup_blame_options(Oid relid, KsError *err);

/* The topic that the options give for the table's current name, in UTF-8. */
extern char *ks_table_setup_topic(Oid relid, const char *sink_name, const KsTableOptions *options);

/* The same for these names, which are in UTF-8. */
extern char *ks_table_setup_topic_by_names(const char *schema, const char *table,
										   const char *sink_name, const KsTableOptions *options);

/* The relation and all above and below it: the tables to load a sink with, before adding it. */
extern List *ks_table_setup_relatives(Oid relid);

/* An error if a sink that was loaded with the table's relatives has a partition of it. */
extern KsError *ks_table_setup_check_partitions(const KsSinkDef *sink, Oid relid);

/* That, or whatever else ks_table_check() has against adding the table; NULL if nothing. */
extern KsError *ks_table_setup_check(const KsSinkDef *sink, Oid relid,
									 const KsTableOptions *options, bool is_named);

/*
 * Store the definition of a table that has passed the checks, and choose its topic.  "options" are
 * the sink's, overridden by "own".  This is enough for a sink that is being created.
 */
extern void ks_table_setup_store(const KsSinkDef *sink, Oid relid, const KsOptionList *own,
								 const KsTableOptions *options);

/*
 * Prepare a stored table for the start of its sink on a new slot, and record a version for its
 * first rows.  One that cannot be sent gets a warning, and waits to join unless it was stopped
 * before.
 */
extern void ks_table_setup_start(const KsSinkDef *sink, KsTableDef *table);

/*
 * Store a table in a sink that exists, which then begins to send it as ks_table_join_begin()
 * describes.  Here too it may wait to join.
 */
extern void ks_table_setup_add(const KsSinkDef *sink, Oid relid, const KsOptionList *own,
							   const KsTableOptions *options, bool sends_rows, bool has_written);

/*
 * The same for a table that comes by itself, which nothing can refuse.  It takes "place", a vacancy
 * that the caller has removed, or if that is NULL the sink's options.
 */
extern void ks_table_setup_admit(const KsSinkDef *sink, Oid relid, const KsVacancy *place,
								 KsRowsOrigin rows);

/* Stop sending the table, and forget that its topic needs repair. */
extern void ks_table_setup_remove(const KsTableDef *table);

/* The same, and leave its child tables to the sink's other tables. */
extern void ks_table_setup_take_out(const KsTableDef *table);

/*
 * For a command that has stored the tables which the sink was loaded with.  Raise an error if the
 * keys of one could overwrite another table's, or its types nest too deeply or have too many
 * fields.
 */
extern void ks_table_setup_require_sendable(const KsSinkDef *sink);

#endif
