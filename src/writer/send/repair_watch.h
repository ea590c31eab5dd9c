/*
 * repair_watch.h
 *		Remembers which keys have gone to a topic, so that a repair never deletes a live one.
 *
 * A repair finds orphans, the keys that a partition has and should not have, as of a moment after
 * the watch began.  If no message has had such a key since, its tombstone is still right, and any
 * later change of that row puts the key back.
 */
#ifndef KS_SEND_REPAIR_WATCH_H
#define KS_SEND_REPAIR_WATCH_H

#include "writer/kafka/topic_facts.h"

typedef enum KsWatchVerdict
{
	KS_KEY_UNTOUCHED, /* no message has had the key since the watch began */
	KS_KEY_TOUCHED,
	KS_KEY_UNSURE, /* the watch began in another writer, or has too many keys to tell of this one */
} KsWatchVerdict;

/* Is any topic being watched?  If not, callers skip ks_repair_watch_note(). */
extern bool ks_repair_watch_is_active;

/* Carry out WATCH: begin to remember a topic's keys, in place of any earlier watch of it. */
extern void ks_repair_watch_begin(KsBytes payload);

/* Forget the watch with this number, if we have it. */
extern void ks_repair_watch_end(uint64_t number);

/* Take note of a key that is going to this partition of a topic. */
extern void ks_repair_watch_note(const KsTopicFacts *topic, KsBytes key, int32_t partition);

/* Has this key been sent to that partition since that watch began? */
extern KsWatchVerdict ks_repair_watch_judge(uint64_t number, KsBytes key, int32_t partition);

#endif
