/*
 * main.c
 *		The writer program: carries out the commands of the server process that started it, in
 *		order, until it is ended.
 *
 * The server signals whole process groups, and where the postmaster is PID 1, an orphan that dies
 * of a signal restarts the cluster.  So we ignore the signals that are meant for our parent, and
 * answer both SIGQUIT and the parent's end with _exit(0).  Nothing is cleaned up first: exit() is
 * not safe while librdkafka's threads run, and ending those can block.
 */
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/ipc/channel.h"
#include "writer/kafka/producer.h"
#include "writer/kafka/progress_topic.h"
#include "writer/kafka/recorder.h"
#include "writer/kafka/survey.h"
#include "writer/kafka/topic_watch.h"
#include "writer/kafka/validation.h"
#include "writer/requests/peek.h"
#include "writer/requests/preview.h"
#include "writer/requests/validate.h"
#include "writer/requests/verify.h"
#include "writer/runtime/configuration.h"
#include "writer/runtime/loop.h"
#include "writer/runtime/task.h"
#include "writer/send/bad_record.h"
#include "writer/send/changes.h"
#include "writer/send/epoch.h"
#include "writer/send/repair_watch.h"

/* A request follows its CONFIGURE at once.  If none comes for this long, we serve an idle sink. */
#define REQUEST_GRACE_US (200 * KS_US_PER_MS)

static int64_t configured_at_us;
static bool has_purpose; /* do we know yet whether we serve a sink or a request? */

/* Keep only the standard streams and the channel. */
static void
close_inherited_descriptors(void)
{
	long limit = sysconf(_SC_OPEN_MAX);

#ifdef SYS_close_range
	if (syscall(SYS_close_range, KS_CHANNEL_SOCKET_FD + 1, ~0U, 0) == 0)
		return;
#endif
	for (int fd = KS_CHANNEL_SOCKET_FD + 1; fd < limit; fd++)
		close(fd);
}

/*
 * librdkafka allocates and frees a buffer for each request.  By default each would be given back to
 * the kernel, and faulted in again.  A large row's memory still goes back at once.
 */
static void
keep_freed_memory(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 4 << 20);
	mallopt(M_TRIM_THRESHOLD, 16 << 20);
#endif
}

static void
quit(int signal_number)
{
	_exit(0);
}

