/*
 * topic_changes.c
 *		Decides what it means for a sink that a topic was lost, emptied, grown or made compacted.
 *
 * A topic's record and all that follows from its change are stored in one transaction.  So after a
 * crash either both are there, or the next writer starts from the old record and sees the same.
 *
 * A mirror needs repair after any of these changes.  If another table's topic is lost, only a
 * person can say what its consumers need, so the sink fails.  The loss of any other topic, such as
 * one that a row or emit() chose, goes in the history.  Such topics come and go, and no command
 * could bring their messages back.
 *
 * Offsets change all the time, and an old one is evidence enough.  So those alone are stored only
 * now and then.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "server/catalog/access.h"
#include "server/catalog/history.h"
#include "server/catalog/known_topic.h"
#include "server/catalog/repair.h"
#include "server/catalog/table.h"
#include "server/decode/table_cache.h"
#include "server/worker/topic_changes.h"

#define STORE_OFFSETS_MS 60000

/* What has happened to a topic since its record was stored, other than a loss. */
typedef struct Changes
{
	int32 grown_from; /* partitions; 0 if it has not grown */
	bool was_emptied;
	bool was_reused; /* it had messages at its first use */
	bool became_compacted;
	bool has_new_policy; /* also if the old one was unknown */
} Changes;

typedef struct Topic
{
	KsTopicRecord record; /* the latest; it begins with the hash key */
	Changes changes;
	KsTopicWatch watch; /* as the writer was told */
	bool is_unused;		/* has no writer seen it for this sink? */
	bool is_unsaved;
	bool is_urgent;
	TimestampTz stored_at;
} Topic;

static struct
{
	const KsState *state;
	const KsFeed *feed;
	bool lacks_storage; /* as until the extension is updated */

	MemoryContext context;
	HTAB *all;
	List *untold;	/* of KsTopicRecord: those that the writer has yet to get */
	List *urgent;	/* of Topic */
	List *obsolete; /* names of stored records that are to be deleted */
} topics;

static Topic *
topic_named(const char *name)
{
	bool found;
	Topic *topic = hash_search(topics.all, name, HASH_ENTER, &found);

	if (!found)
	{
		*topic = (Topic){.stored_at = GetCurrentTimestamp()};
		strlcpy(topic->record.name, name, sizeof(topic->record.name));
	}
	return topic;
}

