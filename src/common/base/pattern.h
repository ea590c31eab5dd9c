/*
 * pattern.h
 *		Patterns for names, in which '*' stands for any run of characters.
 */
#ifndef KS_BASE_PATTERN_H
#define KS_BASE_PATTERN_H

#include <stdbool.h>

/*
 * Whether all of "name" matches "pattern".  A '*' matches any run of
 * characters, an empty one too, and every other character only itself.  With
 * "ignores_case", an ASCII letter also matches its other case.
 */
extern bool ks_pattern_matches(const char *pattern, const char *name, bool ignores_case);

#endif
