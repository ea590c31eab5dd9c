/*
 * letters.c
 *		Reads the files that common/letter.h describes.
 *
 * A file is removed only when its letters are in the table, on the standby too, and storing one
 * twice does no harm.  A letter beyond the position is of an epoch that never ended: it is dropped,
 * since its change is decoded and judged again.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/memutils.h"

#include "server/catalog/dead_letter.h"
#include "server/worker/letters.h"
#include "server/worker/link.h"
#include "server/worker/recovery.h"
#include "server/worker/worker.h"

/* For one transaction. */
#define BATCH_LETTERS 2000
#define BATCH_BYTES ((off_t) 1024 * 1024)

static List *paths; /* of confirmed epochs' files */

char *
ks_letters_directory(void)
{
	return psprintf("%s/pg_replslot/%s", DataDir, ks_worker.slot_name);
}

static void
add_file(const char *name)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	paths = lappend(paths, psprintf("pg_replslot/%s/%s", ks_worker.slot_name, name));
	MemoryContextSwitchTo(caller);
}

void
ks_letters_expect(uint64 epoch)
{
	char name[NAMEDATALEN];

	snprintf(name, sizeof(name), KS_SPOOL_PREFIX UINT64_FORMAT, epoch);
	add_file(name);
}

bool
ks_letters_are_pending(void)
{
	return paths != NIL;
}

/* NULL at the end, or at what a crash has left of a letter. */
static KsLetter *
read_letter(FILE *file, const char *path)
{
	KsLetter *letter = palloc(sizeof(KsLetter));
	uint32 length;
	char *bytes;

	if (fread(&length, sizeof(length), 1, file) == 1 &&
		(bytes = palloc_extended(length, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM)) != NULL &&
		fread(bytes, length, 1, file) == 1 && ks_decode_letter((KsBytes){bytes, length}, letter))
		return letter;
	if (ferror(file))
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not read file \"%s\": %m", path)));
	return NULL;
}

/* Returns whether there is more, from *offset on. */
static bool
store_batch(const char *path, off_t *offset, const KsPosition *resume)
{
	FILE *file = AllocateFile(path, PG_BINARY_R);
	List *letters = NIL;
	KsLetter *letter = NULL;
	off_t start = *offset;
	struct stat status;

	if (file == NULL || fseeko(file, start, SEEK_SET) != 0 || fstat(fileno(file), &status) != 0)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path)));
	while (list_length(letters) < BATCH_LETTERS && *offset - start < BATCH_BYTES &&
		   (letter = read_letter(file, path)) != NULL)
	{
		if (resume == NULL || ks_position_covers(resume, letter->place))
			letters = lappend(letters, letter);
		*offset = ftello(file);
	}
	FreeFile(file);
	if (letter == NULL && resume == NULL && *offset != status.st_size)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED), errmsg("file \"%s\" is damaged", path)));

	/* The sink's row keeps drop_sink() from leaving letters behind. */
	if (!ks_state_save(ks_worker.state))
		ks_worker_leave(KS_OUTCOME_STOP, NULL, NULL);
	ks_dead_letters_store(ks_worker.state, letters);
	return letter != NULL && *offset < status.st_size;
}

static void
store_file(const char *path, const KsPosition *resume)
{
	off_t offset = 0;

	for (bool more = true; more;)
	{
		ks_worker_begin();
		more = store_batch(path, &offset, resume);
		ks_worker_commit();
		if (!ks_worker.leaving)
			ks_link_poll();
	}

	/* Then the next attempt removes it. */
	if (ks_worker.leaving)
		return;
	ks_await_standby();
	if (unlink(path) != 0)
		ereport(ERROR,
				(errcode_for_file_access(), errmsg("could not remove file \"%s\": %m", path)));
}

/* Files that are confirmed meanwhile wait for the next turn, so that the stream goes on. */
static void
store_files(const KsPosition *resume)
{
	for (int count = list_length(paths); count > 0; count--)
	{
		store_file(linitial(paths), resume);
		pfree(linitial(paths));
		paths = list_delete_first(paths);
	}
}

void
ks_letters_store(void)
{
	store_files(NULL);
}

/* A longer number is a later epoch. */
static int
compare_paths(const ListCell *a, const ListCell *b)
{
	int difference = (int) strlen(lfirst(a)) - (int) strlen(lfirst(b));

	return difference != 0 ? difference : strcmp(lfirst(a), lfirst(b));
}

void
ks_letters_recover(const KsPosition *resume)
{
	char *name = ks_letters_directory();
	DIR *directory = AllocateDir(name);
	struct dirent *entry;

	while ((entry = ReadDir(directory, name)) != NULL)
	{
		if (strncmp(entry->d_name, KS_SPOOL_PREFIX, strlen(KS_SPOOL_PREFIX)) == 0)
			add_file(entry->d_name);
	}
	FreeDir(directory);
	list_sort(paths, compare_paths);
	store_files(resume);
}
