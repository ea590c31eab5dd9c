/*
 * status.c
 *		Sends STATUS from a service, so that the worker hears from us whatever we are waiting for.
 *
 * Latency is sampled once for each acknowledged batch.  Its average and its percentile are those of
 * the latest samples.
 */
#include "writer/runtime/status.h"

#include <stdlib.h>

#include "writer/runtime/loop.h"

#define LATENCY_SAMPLES 512

static KsWriterStatus status;
static KsError problems[KS_PROBLEM_SOURCES];
static int64_t throttled_until_us;
static int64_t due_us;

static int64_t latencies_us[LATENCY_SAMPLES]; /* a ring */
static uint64_t nlatencies;					  /* ever put in it */

static int
compare_latencies(const void *a, const void *b)
{
	int64_t left = *(const int64_t *) a;
	int64_t right = *(const int64_t *) b;

	return (left > right) - (left < right);
}

static void
summarize_latencies(void)
{
	size_t count = nlatencies < LATENCY_SAMPLES ? nlatencies : LATENCY_SAMPLES;
	int64_t sorted[LATENCY_SAMPLES];
	uint64_t sum = 0;

	if (count == 0)
		return;
	memcpy(sorted, latencies_us, count * sizeof(sorted[0]));
	qsort(sorted, count, sizeof(sorted[0]), compare_latencies);
	for (size_t i = 0; i < count; i++)
		sum += sorted[i];
	status.avg_latency_us = sum / count;
	status.p99_latency_us = sorted[count * 99 / 100];
}

void
ks_status_send_if_due(void)
{
	int64_t now_us = ks_now_us();

	if (now_us >= due_us)
	{
		summarize_latencies();
		status.is_throttled = now_us < throttled_until_us;
		ks_encode_writer_status(ks_loop_begin_reply(), &status);
		ks_loop_send_reply(KS_MSG_STATUS);
		due_us = now_us + KS_US_PER_SECOND;
	}
	ks_loop_wake_by(due_us);
}

static void
send_soon(void)
{
	due_us = 0;
	ks_loop_wake_by(0);
}

void
ks_status_start(void)
{
	due_us = ks_now_us() + KS_US_PER_SECOND;
	ks_loop_add_service(ks_status_send_if_due);
}

static bool
is_same_problem(const KsError *a, const KsError *b)
{
	return a->kind == b->kind && strcmp(a->message, b->message) == 0 &&
		   strcmp(a->detail, b->detail) == 0 && strcmp(a->hint, b->hint) == 0;
}

void
ks_status_set_problem(KsProblemSource source, const KsError *problem)
{
	static const KsError none = {.kind = KS_ERROR_NONE};
	const KsError *shown = &none;

	if (problem == NULL)
		problem = &none;
	if (is_same_problem(problem, &problems[source]))
		return;
	problems[source] = *problem;

	for (int i = 0; i < KS_PROBLEM_SOURCES && shown == &none; i++)
	{
		if (problems[i].kind != KS_ERROR_NONE)
			shown = &problems[i];
	}
	if (!is_same_problem(shown, &status.problem))
		send_soon();
	status.problem = *shown;
}

void
ks_status_set_brokers_up(int count)
{
	if (status.brokers_up != (uint32_t) count)
		send_soon();
	status.brokers_up = count;
}

void
ks_status_set_throttled_until(int64_t time_us)
{
	throttled_until_us = time_us;
}

void
ks_status_count_batch(uint64_t messages, int64_t latency_us)
{
	status.acknowledged += messages;
	latencies_us[nlatencies++ % LATENCY_SAMPLES] = latency_us;
}