void
ks_topic_changes_start(const KsSinkDef *sink, const KsState *state, const KsFeed *feed)
{
	HASHCTL settings = {.keysize = KS_MAX_TOPIC_BYTES + 1, .entrysize = sizeof(Topic)};
	List *obsolete;
	List *records = ks_known_topic_load(sink, &obsolete);
	MemoryContext caller;
	ListCell *cell;

	topics.state = state;
	topics.feed = feed;
	topics.context = settings.hcxt =
		AllocSetContextCreate(TopMemoryContext, "kafka_sink topics", ALLOCSET_DEFAULT_SIZES);
	topics.all =
		hash_create("kafka_sink topics", 64, &settings, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	caller = MemoryContextSwitchTo(topics.context);
	foreach(cell, records)
	{
		const KsTopicRecord *stored = lfirst(cell);
		KsTopicRecord *record = &topic_named(stored->name)->record;

		*record = *stored;
		record->partitions = palloc(stored->npartitions * sizeof(KsPartitionRecord));
		for (int32 i = 0; i < stored->npartitions; i++)
			record->partitions[i] = stored->partitions[i];
		topics.untold = lappend(topics.untold, record);
	}
	foreach(cell, obsolete)
		topics.obsolete = lappend(topics.obsolete, pstrdup(lfirst(cell)));
	MemoryContextSwitchTo(caller);
}

void
ks_topic_changes_watch(const List *tables, KsBuffer *payload)
{
	ListCell *cell;

	foreach(cell, topics.untold)
		ks_put_topic_record(payload, lfirst(cell));
	list_free(topics.untold);
	topics.untold = NIL;

	foreach(cell, tables)
	{
		const KsTableDef *table = lfirst(cell);
		KsTopicWatch watch =
			ks_envelope_of(&table->options)->is_keyed ? KS_WATCH_STRICTLY : KS_WATCH_ALWAYS;
		bool is_known;
		Topic *topic;

		if (table->dropped || table->options.topic_column != NULL)
			continue;
		is_known = hash_search(topics.all, table->topic, HASH_FIND, NULL) != NULL;
		topic = topic_named(table->topic);
		topic->is_unused |= !is_known && !ks_catalog_has_old_storage();
		if (topic->watch >= watch)
			continue;
		topic->record.watch = topic->watch = watch;
		ks_put_topic_record(payload, &topic->record);
	}
}

static bool
has_landmark(const KsTopicRecord *record)
{
	for (int32 i = 0; i < record->npartitions; i++)
	{
		if (record->partitions[i].landmark_offset > 0)
			return true;
	}
	return false;
}

/* Note how the writer's record differs from the one before.  True if that cannot wait. */
static bool
compare(Topic *topic, const KsTopicRecord *after)
{
	const KsTopicRecord *before = &topic->record;
	Changes *changes = &topic->changes;

	if (after->npartitions > before->npartitions && changes->grown_from == 0)
		changes->grown_from = before->npartitions;

	/* Compaction leaves a partition's start where it is.  Elsewhere, retention is at work. */
	for (int32 i = 0; i < Min(before->npartitions, after->npartitions); i++)
		changes->was_emptied |=
			after->compaction == KS_COMPACTION_ON &&
			after->partitions[i].start_offset > before->partitions[i].start_offset;
	changes->was_reused |= topic->is_unused && after->was_found_in_use;
	changes->became_compacted |=
		before->compaction == KS_COMPACTION_OFF && after->compaction == KS_COMPACTION_ON;
	changes->has_new_policy |= after->compaction != before->compaction;

	return after->loss != KS_LOSS_NONE || changes->was_emptied || changes->has_new_policy ||
		   after->npartitions != before->npartitions ||
		   after->cluster_hash != before->cluster_hash ||
		   ks_topic_record_has_messages(after) != ks_topic_record_has_messages(before) ||
		   has_landmark(after) != has_landmark(before);
}

static void
make_urgent(Topic *topic)
{
	MemoryContext caller;

	if (topic->is_urgent)
		return;
	caller = MemoryContextSwitchTo(topics.context);
	topics.urgent = lappend(topics.urgent, topic);
	topic->is_urgent = true;
	MemoryContextSwitchTo(caller);
}

bool
ks_topic_changes_take(KsBytes payload)
{
	KsReader in = ks_reader(payload);
	TimestampTz now = GetCurrentTimestamp();
	MemoryContext caller;

	/* Until then there is only the progress topic, which has no record. */
	if (topics.all == NULL)
		return payload.length == 0;
	caller = MemoryContextSwitchTo(topics.context);
	while (in.rest.length > 0)
	{
		KsTopicRecord record = ks_get_topic_record(&in);
		Topic *topic;

		if (in.failed)
			break;
		topic = topic_named(record.name);
		if (compare(topic, &record) ||
			TimestampDifferenceExceeds(topic->stored_at, now, STORE_OFFSETS_MS))
			make_urgent(topic);
		if (topic->record.partitions != NULL)
			pfree(topic->record.partitions);
		topic->record = record;
		topic->is_unsaved = true;
		topic->is_unused = false;
	}
	MemoryContextSwitchTo(caller);
	return !in.failed;
}

void
ks_topic_changes_hasten_all(void)
{
	HASH_SEQ_STATUS scan;
	Topic *topic;

	if (topics.all == NULL)
		return;
	hash_seq_init(&scan, topics.all);
	while ((topic = hash_seq_search(&scan)) != NULL)
	{
		if (topic->is_unsaved)
			make_urgent(topic);
	}
}

bool
ks_topic_changes_lack_storage(void)
{
	return topics.lacks_storage;
}

bool
ks_topic_changes_are_urgent(void)
{
	return topics.urgent != NIL || topics.obsolete != NIL;
}

static bool
has_lost_messages(const Topic *topic)
{
	return topic->record.loss != KS_LOSS_NONE && ks_topic_record_has_messages(&topic->record);
}

static bool
has_consequences(const Topic *topic)
{
	const Changes *changes = &topic->changes;

	return has_lost_messages(topic) || changes->grown_from > 0 || changes->was_emptied ||
		   changes->was_reused || changes->became_compacted ||
		   (changes->has_new_policy && topics.feed->truncated != NIL);
}

/* Why this mirror may differ from its table, or NULL. */
static const char *
find_cause(const Topic *topic, const KsTableDef *table)
{
	const Changes *changes = &topic->changes;

	if (has_lost_messages(topic))
		return psprintf("its topic %s", ks_topic_loss_text(topic->record.loss));
	if (changes->grown_from > 0)
		return psprintf("its topic has grown from %d to %d partitions", changes->grown_from,
						topic->record.npartitions);
	if (changes->became_compacted)
		return "its topic has become compacted";
	if (changes->was_emptied)
		return "messages were deleted from its topic";
	if (changes->has_new_policy && list_member_oid(topics.feed->truncated, table->relid))
		return "the table was truncated";
	return NULL;
}

/* Were its rows sent as the sink started, or as it joined? */
static bool
has_snapshot(const KsTableDef *table)
{
	return table->options.snapshot != KS_SNAPSHOT_NEVER &&
		   (topics.state->scan_at_start || table->nturns > 0);
}

/*
 * Note the causes for repair and the history of a topic whose record has been stored.  Returns the
 * tables that have lost messages and are no mirrors.
 */
static List *
act_on(const Topic *topic, const KsSinkDef *sink)
{
	const KsTopicRecord *record = &topic->record;
	bool has_mirror = false;
	bool has_table = false;
	bool has_keys = false;
	List *bereft = NIL;
	ListCell *cell;

	foreach(cell, sink->tables)
	{
		KsTableDef *table = lfirst(cell);
		const char *cause;

		if (table->dropped || strcmp(table->topic, record->name) != 0)
			continue;
		has_table = true;
		if (record->compaction != KS_COMPACTION_UNKNOWN)
			table->is_compacted = record->compaction == KS_COMPACTION_ON;
		has_mirror |= ks_definition_is_mirror(table);
		if (!ks_definition_is_mirror(table))
		{
			has_keys |=
				ks_envelope_of(&table->options)->is_keyed || table->options.key_columns.count > 0;
			if (has_lost_messages(topic))
				bereft = lappend(bereft, table);
		}
		else if ((cause = find_cause(topic, table)) != NULL)
			ks_repair_note(&sink->id, table->relid, cause);
		else if (topic->changes.was_reused && has_snapshot(table))
			ks_known_topic_note_reuse(table);
	}

	if (has_lost_messages(topic) && (bereft != NIL || !has_mirror))
		ks_history_add(&sink->id, KS_HISTORY_ERROR,
					   "the messages that were sent to topic \"%s\" are lost: it %s", record->name,
					   ks_topic_loss_text(record->loss));
	else if (topic->changes.grown_from > 0 && (has_keys || !has_table))
		ks_history_add(&sink->id, KS_HISTORY_STATE,
					   "topic \"%s\" has grown from %d to %d partitions, so keys have moved: a "
					   "key's later messages may be read before its earlier ones",
					   record->name, topic->changes.grown_from, record->npartitions);
	return bereft;
}

/* The worker is about to leave, since its writer has given up, and the next one finds this. */
static void
fail_sink(const KsSinkDef *sink, const Topic *first, const List *bereft)
{
	const char *name = quote_literal_cstr(sink->name);
	const char *table = ks_table_name(((const KsTableDef *) linitial(bereft))->relid);
	bool is_alone = list_length(bereft) == 1;
	char *problem = psprintf("topic \"%s\" %s, so what was sent of table %s is lost%s",
							 first->record.name, ks_topic_loss_text(first->record.loss), table,
							 is_alone ? "" : ", and kafka_sink.history names more topics");
	char *hint =
		psprintf("To accept the loss and go on, run SELECT kafka_sink.resume_sink(%s); To "
				 "send the current rows again, also run SELECT kafka_sink.snapshot(%s%s%s);",
				 name, name, is_alone ? ", " : "", is_alone ? quote_literal_cstr(table) : "");

	ks_state_set_failure(topics.state, problem, hint);
	ereport(WARNING, (errmsg("kafka_sink: sink \"%s\" has failed: %s", sink->name, problem),
					  errhint("%s", hint), errhidecontext(true)));
}

/* A lost topic has been used, and nothing else is known of it. */
static void
store(const Topic *topic)
{
	KsTopicRecord blank = {0};

	strlcpy(blank.name, topic->record.name, sizeof(blank.name));
	ks_known_topic_store(&topics.state->sink_id,
						 topic->record.loss == KS_LOSS_NONE ? &topic->record : &blank);
}

void
ks_topic_changes_write(void)
{
	const KsSinkDef *sink = NULL;
	const Topic *first_lost = NULL;
	List *bereft = NIL;
	ListCell *cell;

	if (topics.urgent != NIL)
		topics.lacks_storage = ks_catalog_has_old_storage();
	foreach(cell, topics.obsolete)
		ks_known_topic_forget(&topics.state->sink_id, lfirst(cell));
	foreach(cell, topics.urgent)
	{
		const Topic *topic = lfirst(cell);

		store(topic);
		if (!has_consequences(topic) ||
			(sink == NULL && (sink = ks_definition_load(&topics.state->sink_id)) == NULL))
			continue;
		bereft = list_concat(bereft, act_on(topic, sink));
		if (first_lost == NULL && bereft != NIL)
			first_lost = topic;
	}
	if (first_lost != NULL)
		fail_sink(sink, first_lost, bereft);
}

/* The definitions that the worker has are not read again for this. */
static void
update_tables(void)
{
	List *tables = ks_table_cache_tables();
	ListCell *cell;

	foreach(cell, tables)
	{
		KsTableDef *table = lfirst(cell);
		const Topic *topic = hash_search(topics.all, table->topic, HASH_FIND, NULL);

		if (topic != NULL && topic->record.compaction != KS_COMPACTION_UNKNOWN)
			table->is_compacted = topic->record.compaction == KS_COMPACTION_ON;
	}
	list_free(tables);
}

void
ks_topic_changes_forget(void)
{
	bool has_new_policy = false;
	ListCell *cell;

	foreach(cell, topics.urgent)
	{
		Topic *topic = lfirst(cell);

		has_new_policy |= topic->changes.has_new_policy;
		topic->changes = (Changes){0};
		topic->is_urgent = false;
		topic->is_unsaved = topics.lacks_storage;
		topic->stored_at = GetCurrentTimestamp();
	}
	if (has_new_policy)
		update_tables();
	list_free(topics.urgent);
	list_free_deep(topics.obsolete);
	topics.urgent = topics.obsolete = NIL;
}
