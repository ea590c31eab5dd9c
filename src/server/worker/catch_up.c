/*
 * catch_up.c
 *		Asks for a mended table's waiting changes through the WAL, and sends them at that commit.
 *
 * Until the stream gets to the request, the table's changes go on being kept.  There all are sent
 * at once, so they keep their order, and come before any later one.
 *
 * They count as the changes of the request's transaction, and their ordinals follow from their ids.
 * They are deleted only once Kafka has them, and until then the position stays within that
 * transaction.  So a worker that resumes there knows which have been sent.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/base/stop_point.h"
#include "server/catalog/dead_letter.h"
#include "server/catalog/history.h"
#include "server/catalog/repair.h"
#include "server/catalog/table.h"
#include "server/catalog/wal_request.h"
#include "server/decode/after_commit.h"
#include "server/decode/plugin.h"
#include "server/decode/scan.h"
#include "server/decode/table_access.h"
#include "server/decode/table_cache.h"
#include "server/decode/waiting.h"
#include "server/shmem/lock_wait.h"
#include "server/slot/snapshot.h"
#include "server/slot/wal.h"
#include "server/worker/catch_up.h"
#include "server/worker/dead_letter_files.h"
#include "server/worker/epoch.h"
#include "server/worker/epoch_queue.h"
#include "server/worker/scan_schedule.h"
#include "server/worker/worker.h"
#include "server/worker/writer_link.h"

/* Any DDL in the database is a reason to look again, and there may be much of it. */
#define LOOK_INTERVAL_MS 100

static TimestampTz looked_at;
static XLogRecPtr requested_lsn; /* past the last request */

typedef enum Readiness
{
	NOT_READY,
	READY,
	HAS_LEFT, /* it was dropped or removed, so what waits will never be sent */
} Readiness;

/* One table's catching up. */
typedef struct Run
{
	Oid relid;
	uint64 last_id;	  /* those up to this one have been dealt with */
	uint64 set_aside; /* in this transaction */
} Run;

void
ks_catch_up_start(void)
{
	ListCell *cell;

	foreach(cell, ks_dead_letters_waiting_tables(&ks_worker.sink->id, InvalidOid))
		ks_waiting_begin(&ks_worker.feed, lfirst_oid(cell));
}

/* No DDL is waited for, since the other tables are to go on. */
static bool
try_lock(Oid relid)
{
	bool is_locked = ks_lock_wait_try(relid);

	ks_worker.feed.may_be_mended |= !is_locked;
	return is_locked;
}

/* In a transaction.  A table that is ready has been locked. */
static Readiness
assess(Oid relid)
{
	const KsTableDef *table = ks_table_cache_definition(relid);

	if (table == NULL || table->dropped || get_rel_name(relid) == NULL)
		return HAS_LEFT;

	/* DDL may have committed between the first look and the lock. */
	return ks_table_access_can_send(relid) && try_lock(relid) && ks_table_access_can_send(relid)
			   ? READY
			   : NOT_READY;
}

bool
ks_catch_up_is_pending(void)
{
	const KsFeed *feed = &ks_worker.feed;

	return feed->waiting != NIL && (feed->may_be_mended || feed->decoded_lsn < requested_lsn);
}

TimestampTz
ks_catch_up_tend(TimestampTz now)
{
	KsFeed *feed = &ks_worker.feed;
	TimestampTz due_at = TimestampTzPlusMilliseconds(looked_at, LOOK_INTERVAL_MS);
	ListCell *cell;

	if (feed->waiting == NIL || !feed->may_be_mended || feed->decoded_lsn < requested_lsn)
		return DT_NOEND;
	if (now < due_at)
		return due_at;
	feed->may_be_mended = false;
	looked_at = now;

	/* A commit is in the WAL a moment before snapshots see it. */
	ks_worker_begin();
	ks_snapshot_await_commits();
	ks_worker_commit();

	/* A transaction for each, since the ordinals of one must rise. */
	foreach(cell, feed->waiting)
	{
		KsWalRequest request = {.kind = KS_WAL_REQUEST_CATCH_UP, .table_oid = lfirst_oid(cell)};
		bool is_due;

		ks_worker_begin();
		if ((is_due = assess(request.table_oid) != NOT_READY))
			ks_wal_request_post(&ks_worker.sink->id, &request);
		ks_worker_commit();
		if (is_due)
			requested_lsn = ks_wal_end();
	}
	XLogFlush(requested_lsn);
	return now;
}

/* Have Kafka confirm all that has been fed, and store its dead letters and its position. */
static void
settle(void)
{
	ks_epoch_end(KS_EPOCH_FLUSH, 0);
	while (ks_epoch_queue_is_waiting())
		ks_writer_link_wait(LONG_MAX);
	ks_dead_letter_files_store(DT_NOEND);
	ks_worker_save_state();
	ks_writer_link_await_standby();
}

/* Like all who write dead letters, take the lock of the sink's state first. */
static void
begin_writing(void)
{
	ks_worker_begin();
	if (!ks_state_save(ks_worker.state))
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
}

