/*
 * creation_settings.h
 *		The partitions, replicas and configuration with which a topic is to be created.
 */
#ifndef KS_KAFKA_CREATION_SETTINGS_H
#define KS_KAFKA_CREATION_SETTINGS_H

#include <librdkafka/rdkafka.h>

#include "common/options/options.h"

typedef struct KsCreationSettings
{
	/* What the user asked for, or a guarantee rests on.  None of it is ever left out. */
	int required_partitions; /* -1 if any number will do */
	int replicas;			 /* likewise */
	KsOptionList config;	 /* with its own copies of the strings */

	int partitions; /* of the first attempt; -1 for the broker's default */

	/* Our own "choices": defaults that we can do without if the broker refuses them. */
	const KsTopicDefaults *defaults;
	unsigned choices;	/* a bit for each that applies to this topic */
	unsigned omitted;	/* those to leave out of the next attempt */
	uint64_t ruled_out; /* a bit for each value of "omitted" that would be refused */
} KsCreationSettings;

/* The settings for the topic of a table with these options, of which they borrow nothing. */
extern KsCreationSettings *ks_creation_settings_for_table(const KsTableOptions *options);

/* The settings for the sink's progress topic. */
extern KsCreationSettings *ks_creation_settings_for_progress(void);

/* Accepts NULL. */
extern void ks_creation_settings_free(KsCreationSettings *creation);

/* The request for the next attempt, in a cluster of this size.  The caller destroys it. */
extern rd_kafka_NewTopic_t *ks_creation_settings_request(const KsCreationSettings *creation,
														 const char *name, int brokers);

/* Take note of how that attempt ended.  True if one with other choices should follow at once. */
extern bool ks_creation_settings_reconsider(KsCreationSettings *creation, const char *name,
											rd_kafka_resp_err_t code);

/* Would a topic with nothing but the broker's defaults do? */
extern bool ks_creation_settings_are_optional(const KsCreationSettings *creation);

/* Is compaction the only entry of the topic's configuration that is required? */
extern bool ks_creation_settings_need_only_compaction(const KsCreationSettings *creation);

#endif
