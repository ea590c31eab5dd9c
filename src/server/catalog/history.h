/*
 * history.h
 *		Records what happened to a sink, for the history view.  Only the latest entries are kept.
 */
#ifndef KS_CATALOG_HISTORY_H
#define KS_CATALOG_HISTORY_H

#include "utils/uuid.h"

#define KS_HISTORY_ERROR "error"
#define KS_HISTORY_STATE "state"
#define KS_HISTORY_DDL "ddl"
#define KS_HISTORY_ACTION "action"

/* In the caller's transaction.  Never waits for another one. */
extern void ks_history_add(const pg_uuid_t *sink_id, const char *kind, const char *format, ...)
	pg_attribute_printf(3, 4);

/* The same for what may happen again and again: an earlier entry in the same words is deleted. */
extern void ks_history_renew(const pg_uuid_t *sink_id, const char *kind, const char *detail);

#endif
