/*
 * restored.c
 *		Allows for a sink that was restored from a dump.
 *
 * A dump holds a sink's definition but none of its state.  It also closes the gaps that dropped
 * columns left, so the attribute numbers in the definition are those of another database until
 * resync() stores new ones.
 */
#include "postgres.h"

#include "server/catalog/state.h"
#include "server/catalog/table_version.h"
#include "server/tables/restored.h"

bool
ks_restored_awaits_resync(const KsSinkDef *sink)
{
	return ks_state_load(&sink->id) == NULL;
}

void
ks_restored_renumber(KsSinkDef *sink)
{
	ListCell *cell;

	if (!ks_restored_awaits_resync(sink))
		return;
	foreach(cell, sink->tables)
	{
		KsTableDef *table = lfirst(cell);

		table->field_numbers = ks_table_version_recover_numbers(table);
		table->column_names.count = 0; /* so each column goes by its current name */
	}
}
