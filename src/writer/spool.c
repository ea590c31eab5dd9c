/*
 * spool.c
 *		Writes the files that letter.h describes.  The worker reads and removes them.
 */
#include "writer/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "writer/loop.h"
#include "writer/sink.h"
#include "writer/task.h"

#define KEEP_BYTES ((size_t) 64 << 10)

static FILE *file;
static char path[PATH_MAX];
static uint64_t count;
static KsBuffer encoded;

static _Noreturn void
fail(int error_number)
{
	KsError err;

	ks_fail(&err, KS_ERROR_TRANSIENT, "could not write dead letters to file \"%s\": %s", path,
			strerror(error_number));
	ks_hint(&err, "Check the free space of the data directory.");
	ks_give_up(&err);
}

void
ks_spool_add(const KsLetter *letter, uint64_t epoch)
{
	KsLetter kept = *letter;
	uint32_t length;

	if (encoded.data == NULL)
		ks_buffer_init(&encoded);
	if (file == NULL)
	{
		snprintf(path, sizeof(path), "%s/" KS_SPOOL_PREFIX "%" PRIu64, ks_sink->directory, epoch);
		if ((file = fopen(path, "we")) == NULL)
			fail(errno);
	}
	ks_letter_cut_to_fit(&kept);
	ks_encode_letter(&encoded, &kept);
	length = (uint32_t) encoded.length;
	if (fwrite(&length, sizeof(length), 1, file) != 1 || fwrite(encoded.data, length, 1, file) != 1)
		fail(errno);
	ks_buffer_reset(&encoded, KEEP_BYTES);
	count++;
}

static void
sync_file(void *error_number)
{
	int directory = open(ks_sink->directory, O_RDONLY | O_CLOEXEC);
	bool synced =
		directory >= 0 && fflush(file) == 0 && fsync(fileno(file)) == 0 && fsync(directory) == 0;

	*(int *) error_number = synced ? 0 : errno;
	if (directory >= 0)
		close(directory);
	fclose(file);
}

uint64_t
ks_spool_end_epoch(void)
{
	uint64_t letters = count;
	int error_number;

	if (file == NULL)
		return 0;
	ks_task_run(sync_file, &error_number);
	if (error_number != 0)
		fail(error_number);
	file = NULL;
	count = 0;
	return letters;
}
