/*
 * silent_change.c
 *		Finds the DDL that changes rows or messages, and for which the WAL has no change of a row.
 *
 * DDL that changes what rows hold is missed by the consumers of any keyed topic.  DDL that only
 * gives messages another form matters to a mirror, where old messages stand for current rows.  A
 * table with no pages has no rows to change.
 *
 * The worker finds TRUNCATE in the WAL, tables/leaf_change.c sees to partitions and child tables
 * that go, and tables/judgement.c to a new key.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "server/base/compat.h"
#include "server/base/text.h"
#include "server/catalog/before_statement.h"
#include "server/catalog/ddl_objects.h"
#include "server/catalog/ddl_reach.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/ddl/silent_change.h"
#include "server/decode/scan.h"
#include "server/rows/column_names.h"
#include "server/rows/key_check.h"
#include "server/rows/selection.h"
#include "server/tables/restored.h"

/* Why a table's topic may differ from it.  Each is NULL, or completes the word "because". */
typedef struct Causes
{
	const char *of_rows;
	const char *of_form;
	bool may_have_emptied; /* so that they count even if the table has no pages */
} Causes;

/* Work out what a statement does to the messages of a resolved table. */
typedef Causes (*CauseFinder)(const KsTableDef *table, const Node *statement);

static bool
is_followed(const KsTableDef *table)
{
	return !table->dropped && ks_envelope_of(&table->options)->is_keyed &&
		   ks_definition_is_in_sink_at(table, KS_NOW);
}

static void
note(const KsTableDef *table, Causes causes)
{
	if ((causes.of_rows == NULL && causes.of_form == NULL) ||
		!(causes.may_have_emptied || ks_scan_has_pages(table)))
		return;
	if (causes.of_rows != NULL)
		ks_repair_note(&table->sink_id, table->relid, causes.of_rows);
	else
		ks_repair_note_for_mirror(&table->sink_id, table->relid, causes.of_form);
}

static void
flag_tables(const List *relids, CauseFinder find_causes, const Node *statement)
{
	ListCell *sinks;
	ListCell *tables;

	foreach(sinks, relids != NIL ? ks_search_by_tables(relids) : NIL)
	{
		const KsSinkDef *sink = lfirst(sinks);

		foreach(tables, ks_restored_awaits_resync(sink) ? NIL : sink->tables)
		{
			const KsTableDef *table = lfirst(tables);

			if (is_followed(table))
				note(table, find_causes(ks_column_names_resolve(table), statement));
		}
	}
}

static bool
is_key(const KsTableDef *table, const char *column)
{
	return list_member(ks_key_check_names(table->relid, &table->options),
					   makeString(pstrdup(column)));
}

static bool
is_sent(const KsTableDef *table, const char *column)
{
	return ks_selection_sends(&table->options, ks_to_utf8_lossy(column));
}

/* Do the column's values show in messages, or decide which there are and where they go? */
static bool
matters(const KsTableDef *table, const char *column)
{
	return is_sent(table, column) || is_key(table, column) ||
		   ks_selection_filters_by(&table->options, column) ||
		   ks_options_route_by(&table->options, ks_to_utf8_lossy(column));
}

