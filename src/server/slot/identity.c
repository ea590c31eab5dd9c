/*
 * identity.c
 *		Tells a sink from its copies.
 *
 * A sink's identity is its cluster, its database, and a random number in its slot's name, drawn at
 * create_sink() and resync().  No copy passes for the original: a dump leaves the identity out, a
 * copied database or an upgraded cluster does not match it, and a base backup lacks the slot.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/string.h"
#include "miscadmin.h"
#include "postmaster/bgwriter.h"
#include "utils/builtins.h"

#include "server/base/text.h"
#include "server/slot/identity.h"
#include "server/slot/snapshot.h"
#include "server/slot/wal.h"

#define SLOT_PREFIX "kafka_sink_"
#define RANDOM_BYTES 12

char *
ks_identity_new_slot_name(void)
{
	char random[RANDOM_BYTES];
	char hex[2 * RANDOM_BYTES + 1] = "";

	if (!pg_strong_random(random, sizeof(random)))
		elog(ERROR, "could not generate a name for the replication slot");
	hex_encode(random, sizeof(random), hex);
	return psprintf(SLOT_PREFIX "%u_%s", MyDatabaseId, hex);
}

/* The default transactional id.  No other sink has it, in any cluster. */
static char *
generate_id(const char *slot_name)
{
	return psprintf("kafka_sink-" UINT64_FORMAT "-%s", GetSystemIdentifier(),
					slot_name + strlen(SLOT_PREFIX));
}

bool
ks_identity_has_generated_id(const KsState *state)
{
	/* Before that stands the cluster's identifier, which pg_upgrade changes. */
	return pg_str_endswith(state->transactional_id, state->slot_name + strlen(SLOT_PREFIX));
}

KsState *
ks_identity_make(const KsSinkDef *sink, const char *slot_name)
{
	KsState *state = palloc0(sizeof(KsState));
	const KsSinkOptions *options = &sink->options;
	char *id = generate_id(slot_name);

	state->sink_id = sink->id;
	state->system_identifier = GetSystemIdentifier();
	state->database_oid = MyDatabaseId;
	state->slot_name = slot_name;
	state->timeline = RecoveryInProgress() ? 0 : GetWALInsertionTimeLine();
	state->transactional_id =
		options->transactional_id ? ks_string_from_utf8(options->transactional_id) : id;
	state->progress_topic_generated = options->progress_topic == NULL;
	state->progress_topic =
		options->progress_topic ? options->progress_topic : psprintf("%s-progress", id);
	return state;
}

bool
ks_identity_is_original(const KsState *state, KsSlotInfo *slot)
{
	return state != NULL && state->system_identifier == GetSystemIdentifier() &&
		   state->database_oid == MyDatabaseId && ks_slot_inspect(state->slot_name, slot) &&
		   slot->is_ours && slot->database == MyDatabaseId;
}

/*
 * Has the slot of a started sink passed the end of the timeline on which that last recovered?  One
 * that has started since, or started again, is rightly there.
 */
static bool
is_past_promotion(const KsState *state, const KsSlotInfo *slot)
{
	XLogRecPtr end;

	if (state->timeline == 0)
		return false;
	end = ks_wal_timeline_end(state->timeline);
	return slot->confirmed_lsn > end && ks_snapshot_from_bytea(state->start_snapshot)->lsn <= end;
}

const char *
ks_identity_problem(const KsState *state, KsSlotInfo *slot)
{
	if (state == NULL)
		return "the sink was restored from a dump, so it has no replication slot and sends nothing";
	if (state->is_suspended)
		return "the sink is suspended for pg_upgrade, so it has no replication slot";
	if (state->system_identifier != GetSystemIdentifier())
		return "the sink was created in another cluster, as after pg_upgrade, so it sends nothing";
	if (state->database_oid != MyDatabaseId)
		return "the sink is a copy of one in another database, so it sends nothing";

	if (!ks_slot_inspect(state->slot_name, slot))
		return psprintf("replication slot \"%s\" is missing, so changes that were not yet "
						"delivered are lost: it was dropped, or this server is a restored backup "
						"or a promoted standby",
						state->slot_name);
	if (!slot->is_ours || slot->database != MyDatabaseId)
		return psprintf("replication slot \"%s\" was dropped and created again, so changes that "
						"were not yet delivered are lost",
						state->slot_name);
	if (slot->invalidated)
		return psprintf("replication slot \"%s\" was invalidated, as when it exceeds "
						"max_slot_wal_keep_size, so changes after %X/%X are lost",
						state->slot_name, LSN_FORMAT_ARGS(slot->confirmed_lsn));
	if (state->start_snapshot == NULL)
		return NULL;
	if (slot->confirmed_lsn == InvalidXLogRecPtr)
		return psprintf(
			"replication slot \"%s\" has lost its place, so changes that were not yet "
			"delivered are lost: this server was promoted without the WAL that it needs",
			state->slot_name);
	if (is_past_promotion(state, slot))
		return psprintf("replication slot \"%s\" is at %X/%X, past the point at which this server "
						"was promoted, so changes up to there would be skipped",
						state->slot_name, LSN_FORMAT_ARGS(slot->confirmed_lsn));
	if (slot->confirmed_lsn > GetFlushRecPtr(NULL))
		return psprintf("replication slot \"%s\" is at %X/%X, past the end of the WAL: the "
						"database was rewound, and changes up to that point would be skipped",
						state->slot_name, LSN_FORMAT_ARGS(slot->confirmed_lsn));
	if (state->slot_limit != InvalidXLogRecPtr && slot->confirmed_lsn > state->slot_limit)
		return psprintf("replication slot \"%s\" was advanced by someone else, so changes from "
						"%X/%X to %X/%X are lost",
						state->slot_name, LSN_FORMAT_ARGS(state->slot_limit),
						LSN_FORMAT_ARGS(slot->confirmed_lsn));
	return NULL;
}

bool
ks_identity_is_superseded(const KsState *state)
{
	return state != NULL && state->superseded != NULL;
}

char *
ks_identity_resync_hint(const KsSinkDef *sink)
{
	const char *name = quote_literal_cstr(sink->name);

	return psprintf("To send the current rows and go on from now, run SELECT "
					"kafka_sink.resync(%s); to accept the gap, SELECT kafka_sink.resync(%s, "
					"snapshot => false);",
					name, name);
}

int
ks_identity_transaction_timeout_ms(const KsSinkDef *sink)
{
	if (sink->options.epoch_interval_ms == 0 &&
		ks_option_list_get(&sink->option_list, "transaction.timeout.ms") == NULL)
		return 2 * CheckPointTimeout * 1000;
	return sink->options.transaction_timeout_ms;
}

KsOptionList
ks_identity_writer_options(const KsSinkDef *sink, const KsState *state, KsGuarantee guarantee)
{
	KsOptionList list = {0};

	for (int i = 0; i < sink->option_list.count; i++)
		ks_option_list_set(&list, sink->option_list.items[i].name,
						   sink->option_list.items[i].value);
	if (state == NULL)
		state = ks_identity_make(sink, ks_identity_new_slot_name());
	ks_option_list_set(&list, "transactional.id", ks_to_utf8(state->transactional_id));
	ks_option_list_set(&list, "progress.topic", state->progress_topic);
	if (guarantee == KS_AT_LEAST_ONCE)
		return list;

	ks_option_list_set(&list, "delivery.guarantee", "exactly-once");
	ks_option_list_set(&list, "acks", "all");
	ks_option_list_set(&list, "transaction.timeout.ms",
					   psprintf("%d", ks_identity_transaction_timeout_ms(sink)));
	return list;
}
