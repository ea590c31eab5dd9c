/*
 * pattern.c
 *		Patterns for names, in which '*' stands for any run of characters.
 *
 * Names are compared byte by byte.  In every server encoding the bytes of a
 * multibyte character are outside ASCII, so none is taken for a '*' or folded.
 */
#include "common/base/pattern.h"

#include <stddef.h>

static int
folded(char c, bool ignores_case)
{
	return ignores_case && c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/*
 * After a mismatch, only the last '*' needs to take one more character: what
 * an earlier one could take, the last can take in its place.  So the time is
 * at most the product of the two lengths.
 */
bool
ks_pattern_matches(const char *pattern, const char *name, bool ignores_case)
{
	const char *after_star = NULL;
	const char *end_of_run = NULL;

	while (*name != '\0')
	{
		if (*pattern == '*')
		{
			after_star = ++pattern;
			end_of_run = name;
		}
		else if (folded(*pattern, ignores_case) == folded(*name, ignores_case))
		{
			pattern++;
			name++;
		}
		else if (after_star != NULL)
		{
			pattern = after_star;
			name = ++end_of_run;
		}
		else
			return false;
	}
	while (*pattern == '*')
		pattern++;
	return *pattern == '\0';
}
