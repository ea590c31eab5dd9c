/*
 * home_marker.c
 *		A file beside each sink's slot, which names the timeline, the host and the data directory.
 *
 * A server whose slot was dropped and a base backup of it have the same rows, and neither has the
 * slot.  But backups and pg_rewind leave out all that is in pg_replslot, and the server ignores a
 * plain file there.  So only the original has the marker.  A disk snapshot has it too, but is
 * nearly always started somewhere else.
 *
 * To lose a marker is safe, since resync() then only asks for "take_over".  So a failure to write
 * one is ignored.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/syscache.h"

#include "server/slot/home_marker.h"
#include "server/slot/slot_info.h"

#define DIRECTORY "pg_replslot"
#define SUFFIX ".home"
#define HOST_BYTES 256

static char *
path_of(const char *slot_name)
{
	return psprintf(DIRECTORY "/%s" SUFFIX, slot_name);
}

/* The marker's text after the timeline. */
static char *
whereabouts(void)
{
	char host[HOST_BYTES] = "";

	(void) gethostname(host, sizeof(host) - 1);
	return psprintf("\n%s\n%s\n", host, DataDir);
}

KsHomeMarker
ks_home_marker_read(const char *slot_name)
{
	char text[HOST_BYTES + 2 * MAXPGPATH] = "";
	int file = OpenTransientFile(path_of(slot_name), O_RDONLY | PG_BINARY);
	KsHomeMarker marker = {0};
	char *rest;

	if (file < 0)
		return marker;
	if (read(file, text, sizeof(text) - 1) > 0)
	{
		marker.exists = strtoul(text, &rest, 10) == GetWALInsertionTimeLine();
		marker.has_moved = strcmp(rest, whereabouts()) != 0;
	}
	CloseTransientFile(file);
	return marker;
}

/*
 * DROP DATABASE takes the slots along, and knows nothing of their markers.  Nor does a server learn
 * of the sinks that are dropped while it is a standby.
 */
static bool
is_stale(const char *slot_name, Oid database)
{
	KsSlotInfo slot;

	return !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database)) ||
		   (!ks_slot_inspect(slot_name, &slot) && !ks_home_marker_read(slot_name).exists);
}

/* Remove the markers that are stale, and all those of this database unless it is invalid. */
static void
sweep(Oid emptied_database)
{
	DIR *directory = AllocateDir(DIRECTORY);
	struct dirent *entry;

	while ((entry = ReadDirExtended(directory, DIRECTORY, LOG)) != NULL)
	{
		char *slot_name = pnstrdup(entry->d_name, strcspn(entry->d_name, "."));
		Oid database = atooid(slot_name + strcspn(slot_name, "0123456789"));

		if (strcmp(entry->d_name + strlen(slot_name), SUFFIX) == 0 &&
			(database == emptied_database || is_stale(slot_name, database)))
			ks_home_marker_remove(slot_name);
	}
	FreeDir(directory);
}

void
ks_home_marker_write(const char *slot_name, bool confirmed)
{
	KsHomeMarker old = ks_home_marker_read(slot_name);
	const char *text = psprintf("%u%s", GetWALInsertionTimeLine(), whereabouts());
	int file;

	if (old.has_moved ? !confirmed : old.exists)
		return;
	sweep(InvalidOid);
	file = OpenTransientFile(path_of(slot_name), O_WRONLY | O_CREAT | O_TRUNC | PG_BINARY);
	if (file < 0)
		return;
	if (write(file, text, strlen(text)) != (ssize_t) strlen(text) || pg_fsync(file) != 0)
		ks_home_marker_remove(slot_name);
	CloseTransientFile(file);
}

void
ks_home_marker_remove(const char *slot_name)
{
	unlink(path_of(slot_name));
}

void
ks_home_marker_remove_all(void)
{
	sweep(MyDatabaseId);
}