/* Plan the scan that was put off, under a new snapshot.  False if its leaf is locked. */
static bool
start_scan(const Run *run, Oid leaf)
{
	const KsTableDef *table;

	if (!try_lock(leaf))
		return false;
	table = get_rel_name(leaf) != NULL ? ks_table_cache_table_of(leaf, KS_NOW) : NULL;
	if (table == NULL || table->relid != run->relid)
		return true;
	ks_scan_plan_leaf(ks_worker.state, table, leaf);
	ks_scan_schedule_take_planned();
	ks_history_add(&ks_worker.sink->id, KS_HISTORY_STATE,
				   "the snapshot of table \"%s\" starts again, and may repeat rows: it was stopped",
				   get_rel_name(leaf));
	return true;
}

/* Send a change, or make it an open dead letter.  "table" is NULL if that has left the sink. */
static void
send_change(Run *run, Relation table, const KsDeadLetter *waiting)
{
	KsFeed *feed = &ks_worker.feed;
	MemoryContext caller = MemoryContextSwitchTo(feed->row_context);
	KsSavedUser saved_user = ks_table_cache_become_owner();
	KsWaitedChange change;
	const char *reason = table != NULL ? ks_waiting_read(feed, table, waiting, &change)
									   : "its table has left the sink";

	feed->txn.ordinal = KS_FIRST_DEFERRED_ORDINAL + waiting->replay.dead_letter_id;
	if (reason == NULL)
		ks_plugin_feed_waited(feed, &change, waiting->operation);
	ks_user_restore(saved_user);
	if (reason != NULL)
	{
		ks_waiting_set_aside(waiting, reason);
		run->set_aside++;
	}
	MemoryContextReset(MemoryContextSwitchTo(caller));
}

/* The consumers of a topic that goes on must be told what they have missed. */
static void
tell_successors(const char *topic)
{
	ListCell *cell;

	foreach(cell, ks_table_cache_tables())
	{
		const KsTableDef *table = lfirst(cell);

		if (!table->dropped && strcmp(table->topic, topic) == 0)
			ks_repair_note(&table->sink_id, table->relid,
						   "changes that waited for an earlier table have become dead letters");
	}
}

static void
report_set_aside(Run *run, Readiness readiness, const List *changes)
{
	const pg_uuid_t *sink_id = &ks_worker.sink->id;

	if (run->set_aside > 0 && readiness == READY)
		ks_repair_note(sink_id, run->relid,
					   "changes that waited while the table was stopped have become dead letters");
	else if (run->set_aside > 0)
	{
		ks_history_renew(sink_id, KS_HISTORY_STATE,
						 psprintf("changes that waited for the table with OID %u have become dead "
								  "letters: it was dropped or removed",
								  run->relid));
		tell_successors(((const KsDeadLetter *) llast(changes))->topic);
	}
	run->set_aside = 0;
}

/*
 * In a transaction: fill one batch.  The table is locked meanwhile, so this does not wait for
 * Kafka.  Returns whether to go on.
 */
static bool
fill_batch(Run *run)
{
	KsFeed *feed = &ks_worker.feed;
	Readiness readiness = assess(run->relid);
	Relation table = readiness == READY ? table_open(run->relid, NoLock) : NULL;
	List *next = readiness == NOT_READY
					 ? NIL
					 : ks_dead_letters_next_waiting(ks_worker.state, run->relid, run->last_id,
													feed->txn.sent.commit_lsn, feed->max_rows);
	bool goes_on = next != NIL;

	for (int i = 0; i < list_length(next) && goes_on && !ks_feed_is_full(feed); i++)
	{
		const KsDeadLetter *waiting = list_nth(next, i);

		if (waiting->operation != KS_OP_READ)
			send_change(run, table, waiting);
		else if ((goes_on = table == NULL || start_scan(run, ks_waiting_leaf(waiting))))
			ks_dead_letters_delete_waiting(&ks_worker.sink->id, run->relid,
										   waiting->replay.dead_letter_id,
										   waiting->replay.dead_letter_id);
		if (goes_on)
			run->last_id = waiting->replay.dead_letter_id;
	}
	report_set_aside(run, readiness, next);
	if (table != NULL)
		table_close(table, NoLock);
	return goes_on;
}

void
ks_catch_up_run(Oid relid)
{
	KsFeed *feed = &ks_worker.feed;
	const pg_uuid_t *sink_id = &ks_worker.sink->id;
	Run run = {.relid = relid,
			   .last_id = Max(feed->txn.skip_through, KS_FIRST_DEFERRED_ORDINAL) -
						  KS_FIRST_DEFERRED_ORDINAL};

	if (!ks_waiting_has(feed, relid))
		return;
	settle();
	for (bool goes_on = true; goes_on;)
	{
		begin_writing();
		goes_on = fill_batch(&run);
		feed->end_transaction();
		ks_epoch_ship(KS_NO_DEADLINE);
		ks_worker_check_interrupts();
	}
	settle();

	ks_stop_point("worker-before-forget-waiting");
	begin_writing();
	ks_dead_letters_delete_waiting(sink_id, relid, 0, run.last_id);
	if (ks_dead_letters_waiting_tables(sink_id, relid) == NIL)
		feed->waiting = list_delete_oid(feed->waiting, relid);
	feed->end_transaction();
}
