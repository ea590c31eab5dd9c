/*
 * table_problem.c
 *		Finds the tables that a sink cannot send for now, and puts the reason into words.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/options/rules.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/lent_identity.h"
#include "server/catalog/search.h"
#include "server/catalog/table.h"
#include "server/decode/table_problem.h"
#include "server/rows/column_names.h"
#include "server/rows/key_check.h"
#include "server/rows/table_check.h"
#include "server/rows/topic_check.h"

bool
ks_table_problem_may_read(Oid role, const FormData_pg_class *table)
{
	return has_privs_of_role(role, table->relowner) &&
		   (!table->relrowsecurity || !table->relforcerowsecurity || has_bypassrls_privilege(role));
}

/* For a table that the sink's owner may not read. */
static KsError *
describe(const KsSinkDef *sink, const FormData_pg_class *table)
{
	const char *name = quote_qualified_identifier(get_namespace_name(table->relnamespace),
												  NameStr(table->relname));
	const char *sink_name = quote_literal_cstr(sink->name);
	const char *owner = GetUserNameFromId(sink->owner, true);
	const char *message;
	const char *mend;

	owner = owner != NULL ? quote_identifier(owner) : "...";
	if (has_privs_of_role(sink->owner, table->relowner))
	{
		message = psprintf("row-level security on table %s applies to the sink's owner", name);
		mend =
			psprintf("Give role %s BYPASSRLS, or run ALTER TABLE %s NO FORCE ROW LEVEL SECURITY;",
					 owner, name);
	}
	else
	{
		message = psprintf("the sink's owner no longer owns table %s", name);
		mend = psprintf("Give the table back: ALTER TABLE %s OWNER TO %s;", name, owner);
	}
	return ks_error_make(
		ERRCODE_INSUFFICIENT_PRIVILEGE, name, message, NULL,
		psprintf("%s Or give the sink to a role that may read all its tables: SELECT "
				 "kafka_sink.set_owner(%s, ...); Or do without the table: SELECT "
				 "kafka_sink.remove_table(%s, %s);",
				 mend, sink_name, sink_name, quote_literal_cstr(name)));
}

/* Why a table that has yet to join cannot.  Options were checked for all others. */
static KsError *
check_arrival(const KsSinkDef *sink, const KsTableDef *table)
{
	KsError *err = ks_topic_check_purpose(&sink->options, table->topic);
	KsError invalid;

	if (err == NULL && !ks_options_check(&sink->options, &table->options, &invalid))
		err = ks_error_copy(&invalid);
	return err != NULL ? err : ks_topic_check_keys(table);
}

/* A leaf is given the identity that it lacks once its table joins, unless it cannot be. */
static KsError *
check_identities(const KsSinkDef *sink, const KsTableDef *table, bool has_joined)
{
	ListCell *cell;

	foreach(cell, ks_envelope_of(&table->options)->is_keyed ? ks_inheritance_leaves(table) : NIL)
	{
		Form_pg_class leaf = ks_table_class(lfirst_oid(cell));
		KsError *err = leaf != NULL && leaf->relkind != RELKIND_PARTITIONED_TABLE
						   ? ks_key_check_identity(table, leaf->oid, leaf->relreplident)
						   : NULL;
		const char *publication = err != NULL ? ks_lent_identity_obstacle(leaf->oid) : NULL;

		if (publication != NULL)
			return ks_error_make(
				err->sqlstate, err->object, ks_error_message(err), ks_error_detail(err),
				psprintf(
					"With REPLICA IDENTITY FULL, updates would fail, because publication \"%s\" "
					"has a column list or leaves out a generated column.  Use an index with the "
					"needed columns as the identity.",
					publication));
		if (err != NULL && (has_joined || !ks_lent_identity_is_allowed(leaf->oid, sink->owner)))
			return err;
	}
	return NULL;
}

KsError *
ks_table_problem_of_definition(const KsSinkDef *sink, const KsTableDef *table)
{
	bool has_joined = ks_definition_is_in_sink_at(table, KS_NOW);
	const KsTableDef *resolved = ks_column_names_resolve(table);
	KsError *err = ks_table_check_rows(resolved, sink->owner);

	if (err == NULL)
		err = ks_table_check_partitions(table->relid, &resolved->options);
	if (err == NULL)
		err = check_identities(sink, resolved, has_joined);
	return err != NULL || has_joined ? err : check_arrival(sink, table);
}

static KsError *
check_privileges(const KsSinkDef *sink, Oid relid)
{
	Form_pg_class table = ks_table_class(relid);

	return table != NULL && !ks_table_problem_may_read(sink->owner, table) ? describe(sink, table)
																		   : NULL;
}

KsError *
ks_table_problem_of(const KsSinkDef *sink, const KsTableDef *table)
{
	KsError *err = check_privileges(sink, table->relid);

	return err != NULL ? err : ks_table_problem_of_definition(sink, table);
}

KsError *
ks_table_problem_find(const KsSinkDef *sink, Oid relid)
{
	const KsTableDef *table = ks_definition_find_table(sink, relid);
	KsError *err = check_privileges(sink, relid);
	const KsSinkDef *part;

	if (err != NULL || get_rel_name(relid) == NULL)
		return err;
	if (table == NULL && (part = ks_definition_load_part(&sink->id, list_make1_oid(relid))) != NULL)
		table = ks_definition_find_table(part, relid);
	if (table == NULL || (err = ks_table_problem_of_definition(sink, table)) != NULL ||
		!ks_definition_waits_to_join(table))
		return err;

	/* It was mended by something that no trigger sees, such as a GRANT of a role. */
	return ks_error_make(
		ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, ks_table_name(relid),
		psprintf("table %s has yet to join the sink", ks_table_name(relid)), NULL,
		psprintf("SELECT kafka_sink.resume_sink(%s);", quote_literal_cstr(sink->name)));
}

List *
ks_table_problem_stopped(const KsSinkDef *sink)
{
	List *suspects = ks_search_maybe_stopped(sink);
	const KsSinkDef *part = suspects != NIL ? ks_definition_load_part(&sink->id, suspects) : NULL;
	List *stopped = NIL;
	ListCell *cell;

	foreach(cell, part != NULL ? ks_table_relids(part) : NIL)
	{
		if (ks_table_problem_find(part, lfirst_oid(cell)) != NULL)
			stopped = lappend_oid(stopped, lfirst_oid(cell));
	}
	return stopped;
}

void
ks_table_problem_warn(const KsSinkDef *sink, Oid relid)
{
	const KsError *problem = ks_table_problem_find(sink, relid);

	if (problem != NULL)
		ks_error_raise(ks_error_make(ERRCODE_WARNING, problem->object,
									 psprintf("a stopped table of sink \"%s\" is left out: %s",
											  sink->name, ks_error_message(problem)),
									 NULL, ks_error_hint(problem)));
}

List *
ks_table_problem_leave_out(const KsSinkDef *sink, bool warns)
{
	List *going = NIL;
	List *stopped = NIL;
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		KsTableDef *table = lfirst(cell);

		if (table->dropped)
			continue;
		if (ks_table_problem_find(sink, table->relid) == NULL)
			going = lappend(going, table);
		else
			stopped = lappend(stopped, table);
	}
	if (going == NIL)
		return stopped;
	foreach(cell, warns ? stopped : NIL)
		ks_table_problem_warn(sink, ((KsTableDef *) lfirst(cell))->relid);
	return going;
}
