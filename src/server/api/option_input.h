/*
 * option_input.h
 *		Takes the options that a user gives, and checks them.
 *
 * "Changes" are an option list in canonical spelling and UTF-8, where a NULL value resets.
 */
#ifndef KS_OPTION_INPUT_H
#define KS_OPTION_INPUT_H

#include "utils/jsonb.h"
#include "utils/uuid.h"

#include "common/options.h"
#include "server/api/problem.h"

/* The name and value are as the user wrote them, in the database's encoding. */
extern void ks_changes_add(KsOptionList *changes, const char *name, const char *value);
extern KsOptionList ks_changes_from_jsonb(Jsonb *object);

/* Is the option set or reset? */
extern bool ks_changes_include(const KsOptionList *changes, const char *name);

/* Do they change where the sink connects, or as whom? */
extern bool ks_changes_affect_connection(const KsOptionList *changes);

/* A new list. */
extern KsOptionList ks_changes_apply(const KsOptionList *options, const KsOptionList *changes);

/* For display, with secrets hidden: "a = 'b', c reset". */
extern char *ks_changes_describe(const KsOptionList *changes);

/*
 * Parse all the options that a sink is to have, and raise an error unless they will work.  With
 * "connection_changed", the current user must be allowed them.  "id" is NULL for a new sink.
 */
extern void ks_options_accept(const char *sink_name, const pg_uuid_t *id, const KsOptionList *list,
							  bool connection_changed, KsOptions *options);

/* Two of the checks, for validate() to repeat. */
extern KsProblem *ks_options_check_timeout(const KsOptionList *list, const KsOptions *options);
extern KsProblem *ks_options_check_acks(const KsOptions *options);

/* Raise an error if a table's rows would land in the progress topic. */
extern void ks_options_require_data_topic(const KsOptions *options, const char *topic);

#endif
