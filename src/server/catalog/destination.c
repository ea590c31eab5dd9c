/*
 * destination.c
 *		Works out and compares destinations, and reads and writes former_destination.
 *
 * Two lists of brokers lead to the same cluster if they have an address in common.  No name is
 * looked up, so two names of one host count as two hosts.
 *
 * Where a sink's topics are not known in advance, the pattern that makes them stands for them.
 */
#include "postgres.h"

#include <fnmatch.h>

#include "lib/stringinfo.h"

#include "common/options/topic_name.h"
#include "server/base/text.h"
#include "server/catalog/destination.h"
#include "server/catalog/state.h"
#include "server/catalog/store.h"

#define DEFAULT_PORT 9092
#define ANY_TOPIC "*"
#define MOST_NAMED 5

#define TABLE_TOPICS \
	"SELECT topic FROM kafka_sink_internal.table_definition WHERE sink_id = $1 AND (NOT dropped OR $2)"

/* Any other vacancy follows the sink's option "topic". */
#define VACANCY_TOPICS \
	"SELECT topic FROM kafka_sink_internal.former_definition" \
	" WHERE sink_id = $1 AND until IS NULL AND options ? 'topic'"

/* All in UTF-8. */
typedef struct Destination
{
	KsNameList brokers;
	KsNameList topics;
	KsNameList transactional_ids;
} Destination;

static void
add_if_set(KsNameList *list, const char *name)
{
	if (name != NULL && !ks_name_list_has(list, name))
		ks_name_list_add(list, name);
}

/* One spelling for an address: "host:port", in lower case and with no protocol. */
static char *
canonical_address(char *address)
{
	char *protocol_end = strstr(address, "://");
	char *host = protocol_end != NULL ? protocol_end + strlen("://") : address;
	char *colon = strrchr(host, ':');
	long port = DEFAULT_PORT;
	size_t length;

	if (colon != NULL && (colon == strchr(host, ':') || colon[-1] == ']'))
	{
		port = strtol(colon + 1, NULL, 10);
		*colon = '\0';
	}
	for (length = 0; host[length] != '\0'; length++)
		host[length] = (char) pg_ascii_tolower((unsigned char) host[length]);
	if (length > 0 && host[length - 1] == '.')
		host[length - 1] = '\0';
	if (host[0] == '\0' || strcmp(host, "127.0.0.1") == 0 || strcmp(host, "[::1]") == 0)
		return psprintf("localhost:%ld", port);
	return psprintf("%s:%ld", host, port);
}

static KsNameList
brokers_of(const KsSinkOptions *options)
{
	char *text = pstrdup(options->bootstrap_servers != NULL ? options->bootstrap_servers : "");
	KsNameList brokers = {0};
	char *rest;

	for (char *address = strtok_r(text, "," KS_LIST_SPACES, &rest); address != NULL;
		 address = strtok_r(NULL, "," KS_LIST_SPACES, &rest))
		add_if_set(&brokers, canonical_address(address));
	return brokers;
}

static KsNameList
table_topics(const KsSinkDef *sink, bool with_dropped)
{
	KsCatalog catalog;
	KsNameList topics = {0};
	uint64 rows;

	ks_catalog_open(&catalog);
	rows = ks_catalog_run(ks_catalog_has_old_storage() ? TABLE_TOPICS " GROUP BY 1 ORDER BY 1"
													   : TABLE_TOPICS " UNION " VACANCY_TOPICS
																	  " ORDER BY 1",
						  KS_PARAMS(ks_uuid_param(&sink->id), ks_bool_param(with_dropped)));
	for (uint64 row = 0; row < rows; row++)
		ks_name_list_add(&topics, ks_catalog_text(row, "topic"));
	ks_catalog_close(&catalog);
	return topics;
}

/* The destination that the definition gives, without the topics that were chosen on the way. */
static Destination
defined_destination(const KsSinkDef *sink, bool with_dropped)
{
	const KsSinkOptions *options = &sink->options;
	const char *prefix = options->table_defaults.topic_prefix;
	const char *pattern = ks_options_topic(&options->table_defaults);
	Destination to = {.brokers = brokers_of(options), .topics = table_topics(sink, with_dropped)};

	/* It is meant for emit(), which may name any topic that it is allowed to. */
	if (options->emit_roles.count > 0 || (to.topics.count == 0 && sink->schemas == NIL))
	{
		for (int i = 0; i < options->allowed_topics.count; i++)
			add_if_set(&to.topics, options->allowed_topics.names[i]);
		if (options->allowed_topics.count == 0)
			add_if_set(&to.topics, ANY_TOPIC);
	}

	/* For the tables that are yet to come.  A copy is often named otherwise than its original. */
	if (sink->schemas != NIL && strstr(pattern, "{database}") == NULL)
		add_if_set(&to.topics, prefix != NULL ? psprintf("%s.%s", prefix, pattern) : pattern);
	add_if_set(&to.topics, options->dlq_topic);
	add_if_set(&to.topics, options->schema_changes_topic);
	add_if_set(&to.topics, options->progress_topic);
	add_if_set(&to.transactional_ids, options->transactional_id);
	return to;
}

/* All that the sink writes to or has been writing to.  Its ids change only at resync(). */
static Destination
whole_destination(const KsSinkDef *sink)
{
	Destination to = defined_destination(sink, true);
	const KsState *state = ks_state_load(&sink->id);
	ListCell *cell;

	foreach(cell, ks_state_chosen_topics(&sink->id))
		ks_name_list_add(&to.topics, strVal(lfirst(cell)));
	if (state != NULL)
	{
		add_if_set(&to.topics, state->progress_topic);
		add_if_set(&to.transactional_ids, ks_to_utf8_lossy(state->transactional_id));
	}
	return to;
}

