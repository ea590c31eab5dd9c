/*
 * selection.c
 *		A column travels if it is sent, or if a key or a route needs it.
 *
 * The primary key travels unless it is excluded, since errors name a row by it.  A key does not
 *depend on the format of the value, so where CSV needs a key column's text, that column travels
 *twice.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/rows/column_names.h"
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

void
ks_selection_add_column(const KsSelection *selection, KsFieldTree *tree, Form_pg_attribute column)
{
	const KsTableOptions *options = &selection->table->options;
	const char *name = ks_selection_name_of(column);
	bool sent = ks_selection_sends(options, name);
	bool as_text = ks_name_list_has(&options->text_columns, name);
	uint32 key_position = 0;
	bool needed;
	bool copy_text;
	KsTypeNode node;

	for (int i = 0; i < list_length(selection->default_key) && key_position == 0; i++)
	{
		if (list_nth_int(selection->default_key, i) == column->attnum)
			key_position = i + 1;
	}
	needed = key_position > 0 || ks_options_route_by(options, name);
	if (!sent && !needed)
		return;

	node = ks_type_walk_column(column, &selection->table->field_numbers);
	copy_text = sent && !as_text && ks_format_of(options)->needs_copy_text &&
				!ks_field_prints_as_copy(&node);
	if (needed || !copy_text)
	{
		KsField *field = ks_field_add_column(tree, &node, as_text);

		field->option_name = name;
		field->key_position = key_position;
		field->unsent = !sent || copy_text;
	}
	if (copy_text)
		(void) ks_field_add_column(tree, &node, true);
}