/* Do a key's bytes hold its schema, or the id of that?  Then even a comment changes them. */
static bool
key_has_schema(const KsTableOptions *options)
{
	return ks_key_format_of(options)->has_schema || options->embed_schemas;
}

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_string(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

/*
 * Is the cast one that leaves every value as it is?  The server decides on a rewrite in this way.
 */
static bool
is_relabeling(Oid from, int32 from_typmod, Oid to, int32 to_typmod)
{
	Node *cast =
		coerce_to_target_type(NULL, (Node *) makeVar(1, 1, from, from_typmod, InvalidOid, 0), from,
							  to, to_typmod, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);

	for (cast = (Node *) expression_planner((Expr *) cast); IsA(cast, RelabelType);)
		cast = (Node *) ((RelabelType *) cast)->arg;
	return IsA(cast, Var);
}

/* Django, for one, always writes USING column::type. */
static bool
has_plain_conversion(const AlterTableCmd *command)
{
	const ColumnDef *column = castNode(ColumnDef, command->def);
	const Node *expression = column->raw_default;

	if (expression != NULL && IsA(expression, TypeCast) &&
		equal(((const TypeCast *) expression)->typeName, column->typeName))
		expression = ((const TypeCast *) expression)->arg;
	return expression == NULL ||
		   (IsA(expression, ColumnRef) &&
			equal(((const ColumnRef *) expression)->fields, list_make1(makeString(command->name))));
}

/* After this ALTER COLUMN TYPE, does every row read in its message as it did before? */
static bool
keeps_values(const KsTableDef *table, const AlterTableCmd *command)
{
	const KsTableOptions *options = &table->options;
	Form_pg_attribute before = ks_before_statement_column(table->relid, command->name);
	AttrNumber attnum = get_attnum(table->relid, command->name);
	int32 from_typmod;
	int32 to_typmod;
	Oid collation;
	Oid from;
	Oid to;

	if (before == NULL || before->attnum != attnum || !has_plain_conversion(command))
		return false;
	get_atttypetypmodcoll(table->relid, attnum, &to, &to_typmod, &collation);
	from_typmod = before->atttypmod;
	from = getBaseTypeAndTypmod(before->atttypid, &from_typmod);
	to = getBaseTypeAndTypmod(to, &to_typmod);

	if (collation != before->attcollation &&
		ks_selection_filters_by(&table->options, command->name))
		return false;
	if (from == to && from_typmod == to_typmod)
		return true;
	if (is_integer(from) && is_integer(to))
		return options->json_numeric_format == KS_NUMERIC_AS_NUMBER ||
			   (from != INT8OID && to != INT8OID);
	if (is_string(from) && is_string(to))
		return is_relabeling(from, from_typmod, to, to_typmod);

	/* Some formats, and Debezium's mapping, choose an encoding by the precision. */
	return from == to && from < FirstNormalObjectId && !ks_format_of(options)->has_schema &&
		   !ks_envelope_of(options)->takes_debezium_options &&
		   is_relabeling(from, from_typmod, to, to_typmod);
}

static Causes
find_in_alter_table(const KsTableDef *table, const Node *statement)
{
	const KsTableOptions *options = &table->options;
	Causes causes = {0};
	ListCell *cell;

	foreach(cell, ((const AlterTableStmt *) statement)->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == AT_AlterColumnType && matters(table, command->name) &&
			!keeps_values(table, command))
			causes.of_rows = psprintf("the type of column \"%s\" was changed", command->name);
		else if (ks_sets_expression(command))
			causes.of_rows = psprintf("the expression of column \"%s\" was changed", command->name);
		else if (command->subtype == AT_SetAccessMethod && table->is_stopped)
			causes.of_rows = "its changes could not be read under its former access method";
		else if (command->subtype == AT_ColumnDefault && key_has_schema(options) &&
				 ks_envelope_of(options)->needs_column_defaults && is_key(table, command->name))
			causes.of_form =
				psprintf("the default of key column \"%s\" was changed", command->name);

		/* The column may have been filled from a default of which the catalog shows no trace. */
		else if (command->subtype == AT_ColumnDefault && command->def != NULL &&
				 ks_before_statement_column(table->relid, command->name) == NULL &&
				 matters(table, command->name))
			causes.of_form = psprintf("column \"%s\" was added with a default", command->name);
	}
	return causes;
}

static Causes
find_in_refresh(const KsTableDef *table, const Node *statement)
{
	return (Causes){.of_rows = "it was refreshed without CONCURRENTLY", .may_have_emptied = true};
}

static Causes
find_in_alter_enum(const KsTableDef *table, const Node *statement)
{
	const KsTableOptions *options = &table->options;
	Causes causes = {0};
	ListCell *cell;

	if (((const AlterEnumStmt *) statement)->oldVal != NULL)
		return (Causes){.of_rows = "a label of an enum was renamed"};
	foreach(cell, ks_key_check_names(table->relid, options))
	{
		Oid type = get_atttype(table->relid, get_attnum(table->relid, strVal(lfirst(cell))));

		if (key_has_schema(options) && ks_envelope_of(options)->needs_column_defaults &&
			type_is_enum(getBaseType(type)))
			causes.of_form = "the enum of its key got a label";
	}
	return causes;
}

