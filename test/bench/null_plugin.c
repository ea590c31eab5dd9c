/*
 * null_plugin.c
 *		An output plugin that only counts changes, to time logical decoding alone.
 *
 * The server still reads the WAL, reassembles each transaction and opens each
 * relation, which is the work that no consumer of logical decoding can avoid.
 */
#include "postgres.h"

#include "fmgr.h"
#include "replication/logical.h"
#include "replication/output_plugin.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

PG_FUNCTION_INFO_V1(null_plugin_changes);

static int64 changes;

/* How many this backend's latest decoding saw. */
Datum
null_plugin_changes(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(changes);
}

static void
on_startup(LogicalDecodingContext *context, OutputPluginOptions *options, bool is_init)
{
	options->output_type = OUTPUT_PLUGIN_BINARY_OUTPUT;
	changes = 0;
}

static void
on_begin(LogicalDecodingContext *context, ReorderBufferTXN *txn)
{
}

static void
on_change(LogicalDecodingContext *context, ReorderBufferTXN *txn, Relation relation,
		  ReorderBufferChange *change)
{
	changes++;
}

static void
on_commit(LogicalDecodingContext *context, ReorderBufferTXN *txn, XLogRecPtr commit_lsn)
{
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	callbacks->startup_cb = on_startup;
	callbacks->begin_cb = on_begin;
	callbacks->change_cb = on_change;
	callbacks->commit_cb = on_commit;
}
