/*
 * deferred_writes.c
 *		Holds notes for the history and reports from the writer, until the state is next saved.
 *
 * Both come up at any time, and a worker cannot write while it decodes a transaction.
 *
 * A report that a crash or the limit on memory loses costs no row: a schema or a topic is reported
 * again with its next row, and a bad record is met again.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/options/topic_name.h"
#include "server/base/text.h"
#include "server/catalog/access.h"
#include "server/catalog/bad_record.h"
#include "server/catalog/definition_dump.h"
#include "server/catalog/edit.h"
#include "server/catalog/history.h"
#include "server/catalog/repair.h"
#include "server/catalog/state.h"
#include "server/catalog/table_version.h"
#include "server/slot/progress_check.h"
#include "server/worker/deferred_writes.h"
#include "server/worker/mirrors.h"
#include "server/worker/topic_changes.h"

#define MAX_NOTES 32
#define MAX_REPORTS_BYTES ((size_t) 64 << 20)

typedef struct Note
{
	const char *kind;
	char *detail;
} Note;

typedef struct Report
{
	KsMessageType type;
	union
	{
		KsRegistered registered;
		KsBadRecordReport bad_record;
		const char *topic;
		Oid relid;
		KsBytes progress_problem; /* an encoded KsError, or empty */
	};
	char payload[FLEXIBLE_ARRAY_MEMBER]; /* which those point into */
} Report;

static Note notes[MAX_NOTES];
static int nnotes;
static List *reports; /* of Report, oldest first */
static size_t reports_bytes;
static List *outdated_in_dumps; /* OIDs of tables whose registered schemas a dump may lack */
static bool dumps_lack_topic;	/* one that was chosen */

void
ks_deferred_writes_add_note(const char *kind, const char *detail)
{
	char *copy = MemoryContextStrdup(TopMemoryContext, detail);

	/* When there are too many, the latest matters more than the one before it. */
	if (nnotes == MAX_NOTES)
		pfree(notes[--nnotes].detail);
	notes[nnotes++] = (Note){kind, copy};
}

/* Fill in the report for its type.  False if the payload is malformed, or the type is no report. */
static bool
decode(Report *report, KsBytes payload)
{
	KsReader in = ks_reader(payload);
	KsError problem;

	switch (report->type)
	{
		case KS_MSG_REGISTERED:
			return ks_decode_registered(payload, &report->registered);
		case KS_MSG_BAD_RECORD:
			return ks_decode_bad_record(payload, &report->bad_record);
		case KS_MSG_TOPIC_USED:
			report->topic = ks_get_string(&in);
			return ks_reader_done(&in) && ks_topic_fault(report->topic, false) == NULL;
		case KS_MSG_REPAIR_DROPPED:
			report->relid = ks_get_u32(&in);
			return ks_reader_done(&in);
		case KS_MSG_PROGRESS_PROBLEM:
			report->progress_problem = payload;
			return payload.length == 0 || ks_decode_error(payload, &problem);
		case KS_MSG_OTHER_WRITER:
			return payload.length == 0;
		default:
			return false;
	}
}

bool
ks_deferred_writes_add_report(KsMessageType type, KsBytes payload)
{
	size_t bytes = sizeof(Report) + payload.length;
	MemoryContext caller;
	Report *report;

	if (type == KS_MSG_TOPIC_RECORDS)
		return ks_topic_changes_take(payload);
	if (!decode(&(Report){.type = type}, payload))
		return false;
	if (type == KS_MSG_REGISTERED && reports_bytes + bytes > MAX_REPORTS_BYTES)
		return true;

	caller = MemoryContextSwitchTo(TopMemoryContext);
	report = palloc(bytes);
	report->type = type;
	payload.data = memcpy(report->payload, payload.data, payload.length);
	(void) decode(report, payload);
	reports = lappend(reports, report);
	reports_bytes += bytes;
	MemoryContextSwitchTo(caller);
	return true;
}

bool
ks_deferred_writes_has_notes(void)
{
	return nnotes > 0;
}