void
ks_silent_change_follow(const Node *statement, const List *targets, const List *affected)
{
	if (IsA(statement, AlterTableStmt))
		flag_tables(affected, find_in_alter_table, statement);
	else if (IsA(statement, RefreshMatViewStmt) &&
			 !((const RefreshMatViewStmt *) statement)->concurrent)
		flag_tables(targets, find_in_refresh, statement);
	else if (IsA(statement, AlterEnumStmt))
		flag_tables(ks_ddl_reach_of_command(ks_ddl_objects_of_command()), find_in_alter_enum,
					statement);
}

/* Has a column that was just added a value in the rows that were there? */
static bool
has_default(const KsTableDef *table, const KsDescribedField *field)
{
	HeapTuple tuple = SearchSysCacheCopyAttNum(table->relid, field->attnum);
	Form_pg_attribute column = tuple != NULL ? (Form_pg_attribute) GETSTRUCT(tuple) : NULL;

	return column != NULL &&
		   (column->atthasdef || column->atthasmissing || column->attidentity != '\0' ||
			get_typdefault(column->atttypid) != NULL);
}

/* Unless it is a lone value, a key holds the names of its columns. */
static bool
key_has_names(const KsTableDef *table)
{
	const KsTableOptions *options = &table->options;

	return !ks_envelope_of(options)->is_bare_row || ks_key_format_of(options)->has_fields ||
		   list_length(ks_key_check_names(table->relid, options)) > 1;
}

/* Why old messages no longer say what new ones would, after a change of one column; or NULL. */
static const char *
find_new_form(const KsTableDef *table, const KsTableChange *change)
{
	const KsTableOptions *options = &table->options;
	const KsDescribedField *field = change->after;
	bool is_named_anew = change->type == KS_COLUMN_ADDED || change->type == KS_COLUMN_RENAMED;
	bool is_renamed = change->type == KS_COLUMN_RENAMED;

	if (ks_description_field_is_nested(field))
		return matters(table, field->column) && (is_named_anew || is_key(table, field->column) ||
												 change->type == KS_TYPE_CHANGED)
				   ? psprintf("the type of column \"%s\" was altered", field->column)
				   : NULL;

	/* It takes the name's options, and old messages have another column's values under it. */
	if (is_named_anew && (is_renamed || matters(table, field->name)) &&
		ks_column_history_is_reused(&table->history, ks_to_utf8_lossy(field->name), field->attnum))
		return psprintf("column \"%s\" took the name of another", field->name);

	if (is_key(table, field->name) &&
		(key_has_schema(options) || (is_renamed && key_has_names(table))))
		return psprintf("key column \"%s\" was %s", field->name,
						is_renamed ? "renamed" : "altered");
	if (is_renamed && is_sent(table, field->name) && ks_format_of(options)->has_fields &&
		options->value_column == NULL)
		return psprintf("column \"%s\" was renamed", change->before->name);
	return NULL;
}

void
ks_silent_change_follow_version(const KsTableDef *table, const List *changes)
{
	const KsFormatTraits *format = ks_format_of(&table->options);
	Causes causes = {0};
	ListCell *cell;

	foreach(cell, is_followed(table) ? changes : NIL)
	{
		const KsTableChange *change = lfirst(cell);
		const KsDescribedField *field = change->after ? change->after : change->before;
		bool is_added = change->type == KS_COLUMN_ADDED;
		const char *new_form;
		bool is_nested;

		if (field == NULL)
			continue;
		is_nested = ks_description_field_is_nested(field);
		new_form = change->after ? find_new_form(table, change) : NULL;
		if (is_added && !is_nested && matters(table, field->name) && has_default(table, field))
			causes.of_rows = psprintf("column \"%s\" was added with a default", field->name);
		else if (new_form != NULL)
			causes.of_form = new_form;

		/* A format with no fields knows a column by its position. */
		else if ((is_added || change->type == KS_COLUMN_DROPPED) &&
				 (is_nested ? !is_added : !format->has_fields && is_sent(table, field->name)))
			causes.of_form = psprintf("%s \"%s\" was %s", is_nested ? "attribute" : "column",
									  field->name, is_added ? "added" : "dropped");
	}
	note(table, causes);
}