/* We start with all signals blocked, and ignoring one discards it if it is pending. */
static void
set_up_signals(void)
{
	static const int ignored[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2};
	sigset_t none;

	for (size_t i = 0; i < KS_LENGTHOF(ignored); i++)
		signal(ignored[i], SIG_IGN);
	signal(SIGQUIT, quit);
	prctl(PR_SET_PDEATHSIG, SIGQUIT);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

/*
 * Exit when the parent has gone.  This has a thread of its own, since even creating a librdkafka
 * client can block the main one.
 */
static void
await_hang_up(void *unused)
{
	struct pollfd channel_socket = {KS_CHANNEL_SOCKET_FD, POLLRDHUP, 0};

	while (poll(&channel_socket, 1, -1) <= 0)
		continue;
	_exit(0);
}

/*
 * Exchange versions with the parent, which is the one to explain a mismatch, and get the options.
 */
static void
shake_hands(void)
{
	KsBytes payload;

	ks_buffer_append_string(ks_loop_begin_reply(), KS_HELLO_TEXT);
	ks_loop_send_reply(KS_MSG_HELLO);
	if (ks_loop_next_command(&payload) != KS_MSG_HELLO || !ks_bytes_equal(payload, KS_HELLO))
		ks_internal_error("version mismatch");
	if (ks_loop_next_command(&payload) != KS_MSG_CONFIGURE)
		ks_internal_error("no configuration");
	ks_configuration_load(payload);
	configured_at_us = ks_now_us();
}

static void
serve_sink(void)
{
	has_purpose = true;
	ks_producer_start();
}

/* A service.  A sink with nothing to send must still show whether its brokers can be reached. */
static void
connect_when_idle(void)
{
	if (has_purpose)
		return;
	if (ks_now_us() < configured_at_us + REQUEST_GRACE_US)
		ks_loop_wake_by(configured_at_us + REQUEST_GRACE_US);
	else if (ks_loop_is_idle())
		serve_sink();
}

/* The commands that need the sink's producer. */
static void
carry_out_sink_command(KsMessageType type, KsBytes payload)
{
	serve_sink();
	if (type == KS_MSG_BATCH)
		ks_changes_send_batch(payload);
	else if (type == KS_MSG_END_EPOCH)
		ks_epoch_take_end(payload);
	else if (type == KS_MSG_NEEDS)
		ks_epoch_take_needs(payload);
	else if (type == KS_MSG_START)
		ks_epoch_take_start(payload);
	else if (type == KS_MSG_TOPIC_RECORDS)
	{
		ks_topic_watch_learn(payload);
		ks_survey_hasten();
	}
	else if (type == KS_MSG_READ_PROGRESS)
		ks_progress_topic_read();
	else
	{
		if (type == KS_MSG_FENCE)
			ks_progress_topic_fence();
		else if (type == KS_MSG_RECORD_PROGRESS)
			ks_recorder_settle();
		else
			ks_producer_abort_epoch();
		ks_loop_reply_done();
	}
}

/* The commands of a writer that was started for one request, and sends no messages. */
static void
carry_out_request(KsMessageType type, KsBytes payload)
{
	has_purpose = true;
	switch (type)
	{
		case KS_MSG_VERIFY_BEGIN:
		case KS_MSG_VERIFY_ROWS:
		case KS_MSG_VERIFY_MARK:
		case KS_MSG_VERIFY_READ:
			ks_verify_step(type, payload);
			return;
		case KS_MSG_READ_PROGRESS:
			ks_progress_topic_inspect();
			return;
		case KS_MSG_PREVIEW_ROWS:
			ks_preview_add_rows(payload);
			return;
		case KS_MSG_PREVIEW:
			ks_preview_answer();
			break;
		case KS_MSG_PEEK:
			ks_peek_answer(payload);
			break;
		case KS_MSG_VALIDATE:
			ks_validate_answer();
			break;
		case KS_MSG_CHECK_OPTIONS:
			ks_validation_check_options();
			break;
		case KS_MSG_DELETE_PROGRESS_TOPIC:
			ks_progress_topic_delete();
			break;
		default:
			ks_internal_error("unexpected command");
	}
	ks_loop_reply_done();
}

static void
carry_out(KsMessageType type, KsBytes payload)
{
	switch (type)
	{
		case KS_MSG_SCHEMA:
			ks_changes_define_table(payload);
			break;
		case KS_MSG_BAD_RECORD:
			ks_bad_record_learn(payload);
			break;
		case KS_MSG_WATCH:
			ks_repair_watch_begin(payload);
			break;
		case KS_MSG_START:
		case KS_MSG_BATCH:
		case KS_MSG_END_EPOCH:
		case KS_MSG_ABORT_EPOCH:
		case KS_MSG_TOPIC_RECORDS:
		case KS_MSG_NEEDS:
		case KS_MSG_RECORD_PROGRESS:
		case KS_MSG_FENCE:
			carry_out_sink_command(type, payload);
			break;
		case KS_MSG_READ_PROGRESS:
			/* Only a worker gives its writer a directory. */
			if (ks_sink->directory != NULL)
				carry_out_sink_command(type, payload);
			else
				carry_out_request(type, payload);
			break;
		default:
			carry_out_request(type, payload);
	}
}

int
main(void)
{
	static KsTask watchdog;

	close_inherited_descriptors();
	set_up_signals();
	keep_freed_memory();
	if (!ks_loop_open())
	{
		perror("kafka_sink_writer: could not attach to the PostgreSQL process that must start it");
		return 1;
	}
	ks_task_start(&watchdog, await_hang_up, NULL);
	shake_hands();
	ks_loop_add_service(connect_when_idle);
	for (;;)
	{
		KsBytes payload;
		KsMessageType type = ks_loop_next_command(&payload);

		carry_out(type, payload);
	}
}
