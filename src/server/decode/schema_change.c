/*
 * schema_change.c
 *		Turns a decoded table version into the row that common/batch/schema_change.h describes.
 *
 * A version is inserted at the end of its DDL, so the catalogs as of that insert show the table as
 * it has just become.
 */
#include "postgres.h"

#include "common/base/json_scan.h"
#include "common/batch/schema_change.h"
#include "server/base/text.h"
#include "server/catalog/table_version.h"
#include "server/decode/schema_change.h"
#include "server/decode/table_cache.h"
#include "server/rows/column_names.h"
#include "server/rows/table_check.h"

static KsStandaloneChunk schema_changes = {
	.schema = {.fields = (KsField *) ks_schema_change_fields,
			   .nfields = KS_SCHEMA_CHANGE_FIELDS,
			   .role = KS_SCHEMA_OF_SCHEMA_CHANGES},
};

static void
append_bytes(KsColumnBuilder *column, KsBytes bytes)
{
	if (bytes.data == NULL)
	{
		ks_column_append_null(column);
		return;
	}
	ks_buffer_append(&column->values, bytes.data, bytes.length);
	(void) ks_column_end_bytes(column);
}

static KsBytes
utf8_of(const char *text)
{
	const char *utf8 = ks_to_utf8_lossy(text);

	return (KsBytes){utf8, strlen(utf8)};
}

/* The string that a change's JSON object has for this field; absent if it has none. */
static KsBytes
text_of(KsBytes change, int field)
{
	KsBytes value =
		ks_json_member(change, psprintf("\"%s\"", ks_schema_change_fields[field].label));
	KsBuffer text;

	if (value.data == NULL)
		return value;
	ks_buffer_init(&text);
	(void) ks_json_unquote(&text, value);
	return ks_buffer_bytes(&text);
}

/* A version records more kinds of change than messages have names for.  A list of KsBytes. */
static List *
changes_to_send(KsBytes json_array)
{
	List *changes = NIL;
	KsBytes change;

	for (bool more = ks_json_enter(&json_array, '['); more && ks_json_next(&json_array, &change);)
	{
		KsBytes type = text_of(change, KS_SCHEMA_CHANGE_TYPE);

		for (const char *const *name = ks_schema_change_types; *name != NULL; name++)
		{
			if (ks_json_is(type, *name))
				changes = lappend(changes, memcpy(palloc(sizeof(change)), &change, sizeof(change)));
		}
	}
	return changes;
}

/* The table's encoded schema; absent if the table is gone, or cannot be sent as it then was. */
static KsBytes
schema_of(Oid relid, XLogRecPtr lsn)
{
	const KsTableDef *table = ks_table_cache_definition(relid);
	Relation relation = table != NULL ? RelationIdGetRelation(relid) : NULL;
	KsBytes schema = {0};

	if (RelationIsValid(relation))
	{
		KsTableDef unfiltered = *ks_column_names_resolve_at(ks_definition_at(table, lsn), lsn, lsn);

		/* The filter is the current one, and may name a column that this version lacks. */
		unfiltered.options.filter = NULL;
		if (ks_table_check_rows(&unfiltered, ks_table_cache_sink()->owner) == NULL)
			schema = ks_shape_schema(ks_shape_build(relation, &unfiltered, 0));
		RelationClose(relation);
	}
	return schema;
}

void
ks_schema_change_feed(KsFeed *feed, Relation relation, HeapTuple tuple, XLogRecPtr lsn)
{
	const KsSinkDef *sink = ks_table_cache_sink();
	KsColumnBuilder *columns;
	KsDecodedVersion version;
	List *changes;
	KsBytes schema;
	ListCell *cell;

	schema_changes.schema.topic = sink->options.schema_changes_topic;
	if (schema_changes.schema.topic == NULL || !ks_feed_change_is_new(feed) ||
		!ks_table_version_from_tuple(&sink->id, relation, tuple, &version) ||
		(changes = changes_to_send(utf8_of(version.changes_json))) == NIL)
		return;
	schema = schema_of(version.relid, lsn);

	columns = ks_feed_begin_standalone_row(feed, &schema_changes);
	append_bytes(&columns[KS_SCHEMA_CHANGE_KEYSPACE], utf8_of(version.namespace_name));
	append_bytes(&columns[KS_SCHEMA_CHANGE_TABLE], utf8_of(version.table));
	ks_column_append_fixed(&columns[KS_SCHEMA_CHANGE_VERSION], &version.number,
						   sizeof(version.number));
	ks_column_append_fixed(&columns[KS_SCHEMA_CHANGE_EFFECTIVE_FROM], &version.effective_from,
						   sizeof(version.effective_from));
	append_bytes(&columns[KS_SCHEMA_CHANGE_SHAPE], schema);
	foreach(cell, changes)
	{
		for (int field = KS_SCHEMA_CHANGE_TYPE; field < KS_SCHEMA_CHANGE_FIELDS; field++)
			append_bytes(&columns[field], text_of(*(KsBytes *) lfirst(cell), field));
		ks_column_end_struct(&columns[KS_SCHEMA_CHANGE_ITEM]);
	}
	ks_column_end_array(&columns[KS_SCHEMA_CHANGE_LIST], 1, &(int){list_length(changes)});
	ks_feed_add_change(feed, &schema_changes.chunk, KS_OP_INSERT);
}
