/*
 * table_join.c
 *		Makes a table's scan and its stream of changes meet exactly.
 *
 * A table has "turns": the WAL positions at which it left and joined its sink.  It joins while its
 * writers are locked out, so every change before that position is in the scan's snapshot, and every
 * change after it is in the stream.  Only the caller's own transaction can be on both sides, and a
 * snapshot sees all of a transaction or none.  So if that may have written to the table, as a
 * migration does, the table joins just before the commit, when all the writing is done.
 *
 * A table that joins and leaves in one transaction leaves at the position at which it joined.  So a
 * migration can create a table in one of the sink's schemas, fill it, and only then leave it out.
 *
 * A partition or child table has no turns: it is the sink's from the statement that put it under
 * the table.  Instead, a WAL request tells the worker to leave its changes in the rest of that
 * transaction to the scan.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "server/catalog/access.h"
#include "server/catalog/edit.h"
#include "server/catalog/inheritance.h"
#include "server/catalog/known_topic.h"
#include "server/catalog/repair.h"
#include "server/catalog/state.h"
#include "server/catalog/wal_request.h"
#include "server/control/commit_actions.h"
#include "server/decode/reload_message.h"
#include "server/decode/scan.h"
#include "server/slot/identity.h"
#include "server/slot/wal.h"
#include "server/tables/table_join.h"

/* The argument of a step that runs just before the commit. */
typedef struct Deferred
{
	pg_uuid_t sink_id;
	Oid relid;
} Deferred;

/* A turn at which a table joined its sink. */
typedef struct Join
{
	pg_uuid_t sink_id;
	Oid relid;
	XLogRecPtr lsn;
} Join;

/*
 * Those of this transaction, in TopTransactionContext.  One that a subtransaction has rolled back
 * may stay, since it matches no stored turn.
 */
static List *own_joins;

static void
forget_joins(void *argument)
{
	own_joins = NIL;
}

static void
remember_join(const KsTableDef *table, XLogRecPtr lsn)
{
	static MemoryContextCallback at_end = {.func = forget_joins};
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Join *entry = palloc(sizeof(Join));
	bool is_first = own_joins == NIL;

	*entry = (Join){table->sink_id, table->relid, lsn};
	own_joins = lappend(own_joins, entry);
	if (is_first)
		MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
	MemoryContextSwitchTo(caller);
}

/*
 * Where a table that is in the sink leaves it.  If it joined in this transaction, that turn is made
 * empty.  It is not deleted, since it also says until when a child table belonged to its parent.
 */
static XLogRecPtr
leaving_lsn(const KsTableDef *table)
{
	ListCell *cell;

	foreach(cell, table->nturns > 0 ? own_joins : NIL)
	{
		const Join *entry = lfirst(cell);

		if (entry->relid == table->relid && entry->lsn == table->turns[table->nturns - 1] &&
			memcmp(&entry->sink_id, &table->sink_id, sizeof(pg_uuid_t)) == 0)
			return entry->lsn;
	}
	return ks_wal_end();
}

/*
 * The sink's state; NULL if it has no stream to join yet, as resync() or its worker has yet to
 * start it with all its tables.  A suspended sink will not start afresh, so that is an error.
 */
static KsState *
running_state(const pg_uuid_t *sink_id)
{
	KsState *state = ks_state_load(sink_id);
	KsSlotInfo slot;

	ks_state_refuse_if_suspended(state);
	return ks_identity_is_original(state, &slot) && state->start_snapshot != NULL ? state : NULL;
}

/* Store that the table leaves or joins at this position, and note it in *table too. */
static void
add_turn(KsTableDef *table, XLogRecPtr lsn)
{
	XLogRecPtr *turns = palloc((table->nturns + 1) * sizeof(XLogRecPtr));

	memcpy(turns, table->turns, table->nturns * sizeof(XLogRecPtr));
	turns[table->nturns++] = lsn;
	table->turns = turns;
	ks_edit_set_turns(&table->sink_id, table->relid, turns, table->nturns);
}

/* Join at the end of the WAL.  With "see_self", the scan has the rows of this transaction too. */
static void
join(const KsState *state, KsTableDef *table, bool scan, bool see_self)
{
	XLogRecPtr lsn = ks_wal_end();

	KS_ASSERT(!ks_definition_is_in_sink_at(table, KS_NOW));
	add_turn(table, lsn);
	remember_join(table, lsn);
	if (scan)
		(void) ks_scan_plan(state, list_make1(table), see_self);
}

static void
defer_to_commit(void (*step)(void *deferred), const pg_uuid_t *sink_id, Oid relid)
{
	Deferred *deferred = MemoryContextAlloc(TopTransactionContext, sizeof(Deferred));

	*deferred = (Deferred){*sink_id, relid};
	ks_commit_actions_step(step, deferred);
}

/*
 * The sink's table that the relation belongs to by now, or NULL.  The transaction may have gone on
 * to drop the relation, the sink or the extension.
 */
static KsTableDef *
find_at_commit(const Deferred *deferred, KsState **state)
{
	List *line = ks_inheritance_line(deferred->relid);
	KsSinkDef *sink =
		ks_catalog_exists() ? ks_definition_load_part(&deferred->sink_id, line) : NULL;
	const KsTableDef *table;

	*state = sink ? running_state(&deferred->sink_id) : NULL;
	table = *state ? ks_inheritance_table(sink, line) : NULL;
	return table ? ks_definition_find_table(sink, table->relid) : NULL;
}

