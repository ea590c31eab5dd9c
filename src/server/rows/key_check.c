/*
 * key_check.c
 *		Checks that a table's key exists, changes one row at a time, and is in the WAL.
 *
 * Of a row that is updated or deleted, the WAL holds only the replica identity, which each
 * partition has for itself.  The columns of a filter must be in it too, or we could not tell that a
 * row no longer passes.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "lib/stringinfo.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/table.h"
#include "server/rows/column_names.h"
#include "server/rows/filter.h"
#include "server/rows/key.h"
#include "server/rows/key_check.h"

/* The columns of "key.column", or else those of the default key. */
static List *
key_attnums(Oid relid, const KsTableOptions *options)
{
	List *attnums = NIL;

	for (int i = 0; i < options->key_columns.count; i++)
		attnums = lappend_int(
			attnums, get_attnum(relid, ks_string_from_utf8(options->key_columns.names[i])));
	return attnums != NIL ? attnums : ks_key_default(relid);
}

/* A list of String.  Columns that are gone are left out. */
static List *
names_of(Oid relid, const List *attnums)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, attnums)
	{
		char *name = get_attname(relid, (AttrNumber) lfirst_int(cell), true);

		if (name != NULL)
			names = lappend(names, makeString(name));
	}
	return names;
}

List *
ks_key_check_default_names(Oid relid)
{
	return names_of(relid, ks_key_default(relid));
}

List *
ks_key_check_names(Oid relid, const KsTableOptions *options)
{
	if (!ks_envelope_of(options)->is_keyed && options->key_columns.count == 0)
		return NIL;
	return names_of(relid, key_attnums(relid, options));
}

/* The start of the statement that alters the relation, for hints. */
static const char *
command_for(Oid relid)
{
	return psprintf("ALTER %s %s",
					get_rel_relkind(relid) == RELKIND_MATVIEW ? "MATERIALIZED VIEW" : "TABLE",
					ks_table_name(relid));
}

/* A compacted topic takes no message with no key. */
static bool
can_do_without(const KsTableDef *table)
{
	return ks_envelope_of(&table->options)->allows_keyless_table && !table->is_compacted;
}

KsError *
ks_key_check_exists(const KsTableDef *table)
{
	Oid relid = table->relid;

	if (!ks_envelope_of(&table->options)->is_keyed || can_do_without(table) ||
		get_rel_name(relid) == NULL || key_attnums(relid, &table->options) != NIL)
		return NULL;
	return ks_error_make(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, ks_table_name(relid),
		psprintf("table %s has no key", ks_table_name(relid)),
		"A mirror needs a primary key, a unique index on NOT NULL columns, or sink option "
		"\"key.column\".",
		get_rel_relkind(relid) == RELKIND_MATVIEW
			? "No column of a materialized view is NOT NULL, so name the columns of a unique "
			  "index in \"key.column\"."
			: psprintf("Run %s ADD PRIMARY KEY (...); or name a key in \"key.column\".",
					   command_for(relid)));
}

KsError *
ks_key_check_immediate(Oid relid, const KsTableOptions *options, Oid leaf)
{
	List *attnums = NIL;
	const char *index;
	ListCell *cell;

	foreach(cell, ks_envelope_of(options)->is_keyed ? ks_key_check_names(relid, options) : NIL)
		attnums = lappend_int(attnums, get_attnum(leaf, strVal(lfirst(cell))));
	if (attnums == NIL || (index = ks_key_deferrable_index(leaf, attnums)) == NULL)
		return NULL;
	return ks_error_make(
		ERRCODE_FEATURE_NOT_SUPPORTED, ks_table_name(leaf),
		psprintf("the key of table %s is deferrable", ks_table_name(leaf)),
		"Two rows can have one key for a moment, and the first to give it up would delete the "
		"other's message.",
		psprintf("Run %s DROP CONSTRAINT %s, ADD ... NOT DEFERRABLE; or name another key in "
				 "\"key.column\".",
				 command_for(leaf), quote_identifier(index)));
}

KsError *
ks_key_check_not_excluded(Oid relid, const KsTableOptions *options)
{
	ListCell *cell;

	foreach(cell, options->excluded_columns.count > 0 ? ks_key_check_names(relid, options) : NIL)
	{
		const char *name = strVal(lfirst(cell));

		if (ks_column_names_match(&options->excluded_columns, ks_to_utf8_lossy(name)))
			return ks_error_make(
				ERRCODE_INVALID_PARAMETER_VALUE, ks_table_name(relid),
				psprintf("key column \"%s\" of table %s is excluded", name, ks_table_name(relid)),
				"Its values would still be sent, in the key of each message.",
				"Name another key in \"key.column\", or give the table an empty "
				"\"columns.exclude\".  To leave the column out of the value alone, list the "
				"others in \"columns\".");
	}
	return NULL;
}

