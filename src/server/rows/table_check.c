/*
 * table_check.c
 *		Checks that a sink can send a table, with the options that it has for it.
 *
 * A table is accepted only if the WAL holds every one of its rows and the sink's owner may read
 * them all.  The checks read the system caches and open no relation.  So they can run before a slot
 * is made, when holding a lock could cause a deadlock that the server does not detect.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "common/options/option_table.h"
#include "common/options/parse.h"
#include "server/base/text.h"
#include "server/base/trial.h"
#include "server/base/user.h"
#include "server/catalog/table.h"
#include "server/rows/column_names.h"
#include "server/rows/filter.h"
#include "server/rows/key_check.h"
#include "server/rows/selection.h"
#include "server/rows/shape.h"
#include "server/rows/table_check.h"

static KsError *
unfit(Form_pg_class table, int sqlstate, const char *detail, const char *hint)
{
	return ks_error_make(sqlstate, ks_table_name(table->oid),
						 psprintf("a sink cannot read from %s \"%s\"",
								  table->relispartition ? "partition" : "relation",
								  NameStr(table->relname)),
						 detail, hint);
}

KsError *
ks_table_check_storage(Oid relid)
{
	Form_pg_class table = ks_table_class(relid);

	if (table == NULL)
		return NULL;
	if (table->relpersistence == RELPERSISTENCE_TEMP)
		return unfit(table, ERRCODE_WRONG_OBJECT_TYPE,
					 "Changes to a temporary table are not in the write-ahead log.",
					 "Use a permanent table.");
	if (table->relkind == RELKIND_PARTITIONED_TABLE)
		return NULL;
	if (table->relkind == RELKIND_VIEW)
		return unfit(table, ERRCODE_WRONG_OBJECT_TYPE, "A view has no rows of its own.",
					 "Name the tables that the view reads.");
	if (table->relkind != RELKIND_RELATION && table->relkind != RELKIND_MATVIEW)
		return unfit(table, ERRCODE_WRONG_OBJECT_TYPE,
					 table->relkind == RELKIND_FOREIGN_TABLE
						 ? "Changes to a foreign table are not in this server's write-ahead log."
						 : "It is not a table.",
					 table->relispartition ? "Detach the partition."
										   : "Name a table or a materialized view.");
	if (table->relpersistence == RELPERSISTENCE_UNLOGGED)
		return unfit(table, ERRCODE_WRONG_OBJECT_TYPE,
					 "Changes to an unlogged table are not in the write-ahead log.",
					 psprintf("ALTER TABLE %s SET LOGGED;", ks_table_name(relid)));
	if (table->relam != HEAP_TABLE_AM_OID)
		return unfit(table, ERRCODE_FEATURE_NOT_SUPPORTED,
					 "Only the heap access method is supported.",
					 psprintf("ALTER TABLE %s SET ACCESS METHOD heap;", ks_table_name(relid)));
	return NULL;
}

KsError *
ks_table_check_access(Oid relid, Oid owner)
{
	Form_pg_class table = ks_table_class(relid);
	const char *hint = "Name a table of your own.";

	if (table == NULL)
		return NULL;
	if (!has_privs_of_role(owner, table->relowner))
		return ks_error_make(ERRCODE_INSUFFICIENT_PRIVILEGE, ks_table_name(relid),
							 psprintf("must be owner of table \"%s\"", NameStr(table->relname)),
							 "The owner of a sink must own its tables.",
							 psprintf("Use a sink of role \"%s\", or of a member of it.",
									  GetUserNameFromId(table->relowner, false)));
	if (relid < FirstNormalObjectId)
		return unfit(table, ERRCODE_WRONG_OBJECT_TYPE, "It is a system catalog.", hint);
	if (getExtensionOfObject(RelationRelationId, relid) == get_extension_oid("kafka_sink", false))
		return unfit(table, ERRCODE_WRONG_OBJECT_TYPE, "It is part of kafka_sink.", hint);
	if (check_enable_rls(relid, owner, true) == RLS_ENABLED)
		return unfit(
			table, ERRCODE_INSUFFICIENT_PRIVILEGE,
			"Row-level security applies to the sink's owner, but a sink sends every row.",
			"Use a sink of a role with BYPASSRLS, or set the table to NO FORCE ROW LEVEL SECURITY.");
	return NULL;
}

KsError *
ks_table_check_overlap(Oid relid, const List *relids)
{
	Form_pg_class table = ks_table_class(relid);
	ListCell *cell;

	if (table == NULL || !table->relispartition)
		return NULL;
	foreach(cell, get_partition_ancestors(relid))
	{
		if (list_member_oid(relids, lfirst_oid(cell)))
			return ks_error_make(ERRCODE_DUPLICATE_OBJECT, ks_table_name(relid),
								 psprintf("a sink cannot have both %s and its partition %s",
										  ks_table_name(lfirst_oid(cell)), ks_table_name(relid)),
								 "A partitioned table stands for all its partitions.",
								 "Leave the partition out, or give it a sink of its own.");
	}
	return NULL;
}

/* The cache would match a name that is too long by its first bytes, so that is ruled out first. */
static AttrNumber
find_column(Oid relid, const char *name)
{
	if (strlen(name) >= NAMEDATALEN)
		return InvalidAttrNumber;
	return get_attnum(relid, name);
}

