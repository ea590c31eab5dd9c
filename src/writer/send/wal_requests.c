/*
 * wal_requests.c
 *		Turns WAL requests into messages and offsets.  Keys, values and headers pass through
 *		untouched.
 */
#include "writer/send/epoch.h"
#include "writer/send/wal_requests.h"

#include "common/base/alloc.h"
#include "writer/envelope/event_id.h"
#include "writer/envelope/headers.h"
#include "writer/kafka/topic.h"
#include "writer/kafka/topic_creation.h"
#include "writer/readback/text_or_hex.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/send/bad_record.h"
#include "writer/send/dead_letter.h"

#define KEY_SHOWN_BYTES 100

/* One WAL request on its way. */
typedef struct Job
{
	const KsBatch *batch;
	const KsChange *change;
	const KsTransaction *transaction;
	KsChangeId change_id;
	KsWalRequest request;
	KsDestination *destination;
} Job;

static KsDestinations destinations;

/* Name a message, for an error.  Valid until the next call. */
static const char *
describe(const KsWalRequest *request)
{
	static KsBuffer text;
	KsBytes key = request->key;

	if (text.data == NULL)
		ks_buffer_init(&text);
	text.length = 0;
	ks_buffer_append_string(&text, "message from emit()");
	if (key.data != NULL)
	{
		key.length = key.length < KEY_SHOWN_BYTES ? key.length : KEY_SHOWN_BYTES;
		ks_buffer_append_string(&text, " with key ");
		ks_text_or_hex_append_json(&text, key);
	}
	ks_buffer_append_char(&text, '\0');
	return text.data;
}

/* Append the request's key, value and headers, and our own headers if the sink has those. */
static KsMessage
lay_out(const Job *job, KsBuffer *out)
{
	KsMessage message = {.timestamp_ms = job->transaction->commit_time_us / KS_US_PER_MS,
						 .partition = job->request.partition};
	KsHeaderWriter headers = {.out = out};
	char id[KS_EVENT_ID_BYTES];

	message.key = ks_span_append(out, job->request.key);
	message.value = ks_span_append(out, job->request.value);
	ks_headers_add_list(&headers, job->request.headers);
	if (ks_sink->options.table_defaults.metadata_headers)
	{
		ks_header_add(&headers, "__event_id", ks_event_id(id, job->transaction, job->change, 0));
		ks_header_add_integer(&headers, "__xid", job->transaction->xid);
		ks_header_add_integer(&headers, "__epoch", (int64_t) job->batch->epoch);
	}
	message.header_bytes = (uint32_t) ks_headers_finish(&headers);
	return message;
}

/* Send a message from emit().  False, with an error, if it is a bad record. */
static bool
send_message(Job *job, KsError *err)
{
	KsTableOptions options = ks_sink->options.table_defaults;
	bool goes_alone;
	KsMessage message;
	KsBuffer *out;
	KsRule rule;

	/* Leave out the options that are about a table's rows. */
	options.envelope = KS_ENVELOPE_APPEND;
	options.timestamp_column = NULL;
	if (options.partitioner == KS_PARTITIONER_EXPLICIT)
		options.partitioner = KS_PARTITIONER_KEY_HASH;

	job->destination =
		ks_destinations_get(&destinations, job->request.topic, &options,
							&(KsNewTopic){.partitions = options.topic_partitions}, err);
	if (job->destination == NULL ||
		(ks_bad_record_expects_replay &&
		 ks_bad_record_is_risky_replay(job->change_id, job->destination, false, err)) ||
		(ks_bad_record_has_rejections &&
		 ks_bad_record_was_rejected(job->change_id, job->destination, err)))
		return ks_destination_name_in_error(job->request.topic, describe(&job->request), err);

	goes_alone =
		ks_bad_record_has_rejections && ks_bad_record_is_suspect(job->change_id, job->destination);
	if (goes_alone)
		ks_producer_drain();
	out = ks_producer_buffer();
	message = lay_out(job, out);
	ks_destination_route(job->destination, out, &message);
	if ((rule = ks_destination_check(job->destination, out, &message)) != KS_RULE_NONE)
	{
		ks_buffer_truncate(out, message.key.at);
		return ks_destination_explain(job->destination, rule, &message, describe(&job->request),
									  NULL, err);
	}
	ks_destination_add(job->destination, out, &message, job->change_id);
	if (goes_alone)
		ks_producer_drain();
	return true;
}

/*
 * Add an offset from commit_offsets() to the epoch.  False, with an error, if it cannot be
 * committed.
 */
