/*
 * give_up.c
 *		Finds what a sink would lose for good with its slot.
 *
 * A repair restores what a table holds now.  That is all that an upsert mirror promises.  Events,
 * messages and the history of a schema exist only in the WAL.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "server/catalog/access.h"
#include "server/catalog/dead_letter.h"
#include "server/catalog/definition.h"
#include "server/catalog/edit.h"
#include "server/catalog/emit_mark.h"
#include "server/catalog/repair.h"
#include "server/catalog/search.h"
#include "server/slot/give_up.h"

/*
 * A slot's restart_lsn follows its position only at checkpoints and every few seconds.  So even
 * a sink that keeps up holds about as much WAL as the server may keep for itself.
 */
#define USUAL_MAX_WAL_SIZES 2

XLogRecPtr
ks_give_up_blamed_lsn(const KsSlotInfo *slot)
{
	uint64 usual_bytes = (uint64) USUAL_MAX_WAL_SIZES * max_wal_size_mb * 1024 * 1024;

	if (slot->invalidated || slot->restart_lsn == InvalidXLogRecPtr)
		return InvalidXLogRecPtr;
	return slot->confirmed_lsn != InvalidXLogRecPtr &&
				   slot->confirmed_lsn <= slot->restart_lsn + usual_bytes
			   ? slot->confirmed_lsn
			   : slot->restart_lsn;
}

bool
ks_give_up_is_slot_lost(const KsState *state, const KsSlotInfo *slot)
{
	return slot->invalidated ||
		   (slot->confirmed_lsn == InvalidXLogRecPtr && state->start_snapshot != NULL);
}

static const char *
obstacle_in_table(const KsTableDef *table)
{
	if (!ks_envelope_of(&table->options)->mirrors_table || !ks_repair_may_be_mirror(table) ||
		!ks_definition_is_mirror(table))
		return psprintf("topic \"%s\" is no upsert mirror", table->topic);
	if (table->options.repair != KS_REPAIR_AUTO)
		return psprintf("topic \"%s\" is repaired only by hand", table->topic);
	return NULL;
}

static const char *
obstacle_in_definition(const KsSinkDef *sink)
{
	const char *obstacle;
	ListCell *cell;

	if (sink->tables == NIL)
		return "it has no mirrors";
	if (sink->options.schema_changes_topic != NULL)
		return "it sends schema changes";
	foreach(cell, sink->tables)
	{
		if ((obstacle = obstacle_in_table(lfirst(cell))) != NULL)
			return obstacle;
	}
	return NULL;
}

const char *
ks_give_up_obstacle(const KsState *state, const KsSlotInfo *slot)
{
	const KsSinkDef *sink = ks_definition_load(&state->sink_id);
	XLogRecPtr delivered_lsn = slot->confirmed_lsn;
	const char *obstacle = sink != NULL ? obstacle_in_definition(sink) : "it was dropped";
	ListCell *cell;

	if (obstacle != NULL)
		return obstacle;
	if (ks_catalog_has_old_storage())
		return "the extension has yet to be updated";
	if (ks_emit_mark_is_waiting(&sink->id, delivered_lsn))
		return "Kafka may lack what emit() or commit_offsets() has written";
	if (ks_dead_letters_waiting_tables(&sink->id, InvalidOid) != NIL)
		return "changes of a stopped table are waiting";

	/* The slot may hold changes from when a table had another place. */
	foreach(cell, ks_definition_load_former("t.until > $2", KS_PARAMS(ks_uuid_param(&sink->id),
																	  ks_lsn_param(delivered_lsn))))
	{
		if ((obstacle = obstacle_in_table(lfirst(cell))) != NULL)
			return obstacle;
	}

	/* An automatic repair deletes no keys that may be another's. */
	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (!table->dropped &&
			(ks_search_topic_is_shared(table) || ks_search_topic_was_chosen(table)))
			return psprintf("topic \"%s\" has other messages than those of its table",
							table->topic);
	}
	return NULL;
}

bool
ks_give_up_try_lock(const pg_uuid_t *sink_id)
{
	return ks_edit_try_lock_sink(sink_id) && ks_emit_mark_try_lock(sink_id);
}
