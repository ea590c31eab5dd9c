/*
 * mirrors.c
 *		Looks at all a sink's mirrors, for when it is in doubt what Kafka has of them.
 */
#include "postgres.h"

#include "server/catalog/repair.h"
#include "server/catalog/state.h"
#include "server/worker/mirrors.h"

void
ks_mirrors_note_repair(const KsSinkDef *sink, const char *cause)
{
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		const KsTableDef *table = lfirst(cell);

		if (ks_definition_is_mirror(table))
			ks_repair_note(&sink->id, table->relid, cause);
		else if (!table->dropped && ks_repair_may_be_mirror(table))
			ks_repair_note_for_mirror(&sink->id, table->relid, cause);
	}
}

bool
ks_mirrors_are_all_it_sends(const KsSinkDef *sink)
{
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		if (!ks_definition_is_mirror(lfirst(cell)))
			return false;
	}
	return sink->tables != NIL && ks_state_chosen_topics(&sink->id) == NIL;
}
