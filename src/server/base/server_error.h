/*
 * server_error.h
 *		Makes, reads and raises a KsError in the server.
 *
 * A check returns its error, or NULL if it passes.  So validate() can list the errors of many
 * checks, where any other caller raises the first.
 */
#ifndef KS_BASE_SERVER_ERROR_H
#define KS_BASE_SERVER_ERROR_H

#include "nodes/pg_list.h"

#include "common/base/error.h"

/*
 * An error in the current memory context, which borrows the texts.  They are those of an
 * ereport(): of any length, and in the database's encoding.  "detail" and "hint" may be NULL.
 * ERRCODE_WARNING makes it a warning.
 */
extern KsError *ks_error_make(int sqlstate, const char *object, const char *message,
							  const char *detail, const char *hint);

/* A copy in the current memory context, which borrows whatever the error does. */
extern KsError *ks_error_copy(const KsError *err);

/* Raise the error, or give the warning and return.  Does nothing for NULL. */
extern void ks_error_raise(const KsError *err);

/* Append the error to a list, unless it is NULL. */
extern List *ks_error_collect(List *errors, KsError *err);

/* The message in the database's encoding, whichever process made the error. */
extern const char *ks_error_message(const KsError *err);

/* Likewise the detail; NULL if there is none. */
extern const char *ks_error_detail(const KsError *err);

/* Likewise the hint; NULL if there is none. */
extern const char *ks_error_hint(const KsError *err);

#endif
