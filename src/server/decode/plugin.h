/*
 * plugin.h
 *		The output plugin, which feeds decoded changes to the batch.
 */
#ifndef KS_PLUGIN_H
#define KS_PLUGIN_H

#include "server/decode/feed.h"
#include "server/decode/snapshot.h"

#define KS_PLUGIN_NAME "kafka_sink"

typedef struct KsPluginState
{
	KsFeed *feed;
	const KsSavedSnapshot *start; /* what it sees is not sent */
	KsPosition resume;			  /* nor is anything up to here */

	/* The transaction being decoded. */
	uint64 ordinal;
	uint64 skip_through;
	bool has_rows;
} KsPluginState;

/* Let the next decoding context on the acquired slot start.  "state" is NULL for a new slot. */
extern void ks_plugin_admit(KsPluginState *state);

#endif
