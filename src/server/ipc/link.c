/*
 * link.c
 *		Exchanges messages with a writer, and notices when it fails, dies or hangs.
 *
 * Nothing that the writer does can hurt us.  Each reply is copied out of shared memory before it is
 * looked at, and a writer that breaks the protocol is killed.  Its death counts as an ERROR that
 * follows its last reply.
 *
 * Every wait also takes replies.  Otherwise both queues could fill, and each process would wait for
 * the other.
 */
#include "postgres.h"

#include <sys/wait.h>

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "server/base/text.h"
#include "server/base/wait.h"
#include "server/ipc/link.h"

/* A caller that never waits still learns of a death, after this many looks at an empty queue. */
#define LOOKS_PER_SOCKET_CHECK 64

/* A writer is hung after this much silence... */
#define SILENCE_MS 10000

/* ...unless it has used this much processor time meanwhile, which earns it a longer one. */
#define BUSY_CPU_US 100000
#define BUSY_SILENCE_MS 120000

/* If we ourselves have not looked for this long, the silence is counted afresh. */
#define OWN_PAUSE_MS 2000

#define REPLY_KEEP_BYTES ((size_t) 64 << 10)
#define SPILL_KEEP_BYTES ((size_t) 1 << 20)
#define MAX_SHOWN_VERSION_BYTES 64

KsBytes
ks_link_configuration(const char *sink_name, const KsOptionList *options, const char *directory)
{
	KsConfigure message = {
		.sink_name = ks_to_utf8(sink_name),
		.sink_literal = ks_to_utf8(quote_literal_cstr(sink_name)),
		.options = *options,
		.directory = directory,
	};
	KsBuffer payload;

	ks_buffer_init(&payload);
	ks_encode_configure(&payload, &message);
	return ks_buffer_bytes(&payload);
}

bool
ks_link_open(KsLink *link, const KsLinkHandler *handler, size_t queue_bytes, KsBytes configuration,
			 TimestampTz deadline)
{
	*link = (KsLink){.handler = handler};
	ks_buffer_init(&link->reply);
	ks_buffer_init(&link->spill);
	link->writer = ks_writer_process_start(queue_bytes);
	link->heard_at = link->watched_at = GetCurrentTimestamp();
	return ks_link_send(link, KS_MSG_HELLO, KS_HELLO, deadline) &&
		   ks_link_send(link, KS_MSG_CONFIGURE, configuration, deadline);
}

void
ks_link_close(KsLink *link)
{
	if (link->writer != NULL)
		(void) ks_writer_process_end(link->writer);
	link->writer = NULL;
	link->is_over = true;
}

/* Give up on a writer that has broken the protocol.  The caller may add to the error. */
static void
reject_writer(KsLink *link, const char *message)
{
	ks_fail(&link->error, KS_ERROR_TRANSIENT, "%s", message);
	(void) ks_writer_process_end(link->writer);
	link->is_over = true;
}

/* A writer's first message must be a HELLO with our own version. */
static void
check_greeting(KsLink *link, uint16_t type, KsBytes version)
{
	link->is_greeted = type == KS_MSG_HELLO && ks_bytes_equal(version, KS_HELLO);
	if (link->is_greeted)
		return;
	reject_writer(link, "the Kafka writer does not match the loaded library");
	ks_detail(&link->error, "The library is version %s, and the program is version %.*s.",
			  KS_HELLO_TEXT, (int) Min(version.length, MAX_SHOWN_VERSION_BYTES), version.data);
	ks_hint(
		&link->error,
		"Restart the server to finish upgrading kafka_sink, then run ALTER EXTENSION kafka_sink UPDATE;");
}

/*
 * The queue of replies was found empty: is the writer still there?  A hang-up counts only if it was
 * seen before that look, so that no last reply is missed.
 */
