/*
 * views.c
 *		The functions behind the views.
 *
 * A view's functions run with the privileges of its reader, who can therefore call them too.
 * Those that take a sink return nothing for one that the caller may not see.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/pg_lsn.h"
#include "utils/timestamp.h"

#include "common/ipc/topic_figures.h"
#include "common/options/option_table.h"
#include "common/options/parse.h"
#include "common/options/properties.h"
#include "server/api/result.h"
#include "server/base/compat.h"
#include "server/base/server_error.h"
#include "server/base/text.h"
#include "server/base/trial.h"
#include "server/catalog/definition.h"
#include "server/catalog/source_pattern.h"
#include "server/control/failover_check.h"
#include "server/control/health.h"
#include "server/control/privileges.h"
#include "server/decode/table_problem.h"
#include "server/rows/column_names.h"
#include "server/rows/key_check.h"
#include "server/shmem/status.h"
#include "server/statement/deparse.h"

KS_SQL_FUNCTION(ks_sql_sink_health);
KS_SQL_FUNCTION(ks_sql_sink_failover);
KS_SQL_FUNCTION(ks_sql_sink_stats);
KS_SQL_FUNCTION(ks_sql_sink_waits);
KS_SQL_FUNCTION(ks_sql_sink_epochs);
KS_SQL_FUNCTION(ks_sql_sink_topics);
KS_SQL_FUNCTION(ks_sql_sink_scan_position);
KS_SQL_FUNCTION(ks_sql_sink_repairs);
KS_SQL_FUNCTION(ks_sql_table_problem);
KS_SQL_FUNCTION(ks_sql_table_key_columns);
KS_SQL_FUNCTION(ks_sql_table_hidden_columns);
KS_SQL_FUNCTION(ks_sql_sink_statement);
KS_SQL_FUNCTION(ks_sql_option_table);
KS_SQL_FUNCTION(ks_sql_envelope_traits);
KS_SQL_FUNCTION(ks_sql_format_traits);
KS_SQL_FUNCTION(ks_sql_option_is_secret);
KS_SQL_FUNCTION(ks_sql_split_columns);
KS_SQL_FUNCTION(ks_sql_pattern_matches);

/* Begin the result, and load the sink whose id is the argument.  NULL if the user cannot see it. */
static const KsSinkDef *
begin_for_sink(FunctionCallInfo fcinfo)
{
	const KsSinkDef *sink = ks_definition_load_part(PG_GETARG_UUID_P(0), NIL);

	ks_result_begin(fcinfo);
	return sink != NULL && ks_privileges_can_see(sink) ? sink : NULL;
}

/* The same, for the figures in the sink's health.  False if the user cannot see it. */
static bool
begin_with_figures(FunctionCallInfo fcinfo, KsHealth *health)
{
	const KsSinkDef *sink = begin_for_sink(fcinfo);

	if (sink != NULL)
		ks_health_assess_sink(sink, health);
	return sink != NULL;
}

/* Null for 0. */
static KsResultValue
known_time(const char *column, TimestampTz time)
{
	return (KsResultValue){column, TIMESTAMPTZOID, TimestampTzGetDatum(time), time == 0};
}

/* Null for 0. */
static KsResultValue
known_pid(const char *column, int pid)
{
	return (KsResultValue){column, INT4OID, Int32GetDatum(pid), pid == 0};
}

/* Null if it is negative. */
static KsResultValue
known_int8(const char *column, int64 number)
{
	return (KsResultValue){column, INT8OID, Int64GetDatum(number), number < 0};
}

/* Null if it is negative. */
static KsResultValue
known_interval(const char *column, int64 duration_us)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = duration_us;
	return (KsResultValue){column, INTERVALOID, IntervalPGetDatum(interval), duration_us < 0};
}

Datum
ks_sql_sink_health(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink = begin_for_sink(fcinfo);
	KsHealth health;

	if (sink == NULL)
		return (Datum) 0;
	ks_health_assess(sink, &health);
	KS_RESULT_ROW(fcinfo, ks_result_text("state", ks_status_state_name(health.state)),
				  KS_RESULT_BOOL("healthy",
								 health.problem == NULL && (health.state == KS_STATE_STREAMING ||
															health.state == KS_STATE_SNAPSHOTTING)),
				  KS_RESULT_BOOL("needs_action", health.needs_action),
				  known_time("since", health.since), ks_result_text("problem", health.problem),
				  ks_result_text("hint", health.hint), known_interval("lag", health.lag_us),
				  known_int8("lag_bytes", health.lag_bytes),
				  known_int8("retained_wal_bytes", health.retained_wal_bytes),
				  known_interval("slot_lost_in", health.slot_lost_in_us),
				  KS_RESULT_INT4("brokers_up", health.status.brokers_up),
				  KS_RESULT_INT8("restarts", health.status.restarts),
				  known_pid("worker_pid", health.status.worker_pid),
				  known_pid("writer_pid", health.status.writer_pid));
	return (Datum) 0;
}

