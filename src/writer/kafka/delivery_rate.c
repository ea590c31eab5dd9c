/*
 * delivery_rate.c
 *		Keeps a moving average of what Kafka has acknowledged.
 *
 * A broker measures a quota over about ten seconds.  It takes ten seconds' worth at full speed, and
 * then mutes the connection.  So the speed of a burst promises nothing, and our rate is the average
 * over those ten seconds, idle time included.  It starts low, and on a fast link grows with each
 * round trip.
 */
#include "writer/kafka/delivery_rate.h"

#include <math.h>

#include "writer/runtime/loop.h"
#include "writer/runtime/status.h"

#define QUOTA_WINDOW_US (10 * KS_US_PER_SECOND)

/* We assume at least this.  On a link that is slower still, timeouts make epochs shorter. */
#define LEAST_BYTES_PER_SECOND 32768.0

static double recent_bytes; /* as of acknowledged_us */
static int64_t acknowledged_us;
static int64_t last_latency_us;
static int64_t throttled_until_us;

/* Called on the main thread, from its polls. */
static void
on_throttle(rd_kafka_t *client, const char *broker_name, int32_t broker_id, int throttle_ms,
			void *context)
{
	int64_t until_us = ks_now_us() + throttle_ms * KS_US_PER_MS;

	if (throttle_ms <= 0 || until_us <= throttled_until_us)
		return;
	throttled_until_us = until_us;

	/* A burst gets through between two throttles, and must not look like the end of them. */
	ks_status_set_throttled_until(until_us + QUOTA_WINDOW_US);
}

void
ks_delivery_rate_configure(rd_kafka_conf_t *conf)
{
	rd_kafka_conf_set_throttle_cb(conf, on_throttle);
}

/* The bytes acknowledged so far, each weighted less the longer ago that was. */
static double
recent_bytes_at(int64_t now_us)
{
	return recent_bytes * exp((double) (acknowledged_us - now_us) / QUOTA_WINDOW_US);
}

void
ks_delivery_rate_note(uint64_t bytes, int64_t latency_us)
{
	int64_t now_us = ks_now_us();

	recent_bytes = recent_bytes_at(now_us) + (double) bytes;
	acknowledged_us = now_us;
	last_latency_us = latency_us;
}

double
ks_delivery_rate_bytes_per_second(void)
{
	double rate = recent_bytes_at(ks_now_us()) * KS_US_PER_SECOND / QUOTA_WINDOW_US;

	return rate > LEAST_BYTES_PER_SECOND ? rate : LEAST_BYTES_PER_SECOND;
}

int64_t
ks_delivery_rate_silence_us(int64_t since_us)
{
	/* While the rate grows, each round trip carries up to twice as much as the one before. */
	int64_t due_us = acknowledged_us + 2 * last_latency_us;

	if (due_us < throttled_until_us)
		due_us = throttled_until_us;
	return ks_now_us() - (due_us > since_us ? due_us : since_us);
}
