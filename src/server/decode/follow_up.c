/*
 * follow_up.c
 *		Reads rows again by their keys, and records that topics need repair.
 *
 * Until this is done the position stays within the transaction, so none of it has to be durable:
 * an attempt that resumes there decodes the transaction again, and asks for the same.
 *
 * A row that is read again may be newer than changes that follow it in the stream, but the last
 * of those is at least as new.  So the topic ends equal to the table.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "server/catalog/repair.h"
#include "server/decode/follow_up.h"
#include "server/decode/sources.h"
#include "server/decode/wal.h"

#define LOCK_RETRY_MS 20

/* In the file, a Key is followed by a KeyColumn and a serialized datum for each of its columns. */
typedef struct Key
{
	Oid source;
	int ncolumns;
} Key;

typedef struct KeyColumn
{
	AttrNumber attnum;
	Oid type;
	Size bytes;
} KeyColumn;

typedef struct Repair
{
	pg_uuid_t sink_id;
	Oid source;
	const char *cause;
} Repair;

static BufFile *keys;
static List *repairs;

static void
write_column(const KsShapeColumn *column, Datum value, bool is_null)
{
	KeyColumn header = {.attnum = column->attnum, .type = column->type};
	int16 length;
	bool by_value;
	char *bytes;
	char *end;

	get_typlenbyval(column->type, &length, &by_value);
	if (!is_null && length == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM(value));
	header.bytes = datumEstimateSpace(value, is_null, by_value, length);
	end = bytes = palloc(header.bytes);
	datumSerialize(value, is_null, by_value, length, &end);
	BufFileWrite(keys, &header, sizeof(header));
	BufFileWrite(keys, bytes, header.bytes);
}

void
ks_follow_up_read_again(const KsRowLayout *layout, const KsRow *row)
{
	const KsShape *shape = layout->shape;
	Key key = {.source = shape->table->relid};

	if (keys == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		keys = BufFileCreateTemp(true);
		MemoryContextSwitchTo(caller);
	}
	for (int i = 0; i < shape->ncolumns; i++)
		key.ncolumns += shape->columns[i].is_key;
	BufFileWrite(keys, &key, sizeof(key));
	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (shape->columns[i].is_key)
			write_column(&shape->columns[i], row->values[layout->positions[i]],
						 row->nulls[layout->positions[i]]);
	}
}

static void
note_repair(const pg_uuid_t *sink_id, Oid source, const char *cause)
{
	MemoryContext caller;
	Repair *repair;
	ListCell *cell;

	foreach(cell, repairs)
	{
		if (((Repair *) lfirst(cell))->source == source)
			return;
	}
	caller = MemoryContextSwitchTo(TopMemoryContext);
	repair = palloc(sizeof(Repair));
	*repair = (Repair){*sink_id, source, cause};
	repairs = lappend(repairs, repair);
	MemoryContextSwitchTo(caller);
}

void
ks_follow_up_needs_repair(const KsTableDef *table, const char *cause)
{
	note_repair(&table->sink_id, table->relid, cause);
}

bool
ks_follow_up_is_pending(void)
{
	return keys != NULL || repairs != NIL;
}

static void
read_exactly(void *target, size_t bytes)
{
	if (BufFileRead(keys, target, bytes) != bytes)
		elog(ERROR, "temporary file of keys is cut short");
}

/* A query for the addresses of the rows that have a key. */
typedef struct Lookup
{
	StringInfoData sql;
	Oid *types;
	Datum *values;
	char *nulls;
	bool is_possible;
} Lookup;

static void
add_condition(Lookup *lookup, Oid source, int index)
{
	KeyColumn column;
	char *bytes;
	bool is_null;
	Oid equality;
	const char *name;

	read_exactly(&column, sizeof(column));
	bytes = palloc(column.bytes);
	read_exactly(bytes, column.bytes);
	lookup->types[index] = column.type;
	lookup->values[index] = datumRestore(&bytes, &is_null);
	lookup->nulls[index] = is_null ? 'n' : ' ';

	if (get_atttype(source, column.attnum) != column.type ||
		!OidIsValid(equality = lookup_type_cache(column.type, TYPECACHE_EQ_OPR)->eq_opr))
	{
		lookup->is_possible = false;
		return;
	}
	name = quote_identifier(get_attname(source, column.attnum, false));
	appendStringInfoString(&lookup->sql, index == 0 ? " WHERE " : " AND ");
	if (is_null)
		appendStringInfo(&lookup->sql, "%s IS NULL", name);
	else
		generate_operator_clause(&lookup->sql, name, column.type, equality,
								 psprintf("$%d", index + 1), column.type);
}

/* The caller has locked the table, which may be gone. */
static Lookup
read_lookup(const Key *key)
{
	char *table = get_rel_name(key->source);
	Lookup lookup = {.types = palloc(key->ncolumns * sizeof(Oid)),
					 .values = palloc(key->ncolumns * sizeof(Datum)),
					 .nulls = palloc(key->ncolumns),
					 .is_possible = table != NULL && key->ncolumns > 0};

	initStringInfo(&lookup.sql);
	if (table != NULL)
		appendStringInfo(
			&lookup.sql, "SELECT tableoid, ctid FROM %s%s",
			get_rel_relkind(key->source) == RELKIND_PARTITIONED_TABLE ? "" : "ONLY ",
			quote_qualified_identifier(get_namespace_name(get_rel_namespace(key->source)), table));
	for (int i = 0; i < key->ncolumns; i++)
		add_condition(&lookup, key->source, i);
	return lookup;
}

