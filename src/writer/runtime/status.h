/*
 * status.h
 *		What the writer tells its worker about its health, in STATUS messages.
 */
#ifndef KS_RUNTIME_STATUS_H
#define KS_RUNTIME_STATUS_H

#include <stdint.h>

#include "common/base/error.h"

/*
 * A "problem" is a failure that the writer waits out by itself.  If there are several, the first in
 * this order is shown, since it is the likely cause of the others.
 */
typedef enum KsProblemSource
{
	KS_PROBLEM_CONNECTION, /* no broker answers */
	KS_PROBLEM_COMMAND,	   /* what the current command is waiting for */
	KS_PROBLEM_DELIVERY,   /* messages are not being acknowledged */
	KS_PROBLEM_SURVEY,	   /* a flush is waiting for a look at a topic */
} KsProblemSource;

#define KS_PROBLEM_SOURCES (KS_PROBLEM_SURVEY + 1)

/* From now on, send a STATUS once a second and whenever the problem or the brokers change. */
extern void ks_status_start(void);

/* The service that does so.  Call it before a reply that must not overtake a change. */
extern void ks_status_send_if_due(void);

/* Show a copy of this problem until it is replaced, or cleared with NULL. */
extern void ks_status_set_problem(KsProblemSource source, const KsError *problem);

/* Show this many brokers as up. */
extern void ks_status_set_brokers_up(int count);

/* Show the sink as held back by a broker's quota until this time. */
extern void ks_status_set_throttled_until(int64_t time_us);

/* Count a batch that Kafka has acknowledged.  The latency is its oldest message's. */
extern void ks_status_count_batch(uint64_t messages, int64_t latency_us);

#endif
