/*
 * peek.c
 *		Reads a sink's latest messages back from Kafka.
 *
 * It connects with the sink's credentials, so it reads only topics that the sink writes to.
 */
#include "postgres.h"

#include "nodes/value.h"

#include "server/api/arguments.h"
#include "server/api/messages.h"
#include "server/api/privileges.h"
#include "server/api/server_check.h"
#include "server/worker/control.h"

KS_SQL_FUNCTION(ks_sql_peek);

static void
peek_topic(const KsSinkDef *sink, const KsPeek *peek, KsRows *rows)
{
	KsOptionList options = ks_control_writer_options(sink);
	KsRequest *request = ks_request_begin(sink->name, &options);
	KsBuffer command;

	ks_buffer_init(&command);
	ks_encode_peek(&command, peek);
	ks_request_send(request, KS_MSG_PEEK, ks_buffer_bytes(&command));
	ks_messages_return(request, rows, true);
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
	uint32 row_limit = ks_messages_row_limit(fcinfo);
	List *topics = topics_of(sink);
	KsRows *rows = ks_rows_begin(fcinfo);
	ListCell *cell;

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
