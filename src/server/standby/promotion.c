/*
 * promotion.c
 *		Makes a logical slot for each place in the last slot record.
 *
 * The record is right for this server's WAL, so it replaces any copy of the slot, which may be
 * ahead of that or long out of date.  A slot whose WAL or catalog rows may be gone is made all the
 * same, but with no place.  Its sink then says so, and is not taken for one in a base backup.
 */
#include "postgres.h"

#include "access/timeline.h"
#include "access/transam.h"
#include "access/xlog.h"
#include "replication/slot.h"

#include "server/slot/crash_marker.h"
#include "server/slot/slot.h"
#include "server/slot/vacuum_hold.h"
#include "server/slot/wal.h"
#include "server/standby/promotion.h"

static KsSlotPlace
no_place(const KsSlotPlace *place)
{
	return (KsSlotPlace){.name = place->name, .database = place->database};
}

/* False if there is no room for it. */
static bool
make_slot(const KsSlotRecord *record, KsSlotPlace *place)
{
	const char *name = NameStr(place->name);
	KsSlotInfo slot;

	if (!ks_slot_inspect(name, &slot) && list_length(ks_slot_list()) >= max_replication_slots)
	{
		ereport(WARNING, (errmsg("kafka_sink: could not take over replication slot \"%s\"", name),
						  errdetail("All replication slots are in use."),
						  errhint("Raise max_replication_slots, and resynchronize its sink.")));
		return false;
	}
	if (place->restart_lsn != InvalidXLogRecPtr && !ks_wal_is_present(place->restart_lsn))
		*place = no_place(place);
	ks_slot_install(place);
	ks_vacuum_hold_inherit(name);
	ks_crash_marker_create(name);

	/* Only now, since a checkpoint removes the snapshots that no slot needs. */
	ks_slot_record_restore_snapshot(record, place);
	return true;
}

static bool
was_held(TransactionId held, TransactionId needed)
{
	return !TransactionIdIsValid(needed) ||
		   (TransactionIdIsValid(held) && TransactionIdPrecedesOrEquals(held, needed));
}

/* Has any tuple been removed since the promotion? */
static bool
has_pruned(KsFollower *follower)
{
	const TimeLineHistoryEntry *current = linitial(readTimeLineHistory(GetWALInsertionTimeLine()));
	XLogRecPtr end = ks_wal_end();

	XLogFlush(end);
	while (!ks_follower_read(follower, end))
		continue;
	return follower->prune_lsn >= current->begin;
}

/*
 * A promotion can come before we have acted on the last record.  Vacuum then had no xmin to obey
 * until the slot was made.  Without its catalog rows a slot is useless; without other rows, only
 * its scans start again.
 */
static void
check_rows_were_kept(KsFollower *follower, const KsSlotInfo *held, KsSlotPlace *place)
{
	bool has_catalog = was_held(held->catalog_xmin, place->catalog_xmin);

	if ((has_catalog && was_held(held->xmin, place->xmin)) || !has_pruned(follower))
		return;
	place->xmin = InvalidTransactionId;
	if (!has_catalog)
		*place = no_place(place);
	ks_slot_install(place);
}

void
ks_promotion_make_slots(KsFollower *follower, const KsSlotInfo *held)
{
	const KsSlotRecord *record = follower->record;
	XLogRecPtr oldest_lsn = PG_UINT64_MAX;
	List *made = NIL;
	ListCell *cell;

	for (int i = 0; i < record->nplaces; i++)
	{
		KsSlotPlace *place =
			memcpy(palloc(sizeof(KsSlotPlace)), &record->places[i], sizeof(*place));

		if (make_slot(record, place))
			made = lappend(made, place);
	}
	foreach(cell, made)
	{
		KsSlotPlace *place = lfirst(cell);

		check_rows_were_kept(follower, held, place);
		if (place->restart_lsn == InvalidXLogRecPtr)
			continue;
		oldest_lsn = Min(oldest_lsn, place->restart_lsn);
		ereport(LOG, (errmsg("kafka_sink: took over replication slot \"%s\" at %X/%X",
							 NameStr(place->name), LSN_FORMAT_ARGS(place->confirmed_lsn))));
	}
	if (oldest_lsn < follower->rewrite_lsn)
		ks_follower_restore_mappings(follower, oldest_lsn);
}
