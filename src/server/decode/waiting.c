/*
 * waiting.c
 *		Turns a change that cannot be sent yet into a dead letter's rows, and back.
 *
 * It goes to the writer in its place in the stream, and is stored the way a dead letter is.  So the
 * position never passes it unless it is safe.
 *
 * A stopped table has no shape, and it is not known what the options will need once it is mended.
 * So all columns are kept as text, except those that are hidden.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "common/base/unix_time.h"
#include "server/base/compat.h"
#include "server/catalog/dead_letter.h"
#include "server/decode/after_commit.h"
#include "server/decode/table_access.h"
#include "server/decode/table_cache.h"
#include "server/decode/toast.h"
#include "server/decode/waiting.h"
#include "server/rows/column_names.h"
#include "server/rows/literal_row.h"
#include "server/rows/selection.h"
#include "server/rows/value.h"

/* What is kept of a change besides its rows, in the place of a dead letter's headers. */
typedef struct Facts
{
	Oid leaf;
	XLogRecPtr lsn;
	KsTransaction transaction; /* only its xid, commit time and origin LSN */
	KsBytes origin;
	bool has_old_row; /* if not, the stored one only says which columns did not change */
	bool old_is_partial;
	bool is_too_large;
	List *withheld; /* field numbers; see is_withheld() */
} Facts;

/* A change that is being turned into text. */
typedef struct Keeping
{
	KsFeed *feed;
	KsSelection selection;
	Relation leaf;
	Facts facts;
} Keeping;

/* This is a stored format. */
static KsBytes
encode_facts(const Facts *facts)
{
	KsBuffer out;

	ks_buffer_init(&out);
	ks_put_u32(&out, facts->leaf);
	ks_put_u64(&out, facts->lsn);
	ks_put_u32(&out, facts->transaction.xid);
	ks_put_u64(&out, facts->transaction.commit_time_us);
	ks_put_u64(&out, facts->transaction.origin_lsn);
	ks_put_bytes(&out, facts->origin);
	ks_put_u32(&out, facts->has_old_row);
	ks_put_u32(&out, facts->old_is_partial);
	ks_put_u32(&out, facts->is_too_large);
	for (int i = 0; i < list_length(facts->withheld); i++)
		ks_put_u32(&out, list_nth_int(facts->withheld, i));
	return ks_buffer_bytes(&out);
}

/* A dead letter that was cut to fit may have none. */
static Facts
decode_facts(KsBytes bytes)
{
	KsReader in = ks_reader(bytes);
	Facts facts = {0};

	facts.leaf = ks_get_u32(&in);
	facts.lsn = ks_get_u64(&in);
	facts.transaction.xid = ks_get_u32(&in);
	facts.transaction.commit_time_us = (int64) ks_get_u64(&in);
	facts.transaction.origin_lsn = ks_get_u64(&in);
	facts.origin = ks_get_bytes(&in);
	facts.has_old_row = ks_get_u32(&in) != 0;
	facts.old_is_partial = ks_get_u32(&in) != 0;
	facts.is_too_large = ks_get_u32(&in) != 0;
	while (!in.failed && in.rest.length > 0)
		facts.withheld = lappend_int(facts.withheld, (int) ks_get_u32(&in));
	return ks_reader_done(&in) ? facts : (Facts){.is_too_large = true};
}

void
ks_waiting_begin(KsFeed *feed, Oid relid)
{
	MemoryContext caller;

	if (ks_waiting_has(feed, relid))
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	feed->waiting = lappend_oid(feed->waiting, relid);
	feed->may_be_mended = true;
	MemoryContextSwitchTo(caller);
}

bool
ks_waiting_applies(const KsFeed *feed, const KsTableDef *table, bool can_send)
{
	bool has_earlier = ks_waiting_has(feed, table->relid);

	if (ks_table_access_is_stopped(table->relid))
		return false;
	if (!can_send)
		return has_earlier || !ks_definition_is_mirror(table);

	/* What waits is never sent once its table has left its place. */
	return has_earlier && !table->dropped && table == ks_table_cache_definition(table->relid);
}

