/*
 * installation.c
 *		Finds the library that was loaded, the files beside it, and the control file.
 *
 * SQL functions, background workers and slots all name the library "kafka_sink", and the server
 * looks that up in "dynamic_library_path" each time.  If it comes to another file than the one that
 * was preloaded, it loads that too.  Such a copy would install every hook again and see none of our
 * shared memory, so it refuses to load.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands/extension.h"
#include "miscadmin.h"

#include "server/base/compat.h"
#include "server/base/installation.h"

#define LIBRARY "kafka_sink"

const char *
ks_installation_library(void)
{
	Dl_info library;

	if (dladdr((void *) ks_installation_library, &library) == 0)
		elog(ERROR, "could not find the file of library " LIBRARY);
	return library.dli_fname;
}

static char *
library_directory(void)
{
	char *directory = pstrdup(ks_installation_library());

	get_parent_directory(directory);
	return directory;
}

char *
ks_installation_beside_library(const char *name)
{
	return psprintf("%s/%s", library_directory(), name);
}

/*
 * The first file that exists along a search path, or NULL.  "name" is relative to each item of the
 * path, and an item may begin with "macro", which stands for the directory "expansion".
 */
static char *
search(const char *path, const char *macro, const char *expansion, const char *name)
{
	char *rest = pstrdup(path);
	char *item;

	while ((item = strsep(&rest, ":")) != NULL)
	{
		char *file = strncmp(item, macro, strlen(macro)) == 0
						 ? psprintf("%s%s/%s", expansion, item + strlen(macro), name)
						 : psprintf("%s/%s", item, name);

		if (access(file, F_OK) == 0)
			return file;
	}
	return NULL;
}

/* Is this the library's file, under whatever name?  The server goes by the inode too. */
static bool
is_library(const char *path)
{
	struct stat ours;
	struct stat other;

	return path != NULL && stat(ks_installation_library(), &ours) == 0 && stat(path, &other) == 0 &&
		   ours.st_dev == other.st_dev && ours.st_ino == other.st_ino;
}

bool
ks_installation_is_elsewhere(void)
{
	return !is_library(psprintf("%s/" LIBRARY DLSUFFIX, pkglib_path));
}

void
ks_installation_check_library(void)
{
	const char *ours = ks_installation_library();
	void **first_copy = find_rendezvous_variable(LIBRARY " library");

	/* After an error in _PG_init(), the server may run that of the same copy again. */
	if (*first_copy != NULL && *first_copy != ours)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot load a second copy of " LIBRARY " from \"%s\"", ours),
				 errdetail("The server has loaded \"%s\".", (const char *) *first_copy),
				 errhint("Remove one of the copies, or make \"dynamic_library_path\" lead to the "
						 "one in \"shared_preload_libraries\". Then restart the server.")));
	*first_copy = unconstify(char *, ours);

	if (process_shared_preload_libraries_in_progress &&
		!is_library(search(Dynamic_library_path, "$libdir", pkglib_path, LIBRARY DLSUFFIX)))
		ereport(WARNING,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("\"dynamic_library_path\" does not lead to \"%s\"", ours),
				 errdetail("No sink can run, and no function of " LIBRARY " can be called."),
				 errhint("Put \"%s\" first in \"dynamic_library_path\".", library_directory())));
}

char *
ks_installation_control_file(void)
{
	const char *path = ks_extension_control_path();
	char system_directory[MAXPGPATH];

	get_share_path(my_exec_path, system_directory);
	return search(path[0] != '\0' ? path : "$system", "$system", system_directory,
				  "extension/kafka_sink.control");
}
