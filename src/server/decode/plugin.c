/*
 * plugin.c
 *		Logical decoding's callbacks: from a decoded change to a row in the batch.
 *
 * A change goes this way, from on_change():
 *
 *	1. table_cache.c says which of the sink's tables it belongs to, and how to read its tuples.
 *	   If the table is stopped, waiting.c keeps the change until it can go on from here.
 *	2. feed_insert(), feed_update() or feed_delete() decides what is sent of it.
 *	3. rows/row.c tests the filter, and has rows/value.c append each value to its column.
 *	4. ks_feed_add_change() adds the change to the batch, and moves the position.
 *
 * The server, or plain_transaction.c, calls us once a transaction has committed, inside one that
 * sees the catalogs as of the change and always aborts.  So the callbacks can write nothing, and
 * read no ordinary table.  What needs either is left to after_commit.c.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "replication/decode.h"
#include "replication/logical.h"
#include "replication/origin.h"
#include "replication/output_plugin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/base/unix_time.h"
#include "server/base/compat.h"
#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/inheritance.h"
#include "server/decode/after_commit.h"
#include "server/decode/open_transactions.h"
#include "server/decode/plugin.h"
#include "server/decode/schema_change.h"
#include "server/decode/table_access.h"
#include "server/decode/table_cache.h"
#include "server/decode/timescale.h"
#include "server/decode/toast.h"
#include "server/decode/wal_requests.h"
#include "server/slot/slot.h"

#define CHANGES_BETWEEN_ATTENDING 8192

extern PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

/* A process decodes for one sink.  One that only makes a slot ready is given no transaction. */
static struct
{
	KsFeed *feed;
	const KsSavedSnapshot *start; /* what it sees is not sent */
	KsPosition resume;			  /* nor is anything up to here */
	uint64 changes;				  /* that we have been called with */
	bool is_muted;				  /* for the record in hand */
	int timescale_moves;		  /* under way in this transaction; see timescale.h */
} plugin;

void
ks_plugin_start(KsFeed *feed, const KsSavedSnapshot *start)
{
	KS_ASSERT(plugin.feed == NULL);
	plugin.feed = feed;
	plugin.start = start;
	plugin.resume = feed->position;
}

/*
 * From 18 on, the server discards a transaction that it finds aborted rather than spill it.  It
 * then takes the subtransactions for streamed ones, and fails unless the plugin can be told of
 * their end.  To have that callback would turn streaming on, so this replaces the server's wrapper.
 */
static void
on_stream_abort(ReorderBuffer *buffer, ReorderBufferTXN *aborted, XLogRecPtr lsn)
{
}

static void
on_startup(LogicalDecodingContext *context, OutputPluginOptions *options, bool is_init)
{
	if (!ks_slot_take_admission(NameStr(context->slot->data.name)))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("output plugin \"%s\" serves only the extension's own workers",
							   KS_PLUGIN_NAME),
						errhint("Use kafka_sink.create_sink() to send a table to Kafka.")));
	options->output_type = OUTPUT_PLUGIN_BINARY_OUTPUT;
	context->reorder->stream_abort = on_stream_abort;
}

/* The catalogs are seen as they were, so an origin that has since been dropped keeps its name. */
static char *
origin_name(KsFeed *feed, RepOriginId id)
{
	MemoryContext caller;
	char *name;
	char *utf8 = NULL;

	if (id == InvalidRepOriginId || id == DoNotReplicateId)
		return NULL;
	caller = MemoryContextSwitchTo(feed->row_context);
	if (replorigin_by_oid(id, true, &name))
		utf8 = MemoryContextStrdup(TopMemoryContext, ks_to_utf8_lossy(name));
	MemoryContextReset(MemoryContextSwitchTo(caller));
	return utf8;
}