/* Is it a hidden column that an open dead letter would not have?  The filter may still need it. */
static bool
is_withheld(const KsSelection *selection, Form_pg_attribute column)
{
	const KsTableOptions *options = &selection->table->options;
	const char *name = ks_selection_name_of(column);

	return ks_column_names_hide(options, name) && !ks_selection_is_key(selection, column) &&
		   !ks_options_route_by(options, name);
}

/* Of the excluded columns, only one that routes the message is kept, as in any dead letter. */
static bool
may_keep(const KsSelection *selection, Form_pg_attribute column)
{
	const KsTableOptions *options = &selection->table->options;
	const char *name = ks_selection_name_of(column);
	bool is_key = ks_selection_is_key(selection, column);

	if (!ks_column_names_hide(options, name) || (!is_key && ks_options_route_by(options, name)))
		return true;
	return !ks_column_names_match(&options->excluded_columns, name) &&
		   (is_key || ks_selection_sends(options, name) ||
			ks_selection_filters_by(options, NameStr(column->attname)));
}

/* Make a value that is not null ready for its output function.  False if it cannot be had. */
static bool
fetch_value(Keeping *keeping, Form_pg_attribute column, Datum *value)
{
	const KsTableDef *table = keeping->selection.table;
	bool is_replaced;

	if (column->attlen != -1)
		return true;
	if (ks_value_detoasted_bytes(*value) > table->options.row_max_bytes)
	{
		keeping->facts.is_too_large = true;
		return false;
	}
	if (!VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(*value)) ||
		ks_toast_recover(keeping->feed, value, &is_replaced))
		return true;
	if (!is_replaced)
		ks_after_commit_needs_repair(table->relid,
									 "a large value was gone before its update could be kept");
	return false;
}

static void
put_value(KsBuffer *out, Form_pg_attribute column, Datum value, bool is_null)
{
	char *text = NULL;
	Oid function;
	bool is_varlena;

	if (!is_null)
	{
		getTypeOutputInfo(column->atttypid, &function, &is_varlena);
		text = OidOutputFunctionCall(function, value);
	}
	ks_put_u32(out, KS_SPELT_BY_SERVER);
	ks_put_bytes(out, (KsBytes){text, text != NULL ? strlen(text) : 0});
}

/* Spell a row of the leaf by its table's columns.  Of a partial one, only the replica identity. */
static KsBytes
spell_row(Keeping *keeping, const KsRow *row)
{
	const KsTableDef *table = keeping->selection.table;
	Relation relation = RelationIdGetRelation(table->relid);
	Bitmapset *logged = row->is_partial ? RelationGetIdentityKeyBitmap(keeping->leaf) : NULL;
	KsBuffer out;

	ks_buffer_init(&out);
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i);
		AttrNumber attnum;
		Datum value;
		int number;

		if (column->attisdropped || column->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
			continue;
		attnum = get_attnum(keeping->facts.leaf, NameStr(column->attname));
		if (attnum <= 0)
			elog(ERROR, "relation \"%s\" lacks column \"%s\"",
				 RelationGetRelationName(keeping->leaf), NameStr(column->attname));
		value = row->values[attnum - 1];
		number = ks_field_numbers_get(&table->field_numbers, table->relid, column->attnum);
		if (is_withheld(&keeping->selection, column))
			keeping->facts.withheld = list_append_unique_int(keeping->facts.withheld, number);
		ks_put_u32(&out, number);
		if ((!row->is_partial ||
			 bms_is_member(attnum - FirstLowInvalidHeapAttributeNumber, logged)) &&
			may_keep(&keeping->selection, column) &&
			(row->nulls[attnum - 1] || fetch_value(keeping, column, &value)))
			put_value(&out, column, value, row->nulls[attnum - 1]);
		else
		{
			ks_put_u32(&out, KS_NOT_SPELT);
			ks_put_bytes(&out, (KsBytes){0});
		}
	}
	RelationClose(relation);
	return ks_buffer_bytes(&out);
}

