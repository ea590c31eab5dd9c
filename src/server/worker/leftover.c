/*
 * leftover.c
 *		Deletes a generated progress topic, unless a copy of the database is using it.
 *
 * A disk snapshot has the original's identity and slot, and the original stops
 * if it loses the topic.  Only the topic's last record tells the two apart, so
 * it has to pass the checks that a worker makes before it fences.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/catalog/connection.h"
#include "server/text.h"
#include "server/worker/identity.h"
#include "server/worker/leftover.h"
#include "server/worker/progress.h"
#include "server/worker/writer_process.h"

#define REQUEST_TIMEOUT_MS 3000
#define REQUEST_QUEUE_BYTES ((size_t) 256 * 1024)

struct KsLeftover
{
	KsState state; /* only its identity and tokens */
	KsBuffer configure;
	bool may_fence; /* nothing else will ever use the transactional id */
};

KsLeftover *
ks_leftover_plan(const KsSinkDef *sink, const KsState *state)
{
	KsSlotInfo slot;
	KsConfigure message;
	KsLeftover *leftover;
	MemoryContext caller;

	if (!ks_identity_is_original(state, &slot) || !state->progress_topic_generated ||
		state->token == 0 || ks_connection_check(sink) != NULL)
		return NULL;
	message = (KsConfigure){
		.sink_name = ks_to_utf8(sink->name),
		.sink_literal = ks_to_utf8(quote_literal_cstr(sink->name)),
		.options = ks_identity_writer_options(sink, state, KS_EXACTLY_ONCE),
	};

	caller = MemoryContextSwitchTo(TopTransactionContext);
	leftover = palloc(sizeof(KsLeftover));
	leftover->state = (KsState){
		.system_identifier = state->system_identifier,
		.database_oid = state->database_oid,
		.slot_name = pstrdup(state->slot_name),
		.progress_topic = pstrdup(state->progress_topic),
		.token = state->token,
		.inherited_token = state->inherited_token,
	};
	leftover->may_fence = ks_identity_has_generated_id(state);
	ks_buffer_init(&leftover->configure);
	ks_encode_configure(&leftover->configure, &message);
	MemoryContextSwitchTo(caller);
	return leftover;
}

/* Have a writer of its own carry out a command.  Did the expected reply come in time? */
static bool
request(const KsLeftover *leftover, KsMessageType command, KsMessageType expected, KsBytes *reply)
{
	TimestampTz deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), REQUEST_TIMEOUT_MS);
	KsWriter *writer = ks_writer_start(REQUEST_QUEUE_BYTES);
	size_t sent[2] = {0};
	bool waiting = ks_writer_try_send(writer, KS_MSG_CONFIGURE,
									  ks_buffer_bytes(&leftover->configure), &sent[0]) &&
				   ks_writer_try_send(writer, command, (KsBytes){"", 0}, &sent[1]);
	KsMessageType type = KS_MSG_STATUS;

	while (waiting && type == KS_MSG_STATUS && GetCurrentTimestamp() < deadline)
	{
		if (!ks_writer_receive(writer, &type, reply))
			ks_writer_wait(writer, KS_WAIT_WRITER_REPLY, 100);
	}
	ks_writer_stop(writer);
	return type == expected;
}

static bool
is_someone_elses(const KsState *state, KsBytes record)
{
	KsProgress progress;
	KsSlotInfo slot;

	if (record.data == NULL)
		return false;
	progress = ks_progress_decode(state, record);
	return ks_progress_is_rivals(&progress, state, false) ||
		   !ks_slot_inspect(state->slot_name, &slot) ||
		   !ks_progress_is_in_history(&progress, slot.confirmed_lsn);
}

static void
report_kept(const KsLeftover *leftover, const char *reason)
{
	ereport(NOTICE, (errmsg("progress topic \"%s\" was not deleted: %s",
							leftover->state.progress_topic, reason)));
}

/* A transaction that a failed writer left open would hold up consumers until it times out. */
static void
fence_and_delete(const KsLeftover *leftover)
{
	KsBytes reply;

	if (leftover->may_fence)
		(void) request(leftover, KS_MSG_FENCE, KS_MSG_DONE, &reply);
	if (!request(leftover, KS_MSG_DELETE_PROGRESS_TOPIC, KS_MSG_DONE, &reply))
		report_kept(leftover, "Kafka refused, or did not answer");
}

void
ks_leftover_delete(const KsLeftover *leftover)
{
	KsProgressReply last;
	KsBytes reply;

	if (!request(leftover, KS_MSG_READ_PROGRESS, KS_MSG_PROGRESS, &reply) ||
		!ks_decode_progress_reply(reply, &last))
		report_kept(leftover, "Kafka did not let it be read");
	else if (is_someone_elses(&leftover->state, last.progress))
		report_kept(leftover, "another copy of this database wrote to it last");
	else
		fence_and_delete(leftover);
}