bool
ks_deferred_writes_has_reports(void)
{
	return (reports != NIL && ks_deferred_writes_bad_record() == NULL) ||
		   ks_topic_changes_are_urgent();
}

const KsBadRecordReport *
ks_deferred_writes_bad_record(void)
{
	const Report *last = reports != NIL ? llast(reports) : NULL;

	return last != NULL && last->type == KS_MSG_BAD_RECORD ? &last->bad_record : NULL;
}

static void
store_registered(const pg_uuid_t *sink_id, const KsRegistered *registered)
{
	MemoryContext caller;

	/* A key's bytes hold its schema's id, so the same row has another key from here on. */
	if (registered->is_key && ks_table_version_has_other_id(sink_id, registered))
		ks_repair_note_for_mirror(sink_id, registered->table_oid,
								  "the schema of its keys has another id");
	ks_table_version_set_registered(sink_id, registered);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	outdated_in_dumps = list_append_unique_oid(outdated_in_dumps, registered->table_oid);
	MemoryContextSwitchTo(caller);
}

/* The history says when the problem begins and ends, however often the sink starts meanwhile. */
static void
store_progress_problem(const pg_uuid_t *sink_id, KsBytes encoded)
{
	const KsState *state = ks_state_load(sink_id);
	const char *problem;
	KsError error;

	if (ks_catalog_has_old_storage())
		return;
	if (encoded.length == 0)
	{
		ks_history_renew(sink_id, KS_HISTORY_STATE, "the sink has its progress records again");
		ks_state_set_progress_problem(state, NULL, NULL);
		return;
	}
	(void) ks_decode_error(encoded, &error);
	problem = ks_string_from_utf8(
		psprintf("%s%s%s", error.message, error.detail[0] != '\0' ? ". " : "", error.detail));
	if (state->progress_problem == NULL)
		ks_history_renew(sink_id, KS_HISTORY_STATE,
						 psprintf("%s%s %s", ks_progress_check_describe_lack(problem),
								  error.detail[0] != '\0' ? "" : ".",
								  ks_string_from_utf8(error.hint)));
	ks_state_set_progress_problem(state, problem, ks_string_from_utf8(error.hint));
}

void
ks_deferred_writes_write(const pg_uuid_t *sink_id)
{
	ListCell *cell;

	for (int i = 0; i < nnotes; i++)
		ks_history_add(sink_id, notes[i].kind, "%s", notes[i].detail);
	foreach(cell, reports)
	{
		const Report *report = lfirst(cell);

		if (report->type == KS_MSG_REGISTERED)
			store_registered(sink_id, &report->registered);
		else if (report->type == KS_MSG_BAD_RECORD)
			ks_bad_record_store(sink_id, &report->bad_record);
		else if (report->type == KS_MSG_TOPIC_USED)
			dumps_lack_topic |= ks_state_add_chosen_topic(sink_id, report->topic);
		else if (report->type == KS_MSG_PROGRESS_PROBLEM)
			store_progress_problem(sink_id, report->progress_problem);
		else if (report->type == KS_MSG_OTHER_WRITER)
			ks_mirrors_note_repair(ks_definition_load(sink_id), KS_OTHER_WRITER_CAUSE);
		else
			ks_repair_note(sink_id, report->relid,
						   "a repair was overtaken by a restart or by too many changes");
	}

	ks_topic_changes_write();

	/* A table that DDL holds is left for the next time. */
	foreach(cell, outdated_in_dumps)
	{
		if (ks_definition_dump_try_table(sink_id, lfirst_oid(cell)))
			outdated_in_dumps = foreach_delete_current(outdated_in_dumps, cell);
	}
	if (dumps_lack_topic && ks_edit_try_lock_sink(sink_id))
	{
		ks_definition_dump_sink(sink_id);
		dumps_lack_topic = false;
	}
}

void
ks_deferred_writes_forget(void)
{
	while (nnotes > 0)
		pfree(notes[--nnotes].detail);
	list_free_deep(reports);
	reports = NIL;
	reports_bytes = 0;
	ks_topic_changes_forget();
}