/* With no tuple, all its values are null. */
static KsRow
deform(Relation leaf, HeapTuple tuple)
{
	int natts = RelationGetNumberOfAttributes(leaf);
	KsRow row = {.values = palloc0(natts * sizeof(Datum)),
				 .nulls = memset(palloc(natts), true, natts)};

	if (tuple != NULL)
		heap_deform_tuple(tuple, RelationGetDescr(leaf), row.values, row.nulls);
	return row;
}

/* Append the change's row, which for a delete is the old one, and then an update's old row. */
static void
put_rows(KsBuffer *out, Keeping *keeping, ReorderBufferChange *change, KsOperation operation)
{
	Relation leaf = keeping->leaf;
	HeapTuple old_tuple = ks_change_tuple(change->data.tp.oldtuple);
	KsRow row = deform(leaf, ks_change_tuple(change->data.tp.newtuple));
	KsRow old = old_tuple != NULL ? deform(leaf, old_tuple) : row;

	old.is_partial = leaf->rd_rel->relreplident != REPLICA_IDENTITY_FULL;
	keeping->facts.has_old_row = old_tuple != NULL;
	keeping->facts.old_is_partial = old.is_partial;

	/* An out-of-line value that an update left alone may be in the old row. */
	for (int i = 0; i < RelationGetNumberOfAttributes(leaf); i++)
	{
		if (TupleDescAttr(RelationGetDescr(leaf), i)->attlen == -1 && !row.nulls[i] &&
			!old.nulls[i] && VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row.values[i])))
			row.values[i] = old.values[i];
	}
	ks_put_bytes(out, spell_row(keeping, operation == KS_OP_DELETE ? &old : &row));
	ks_put_bytes(out, operation == KS_OP_UPDATE ? spell_row(keeping, &old) : (KsBytes){0});
}

void
ks_waiting_keep_change(KsFeed *feed, const KsTableDef *table, Relation leaf,
					   ReorderBufferChange *change, KsOperation operation)
{
	const char *origin = feed->txn.origin;
	Keeping keeping = {
		.feed = feed,
		.selection = ks_selection_of(ks_column_names_resolve_at(table, change->lsn, change->lsn)),
		.leaf = leaf,
		.facts = {.leaf = RelationGetRelid(leaf),
				  .lsn = change->lsn,
				  .transaction = feed->txn.sent,
				  .origin = {origin, origin != NULL ? strlen(origin) : 0}},
	};
	KsBuffer rows;
	KsBuffer request;

	ks_buffer_init(&rows);
	if (operation != KS_OP_TRUNCATE)
		put_rows(&rows, &keeping, change, operation);
	ks_buffer_init(&request);
	ks_encode_wal_request(&request, &(KsWalRequest){.kind = KS_WAL_REQUEST_KEEP,
													.table_oid = table->relid,
													.operation = operation,
													.topic = table->topic,
													.key = encode_facts(&keeping.facts),
													.value = ks_buffer_bytes(&rows)});
	ks_feed_add_wal_request(feed, ks_buffer_bytes(&request));
	ks_waiting_begin(feed, table->relid);
}

void
ks_waiting_keep_scan(KsFeed *feed, const KsState *state, const KsScanDef *scan)
{
	KsDeadLetter waiting = {.event_id = psprintf("snapshot-%u", scan->leaf),
							.table_oid = scan->table,
							.operation = KS_OP_READ,
							.topic = ks_table_cache_definition(scan->table)->topic,
							.headers = encode_facts(&(Facts){.leaf = scan->leaf}),
							.error_type = KS_TABLE_STOPPED,
							.error = "the snapshot starts again once the table can be sent",
							.failed_us = ks_to_unix_us(GetCurrentTimestamp())};

	ks_dead_letters_store(state, list_make1(&waiting));
	ks_waiting_begin(feed, scan->table);
}