/* The table may have been removed and added again meanwhile, and so have joined already. */
static void
join_at_commit(void *argument)
{
	const Deferred *deferred = argument;
	KsState *state;
	KsTableDef *table = find_at_commit(deferred, &state);

	if (table != NULL && table->relid == deferred->relid &&
		!ks_definition_is_in_sink_at(table, KS_NOW))
		join(state, table, true, true);
}

static void
rescan_at_commit(void *argument)
{
	const Deferred *deferred = argument;
	KsState *state;
	KsTableDef *table = find_at_commit(deferred, &state);

	if (table != NULL && table->relid == deferred->relid)
		(void) ks_scan_plan(state, list_make1(table), true);
}

static void
scan_leaf_at_commit(void *argument)
{
	const Deferred *deferred = argument;
	KsState *state;
	KsTableDef *table = find_at_commit(deferred, &state);

	if (table != NULL && ks_definition_is_in_sink_at(table, KS_NOW))
		ks_scan_plan_leaf(state, table, deferred->relid);
}

/* Will a repair send the table's rows?  It sends only those that the topic lacks. */
static bool
awaits_repair(const KsTableDef *table)
{
	List *repairs =
		ks_definition_is_mirror(table) ? ks_repair_list(&table->sink_id, table->relid) : NIL;

	return repairs != NIL && ((const KsRepair *) linitial(repairs))->is_automatic;
}

/*
 * No turns would say that the table has been the sink's all along, so it first has to leave: long
 * ago if it was once removed, and otherwise before the WAL began.
 */
void
ks_table_join_postpone(const KsSinkDef *sink, KsTableDef *table)
{
	if (table->nturns == 0)
		add_turn(table,
				 list_member_oid(sink->excluded, table->relid) ? KS_LONG_AGO : InvalidXLogRecPtr);
	else if (ks_definition_is_in_sink_at(table, KS_NOW))
		add_turn(table, ks_wal_end());
	ks_reload_message_write(&table->sink_id, table->relid);
}

void
ks_table_join_begin(const KsTableDef *stored, bool sends_rows, bool has_written)
{
	KsState *state = running_state(&stored->sink_id);
	KsTableDef table = *stored;
	bool scan;

	KS_ASSERT(!table.dropped);
	ks_reload_message_write(&table.sink_id, table.relid);
	if (state == NULL)
	{
		state = ks_state_load(&table.sink_id);
		if (state != NULL && state->start_snapshot == NULL &&
			table.options.snapshot == KS_SNAPSHOT_NEVER)
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot add a table without a snapshot to a sink that has not started"),
				 errdetail("Its slot is not ready, and rows written until it is would be missed."),
				 errhint("Commit, wait with kafka_sink.flush(), and add the table then.")));
		ks_edit_set_turns(&table.sink_id, table.relid, NULL, 0);
		return;
	}

	KS_ASSERT(!ks_definition_is_in_sink_at(&table, KS_NOW));
	scan = sends_rows && ks_scan_has_pages(&table) && !awaits_repair(&table);
	if (sends_rows)
		ks_known_topic_note_reuse(&table);
	if (scan && has_written)
		defer_to_commit(join_at_commit, &table.sink_id, table.relid);
	else
		join(state, &table, scan, false);
}

bool
ks_table_join_add_leaf(const KsTableDef *table, Oid leaf)
{
	if (running_state(&table->sink_id) == NULL || !ks_definition_is_in_sink_at(table, KS_NOW))
		return false;
	if (ks_commit_actions_has_step(scan_leaf_at_commit, &(Deferred){table->sink_id, leaf},
								   sizeof(Deferred)))
		return true;
	ks_wal_request_post(&table->sink_id,
						&(KsWalRequest){.kind = KS_WAL_REQUEST_SCANNED, .table_oid = leaf});
	ks_reload_message_write(&table->sink_id, table->relid);
	defer_to_commit(scan_leaf_at_commit, &table->sink_id, leaf);
	return true;
}

void
ks_table_join_end(const KsTableDef *stored)
{
	KsTableDef table = *stored;

	KS_ASSERT(!table.dropped);
	if (ks_definition_is_in_sink_at(&table, KS_NOW))
		add_turn(&table, leaving_lsn(&table));
	ks_edit_mark_dropped(&table.sink_id, table.relid);
	ks_reload_message_write(&table.sink_id, table.relid);
}

void
ks_table_join_rescan(const KsSinkDef *sink, bool has_written)
{
	KsState *state = running_state(&sink->id);
	List *tables = NIL;
	ListCell *cell;

	if (state == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sink \"%s\" has not started in this database", sink->name),
						errhint("The view kafka_sink.health says why.")));
	foreach(cell, sink->tables)
	{
		if (!((KsTableDef *) lfirst(cell))->dropped)
			tables = lappend(tables, lfirst(cell));
	}
	if (tables == NIL)
		return;
	if (!has_written)
		(void) ks_scan_plan(state, tables, false);
	foreach(cell, has_written ? tables : NIL)
		defer_to_commit(rescan_at_commit, &sink->id, ((KsTableDef *) lfirst(cell))->relid);
	ks_reload_message_write(&sink->id, ((KsTableDef *) linitial(tables))->relid);
}
