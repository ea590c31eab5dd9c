/*
 * topic_check.c
 *		Finds the tables of a sink whose keys would meet in a compacted topic.
 */
#include "postgres.h"

#include "server/base/text.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/rows/column_names.h"
#include "server/rows/key_check.h"
#include "server/rows/topic_check.h"

KsError *
ks_topic_check_purpose(const KsSinkOptions *options, const char *topic)
{
	if (!ks_option_is(options->progress_topic, topic))
		return NULL;
	return ks_error_make(
		ERRCODE_INVALID_PARAMETER_VALUE, topic,
		psprintf("topic \"%s\" cannot hold both rows and the sink's progress", topic), NULL,
		"Omit \"progress.topic\" to have one generated.");
}

/* The names of the key's columns, unless the user vouches for its keys or it has none. */
static List *
key_to_guard(const KsTableDef *table)
{
	if (!table->options.requires_unique_key)
		return NIL;
	return ks_key_check_names(table->relid, &ks_column_names_resolve(table)->options);
}

/* A key with a schema names its table, and one with fields names its columns. */
static bool
could_meet(const KsTableDef *a, const KsTableDef *b)
{
	const KsFormatTraits *format = ks_key_format_of(&a->options);
	List *of_a = key_to_guard(a);
	List *of_b = key_to_guard(b);

	if (of_a == NIL || of_b == NIL || format->has_schema ||
		ks_key_format_of(&b->options)->has_schema || a->options.embed_schemas)
		return false;
	return !format->has_fields || !ks_key_format_of(&b->options)->has_fields || equal(of_a, of_b);
}

KsError *
ks_topic_check_keys(const KsTableDef *table)
{
	List *others;
	const KsSinkDef *sink;
	ListCell *cell;

	if (!table->is_compacted || table->options.topic_column != NULL || key_to_guard(table) == NIL ||
		(others = ks_search_same_topic(table)) == NIL ||
		(sink = ks_definition_load_part(&table->sink_id, others)) == NULL)
		return NULL;

	foreach(cell, sink->tables)
	{
		const KsTableDef *other = lfirst(cell);

		if (other->dropped || ks_definition_waits_to_join(other) || !could_meet(table, other))
			continue;
		return ks_error_make(
			ERRCODE_DUPLICATE_OBJECT, ks_table_name(table->relid),
			psprintf("tables %s and %s would overwrite each other's keys in topic \"%s\"",
					 ks_table_name(other->relid), ks_table_name(table->relid),
					 ks_string_from_utf8(table->topic)),
			"The topic is compacted, so of two rows with the same key it keeps only one.",
			"Give each table a topic of its own, with {schema} and {table} in option \"topic\".  "
			"If no two rows ever share a key, set \"key.require.unique\" to false.");
	}
	return NULL;
}
