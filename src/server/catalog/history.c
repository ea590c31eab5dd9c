/*
 * history.c
 *		Appends to a sink's history and trims it.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "server/catalog/access.h"
#include "server/catalog/history.h"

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

	ks_catalog_execute("WITH trimmed AS"
					   " (DELETE FROM kafka_sink.history_entry WHERE sink_id = $1 AND id IN"
					   "   (SELECT id FROM kafka_sink.history_entry WHERE sink_id = $1 AND id <="
					   "     (SELECT id FROM kafka_sink.history_entry WHERE sink_id = $1"
					   "       ORDER BY id DESC OFFSET $4 LIMIT 1)"
					   "     FOR UPDATE SKIP LOCKED))"
					   " INSERT INTO kafka_sink.history_entry (sink_id, kind, detail)"
					   " VALUES ($1, $2, $3)",
					   KS_PARAMS(ks_uuid_param(sink_id), ks_text_param(kind),
								 ks_text_param(detail.data), ks_int8_param(ENTRIES_KEPT - 1)));
}
