/*
 * history.c
 *		Appends to a sink's history and trims it.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/timestamp.h"

#include "server/catalog/history.h"
#include "server/catalog/store.h"

#define ENTRIES_KEPT 1000

void
ks_history_add(const pg_uuid_t *sink_id, const char *kind, const char *format, ...)
{
	StringInfoData detail;
	int needed;

	initStringInfo(&detail);
	do
	{
		va_list args;

		va_start(args, format);
		needed = appendStringInfoVA(&detail, format, args);
		va_end(args);
		enlargeStringInfo(&detail, needed);
	} while (needed > 0);

	ks_store_delete(
		KS_UNLOCKED_ROWS("history_entry",
						 "sink_id = $1 AND id <= (SELECT id FROM kafka_sink_internal.history_entry"
						 " WHERE sink_id = $1 ORDER BY id DESC OFFSET $2 LIMIT 1)",
						 ks_uuid_param(sink_id), ks_int8_param(ENTRIES_KEPT - 1)));
	ks_store_insert("history_entry",
					KS_SET({"sink_id", ks_uuid_param(sink_id)},
						   {"id", ks_store_next_id("history_entry")},
						   {"at", ks_time_param(GetCurrentTimestamp())},
						   {"kind", ks_text_param(kind)}, {"detail", ks_text_param(detail.data)}),
					0);
}

void
ks_history_renew(const pg_uuid_t *sink_id, const char *kind, const char *detail)
{
	ks_store_delete(KS_UNLOCKED_ROWS("history_entry", "sink_id = $1 AND detail = $2",
									 ks_uuid_param(sink_id), ks_text_param(detail)));
	ks_history_add(sink_id, kind, "%s", detail);
}
