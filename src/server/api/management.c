/*
 * management.c
 *		The SQL functions that manage a sink.  They only unpack their arguments.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "server/api/argument.h"
#include "server/api/result.h"
#include "server/commands/bad_record_actions.h"
#include "server/commands/create_sink.h"
#include "server/commands/manage_schemas.h"
#include "server/commands/manage_sink.h"
#include "server/commands/manage_tables.h"
#include "server/commands/name_and_owner.h"
#include "server/commands/resync.h"
#include "server/commands/upgrade.h"
#include "server/control/privileges.h"
#include "server/options/changes.h"
#include "server/options/secrecy.h"
#include "server/statement/execute.h"

KS_SQL_FUNCTION(ks_sql_create_sink);
KS_SQL_FUNCTION(ks_sql_alter_sink);
KS_SQL_FUNCTION(ks_sql_rename_sink);
KS_SQL_FUNCTION(ks_sql_set_owner);
KS_SQL_FUNCTION(ks_sql_drop_sink);
KS_SQL_FUNCTION(ks_sql_add_table);
KS_SQL_FUNCTION(ks_sql_add_table_by_name);
KS_SQL_FUNCTION(ks_sql_alter_table);
KS_SQL_FUNCTION(ks_sql_remove_table);
KS_SQL_FUNCTION(ks_sql_remove_table_by_name);
KS_SQL_FUNCTION(ks_sql_snapshot);
KS_SQL_FUNCTION(ks_sql_pause_sink);
KS_SQL_FUNCTION(ks_sql_resume_sink);
KS_SQL_FUNCTION(ks_sql_resync);
KS_SQL_FUNCTION(ks_sql_flush);
KS_SQL_FUNCTION(ks_sql_prepare_upgrade);
KS_SQL_FUNCTION(ks_sql_finish_upgrade);
KS_SQL_FUNCTION(ks_sql_skip);
KS_SQL_FUNCTION(ks_sql_replay_dead_letters);
KS_SQL_FUNCTION(ks_sql_discard_dead_letters);
KS_SQL_FUNCTION(ks_sql_execute);

/* Take it before the other arguments, so that no error comes before its secrets are guarded. */
static Jsonb *
guarded_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	Jsonb *object = DatumGetJsonbP(ks_argument_required(fcinfo, number, name));

	(void) ks_secrecy_guard(JsonbToCString(NULL, &object->root, (int) VARSIZE(object)));
	return object;
}

static KsOptionList
options_argument(FunctionCallInfo fcinfo, int number)
{
	return ks_changes_from_jsonb(guarded_argument(fcinfo, number, "options"));
}

static bool
flag_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	return DatumGetBool(ks_argument_required(fcinfo, number, name));
}

Datum
ks_sql_create_sink(PG_FUNCTION_ARGS)
{
	KsCreateSink command = {.changes = options_argument(fcinfo, 2)};
	const char *tables = ks_argument_optional_text(fcinfo, 1);

	command.name = ks_argument_sink_name(fcinfo);
	if (tables != NULL)
		command.tables = ks_execute_parse_tables(tables, &command.patterns);
	command.if_not_exists = flag_argument(fcinfo, 3, "if_not_exists");

	/* Until the extension is updated, the function is that of 0.1.0, which has four arguments. */
	if (PG_NARGS() > 4)
	{
		command.settings = ks_execute_parse_settings(guarded_argument(fcinfo, 5, "tables"));
		command.or_replace = flag_argument(fcinfo, 4, "or_replace");
	}
	ks_create_sink(&command);
	PG_RETURN_VOID();
}

Datum
ks_sql_alter_sink(PG_FUNCTION_ARGS)
{
	KsOptionList changes = options_argument(fcinfo, 1);
	const char *name = ks_argument_sink_name(fcinfo);

	ks_manage_sink_alter(name, &changes);
	PG_RETURN_VOID();
}

Datum
ks_sql_rename_sink(PG_FUNCTION_ARGS)
{
	const char *name = ks_argument_sink_name(fcinfo);

	ks_name_and_owner_rename(name,
							 TextDatumGetCString(ks_argument_required(fcinfo, 1, "new_name")));
	PG_RETURN_VOID();
}

