/*
 * writer_process.c
 *		Spawns, kills and reaps a writer.
 *
 * A child must never outlive us unreaped.  Where the postmaster is PID 1 it adopts orphans, and
 * takes one that dies of a signal for a crashed backend.  So every live child is on a list that
 * process exit walks, and has a callback on its memory context for errors.  If we die without
 * either, the child sees end of file and exits with status 0.
 *
 * The child starts with all signals blocked and unblocks them once it has set its own handlers, so
 * a signal to our process group cannot kill it meanwhile.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "storage/fd.h"
#include "storage/ipc.h"

#include "common/base/stop_point.h"
#include "server/base/installation.h"
#include "server/ipc/writer_process.h"

#define WRITER_PROGRAM "kafka_sink_writer"

extern char **environ;

static dlist_head live_writers = DLIST_STATIC_INIT(live_writers);

/* All that the child sees of our environment, by prefix. */
static const char *const inherited_variables[] = {
	"LD_LIBRARY_PATH=",
	"SSL_CERT_",
	"OPENSSL_",
	"KRB5",
	"SASL_PATH=",
	"ASAN_OPTIONS=",
	"LSAN_OPTIONS=",
	"TSAN_OPTIONS=",
	"UBSAN_OPTIONS=",
	"GCOV_",
	(KS_STOP_POINT_VARIABLE "="),
};

/* A palloc'd array of those variables, ended by a NULL. */
static char **
child_environment(void)
{
	size_t count = 0;
	char **result;

	while (environ[count] != NULL)
		count++;
	result = palloc0((count + 1) * sizeof(char *));
	count = 0;
	for (char **variable = environ; *variable != NULL; variable++)
	{
		for (size_t i = 0; i < lengthof(inherited_variables); i++)
		{
			if (strncmp(*variable, inherited_variables[i], strlen(inherited_variables[i])) == 0)
			{
				result[count++] = *variable;
				break;
			}
		}
	}
	return result;
}

/*
 * Run the program with its end of the channel, and with all signals blocked.  Returns an errno
 * value, as posix_spawn() does.
 *
 * Standard error stays the server's log.  Not every libc can close the other descriptors here, so
 * the child does that first thing.
 */
static int
spawn(pid_t *pid, char *path, char **environment, KsChannelPeer peer)
{
	char *arguments[] = {path, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all_signals;
	int rc = posix_spawn_file_actions_init(&actions);

	if (rc != 0)
		return rc;
	if ((rc = posix_spawnattr_init(&attributes)) != 0)
	{
		posix_spawn_file_actions_destroy(&actions);
		return rc;
	}

	sigfillset(&all_signals);
	rc = posix_spawn_file_actions_adddup2(&actions, peer.memory_fd, KS_CHANNEL_MEMORY_FD);
	if (rc == 0)
		rc = posix_spawn_file_actions_adddup2(&actions, peer.socket_fd, KS_CHANNEL_SOCKET_FD);
	if (rc == 0)
		rc = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, DEVNULL, O_RDONLY, 0);
	if (rc == 0)
		rc = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, DEVNULL, O_WRONLY, 0);
	if (rc == 0)
		rc = posix_spawnattr_setsigmask(&attributes, &all_signals);
	if (rc == 0)
		rc = posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	if (rc == 0)
		rc = posix_spawn(pid, path, &actions, &attributes, arguments, environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return rc;
}

int
ks_writer_process_end(KsWriterProcess *writer)
{
	int status = 0;

	if (writer->pid != 0)
	{
		kill(writer->pid, SIGKILL);
		while (waitpid(writer->pid, &status, 0) < 0 && errno == EINTR)
			continue;
		writer->pid = 0;
		dlist_delete(&writer->node);
	}
	ks_channel_close(&writer->channel);
	if (writer->holds_fd)
		ReleaseExternalFD();
	writer->holds_fd = false;
	return status;
}

static void
end_with_context(void *writer)
{
	(void) ks_writer_process_end(writer);
}

static void
end_all_at_exit(int code, Datum arg)
{
	while (!dlist_is_empty(&live_writers))
		(void) ks_writer_process_end(dlist_head_element(KsWriterProcess, node, &live_writers));
}

KsWriterProcess *
ks_writer_process_start(size_t queue_bytes)
{
	static bool exit_hook_is_set = false;
	char *path = ks_installation_beside_library(WRITER_PROGRAM);
	char **environment = child_environment();
	KsWriterProcess *writer = palloc0(sizeof(KsWriterProcess));
	KsChannelPeer peer = {-1, -1};
	pid_t pid = 0;
	int rc;

	/* Arrange for the clean-up before there is anything to clean up. */
	if (!exit_hook_is_set)
		on_proc_exit(end_all_at_exit, 0);
	exit_hook_is_set = true;
	writer->callback = (MemoryContextCallback){.func = end_with_context, .arg = writer};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &writer->callback);

	/* Only our socket stays open; the server keeps spare descriptors for brief uses. */
	writer->holds_fd = AcquireExternalFD();
	if (!writer->holds_fd || !ks_channel_create(&writer->channel, TYPEALIGN(8, queue_bytes), &peer))
	{
		rc = errno;
		(void) ks_writer_process_end(writer);
		errno = rc;
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_RESOURCES),
						errmsg("could not create the queue to the Kafka writer: %m")));
	}

	rc = spawn(&pid, path, environment, peer);
	close(peer.memory_fd);
	close(peer.socket_fd);
	if (rc != 0)
	{
		(void) ks_writer_process_end(writer);
		errno = rc;
		ereport(ERROR,
				(errcode_for_file_access(), errmsg("could not execute \"%s\": %m", path),
				 errhint("Install kafka_sink again; this program belongs beside its library.")));
	}
	writer->pid = pid;
	dlist_push_head(&live_writers, &writer->node);

	pfree(environment);
	pfree(path);
	return writer;
}

int64
ks_writer_process_cpu_us(const KsWriterProcess *writer)
{
	struct timespec used;
	clockid_t clock;

	if (writer->pid == 0 || clock_getcpuclockid(writer->pid, &clock) != 0 ||
		clock_gettime(clock, &used) != 0)
		return 0;
	return (int64) used.tv_sec * 1000000 + used.tv_nsec / 1000;
}
