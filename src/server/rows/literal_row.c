/*
 * literal_row.c
 *		Matches a stored row's values with columns, and runs their types' input functions.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "server/base/trial.h"
#include "server/base/user.h"
#include "server/rows/literal_row.h"
#include "server/rows/selection.h"

typedef struct Reading
{
	const KsSinkDef *sink;
	const KsTableDef *table;
	Relation relation;
	const KsDeadLetter *dead_letter;
	MemoryContext context; /* of the two rows */
	KsLiteralRow *row;
	KsLiteralRow *old_row;
} Reading;

/* The column with this field number, which outlasts a rename.  NULL if it has been dropped. */
static Form_pg_attribute
column_with_number(const Reading *reading, uint32 number)
{
	TupleDesc columns = RelationGetDescr(reading->relation);

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (!column->attisdropped &&
			(uint32) ks_field_numbers_get(&reading->table->field_numbers, reading->table->relid,
										  column->attnum) == number)
			return column;
	}
	return NULL;
}

/* Read a value from its text.  Money must be read in the locale that wrote it. */
static Datum
parse_value(const Reading *reading, Form_pg_attribute column, KsBytes text, KsSpelling spelling)
{
	const char *lc_monetary = spelling == KS_SPELT_IN_C_LOCALE ? "C" : reading->sink->lc_monetary;
	char *string = pnstrdup(text.data, text.length);
	Oid function;
	Oid parameter;

	if (strcmp(GetConfigOption("lc_monetary", false, false), lc_monetary) != 0)
		(void) set_config_option("lc_monetary", lc_monetary, PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, ERROR, false);
	getTypeInputInfo(column->atttypid, &function, &parameter);
	if (spelling != KS_SPELT_BY_SERVER)
		string = pg_any_to_server(string, (int) text.length, PG_UTF8);
	return OidInputFunctionCall(function, string, parameter, column->atttypmod);
}

/* A stored row has for each column its field number, how it is spelt, and its text. */
static KsLiteralRow
parse_row(const Reading *reading, KsBytes literal)
{
	int natts = RelationGetNumberOfAttributes(reading->relation);
	KsLiteralRow row = {.values = palloc0(natts * sizeof(Datum)),
						.nulls = memset(palloc(natts), true, natts),
						.is_known = palloc0(natts),
						.is_lacking = palloc0(natts)};

	for (KsReader in = ks_reader(literal); in.rest.length > 0;)
	{
		Form_pg_attribute column = column_with_number(reading, ks_get_u32(&in));
		KsSpelling spelling = ks_get_bounded(&in, KS_SPELT_BY_SERVER);
		KsBytes text = ks_get_bytes(&in);

		if (in.failed)
			elog(ERROR, "malformed row in a dead letter");
		if (column == NULL)
			continue;
		if (spelling == KS_NOT_SPELT)
		{
			const char *name = ks_selection_name_of(column);

			row.is_lacking[column->attnum - 1] = true;
			if (ks_selection_sends(&reading->table->options, name) ||
				ks_options_route_by(&reading->table->options, name))
				row.lacks = pstrdup(NameStr(column->attname));
			continue;
		}
		row.is_known[column->attnum - 1] = true;
		row.nulls[column->attnum - 1] = text.data == NULL;
		if (text.data != NULL)
			row.values[column->attnum - 1] = parse_value(reading, column, text, spelling);
	}
	return row;
}

/* A step for ks_trial(), since a column may now have a type that refuses its value. */
static void
parse_rows(void *argument)
{
	Reading *reading = argument;

	/* A domain's checks are code that the table's owner chose. */
	(void) ks_user_become(reading->relation->rd_rel->relowner, 0);
	MemoryContextSwitchTo(reading->context);
	(void) set_config_option("array_nulls", "on", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							 ERROR, false);
	*reading->row = parse_row(reading, reading->dead_letter->row);
	*reading->old_row = parse_row(reading, reading->dead_letter->old_row);
}

const ErrorData *
ks_literal_row_read(const KsSinkDef *sink, const KsTableDef *table, Relation relation,
					const KsDeadLetter *dead_letter, KsLiteralRow *row, KsLiteralRow *old_row)
{
	return ks_trial(parse_rows, &(Reading){sink, table, relation, dead_letter, CurrentMemoryContext,
										   row, old_row});
}
