/*
 * hook_timer_plugin.c
 *		Times kafka_sink's transaction callback, with one callback on each side of it.
 *
 * The server calls the callback that was registered last first.  So this library is preloaded
 * before kafka_sink, to register the later one, and hook_timer_start() registers the earlier.
 */
#include "postgres.h"

#include <time.h>

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/array.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

PG_FUNCTION_INFO_V1(hook_timer_start);
PG_FUNCTION_INFO_V1(hook_timer_samples);

#define MAX_SAMPLES 1000000

static bool is_timing;
static int64 entered_ns;
static int64 clock_cost_ns;
static int64 transaction_ns;

/* The time in all the events of each transaction that wrote and committed. */
static Datum samples[MAX_SAMPLES];
static int sample_count;

static int64
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64CONST(1000000000) + now.tv_nsec;
}

/* The first reading brings the clock's code into the cache, and the next two show its cost. */
static void
before_hook(XactEvent event, void *arg)
{
	int64 earlier_ns;

	now_ns();
	earlier_ns = now_ns();
	entered_ns = now_ns();
	clock_cost_ns = entered_ns - earlier_ns;
}

static void
after_hook(XactEvent event, void *arg)
{
	if (!is_timing)
		return;
	transaction_ns += now_ns() - entered_ns - clock_cost_ns;
	if (event == XACT_EVENT_PRE_COMMIT)
		return;
	if (event == XACT_EVENT_COMMIT && TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
		sample_count < MAX_SAMPLES)
		samples[sample_count++] = Int64GetDatum(transaction_ns);
	transaction_ns = 0;
}

Datum
hook_timer_start(PG_FUNCTION_ARGS)
{
	if (!is_timing)
		RegisterXactCallback(before_hook, NULL);
	is_timing = true;
	sample_count = 0;
	PG_RETURN_VOID();
}

/* Nanoseconds, for each commit of this backend since hook_timer_start(). */
Datum
hook_timer_samples(PG_FUNCTION_ARGS)
{
	PG_RETURN_ARRAYTYPE_P(construct_array(samples, sample_count, INT8OID, sizeof(int64),
										  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

void
_PG_init(void)
{
	RegisterXactCallback(after_hook, NULL);
}
