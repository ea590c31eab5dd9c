/*
 * destination.h
 *		A topic as one table, or emit(), uses it: chooses partitions, and checks the topic's rules.
 *
 * A broker rejects a whole batch and does not say which message was at fault.  So every rule that
 * we know of is applied here first, where the row can still be named.
 */
#ifndef KS_SEND_DESTINATION_H
#define KS_SEND_DESTINATION_H

#include "writer/envelope/envelope.h"
#include "writer/kafka/partitioner.h"
#include "writer/kafka/producer.h"
#include "writer/send/epoch.h"
#include "writer/send/repair_watch.h"

typedef struct KsDestination
{
	const char *name; /* first, so that a pointer to a name serves to look one up */
	KsTopic *topic;
	const KsTopicFacts *facts;
	KsPartitioner partitioner;
	bool checks_timestamps; /* only where they come from the rows */
	int64_t rechecked_us;	/* when we last asked for the topic's rules again; 0 if never */

	/* For subjects.c: the ids of the schemas, under this topic's subjects. */
	uint32_t registry_ids[KS_MESSAGE_PARTS];
	bool has_registry_ids;
} KsDestination;

/* The destinations that a table's rows, or calls of emit(), have chosen.  Starts zeroed. */
typedef struct KsDestinations
{
	void *tree;
	KsDestination *latest;
} KsDestinations;

/* What a topic may have against a message. */
typedef enum KsRule
{
	KS_RULE_NONE,
	KS_RULE_SIZE,
	KS_RULE_NULL_KEY,
	KS_RULE_PARTITION,
	KS_RULE_TIMESTAMP,
} KsRule;

/* Declare the topic, with no I/O.  The caller must have it ready before sending to it. */
extern void ks_destination_init(KsDestination *destination, const char *name,
								const KsTableOptions *options);

/*
 * Find a destination, or add it and wait until its topic is ready.  NULL if the sink's options
 * refuse the name; "err" is then ready for ks_destination_name_in_error().
 */
extern KsDestination *ks_destinations_get(KsDestinations *set, const char *name,
										  const KsTableOptions *options,
										  const KsNewTopic *new_topic, KsError *err);

/* Empty the set.  The topics stay. */
extern void ks_destinations_free(KsDestinations *set);

/*
 * The slow path of ks_destination_check().  Someone may have altered the topic to suit the message,
 * so this asks the cluster again before it refuses one, and may wait.
 */
extern KsRule ks_destination_reconsider(KsDestination *destination, const KsBuffer *out,
										const KsMessage *message);

/*
 * Fill in the error for a broken rule, and return false.  "what" names the message or its row, and
 * "largest_column" may be NULL.
 */
extern bool ks_destination_explain(const KsDestination *destination, KsRule rule,
								   const KsMessage *message, const char *what,
								   const char *largest_column, KsError *err);

/* Replace the error's message with one that names "what" and the topic.  Returns false. */
extern bool ks_destination_name_in_error(const char *topic, const char *what, KsError *err);

/* Choose the partition of a message that lies in "out". */
static inline void
ks_destination_route(KsDestination *destination, const KsBuffer *out, KsMessage *message)
{
	KsRouting routing = {
		.key = ks_span_bytes(out, message->key),
		.bytes = ks_message_bytes(message),
		.explicit_partition = message->partition,
		.epoch = ks_epoch_number(),
	};

	message->partition =
		ks_partitioner_choose(&destination->partitioner, &routing, destination->facts->partitions);
}

/* The rule that a message with its partition breaks, if any. */
static inline KsRule
ks_destination_check(KsDestination *destination, const KsBuffer *out, const KsMessage *message)
{
	const KsTopicFacts *facts = destination->facts;

	if (ks_message_bytes(message) + KS_MAX_FRAMING_BYTES <= facts->max_message_bytes &&
		(!facts->compacted || message->key.length >= 0) && message->partition >= 0 &&
		message->partition < facts->partitions && !destination->checks_timestamps)
		return KS_RULE_NONE;
	return ks_destination_reconsider(destination, out, message);
}

/* Give a message that has passed that check to the producer. */
static inline void
ks_destination_add(const KsDestination *destination, const KsBuffer *out, const KsMessage *message,
				   KsChangeId change_id)
{
	if (ks_repair_watch_is_active)
		ks_repair_watch_note(destination->facts, ks_span_bytes(out, message->key),
							 message->partition);
	ks_producer_add(destination->topic, message, change_id);
}

#endif
