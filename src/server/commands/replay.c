/*
 * replay.c
 *		Turns a dead letter into a WAL request, which has the worker send it again.
 *
 * A row is rebuilt from the dead letter and encoded afresh, so that a change of options can mend
 * it.  With a keyed envelope, sending an old row could overwrite a newer one.  So the request only
 * gives the address of the table's row, if that still has the same values, and the worker sends it
 * if it is still current.  Otherwise a later change has been sent or will be, and the dead letter
 * is superseded.  The changes of a table with no key overwrite nothing, and go again as they were.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "server/catalog/wal_request.h"
#include "server/commands/replay.h"
#include "server/decode/key_lookup.h"
#include "server/decode/table_problem.h"
#include "server/rows/column_names.h"
#include "server/rows/literal_row.h"
#include "server/rows/selection.h"

typedef struct Replay
{
	const KsSinkDef *sink;
	const KsTableDef *table;
	const KsDeadLetter *dead_letter;
	Relation relation;
	KsLiteralRow row;
	KsLiteralRow old_row;
} Replay;

static void
post(const Replay *replay, KsWalRequestKind kind, KsBytes value, KsBytes old_tuple)
{
	ks_wal_request_post(&replay->sink->id,
						&(KsWalRequest){.kind = kind,
										.table_oid = replay->table->relid,
										.operation = replay->dead_letter->operation,
										.key = old_tuple,
										.value = value,
										.replay = replay->dead_letter->replay});
}

static KsBytes
tuple_of(const Replay *replay, const KsLiteralRow *row)
{
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(replay->relation), row->values, row->nulls);

	return (KsBytes){(const char *) tuple->t_data, tuple->t_len};
}

/* Find the table's current rows with this row's key.  False if a column of the key is unknown. */
static bool
look_up(const Replay *replay, const KsLiteralRow *row, List **addresses)
{
	TupleDesc columns = RelationGetDescr(replay->relation);
	KsSelection selection = ks_selection_of(replay->table);
	KsKeyValue *key = palloc(columns->natts * sizeof(KsKeyValue));
	int count = 0;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (column->attisdropped || !ks_selection_is_key(&selection, column))
			continue;
		if (!row->is_known[i])
			return false;
		key[count++] =
			(KsKeyValue){column->attnum, column->atttypid, row->values[i], row->nulls[i]};
	}
	return ks_key_lookup(replay->table, InvalidOid, key, count, addresses);
}

/* A value's text, without an array's lower bounds: like a message, a dead letter drops those. */
static const char *
text_of(Oid type, Datum value)
{
	Oid function;
	bool is_varlena;
	const char *text;

	getTypeOutputInfo(type, &function, &is_varlena);
	text = OidOutputFunctionCall(function, value);
	return text[0] == '[' && type_is_array_domain(type) ? text + strcspn(text, "{") : text;
}

/* By their text, since not every type has an equality, and some call 1.0 and 1.00 equal. */
static bool
is_same_value(Oid type, Datum a, Datum b)
{
	return strcmp(text_of(type, a), text_of(type, b)) == 0;
}

/* Is the dead letter an update whose old row has another key? */
static bool
changes_key(const Replay *replay)
{
	KsSelection selection = ks_selection_of(replay->table);
	const KsLiteralRow *row = &replay->row;
	const KsLiteralRow *old = &replay->old_row;

	if (replay->dead_letter->old_row.data == NULL)
		return false;
	for (int i = 0; i < RelationGetNumberOfAttributes(replay->relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(replay->relation), i);

		if (!column->attisdropped && ks_selection_is_key(&selection, column) &&
			(row->nulls[i] != old->nulls[i] ||
			 (!row->nulls[i] && !is_same_value(column->atttypid, row->values[i], old->values[i]))))
			return true;
	}
	return false;
}

/* Could the key with these rows need a tombstone?  Only the worker applies the filter. */
static bool
may_be_absent(const Replay *replay, const List *addresses)
{
	return addresses == NIL || replay->table->options.filter != NULL;
}

/* Does a tuple of the leaf have all the dead letter's values, generated ones aside? */
static bool
has_same_values(const Replay *replay, Relation leaf, HeapTuple tuple)
{
	const KsLiteralRow *row = &replay->row;

	for (int i = 0; i < RelationGetNumberOfAttributes(replay->relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(replay->relation), i);
		bool is_null;
		Datum value;

		if (!row->is_known[i] || column->attgenerated != '\0')
			continue;
		value = heap_getattr(tuple, get_attnum(RelationGetRelid(leaf), NameStr(column->attname)),
							 RelationGetDescr(leaf), &is_null);
		if (is_null != row->nulls[i] ||
			(!is_null && !is_same_value(column->atttypid, value, row->values[i])))
			return false;
	}
	return true;
}

