/*
 * definition.h
 *		Reads what a sink is: its options and its tables.
 */
#ifndef KS_DEFINITION_H
#define KS_DEFINITION_H

#include "access/xlogdefs.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"
#include "utils/uuid.h"

#include "common/options.h"
#include "server/catalog/numbering.h"

/* Option lists, the topic and all names are in UTF-8, ready for the writer. */
typedef struct KsTableDef
{
	pg_uuid_t sink_id;
	Oid relid;
	const char *topic;
	const char *first_schema; /* its names when it was added to the sink */
	const char *first_name;
	Jsonb *own_options;		  /* as stored */
	KsOptionList option_list; /* the sink's, overridden by the table's */
	KsOptions options;

	/*
	 * By attribute number less one, the names by which the options refer to the columns: their
	 * latest, where a change being decoded may have older ones.  "" for a dropped column.
	 */
	const char **column_names;
	int ncolumn_names;
	KsNumbering numbering;

	bool dropped; /* gone, but its last rows may not be delivered yet */
} KsTableDef;

typedef struct KsSinkDef
{
	pg_uuid_t id;
	const char *name;
	Oid owner;
	bool paused;
	const char *lc_monetary;
	Jsonb *own_options; /* as stored */
	KsOptionList option_list;
	KsOptions options;
	List *tables; /* of KsTableDef */
} KsSinkDef;

/* These check no privileges, and return NULL if there is no such sink. */
extern KsSinkDef *ks_definition_load(const pg_uuid_t *id);
extern KsSinkDef *ks_definition_load_by_name(const char *name);

/* Forget tables that were dropped, once their last rows are delivered. */
extern void ks_definition_forget_table(const pg_uuid_t *id, Oid relid);

#endif