Datum
ks_sql_set_owner(PG_FUNCTION_ARGS)
{
	const char *name = ks_argument_sink_name(fcinfo);

	ks_name_and_owner_give(name, DatumGetObjectId(ks_argument_required(fcinfo, 1, "new_owner")));
	PG_RETURN_VOID();
}

Datum
ks_sql_drop_sink(PG_FUNCTION_ARGS)
{
	const char *name = ks_argument_sink_name(fcinfo);

	ks_manage_sink_drop(name, flag_argument(fcinfo, 1, "if_exists"), false);
	PG_RETURN_VOID();
}

static Oid
table_argument(FunctionCallInfo fcinfo)
{
	return DatumGetObjectId(ks_argument_required(fcinfo, 1, "source"));
}

Datum
ks_sql_add_table(PG_FUNCTION_ARGS)
{
	KsOptionList changes = options_argument(fcinfo, 2);
	const char *name = ks_argument_sink_name(fcinfo);

	ks_manage_tables_add(name, table_argument(fcinfo), &changes);
	PG_RETURN_VOID();
}

Datum
ks_sql_alter_table(PG_FUNCTION_ARGS)
{
	KsOptionList changes = options_argument(fcinfo, 2);
	const char *name = ks_argument_sink_name(fcinfo);

	ks_manage_tables_alter(name, table_argument(fcinfo), &changes);
	PG_RETURN_VOID();
}

Datum
ks_sql_remove_table(PG_FUNCTION_ARGS)
{
	const char *name = ks_argument_sink_name(fcinfo);

	ks_manage_tables_remove(name, table_argument(fcinfo));
	PG_RETURN_VOID();
}

/*
 * For the functions whose "source" is text: the pattern that it is, or else NULL and *relid, which
 * is read as a regclass would be.
 */
static const KsTablePattern *
source_argument(FunctionCallInfo fcinfo, Oid *relid)
{
	char *source = TextDatumGetCString(ks_argument_required(fcinfo, 1, "source"));
	List *patterns = NIL;
	List *tables = strchr(source, '*') != NULL ? ks_execute_parse_tables(source, &patterns) : NIL;

	if (list_length(patterns) + list_length(tables) > 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"source\" must be one table or one pattern"),
						errhint("Call the function once for each.")));
	if (patterns != NIL)
		return linitial(patterns);
	*relid = DatumGetObjectId(DirectFunctionCall1(regclassin, CStringGetDatum(source)));
	return NULL;
}

Datum
ks_sql_add_table_by_name(PG_FUNCTION_ARGS)
{
	KsOptionList changes = options_argument(fcinfo, 2);
	const char *name = ks_argument_sink_name(fcinfo);
	Oid relid = InvalidOid;
	const KsTablePattern *pattern = source_argument(fcinfo, &relid);

	if (pattern != NULL)
		ks_manage_schemas_add(name, pattern, &changes);
	else
		ks_manage_tables_add(name, relid, &changes);
	PG_RETURN_VOID();
}

/* The name in such a "source", if it is one that no relation has. */
static const RangeVar *
missing_table(FunctionCallInfo fcinfo)
{
	text *source = DatumGetTextPP(ks_argument_required(fcinfo, 1, "source"));
	RangeVar *name;

	if (strchr(text_to_cstring(source), '*') != NULL)
		return NULL;
	name = makeRangeVarFromNameList(textToQualifiedNameList(source));
	return OidIsValid(RangeVarGetRelid(name, NoLock, true)) ? NULL : name;
}

Datum
ks_sql_remove_table_by_name(PG_FUNCTION_ARGS)
{
	const char *name = ks_argument_sink_name(fcinfo);
	const RangeVar *missing = missing_table(fcinfo);
	Oid relid = InvalidOid;
	const KsTablePattern *pattern;

	if (missing != NULL && ks_manage_tables_remove_missing(name, missing))
		PG_RETURN_VOID();
	if ((pattern = source_argument(fcinfo, &relid)) != NULL)
		ks_manage_schemas_remove(name, pattern);
	else
		ks_manage_tables_remove(name, relid);
	PG_RETURN_VOID();
}