/* The name of a column that differs from this one only in letter case, or NULL. */
static const char *
find_in_other_case(Form_pg_class table, const char *name)
{
	for (int number = 1; number <= table->relnatts; number++)
	{
		const char *candidate = get_attname(table->oid, (AttrNumber) number, true);

		if (candidate != NULL && pg_strcasecmp(candidate, name) == 0)
			return candidate;
	}
	return NULL;
}

/* Has the table the column that this option names? */
static KsError *
check_column(Form_pg_class table, const char *option, const char *name)
{
	const char *meant;

	if (find_column(table->oid, name) > 0)
		return NULL;
	meant = find_in_other_case(table, name);
	return ks_error_make(
		ERRCODE_UNDEFINED_COLUMN, ks_table_name(table->oid),
		psprintf("column \"%s\" of table \"%s\" does not exist", name, NameStr(table->relname)),
		psprintf("Sink option \"%s\" names it.", option),
		meant ? psprintf("Perhaps you meant \"%s\": letter case matters here.", meant)
			  : "Change the option, or add the column to the table.");
}

/* Does the option merely say what to do with each of some columns, if the table has it? */
static bool
is_list(const KsOptionSpec *spec)
{
	return spec->type == &ks_columns_option && strcmp(spec->name, "key.column") != 0;
}

/* The base type of a column that is known to exist. */
static Oid
column_type(Form_pg_class table, const char *utf8_name)
{
	return getBaseType(
		get_atttype(table->oid, find_column(table->oid, ks_string_from_utf8(utf8_name))));
}

/* Is the column, unless "name" is NULL, of one of these types?  InvalidOid ends them. */
static KsError *
check_column_type(Form_pg_class table, const char *option, const char *name, const Oid *types,
				  const char *type_names)
{
	Oid type;

	if (name == NULL)
		return NULL;
	type = column_type(table, name);
	for (; OidIsValid(*types); types++)
	{
		if (*types == type)
			return NULL;
	}
	return ks_error_make(ERRCODE_DATATYPE_MISMATCH, ks_table_name(table->oid),
						 psprintf("column \"%s\" of table \"%s\" does not fit sink option \"%s\"",
								  ks_string_from_utf8(name), NameStr(table->relname), option),
						 psprintf("It is of type %s.", format_type_be(type)),
						 psprintf("Name a column of type %s.", type_names));
}