static void
on_begin(LogicalDecodingContext *context, ReorderBufferTXN *decoded)
{
	KsFeed *feed = plugin.feed;
	KsDecodedTransaction *txn = &feed->txn;
	TimestampTz commit_time;

	/*
	 * For a transaction with a replication origin, what decoding calls the commit time is whatever
	 * that origin claimed, or else zero.  The record in hand has the time of this server's own
	 * COMMIT or COMMIT PREPARED.
	 */
	KS_ASSERT(XLogRecGetRmid(context->reader) == RM_XACT_ID);
	commit_time = ((xl_xact_commit *) XLogRecGetData(context->reader))->xact_time;

	KS_ASSERT(decoded->final_lsn > txn->sent.commit_lsn);
	if (txn->origin != NULL)
		pfree(txn->origin);
	list_free(txn->scanned_leaves);
	*txn = (KsDecodedTransaction){
		.sent = {.commit_lsn = decoded->final_lsn,
				 .commit_time_us = ks_to_unix_us(commit_time),
				 .xid = decoded->xid,
				 .origin_lsn = decoded->origin_lsn,
				 .commit_crc = context->reader->record->header.xl_crc},
		.end_lsn = decoded->end_lsn,
		.commit_time = commit_time,
		.origin = origin_name(feed, decoded->origin_id),
	};
	feed->transactions++;
	plugin.timescale_moves = 0;

	if (decoded->final_lsn < plugin.resume.commit_lsn ||
		ks_snapshot_sees(plugin.start, decoded->xid, decoded->final_lsn))
		txn->skip_through = KS_WHOLE_TRANSACTION;
	else if (decoded->final_lsn == plugin.resume.commit_lsn)
		txn->skip_through = plugin.resume.commit_ordinal;

	/* The abort of the transaction that we are in restores the user. */
	(void) ks_table_cache_become_owner();
}

/* Give a change its ordinal, and return its table.  NULL unless the change is ours to send. */
static const KsTableDef *
count_change(KsFeed *feed, Relation relation, XLogRecPtr lsn)
{
	KsDecodedTransaction *txn = &feed->txn;
	Oid relid = RelationGetRelid(relation);
	const KsTableDef *table;

	KS_ASSERT(HistoricSnapshotActive() && lsn < txn->sent.commit_lsn);
	txn->ordinal++;
	if (++plugin.changes % CHANGES_BETWEEN_ATTENDING == 0)
		feed->attend();
	if (txn->skip_through == KS_WHOLE_TRANSACTION ||
		(table = ks_table_cache_table_of(relid, lsn)) == NULL ||
		(unlikely(txn->scanned_leaves != NIL) && list_member_oid(txn->scanned_leaves, relid)) ||
		(unlikely(plugin.timescale_moves > 0) && ks_timescale_may_be_chunk(relid)))
		return NULL;
	return table;
}

/* Make room for a row.  Returns the caller's memory context, for leave_row(). */
static MemoryContext
enter_row(KsFeed *feed)
{
	/* Before the row and not after it, so that a batch can end with its transaction. */
	if (ks_feed_is_full(feed))
		feed->ship(KS_NO_DEADLINE);
	return MemoryContextSwitchTo(feed->row_context);
}

static void
leave_row(MemoryContext caller)
{
	MemoryContextReset(MemoryContextSwitchTo(caller));
}

static KsChange *
add_row(KsFeed *feed, KsColumnMap *map, KsRow *row, KsOperation operation, XLogRecPtr lsn)
{
	KsChange *change = ks_feed_add_change(feed, ks_row_write(map, row), operation);

	change->lsn = lsn;
	return change;
}

/*
 * NULL if the WAL has none.  An update has an old row only if the replica identity is FULL, or one
 * of its columns changed.  The columns of the key and of the filter are all in the identity, so
 * with no old row, neither has changed.
 */
static KsRow *
read_old_row(KsColumnMap *map, Relation leaf, ReorderBufferChange *change)
{
	HeapTuple tuple = ks_change_tuple(change->data.tp.oldtuple);

	if (tuple == NULL)
		return NULL;
	ks_row_read(map, &map->old_row, leaf, tuple);
	map->old_row.is_partial = leaf->rd_rel->relreplident != REPLICA_IDENTITY_FULL;
	return &map->old_row;
}

static void
feed_insert(KsFeed *feed, KsColumnMap *map, XLogRecPtr lsn)
{
	if (ks_row_passes_filter(map, &map->row))
		add_row(feed, map, &map->row, KS_OP_INSERT, lsn);
}