Oid
ks_waiting_leaf(const KsDeadLetter *waiting)
{
	return decode_facts(waiting->headers).leaf;
}

/* A stored row without the columns that have these field numbers. */
static KsBytes
without_columns(KsBytes row, const List *numbers)
{
	KsBuffer out;

	if (row.data == NULL)
		return row;
	ks_buffer_init(&out);
	for (KsReader in = ks_reader(row); !in.failed && in.rest.length > 0;)
	{
		uint32 number = ks_get_u32(&in);
		uint32 spelling = ks_get_u32(&in);
		KsBytes text = ks_get_bytes(&in);

		if (list_member_int(numbers, (int) number))
			continue;
		ks_put_u32(&out, number);
		ks_put_u32(&out, spelling);
		ks_put_bytes(&out, text);
	}
	return ks_buffer_bytes(&out);
}

void
ks_waiting_set_aside(const KsDeadLetter *waiting, const char *reason)
{
	const List *withheld = decode_facts(waiting->headers).withheld;

	if (withheld != NIL)
		ks_dead_letters_replace_rows(waiting, without_columns(waiting->row, withheld),
									 without_columns(waiting->old_row, withheld));
	ks_dead_letters_open_waiting(
		waiting, psprintf("the change waited for its table, and cannot be sent: %s", reason));
}

/* What the leaf's rows have in a column that was added after them, if it still says so. */
static Datum
value_of_added(Oid leaf, Form_pg_attribute column, bool *is_null)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(leaf, NameStr(column->attname));
	Datum values;

	*is_null = true;
	if (tuple == NULL || ((Form_pg_attribute) GETSTRUCT(tuple))->atttypid != column->atttypid)
		return (Datum) 0;
	values = SysCacheGetAttr(ATTNAME, tuple, Anum_pg_attribute_attmissingval, is_null);
	return *is_null ? (Datum) 0
					: array_get_element(values, 1, (int[]){1}, -1, column->attlen, column->attbyval,
										column->attalign, is_null);
}

/*
 * Fill one of the change's rows.  Returns the name of a column that it cannot do without but lacks,
 * or NULL.  An old row needs only the key and the filter's columns.
 */
static const char *
fill_row(KsWaitedChange *change, KsRow *row, const KsLiteralRow *literal, Relation table,
		 const Facts *facts, KsOperation operation)
{
	const KsShape *shape = change->map->shape;
	const KsTableOptions *options = &shape->table->options;
	bool is_old = row == &change->map->old_row;

	ks_row_clear(change->map, row);
	row->is_partial = is_old && facts->old_is_partial;
	for (int i = 0; i < shape->ncolumns; i++)
	{
		const KsShapeColumn *column = &shape->columns[i];
		int at = change->map->indexes[i];
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), at);
		const char *name = ks_selection_name_of(attribute);

		row->values[at] = literal->values[at];
		row->nulls[at] = literal->nulls[at];
		if (literal->is_known[at])
			continue;
		if (!literal->is_lacking[at])
			row->values[at] = value_of_added(facts->leaf, attribute, &row->nulls[at]);
		else if (column->is_key || ks_selection_filters_by(options, NameStr(attribute->attname)) ||
				 (!is_old && (ks_options_route_by(options, name) || shape->has_virtual_columns)))
			return column->name;
		else if (!is_old && ks_selection_sends(options, name))
		{
			if (operation != KS_OP_UPDATE)
				return column->name;
			change->lost_fields = ks_toast_add_fields(change->lost_fields, shape, column);
		}
	}
	return NULL;
}

/*
 * The name of a column that has become NOT NULL since the row had a null there, if the envelope's
 * schema then requires a value; else NULL.  As a bad record, that row could stop the whole sink.
 */
