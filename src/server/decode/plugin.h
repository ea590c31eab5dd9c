/*
 * plugin.h
 *		The output plugin, which puts the decoded changes of a sink's tables into the batch.
 */
#ifndef KS_DECODE_PLUGIN_H
#define KS_DECODE_PLUGIN_H

#include "replication/logical.h"

#include "server/decode/feed.h"
#include "server/decode/waiting.h"
#include "server/slot/snapshot.h"

/*
 * Have the plugin send the changes after feed->position, except those of transactions that the
 * sink's starting snapshot sees.  Borrows both for good.  Needs a transaction.
 */
extern void ks_plugin_start(KsFeed *feed, const KsSavedSnapshot *start);

/* Have the server decode the record in hand.  If it is muted, nothing is queued or replayed. */
extern void ks_plugin_decode_record(LogicalDecodingContext *context, bool is_muted);

/* Feed a change that has waited as the change in hand, by the filter and the options of its map. */
extern void ks_plugin_feed_waited(KsFeed *feed, const KsWaitedChange *change,
								  KsOperation operation);

#endif