static void
feed_delete(KsFeed *feed, KsColumnMap *map, KsRow *old, XLogRecPtr lsn)
{
	if (old == NULL)
		elog(ERROR, "a delete from table \"%s\" has no old row", map->shape->name);
	if (ks_options_send(&map->shape->table->options, KS_OP_DELETE) &&
		ks_row_passes_filter(map, old))
		add_row(feed, map, old, KS_OP_DELETE, lsn)->old_is_partial = old->is_partial;
}

/*
 * A row that the update brings into the filter is sent as an insert, and one that it takes out as
 * a delete.  "lost_fields" are those of its new row that are known to be lost already.
 *
 * This also runs for an update that an earlier worker has sent.  That one may have meant to read
 * the row again after the commit, and have stopped before it did.
 */
static void
feed_update(KsFeed *feed, KsColumnMap *map, KsRow *old, List *lost_fields, XLogRecPtr lsn)
{
	const KsShape *shape = map->shape;
	KsRow *row = &map->row;
	uint32 old_number = KS_NO_ROW;
	bool enters_filter;
	KsChange *added;
	ListCell *cell;

	/* An out-of-line value that the update left alone may be in the old row, if not in the new. */
	for (int i = 0; old != NULL && i < shape->ncolumns; i++)
	{
		int at = map->indexes[i];

		if (ks_toast_is_missing(&shape->columns[i], row, at) && !old->nulls[at])
			row->values[at] = old->values[at];
	}

	enters_filter = old != NULL && !ks_row_passes_filter(map, old);
	if (!ks_row_passes_filter(map, row))
	{
		if (old != NULL && ks_feed_change_is_new(feed))
			feed_delete(feed, map, old, lsn);
		return;
	}
	if (enters_filter && !ks_options_send(&shape->table->options, KS_OP_INSERT))
		return;

	if (lost_fields == NIL)
		lost_fields = ks_toast_complete_row(feed, map, row);
	if (!ks_feed_change_is_new(feed))
		return;
	if (old != NULL && !enters_filter)
		old_number = ks_batch_builder_add_row(feed->batch, ks_row_write(map, old));
	added = add_row(feed, map, row, enters_filter ? KS_OP_INSERT : KS_OP_UPDATE, lsn);
	added->old_row = old_number;
	added->old_is_partial = old_number != KS_NO_ROW && old->is_partial;
	foreach(cell, lost_fields)
		ks_batch_builder_mark_unavailable(feed->batch, lfirst_int(cell));
}

static void
feed_change(KsFeed *feed, KsColumnMap *map, Relation leaf, ReorderBufferChange *change,
			KsOperation operation)
{
	const KsTableDef *table = map->shape->table;

	/* The repair that followed the end of an exclusion may have come before this commit. */
	if (unlikely(table->hides_until < feed->txn.sent.commit_lsn) && ks_definition_is_mirror(table))
		ks_after_commit_needs_repair(table->relid, "a row was written while a column was hidden");

	if (operation != KS_OP_DELETE)
		ks_row_read(map, &map->row, leaf, ks_change_tuple(change->data.tp.newtuple));
	if (operation == KS_OP_INSERT)
		feed_insert(feed, map, change->lsn);
	else if (unlikely(!map->can_follow_keys))
		ks_table_access_pass_over(table->relid);
	else if (operation == KS_OP_UPDATE)
		feed_update(feed, map, read_old_row(map, leaf, change), NIL, change->lsn);
	else
		feed_delete(feed, map, read_old_row(map, leaf, change), change->lsn);
}

/*
 * How to read the change in hand.  NULL if it is not to be sent now: it has then been kept or
 * passed over.  One that an earlier worker has dealt with is not kept again.
 */
static inline KsColumnMap *
map_unless_stopped(KsFeed *feed, const KsTableDef *table, Relation leaf,
				   ReorderBufferChange *change, KsOperation operation)
{
	KsColumnMap *map = ks_table_cache_try_map_of(leaf, change->lsn);

	if (likely(map != NULL && feed->waiting == NIL))
		return map;
	if (!ks_waiting_applies(feed, table, map != NULL))
	{
		if (map == NULL)
			ks_table_access_pass_over(table->relid);
		return map;
	}
	if (!ks_feed_change_is_new(feed))
		return map;
	ks_waiting_keep_change(feed, table, leaf, change, operation);
	return NULL;
}