Datum
ks_sql_sink_failover(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink = begin_for_sink(fcinfo);
	KsFailoverCheck check;

	if (sink == NULL)
		return (Datum) 0;
	check = ks_failover_check(ks_state_load(&sink->id));
	KS_RESULT_ROW(fcinfo, KS_RESULT_BOOL("ready", check.problem == NULL),
				  ks_result_text("problem", check.problem), ks_result_text("hint", check.hint),
				  KS_RESULT_INT4("standbys", check.standbys));
	return (Datum) 0;
}

Datum
ks_sql_sink_stats(PG_FUNCTION_ARGS)
{
	KsHealth health;
	const KsStatus *status = &health.status;

	if (begin_with_figures(fcinfo, &health))
		KS_RESULT_ROW(fcinfo, KS_RESULT_INT8("records_written", status->records_written),
					  KS_RESULT_INT8("bytes_written", status->bytes_written),
					  KS_RESULT_INT8("errors_total", status->errors_total),
					  KS_RESULT_INT8("epochs_committed", status->epochs_committed),
					  KS_RESULT_INT8("epochs_rolled_back", status->epochs_rolled_back),
					  KS_RESULT_INT8("dlq_records", status->dlq_records),
					  KS_RESULT_INT8("serialization_errors", status->serialization_errors),
					  KS_RESULT_INT8("ignored_changes", status->ignored_changes),
					  known_time("last_write_at", status->last_write_at),
					  KS_RESULT_FLOAT8("records_per_second", status->records_per_second),
					  KS_RESULT_INT8("avg_write_latency_us", status->avg_write_latency_us),
					  KS_RESULT_INT8("p99_write_latency_us", status->p99_write_latency_us),
					  KS_RESULT_BOOL("transaction_active", status->transaction_active),
					  KS_RESULT_INT8("current_epoch", status->current_epoch),
					  KS_RESULT_INT8("last_committed_epoch", status->last_committed_epoch),
					  KS_RESULT_INT8("queue_bytes", status->queue_bytes));
	return (Datum) 0;
}

Datum
ks_sql_sink_waits(PG_FUNCTION_ARGS)
{
	KsHealth health;

	if (begin_with_figures(fcinfo, &health))
		KS_RESULT_ROW(
			fcinfo, KS_RESULT_BOOL("throttled", health.status.is_throttled),
			KS_RESULT_FLOAT8("lock_wait_seconds", (double) health.lock_wait_us / USECS_PER_SEC),
			KS_RESULT_FLOAT8("vacuum_held_seconds",
							 (double) health.vacuum_held_us / USECS_PER_SEC));
	return (Datum) 0;
}

Datum
ks_sql_sink_scan_position(PG_FUNCTION_ARGS)
{
	KsHealth health;

	if (begin_with_figures(fcinfo, &health))
		KS_RESULT_ROW(fcinfo, KS_RESULT_INT8("scan_number", health.status.scan_number),
					  KS_RESULT_INT8("scan_rows", health.status.scan_rows));
	return (Datum) 0;
}

Datum
ks_sql_sink_repairs(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink = begin_for_sink(fcinfo);
	List *repairs = sink != NULL ? ks_repair_list(&sink->id, InvalidOid) : NIL;
	const KsRepairProgress *progress;
	KsHealth health;
	ListCell *cell;

	if (repairs == NIL)
		return (Datum) 0;
	ks_health_assess_sink(sink, &health);
	progress = &health.repair.progress;
	foreach(cell, repairs)
	{
		const KsRepair *repair = lfirst(cell);
		const char *state = ks_health_repair_state(repair, &health.repair);
		Oid relid = repair->table->relid;
		bool is_running = progress->relid == relid;

		if (state != NULL)
			KS_RESULT_ROW(
				fcinfo, (KsResultValue){"source", REGCLASSOID, ObjectIdGetDatum(relid), false},
				ks_result_text("state", state), ks_result_text("cause", repair->cause),
				known_int8("rows_compared", is_running ? (int64) progress->rows_compared : -1),
				known_int8("rows_sent", is_running ? (int64) progress->differences_sent : -1));
	}
	return (Datum) 0;
}

/*
 * The table that the arguments name, or NULL if there is none that the caller may see.  This is
 * called for each of a sink's tables, so the sink is kept from one call to the next.
 */