static void
check_alive(KsLink *link)
{
	KsChannel *channel = &link->writer->channel;

	if (channel->in.corrupt || channel->out.corrupt)
		reject_writer(link, "the Kafka writer sent an invalid message");
	else if (link->has_hung_up)
	{
		int status = ks_writer_process_end(link->writer);

		if (WIFSIGNALED(status))
			ks_fail(&link->error, KS_ERROR_TRANSIENT,
					"the Kafka writer was terminated by signal %d", WTERMSIG(status));
		else
		{
			ks_fail(&link->error, KS_ERROR_TRANSIENT, "the Kafka writer exited with exit code %d",
					WEXITSTATUS(status));
			if (WEXITSTATUS(status) != 0)
				ks_hint(&link->error, "The server log may have its last words.");
		}
		link->is_over = true;
	}
	else if (++link->empty_looks % LOOKS_PER_SOCKET_CHECK == 0)
		link->has_hung_up = !ks_channel_drain_socket(channel);
}

/* Copy the next reply to link->reply.  False if there is none, or if the link is over. */
static bool
receive(KsLink *link, KsMessageType *type)
{
	while (!link->is_over)
	{
		KsChannel *channel = &link->writer->channel;
		uint16_t raw_type;
		KsBytes shared;

		ks_buffer_reset(&link->reply, REPLY_KEEP_BYTES);
		if (!ks_channel_receive(channel, &raw_type, &shared))
		{
			check_alive(link);
			break;
		}
		ks_buffer_append(&link->reply, shared.data, shared.length);
		ks_channel_release(channel);

		if (!link->is_greeted)
			check_greeting(link, raw_type, ks_buffer_bytes(&link->reply));
		else if (raw_type < KS_MSG_DONE || raw_type > KS_MSG_MAX)
			reject_writer(link, "the Kafka writer sent an invalid message");
		else
		{
			*type = (KsMessageType) raw_type;
			return true;
		}
	}
	return false;
}

TimestampTz
ks_link_poll(KsLink *link)
{
	TimestampTz now = GetCurrentTimestamp();
	bool has_heard = false;
	KsMessageType type;

	KS_ASSERT(link->writer != NULL || link->is_over);
	while (receive(link, &type))
	{
		KsBytes payload = ks_buffer_bytes(&link->reply);
		KsError error;

		has_heard = true;
		link->heard_at = now;
		if (type == link->awaited_reply)
		{
			/* Stop here, since the next reply would overwrite it. */
			link->awaited_reply = 0;
			break;
		}
		if (type == KS_MSG_ERROR && ks_decode_error(payload, &error))
		{
			link->error = error;
			link->is_over = true;
		}
		else if (link->handler != NULL)
			link->handler->take(link, type, payload, now);
	}
	if (link->handler != NULL)
		link->handler->check(link, has_heard, now);
	return now;
}

TimestampTz
ks_link_wait(KsLink *link, long timeout_ms)
{
	KsWait reason = link->awaits_room		   ? KS_WAIT_QUEUE_FULL
					: link->awaited_reply != 0 ? KS_WAIT_WRITER_REPLY
											   : KS_WAIT_IDLE;

	KS_ASSERT(timeout_ms >= 0 && timeout_ms < OWN_PAUSE_MS);
	if (!link->is_over && !link->has_hung_up)
	{
		KsChannel *channel = &link->writer->channel;
		uint32 wishes = KS_WAKE_ON_DATA | (link->awaits_room ? KS_WAKE_ON_ROOM : 0);
		int happened = 0;

		if (ks_channel_begin_sleep(channel, wishes))
			happened = WaitLatchOrSocket(
				MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
				channel->socket, timeout_ms, ks_wait_event(reason));
		ks_channel_end_sleep(channel);
		if (happened & WL_SOCKET_READABLE)
			link->has_hung_up = !ks_channel_drain_socket(channel);
		if (happened & WL_LATCH_SET)
			ResetLatch(MyLatch);
	}
	return ks_link_poll(link);
}

void
ks_link_nap(long duration_ms)
{
	if (WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, duration_ms,
				  ks_wait_event(KS_WAIT_IDLE)) &
		WL_LATCH_SET)
		ResetLatch(MyLatch);
}

