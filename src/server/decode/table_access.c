/*
 * table_access.c
 *		Checks whether the sink's owner may read its tables, and notes what stopped ones miss.
 *
 * Privileges count as they are now, or a sink that lacks one could never be mended.  But while
 * decoding we see only the past.  So they are checked before a commit that may have changed them is
 * decoded, and before rows are read from a table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/sinval.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "server/base/compat.h"
#include "server/catalog/current_filenode.h"
#include "server/decode/gap.h"
#include "server/decode/table_access.h"
#include "server/decode/table_problem.h"
#include "server/rows/column_names.h"
#include "server/rows/table_check.h"
#include "server/slot/wal.h"

static struct
{
	const KsSinkDef *sink;
	KsFeed *feed;
	HTAB *tables; /* of KsTableAccess */

	/* The last check of all tables saw every commit before this LSN with an id before this one. */
	XLogRecPtr checked_lsn;
	TransactionId checked_xmin;
} state;

void
ks_table_access_start(const KsSinkDef *sink, KsFeed *feed)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(KsTableAccess)};

	KS_ASSERT(state.sink == NULL);
	state.sink = sink;
	state.feed = feed;
	state.tables = hash_create("kafka_sink table access", 64, &control, HASH_ELEM | HASH_BLOBS);
}

static KsTableAccess *
find_table(Oid relid)
{
	return hash_search(state.tables, &relid, HASH_FIND, NULL);
}

static bool
forces_row_security(const FormData_pg_class *form)
{
	return form->relrowsecurity && form->relforcerowsecurity;
}

/* Stop the table or let it go on, by the privileges as they are now.  True if that is a change. */
static bool
check_privileges(KsTableAccess *table)
{
	bool was_stopped = table->is_stopped;
	HeapTuple tuple;

	KS_ASSERT(IsTransactionState() && !HistoricSnapshotActive());
	table->is_stopped = false;

	/* For a table that has left the sink, see table_at() in table_cache.c. */
	if (!table->definition->dropped &&
		HeapTupleIsValid(tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table->relid))))
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);

		table->checked_owner = form->relowner;
		table->checked_row_security = forces_row_security(form);
		table->is_stopped = !ks_table_problem_may_read(state.sink->owner, form);
		ReleaseSysCache(tuple);
	}
	table->has_gap &= table->is_stopped;
	return table->is_stopped != was_stopped;
}

const KsTableAccess *
ks_table_access_put(const KsTableDef *definition)
{
	KsTableAccess *table = hash_search(state.tables, &definition->relid, HASH_ENTER, NULL);

	*table = (KsTableAccess){.relid = definition->relid, .definition = definition};
	state.feed->may_be_mended = true;
	(void) check_privileges(table);
	return table;
}

void
ks_table_access_remove(Oid relid)
{
	hash_search(state.tables, &relid, HASH_REMOVE, NULL);
}

void
ks_table_access_check_all(void)
{
	HASH_SEQ_STATUS scan;
	KsTableAccess *table;

	state.checked_lsn = ks_wal_end();
	state.checked_xmin = TransactionXmin;
	hash_seq_init(&scan, state.tables);
	while ((table = hash_seq_search(&scan)) != NULL)
		(void) check_privileges(table);
}

void
ks_table_access_check(Oid relid)
{
	KsTableAccess *table = find_table(relid);

	/* The same cause may have stopped all the others, and then the sink is to fail instead. */
	if (table != NULL && check_privileges(table))
		ks_table_access_check_all();
}

bool
ks_table_access_is_stopped(Oid relid)
{
	const KsTableAccess *table = find_table(relid);

	return table != NULL && table->is_stopped;
}

bool
ks_table_access_can_send(Oid relid)
{
	const KsTableAccess *table = find_table(relid);

	ks_table_access_check(relid);
	return table != NULL && !table->is_stopped && get_rel_name(relid) != NULL &&
		   ks_table_check_rows(ks_column_names_resolve(table->definition), state.sink->owner) ==
			   NULL;
}

