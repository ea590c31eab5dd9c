/*
 * column_ddl.h
 *		Keeps the stored names of a table's columns, and their history, in step with DDL.
 */
#ifndef KS_DDL_COLUMN_DDL_H
#define KS_DDL_COLUMN_DDL_H

#include "nodes/parsenodes.h"

#include "server/catalog/definition.h"

/* At ddl_command_end: follow the columns that the statement has added to the table, or renamed. */
extern void ks_column_ddl_follow(const KsSinkDef *sink, KsTableDef *table, const Node *statement);

/* At sql_drop: follow the drop of one column.  Names are in the database's encoding. */
extern void ks_column_ddl_follow_drop(const KsSinkDef *sink, KsTableDef *table, AttrNumber attnum,
									  const char *name);

#endif
