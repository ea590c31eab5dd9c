/*
 * sink_table.c
 *		Creates the table of CREATE SINK TABLE, and recognizes it when the statement is run again.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/catalog/table.h"
#include "server/commands/sink_table.h"

/* Sets *relid to the relation that is in that place, if any. */
static RangeVar *
locate(const char *sink_name, Oid *relid)
{
	RangeVar *table = makeRangeVar(NULL, pstrdup(sink_name), -1);
	Oid schema = RangeVarGetCreationNamespace(table);

	*relid = get_relname_relid(sink_name, schema);
	table->schemaname = get_namespace_name(schema);
	return table;
}

RangeVar *
ks_sink_table_place(const char *sink_name)
{
	Oid relid;
	RangeVar *table = locate(sink_name, &relid);

	if (OidIsValid(relid))
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_TABLE),
						errmsg("relation \"%s\" already exists", sink_name),
						errhint("To stream a table that exists, use CREATE SINK ... FROM.")));
	return table;
}

static char *
create_statement(const RangeVar *table, const char *columns)
{
	return psprintf("CREATE TABLE %s %s",
					quote_qualified_identifier(table->schemaname, table->relname), columns);
}

void
ks_sink_table_create(const RangeVar *table, const char *columns)
{
	ks_table_run_ddl(create_statement(table, columns));
}

/* The type that CREATE TABLE gives a column, for which "serial" and its like stand too. */
static void
declared_type(const TypeName *name, Oid *type, int32 *typmod)
{
	static const struct
	{
		const char *name;
		Oid type;
	} serials[] = {{"smallserial", INT2OID}, {"serial2", INT2OID},	 {"serial", INT4OID},
				   {"serial4", INT4OID},	 {"bigserial", INT8OID}, {"serial8", INT8OID}};

	for (size_t i = 0; i < lengthof(serials); i++)
	{
		if (list_length(name->names) == 1 &&
			strcmp(strVal(linitial(name->names)), serials[i].name) == 0)
		{
			*type = serials[i].type;
			*typmod = -1;
			return;
		}
	}
	typenameTypeIdAndMod(NULL, name, type, typmod);
}

static bool
has_column(Oid relid, const ColumnDef *column)
{
	AttrNumber number = get_attnum(relid, column->colname);
	Oid wanted_type;
	int32 wanted_typmod;
	Oid type;
	int32 typmod;
	Oid collation;

	if (number <= 0)
		return false;
	declared_type(column->typeName, &wanted_type, &wanted_typmod);
	get_atttypetypmodcoll(relid, number, &type, &typmod, &collation);
	return type == wanted_type && typmod == wanted_typmod;
}

/* Why the table is not what this CREATE TABLE would make; NULL if its columns are the same. */
static const char *
find_difference(Oid relid, const char *sql)
{
	const RawStmt *parsed = linitial(raw_parser(sql, RAW_PARSE_DEFAULT));
	Form_pg_class table = ks_table_class(relid);
	Bitmapset *listed = NULL;
	ListCell *cell;

	foreach(cell, castNode(CreateStmt, parsed->stmt)->tableElts)
	{
		const ColumnDef *column = lfirst(cell);

		if (IsA(column, TableLikeClause))
			return "Columns that are given with LIKE cannot be compared.";
		if (!IsA(column, ColumnDef))
			continue;
		if (!has_column(relid, column))
			return psprintf("The table has no column \"%s\" of that type.", column->colname);
		listed = bms_add_member(listed, get_attnum(relid, column->colname));
	}
	for (AttrNumber number = 1; table != NULL && number <= table->relnatts; number++)
	{
		if (OidIsValid(get_atttype(relid, number)) && !bms_is_member(number, listed))
			return psprintf("The table also has column \"%s\".", get_attname(relid, number, false));
	}
	return NULL;
}

RangeVar *
ks_sink_table_find(const KsSinkDef *sink, const char *columns)
{
	Oid relid;
	RangeVar *table = locate(sink->name, &relid);
	const char *name = quote_qualified_identifier(table->schemaname, table->relname);
	const char *difference = ks_definition_find_table(sink, relid) == NULL
								 ? "The sink has no such table."
								 : find_difference(relid, create_statement(table, columns));

	if (difference != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("replacing sink \"%s\" cannot create or alter table %s", sink->name, name),
				 errdetail("%s", difference),
				 errhint("Use CREATE TABLE or ALTER TABLE, and CREATE OR REPLACE SINK ... FROM.")));
	ereport(NOTICE, (errmsg("table %s already exists, and is left as it is", name),
					 errdetail("Only the names and types of its columns were compared.")));
	return table;
}
