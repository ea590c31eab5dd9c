/*
 * create_sink.c
 *		Creates a sink.
 *
 * The slot is best made before the transaction's first write, and making it then waits for every
 * transaction that has written.  The deadlock detector cannot see that wait, so no table is locked
 * during it: tables are checked once without locks, to fail early, and again under them.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "server/base/server_error.h"
#include "server/catalog/connection.h"
#include "server/catalog/definition.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/commands/create_sink.h"
#include "server/commands/replace_sink.h"
#include "server/commands/sink_table.h"
#include "server/control/server_check.h"
#include "server/options/accept.h"
#include "server/options/broker_check.h"
#include "server/options/changes.h"
#include "server/rows/table_check.h"
#include "server/tables/hidden_columns.h"
#include "server/tables/table_setup.h"

/* The name is taken: replace that sink, give a notice, or raise an error. */
static void
handle_duplicate(const KsCreateSink *command)
{
	if (command->or_replace)
	{
		ks_replace_sink(command);
		return;
	}
	if (!command->if_not_exists)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_OBJECT),
				 errmsg("sink \"%s\" already exists", command->name),
				 errhint("Change it with kafka_sink.alter_sink(), or choose another name.")));
	ereport(NOTICE, (errcode(ERRCODE_DUPLICATE_OBJECT),
					 errmsg("sink \"%s\" already exists, skipping", command->name)));
}

void
ks_create_sink_require_no_gap(bool snapshot)
{
	if (!snapshot && !ks_lifecycle_can_start_now())
		ereport(
			ERROR,
			(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			 errmsg("cannot start a sink without a snapshot in a transaction that has written"),
			 errdetail(
				 "Its slot can only be made after the commit, and rows written until then would be missed."),
			 errhint("Start the sink before any write, or let it send the existing rows.")));
}

/*
 * Find the tables of the definition, and lock them if "lock".  Raises an error unless the sink can
 * send them all.
 */
static KsSource *
check_tables(const KsSinkDef *sink, const KsCreateSink *command, bool lock)
{
	KsSource *source = ks_source_resolve(sink, command, lock);
	ListCell *cell;

	ks_source_take_options(source, sink);
	foreach(cell, source->tables)
	{
		const KsSourceTable *table = lfirst(cell);

		ks_error_raise(ks_table_check(table->relid, sink->owner, table->options, source->relids,
									  table->is_named));
	}
	return source;
}

static void
store_tables(const KsSinkDef *sink, const KsSource *source)
{
	ListCell *cell;

	ks_edit_set_schemas(&sink->id, source->scope->schemas, source->excluded);
	foreach(cell, source->tables)
	{
		const KsSourceTable *table = lfirst(cell);

		ks_table_setup_store(sink, table->relid, &table->own, table->options);
	}
}

static void
check_stored_tables(const KsSinkDef *sink)
{
	ListCell *cell;

	ks_table_setup_require_sendable(sink);
	ks_hidden_columns_warn_of_unmatched(&sink->option_list, sink->tables);
	foreach(cell, sink->tables)
		ks_hidden_columns_warn_of_unmatched(&((KsTableDef *) lfirst(cell))->own_list,
											list_make1(lfirst(cell)));
}

/* Does any table, now or later, get its envelope without the user having chosen one? */
static bool
takes_default_envelope(const KsSinkDef *sink, const KsSource *source)
{
	bool takes = source->tables == NIL || source->scope->schemas != NIL;
	ListCell *cell;

	foreach(cell, source->tables)
		takes |= ks_option_list_get(&((KsSourceTable *) lfirst(cell))->own, "envelope") == NULL;
	return takes && ks_option_list_get(&sink->own_list, "envelope") == NULL;
}

void
ks_create_sink_start(const pg_uuid_t *id, KsNewSlot *slot, bool snapshot)
{
	const KsSinkDef *sink = ks_definition_load(id);
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		if (!((KsTableDef *) lfirst(cell))->dropped)
			ks_table_setup_start(sink, lfirst(cell));
	}
	ks_lifecycle_start(sink, slot, snapshot);
}

void
ks_create_sink_require_valid_name(const char *name)
{
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, (errcode(ERRCODE_INVALID_NAME), errmsg("invalid sink name"),
						errdetail("A sink's name has from 1 to %d bytes.", NAMEDATALEN - 1)));
}

static void
require_valid(const KsCreateSink *command)
{
	ks_create_sink_require_valid_name(command->name);
	if (command->or_replace && command->if_not_exists)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("OR REPLACE and IF NOT EXISTS cannot be used together"),
				 errhint("Choose whether a sink that exists is replaced or left as it is.")));
}

void
ks_create_sink(const KsCreateSink *command)
{
	KsOptionList given = ks_changes_apply(&(KsOptionList){0}, &command->changes);
	KsSinkDef *sink = &(KsSinkDef){.name = command->name, .owner = GetUserId()};
	const KsError *unreachable;
	const KsSource *source;
	RangeVar *new_table;
	KsOptionList own;
	KsNewSlot *slot;
	ListCell *cell;
	bool exists;

	PreventCommandIfReadOnly("create_sink()");
	require_valid(command);
	exists = ks_definition_load_part_by_name(command->name, NIL) != NULL;

	/* A sink that is replaced goes on connecting as its owner. */
	if (!(exists && command->or_replace))
		ks_error_raise(ks_connection_check_usage(&given, GetUserId()));
	if (exists)
	{
		handle_duplicate(command);
		return;
	}
	ks_server_check_require_settings();
	own = ks_accept_definition(sink, &given, &command->declined);
	sink = ks_accept_sink_options(sink, &own, &given);
	source = check_tables(sink, command, false);
	new_table = command->columns ? ks_sink_table_place(command->name) : NULL;
	ks_create_sink_require_no_gap(sink->options.table_defaults.snapshot != KS_SNAPSHOT_NEVER);
	foreach(cell, source->tables)
		ks_create_sink_require_no_gap(((KsSourceTable *) lfirst(cell))->options->snapshot !=
									  KS_SNAPSHOT_NEVER);
	unreachable = ks_broker_check(command->name, &own, GetUserId());

	slot = ks_lifecycle_make_slot();

	if (!ks_edit_add_sink(command->name, GetUserId(), &own, &sink->id))
	{
		handle_duplicate(command);
		return;
	}
	if (new_table != NULL)
		ks_sink_table_create(new_table, command->columns);
	source = check_tables(
		sink, new_table ? &(KsCreateSink){.tables = list_make1(new_table)} : command, true);
	store_tables(sink, source);
	if (new_table != NULL)
		ks_edit_set_created_table(&sink->id, linitial_oid(source->relids));

	ks_history_add(&sink->id, KS_HISTORY_ACTION, "created by %s",
				   GetUserNameFromId(GetUserId(), false));
	check_stored_tables(ks_definition_load(&sink->id));
	ks_create_sink_start(&sink->id, slot, true);

	ks_error_raise(ks_accept_check_acks(&sink->options));
	ks_accept_warn_of_secrets(sink->name, &own);
	if (takes_default_envelope(sink, source))
		ereport(
			NOTICE,
			(errmsg("the sink sends inserted rows, and ignores updates and deletes"),
			 errhint(
				 "Set \"envelope\" to upsert or debezium to send those too, or to append to say that this is what you want.")));
	ks_error_raise(unreachable);
}
