/*
 * definition.h
 *		Reads what a sink is: its options and its tables.
 *
 * Definitions are always read as they are now, even by a worker that is decoding the past.  Nothing
 * here checks the privileges of the caller.
 */
#ifndef KS_CATALOG_DEFINITION_H
#define KS_CATALOG_DEFINITION_H

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"
#include "utils/uuid.h"

#include "common/options/options.h"
#include "server/base/server_error.h"
#include "server/catalog/column_history.h"
#include "server/catalog/field_numbers.h"

/* One table of a sink.  Option lists, the topic and names are in UTF-8, ready for the writer. */
typedef struct KsTableDef
{
	pg_uuid_t sink_id;
	Oid relid;
	const char *topic;
	bool is_compacted;		  /* the topic, as last seen; else as the sink would create it */
	bool is_topic_known;	  /* has the sink seen the topic in Kafka? */
	const char *first_schema; /* its names when it was added to the sink */
	const char *first_name;
	KsOptionList own_list;	  /* as stored */
	KsOptionList option_list; /* the sink's, overridden by the table's */
	KsTableOptions options;

	/* Its names in the sink, from ks_table_place_name().  The last is the one that it has. */
	KsNameList names;

	/* The latest, by attribute number less one.  "" for a dropped column. */
	KsNameList column_names;
	KsColumnHistory history;
	KsFieldNumbers field_numbers;

	/* The one that it was last sent with: the latest names, in the database's encoding. */
	List *default_key;

	/*
	 * The LSNs at which it left the sink (even indexes) and joined it (odd indexes).  With none, it
	 * has been the sink's from the start.  For a table that was added later, the first is
	 * InvalidXLogRecPtr, or KS_LONG_AGO if it had once been removed.
	 */
	XLogRecPtr *turns;
	int nturns;

	/* Only a worker loads these; see ks_table_version_load_past() and ks_definition_load_past(). */
	List *versions;
	List *former; /* of KsTableDef: the other places that it has had in the sink, oldest first */
	XLogRecPtr until; /* of one of those: it is for the changes before this */

	bool dropped;		  /* gone or removed, but its last rows may not be delivered yet */
	bool is_stopped;	  /* at the last commit that judged it */
	bool may_exclude_key; /* version 0.1.0 allowed that, and the update mends it */

	/* See rows/column_names.h. */
	bool is_resolved;
	XLogRecPtr hides_until; /* if so, up to where it hides the same; KS_NOW for the present */
} KsTableDef;

/* A condition on a stored definition, which holds for all whose own options hide any column. */
#define KS_MAY_HIDE_COLUMNS "(t.options ?| '{columns, columns.exclude}' OR t.former_names <> '{}')"

/* Does its envelope follow it key by key?  Not if it has no key, whatever the envelope. */
static inline bool
ks_definition_is_keyed(const KsTableDef *table)
{
	return ks_envelope_of(&table->options)->is_keyed &&
		   (table->options.key_columns.count > 0 || table->default_key != NIL);
}

/* Is its topic meant to hold each of its rows, by key? */
static inline bool
ks_definition_is_mirror(const KsTableDef *table)
{
	const KsTableOptions *options = &table->options;

	return table->is_compacted && ks_options_send(options, KS_OP_INSERT) &&
		   ks_options_send(options, KS_OP_UPDATE) && ks_options_send(options, KS_OP_DELETE);
}

/* Was it first removed from the sink only after this LSN? */
static inline bool
ks_definition_is_removed_after(const KsTableDef *table, XLogRecPtr lsn)
{
	int first = table->nturns > 0 && table->turns[0] == InvalidXLogRecPtr ? 2 : 0;

	return first < table->nturns && table->turns[first] > lsn;
}

/* Is a change at this LSN the sink's? */
static inline bool
ks_definition_is_in_sink_at(const KsTableDef *table, XLogRecPtr lsn)
{
	int passed = table->nturns;

	while (passed > 0 && table->turns[passed - 1] > lsn)
		passed--;
	return passed % 2 == 0;
}

