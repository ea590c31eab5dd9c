/*
 * membership.c
 *		Makes a table's snapshot and its stream meet.
 *
 * With the table's writers locked out, every change before the table's turn is in the snapshot,
 * and every change after it is in the stream.  Only the caller's own transaction can be on both
 * sides.  A snapshot sees all of that or none, so if it may have written to the table, as a
 * migration does, the turn is put off until it has done all its writing.
 */
#include "postgres.h"

#include "server/catalog/access.h"
#include "server/catalog/edit.h"
#include "server/decode/hint.h"
#include "server/decode/scan.h"
#include "server/decode/wal.h"
#include "server/worker/identity.h"
#include "server/worker/membership.h"
#include "server/worker/pending.h"

/* NULL if the sink has no stream to join: resync() or its worker will start it with all its tables.
 */
static KsState *
running_state(const pg_uuid_t *sink_id)
{
	KsState *state = ks_state_load(sink_id);
	KsSlotInfo slot;

	return ks_identity_is_original(state, &slot) && state->start_snapshot != NULL ? state : NULL;
}

static void
add_turn(KsTableDef *table, XLogRecPtr lsn)
{
	XLogRecPtr *turns = palloc((table->nturns + 1) * sizeof(XLogRecPtr));

	memcpy(turns, table->turns, table->nturns * sizeof(XLogRecPtr));
	turns[table->nturns++] = lsn;
	table->turns = turns;
	ks_edit_set_turns(&table->sink_id, table->relid, turns, table->nturns);
}

static void
join(const KsState *state, KsTableDef *table, bool scan, bool see_self)
{
	add_turn(table, ks_wal_end());
	if (scan)
		(void) ks_scan_plan(state, list_make1_oid(table->relid), see_self);
}

/* The transaction may have gone on to drop the table, the sink or the extension. */
static KsTableDef *
find_at_commit(const pg_uuid_t *sink_id, Oid relid, KsState **state)
{
	KsSinkDef *sink =
		ks_catalog_exists() ? ks_definition_load_part(sink_id, list_make1_oid(relid)) : NULL;

	*state = sink ? running_state(sink_id) : NULL;
	return *state ? ks_definition_find_table(sink, relid) : NULL;
}

static void
join_at_commit(const pg_uuid_t *sink_id, Oid relid)
{
	KsState *state;
	KsTableDef *table = find_at_commit(sink_id, relid, &state);

	if (table != NULL && !ks_table_is_member_at(table, KS_NOW))
		join(state, table, true, true);
}

static void
rescan_at_commit(const pg_uuid_t *sink_id, Oid relid)
{
	KsState *state;

	if (find_at_commit(sink_id, relid, &state) != NULL)
		(void) ks_scan_plan(state, list_make1_oid(relid), true);
}

static void
require_no_gap(const KsTableDef *table)
{
	KsState *state = ks_state_load(&table->sink_id);

	if (state != NULL && state->start_snapshot == NULL &&
		table->options.snapshot == KS_SNAPSHOT_NEVER)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot add a table without a snapshot to a sink that has not started"),
				 errdetail("Its slot is not ready, and rows written until it is would be missed."),
				 errhint("Commit, wait with kafka_sink.flush(), and add the table then.")));
}

void
ks_membership_begin(const KsTableDef *stored, bool has_written)
{
	KsState *state = running_state(&stored->sink_id);
	KsTableDef table = *stored;
	bool scan;

	ks_hint_write(&table.sink_id, table.relid);
	if (state == NULL)
	{
		require_no_gap(&table);
		ks_edit_set_turns(&table.sink_id, table.relid, NULL, 0);
		return;
	}

	/* With no turns, a table has been the sink's all along. */
	if (table.nturns == 0)
		add_turn(&table, InvalidXLogRecPtr);
	scan = table.options.snapshot == KS_SNAPSHOT_INITIAL && ks_scan_has_pages(table.relid);
	if (scan && has_written)
		ks_pending_table_step(join_at_commit, &table.sink_id, table.relid);
	else
		join(state, &table, scan, false);
}

void
ks_membership_end(const KsTableDef *stored)
{
	KsTableDef table = *stored;

	if (ks_table_is_member_at(&table, KS_NOW))
		add_turn(&table, ks_wal_end());
	ks_edit_mark_dropped(&table.sink_id, table.relid);
	ks_hint_write(&table.sink_id, table.relid);
}

void
ks_membership_rescan(const KsSinkDef *sink, const List *relids, bool has_written)
{
	KsState *state = running_state(&sink->id);
	ListCell *cell;

	if (state == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sink \"%s\" has not started in this database", sink->name),
						errhint("The view kafka_sink.health says why.")));
	if (relids == NIL)
		return;
	if (!has_written)
		(void) ks_scan_plan(state, relids, false);
	foreach(cell, has_written ? relids : NIL)
		ks_pending_table_step(rescan_at_commit, &sink->id, lfirst_oid(cell));
	ks_hint_write(&sink->id, linitial_oid(relids));
}
