/*
 * source.h
 *		A sink's definition as a user gives it, and the tables that it stands for.
 */
#ifndef KS_COMMANDS_SOURCE_H
#define KS_COMMANDS_SOURCE_H

#include "nodes/primnodes.h"

#include "server/catalog/definition.h"

/* What a definition says about one table. */
typedef struct KsTableSetting
{
	RangeVar *name;
	KsOptionList changes; /* its own options */
	const char *topic;	  /* unless NULL, its topic, whatever the options make of its name */
	bool is_excluded;	  /* a schema or a parent is not to bring it in */
} KsTableSetting;

typedef struct KsCreateSink
{
	const char *name;
	List *tables;		 /* of RangeVar */
	List *patterns;		 /* of KsTablePattern */
	List *settings;		 /* of KsTableSetting */
	const char *columns; /* unless NULL, create the sink's table of these; in parentheses */
	KsOptionList changes;
	KsOptionList declined; /* the defaults of its server that it does not take */
	bool if_not_exists;
	bool or_replace;
} KsCreateSink;

/* A table that the sink is to have. */
typedef struct KsSourceTable
{
	Oid relid;
	bool is_named;	   /* the definition has its name, and not only that of its schema */
	KsOptionList own;  /* ONLY is among them, as "source.only" */
	const char *topic; /* as in KsTableSetting, but in UTF-8 */

	/* The sink's, overridden by "own" and "topic".  NULL until ks_source_take_options(). */
	const KsTableOptions *options;
} KsSourceTable;

typedef struct KsSource
{
	const KsSinkDef *scope; /* the sink, with the definition's patterns as its "schemas" */
	List *excluded;			/* OIDs */
	List *tables;			/* of KsSourceTable */
	List *relids;			/* their OIDs, in the same order */
} KsSource;

/*
 * Look up the names of a definition, for a sink that has its options.  Raises an error if a setting
 * is for a table that the source does not bring in.  With "lock", locks the schemas and the tables
 * for a new sink of the current user.  Whether it can send the tables is for the caller to check.
 */
extern KsSource *ks_source_resolve(const KsSinkDef *sink, const KsCreateSink *command, bool lock);

/* Give each table its "options".  Raises an error if its own do not agree with the sink's. */
extern void ks_source_take_options(KsSource *source, const KsSinkDef *sink);

/* NULL if it is not one of the source's tables. */
extern KsSourceTable *ks_source_find(const KsSource *source, Oid relid);

/* Is it a child table of one of these, at any depth? */
extern bool ks_source_is_child_of(Oid relid, const List *parents);

#endif