/* A change of a relation that is none of the sink's may still mean something to it. */
static void
on_other_change(KsFeed *feed, Relation relation, ReorderBufferChange *change)
{
	MemoryContext caller;
	ListCell *cell;

	if (change->action == REORDER_BUFFER_CHANGE_INSERT &&
		ks_catalog_is_for_worker(relation->rd_rel))
	{
		HeapTuple tuple = ks_change_tuple(change->data.tp.newtuple);

		caller = enter_row(feed);
		if (!ks_wal_requests_feed(feed, relation, tuple, change->lsn))
			ks_schema_change_feed(feed, relation, tuple, change->lsn);
		leave_row(caller);
	}
	else if (plugin.timescale_moves == 0 && ks_timescale_holds_compressed(relation->rd_rel))
	{
		/* TimescaleDB can delete or add compressed rows in bulk, with no change for each row. */
		caller = MemoryContextSwitchTo(feed->row_context);
		foreach(cell, ks_table_cache_tables())
		{
			const KsTableDef *table = lfirst(cell);

			if (ks_envelope_of(&table->options)->is_keyed && !table->options.source_only &&
				ks_definition_is_in_sink_at(table, change->lsn) &&
				ks_timescale_has_columns_of(RelationGetRelid(relation), table->relid))
				ks_after_commit_needs_repair(table->relid,
											 "rows were changed while they were compressed");
		}
		leave_row(caller);
	}
}

static void
on_change(LogicalDecodingContext *context, ReorderBufferTXN *decoded, Relation relation,
		  ReorderBufferChange *change)
{
	KsFeed *feed = plugin.feed;
	const KsTableDef *table = count_change(feed, relation, change->lsn);
	KsOperation operation = change->action == REORDER_BUFFER_CHANGE_INSERT	 ? KS_OP_INSERT
							: change->action == REORDER_BUFFER_CHANGE_UPDATE ? KS_OP_UPDATE
																			 : KS_OP_DELETE;
	MemoryContext caller;
	KsColumnMap *map;

	if (table == NULL)
	{
		if (feed->txn.skip_through != KS_WHOLE_TRANSACTION)
			on_other_change(feed, relation, change);
		return;
	}
	if (!ks_options_send(&table->options, operation))
	{
		feed->ignored_changes += ks_feed_change_is_new(feed);
		return;
	}
	if (!ks_feed_change_is_new(feed) && operation != KS_OP_UPDATE)
		return;

	caller = enter_row(feed);
	map = map_unless_stopped(feed, table, relation, change, operation);
	if (likely(map != NULL))
		feed_change(feed, map, relation, change, operation);
	leave_row(caller);
}

static bool
is_listed(Relation relations[], int count, Oid relid)
{
	for (int i = 0; i < count; i++)
	{
		if (RelationGetRelid(relations[i]) == relid)
			return true;
	}
	return false;
}

/* TRUNCATE ONLY empties a table, and not its child tables. */
static bool
spares_child(const KsTableDef *table, Relation relations[], int count, XLogRecPtr lsn)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(table->relid, NoLock, NULL))
	{
		Oid child = lfirst_oid(cell);

		if (ks_inheritance_is_child(child) && ks_inheritance_is_readable(child) &&
			!is_listed(relations, count, child) && ks_table_cache_table_of(child, lsn) == table)
			return true;
	}
	return false;
}

static void
add_truncation(KsFeed *feed, KsColumnMap *map, XLogRecPtr lsn)
{
	ks_row_clear(map, &map->row);
	add_row(feed, map, &map->row, KS_OP_TRUNCATE, lsn);
}

/*
 * The writer leaves a TRUNCATE out if the topic is compacted.  It may know that before we do, so
 * otherwise remember the table for when we hear of it.
 */
