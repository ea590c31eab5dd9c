/*
 * schema_change.h
 *		Sends the messages about DDL that go to a sink's "schema.changes.topic".
 */
#ifndef KS_DECODE_SCHEMA_CHANGE_H
#define KS_DECODE_SCHEMA_CHANGE_H

#include "access/htup.h"
#include "utils/relcache.h"

#include "server/decode/feed.h"

/*
 * Takes a decoded insert into any table of schema kafka_sink, once that has its ordinal.  Does
 * nothing unless it is a table version of this sink, and the sink has such a topic.
 */
extern void ks_schema_change_feed(KsFeed *feed, Relation relation, HeapTuple tuple, XLogRecPtr lsn);

#endif