/* Ask the worker to send the row at this address, if it has them.  Returns whether it does. */
static bool
post_address_if_current(const Replay *replay, const KsRowAddress *address)
{
	Relation leaf = table_open(address->leaf, AccessShareLock);
	bool is_current = false;
	HeapTupleData tuple;
	Buffer buffer;

	ItemPointerSet(&tuple.t_self, address->block, (OffsetNumber) address->offset);
	if (heap_fetch(leaf, GetActiveSnapshot(), &tuple, &buffer, false))
	{
		is_current = has_same_values(replay, leaf, &tuple);
		ReleaseBuffer(buffer);
	}
	table_close(leaf, NoLock);
	if (is_current)
		post(replay, KS_WAL_REQUEST_ADDRESSES, (KsBytes){(const char *) address, sizeof(*address)},
			 (KsBytes){0});
	return is_current;
}

/* Ask for the key's current row if that is the dead letter's, or for a tombstone after a delete. */
static KsReplayOutcome
replay_keyed(const Replay *replay, const char **reason)
{
	bool is_delete = replay->dead_letter->operation == KS_OP_DELETE;
	bool sent = false;
	List *addresses;
	List *old_addresses;
	ListCell *cell;

	*reason = "it lacks a column of the table's key";
	if (!look_up(replay, &replay->row, &addresses))
		return KS_LEFT_OPEN;

	/* An update that changed the key left the old one in the topic. */
	if (changes_key(replay) && look_up(replay, &replay->old_row, &old_addresses) &&
		may_be_absent(replay, old_addresses))
	{
		post(replay, KS_WAL_REQUEST_ABSENT_KEY, tuple_of(replay, &replay->old_row), (KsBytes){0});
		sent = true;
	}
	if (is_delete && may_be_absent(replay, addresses))
	{
		post(replay, KS_WAL_REQUEST_ABSENT_KEY, tuple_of(replay, &replay->row), (KsBytes){0});
		sent = true;
	}
	foreach(cell, is_delete ? NIL : addresses)
		sent |= post_address_if_current(replay, lfirst(cell));
	if (!sent && !is_delete && addresses != NIL &&
		!ks_options_send(&replay->table->options, KS_OP_UPDATE))
	{
		*reason = "its row has changed since, and the table's updates are not sent";
		return KS_LEFT_OPEN;
	}
	return sent ? KS_REPLAYED : KS_SUPERSEDED;
}

KsReplayOutcome
ks_replay_dead_letter(const KsSinkDef *sink, const KsDeadLetter *dead_letter, const char **reason)
{
	const KsTableDef *table = ks_definition_find_table(sink, dead_letter->table_oid);
	bool is_keyed = table != NULL && ks_definition_is_keyed(table);
	Replay replay = {.sink = sink, .table = table, .dead_letter = dead_letter};
	KsReplayOutcome outcome = KS_LEFT_OPEN;
	const ErrorData *error;

	KS_ASSERT(GetUserId() == sink->owner && ActiveSnapshotSet());
	*reason = NULL;
	if (OidIsValid(dead_letter->table_oid) && table == NULL)
		*reason = "its table is no longer the sink's";
	else if (table != NULL && ks_table_problem_find(sink, table->relid) != NULL)
		*reason = "its table is stopped";
	else if (table != NULL
				 ? dead_letter->row.data == NULL || dead_letter->operation == KS_OP_TRUNCATE
				 : dead_letter->headers.data == NULL)
		*reason = "it is not a row or a message that can be sent again";
	else if (table != NULL && !ks_options_send(&table->options, dead_letter->operation))
		*reason = "the table's envelope no longer sends such changes";
	else if (!is_keyed && dead_letter->is_compacted && dead_letter->key.data != NULL)
		*reason = "its topic is compacted, and may have a newer value for its key";
	if (*reason != NULL)
		return KS_LEFT_OPEN;

	/* A message of emit() goes again as it is. */
	if (table == NULL)
	{
		ks_wal_request_post(&sink->id, &(KsWalRequest){.kind = KS_WAL_REQUEST_MESSAGE,
													   .topic = dead_letter->topic,
													   .key = dead_letter->key,
													   .value = dead_letter->value,
													   .headers = dead_letter->headers,
													   .replay = dead_letter->replay});
		return KS_REPLAYED;
	}

	replay.relation = table_open(table->relid, AccessShareLock);
	replay.table = ks_column_names_resolve(table);
	error = ks_literal_row_read(sink, replay.table, replay.relation, dead_letter, &replay.row,
								&replay.old_row);
	if (error != NULL)
		*reason = psprintf("its row no longer fits the table: %s", error->message);
	else if (is_keyed)
		outcome = replay_keyed(&replay, reason);
	else if (replay.row.lacks != NULL || replay.old_row.lacks != NULL)
		*reason = psprintf("it lacks the value of column \"%s\"",
						   replay.row.lacks != NULL ? replay.row.lacks : replay.old_row.lacks);
	else
	{
		post(&replay, KS_WAL_REQUEST_ROW, tuple_of(&replay, &replay.row),
			 dead_letter->old_row.data != NULL ? tuple_of(&replay, &replay.old_row) : (KsBytes){0});
		outcome = KS_REPLAYED;
	}
	table_close(replay.relation, NoLock);
	return outcome;
}