/* The columns that choose a message's topic, partition, headers and time. */
static KsError *
check_routing_types(Form_pg_class table, const KsTableOptions *options)
{
	static const Oid integers[] = {INT2OID, INT4OID, INT8OID, InvalidOid};
	static const Oid texts[] = {TEXTOID, VARCHAROID, NAMEOID, InvalidOid};
	static const Oid headers[] = {JSONOID, JSONBOID, BYTEAOID, InvalidOid};
	static const Oid times[] = {TIMESTAMPTZOID, TIMESTAMPOID, INT8OID, InvalidOid};
	const char *topic = options->topic_column;
	KsError *errors[] = {
		check_column_type(table, "partition.column", options->partition_column, integers,
						  "smallint, integer or bigint"),
		check_column_type(table, "topic.partitions.column", options->topic_partitions_column,
						  integers, "smallint, integer or bigint"),
		check_column_type(table, "topic.retention.column", options->topic_retention_column,
						  integers, "smallint, integer or bigint"),
		check_column_type(table, "topic.column",
						  topic != NULL && !type_is_enum(column_type(table, topic)) ? topic : NULL,
						  texts, "text, varchar or name, or of an enum"),
		check_column_type(table, "headers.column", options->headers_column, headers,
						  "json, jsonb or bytea"),
		check_column_type(table, "timestamp.column", options->timestamp_column, times,
						  "timestamptz, timestamp or bigint"),
	};

	for (size_t i = 0; i < lengthof(errors); i++)
	{
		if (errors[i] != NULL)
			return errors[i];
	}
	return NULL;
}

/* Do "columns" and "columns.exclude" leave exactly one? */
static KsError *
check_raw_column(Form_pg_class table, const KsTableOptions *options)
{
	KsNameList names = ks_column_names_of(table->oid);
	int count = 0;

	for (int i = 0; i < names.count; i++)
		count += names.names[i][0] != '\0' && !ks_column_names_hide(options, names.names[i]);
	if (count == 1)
		return NULL;
	return ks_error_make(
		ERRCODE_INVALID_PARAMETER_VALUE, ks_table_name(table->oid),
		psprintf("table \"%s\" has %d columns to send", NameStr(table->relname), count),
		"Format \"raw\" sends the bytes of one column.",
		"Name that column in sink option \"value.column\".");
}

typedef struct FilterTrial
{
	Form_pg_class table;
	const char *filter;
} FilterTrial;

/*
 * Compile the filter as the worker will.  Opening the table would lock it, so its attributes are
 * taken from the cache.
 */
static void
compile_filter(void *argument)
{
	const FilterTrial *trial = argument;
	Form_pg_class table = trial->table;
	TupleDesc attributes = CreateTemplateTupleDesc(table->relnatts);

	for (int i = 0; i < table->relnatts; i++)
	{
		HeapTuple tuple =
			SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(table->oid), Int16GetDatum(i + 1));
		Form_pg_attribute column = TupleDescAttr(attributes, i);

		if (HeapTupleIsValid(tuple))
			memcpy(column, GETSTRUCT(tuple), ATTRIBUTE_FIXED_PART_SIZE);
		else
			column->attisdropped = true;
	}

	(void) ks_user_become(table->relowner, 0);
	ks_shape_fix_settings(pstrdup(GetConfigOption("lc_monetary", false, false)), false);
	(void) ks_shape_compile(ks_filter_analyze(trial->filter, attributes));
}

/*
 * Reading a constant of the filter can run the code of a column's type, and the current user may be
 * a superuser who merely alters the table.  So it is done as the table's owner, in a subtransaction
 * that is rolled back.
 *
 * The sink's "owner" can name types too.  So if that role lacks the rights of the table's owner,
 * the filter could be read as neither of them, and is not checked.
 */
static KsError *
check_filter(Form_pg_class table, Oid owner, const char *filter)
{
	const ErrorData *error;

	if (!has_privs_of_role(owner, table->relowner) ||
		(error = ks_trial(compile_filter, &(FilterTrial){table, filter})) == NULL)
		return NULL;
	return ks_error_make(
		error->sqlerrcode, ks_table_name(table->oid),
		psprintf("sink option \"filter\" does not fit table \"%s\"", NameStr(table->relname)),
		error->detail ? error->detail : psprintf("It fails with: %s.", error->message),
		error->hint ? error->hint : "Write a condition on the table's columns.");
}

static KsError *
check_value_column(Form_pg_class table, const KsTableOptions *options)
{
	if (options->value_column == NULL)
		return ks_format_of(options)->is_one_column ? check_raw_column(table, options) : NULL;
	if (!ks_column_names_match(&options->excluded_columns, options->value_column))
		return NULL;
	return ks_error_make(ERRCODE_INVALID_PARAMETER_VALUE, ks_table_name(table->oid),
						 psprintf("column \"%s\" of table \"%s\" is excluded",
								  ks_string_from_utf8(options->value_column),
								  NameStr(table->relname)),
						 "Sink option \"value.column\" names it.",
						 "Name another column, or give the table an empty \"columns.exclude\".");
}