Datum
ks_sql_snapshot(PG_FUNCTION_ARGS)
{
	ks_resync_snapshot(ks_argument_sink_name(fcinfo), ks_argument_optional_table(fcinfo));
	PG_RETURN_VOID();
}

Datum
ks_sql_pause_sink(PG_FUNCTION_ARGS)
{
	ks_manage_sink_pause(ks_argument_sink_name(fcinfo));
	PG_RETURN_VOID();
}

Datum
ks_sql_resume_sink(PG_FUNCTION_ARGS)
{
	ks_manage_sink_resume(ks_argument_sink_name(fcinfo));
	PG_RETURN_VOID();
}

Datum
ks_sql_resync(PG_FUNCTION_ARGS)
{
	const char *name = ks_argument_sink_name(fcinfo);

	/* Until the extension is updated, the function is that of 0.1.0, which has two arguments. */
	ks_resync_sink(name, flag_argument(fcinfo, 1, "snapshot"),
				   PG_NARGS() > 2 && flag_argument(fcinfo, 2, "take_over"));
	PG_RETURN_VOID();
}

/* Reckoned in floating point, which no interval overflows, and cut to what a latch can wait. */
static int64
timeout_argument_ms(FunctionCallInfo fcinfo, int number)
{
	const Interval *timeout = DatumGetIntervalP(ks_argument_required(fcinfo, number, "timeout"));
	double days = (double) timeout->month * DAYS_PER_MONTH + timeout->day;
	double ms = days * SECS_PER_DAY * 1000 + (double) timeout->time / 1000;

	if (ms < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"timeout\" must not be negative")));
	return (int64) Min(ms, PG_INT32_MAX);
}

Datum
ks_sql_flush(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink = ks_privileges_part_to_manage(ks_argument_sink_name(fcinfo), NIL);

	PG_RETURN_INT64((int64) ks_manage_sink_flush(sink, timeout_argument_ms(fcinfo, 1)));
}

Datum
ks_sql_prepare_upgrade(PG_FUNCTION_ARGS)
{
	ks_upgrade_prepare(timeout_argument_ms(fcinfo, 0));
	PG_RETURN_VOID();
}

Datum
ks_sql_finish_upgrade(PG_FUNCTION_ARGS)
{
	ks_upgrade_finish();
	PG_RETURN_VOID();
}

Datum
ks_sql_skip(PG_FUNCTION_ARGS)
{
	char *event_id = TextDatumGetCString(ks_argument_required(fcinfo, 1, "event_id"));

	ks_bad_record_actions_skip(ks_argument_sink_name(fcinfo), event_id);
	PG_RETURN_VOID();
}

/* Which dead letters are meant.  A null sets no limit. */
static KsDeadLetterChoice
choice_arguments(FunctionCallInfo fcinfo)
{
	return (KsDeadLetterChoice){.error_type = ks_argument_optional_text(fcinfo, 1),
								.since = PG_ARGISNULL(2) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(2),
								.until = PG_ARGISNULL(3) ? DT_NOEND : PG_GETARG_TIMESTAMPTZ(3)};
}

Datum
ks_sql_replay_dead_letters(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) ks_bad_record_actions_replay(ks_argument_sink_name(fcinfo),
														 choice_arguments(fcinfo)));
}

Datum
ks_sql_discard_dead_letters(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) ks_bad_record_actions_discard(ks_argument_sink_name(fcinfo),
														  choice_arguments(fcinfo)));
}

/* The whole text is parsed before any of it runs. */
Datum
ks_sql_execute(PG_FUNCTION_ARGS)
{
	const char *ddl = TextDatumGetCString(ks_argument_required(fcinfo, 0, "ddl"));
	MemoryContext per_statement =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink statement", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	ks_result_begin(fcinfo);
	(void) ks_secrecy_guard(ddl);
	for (const KsStatement *each = ks_execute_parse(ddl); each != NULL; each = each->next)
	{
		MemoryContext caller = MemoryContextSwitchTo(per_statement);

		foreach(cell, ks_execute_statement(each))
			KS_RESULT_ROW(fcinfo, ks_result_text(NULL, lfirst(cell)));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_statement);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextDelete(per_statement);
	return (Datum) 0;
}
