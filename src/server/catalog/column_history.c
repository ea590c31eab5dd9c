/*
 * column_history.c
 *		A table's column history, as arrays in table_definition.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_lsn.h"

#include "server/base/text.h"
#include "server/catalog/column_history.h"

KsColumnHistory
ks_column_history_read(uint64 row)
{
	KsColumnHistory history = {.inherited_exclusions =
								   ks_catalog_names(row, "inherited_exclusions")};
	KsNameList names = ks_catalog_names(row, "former_names");
	int ncolumns;
	int nuntil;
	Datum *columns = ks_catalog_array(row, "former_columns", &ncolumns);
	XLogRecPtr *until = ks_catalog_lsns(row, "former_until", &nuntil);

	if (ncolumns != names.count)
		elog(ERROR, "stored former names do not match their columns");

	/* A dump has no LSNs. */
	for (int i = 0; i < names.count; i++)
		ks_column_history_add_name(&history, names.names[i], (AttrNumber) DatumGetInt32(columns[i]),
								   i < nuntil ? until[i] : KS_LONG_AGO);
	history.hidden_until = ks_catalog_lsns(row, "hidden_until", &history.nhidden);
	return history;
}

const KsColumnValue *
ks_column_history_values(const KsColumnHistory *history)
{
	int count = list_length(history->former_names);
	KsNameList names = {palloc(count * sizeof(char *)), count};
	XLogRecPtr *until = palloc(count * sizeof(XLogRecPtr));
	ArrayBuildState *columns = initArrayResult(INT4OID, CurrentMemoryContext, false);
	KsColumnValue *values = palloc0(6 * sizeof(KsColumnValue));

	for (int i = 0; i < count; i++)
	{
		const KsFormerName *former = list_nth(history->former_names, i);

		names.names[i] = unconstify(char *, former->name);
		until[i] = former->until;
		accumArrayResult(columns, Int32GetDatum(former->attnum), false, INT4OID,
						 CurrentMemoryContext);
	}
	values[0] = (KsColumnValue){"former_names", ks_names_param(&names)};
	values[1] = (KsColumnValue){
		"former_columns", ks_param(INT4ARRAYOID, makeArrayResult(columns, CurrentMemoryContext))};
	values[2] = (KsColumnValue){"former_until", ks_lsns_param(until, count)};
	values[3] =
		(KsColumnValue){"hidden_until", ks_lsns_param(history->hidden_until, history->nhidden)};
	values[4] =
		(KsColumnValue){"inherited_exclusions", ks_names_param(&history->inherited_exclusions)};
	return values;
}

void
ks_column_history_add_name(KsColumnHistory *history, const char *name, AttrNumber attnum,
						   XLogRecPtr until)
{
	KsFormerName *former = palloc(sizeof(KsFormerName));

	*former = (KsFormerName){name, attnum, until};
	history->former_names = lappend(history->former_names, former);
}

void
ks_column_history_hide(KsColumnHistory *history, AttrNumber attnum, XLogRecPtr until)
{
	if (attnum > history->nhidden)
	{
		XLogRecPtr *longer = palloc0(attnum * sizeof(XLogRecPtr));

		for (int i = 0; i < history->nhidden; i++)
			longer[i] = history->hidden_until[i];
		history->hidden_until = longer;
		history->nhidden = attnum;
	}
	history->hidden_until[attnum - 1] = until;
}

/* Of a name whose column is gone, only the latest use counts, so that the list stays short. */
static void
carry_name(KsColumnHistory *history, const char *name, AttrNumber attnum)
{
	ListCell *cell;

	foreach(cell, history->former_names)
	{
		const KsFormerName *earlier = lfirst(cell);

		if (strcmp(earlier->name, name) == 0 && earlier->attnum == InvalidAttrNumber)
			history->former_names = foreach_delete_current(history->former_names, cell);
	}
	ks_column_history_add_name(history, name, attnum, KS_LONG_AGO);
}

static AttrNumber
find_column(Oid relid, const char *name)
{
	return Max(get_attnum(relid, ks_string_from_utf8(name)), InvalidAttrNumber);
}

/*
 * The number in "relid" of a column that had number "attnum" among "columns".  If the column is
 * gone and has had several names, an exclusion of one still holds for the later ones.  So it gets a
 * number that no column can have, by its position in *gone.
 */
static AttrNumber
carry_number(const List *former_names, const KsNameList *columns, AttrNumber attnum, Oid relid,
			 List **gone)
{
	const char *name = attnum > 0 && attnum <= columns->count ? columns->names[attnum - 1] : "";
	AttrNumber found = find_column(relid, name);
	int nnames = name[0] != '\0';
	int position = 0;
	ListCell *cell;

	if (found != InvalidAttrNumber || attnum == InvalidAttrNumber)
		return found;
	foreach(cell, former_names)
		nnames += ((const KsFormerName *) lfirst(cell))->attnum == attnum;
	if (nnames < 2)
		return InvalidAttrNumber;

	*gone = list_append_unique_int(*gone, attnum);
	while (list_nth_int(*gone, position) != attnum)
		position++;
	return (AttrNumber) Min(MaxHeapAttributeNumber + 1 + position, PG_INT16_MAX);
}

List *
ks_column_history_carry_over(const List *former_names, const KsNameList *columns, Oid relid)
{
	KsColumnHistory carried = {NIL};
	List *gone = NIL;
	ListCell *cell;

	foreach(cell, former_names)
	{
		const KsFormerName *former = lfirst(cell);

		carry_name(&carried, former->name,
				   carry_number(former_names, columns, former->attnum, relid, &gone));
	}
	for (int i = 0; i < columns->count; i++)
	{
		if (columns->names[i][0] != '\0' && find_column(relid, columns->names[i]) == 0)
			carry_name(&carried, columns->names[i],
					   carry_number(former_names, columns, (AttrNumber) (i + 1), relid, &gone));
	}
	return carried.former_names;
}

static bool
has_name(const KsColumnHistory *history, const KsFormerName *wanted)
{
	ListCell *cell;

	foreach(cell, history->former_names)
	{
		const KsFormerName *former = lfirst(cell);

		if (former->attnum == wanted->attnum && strcmp(former->name, wanted->name) == 0)
			return true;
	}
	return false;
}

/* None is repeated, or two tables that keep swapping places would double their lists each time. */
void
ks_column_history_add_own(KsColumnHistory *history, const KsColumnHistory *earlier)
{
	ListCell *cell;

	foreach(cell, earlier->former_names)
	{
		const KsFormerName *own = lfirst(cell);

		if (own->attnum != InvalidAttrNumber && own->attnum <= MaxHeapAttributeNumber &&
			!has_name(history, own))
			ks_column_history_add_name(history, own->name, own->attnum, KS_LONG_AGO);
	}
}

bool
ks_column_history_is_reused(const KsColumnHistory *history, const char *name, AttrNumber attnum)
{
	ListCell *cell;

	foreach(cell, history->former_names)
	{
		const KsFormerName *former = lfirst(cell);

		if (former->attnum != attnum && strcmp(former->name, name) == 0)
			return true;
	}
	return false;
}