static bool
send_offset(const KsWalRequest *request, KsError *err)
{
	char *group = ks_bytes_to_string(request->key);
	bool is_possible = ks_sink->options.guarantee == KS_EXACTLY_ONCE;

	if (is_possible && ks_topic_has_partition(request->topic, request->partition))
	{
		ks_producer_add_offset(group, request->topic, request->partition,
							   (int64_t) request->number);
		ks_free(group);
		return true;
	}
	ks_fail(err, KS_ERROR_UNFIT,
			"could not commit the offset of group \"%s\" in partition %d of topic \"%s\"", group,
			request->partition, request->topic);
	ks_free(group);
	return ks_detail(err, is_possible
							  ? "There is no such partition."
							  : "The sink's \"delivery.guarantee\" is no longer exactly-once.");
}

/*
 * Delete a key that a repair found in a partition where no row belongs, unless the key has been
 * sent there since.  If we cannot tell, or know of no such partition, the worker hears of that
 * once.
 */
static void
send_tombstone(const Job *job)
{
	static uint64_t dropped_watch;
	const KsWalRequest *request = &job->request;
	KsWatchVerdict verdict =
		ks_repair_watch_judge(request->number, request->key, request->partition);

	if (verdict == KS_KEY_TOUCHED)
		return;
	if (verdict == KS_KEY_UNTOUCHED)
	{
		KsTopic *topic =
			ks_topic_declare(request->topic, &(KsTableOptions){.envelope = KS_ENVELOPE_UPSERT});

		ks_topic_creation_ensure(topic);
		if (request->partition >= ks_topic_facts(topic)->partitions &&
			dropped_watch != request->number)
			ks_topic_creation_recheck(topic);
		if (request->partition < ks_topic_facts(topic)->partitions)
		{
			KsMessage message = lay_out(job, ks_producer_buffer());

			ks_producer_add(topic, &message, job->change_id);
			return;
		}
	}
	if (dropped_watch != request->number)
	{
		dropped_watch = request->number;
		ks_put_u32(ks_loop_begin_reply(), request->table_oid);
		ks_loop_send_reply(KS_MSG_REPAIR_DROPPED);
	}
}

static void
set_aside(const Job *job, KsError *err)
{
	const KsWalRequest *request = &job->request;
	KsDeadLetter dead_letter =
		ks_bad_record_judge(job->batch, job->change, request->topic, false, err);

	dead_letter.key = request->key;
	dead_letter.value = request->value;
	dead_letter.is_compacted = job->destination != NULL && job->destination->facts->compacted;

	/* Only a message can be replayed.  Its dead letter is known by having headers, even empty. */
	if (request->kind == KS_WAL_REQUEST_MESSAGE)
		dead_letter.headers = request->headers.data != NULL ? request->headers : (KsBytes){"", 0};
	ks_dead_letter_post(&dead_letter, job->batch->epoch);
}

/* Store a change of a stopped table.  It is no bad record, so it does not go to "dlq.topic". */
static void
keep_change(const Job *job)
{
	const KsWalRequest *request = &job->request;
	KsReader rows = ks_reader(request->value);
	char event_id[KS_EVENT_ID_BYTES + 1];
	KsDeadLetter waiting = {.change_id = job->change_id,
							.event_id = event_id,
							.table_oid = request->table_oid,
							.operation = request->operation,
							.topic = request->topic,
							.headers = request->key,
							.error_type = KS_TABLE_STOPPED,
							.error = "the change is sent once its table can be",
							.failed_us = ks_unix_now_us()};

	event_id[ks_event_id(event_id, job->transaction, job->change, 0).length] = '\0';
	if (request->operation != KS_OP_TRUNCATE)
	{
		waiting.row = ks_get_bytes(&rows);
		waiting.old_row = ks_get_bytes(&rows);
	}
	ks_epoch_add_dead_letter(&waiting);
}

void
ks_wal_requests_send(const KsBatch *batch, const KsChange *change)
{
	Job job = {
		.batch = batch, .change = change, .transaction = &batch->transactions[change->transaction]};
	const KsWalRequest *request = &job.request;
	KsError err;

	job.change_id = ks_change_id_of(job.transaction, change);
	if (!ks_decode_wal_request(ks_column_bytes(batch->chunks[change->chunk].columns, change->row),
							   &job.request))
		ks_internal_error("malformed WAL request");
	if (request->replay.dead_letter_id != 0)
		ks_bad_record_expect_replay(job.change_id, &request->replay);

	if (request->kind == KS_WAL_REQUEST_TOMBSTONE)
		send_tombstone(&job);
	else if (request->kind == KS_WAL_REQUEST_KEEP)
		keep_change(&job);
	else if (request->kind == KS_WAL_REQUEST_END_WATCH)
		ks_repair_watch_end(request->number);
	else if ((request->kind == KS_WAL_REQUEST_MESSAGE && !send_message(&job, &err)) ||
			 (request->kind == KS_WAL_REQUEST_OFFSET && !send_offset(request, &err)))
		set_aside(&job, &err);
}
