/*
 * key_check.c
 *		Checks that a table's key exists, changes one row at a time, and is in the WAL.
 *
 * Of a row that is updated or deleted, the WAL holds only the replica identity, which each
 * partition has for itself.  The columns of a filter must be in it too, or we could not tell that a
 * row no longer passes.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "lib/stringinfo.h"
#include "nodes/value.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/base/text.h"
#include "server/catalog/table.h"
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

/* The start of the statement that alters the relation, for hints. */
static const char *
command_for(Oid relid)
{
	return psprintf("ALTER %s %s",
					get_rel_relkind(relid) == RELKIND_MATVIEW ? "MATERIALIZED VIEW" : "TABLE",
					ks_table_name(relid));
}

static KsError *
lacks_key(Oid relid)
{
	const char *other =
		psprintf("\"key.column\" after %s REPLICA IDENTITY FULL;", command_for(relid));

	return ks_error_make(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, ks_table_name(relid),
		psprintf("table %s has no key", ks_table_name(relid)),
		"A keyed envelope needs a primary key, a replica identity index or sink option "
		"\"key.column\".",
		get_rel_relkind(relid) == RELKIND_MATVIEW
			? psprintf("Name its unique columns in %s", other)
			: psprintf("Run %s ADD PRIMARY KEY (...); or name a key in %s", command_for(relid),
					   other));
}

/* Passes if there is no key. */
static KsError *
check_immediate(Oid relid, const List *key_names)
{
	List *attnums = NIL;
	const char *index;
	ListCell *cell;

	foreach(cell, key_names)
		attnums = lappend_int(attnums, get_attnum(relid, strVal(lfirst(cell))));
	if (attnums == NIL || (index = ks_key_deferrable_index(relid, attnums)) == NULL)
		return NULL;
	return ks_error_make(
		ERRCODE_FEATURE_NOT_SUPPORTED, ks_table_name(relid),
		psprintf("the key of table %s is deferrable", ks_table_name(relid)),
		"Two rows can have one key for a moment, and the first to give it up would delete the "
		"other's message.",
		psprintf("Run %s DROP CONSTRAINT %s, ADD ... NOT DEFERRABLE; or name another key in "
				 "\"key.column\".",
				 command_for(relid), quote_identifier(index)));
}

/* Is the column in the replica identity?  "needed_by" is "key" or "filter". */
static KsError *
check_logged(Oid leaf, const char *column, const char *needed_by)
{
	if (ks_key_is_logged(leaf, column))
		return NULL;
	return ks_error_make(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, ks_table_name(leaf),
		psprintf("the replica identity of %s %s lacks column \"%s\"",
				 get_rel_relispartition(leaf) ? "partition" : "table", ks_table_name(leaf), column),
		psprintf("The %s needs the column's old value when a row is updated or deleted.",
				 needed_by),
		psprintf("%s REPLICA IDENTITY FULL;", command_for(leaf)));
}

/* Debezium sends the rows of a table with no key.  Only a whole old row can say which one went. */
static KsError *
check_keyless(Oid leaf)
{
	Form_pg_class table = ks_table_class(leaf);

	if (table == NULL || table->relreplident == REPLICA_IDENTITY_FULL)
		return NULL;
	return ks_error_make(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, ks_table_name(leaf),
		psprintf("table %s has no key", ks_table_name(leaf)),
		"To send messages with no key, the debezium envelope needs whole old rows.",
		psprintf("Add a primary key, or run %s REPLICA IDENTITY FULL;", command_for(leaf)));
}

/* Is all that we need of an old row in the replica identity of this very table or partition? */
static KsError *
check_identity(Oid leaf, const List *key_names, const KsTableOptions *options)
{
	List *filtered =
		options->filter ? ks_filter_columns(ks_string_from_utf8(options->filter)) : NIL;
	KsError *err = key_names != NIL ? NULL : check_keyless(leaf);

	for (int i = 0; i < list_length(key_names) && err == NULL; i++)
		err = check_logged(leaf, strVal(list_nth(key_names, i)), "key");
	for (int i = 0; i < list_length(filtered) && err == NULL; i++)
		err = check_logged(leaf, list_nth(filtered, i), "filter");
	return err;
}

static KsError *
check_leaf(Oid leaf, const List *key_names, const KsTableOptions *options)
{
	KsError *err = check_immediate(leaf, key_names);

	return err != NULL ? err : check_identity(leaf, key_names, options);
}

KsError *
ks_key_check_child(const KsTableDef *table, Oid child)
{
	const KsTableOptions *options = &table->options;

	if (!ks_envelope_of(options)->is_keyed)
		return NULL;
	return check_identity(child, names_of(table->relid, key_attnums(table->relid, options)),
						  options);
}

KsError *
ks_key_check_after_ddl(Oid relid, const KsTableOptions *options, const List *leaves)
{
	List *key_names;
	KsError *err;

	if (!ks_envelope_of(options)->is_keyed || get_rel_name(relid) == NULL)
		return NULL;
	key_names = names_of(relid, key_attnums(relid, options));
	if (key_names == NIL && !ks_envelope_of(options)->allows_keyless_table)
		return lacks_key(relid);

	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return check_leaf(relid, key_names, options);

	err = check_immediate(relid, key_names);
	for (int i = 0; i < list_length(leaves) && err == NULL; i++)
	{
		Oid leaf = list_nth_oid(leaves, i);

		if (get_rel_relkind(leaf) == RELKIND_RELATION && get_rel_relispartition(leaf) &&
			list_member_oid(get_partition_ancestors(leaf), relid))
			err = check_leaf(leaf, key_names, options);
	}
	return err;
}

/*
 * A topic that mirrors its table has one message for a key, so rows that share a key would be lost.
 * The other envelopes keep every event, and their key may well be chosen just to group rows in a
 * partition.
 */
static KsError *
check_unique(Oid relid, const KsTableOptions *options)
{
	List *attnums = key_attnums(relid, options);
	StringInfoData columns;
	ListCell *cell;

	if (!ks_envelope_of(options)->mirrors_table || !options->requires_unique_key ||
		ks_key_is_unique(relid, attnums))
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

KsError *
ks_key_check(Oid relid, const KsTableOptions *options)
{
	KsError *err;

	if (!ks_envelope_of(options)->is_keyed || get_rel_name(relid) == NULL)
		return NULL;
	err = ks_key_check_after_ddl(relid, options, find_all_inheritors(relid, NoLock, NULL));
	return err != NULL ? err : check_unique(relid, options);
}