/* Is it stopped, and has never been sent from its place? */
static inline bool
ks_definition_waits_to_join(const KsTableDef *table)
{
	return table->is_stopped && !ks_definition_is_in_sink_at(table, KS_NOW);
}

/* The definition for a change at this LSN: the table's, or that of a place that it then had. */
static inline const KsTableDef *
ks_definition_at(const KsTableDef *table, XLogRecPtr lsn)
{
	ListCell *cell;

	foreach(cell, table->former)
	{
		if (lsn < ((const KsTableDef *) lfirst(cell))->until)
			return lfirst(cell);
	}
	return table;
}

/* Has it left or joined the sink after this LSN? */
static inline bool
ks_definition_has_turned_since(const KsTableDef *table, XLogRecPtr lsn)
{
	return table->nturns > 0 && table->turns[table->nturns - 1] > lsn;
}

/* A sink, with all or some of its tables.  Its name is in the database's encoding. */
typedef struct KsSinkDef
{
	pg_uuid_t id;
	const char *name;
	Oid owner;
	bool paused;
	bool is_only_by_default; /* for "source.only", as in a sink that version 0.1.0 created */
	const char *lc_monetary;
	KsOptionList own_list;	  /* as stored, with its secrets */
	KsOptionList option_list; /* with those of its server and user mapping */
	KsSinkOptions options;
	List *schemas;		 /* of KsSourcePattern: it takes their tables, now and later */
	List *excluded;		 /* OIDs of removed tables that a schema or a parent would bring back */
	KsNameList left_out; /* the names that those have had, which later tables do not take in */
	List *tables;		 /* of KsTableDef; those that were asked for */
} KsSinkDef;

/*
 * Load a sink and all its tables into the current memory context.  NULL if there is no such sink.
 */
extern KsSinkDef *ks_definition_load(const pg_uuid_t *id);

/* Likewise, by its name. */
extern KsSinkDef *ks_definition_load_by_name(const char *name);

/* The same with only these tables, which may be none: a sink can have thousands. */
extern KsSinkDef *ks_definition_load_part(const pg_uuid_t *id, const List *relids);

/* Likewise, by its name. */
extern KsSinkDef *ks_definition_load_part_by_name(const char *name, const List *relids);

/*
 * The KsTableDefs in the rows of former_definition, as "t", that meet a condition.  Its first
 * parameter is the sink's id.
 */
extern List *ks_definition_load_former(const char *condition, const KsParam *params);

/* Fill in "former" of all the tables that the sink was loaded with, which have their "versions". */
extern void ks_definition_load_past(const KsSinkDef *sink);

/*
 * The KsSourcePatterns in a sink's columns "schemas" and "patterns", into which they may point.
 * Version 0.1.0 had only the first; pass zero for the second.
 */
extern List *ks_definition_read_patterns(Datum stored_schemas, Datum stored_patterns);

/* The table's own exclusions add to those of its sink, unless they are empty. */
extern void ks_definition_add_exclusions(KsTableOptions *options, const KsSinkOptions *sink);

/* NULL unless it was loaded, and is neither dropped nor removed. */
extern KsTableDef *ks_definition_find_table(const KsSinkDef *sink, Oid relid);

/*
 * The OID of sink_definition.  A backend that caches anything of a sink watches its invalidations.
 */
extern Oid ks_definition_table(void);

/* Send such an invalidation: to this backend at once, and to the others at the commit. */
extern void ks_definition_announce_change(void);

/*
 * Delete all that is stored of a table that was dropped or removed, once its last rows are
 * delivered.  False if that must wait, or the table has come back.
 */
extern bool ks_definition_forget_table(const KsTableDef *table);

/* May its owner still connect as it does, and has its server all that it needs?  NULL if so. */
extern KsError *ks_definition_check_connection(const KsSinkDef *sink);

#endif