static const char *
find_refused_null(const KsColumnMap *map, const KsRow *row, const KsLiteralRow *literal)
{
	const KsShape *shape = map->shape;
	const KsTableOptions *options = &shape->table->options;

	for (int i = 0; i < shape->ncolumns && ks_envelope_of(options)->needs_column_defaults; i++)
	{
		const KsShapeColumn *column = &shape->columns[i];
		int at = map->indexes[i];
		const KsField *field;

		if (!row->nulls[at] || row->is_partial || literal->is_lacking[at] ||
			column->generation != NULL || column->first_field == column->end_field)
			continue;
		field = &shape->tree.fields[column->first_field];
		if (field->not_null &&
			(column->is_key ||
			 (!field->unsent && !ks_name_list_has(&options->text_columns, field->option_name))))
			return column->name;
	}
	return NULL;
}

static bool
has_key(const KsShape *shape)
{
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (shape->columns[i].is_key)
			return true;
	}
	return false;
}

static const char *
read_rows(KsWaitedChange *change, Relation table, const KsDeadLetter *waiting, const Facts *facts)
{
	KsColumnMap *map = change->map;
	KsOperation operation = waiting->operation;
	const char *lacks;
	const ErrorData *error;
	KsLiteralRow row;
	KsLiteralRow old;
	const KsLiteralRow *before = operation == KS_OP_DELETE ? &row : &old;

	if (facts->is_too_large || waiting->row.data == NULL)
		return "its row was too large to be kept";
	if (operation != KS_OP_INSERT && ((operation == KS_OP_DELETE && !facts->has_old_row) ||
									  (facts->old_is_partial && !has_key(map->shape))))
		return "the write-ahead log did not have its old row";
	error =
		ks_literal_row_read(ks_table_cache_sink(), map->shape->table, table, waiting, &row, &old);
	if (error != NULL)
		return psprintf("its row no longer fits the table: %s", error->message);

	if (operation != KS_OP_DELETE &&
		((lacks = fill_row(change, &map->row, &row, table, facts, operation)) != NULL ||
		 (lacks = find_refused_null(map, &map->row, &row)) != NULL))
		return psprintf("it lacks the value of column \"%s\"", lacks);
	if (operation != KS_OP_INSERT &&
		((lacks = fill_row(change, &map->old_row, before, table, facts, operation)) != NULL ||
		 (lacks = find_refused_null(map, &map->old_row, before)) != NULL))
		return psprintf("it lacks the old value of column \"%s\"", lacks);
	change->old = facts->has_old_row ? &map->old_row : NULL;
	return NULL;
}

/* The commit LSN stays as it is, since the change id and the position are made of that. */
static void
take_on_transaction(KsFeed *feed, const Facts *facts)
{
	KsDecodedTransaction *txn = &feed->txn;

	if (txn->sent.xid == facts->transaction.xid &&
		txn->sent.commit_time_us == facts->transaction.commit_time_us)
		return;
	txn->sent.xid = facts->transaction.xid;
	txn->sent.commit_time_us = facts->transaction.commit_time_us;
	txn->sent.origin_lsn = facts->transaction.origin_lsn;
	if (txn->origin != NULL)
		pfree(txn->origin);
	txn->origin = facts->origin.data == NULL
					  ? NULL
					  : MemoryContextStrdup(TopMemoryContext,
											pnstrdup(facts->origin.data, facts->origin.length));
	txn->has_rows = false;
}

const char *
ks_waiting_read(KsFeed *feed, Relation table, const KsDeadLetter *waiting, KsWaitedChange *change)
{
	const KsTableDef *definition = ks_table_cache_definition(RelationGetRelid(table));
	Facts facts = decode_facts(waiting->headers);

	*change = (KsWaitedChange){.lsn = facts.lsn};
	if (ks_definition_at(definition, facts.lsn) != definition)
		return "its table has since given up its topic";
	if ((change->map = ks_table_cache_map_for_scan(table, facts.lsn)) == NULL)
		return "the table's options need a column that was hidden when it was written";
	take_on_transaction(feed, &facts);
	return waiting->operation == KS_OP_TRUNCATE ? NULL : read_rows(change, table, waiting, &facts);
}
