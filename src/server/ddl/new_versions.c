/*
 * new_versions.c
 *		Records a table version at the end of DDL, and warns the connection that ran it.
 *
 * A sink that was restored from a dump gets none until resync(): the restore's own statements
 * change nothing, and its attribute numbers are not yet known.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/catalog/table_description.h"
#include "server/catalog/table_version.h"
#include "server/ddl/new_versions.h"
#include "server/ddl/silent_change.h"
#include "server/decode/reload_message.h"
#include "server/rows/column_names.h"
#include "server/rows/selection.h"
#include "server/tables/restored.h"

/* Would a new name or type of this field show in messages?  The options are resolved. */
static bool
shows(const KsTableOptions *options, const KsTableChange *change)
{
	const char *column = ks_to_utf8_lossy(change->after->column);
	bool is_name = change->type == KS_COLUMN_RENAMED;

	if (ks_name_list_has(&options->text_columns, column) &&
		(!is_name || ks_description_field_is_nested(change->after)))
		return false;
	if (ks_name_list_has(&options->key_columns, column))
		return true;
	return ks_selection_sends(options, column) && (!is_name || ks_format_of(options)->has_fields);
}

static bool
is_integer(const KsDescribedField *field)
{
	return strcmp(field->sent_as, "integer") == 0 || strcmp(field->sent_as, "bigint") == 0;
}

/* An integer reads the same in each width, unless a schema or quotes tell them apart. */
static bool
is_same_number(const KsTableOptions *options, const KsTableChange *change)
{
	return is_integer(change->before) && is_integer(change->after) &&
		   options->json_numeric_format == KS_NUMERIC_AS_NUMBER && !options->embed_schemas &&
		   !ks_format_of(options)->has_schema && !ks_key_format_of(options)->has_schema;
}

/* Warn if consumers will see a field under another name or as another type. */
static void
warn(const KsSinkDef *sink, const KsTableDef *table, const KsTableChange *change)
{
	const char *hazard;

	if (change->type == KS_COLUMN_RENAMED && shows(&table->options, change))
		hazard = psprintf("column %s of table %s is now sent as %s", change->before->path,
						  ks_table_name(table->relid), change->after->path);
	else if (change->type == KS_TYPE_CHANGED && shows(&table->options, change) &&
			 strcmp(change->before->sent_as, change->after->sent_as) != 0 &&
			 !is_same_number(&table->options, change))
		hazard = psprintf("column %s of table %s is now sent as type %s instead of %s",
						  change->after->path, ks_table_name(table->relid), change->after->type,
						  change->before->type);
	else
		return;
	ereport(WARNING,
			(errmsg("consumers of sink \"%s\" may break: %s", sink->name, hazard),
			 ks_format_of(&table->options)->has_schema
				 ? errdetail("If the schema registry finds the new schema incompatible, the sink "
							 "stops at the first row that has it.")
				 : errdetail("Rows written from now on have the new form in topic \"%s\".",
							 table->topic),
			 errhint("To keep consumers working, add a new column and drop the old one "
					 "once they no longer read it.")));
}

void
ks_new_versions_record(const List *relids)
{
	ListCell *sinks;
	ListCell *tables;
	ListCell *changes;

	foreach(sinks, relids != NIL ? ks_search_by_tables(relids) : NIL)
	{
		const KsSinkDef *sink = lfirst(sinks);

		foreach(tables, ks_restored_awaits_resync(sink) ? NIL : sink->tables)
		{
			const KsTableDef *table = lfirst(tables);
			List *recorded;

			if (table->dropped || !list_member_oid(relids, table->relid))
				continue;
			if ((recorded = ks_table_version_record(table)) == NIL)
				continue;
			ks_reload_message_write(&sink->id, table->relid);
			if (get_rel_name(table->relid) == NULL || !ks_definition_is_in_sink_at(table, KS_NOW))
				continue;

			table = ks_column_names_resolve(table);
			ks_silent_change_follow_version(table, recorded);
			foreach(changes, recorded)
				warn(sink, table, lfirst(changes));
		}
	}
}
