/*
 * flush.h
 *		Waits until Kafka has all that was committed to a sink's tables before the call.
 */
#ifndef KS_CONTROL_FLUSH_H
#define KS_CONTROL_FLUSH_H

#include "server/catalog/definition.h"

/*
 * Wait as flush() does, for automatic repairs too, and return the number of the epoch that
 * answered.  Raises the sink's problem if it is paused, has failed, cannot repair a mirror or takes
 * longer, and warns of each stopped table.  Checks no privileges.
 */
extern uint64 ks_flush_sink(const KsSinkDef *sink, int64 timeout_ms);

/* The same without the warnings and the repairs, whose causes are stored. */
extern void ks_flush_changes(const KsSinkDef *sink, int64 timeout_ms);

/*
 * For a command that flushes as one of its steps: gives no warnings, waits for no repair, and takes
 * "delivery.timeout.ms" for its limit.
 *
 * Unless "watched_topic" is NULL, the writer remembers the keys that it sends there, starting no
 * later than the end of the flush.  Returns the number by which a repair names that watch, or 0.
 */
extern uint64 ks_flush_quietly(const KsSinkDef *sink, const char *watched_topic);

/*
 * The same for a process that is stopped if its sink is.  Waits for any length of time, and needs
 * no transaction.
 */
extern uint64 ks_flush_patiently(const char *slot_name, const char *watched_topic);

#endif