static const KsTableDef *
table_argument(FunctionCallInfo fcinfo, const KsSinkDef **found_sink)
{
	const pg_uuid_t *id = PG_GETARG_UUID_P(0);
	KsSinkDef *sink = fcinfo->flinfo->fn_extra;

	if (sink == NULL || memcmp(&sink->id, id, sizeof(pg_uuid_t)) != 0)
	{
		MemoryContext context = AllocSetContextCreate(
			fcinfo->flinfo->fn_mcxt, "kafka_sink definition", ALLOCSET_SMALL_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(context);

		fcinfo->flinfo->fn_extra = NULL;
		if (sink != NULL)
			MemoryContextDelete(GetMemoryChunkContext(sink));
		fcinfo->flinfo->fn_extra = sink = ks_definition_load(id);
		MemoryContextSwitchTo(caller);
		if (sink == NULL)
			MemoryContextDelete(context);
	}
	*found_sink = sink;
	return sink != NULL && ks_privileges_can_see(sink)
			   ? ks_definition_find_table(sink, PG_GETARG_OID(1))
			   : NULL;
}

Datum
ks_sql_table_problem(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink;
	const KsTableDef *table = table_argument(fcinfo, &sink);
	const KsError *problem = table != NULL ? ks_table_problem_find(sink, table->relid) : NULL;

	if (problem == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(ks_error_message(problem)));
}

Datum
ks_sql_table_key_columns(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink;
	const KsTableDef *table = table_argument(fcinfo, &sink);
	KsNameList names = {0};
	ListCell *cell;

	if (table == NULL)
		PG_RETURN_NULL();
	table = ks_column_names_resolve(table);
	if (table->options.key_columns.count > 0)
		return ks_names_param(&table->options.key_columns).value;
	if (!ks_envelope_of(&table->options)->is_keyed)
		PG_RETURN_NULL();
	foreach(cell, ks_key_check_default_names(table->relid))
		ks_name_list_add(&names, ks_to_utf8_lossy(strVal(lfirst(cell))));
	return ks_names_param(&names).value;
}

Datum
ks_sql_table_hidden_columns(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink;
	const KsTableDef *table = table_argument(fcinfo, &sink);
	KsNameList hidden;

	if (table == NULL)
		PG_RETURN_NULL();
	hidden = ks_column_names_list(ks_column_names_resolve(table), true);
	return ks_names_param(&hidden).value;
}

Datum
ks_sql_sink_epochs(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink = begin_for_sink(fcinfo);
	KsEpochReport *epochs = palloc(KS_EPOCH_HISTORY * sizeof(KsEpochReport));
	int count = sink != NULL ? ks_health_epochs(sink, epochs) : 0;

	for (const KsEpochReport *epoch = epochs; epoch < epochs + count; epoch++)
		KS_RESULT_ROW(
			fcinfo, KS_RESULT_INT8("epoch", epoch->epoch),
			known_time("started_at", epoch->started_at), known_time("ended_at", epoch->ended_at),
			ks_result_text("reason", ks_status_reason_name(epoch->reason)),
			ks_result_text("outcome", epoch->committed ? "committed" : "rolled back"),
			KS_RESULT_INT8("records", epoch->records), KS_RESULT_INT8("bytes", epoch->bytes),
			{"end_lsn", PG_LSNOID, LSNGetDatum(epoch->end_lsn),
			 XLogRecPtrIsInvalid(epoch->end_lsn)},
			KS_RESULT_FLOAT8("commit_ms", (double) epoch->commit_us / 1000));
	return (Datum) 0;
}

Datum
ks_sql_sink_topics(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink = begin_for_sink(fcinfo);
	KsReader in = ks_reader(sink != NULL ? ks_health_topics(sink) : (KsBytes){"", 0});

	while (in.rest.length > 0)
	{
		KsTopicFigures figures = ks_get_topic_figures(&in);

		KS_RESULT_ROW(fcinfo, ks_result_text("topic", ks_string_from_utf8(figures.topic)),
					  KS_RESULT_INT8("messages", figures.messages),
					  KS_RESULT_INT8("bytes", figures.bytes),
					  KS_RESULT_INT4("partitions", figures.partitions),
					  KS_RESULT_INT4("under_replicated_partitions", figures.under_replicated),
					  known_int8("start_offset", figures.start_offset),
					  known_int8("end_offset", figures.end_offset));
	}
	return (Datum) 0;
}

typedef struct StatementTrial
{
	const pg_uuid_t *id;
	MemoryContext context; /* for the result */
	char *statement;
} StatementTrial;

static void
deparse_if_visible(void *argument)
{
	StatementTrial *trial = argument;
	const KsSinkDef *sink = ks_definition_load(trial->id);

	if (sink != NULL && ks_privileges_can_see(sink))
		trial->statement = MemoryContextStrdup(trial->context, ks_deparse_sink(sink));
}

/* Null for a sink that cannot be loaded, so that the view still lists it and all the others. */
Datum
ks_sql_sink_statement(PG_FUNCTION_ARGS)
{
	StatementTrial trial = {.id = PG_GETARG_UUID_P(0), .context = CurrentMemoryContext};

	if (ks_trial(deparse_if_visible, &trial) != NULL || trial.statement == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(trial.statement));
}

Datum
ks_sql_option_table(PG_FUNCTION_ARGS)
{
	ks_result_begin(fcinfo);
	for (const KsOptionSpec *spec = ks_option_table; spec->name != NULL; spec++)
	{
		const char *description = spec->summary;
		KsBuffer choices;

		if (spec->choices != NULL)
		{
			ks_buffer_init(&choices);
			ks_option_spell_choices(spec, &choices);
			description =
				psprintf("%s One of: %.*s.", spec->summary, (int) choices.length, choices.data);
		}
		KS_RESULT_ROW(fcinfo, ks_result_text("option", spec->name),
					  ks_result_text("type", spec->type->name),
					  ks_result_text("default_value", spec->default_value),
					  KS_RESULT_BOOL("per_table", spec->per_table),
					  ks_result_text("description", description));
	}
	for (const KsProperty *property = ks_property_table; property->name != NULL; property++)
	{
		KS_RESULT_ROW(
			fcinfo, ks_result_text("option", property->name), ks_result_text("type", "property"),
			ks_result_text("default_value", NULL), KS_RESULT_BOOL("per_table", false),
			ks_result_text("description",
						   psprintf("Passed on to librdkafka.%s%s",
									property->superuser_only ? " For superusers only." : "",
									property->secret ? " Never shown." : "")));
	}
	return (Datum) 0;
}

Datum
ks_sql_envelope_traits(PG_FUNCTION_ARGS)
{
	ks_result_begin(fcinfo);
	for (KsEnvelopeId id = 0; id < KS_ENVELOPE_COUNT; id++)
	{
		const KsEnvelopeTraits *traits = &ks_envelope_traits[id];

		KS_RESULT_ROW(fcinfo, ks_result_text("envelope", traits->name),
					  KS_RESULT_BOOL("is_keyed", traits->is_keyed),
					  ks_result_text("topic_pattern", traits->topic_pattern),
					  KS_RESULT_BOOL("takes_topic_prefix", traits->names_topics_as_debezium));
	}
	return (Datum) 0;
}

Datum
ks_sql_format_traits(PG_FUNCTION_ARGS)
{
	ks_result_begin(fcinfo);
	for (KsFormatId id = KS_FORMAT_UNSET + 1; id < KS_FORMAT_COUNT; id++)
		KS_RESULT_ROW(fcinfo, ks_result_text("format", ks_format_traits[id].name),
					  KS_RESULT_BOOL("has_schema", ks_format_traits[id].has_schema));
	return (Datum) 0;
}

Datum
ks_sql_option_is_secret(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(ks_option_is_secret(text_to_cstring(PG_GETARG_TEXT_PP(0))));
}

/* Does a stored pattern of a source match this schema and table? */
Datum
ks_sql_pattern_matches(PG_FUNCTION_ARGS)
{
	KsTablePattern pattern = ks_source_pattern_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	PG_RETURN_BOOL(ks_table_pattern_matches(&pattern, NameStr(*PG_GETARG_NAME(1)),
											NameStr(*PG_GETARG_NAME(2))));
}

/* The names in a list of columns, as an array.  Only a view of version 0.1.0 calls it. */
Datum
ks_sql_split_columns(PG_FUNCTION_ARGS)
{
	KsOption option = {"key.column", ks_to_utf8(text_to_cstring(PG_GETARG_TEXT_PP(0)))};
	KsTableOptions options;
	KsError err;
	Datum *names;

	if (!ks_table_options_parse(&(KsOptionList){&option, 1}, &options, &err))
		ks_error_raise(&err);
	names = palloc(options.key_columns.count * sizeof(Datum));
	for (int i = 0; i < options.key_columns.count; i++)
		names[i] = CStringGetTextDatum(ks_string_from_utf8(options.key_columns.names[i]));
	PG_RETURN_ARRAYTYPE_P(
		construct_array(names, options.key_columns.count, TEXTOID, -1, false, TYPALIGN_INT));
}
