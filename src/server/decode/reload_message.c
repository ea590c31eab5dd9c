/*
 * reload_message.c
 *		Notes in the WAL that say which definitions to read again, and before which commit.
 *
 * The worker reads the current definitions, not those of the past.  It must not decode a
 * transaction that adds a table, or any later one, with a list of tables from before that.  Going
 * through the WAL puts the two in order, for prepared transactions too.
 */
#include "postgres.h"

#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "replication/message.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "server/catalog/wal_note.h"
#include "server/decode/commits.h"
#include "server/decode/reload_message.h"

#define MAX_LISTED 32

/* What a transaction or subtransaction has asked for, until its end is read. */
typedef struct Reload
{
	TransactionId xid; /* hash key */
	int count;		   /* one more than MAX_LISTED stands for all tables */
	Oid relids[MAX_LISTED];
} Reload;

static HTAB *reloads;

void
ks_reload_message_write(const pg_uuid_t *sink_id, Oid relid)
{
	(void) GetCurrentTransactionId();
	(void) ks_wal_note_write(KS_WAL_NOTE_RELOAD, sink_id, relid);
}

static void
remember(TransactionId xid, Oid relid)
{
	HASHCTL control = {.keysize = sizeof(TransactionId), .entrysize = sizeof(Reload)};
	Reload *entry;
	bool found;

	if (reloads == NULL)
		reloads = hash_create("kafka_sink reloads", 16, &control, HASH_ELEM | HASH_BLOBS);
	entry = hash_search(reloads, &xid, HASH_ENTER, &found);
	if (!found)
		entry->count = 0;
	if (entry->count > 0 && entry->count <= MAX_LISTED && entry->relids[entry->count - 1] == relid)
		return;
	if (entry->count < MAX_LISTED)
		entry->relids[entry->count] = relid;
	entry->count = Min(entry->count, MAX_LISTED) + 1;
}

/* Those that committed have been taken, so one that has ended and is still here has aborted. */
static void
forget_aborted(void)
{
	HASH_SEQ_STATUS scan;
	Reload *entry;

	hash_seq_init(&scan, reloads);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (ks_commits_has_ended(entry->xid))
			hash_search(reloads, &entry->xid, HASH_REMOVE, NULL);
	}
}

/*
 * The same as ks_wal_note_read(), for a transaction that version 0.1.0 has prepared.  That wrote a
 * logical message, with the sink's id and the table's.  Forging one gains only a needless read.
 */
static Oid
read_logical_message(XLogReaderState *reader, const pg_uuid_t *sink_id)
{
	const xl_logical_message *message = (const void *) XLogRecGetData(reader);
	Oid relid = InvalidOid;

	if (XLogRecGetRmid(reader) == RM_LOGICALMSG_ID && message->transactional &&
		message->message_size == UUID_LEN + sizeof(Oid) &&
		memcmp(message->message + message->prefix_size, sink_id, UUID_LEN) == 0)
		memcpy(&relid, message->message + message->prefix_size + UUID_LEN, sizeof(Oid));
	return relid;
}

Oid
ks_reload_message_read(XLogReaderState *reader, const pg_uuid_t *sink_id)
{
	Oid relid = ks_wal_note_read(reader, KS_WAL_NOTE_RELOAD, sink_id);

	return OidIsValid(relid) ? relid : read_logical_message(reader, sink_id);
}

void
ks_reload_message_watch(XLogReaderState *reader, const pg_uuid_t *sink_id)
{
	Oid relid = ks_reload_message_read(reader, sink_id);

	if (OidIsValid(relid))
		remember(XLogRecGetXid(reader), relid);

	/* Now and then is enough: at a checkpoint. */
	else if (reloads != NULL && XLogRecGetRmid(reader) == RM_XLOG_ID &&
			 (XLogRecGetInfo(reader) & ~XLR_INFO_MASK) == XLOG_CHECKPOINT_ONLINE)
		forget_aborted();
}

bool
ks_reload_message_take(TransactionId xid, const xl_xact_parsed_commit *commit, List **relids)
{
	bool all = false;

	if (reloads == NULL || hash_get_num_entries(reloads) == 0)
		return false;
	*relids = NIL;
	for (int i = -1; i < commit->nsubxacts; i++)
	{
		Reload *entry = hash_search(reloads, i < 0 ? &xid : &commit->subxacts[i], HASH_FIND, NULL);

		if (entry == NULL)
			continue;
		all |= entry->count > MAX_LISTED || list_length(*relids) > MAX_LISTED;
		for (int j = 0; !all && j < entry->count; j++)
			*relids = list_append_unique_oid(*relids, entry->relids[j]);
		hash_search(reloads, &entry->xid, HASH_REMOVE, NULL);
	}
	if (all)
	{
		list_free(*relids);
		*relids = NIL;
	}
	return all || *relids != NIL;
}
