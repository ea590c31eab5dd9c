/*
 * installation.h
 *		Where the extension's files are, which need not be the server's own directories.
 */
#ifndef KS_BASE_INSTALLATION_H
#define KS_BASE_INSTALLATION_H

/*
 * Call first when the library is loaded.  Raises an error if the process has another copy of it.
 * When preloading, warns if workers and SQL functions would not find this one.
 */
extern void ks_installation_check_library(void);

/* The path of the file that this library was loaded from. */
extern const char *ks_installation_library(void);

/* The palloc'd path of a file in the library's directory. */
extern char *ks_installation_beside_library(const char *name);

/* Is the library outside the server's own directory, so that only "dynamic_library_path" has it? */
extern bool ks_installation_is_elsewhere(void);

/* The palloc'd path of the control file that CREATE EXTENSION would read, or NULL if none. */
extern char *ks_installation_control_file(void);

#endif
