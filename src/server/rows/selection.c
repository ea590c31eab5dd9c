/*
 * selection.c
 *		A column travels if it is sent, or if a key or a route needs it.
 *
 * The primary key travels unless it is excluded, since errors name a row by it.  A key does not
 * depend on the format of the value, so where CSV needs a key column's text, that column travels
 * twice.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "server/base/text.h"
#include "server/catalog/table.h"
#include "server/rows/column_names.h"
#include "server/rows/filter.h"
#include "server/rows/key.h"
#include "server/rows/selection.h"

KsSelection
ks_selection_of(const KsTableDef *table)
{
	const KsTableOptions *options = &table->options;
	KsSelection selection = {table, ks_key_default(table->relid)};
	ListCell *cell;

	KS_ASSERT(table->is_resolved);
	if (ks_envelope_of(options)->is_keyed && options->key_columns.count == 0)
		return selection;
	foreach(cell, selection.default_key)
	{
		const char *name = get_attname(table->relid, (AttrNumber) lfirst_int(cell), false);

		if (ks_column_names_match(&options->excluded_columns, ks_to_utf8_lossy(name)))
			return (KsSelection){table, NIL};
	}
	return selection;
}

const char *
ks_selection_name_of(Form_pg_attribute column)
{
	return ks_to_utf8_lossy(NameStr(column->attname));
}

bool
ks_selection_is_key(const KsSelection *selection, Form_pg_attribute column)
{
	const KsTableOptions *options = &selection->table->options;

	if (options->key_columns.count > 0)
		return ks_name_list_has(&options->key_columns, ks_selection_name_of(column));
	return ks_envelope_of(options)->is_keyed &&
		   list_member_int(selection->default_key, column->attnum);
}

bool
ks_selection_sends(const KsTableOptions *options, const char *name)
{
	if (options->value_column != NULL)
		return strcmp(options->value_column, name) == 0;
	return !ks_column_names_hide(options, name);
}

bool
ks_selection_filters_by(const KsTableOptions *options, const char *name)
{
	ListCell *cell;

	foreach(cell, options->filter ? ks_filter_columns(ks_string_from_utf8(options->filter)) : NIL)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	}
	return false;
}

/* How one column travels. */
typedef struct Forms
{
	KsTypeNode node;
	uint32 key_position;
	bool is_sent;
	bool has_field; /* in its own form, or with "as_text" as text */
	bool as_text;
	bool has_copy_text; /* for CSV */
} Forms;

static Forms
choose_forms(const KsSelection *selection, Form_pg_attribute column)
{
	const KsTableOptions *options = &selection->table->options;
	const char *name = ks_selection_name_of(column);
	Forms forms = {.is_sent = ks_selection_sends(options, name),
				   .as_text = ks_name_list_has(&options->text_columns, name)};
	bool needed;

	for (int i = 0; i < list_length(selection->default_key) && forms.key_position == 0; i++)
	{
		if (list_nth_int(selection->default_key, i) == column->attnum)
			forms.key_position = i + 1;
	}
	needed = forms.key_position > 0 || ks_options_route_by(options, name);
	if (!forms.is_sent && !needed)
		return forms;

	forms.node = ks_type_walk_column(column, &selection->table->field_numbers);
	forms.has_copy_text = forms.is_sent && !forms.as_text &&
						  ks_format_of(options)->needs_copy_text &&
						  !ks_field_prints_as_copy(&forms.node);
	forms.has_field = needed || !forms.has_copy_text;
	return forms;
}

void
ks_selection_add_column(const KsSelection *selection, KsFieldTree *tree, Form_pg_attribute column)
{
	Forms forms = choose_forms(selection, column);

	if (forms.has_field)
	{
		KsField *field = ks_field_add_column(tree, &forms.node, forms.as_text);

		field->option_name = ks_selection_name_of(column);
		field->key_position = forms.key_position;
		field->unsent = !forms.is_sent || forms.has_copy_text;
	}
	if (forms.has_copy_text)
		(void) ks_field_add_column(tree, &forms.node, true);
}

typedef struct Extent
{
	int depth;
	int nfields;
} Extent;

/* A KsTypeVisitor, which goes no further than it takes to pass a limit. */
static void
measure(const KsTypeNode *node, void *context)
{
	Extent *extent = context;

	extent->depth = Max(extent->depth, node->depth);
	if (++extent->nfields <= KS_MAX_FIELDS && extent->depth <= KS_MAX_TYPE_DEPTH)
		ks_type_walk_children(node, NULL, measure, extent);
}

static KsError *
too_complex(Oid relid, Form_pg_attribute column, const Extent *extent)
{
	bool is_deep = extent->depth > KS_MAX_TYPE_DEPTH;

	return ks_error_make(
		ERRCODE_PROGRAM_LIMIT_EXCEEDED, ks_table_name(relid),
		psprintf("column \"%s\" of table %s %s for a sink", NameStr(column->attname),
				 ks_table_name(relid),
				 is_deep ? "is nested too deeply" : "has too many nested attributes"),
		is_deep
			? psprintf("The limit is %d levels, counting arrays and composite types.",
					   KS_MAX_TYPE_DEPTH)
			: psprintf(
				  "The limit is %d for a table, counting columns and all that is nested in them.",
				  KS_MAX_FIELDS),
		"Add the column to \"columns.as.text\" or \"columns.exclude\", or give it a simpler type.");
}

KsError *
ks_selection_check_limits(const KsTableDef *table)
{
	KsSelection selection = {0};
	Extent extent = {0};
	HeapTuple tuple;

	for (int16 attnum = 1; (tuple = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(table->relid),
														Int16GetDatum(attnum))) != NULL;
		 attnum++)
	{
		Form_pg_attribute column = (Form_pg_attribute) GETSTRUCT(tuple);
		Forms forms;

		/* Most tables have only built-in types, which nest too little to be worth a walk. */
		if (column->attisdropped || column->atttypid < FirstGenbkiObjectId)
		{
			extent.nfields += column->attisdropped ? 0 : 2;
			continue;
		}
		if (selection.table == NULL)
			selection = ks_selection_of(table);
		forms = choose_forms(&selection, column);
		extent.nfields += forms.has_copy_text + (forms.has_field && forms.as_text);
		if (forms.has_field && !forms.as_text)
			measure(&forms.node, &extent);
		if (extent.depth > KS_MAX_TYPE_DEPTH || extent.nfields > KS_MAX_FIELDS)
			return too_complex(table->relid, column, &extent);
	}
	return NULL;
}