/* The first of the sink's tables if all of them are stopped.  Otherwise InvalidOid. */
static Oid
first_if_all_stopped(void)
{
	Oid first = InvalidOid;
	HASH_SEQ_STATUS scan;
	const KsTableAccess *table;

	hash_seq_init(&scan, state.tables);
	while ((table = hash_seq_search(&scan)) != NULL)
	{
		if (table->definition->dropped || !ks_definition_is_in_sink_at(table->definition, KS_NOW))
			continue;
		if (!table->is_stopped)
		{
			hash_seq_term(&scan);
			return InvalidOid;
		}
		if (!OidIsValid(first) || table->relid < first)
			first = table->relid;
	}
	return first;
}

void
ks_table_access_fail_if_all_stopped(void)
{
	const KsError *problem;
	Oid relid;

	if (!OidIsValid(first_if_all_stopped()))
		return;

	/* One may have been mended by a commit that the stream has yet to reach. */
	ks_table_access_check_all();
	if (OidIsValid(relid = first_if_all_stopped()) &&
		(problem = ks_table_problem_find(state.sink, relid)) != NULL)
		ereport(ERROR,
				(errcode(problem->sqlstate), errmsg_internal("%s", ks_error_message(problem)),
				 errhint("%s Then run SELECT kafka_sink.resume_sink(%s);", ks_error_hint(problem),
						 quote_literal_cstr(state.sink->name))));
}

void
ks_table_access_pass_over(Oid relid)
{
	KsTableAccess *table = find_table(relid);

	KS_ASSERT(table != NULL);
	if (table->has_gap)
		return;

	/* We may be decoding, and so leave it to the next worker to look again and fail the sink. */
	if (table->is_stopped && OidIsValid(first_if_all_stopped()))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("the sink's owner may no longer read any of its tables")));
	ks_gap_note(state.feed, &state.sink->id, relid);
	table->has_gap = true;
}

/* Could this invalidation stand for a change in what the sink's owner may read of any table? */
static bool
concerns_all_tables(const SharedInvalidationMessage *message)
{
	if (message->id == SHAREDINVALRELCACHE_ID)
		return !OidIsValid(message->rc.relId);

	/* The owner of a database is a member of pg_database_owner. */
	return message->id == AUTHOID || message->id == AUTHMEMROLEMEM || message->id == DATABASEOID;
}

/*
 * Once this transaction is visible, is a check of any of these tables due?  ANALYZE, TRUNCATE and
 * all DDL invalidate a table too, and a check costs us every cache and every shape.  So this looks
 * past the caches, and leaves them as they are.
 */
static bool
is_check_due(TransactionId xid, const List *tables)
{
	MemoryContext caller = CurrentMemoryContext;
	bool is_due = false;

	StartTransactionCommand();
	XactLockTableWait(xid, NULL, NULL, XLTW_None);
	for (int i = 0; i < list_length(tables) && !is_due; i++)
	{
		const KsTableAccess *table = list_nth(tables, i);
		Form_pg_class form = ks_current_class(table->relid);

		is_due = form != NULL && (form->relowner != table->checked_owner ||
								  forces_row_security(form) != table->checked_row_security);
	}
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return is_due;
}

void
ks_table_access_before_commit(TransactionId xid, XLogRecPtr lsn,
							  const xl_xact_parsed_commit *commit)
{
	bool is_seen = lsn < state.checked_lsn && TransactionIdPrecedes(xid, state.checked_xmin);
	bool concerns_all = false;
	List *tables = NIL;
	HASH_SEQ_STATUS scan;
	KsTableAccess *table;

	state.feed->may_be_mended = true;
	for (int i = 0; i < commit->nmsgs; i++)
	{
		const SharedInvalidationMessage *message = &commit->msgs[i];

		concerns_all |= concerns_all_tables(message);
		if (message->id == SHAREDINVALRELCACHE_ID && message->rc.dbId == MyDatabaseId &&
			(table = find_table(message->rc.relId)) != NULL && !table->definition->dropped)
		{
			table->has_gap = false;
			tables = lappend(tables, table);
		}
	}
	if (concerns_all)
	{
		hash_seq_init(&scan, state.tables);
		while ((table = hash_seq_search(&scan)) != NULL)
			table->has_gap = false;
	}
	if (!is_seen && (concerns_all || (tables != NIL && is_check_due(xid, tables))))
	{
		state.feed->begin_transaction();
		XactLockTableWait(xid, NULL, NULL, XLTW_None);
		AcceptInvalidationMessages();
		ks_table_access_check_all();
		state.feed->end_transaction();
	}
	list_free(tables);
}
