/*
 * column_ddl.c
 *		Notes each name that a column gives up.
 *
 * That is taken from the statement, and not from the stored names: in a restored dump of version
 * 0.1.0 those have the numbers of another database.  The DDL's lock keeps out the table's writers
 * and alter_sink(), so the end of the WAL divides the changes before it from those after it.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/table.h"
#include "server/ddl/column_ddl.h"
#include "server/decode/reload_message.h"
#include "server/rows/column_names.h"
#include "server/slot/wal.h"
#include "server/tables/hidden_columns.h"

/* Store the names that the table's columns have now.  Returns whether they have changed. */
static bool
refresh_columns(const KsSinkDef *sink, KsTableDef *table)
{
	AttrNumber number = (AttrNumber) table->column_names.count;
	const char *name;

	if (!ks_edit_refresh_columns(&sink->id, table->relid))
		return false;
	while ((name = get_attname(table->relid, ++number, true)) != NULL)
		ks_history_add(&sink->id, KS_HISTORY_DDL, "column \"%s\" was added to table %s", name,
					   ks_table_name(table->relid));
	table->column_names = ks_column_names_of(table->relid);
	return true;
}

static void
give_up_name(const KsSinkDef *sink, KsTableDef *table, AttrNumber attnum, const char *name)
{
	(void) refresh_columns(sink, table);
	ks_column_history_add_name(&table->history, ks_to_utf8_lossy(name), attnum, ks_wal_end());
	ks_hidden_columns_store_history(table);
	ks_reload_message_write(&sink->id, table->relid);
}

/* So that the commit does not take it for another key. */
static void
rename_in_key(const KsTableDef *table, const RenameStmt *rename)
{
	ListCell *cell;

	foreach(cell, table->default_key)
	{
		if (strcmp(strVal(lfirst(cell)), rename->subname) != 0)
			continue;
		lfirst(cell) = makeString(rename->newname);
		ks_edit_set_default_key(&table->sink_id, table->relid, table->default_key);
	}
}

void
ks_column_ddl_follow(const KsSinkDef *sink, KsTableDef *table, const Node *statement)
{
	const RenameStmt *rename = (const RenameStmt *) statement;
	AttrNumber attnum;

	/* The column is renamed in children and typed tables too, but not in a parent. */
	if (IsA(statement, RenameStmt) &&
		(rename->renameType == OBJECT_COLUMN || rename->renameType == OBJECT_ATTRIBUTE) &&
		get_attnum(table->relid, rename->subname) == InvalidAttrNumber &&
		(attnum = get_attnum(table->relid, rename->newname)) != InvalidAttrNumber)
	{
		give_up_name(sink, table, attnum, rename->subname);
		rename_in_key(table, rename);
		ks_history_add(&sink->id, KS_HISTORY_DDL, "column \"%s\" of table %s was renamed to \"%s\"",
					   rename->subname, ks_table_name(table->relid), rename->newname);
	}
	else if (refresh_columns(sink, table))
		ks_reload_message_write(&sink->id, table->relid);
}

void
ks_column_ddl_follow_drop(const KsSinkDef *sink, KsTableDef *table, AttrNumber attnum,
						  const char *name)
{
	/* The storage of version 0.1.0 would forget which column of waiting rows is to be hidden. */
	if (ks_catalog_has_old_storage() &&
		ks_column_names_match(&table->options.excluded_columns, ks_to_utf8_lossy(name)))
		ks_error_raise(ks_catalog_check_version());
	ks_history_add(&sink->id, KS_HISTORY_DDL, "column \"%s\" of table %s was dropped", name,
				   ks_table_name(table->relid));
	give_up_name(sink, table, attnum, name);
}