/* How long to wait for a deadline.  The server's arithmetic can overflow on DT_NOEND. */
static long
time_left_ms(TimestampTz now, TimestampTz deadline)
{
	return deadline == DT_NOEND
			   ? KS_LINK_CHECK_MS
			   : Min(TimestampDifferenceMilliseconds(now, deadline), KS_LINK_CHECK_MS);
}

bool
ks_link_send(KsLink *link, KsMessageType type, KsBytes payload, TimestampTz deadline)
{
	size_t sent_bytes = 0;

	while (link->is_over ||
		   !ks_channel_try_send(&link->writer->channel, type, payload, &sent_bytes))
	{
		TimestampTz now = GetCurrentTimestamp();

		if (now >= deadline)
			return false;

		/* If the link is over already, this only gives the handler its say. */
		link->awaits_room = true;
		(void) ks_link_wait(link, time_left_ms(now, deadline));
		link->awaits_room = false;
		if (link->is_over)
			return false;
	}
	return true;
}

bool
ks_link_send_batch(KsLink *link, const KsBatchBuilder *batch, TimestampTz deadline)
{
	size_t bytes = ks_batch_builder_size(batch);
	char *room = link->is_over ? NULL : ks_queue_reserve(&link->writer->channel.out, bytes);
	bool is_sent;

	if (room != NULL)
	{
		ks_batch_builder_write(batch, room);
		ks_channel_publish(&link->writer->channel, KS_MSG_BATCH);
		return true;
	}

	/* Either the batch is large or we have to wait anyway, so a copy costs little. */
	ks_batch_builder_write(batch, ks_buffer_reserve(&link->spill, bytes));
	is_sent = ks_link_send(link, KS_MSG_BATCH, (KsBytes){link->spill.data, bytes}, deadline);
	ks_buffer_reset(&link->spill, SPILL_KEEP_BYTES);
	return is_sent;
}

bool
ks_link_await(KsLink *link, KsMessageType type, TimestampTz deadline, KsBytes *payload)
{
	TimestampTz now = GetCurrentTimestamp();

	KS_ASSERT(type >= KS_MSG_DONE && type != KS_MSG_ERROR);
	link->awaited_reply = type;

	/* Wait first, so that the writer gets to see its command before the handler can give up. */
	do
		now = now < deadline ? ks_link_wait(link, time_left_ms(now, deadline)) : ks_link_poll(link);
	while (link->awaited_reply != 0 && !link->is_over && now < deadline);

	if (link->awaited_reply != 0)
	{
		link->awaited_reply = 0;
		return false;
	}
	*payload = ks_buffer_bytes(&link->reply);
	return true;
}

size_t
ks_link_queued_bytes(const KsLink *link)
{
	return link->is_over ? 0 : ks_queue_used_bytes(&link->writer->channel.out);
}

/*
 * Silence alone proves nothing.  The whole machine may have stood still or had its clock set, and a
 * writer may be busy with a large row, or get only a little of an overloaded processor.  So we
 * sample its processor time early in a silence, and compare that with a sample at the end.
 */
bool
ks_link_is_hung(KsLink *link, TimestampTz now)
{
	int64 cpu_before_us = link->sampled_cpu_us;
	bool is_first_sample = link->sampled_at <= link->heard_at;

	if (TimestampDifferenceExceeds(link->watched_at, now, OWN_PAUSE_MS))
		link->heard_at = now;
	link->watched_at = now;
	if (!TimestampDifferenceExceeds(Max(link->heard_at, link->sampled_at), now,
									is_first_sample ? OWN_PAUSE_MS : SILENCE_MS - OWN_PAUSE_MS))
		return false;

	link->sampled_at = now;
	link->sampled_cpu_us = ks_writer_process_cpu_us(link->writer);
	return !is_first_sample && (link->sampled_cpu_us - cpu_before_us < BUSY_CPU_US ||
								TimestampDifferenceExceeds(link->heard_at, now, BUSY_SILENCE_MS));
}
