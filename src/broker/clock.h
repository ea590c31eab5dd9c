/*
 * clock.h
 *		The worker's clock for timeouts, and Kafka's for messages.
 */
#ifndef KB_CLOCK_H
#define KB_CLOCK_H

#include <time.h>

#include "utils/timestamp.h"

#define KB_NEVER PG_INT64_MAX
#define KB_EPOCH_SHIFT_MS ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000)

/* Never steps, so that setting the system's time ends no session. */
static inline int64
kb_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline int64
kb_to_kafka_time(TimestampTz at)
{
	return at / 1000 - (at % 1000 < 0) + KB_EPOCH_SHIFT_MS;
}

static inline TimestampTz
kb_from_kafka_time(int64 timestamp_ms)
{
	return (timestamp_ms - KB_EPOCH_SHIFT_MS) * 1000;
}

#endif