static void
feed_row(KsPluginState *state, Oid leaf_id, ItemPointer address)
{
	Relation leaf = table_open(leaf_id, AccessShareLock);
	KsRowLayout *layout = ks_sources_layout_of(leaf, KS_NOW);
	HeapTupleData tuple = {.t_self = *address};
	KsChunkBuilder *chunk;
	Buffer buffer;

	if (layout != NULL && heap_fetch(leaf, GetActiveSnapshot(), &tuple, &buffer, false))
	{
		if ((chunk = ks_row_append(layout, leaf, &tuple)) != NULL)
		{
			state->ordinal++;
			state->feed->needed_lsn = ks_wal_end();
			ks_plugin_add_change(state, chunk, KS_OP_UPDATE)->lsn = state->transaction.commit_lsn;
		}
		ReleaseBuffer(buffer);
	}
	table_close(leaf, NoLock);
}

/* Planning can run the table's own code, such as the constant parts of an index's expression. */
static void
run_as_table_owner(const Lookup *lookup, const Key *key)
{
	HeapTuple table = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(key->source));

	SetUserIdAndSecContext(((Form_pg_class) GETSTRUCT(table))->relowner,
						   SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION |
							   SECURITY_NOFORCE_RLS);
	if (SPI_execute_with_args(lookup->sql.data, key->ncolumns, lookup->types, lookup->values,
							  lookup->nulls, true, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not run \"%s\"", lookup->sql.data);
	ks_sources_become_owner();
}

static void
feed_rows_of(KsPluginState *state, const Key *key)
{
	Lookup lookup;
	bool is_null;

	SPI_connect();
	PushActiveSnapshot(GetLatestSnapshot());
	lookup = read_lookup(key);
	if (!lookup.is_possible)
		note_repair(&state->sink_id, key->source, "a row could not be read again by its key");
	else
		run_as_table_owner(&lookup, key);

	for (uint64 i = 0; lookup.is_possible && i < SPI_processed; i++)
	{
		HeapTuple found = SPI_tuptable->vals[i];
		Datum leaf = SPI_getbinval(found, SPI_tuptable->tupdesc, 1, &is_null);
		Datum address = SPI_getbinval(found, SPI_tuptable->tupdesc, 2, &is_null);

		feed_row(state, DatumGetObjectId(leaf), (ItemPointer) DatumGetPointer(address));
	}
	PopActiveSnapshot();
	SPI_finish();
}

static bool
try_lock_with_partitions(Oid relid)
{
	ListCell *cell;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return false;
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return true;
	foreach(cell, find_inheritance_children(relid, NoLock))
	{
		if (!try_lock_with_partitions(lfirst_oid(cell)))
			return false;
	}
	return true;
}

/* To wait for one lock while holding another could deadlock with a migration, and fail it. */
static void
begin_with_locks(KsFeed *feed, Oid source)
{
	for (feed->begin_present(); !try_lock_with_partitions(source); feed->begin_present())
	{
		feed->end_present();
		feed->nap(LOCK_RETRY_MS);
	}
}

/*
 * Feed a batch of one table's rows, from *key on.  The table is locked meanwhile, so nothing here
 * waits for Kafka.  Returns whether there is another key, which is then in *key.
 */
static bool
feed_batch(KsPluginState *state, Key *key)
{
	KsFeed *feed = state->feed;
	Oid source = key->source;
	Oid user;
	int security_context;
	bool more;

	feed->ship(KS_NO_DEADLINE);
	begin_with_locks(feed, source);

	/* A commit is in the WAL a moment before snapshots see it. */
	XactLockTableWait(state->transaction.xid, NULL, NULL, XLTW_None);
	GetUserIdAndSecContext(&user, &security_context);
	ks_sources_become_owner();
	do
	{
		feed_rows_of(state, key);
		feed->attend();
		more = BufFileRead(keys, key, sizeof(Key)) == sizeof(Key);
	} while (more && key->source == source && !ks_feed_is_full(feed));
	SetUserIdAndSecContext(user, security_context);
	feed->end_present();
	return more;
}

static void
read_rows_again(KsPluginState *state)
{
	Key key;

	/* An earlier attempt may have got into these rows. */
	state->ordinal = Max(state->ordinal, state->skip_through);
	if (BufFileSeek(keys, 0, 0, SEEK_SET) != 0)
		elog(ERROR, "could not rewind the temporary file of keys");
	read_exactly(&key, sizeof(key));
	while (feed_batch(state, &key))
		;
	BufFileClose(keys);
	keys = NULL;
}

static void
record_repairs(KsFeed *feed)
{
	ListCell *cell;

	feed->begin_present();
	foreach(cell, repairs)
	{
		const Repair *repair = lfirst(cell);

		ks_repair_note(&repair->sink_id, repair->source, repair->cause);
	}
	feed->end_present();
	list_free_deep(repairs);
	repairs = NIL;
}

void
ks_follow_up_run(KsPluginState *state)
{
	if (keys != NULL)
		read_rows_again(state);
	if (repairs != NIL)
		record_repairs(state->feed);
}
