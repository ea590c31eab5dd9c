/*
 * peek.c
 *		Reads a sink's latest messages back from Kafka.
 *
 * It connects with the sink's credentials, so it reads only topics that the sink writes to.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/api/arguments.h"
#include "server/api/privileges.h"
#include "server/api/request.h"
#include "server/api/rows.h"
#include "server/api/server_check.h"
#include "server/text.h"
#include "server/worker/control.h"

#define MAX_ROW_LIMIT 10000

KS_SQL_FUNCTION(ks_sql_peek);

static void
put_readable(KsRows *rows, KsBytes utf8)
{
	ks_rows_text(rows, utf8.data ? ks_from_utf8(utf8) : NULL);
}

static void
put_bytes(KsRows *rows, KsBytes bytes)
{
	text *value = bytes.data ? cstring_to_text_with_len(bytes.data, (int) bytes.length) : NULL;

	ks_rows_put(rows, BYTEAOID, PointerGetDatum(value), value == NULL);
}

static void
put_headers(KsRows *rows, KsBytes json)
{
	Datum value = (Datum) 0;

	if (json.length > 0)
		value = DirectFunctionCall1(jsonb_in, CStringGetDatum(ks_from_utf8(json)));
	ks_rows_put(rows, JSONBOID, value, json.length == 0);
}

/* Another producer may have stamped a message with any number. */
static void
put_message_time(KsRows *rows, int64 unix_ms)
{
	const int64 epoch_us = (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;
	bool valid = unix_ms >= 0 && unix_ms <= PG_INT64_MAX / 1000;

	ks_rows_put(rows, TIMESTAMPTZOID, TimestampTzGetDatum(valid ? unix_ms * 1000 - epoch_us : 0),
				!valid);
}

static void
put_message(KsRows *rows, KsBytes payload)
{
	KsPeekedMessage message;

	if (payload.length >= MaxAllocSize || !ks_decode_peeked_message(payload, &message))
		elog(ERROR, "malformed message from the Kafka writer");
	ks_rows_text(rows, ks_string_from_utf8(message.topic));
	ks_rows_int4(rows, message.partition);
	put_readable(rows, message.key_text);
	put_readable(rows, message.value_text);
	put_headers(rows, message.headers_json);
	put_bytes(rows, message.key);
	put_bytes(rows, message.value);
	ks_rows_int8(rows, message.offset);
	put_message_time(rows, message.timestamp_ms);
}

static void
peek_topic(const KsSinkDef *sink, const KsPeek *peek, KsRows *rows)
{
	KsOptionList options = ks_control_writer_options(sink);
	KsRequest *request = ks_request_begin(sink->name, &options);
	MemoryContext per_message =
		AllocSetContextCreate(CurrentMemoryContext, "kafka_sink message", ALLOCSET_DEFAULT_SIZES);
	const KsError *error;
	KsBuffer command;
	KsBytes payload;

	ks_buffer_init(&command);
	ks_encode_peek(&command, peek);
	ks_request_send(request, KS_MSG_PEEK, ks_buffer_bytes(&command));
	while (ks_request_next(request, KS_MSG_MESSAGE, &payload))
	{
		MemoryContext caller = MemoryContextSwitchTo(per_message);

		put_message(rows, payload);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(per_message);
	}
	MemoryContextDelete(per_message);
	if ((error = ks_request_end(request)) != NULL)
		ks_report(ERROR, error);
}

/* A list of String, each once. */
static List *
topics_of(const KsSinkDef *sink)
{
	List *topics = NIL;
	ListCell *cell;

	foreach(cell, sink->tables)
		topics =
			list_append_unique(topics, makeString(pstrdup(((KsTableDef *) lfirst(cell))->topic)));
	if (topics == NIL && strchr(sink->options.topic, '{') == NULL)
		topics = list_make1(makeString(pstrdup(sink->options.topic)));
	return topics;
}

Datum
ks_sql_peek(PG_FUNCTION_ARGS)
{
	const KsSinkDef *sink = ks_sink_to_manage(ks_name_argument(fcinfo));
	char *wanted = ks_optional_text(fcinfo, 1);
	int32 row_limit = DatumGetInt32(ks_required_argument(fcinfo, 2, "row_limit"));
	List *topics = topics_of(sink);
	KsRows *rows = ks_rows_begin(fcinfo);
	ListCell *cell;

	if (row_limit < 0 || row_limit > MAX_ROW_LIMIT)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"row_limit\" must be between 0 and %d", MAX_ROW_LIMIT)));
	if (wanted != NULL && !list_member(topics, makeString(wanted)))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("sink \"%s\" does not write to topic \"%s\"", sink->name, wanted),
						errhint("The view kafka_sink.tables lists the sink's topics.")));
	ks_problem_report(ks_privileges_check_wrapper(sink->owner));
	ks_server_require_preload();

	foreach(cell, topics)
	{
		KsPeek peek = {strVal(lfirst(cell)), row_limit};

		if (row_limit > 0 && (wanted == NULL || strcmp(wanted, peek.topic) == 0))
			peek_topic(sink, &peek, rows);
	}
	return (Datum) 0;
}