bool
ks_destination_is_remembered(const pg_uuid_t *sink_id, const KsNameList *occasions)
{
	return !ks_catalog_has_old_storage() &&
		   ks_catalog_execute("SELECT FROM kafka_sink_internal.former_destination"
							  " WHERE sink_id = $1 AND occasion = ANY ($2)",
							  KS_PARAMS(ks_uuid_param(sink_id), ks_names_param(occasions))) > 0;
}

void
ks_destination_remember(const KsSinkDef *sink, const char *occasion)
{
	Destination to;

	if (ks_catalog_has_old_storage())
		return;
	to = whole_destination(sink);
	ks_store_insert(
		"former_destination",
		KS_SET({"sink_id", ks_uuid_param(&sink->id)}, {"occasion", ks_text_param(occasion)},
			   {"brokers", ks_names_param(&to.brokers)}, {"topics", ks_names_param(&to.topics)},
			   {"transactional_ids", ks_names_param(&to.transactional_ids)}),
		0);
}

void
ks_destination_remember_topic(const pg_uuid_t *sink_id, const char *topic)
{
	ks_store_insert_query("former_destination",
						  "SELECT DISTINCT sink_id, occasion, brokers, ARRAY[$2] AS topics,"
						  "       '{}'::text[] AS transactional_ids"
						  "  FROM kafka_sink_internal.former_destination WHERE sink_id = $1",
						  KS_PARAMS(ks_uuid_param(sink_id), ks_text_param(topic)), 0);
}

void
ks_destination_forget(const pg_uuid_t *sink_id)
{
	if (!ks_catalog_has_old_storage())
		ks_store_delete(
			KS_UNLOCKED_ROWS("former_destination", "sink_id = $1", ks_uuid_param(sink_id)));
}

/* Can a row choose the topic by one of these patterns, other than the one that gives any name? */
static bool
is_chosen_by_rows(const char *topic, const KsNameList *patterns)
{
	KsBuffer glob;

	ks_buffer_init(&glob);
	for (int i = 0; i < patterns->count; i++)
	{
		if (strstr(patterns->names[i], KS_TOPIC_PLACEHOLDER) == NULL ||
			strcmp(patterns->names[i], KS_TOPIC_PLACEHOLDER) == 0)
			continue;
		ks_topic_fill(&glob, patterns->names[i], (KsBytes){"*", 1});
		if (fnmatch(glob.data, topic, 0) == 0)
			return true;
	}
	return false;
}

/* Add a name to a list in words, as long as that stays short. */
static void
name_shared(StringInfo words, int *count, const char *kind, const char *name)
{
	if (++*count <= MOST_NAMED)
		appendStringInfo(words, "%s%s \"%s\"", *count > 1 ? ", " : "", kind,
						 ks_string_from_utf8(name));
	else if (*count == MOST_NAMED + 1)
		appendStringInfoString(words, " and more");
}

/* What the sink would write to after a resync(), of that which is the other's.  NULL if nothing. */
static char *
shared_with(const KsSinkDef *sink, const Destination *other)
{
	Destination own = defined_destination(sink, false);
	const char *broker = NULL;
	StringInfoData words;
	ListCell *cell;
	int count = 0;

	for (int i = 0; i < own.brokers.count && broker == NULL; i++)
	{
		if (ks_name_list_has(&other->brokers, own.brokers.names[i]))
			broker = own.brokers.names[i];
	}
	if (broker == NULL)
		return NULL;

	initStringInfo(&words);
	for (int i = 0; i < own.topics.count && count <= MOST_NAMED; i++)
	{
		const char *topic = own.topics.names[i];

		if (ks_name_list_has(&other->topics, topic))
			name_shared(&words, &count,
						strchr(topic, '*') != NULL	 ? "emit()'s topics"
						: strchr(topic, '{') != NULL ? "topics"
													 : "topic",
						topic);
	}

	/* The application will name them again, whatever the tables' topics are. */
	foreach(cell, ks_state_chosen_topics(&sink->id))
	{
		const char *topic = strVal(lfirst(cell));

		if (count <= MOST_NAMED && ks_options_refuse_topic(&sink->options, topic) == NULL &&
			!ks_name_list_has(&own.topics, topic) && ks_name_list_has(&other->topics, topic) &&
			!is_chosen_by_rows(topic, &other->topics))
			name_shared(&words, &count, "chosen topic", topic);
	}
	if (own.transactional_ids.count > 0 &&
		ks_name_list_has(&other->transactional_ids, own.transactional_ids.names[0]))
		name_shared(&words, &count, "transactional id", own.transactional_ids.names[0]);
	return count > 0 ? psprintf("%s on broker %s", words.data, ks_string_from_utf8(broker)) : NULL;
}

char *
ks_destination_shared(const KsSinkDef *sink, bool counts_itself)
{
	KsCatalog catalog;
	char *shared = NULL;
	Destination other;
	uint64 rows = 0;

	ks_catalog_open(&catalog);
	if (!ks_catalog_has_old_storage())
		rows = ks_catalog_run(
			"SELECT * FROM kafka_sink_internal.former_destination WHERE sink_id = $1",
			KS_PARAMS(ks_uuid_param(&sink->id)));
	for (uint64 row = 0; row < rows && shared == NULL; row++)
	{
		other = (Destination){ks_catalog_names(row, "brokers"), ks_catalog_names(row, "topics"),
							  ks_catalog_names(row, "transactional_ids")};
		shared = shared_with(sink, &other);
	}
	ks_catalog_close(&catalog);
	if (shared != NULL || !counts_itself)
		return shared;
	other = whole_destination(sink);
	return shared_with(sink, &other);
}