/* Is the column in the replica identity, if the leaf has it?  "needed_by" is a noun. */
static KsError *
check_logged(Oid leaf, char identity, const char *column, const char *needed_by)
{
	if (get_attnum(leaf, column) <= 0 || ks_key_is_logged(leaf, identity, column))
		return NULL;
	return ks_error_make(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, ks_table_name(leaf),
		psprintf("the replica identity of %s %s lacks column \"%s\"",
				 get_rel_relispartition(leaf) ? "partition" : "table", ks_table_name(leaf), column),
		psprintf("The %s needs the old value of column \"%s\" when a row is updated or deleted.",
				 needed_by, column),
		psprintf("%s REPLICA IDENTITY FULL;", command_for(leaf)));
}

KsError *
ks_key_check_identity(const KsTableDef *table, Oid leaf, char identity)
{
	const KsTableOptions *options = &table->options;
	List *key_names;
	List *filtered;
	KsError *err = NULL;

	KS_ASSERT(table->is_resolved);
	if (identity == REPLICA_IDENTITY_FULL ||
		!(ks_options_send(options, KS_OP_UPDATE) || ks_options_send(options, KS_OP_DELETE)))
		return NULL;

	/* With no key, only a whole old row can say which one went. */
	if ((key_names = ks_key_check_names(table->relid, options)) == NIL)
		return !can_do_without(table)
				   ? NULL
				   : ks_error_make(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, ks_table_name(leaf),
								   psprintf("table %s has no key", ks_table_name(leaf)),
								   "To send messages with no key, the sink needs whole old rows.",
								   psprintf("Add a primary key, or run %s REPLICA IDENTITY FULL;",
											command_for(leaf)));

	filtered = options->filter ? ks_filter_columns(ks_string_from_utf8(options->filter)) : NIL;
	for (int i = 0; i < list_length(key_names) && err == NULL; i++)
		err = check_logged(leaf, identity, strVal(list_nth(key_names, i)), "key");
	for (int i = 0; i < list_length(filtered) && err == NULL; i++)
		err = check_logged(leaf, identity, list_nth(filtered, i), "filter");
	return err;
}

KsError *
ks_key_check_partition_column(const KsTableDef *table, Oid leaf, char identity)
{
	const KsTableOptions *options = &table->options;

	KS_ASSERT(table->is_resolved);
	if (options->partition_column == NULL || identity == REPLICA_IDENTITY_FULL ||
		!(ks_options_send(options, KS_OP_UPDATE) || ks_options_send(options, KS_OP_DELETE)))
		return NULL;
	return check_logged(leaf, identity, ks_string_from_utf8(options->partition_column),
						"partitioner");
}

/*
 * A topic that mirrors its table has one message for a key, so rows that share a key would be lost.
 * The other envelopes keep every event, and their key may well be chosen just to group rows in a
 * partition.
 */
KsError *
ks_key_check_unique(Oid relid, const KsTableOptions *options)
{
	List *attnums = key_attnums(relid, options);
	StringInfoData columns;
	ListCell *cell;

	if (!ks_envelope_of(options)->mirrors_table || !options->requires_unique_key ||
		attnums == NIL || ks_key_is_unique(relid, attnums))
		return NULL;

	initStringInfo(&columns);
	foreach(cell, names_of(relid, attnums))
		appendStringInfo(&columns, "%s%s", columns.len > 0 ? ", " : "",
						 quote_identifier(strVal(lfirst(cell))));
	return ks_error_make(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, ks_table_name(relid),
		psprintf("no unique index covers the key of table %s", ks_table_name(relid)),
		"In an upsert topic, rows that share a key would overwrite and delete each other.",
		psprintf("Run %s (%s); or add a unique column to \"key.column\". If no two rows ever "
				 "share a key, set \"key.require.unique\" to false.",
				 get_rel_relkind(relid) == RELKIND_MATVIEW
					 ? psprintf("CREATE UNIQUE INDEX ON %s", ks_table_name(relid))
					 : psprintf("%s ADD UNIQUE", command_for(relid)),
				 columns.data));
}
