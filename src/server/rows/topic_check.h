/*
 * topic_check.h
 *		Decides whether a table may have its topic.
 */
#ifndef KS_ROWS_TOPIC_CHECK_H
#define KS_ROWS_TOPIC_CHECK_H

#include "server/catalog/definition.h"

/* Is the topic free for rows, and not the one that holds the sink's progress? */
extern KsError *ks_topic_check_purpose(const KsSinkOptions *options, const char *topic);

/* Is it a topic in which no other table of the sink could overwrite this one's keys? */
extern KsError *ks_topic_check_keys(const KsTableDef *table);

#endif
