/*
 * validate.c
 *		Lists all that is wrong with the server or with a sink.
 *
 * It changes nothing, here or in Kafka, and one error does not hide the next.  Each step takes the
 * list so far, and returns it with what it has found.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "common/options/parse.h"
#include "common/options/passed_numbers.h"
#include "server/base/server_error.h"
#include "server/base/text.h"
#include "server/catalog/connection.h"
#include "server/catalog/definition.h"
#include "server/catalog/table.h"
#include "server/control/failover_check.h"
#include "server/control/health.h"
#include "server/control/lifecycle.h"
#include "server/control/privileges.h"
#include "server/control/server_check.h"
#include "server/decode/table_problem.h"
#include "server/inspect/validate.h"
#include "server/ipc/request.h"
#include "server/options/accept.h"
#include "server/rows/column_names.h"
#include "server/rows/shape.h"
#include "server/rows/table_check.h"
#include "server/slot/progress_check.h"
#include "server/tables/arrival.h"
#include "server/tables/child_tables.h"
#include "server/tables/restored.h"

/* Add an error that is only ever listed, and so needs no SQLSTATE of its own. */
static List *
add(List *errors, bool is_error, const char *object, const char *message, const char *hint)
{
	return lappend(
		errors, ks_error_make(is_error ? ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE : ERRCODE_WARNING,
							  object, message, NULL, hint));
}

/* Add a copy of a writer's error, which names no object, unless it is NULL. */
static List *
add_from_writer(List *errors, const char *object, const KsError *err)
{
	KsError *copy;

	if (err == NULL)
		return errors;
	copy = ks_error_copy(err);
	copy->object = object;
	return lappend(errors, copy);
}

static List *
validate_options(List *errors, const KsSinkDef *sink)
{
	/* Version 0.1.0 stored some numbers unchecked, and they are passed on as they were then. */
	for (int i = 0; i < sink->option_list.count; i++)
	{
		const KsOption *option = &sink->option_list.items[i];
		KsError err;

		if (ks_option_is_passed_number(option->name) &&
			ks_option_canonical_value(option->name, option->value, &err) == NULL)
			errors =
				lappend(errors, ks_error_make(ERRCODE_WARNING, ks_string_from_utf8(option->name),
											  ks_error_message(&err), ks_error_detail(&err),
											  "Set the option again, or reset it."));
	}
	errors = ks_error_collect(errors, ks_accept_check_timeout(&sink->option_list, &sink->options));
	return ks_error_collect(errors, ks_accept_check_acks(&sink->options));
}

/* Warn that the sink does without progress records, for this reason. */
static List *
add_progress_problem(List *errors, const char *problem, const char *hint)
{
	return add(errors, false, KS_PROGRESS_OBJECT, ks_progress_check_describe_lack(problem), hint);
}

/* Have a writer check the brokers, and the topics and schemas of these KsTableDefs. */
static List *
validate_kafka(List *errors, const KsSinkDef *sink, const List *tables)
{
	KsOptionList options = ks_lifecycle_writer_options(sink);
	KsRequest *request = ks_request_begin(sink->name, &options);
	int nest_level = NewGUCNestLevel();
	const KsState *state = ks_state_load(&sink->id);
	bool lacks_progress = state != NULL && state->progress_problem != NULL &&
						  sink->options.guarantee == KS_AT_LEAST_ONCE;
	uint32 schema_id = 0;
	KsBytes payload;
	ListCell *cell;

	ks_shape_fix_settings(sink->lc_monetary, false);
	foreach(cell, tables)
	{
		KsTableDef *table = lfirst(cell);
		Relation relation = try_relation_open(table->relid, AccessShareLock);
		KsShape *shape;

		if (relation == NULL)
			continue;
		shape = ks_shape_build(relation, table, schema_id++);
		relation_close(relation, AccessShareLock);
		ks_request_send(request, KS_MSG_SCHEMA, ks_shape_schema(shape));
	}
	AtEOXact_GUC(false, nest_level);

	ks_request_send(request, KS_MSG_VALIDATE, KS_NO_PAYLOAD);
	while (ks_request_next(request, KS_MSG_FINDING, &payload))
	{
		KsFinding finding;

		if (!ks_decode_finding(payload, &finding))
			elog(ERROR, "malformed finding from the Kafka writer");
		if (strcmp(finding.object, KS_PROGRESS_OBJECT) != 0)
			errors = add(errors, finding.is_error, ks_string_from_utf8(finding.object),
						 ks_string_from_utf8(finding.problem), ks_string_from_utf8(finding.fix));
		else if (!lacks_progress)
			errors = add_progress_problem(errors, ks_string_from_utf8(finding.problem),
										  ks_string_from_utf8(finding.fix));
	}
	if (lacks_progress)
		errors = add_progress_problem(errors, state->progress_problem, state->progress_hint);
	return add_from_writer(errors, "brokers", ks_request_end(request));
}

static List *
validate_sink(List *errors, KsSinkDef *sink)
{
	KsError *forbidden = ks_definition_check_connection(sink);
	List *relids = ks_table_relids(sink);
	List *sound_tables = NIL;
	KsHealth *health = palloc(sizeof(KsHealth)); /* the list points into it */
	KsFailoverCheck failover = ks_failover_check(ks_state_load(&sink->id));
	ListCell *cell;

	ks_restored_renumber(sink);
	errors = ks_error_collect(errors, forbidden);
	ks_health_assess_sink(sink, health);
	if (health->problem != NULL)
		errors = add(errors, health->needs_action, "sink", health->problem, health->hint);
	else if (sink->paused)
		errors =
			add(errors, false, "sink", "the sink is paused, and its slot holds back WAL",
				psprintf("SELECT kafka_sink.resume_sink(%s);", quote_literal_cstr(sink->name)));
	if (failover.standbys > 0 && failover.problem != NULL)
		errors = add(errors, false, "failover", failover.problem, failover.hint);
	errors = validate_options(errors, sink);

	if (relids == NIL && sink->schemas == NIL)
		errors =
			add(errors, false, "sink", "the sink has no tables",
				psprintf("SELECT kafka_sink.add_table(%s, ...);", quote_literal_cstr(sink->name)));
	errors = list_concat(errors, ks_arrival_left_out(sink));
	foreach(cell, sink->tables)
	{
		KsTableDef *table = lfirst(cell);
		List *of_table;

		if (table->dropped)
			continue;
		of_table = ks_error_collect(NIL, ks_table_problem_find(sink, table->relid));
		errors = list_concat(list_concat(errors, of_table), ks_child_tables_check(table));
		if (of_table != NIL)
			continue;
		errors = list_concat(
			errors, ks_table_check_options(table->relid, sink->owner,
										   &ks_column_names_resolve(table)->options, true));
		sound_tables = lappend(sound_tables, table);
	}

	if (forbidden == NULL && ks_lifecycle_is_available())
		errors = validate_kafka(errors, sink, sound_tables);
	return errors;
}

List *
ks_validate(const char *name)
{
	List *errors = ks_server_check_settings();

	if (name != NULL)
		return validate_sink(errors, ks_privileges_sink_to_manage(name));
	errors = list_concat(errors, ks_server_check_room());
	errors = list_concat(errors, ks_failover_check_standbys());

	/* Does the writer start, with its libraries?  Only a role that may connect gets to try. */
	if (ks_connection_check_usage(&(KsOptionList){0}, GetUserId()) == NULL)
		errors =
			add_from_writer(errors, "writer", ks_request_check_options("", &(KsOptionList){0}));
	return errors;
}