static void
feed_truncate(KsFeed *feed, const KsTableDef *table, Relation relation, ReorderBufferChange *change)
{
	MemoryContext caller;
	KsColumnMap *map;

	if (table->is_compacted)
		ks_after_commit_needs_repair(table->relid, "the table was truncated");
	else
	{
		caller = MemoryContextSwitchTo(TopMemoryContext);
		feed->truncated = list_append_unique_oid(feed->truncated, table->relid);
		MemoryContextSwitchTo(caller);
	}
	if (!ks_feed_change_is_new(feed))
		return;

	caller = enter_row(feed);
	if ((map = map_unless_stopped(feed, table, relation, change, KS_OP_TRUNCATE)) != NULL)
		add_truncation(feed, map, change->lsn);
	leave_row(caller);
}

/*
 * Only the truncation of a whole table can be sent.  After any other, a keyed topic has rows that
 * the table no longer has.
 */
static void
on_truncate(LogicalDecodingContext *context, ReorderBufferTXN *decoded, int nrelations,
			Relation relations[], ReorderBufferChange *change)
{
	KsFeed *feed = plugin.feed;

	for (int i = 0; i < nrelations; i++)
	{
		Relation relation = relations[i];
		const KsTableDef *table = count_change(feed, relation, change->lsn);
		bool is_whole = false;

		if (table == NULL)
			continue;
		if (table->relid == RelationGetRelid(relation))
			is_whole = !spares_child(table, relations, nrelations, change->lsn);
		else if (is_listed(relations, nrelations, table->relid))
			continue; /* the table stands for its partitions and children */

		if (!is_whole || !ks_options_send(&table->options, KS_OP_TRUNCATE))
		{
			const char *cause = is_whole						   ? "the table was truncated"
								: relation->rd_rel->relispartition ? "a partition was truncated"
																   : "a part of it was truncated";

			feed->ignored_changes += ks_feed_change_is_new(feed);
			if (ks_envelope_of(&table->options)->is_keyed)
				ks_after_commit_needs_repair(table->relid, cause);
		}
		else
			feed_truncate(feed, table, relation, change);
	}
}

void
ks_plugin_feed_waited(KsFeed *feed, const KsWaitedChange *change, KsOperation operation)
{
	KsColumnMap *map = change->map;

	if (!ks_options_send(&map->shape->table->options, operation))
		feed->ignored_changes++;
	else if (operation == KS_OP_INSERT)
		feed_insert(feed, map, change->lsn);
	else if (operation == KS_OP_UPDATE)
		feed_update(feed, map, change->old, change->lost_fields, change->lsn);
	else if (operation == KS_OP_DELETE)
		feed_delete(feed, map, change->old, change->lsn);
	else
		add_truncation(feed, map, change->lsn);
}

/* A message is no change, and gets no ordinal of its own: stored positions rely on that. */
static void
on_message(LogicalDecodingContext *context, ReorderBufferTXN *decoded, XLogRecPtr lsn,
		   bool is_transactional, const char *prefix, Size bytes, const char *message)
{
	uint64 dropped = ks_open_transactions_read_count(lsn, prefix, message);

	if (dropped > 0)
		plugin.feed->txn.ordinal += dropped;
	else if (is_transactional)
		plugin.timescale_moves = Max(plugin.timescale_moves + ks_timescale_move_step(prefix), 0);
}

/* The server asks this just before it would queue a change, or replay a transaction. */
static bool
on_filter_by_origin(LogicalDecodingContext *context, RepOriginId origin)
{
	return plugin.is_muted;
}

/* In past.h's transaction the server invalidates in a subtransaction, which switches contexts. */
void
ks_plugin_decode_record(LogicalDecodingContext *context, bool is_muted)
{
	MemoryContext caller = CurrentMemoryContext;

	plugin.is_muted = is_muted;
	LogicalDecodingProcessRecord(context, context->reader);
	MemoryContextSwitchTo(caller);
}

/* This still sees the past.  The transaction ends for us in ks_after_commit_run(). */
static void
on_commit(LogicalDecodingContext *context, ReorderBufferTXN *decoded, XLogRecPtr commit_lsn)
{
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = on_startup;
	callbacks->begin_cb = on_begin;
	callbacks->change_cb = on_change;
	callbacks->truncate_cb = on_truncate;
	callbacks->message_cb = on_message;
	callbacks->filter_by_origin_cb = on_filter_by_origin;
	callbacks->commit_cb = on_commit;
}