/* Has it the columns that the options and the filter need, with fitting types? */
static KsError *
check_columns(Oid relid, Oid owner, const KsTableOptions *options)
{
	Form_pg_class table = ks_table_class(relid);
	KsError *err = NULL;

	if (table == NULL)
		return NULL;
	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
	{
		KsNameList names = is_list(spec) ? (KsNameList){0} : ks_option_columns(spec, options);

		for (int i = 0; i < names.count && err == NULL; i++)
			err = check_column(table, spec->name, ks_string_from_utf8(names.names[i]));
	}
	if (err == NULL)
		err = check_routing_types(table, options);
	if (err == NULL)
		err = check_value_column(table, options);
	if (err == NULL && options->filter != NULL)
		err = check_filter(table, owner, ks_string_from_utf8(options->filter));
	return err;
}

/* An exclusion need match nothing, but one in the wrong case would let its column through. */
static List *
check_lists(Oid relid, const KsTableOptions *options)
{
	Form_pg_class table = ks_table_class(relid);
	List *errors = NIL;

	for (const KsOptionSpec *spec = ks_option_table; table != NULL && spec->name != NULL; spec++)
	{
		KsNameList names = is_list(spec) ? ks_option_columns(spec, options) : (KsNameList){0};

		for (int i = 0; i < names.count; i++)
		{
			const char *name = ks_string_from_utf8(names.names[i]);
			const char *meant = find_in_other_case(table, name);

			if (names.names != options->excluded_columns.names ||
				(meant != NULL && !ks_column_names_hide(options, ks_to_utf8_lossy(meant))))
				errors = ks_error_collect(errors, check_column(table, spec->name, name));
		}
	}
	return errors;
}

/* The table and its partitions. */
static List *
with_partitions(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
			   ? find_all_inheritors(relid, NoLock, NULL)
			   : list_make1_oid(relid);
}

KsError *
ks_table_check_rows(const KsTableDef *table, Oid owner)
{
	const KsTableOptions *options = &table->options;
	KsError *err = check_columns(table->relid, owner, options);

	KS_ASSERT(table->is_resolved);
	if (err == NULL)
		err = ks_key_check_exists(table);
	if (err == NULL)
		err = ks_key_check_immediate(table->relid, options, table->relid);
	if (err == NULL && !table->may_exclude_key)
		err = ks_key_check_not_excluded(table->relid, options);
	return err != NULL ? err : ks_selection_check_limits(table);
}

KsError *
ks_table_check_partitions(Oid relid, const KsTableOptions *options)
{
	List *leaves = with_partitions(relid);
	KsError *err = NULL;

	for (int i = 0; i < list_length(leaves) && err == NULL; i++)
	{
		if ((err = ks_table_check_storage(list_nth_oid(leaves, i))) == NULL)
			err = ks_key_check_immediate(relid, options, list_nth_oid(leaves, i));
	}
	return err;
}

List *
ks_table_check_options(Oid relid, Oid owner, const KsTableOptions *options, bool is_named)
{
	KsError *err = check_columns(relid, owner, options);
	List *errors = ks_error_collect(check_lists(relid, options), err);

	if (err != NULL)
		return errors;
	errors = ks_error_collect(errors, ks_key_check_not_excluded(relid, options));
	if (is_named)
		errors = ks_error_collect(errors, ks_table_check_partitions(relid, options));
	return ks_error_collect(errors, ks_key_check_unique(relid, options));
}

KsError *
ks_table_check(Oid relid, Oid owner, const KsTableOptions *options, const List *relids,
			   bool is_named)
{
	KsError *err = ks_table_check_access(relid, owner);
	List *errors;

	if (err == NULL && is_named)
		err = ks_table_check_storage(relid);
	if (err == NULL)
		err = ks_table_check_overlap(relid, relids);
	if (err == NULL && (errors = ks_table_check_options(relid, owner, options, is_named)) != NIL)
		err = linitial(errors);
	return err;
}
