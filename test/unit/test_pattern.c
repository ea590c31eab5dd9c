/*
 * test_pattern.c
 *		Patterns for names, with fnmatch() as the oracle.
 */
#include <fnmatch.h>

#include "common/base/pattern.h"
#include "tap.h"

static void
random_text(char *text, size_t bytes, uint64_t *seed)
{
	size_t length = tap_random(seed) % bytes;

	for (size_t i = 0; i < length; i++)
		text[i] = "aab*"[tap_random(seed) % 4];
	text[length] = '\0';
}

static void
a_star_matches_as_in_the_shell(void)
{
	uint64_t seed = 1;
	char pattern[8];
	char name[10];

	for (int round = 0; round < 100000; round++)
	{
		random_text(pattern, sizeof(pattern), &seed);
		random_text(name, sizeof(name), &seed);
		CHECK(ks_pattern_matches(pattern, name, false) == (fnmatch(pattern, name, 0) == 0));
	}
}

static void
nothing_else_is_special(void)
{
	CHECK(ks_pattern_matches("a?[b]\\._%", "a?[b]\\._%", false));
	CHECK(!ks_pattern_matches("a?", "ab", false));
	CHECK(!ks_pattern_matches("a_", "ab", false));
}

static void
only_ascii_letters_lose_their_case(void)
{
	CHECK(ks_pattern_matches("*passWord*", "OldPASSwORD2", true));
	CHECK(!ks_pattern_matches("*password*", "Password", false));
	CHECK(!ks_pattern_matches("\xc3\xa9", "\xc3\x89", true));
}

int
main(void)
{
	RUN(a_star_matches_as_in_the_shell);
	RUN(nothing_else_is_special);
	RUN(only_ascii_letters_lose_their_case);
	return tap_exit_status();
}
