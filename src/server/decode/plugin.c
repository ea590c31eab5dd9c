/*
 * plugin.c
 *		Logical decoding's callbacks.
 *
 * They run inside a transaction that sees the catalogs as of the change, and
 * that always aborts, so they can write nothing.
 */
#include "postgres.h"

#include "replication/logical.h"
#include "replication/output_plugin.h"
#include "utils/memutils.h"

#include "server/compat.h"
#include "server/decode/plugin.h"
#include "server/decode/sources.h"

#define CHANGES_BETWEEN_ATTENDING 8192

extern PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

/* Set by ks_plugin_admit(), and used up by the next start. */
static NameData admitted_slot;
static KsPluginState *admitted_state;

void
ks_plugin_admit(KsPluginState *state)
{
	admitted_slot = MyReplicationSlot->data.name;
	admitted_state = state;
}

static void
on_startup(LogicalDecodingContext *context, OutputPluginOptions *options, bool is_init)
{
	bool admitted = strcmp(NameStr(admitted_slot), NameStr(context->slot->data.name)) == 0;

	admitted_slot = (NameData){0};
	if (!admitted)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("output plugin \"%s\" serves only the extension's own workers",
							   KS_PLUGIN_NAME),
						errhint("Use kafka_sink.create_sink() to send a table to Kafka.")));
	context->output_plugin_private = admitted_state;
	options->output_type = OUTPUT_PLUGIN_BINARY_OUTPUT;
}

static void
on_begin(LogicalDecodingContext *context, ReorderBufferTXN *txn)
{
	KsPluginState *state = context->output_plugin_private;

	state->feed->transactions++;
	state->ordinal = 0;
	state->has_rows = false;
	if (txn->final_lsn < state->resume.commit_lsn ||
		ks_snapshot_sees(state->start, txn->xid, txn->final_lsn))
		state->skip_through = KS_WHOLE_TRANSACTION;
	else if (txn->final_lsn == state->resume.commit_lsn)
		state->skip_through = state->resume.commit_ordinal;
	else
		state->skip_through = 0;
	ks_sources_become_owner();
}

/* Count a change, and say whether it is still to be sent. */
static bool
count_change(KsPluginState *state)
{
	if (++state->ordinal % CHANGES_BETWEEN_ATTENDING == 0)
		state->feed->attend();
	return state->ordinal > state->skip_through;
}

static void
add_row(LogicalDecodingContext *context, ReorderBufferTXN *txn, KsChunkBuilder *chunk)
{
	KsPluginState *state = context->output_plugin_private;
	KsFeed *feed = state->feed;

	if (!state->has_rows)
	{
		KsTransaction transaction = {
			.commit_lsn = txn->final_lsn,
			.commit_time_us = ks_unix_microseconds(txn->xact_time.commit_time),
			.xid = txn->xid,
		};

		ks_batch_builder_set_transaction(feed->batch, &transaction);
		feed->position.commit_lsn = txn->final_lsn;
		feed->position.commit_crc = context->reader->record->header.xl_crc;
		state->has_rows = true;
	}
	if (feed->first_commit_time == 0)
		feed->first_commit_time = txn->xact_time.commit_time;
	ks_batch_builder_add(feed->batch, chunk, KS_OP_INSERT, state->ordinal);
	feed->position.commit_ordinal = state->ordinal;
}

static void
on_change(LogicalDecodingContext *context, ReorderBufferTXN *txn, Relation relation,
		  ReorderBufferChange *change)
{
	KsPluginState *state = context->output_plugin_private;
	KsFeed *feed = state->feed;
	MemoryContext caller;
	KsRowLayout *layout;

	if (!count_change(state) || ks_sources_table_of(relation) == NULL)
		return;
	if (change->action != REORDER_BUFFER_CHANGE_INSERT)
	{
		feed->ignored_changes++;
		return;
	}

	/* Before the row and not after it, so that a batch can end with its transaction. */
	if (ks_feed_is_full(feed))
		feed->ship(KS_NO_DEADLINE);

	caller = MemoryContextSwitchTo(feed->row_context);
	layout = ks_sources_layout_of(relation);
	add_row(context, txn,
			ks_row_append(layout, relation, ks_change_tuple(change->data.tp.newtuple)));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(feed->row_context);
}

static void
on_truncate(LogicalDecodingContext *context, ReorderBufferTXN *txn, int nrelations,
			Relation relations[], ReorderBufferChange *change)
{
	KsPluginState *state = context->output_plugin_private;

	for (int i = 0; i < nrelations; i++)
	{
		if (count_change(state) && ks_sources_table_of(relations[i]) != NULL)
			state->feed->ignored_changes++;
	}
}

static void
on_commit(LogicalDecodingContext *context, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
	KsPluginState *state = context->output_plugin_private;

	if (state->feed->position.commit_lsn == txn->final_lsn)
		state->feed->position.commit_ordinal = KS_WHOLE_TRANSACTION;
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = on_startup;
	callbacks->begin_cb = on_begin;
	callbacks->change_cb = on_change;
	callbacks->truncate_cb = on_truncate;
	callbacks->commit_cb = on_commit;
}
