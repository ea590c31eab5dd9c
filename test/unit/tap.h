/*
 * tap.h
 *		Just enough to write a test program that prints TAP, and a seeded random source.
 */
#ifndef KS_TAP_H
#define KS_TAP_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

static bool tap_test_failed;
static int tap_failures;

#define CHECK(condition) tap_check((condition), #condition, __FILE__, __LINE__)
#define RUN(test) tap_run(test, #test)

static inline bool
tap_check(bool holds, const char *condition, const char *file, int line)
{
	if (!holds && !tap_test_failed)
		printf("# %s:%d: %s\n", file, line, condition);
	tap_test_failed |= !holds;
	return holds;
}

static inline void
tap_run(void (*test)(void), const char *name)
{
	tap_test_failed = false;
	test();
	tap_failures += tap_test_failed;
	printf("%s - %s\n", tap_test_failed ? "not ok" : "ok", name);
	fflush(stdout);
}

static inline int
tap_exit_status(void)
{
	return tap_failures > 0;
}

/* SplitMix64. */
static inline uint64_t
tap_random(uint64_t *seed)
{
	uint64_t z = (*seed += 0x9E3779B97F4A7C15);

	z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
	z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
	return z ^ (z >> 31);
}

#endif
